#include <fstream>
#include <set>

#include "io/system/numbered_name.hpp"
#include "tools/outputs/output_paths.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// Reads the signature and the chunk IHDR.
std::string png_header_of(const fs::path& file) {
  constexpr std::size_t kHeaderBytes = 33;
  std::string header(kHeaderBytes, '\0');
  std::error_code ignored;
  const bool is_read =
      fs::is_regular_file(file, ignored) && std::ifstream(file).read(header.data(), kHeaderBytes).good();
  return is_read ? header : "";
}

}  // namespace

std::vector<fs::path> older_frames(const fs::path& pattern, std::size_t frames) {
  // A user may have deleted some frames. Far behind them, a name is more likely that of another sequence.
  constexpr std::size_t kMostMissingFrames = 10;
  const io::NumberedName counter = io::find_counter(pattern).value();
  const auto file_of = [&](std::size_t number) { return pattern.parent_path() / counter.with(number); };
  std::set<std::string> headers;
  for (std::size_t number = 0; number < frames; ++number) headers.insert(png_header_of(file_of(number)));
  headers.erase("");
  std::vector<fs::path> older;
  for (std::size_t number = frames, missing = 0; !headers.empty() && missing <= kMostMissingFrames;
       ++number) {
    const bool is_frame = headers.contains(png_header_of(file_of(number)));
    missing = is_frame ? 0 : missing + 1;
    if (is_frame) older.push_back(file_of(number));
  }
  return older;
}

}  // namespace tactus::tools
