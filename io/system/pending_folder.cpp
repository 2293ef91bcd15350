#include "io/system/pending_folder.hpp"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <utility>

#include "io/fail.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::io {
namespace fs = std::filesystem;

std::vector<fs::path> check_replaceable_folder(const fs::path& path, IsOwnFile* is_own) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    if (fs::exists(fs::symlink_status(path, error)))
      fail_in(path, "is to become a folder, but is a file; remove it, or choose another name");
    check_writable(path);
    return {};
  }
  for (const fs::path& folder : {path, path / ".."}) {
    if (access(folder.c_str(), W_OK | X_OK) != 0) fail_to_write(path, describe_errno(errno));
  }
  std::vector<fs::path> names;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
    if (!fs::is_regular_file(entry->symlink_status(error)) || !is_own(entry->path())) {
      fail_in(path, "holds {:?}, which is not from an earlier run; move that out, or choose another name",
              names.back().string());
    }
  }
  if (error) fail_to_write(path, error.message());
  return names;
}

PendingFolder::PendingFolder(fs::path path, IsOwnFile* is_own) : path_(std::move(path)), is_own_(is_own) {
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path_, error), error);
  temporary_path_ = temporary_name_in(target_.parent_path());
  if (error || !fs::create_directory(temporary_path_, error)) fail_to_write(path_, error.message());
}

PendingFolder::~PendingFolder() {
  std::error_code ignored;
  if (!temporary_path_.empty()) fs::remove_all(temporary_path_, ignored);
}

void PendingFolder::add_file(const std::string& name, std::string_view bytes) const {
  std::ofstream file(temporary_path_ / name, std::ios::binary);
  file << bytes;
  file.close();
  if (!file) fail_to_write(path_, describe_errno(errno));
}

void PendingFolder::commit() {
  const std::vector<fs::path> old_names = check_replaceable_folder(path_, is_own_);
  // A rename replaces only an empty folder.
  const fs::path aside = temporary_name_in(target_.parent_path());
  std::error_code error;
  std::error_code ignored;
  if (!old_names.empty()) fs::rename(target_, aside, error);
  if (!error) fs::rename(temporary_path_, target_, error);
  if (error) {
    fs::rename(aside, target_, ignored);
    fail_to_write(path_, error.message());
  }
  temporary_path_.clear();
  // Files are removed by name, so that nothing is lost that has come since the check.
  for (const fs::path& name : old_names) fs::remove(aside / name, ignored);
  fs::remove(aside, ignored);
}

}  // namespace tactus::io
