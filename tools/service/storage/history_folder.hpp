#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "io/system/descriptor.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service {

/// The folder scans/ has a file KIND-NUMBER.json for each scan and alarm, and an empty one whose name tells
/// the highest id that may be in use. A name cannot be half written, and needs no room on a full disk.
/// Every call waits for the disk, and throws an Error if that fails.
class HistoryFolder {
 public:
  /// Makes the folder, and keeps other services out.
  explicit HistoryFolder(std::filesystem::path path);

  static std::string name_of(const char* kind, std::int64_t number);
  /// Returns the numbers of the files of that kind, readable or not, in rising order.
  std::vector<std::int64_t> numbers(const std::string& kind) const;

  /// Throws if the file is damaged, or of a later version.
  Json read(const std::string& name) const;
  void write(const std::string& name, const Json& content) const;
  void remove(const std::string& name) const;

  ScanId reserved_id() const { return reserved_id_; }
  void reserve_ids(ScanId highest);

 private:
  std::filesystem::path path_;
  io::Descriptor lock_;
  ScanId reserved_id_ = 0;
};

}  // namespace tactus::service
