// What the attributes of a DICOM image mean.
#pragma once

#include <set>

#include "io/detector/detector_reader.hpp"
#include "io/detector/raster.hpp"
#include "io/formats/dicom/file.hpp"

namespace tactus::io::dicom {

/// The Rescale Type of an X-ray image whose values are attenuation.
inline constexpr std::string_view kLineIntegralType = "LINE INTEGRAL";
/// The Derivation Code of a subtracted image.
inline constexpr std::string_view kSubtractionCode = "113062";

/// The words by which a Derivation Description tells those parts of a PixelMeaning.
inline constexpr std::string_view kAssumedDecades = "with an assumed scale of the logarithm";
inline constexpr std::string_view kTransmission = "with air scaled to 1";

/// This limits a file whose frames are looked at one by one before they are read.
inline constexpr int kMostFrames = 100'000;

struct PixelLayout {
  Raster raster;  ///< The raster has no bytes.
  int bits_stored = 0;
  int low_bit = 0;
  int frames = 1;
};

PixelLayout read_layout(const File& file);

/// Returns the range of the stored values that fill areas without an image.
std::optional<std::array<float, 2>> read_padding(const DataSet& attributes, const PixelLayout& layout);

DetectorHeader read_header(const File& file, const PixelLayout& layout);

/// Where the attributes are silent or implausible, the slice is transverse and at the origin.
SliceGeometry read_geometry(const DataSet& attributes, const DetectorHeader& header);

/// Returns the C-arm's primary or secondary angle in each frame, or NaN where it is unknown.
std::vector<double> read_angles_deg(const File& file, int frames, bool are_primary);

/// These are DICOM's frame numbers, which count from 1.
std::set<double> read_held_frames(const DataSet& attributes);

/// Returns SINGLE PLANE, BIPLANE A or BIPLANE B.
std::string plane_of(const DataSet& attributes);

/// Returns a modality such as MR, or nothing for X-ray frames.
std::string finished_modality_of(const DataSet& attributes);

/// The time counts from midnight.
std::optional<double> read_acquisition_time_ms(const DataSet& attributes);

}  // namespace tactus::io::dicom
