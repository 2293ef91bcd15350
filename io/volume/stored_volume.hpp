// A volume as a format has read it, before the user's options are applied.
#pragma once

#include <filesystem>
#include <string>

#include "io/formats/dicom/volume/dicom_series.hpp"
#include "io/notes.hpp"
#include "io/volume/volume_options.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

/// A volume, and what its file leaves open.
struct StoredVolume {
  Volume volume;
  std::string units = {};  ///< empty if the file states none
  // A doubt says why the grid's steps are not to be trusted, in words that follow the file's name. It is
  // empty if there is none.
  std::string spacing_doubt = {};
  std::string axes_doubt = {};
  bool has_pixel_spacing = true;  ///< whether the steps within a slice are known
  bool has_length_unit = true;    ///< Otherwise the origin is in the steps' unknown unit.
  bool is_placed = true;          ///< whether the file says where it lies
  bool is_picture = false;
  bool once_lossy = false;
};

struct VolumeRequest {
  Modalities modalities = Modalities::kAny;
  VolumeOptions options = {};
};

/// Reads a file in the format that its content tells, or a folder of slices.
StoredVolume read_stored_volume(const std::filesystem::path& path, const VolumeRequest& request,
                                Notes& notes);

/// Puts the user's spacing and axes in place of the file's, which ends the doubts about them.
void apply_stated_grid(const std::filesystem::path& path, const VolumeOptions& options, StoredVolume& stored);
/// If there is a doubt, these throw an Error that names it and the setting that ends it.
void require_spacing(const std::filesystem::path& path, const StoredVolume& stored);
void require_axes(const std::filesystem::path& path, const StoredVolume& stored);

}  // namespace tactus::io
