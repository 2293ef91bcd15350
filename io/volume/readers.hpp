// The volume formats. Their readers check the grid, but may leave values that are not finite.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/formats/dicom/volume/dicom_series.hpp"
#include "io/notes.hpp"
#include "io/system/input_file.hpp"
#include "io/volume/volume_options.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

/// A volume, and what its file leaves open.
struct StoredVolume {
  Volume volume;
  std::string units = {};  ///< empty if the file states none
  // Why the grid's steps are not to be trusted, in words that follow the file's name; else empty.
  std::string spacing_doubt = {};
  std::string axes_doubt = {};
  bool has_pixel_spacing = true;  ///< whether the steps within a slice are known
  bool has_length_unit = true;    ///< else the origin is in the steps' unknown unit
  bool is_placed = true;          ///< whether the file says where it lies
  bool is_picture = false;
  bool once_lossy = false;
};

StoredVolume read_metaimage(const InputFile& file, Notes& notes);

/// `path` if it begins with a NIfTI or Analyze header, else the NAME.hdr that belongs to NAME.img, if any.
std::optional<std::filesystem::path> find_nifti_header(const std::filesystem::path& path);
StoredVolume read_nifti(const std::filesystem::path& header, const VolumeOptions& options, Notes& notes);

/// `path` is a folder, a DICOMDIR, one slice of a series, or a file of many frames.
StoredVolume read_dicom_volume(const std::filesystem::path& path, Modalities modalities, Notes& notes);

StoredVolume read_hdf5_volume(const std::filesystem::path& path);

/// Nothing unless `path` is a TIFF, PNG or JPEG, or a folder with such and without DICOM.
std::optional<StoredVolume> read_picture_stack(const std::filesystem::path& path, Notes& notes);

/// By whichever of these the content tells.
StoredVolume read_by_content(const std::filesystem::path& path, Modalities modalities,
                             const VolumeOptions& options, Notes& notes);

/// Puts the user's spacing and axes in place of the file's, which ends the doubts about them.
void apply_stated_grid(const std::filesystem::path& path, const VolumeOptions& options, StoredVolume& stored);
/// An Error that names the doubt, if there is one, and the setting that ends it.
void require_spacing(const std::filesystem::path& path, const StoredVolume& stored);
void require_axes(const std::filesystem::path& path, const StoredVolume& stored);

}  // namespace tactus::io
