#include "tools/outputs/output_paths.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "io/system/numbered_name.hpp"
#include "kernels/error.hpp"
#include "tools/cli/command_inputs.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// The files that a name stands for, with links resolved.
std::vector<fs::path> files_of(const fs::path& name, bool may_be_stem) {
  std::error_code unreadable;  // whoever opens the file says what is wrong with it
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

/// A name with a counter stands for all that it could give.
bool may_write(const fs::path& output, const fs::path& file) {
  const auto counter = io::find_counter(output);
  std::error_code missing;
  return output == file || fs::equivalent(output, file, missing) ||
         (counter && output.parent_path() == file.parent_path() && counter->gives(file.filename()));
}

/// A picture there would replace a frame, or become one.
bool is_picture_within(const fs::path& output, const fs::path& folder) {
  constexpr std::array kPictures{".png", ".tif", ".tiff", ".dcm"};
  std::string extension = output.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::count(kPictures.begin(), kPictures.end(), extension) > 0 &&
         (output.parent_path() == folder || output.parent_path().parent_path() == folder);
}

/// A folder of slices is replaced with all that it holds.
bool holds(const fs::path& output, const fs::path& file) {
  return output.extension() == ".dcm" && file.parent_path() == output;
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
  const bool may_replace = std::ranges::any_of(outputs, [](const std::string& output) {
    std::error_code ignored;
    return fs::exists(output, ignored) || io::find_counter(output).has_value();
  });
  const std::vector<fs::path> read = files_read(inputs, may_replace);
  std::vector<fs::path> written;
  for (const std::string& output : outputs) {
    for (const fs::path& file : files_of(output, false)) {
      for (const fs::path& input : read) {
        if (may_write(file, input) || holds(file, input))
          throw UsageError("the output " + output + " would replace an input; choose another name");
        if (is_picture_within(file, input)) {
          throw UsageError("the output " + output +
                           " would lie among the input's frames; choose another folder");
        }
      }
      for (const fs::path& other : written) {
        if (may_write(file, other) || may_write(other, file) || holds(file, other) || holds(other, file)) {
          throw UsageError("the output " + output + " would replace another output; give each its own name");
        }
      }
      written.push_back(file);
    }
  }
}

}  // namespace tactus::tools
