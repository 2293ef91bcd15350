// A folder of outputs that gets its name only once it is whole.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::io {

/// Whether an earlier run wrote that file, so that it may be deleted.
using IsOwnFile = bool(const std::filesystem::path& file);

/// Throws an Error unless a folder could be made at `path`, or replace one that holds only own files. Returns
/// their names. Touches nothing.
std::vector<std::filesystem::path> check_replaceable_folder(const std::filesystem::path& path,
                                                            IsOwnFile* is_own);

/// A new folder under a temporary name beside `path`. Until commit(), an older one at `path` stays as it is,
/// and destruction leaves nothing. Failures are Errors that name `path` and the cause.
class PendingFolder {
 public:
  PendingFolder(std::filesystem::path path, IsOwnFile* is_own);
  PendingFolder(const PendingFolder&) = delete;
  PendingFolder& operator=(const PendingFolder&) = delete;
  ~PendingFolder();

  void add_file(const std::string& name, std::string_view bytes) const;
  void commit();

 private:
  std::filesystem::path path_;
  IsOwnFile* is_own_;
  std::filesystem::path target_;          // path_ with its links followed
  std::filesystem::path temporary_path_;  // empty once committed
};

}  // namespace tactus::io
