#include "tools/disk_sync.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "io/descriptor.hpp"
#include "io/fail.hpp"

namespace tactus::tools {

namespace fs = std::filesystem;

std::vector<fs::path> tree_of(const fs::path& path) {
  std::vector<fs::path> paths{path};
  if (!fs::is_directory(fs::symlink_status(path))) return paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    if (!entry.is_symlink() && !entry.is_other()) paths.push_back(entry.path());
  }
  return paths;
}

void sync_to_disk(const std::vector<fs::path>& paths) {
  // With all writes under way, the first wait serves the other files too. Failures show in the second loop.
  for (const fs::path& path : paths) {
    const io::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  for (const fs::path& path : paths) {
    const io::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.is_open() && fsync(file.get()) == 0) continue;
    const int error = errno;
    // Some network file systems cannot sync a folder, and nobody can sync one that may only be written.
    if (std::error_code ignored; (error == EINVAL || error == EACCES) && fs::is_directory(path, ignored))
      continue;
    io::fail_to_write(path, io::describe_errno(error));
  }
}

}  // namespace tactus::tools
