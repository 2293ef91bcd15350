// Chooses the format of a volume by its name.
#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/file_format.hpp"
#include "io/system/numbered_name.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// A shell completes the name of an earlier folder of slices with a slash.
fs::path without_slash(const fs::path& path) {
  const bool is_completed =
      !path.has_filename() &&
      format_by_extension(path.parent_path(), &FileFormat::check_volume_folder) != nullptr;
  return is_completed ? path.parent_path() : path;
}

WriteVolume* choose_writer(const fs::path& path) {
  if (find_counter(path)) {
    fail_in<UsageError>(
        path,
        "has a counter, but a volume has one name; leave it out, as NAME.dcm becomes a folder of slices");
  }
  if (const FileFormat* format = format_by_extension(path, &FileFormat::check_volume_folder)) {
    format->check_volume_folder(path);
    return format->write_volume;
  }
  return output_format(path, &FileFormat::write_volume).write_volume;
}

/// Reduces a text to what every header can hold, whatever its character set.
std::string plain(std::string text) {
  constexpr std::size_t kLongest = 64;
  std::replace_if(
      text.begin(), text.end(),
      [](unsigned char letter) { return letter < ' ' || letter > '~' || letter == '\\'; }, ' ');
  return text.substr(0, kLongest);
}

}  // namespace

void check_volume_output(const fs::path& path) { choose_writer(without_slash(path)); }

void write_volume(const fs::path& path, const Volume& volume, const VolumeLabel& label) {
  const fs::path name = without_slash(path);
  WriteVolume* const write = choose_writer(name);
  if (volume.values.empty() || volume.values.size() != volume.grid.voxels())
    fail_in(path, "is not written, as {} values do not fill {} voxels", volume.values.size(),
            volume.grid.voxels());
  write(name, volume,
        {plain(label.units), plain(label.description), label.study, label.has_axes, label.has_spacing});
}

}  // namespace tactus::io
