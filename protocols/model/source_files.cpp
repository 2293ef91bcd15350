#include "protocols/model/source_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/system/input_file.hpp"

namespace tactus::protocols {

namespace fs = std::filesystem;

std::string revision_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return " gone";
  return fmt::format(" {} {} {} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

std::string SourceFiles::read(const fs::path& path) {
  constexpr std::size_t kMostMebibytes = 256;
  revision_ += revision_of(paths_.emplace_back(path));
  const io::InputFile file(path);
  if (file.size_bytes() > kMostMebibytes * io::kMebibyte)
    io::fail_in(path, "is above the limit of {} MiB for a protocol's files", kMostMebibytes);
  return file.read_text(0, file.size_bytes());
}

std::string SourceFiles::read_code(const fs::path& path) {
  if (!code_folder_.empty()) {
    std::error_code unreadable;
    const fs::path folder = fs::weakly_canonical(fs::absolute(code_folder_), unreadable);
    const fs::path within = fs::weakly_canonical(fs::absolute(path), unreadable).lexically_relative(folder);
    if (within.empty() || *within.begin() == "..")
      io::fail_in(path,
                  "lies outside the service's folder protocols/, which alone may hold code; copy it there");
  }
  return read(path);
}

bool SourceFiles::have_changed() const {
  std::string now;
  for (const std::string& path : paths_) now += revision_of(path);
  return now != revision_;
}

}  // namespace tactus::protocols
