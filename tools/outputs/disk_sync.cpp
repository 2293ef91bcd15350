#include "tools/outputs/disk_sync.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <future>

#include "io/fail.hpp"
#include "io/system/descriptor.hpp"

namespace tactus::tools {

namespace fs = std::filesystem;

namespace {

void wait_for_disk(const fs::path& path) {
  const io::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.is_open() && fsync(file.get()) == 0) return;
  const int error = errno;
  // Some network file systems cannot sync a folder, and nobody can sync one that may only be written.
  if (std::error_code ignored; (error == EINVAL || error == EACCES) && fs::is_directory(path, ignored))
    return;
  io::fail_to_write(path, io::describe_errno(error));
}

}  // namespace

std::vector<fs::path> tree_of(const fs::path& path) {
  std::vector<fs::path> paths{path};
  if (!fs::is_directory(fs::symlink_status(path))) return paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    if (!entry.is_symlink() && !entry.is_other()) paths.push_back(entry.path());
  }
  return paths;
}

void sync_to_disk(const std::vector<fs::path>& paths) {
  // This only starts the writing. Failures show below.
  for (const fs::path& path : paths) {
    const io::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  // Threads that wait together share each flush of the disk's cache.
  constexpr std::size_t kLeastShare = 16;
  constexpr std::size_t kMostThreads = 16;
  const std::size_t threads = std::clamp<std::size_t>(paths.size() / kLeastShare, 1, kMostThreads);
  const auto wait_for_share = [&](std::size_t first) {
    for (std::size_t index = first; index < paths.size(); index += threads) wait_for_disk(paths[index]);
  };
  std::vector<std::future<void>> others(threads - 1);
  for (std::size_t other = 0; other < others.size(); ++other)
    others[other] = std::async(std::launch::async, wait_for_share, other + 1);
  wait_for_share(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace tactus::tools
