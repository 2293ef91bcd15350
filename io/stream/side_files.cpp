#include "io/stream/side_files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/ismrmrd/archive.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::io {

namespace fs = std::filesystem;

SideFiles::~SideFiles() {
  std::error_code ignored;
  if (!unpacked_.empty()) fs::remove_all(unpacked_, ignored);
}

std::string SideFiles::read(const std::string& name) const {
  check_plain(name);
  if (is_archive()) return hdf5::read_archived_file(recording_, name);
  const InputFile file(beside(name));
  if (file.size_bytes() > kMaxSideFileBytes)
    fail_in(file.path(), "is above the limit of {} MiB for a setting's file", kMaxSideFileBytes / kMebibyte);
  return file.read_text(0, file.size_bytes());
}

fs::path SideFiles::path_of(const std::string& name) {
  check_plain(name);
  if (!is_archive()) return beside(name);
  if (unpacked_.empty()) {
    std::string folder = fs::temp_directory_path() / "tactus-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) fail_to_write(folder, describe_errno(errno));
    unpacked_ = folder;
  }
  if (!fs::exists(unpacked_ / name)) write_whole(unpacked_ / name, read(name));
  return unpacked_ / name;
}

void SideFiles::check_plain(const std::string& name) const {
  const auto is_plain = [](unsigned char letter) { return letter >= ' ' && letter != '/' && letter != '\\'; };
  if (name.empty() || name.starts_with('.') || !std::all_of(name.begin(), name.end(), is_plain))
    fail_in(recording_, "names the file {:?}, but may only name one beside it; replay it with --set", name);
}

bool SideFiles::is_archive() const { return hdf5::has_signature(InputFile(recording_)); }

fs::path SideFiles::beside(const std::string& name) const {
  fs::path path = fs::canonical(recording_).parent_path() / name;
  if (!fs::is_regular_file(path)) fail_in(recording_, "needs the file {:?} beside it; copy that too", name);
  return path;
}

}  // namespace tactus::io
