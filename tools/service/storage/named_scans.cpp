#include "tools/service/storage/named_scans.hpp"

#include <algorithm>
#include <filesystem>
#include <regex>
#include <string>

#include "io/system/input_file.hpp"
#include "kernels/error.hpp"
#include "tools/service/storage/recording_folder.hpp"

namespace tactus::service {
namespace {

/// Searches the bare text, so that a record also counts if it is damaged elsewhere, or of another version.
ScanId scan_named_in(const std::filesystem::path& file) {
  constexpr std::size_t kRecordBytes = 16'384;
  static const std::regex member(R"("scan": ?(\d{1,15})\b)");
  try {
    const std::string text = io::InputFile(file).read_text(0, kRecordBytes);
    std::smatch match;
    return std::regex_search(text, match, member) ? std::stoll(match[1]) : 0;
  } catch (const Error&) {
    return 0;  // It is no record, or one that nobody can follow to a scan.
  }
}

}  // namespace

ScanId highest_named_scan(const Config& config) {
  using Entries = std::filesystem::directory_iterator;
  ScanId highest = 0;
  std::error_code missing;
  for (const auto& job : Entries(config.folder / "jobs", missing))
    highest = std::max(highest, scan_named_in(job.path() / "job.json"));
  for (const auto& file : Entries(config.folder / "exports", missing)) {
    if (file.path().extension() == ".json" || file.path().extension() == ".mrd")
      highest = std::max(highest, scan_named_in(file));
  }
  for (const auto& file : Entries(config.record, missing))
    highest = std::max(highest, scan_of_recording(file.path().filename()).value_or(0));
  return highest;
}

}  // namespace tactus::service
