#include "tools/service/storage/recording_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <regex>
#include <vector>

#include "io/limits.hpp"
#include "io/mrd/message.hpp"
#include "io/system/descriptor.hpp"
#include "io/system/input_file.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;

/// Matches the stem, the scan's id, and then the extension or the number and name of a copy.
bool match_recorded_file(const std::string& name, std::smatch& match) {
  static const std::regex pattern(R"((\d{4}-\d\d-\d\dT\d{6}\.\d{3}Z-scan-(\d{1,15}))\.(mrd|\d+\..+))");
  return std::regex_match(name, match, pattern);
}

struct RecordedScan {
  std::optional<std::chrono::system_clock::time_point> written;  ///< empty if there are only copies
  std::uint64_t size_bytes = 0;
};

/// Lists this user's recordings by their stems, and so oldest first.
std::map<std::string, RecordedScan> list_recordings(const fs::path& folder) {
  std::map<std::string, RecordedScan> scans;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    std::smatch match;
    struct stat status {};
    if (!match_recorded_file(name, match) || lstat(entry.path().c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_uid != geteuid())
      continue;
    RecordedScan& scan = scans[match[1]];
    scan.size_bytes += status.st_size;
    if (match[3] == "mrd") scan.written = std::chrono::system_clock::from_time_t(status.st_mtime);
  }
  std::erase_if(scans, [](const auto& entry) { return !entry.second.written; });
  return scans;
}

/// Returns nothing unless the file begins as the service's recordings do.
std::optional<io::mrd::Configuration> recorded_configuration(const fs::path& file) {
  const std::string start = io::InputFile(file).read_text(0, 2 * io::kMaxGeometryBytes);
  try {
    std::string_view rest = start;
    const auto first = io::mrd::Message::take_first(rest, {});
    if (first.id() != io::mrd::MessageId::kConfigurationText) return std::nullopt;
    const io::mrd::Configuration configuration = io::mrd::parse_configuration(first.text());
    return configuration.recording_version ? std::optional(configuration) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Returns false if the file is still being written, or is no recording.
bool delete_recording(const fs::path& folder, const std::string& stem) {
  const fs::path file = folder / (stem + ".mrd");
  const io::Descriptor lock(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (flock(lock.get(), LOCK_SH | LOCK_NB) != 0) return false;
  const std::optional<io::mrd::Configuration> configuration = recorded_configuration(file);
  if (!configuration) return false;
  for (const auto& [key, value] : configuration->settings) {
    if (value.starts_with(stem + ".") && value.find('/') == std::string::npos) fs::remove(folder / value);
  }
  return fs::remove(file);
}

}  // namespace

std::string recording_stem(std::string started, ScanId scan) {
  std::erase(started, ':');
  return fmt::format("{}-scan-{}", started, scan);
}

std::optional<ScanId> scan_of_recording(const std::string& name) {
  std::smatch match;
  return match_recorded_file(name, match) ? std::optional<ScanId>(std::stoll(match[2])) : std::nullopt;
}

void apply_retention(const Config& config, const Log& log) {
  const std::optional<int> days = config.limits.recording_days;
  const std::optional<int> mib = config.limits.recording_mib;
  if (config.record.empty() || (!days && !mib)) return;
  const auto logging_failure = [&](const auto& work) {
    try {
      work();
    } catch (const std::exception& failure) {
      log.warning("recording_not_deleted", {{"cause", failure.what()}});
    }
  };
  std::map<std::string, RecordedScan> scans;
  logging_failure([&] { scans = list_recordings(config.record); });
  std::uint64_t bytes = 0;
  for (const auto& [stem, scan] : scans) bytes += scan.size_bytes;
  const auto now = std::chrono::system_clock::now();
  for (const auto& entry : scans) {
    const bool is_old = days && now - *entry.second.written > std::chrono::days(*days);
    if (!is_old && (!mib || bytes <= *mib * io::kMebibyte)) continue;
    logging_failure([&] {
      if (!delete_recording(config.record, entry.first)) return;
      bytes -= entry.second.size_bytes;
      log.info("recording_deleted", {{"file", entry.first + ".mrd"}, {"cause", is_old ? "age" : "size"}});
    });
  }
}

}  // namespace tactus::service
