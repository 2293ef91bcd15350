// The attributes of the three kinds of image that Tactus writes, from DICOM PS3.3.
#pragma once

#include <set>

#include "io/formats/dicom/data_set.hpp"
#include "io/formats/dicom/mr/frame_index.hpp"
#include "io/formats/picture/window.hpp"
#include "io/image_shape.hpp"
#include "io/time/movie_times.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io::dicom {

/// The Implementation Class UID of the files that Tactus writes.
inline constexpr std::string_view kTactusUid = "2.25.183699510377870622178419503725191348611";

/// All that is known once the last image has come.
struct Movie {
  ScanDescription scan;
  ImageShape shape;
  std::vector<std::uint16_t> source_frames = {};  ///< the input's frame that each image was made of, from 0
  std::vector<double> held_frames = {};           ///< DICOM's frame numbers, which count from 1
  std::set<SeriesKey> series = {};
  Window window = {};
  double slope = 1;  ///< value = slope · stored + intercept
  double intercept = 0;
  MovieTimes times{scan};
  double start_ms = 0;  ///< when the scan's first frame began, since 1970 in its local time
  bool has_triggers = false;
  std::optional<float> slice_spacing_mm = {};  ///< is set if the slices form volumes
  std::vector<CarmPosition> positions = {};    ///< of each X-ray frame

  bool is_mr() const { return !is_xray(shape.kind) || (scan.detector && scan.detector->is_mr); }
};

/// Returns when the scan's first frame began, by an image's label, or else by the series, the study or
/// today's date.
double start_ms(const Study& study, const FrameLabel& label);

/// Encodes the file's preamble, and the attributes up to the groups of each frame or, without those, the
/// pixel data.
std::string encode_start(const Movie& movie);

/// Encodes the functional groups of one Enhanced MR frame.
std::string encode_frame_groups(const Movie& movie, const FrameLabel& label, const IndexedFrame& frame);

/// Encodes what precedes 16-bit pixels, which are written piece by piece.
std::string encode_pixel_header(std::uint32_t bytes);

/// A volume as CT slices of signed 16-bit pixels.
struct CtSeries {
  VoxelGrid grid;
  Study study;
  std::string description;
  std::string units;
  Window window;
  double slope;  ///< value = slope · stored + intercept
  double intercept;
};

/// Puts the attributes that the slices share. Each call makes a new series.
void put_series(DcmDataset& image, const CtSeries& series);

/// Encodes the file of slice `k`, up to the pixel data.
std::string encode_slice_start(DcmItem& image, const VoxelGrid& grid, int k);

}  // namespace tactus::io::dicom
