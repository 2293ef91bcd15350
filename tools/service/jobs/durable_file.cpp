#include "tools/service/jobs/durable_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "io/fail.hpp"
#include "io/system/input_file.hpp"

namespace tactus::service {

namespace fs = std::filesystem;

void flush_to_disk(const fs::path& path) {
  const io::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open() || fsync(file.get()) != 0) io::fail_to_write(path, io::describe_errno(errno));
}

void make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  if (fs::is_directory(folder, ignored)) return;
  const fs::path parent = fs::absolute(folder).parent_path();
  make_private_folder(parent);
  if (mkdir(folder.c_str(), S_IRWXU) != 0) {
    const int error = errno;
    if (!fs::is_directory(folder, ignored)) io::fail_to_write(folder, io::describe_errno(error));
  }
  flush_to_disk(parent);
}

void commit_durably(io::PendingFile& file) {
  fs::permissions(file.temporary_path(), fs::perms::owner_read | fs::perms::owner_write);
  flush_to_disk(file.temporary_path());
  file.commit();
  flush_to_disk(file.path().parent_path());
}

void write_durably(const fs::path& path, std::string_view bytes) {
  io::PendingFile file(path);
  file.append(bytes);
  commit_durably(file);
}

std::string read_whole(const fs::path& path) {
  const io::InputFile file(path);
  return file.read_text(0, file.size_bytes());
}

void remove_leftovers(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".partial") fs::remove_all(entry.path(), ignored);
  }
}

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

bool is_id(std::string_view text) {
  return text.size() == 16 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

io::Descriptor lock_folder(const fs::path& folder) {
  io::Descriptor lock(open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock.is_open()) io::fail_to_write(folder, io::describe_errno(errno));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno == EWOULDBLOCK) io::fail_in(folder, "another service is using it; give each its own --folder");
  io::fail_in(folder, "cannot be locked ({}); give a --folder on a local disk", io::describe_errno(errno));
}

}  // namespace tactus::service
