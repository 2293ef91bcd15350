#include "tools/cli/companion_inputs.hpp"

#include "io/formats/hdf5/linked_files.hpp"
#include "io/formats/metaimage/meta_header.hpp"
#include "io/stream/decoded_source.hpp"
#include "kernels/error.hpp"
#include "tools/cli/assignments.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> links_within(const fs::path& folder) {
  std::vector<fs::path> links;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry.depth() > 0) entry.disable_recursion_pending();
    if (std::error_code ignored; entry->is_symlink(ignored)) links.push_back(entry->path());
  }
  return links;
}

}  // namespace

std::vector<fs::path> companions_of(const fs::path& input, SideFileSearch search) {
  std::error_code ignored;
  if (fs::is_directory(input, ignored)) return links_within(input);
  std::vector<fs::path> files = io::hdf5::linked_files(input);
  try {
    if (fs::is_regular_file(input, ignored) && io::is_metaimage(io::InputFile(input)))
      return io::MetaHeader(io::InputFile(input)).data_files();
    if (!io::is_recording(input)) return files;
    const auto messages = io::open_message_source(input);
    while (const std::optional<io::mrd::Message> message = messages->next()) {
      if (message->is_data() && search == SideFileSearch::kBeforeData) break;
      if (message->id() != io::mrd::MessageId::kConfigurationText || io::is_foreign_configuration(*message))
        continue;
      for (const auto& [key, value] : io::mrd::parse_configuration(message->text()).settings) {
        if (names_file(key, value)) files.push_back(input.parent_path() / value);
      }
    }
  } catch (const Error&) {
    // Whoever reads the file says what is wrong with it.
  }
  return files;
}

}  // namespace tactus::tools
