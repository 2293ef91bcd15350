#include "tools/older_frames.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <string>

#include "io/numbered_name.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// The signature and the chunk IHDR.
std::string png_header_of(const fs::path& file) {
  constexpr std::size_t kHeaderBytes = 33;
  std::string header(kHeaderBytes, '\0');
  std::error_code ignored;
  const bool is_read =
      fs::is_regular_file(file, ignored) && std::ifstream(file).read(header.data(), kHeaderBytes).good();
  return is_read ? header : "";
}

}  // namespace

std::vector<fs::path> older_frames(const fs::path& pattern, std::size_t frames, const fs::path& new_frame) {
  const io::NumberedName counter = io::find_counter(pattern).value();
  const fs::path folder = pattern.parent_path();
  std::set<fs::path> left;
  for (const fs::path& file : io::numbered_entries(folder, counter)) {
    if (std::error_code ignored; fs::is_symlink(file, ignored) || fs::is_regular_file(file, ignored))
      left.insert(file);
  }
  std::vector<fs::path> older;
  std::set<std::string> headers{png_header_of(new_frame)};
  for (std::size_t number = 0;; ++number) {
    const fs::path file = folder / counter.with(number);
    const bool exists = left.erase(file) > 0;
    if (!exists && number >= frames) break;
    if (exists && headers.size() == 1) headers.insert(png_header_of(file));
    if (number >= frames) older.push_back(file);
  }
  headers.erase("");
  std::ranges::copy_if(left, std::back_inserter(older),
                       [&](const fs::path& file) { return headers.contains(png_header_of(file)); });
  return older;
}

}  // namespace tactus::tools
