#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "io/fail.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::tools {

/// Makes a folder for unfinished work, and at its end removes it with all that it holds. Unless `mode` says
/// otherwise, only its owner can enter it. Errors name `output`.
class HiddenFolder {
 public:
  HiddenFolder(const std::filesystem::path& within, const std::filesystem::path& output,
               mode_t mode = S_IRWXU)
      : path_(io::temporary_name_in(within)) {
    if (mkdir(path_.c_str(), mode) != 0) io::fail_to_write(output, io::describe_errno(errno));
  }
  HiddenFolder(const HiddenFolder&) = delete;
  HiddenFolder& operator=(const HiddenFolder&) = delete;
  ~HiddenFolder() {
    std::error_code ignored;
    if (!is_kept_) std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  void keep() { is_kept_ = true; }

 private:
  std::filesystem::path path_;
  bool is_kept_ = false;
};

}  // namespace tactus::tools
