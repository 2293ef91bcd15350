#include "tools/outputs/output_paths.hpp"

#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/file_format.hpp"
#include "io/system/numbered_name.hpp"
#include "io/text/text.hpp"
#include "tools/cli/command_inputs.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// Lists the files that a name stands for, with links resolved.
std::vector<fs::path> files_of(const fs::path& name, bool may_be_stem) {
  std::error_code unreadable;  // Whoever opens the file says what is wrong with it.
  std::vector<fs::path> files{name};
  if (name.extension() == ".cfl" || name.extension() == ".hdr") {
    files = {fs::path(name).replace_extension(".cfl"), fs::path(name).replace_extension(".hdr")};
  } else if (may_be_stem && !fs::exists(name, unreadable)) {
    files = {name.string() + ".cfl", name.string() + ".hdr"};
  }
  for (fs::path& file : files) file = fs::weakly_canonical(fs::absolute(file, unreadable), unreadable);
  std::erase(files, fs::path());
  return files;
}

/// A name with a counter stands for all that it could give, and a folder of slices for all that it holds.
bool may_replace(const fs::path& output, const fs::path& file) {
  const auto counter = io::find_counter(output);
  std::error_code missing;
  return output == file || fs::equivalent(output, file, missing) ||
         (counter && output.parent_path() == file.parent_path() && counter->gives(file.filename())) ||
         (output.extension() == ".dcm" && file.parent_path() == output);
}

/// A picture there would replace a frame, or become one.
bool is_picture_within(const fs::path& output, const fs::path& folder) {
  return io::format_by_extension(io::lower_case(output.native()), &io::FileFormat::is_picture) != nullptr &&
         (output.parent_path() == folder || output.parent_path().parent_path() == folder);
}

std::vector<fs::path> files_read(const std::vector<std::string>& inputs, bool with_companions) {
  std::vector<fs::path> read;
  for (const std::string& input : inputs) {
    for (const fs::path& file : files_of(input, true)) {
      read.push_back(file);
      if (!with_companions) continue;
      for (const fs::path& companion : companions_of(file)) {
        for (const fs::path& resolved : files_of(companion, false)) read.push_back(resolved);
      }
    }
  }
  return read;
}

}  // namespace

void refuse_clashing_paths(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  // Finding companions opens the inputs, and only a file that exists can be one.
  const bool any_exists = std::ranges::any_of(outputs, [](const std::string& output) {
    std::error_code ignored;
    return fs::exists(output, ignored) || io::find_counter(output).has_value();
  });
  const std::vector<fs::path> read = files_read(inputs, any_exists);
  std::vector<fs::path> written;
  for (const std::string& output : outputs) {
    for (const fs::path& file : files_of(output, false)) {
      for (const fs::path& input : read) {
        if (may_replace(file, input))
          io::fail<UsageError>("the output {} would replace an input; choose another name", output);
        if (is_picture_within(file, input))
          io::fail<UsageError>("the output {} would lie among the input's frames; choose another folder",
                               output);
      }
      for (const fs::path& other : written) {
        if (may_replace(file, other) || may_replace(other, file))
          io::fail<UsageError>("the output {} would replace another output; give each its own name", output);
      }
      written.push_back(file);
    }
  }
}

}  // namespace tactus::tools
