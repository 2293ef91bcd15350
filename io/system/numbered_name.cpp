#include "io/system/numbered_name.hpp"

#include <algorithm>
#include <cstdlib>

#include "io/fail.hpp"
#include "io/text/text.hpp"

namespace tactus::io {

std::string NumberedName::with(std::size_t number) const {
  return fmt::format("{}{:0{}}{}", before, number, digits, after);
}

bool NumberedName::gives(const std::string& name) const {
  if (name.size() <= before.size()) return false;
  return with(std::strtoull(name.substr(before.size(), name.size() - before.size() - after.size()).c_str(),
                            nullptr, 10)) == name;
}

std::optional<NumberedName> find_counter(const std::filesystem::path& path) {
  constexpr double kMostDigits = 20;
  const std::string name = path.filename();
  std::optional<NumberedName> found;
  for (std::size_t start = name.find('%'); start != std::string::npos; start = name.find('%', start + 1)) {
    const std::size_t end = name.find_first_not_of("0123456789", start + 1);
    if (end == std::string::npos || name[end] != 'd') continue;
    const double digits = parse_number(name.substr(start + 1, end - start - 1)).value_or(1);
    if (found || digits > kMostDigits) {
      fail_in<UsageError>(path, "has several counters or too wide a one; give it one, such as %04d");
    }
    found = {name.substr(0, start), static_cast<std::size_t>(digits), name.substr(end + 1)};
  }
  return found;
}

std::vector<std::filesystem::path> numbered_entries(const std::filesystem::path& folder,
                                                    const NumberedName& name) {
  std::vector<std::filesystem::path> entries;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder / ".", unreadable)) {
    if (name.gives(entry.path().filename())) entries.push_back(folder / entry.path().filename());
  }
  std::ranges::sort(entries);
  return entries;
}

}  // namespace tactus::io
