// Chooses the format of a volume by its name.
#include <algorithm>

#include "io/formats/output_format.hpp"
#include "io/system/numbered_name.hpp"
#include "io/volume/writers.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

constexpr auto kFormats = std::to_array<OutputFormat<WriteVolume>>({
    {".mha", write_labelled_metaimage},
    {".nii", write_nifti},
    {".nii.gz", write_gzipped_nifti},
    {".dcm", write_dicom_series},
    {".h5", write_hdf5_volume},
});

/// A shell completes the name of an earlier series with a slash.
fs::path without_slash(const fs::path& path) {
  return !path.has_filename() && path.parent_path().extension() == ".dcm" ? path.parent_path() : path;
}

WriteVolume* choose_writer(const fs::path& path) {
  if (find_counter(path)) {
    fail_in<UsageError>(
        path,
        "has a counter, but a volume has one name; leave it out, as NAME.dcm becomes a folder of slices");
  }
  if (path.extension() == ".dcm") {
    check_dicom_series_output(path);
    return write_dicom_series;
  }
  if (path.filename().native().ends_with(".nii.gz")) {
    check_writable(path);
    return write_gzipped_nifti;
  }
  return choose_format<WriteVolume>(kFormats, path);
}

/// What every header can hold, whatever its character set.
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
