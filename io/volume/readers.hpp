// The volume formats. Their readers check the grid, but may leave values that are not finite.
#pragma once

#include <filesystem>
#include <optional>

#include "io/input_file.hpp"
#include "io/notes.hpp"
#include "io/volume/dicom_series.hpp"
#include "kernels/volume.hpp"

namespace tactus::io {

bool is_metaimage(const InputFile& file);
Volume read_metaimage(const InputFile& file, Notes& notes);

/// `path` if it begins with a NIfTI header, else the NAME.hdr that belongs to NAME.img, if any.
std::optional<std::filesystem::path> find_nifti_header(const std::filesystem::path& path);
Volume read_nifti(const std::filesystem::path& header, Notes& notes);

/// `path` is a folder, a DICOMDIR, one slice of a series, or a file of many frames.
Volume read_dicom_volume(const std::filesystem::path& path, Modalities modalities, Notes& notes);

Volume read_hdf5_volume(const std::filesystem::path& path, Notes& notes);

/// By whichever of these the content tells; nothing if it is none of them.
std::optional<Volume> read_by_content(const std::filesystem::path& path, Modalities modalities, Notes& notes);

}  // namespace tactus::io
