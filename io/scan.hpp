// What the rest of Tactus knows of a scan, whatever file or socket it came from.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "io/carm/carm_position.hpp"
#include "io/derivation.hpp"
#include "io/plane.hpp"
#include "io/study.hpp"
#include "kernels/mri/kspace.hpp"
#include "kernels/xray/subtraction/roadmap_status.hpp"

namespace tactus::io {

/// What the numbers of a stored trajectory mean. The ends of k-space lie at the value given.
enum class TrajectoryUnits {
  kAuto,                  ///< the extent of the first frame decides
  kCyclesPerPixel,        ///< ±0.5
  kFractionOfEdge,        ///< ±1
  kRadiansPerPixel,       ///< ±π
  kCyclesPerFieldOfView,  ///< ±matrix / 2
};

/// The spacing of Cartesian samples, in cycles per field of view: 0.5 for twofold oversampling.
struct CartesianSpacing {
  float x = 1;
  float y = 1;
};

/// What is known of an X-ray detector.
struct DetectorDescription {
  float full_scale = 0;                     ///< the count of a saturated pixel; 0 if unknown
  bool shown_inverted = false;              ///< whether the source asks to show much radiation as black
  std::array<float, 2> pixel_spacing_mm{};  ///< along a row, then along a column; zeros if unknown
  std::optional<double> frame_time_ms;
  bool once_lossy = false;        ///< whether the pixels have been through lossy compression
  bool is_mr = false;             ///< whether these are finished MR images, and no X-ray frames
  float slice_thickness_mm = 0;   ///< 0 if unknown, and for X-ray frames
  PixelMeaning meaning = {};      ///< what the counts are, as far as the source tells it
  std::array<float, 2> window{};  ///< the counts between which the source is to be shown; zeros if unknown
};

/// What a header says of the sequence, for the methods that measure a quantity.
struct SequenceParameters {
  std::vector<double> echo_times_ms;  ///< by contrast; the header may state fewer, or none
  std::optional<double> resonance_frequency_hz;
  std::map<std::string, double> user_numbers;  ///< the header's user parameters that are numbers
};

/// What stays the same for a whole scan.
struct ScanDescription {
  int matrix_x = 0;  ///< pixels along a row
  int matrix_y = 0;
  // The header announces these three numbers. The data may have more or fewer.
  int slices = 1;
  int sets = 1;
  int contrasts = 1;
  std::array<float, 3> field_of_view_mm{};    ///< zeros where the source does not say
  std::optional<CartesianSpacing> cartesian;  ///< set if every sample lies on this lattice, each point once
  std::optional<double> repetition_time_ms;
  /// The coils' noise covariance E[n nᴴ] at the dwell time of the imaging readouts, if there are noise scans.
  std::vector<Complex> noise_covariance;
  std::optional<DetectorDescription> detector;  ///< set for X-ray scans
  Study study;
  std::string protocol = {};       ///< names the protocol that makes the images, once it is chosen
  bool is_segmented_cine = false;  ///< whether a slice's frames all come at once, after its last heartbeat
  bool is_for_console = false;     ///< whether its protocol has pixels=int16
  SequenceParameters sequence = {};
  /// Simultaneous slices lie this far from their readouts' position, along the slice direction. It is empty
  /// for other scans. Encoding p of a frame then has the readouts of partition p, in which slice s of M has
  /// the phase exp(−2πi p s / M). It has the label of slice p, and the reference if there is one.
  std::vector<float> simultaneous_slices_mm = {};
  /// If this exceeds 1, so many consecutive slices come from one slab, and each frame of them is a volume.
  /// `slices` counts them all, and the field of view is as thick as one.
  int slices_in_volume = 1;
};

/// Frames with different keys are different movies and never mix.
struct SeriesKey {
  std::uint16_t slice = 0;
  std::uint16_t contrast = 0;
  std::uint16_t set = 0;
  auto operator<=>(const SeriesKey&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// Where a slice lies, in patient coordinates (LPS).
struct SliceGeometry {
  std::array<float, 3> position_mm{};
  std::array<float, 3> read_direction{1, 0, 0};
  std::array<float, 3> phase_direction{0, 1, 0};
  std::array<float, 3> slice_direction{0, 0, 1};
  std::array<float, 3> table_position_mm{};
  bool operator==(const SliceGeometry&) const = default;
};

/// How its sender has counted a streamed X-ray image, which tells where others were lost.
struct SenderCounters {
  int repetition = 0;   ///< less the leading darks and flats, if it has counted them
  int image_index = 0;  ///< less the darks and flats before it
};

/// What an image inherits from its frame.
struct FrameLabel {
  SeriesKey series;
  SliceGeometry geometry;
  std::uint16_t repetition = 0;
  std::uint16_t phase = 0;
  std::uint32_t measurement_uid = 0;
  std::uint32_t acquisition_time_stamp = 0;
  std::array<std::uint32_t, 3> physiology_time_stamp{};
  std::optional<double> time_ms = {};  ///< from the start of the scan's first frame to that of this one
  std::optional<double> time_of_day_ms = {};  ///< when the frame began, if the source has such a clock
  std::optional<double> trigger_ms = {};      ///< from the last cardiac trigger to its start
  std::optional<double> period_ms = {};       ///< the scan's period, as the frames so far tell it
  RoadmapStatus roadmap = {};
  bool is_held = false;  ///< whether the image repeats an earlier one, in place of a void frame
  SenderCounters counters = {};
  CarmPosition carm = {};
  std::optional<OverlayPose> pose = {};  ///< is set for an image that has an overlay
  bool is_folded = false;  ///< whether its lines came before a reference that could undo their aliasing
};

/// The readouts of one image, or of all images of a slice's frame.
struct KspaceFrame {
  /// A reference for the solver has at most this many lines.
  static constexpr int kReferenceLines = 32;

  FrameLabel label;
  Kspace kspace;
  bool is_edited = false;  ///< whether its data differ from what they were while it grew
  /// Cartesian lines around the centre of k-space that tell the coils' sensitivities and stay out of the
  /// image, each line once. The pointer is null if there are none.
  std::shared_ptr<const Kspace> reference = {};
  bool is_interleaved = false;  ///< whether the lines of its series' frames take turns
  PlaneId plane = {};
  float dwell_time_us = 0;    ///< between samples; 0 if unknown, NaN if the readouts share no timing
  int discarded_samples = 0;  ///< came before each readout's first sample here
  /// The frame's other echoes and sets, for a protocol that takes them together.
  std::vector<KspaceFrame> further_encodings = {};
  /// The first frames of the contrasts 0 and 1 in its plane, for a protocol that pairs them. It may be null.
  std::shared_ptr<const std::vector<KspaceFrame>> first_echoes = {};

  int encodings() const { return 1 + static_cast<int>(further_encodings.size()); }
  const KspaceFrame& encoding(int index) const { return index == 0 ? *this : further_encodings[index - 1]; }
};

/// A mask is a frame without contrast agent, which the images after it are compared with.
enum class Exposure { kImage, kDark, kFlat, kMask };

using Counts = std::variant<std::vector<std::uint16_t>, std::vector<float>>;

/// Counts of 16 bits that stay in the message that brought them, at any alignment.
struct CountsInMessage {
  std::shared_ptr<const void> message;
  std::span<const std::byte> bytes;
};

/// One read-out of an X-ray detector, row by row in the scan's matrix. Counts are finite and rise in
/// proportion to the dose, from an offset.
struct DetectorFrame {
  FrameLabel label;
  Exposure exposure = Exposure::kImage;
  std::optional<float> temperature_c;
  Counts counts;  ///< is empty if the counts are in the message
  /// Only a decoder that was given the message's owner sets this, and only for an image.
  std::optional<CountsInMessage> counts_in_message = {};

  bool has_floats() const { return !counts_in_message && std::holds_alternative<std::vector<float>>(counts); }
  /// Returns the counts, wherever they lie.
  std::span<const std::byte> bytes() const {
    if (counts_in_message) return counts_in_message->bytes;
    return std::visit([](const auto& values) { return std::as_bytes(std::span(values)); }, counts);
  }
  std::size_t pixels() const {
    return bytes().size() / (has_floats() ? sizeof(float) : sizeof(std::uint16_t));
  }
};

using Frame = std::variant<KspaceFrame, DetectorFrame>;

inline const FrameLabel& label_of(const Frame& frame) {
  return std::visit([](const auto& either) -> const FrameLabel& { return either.label; }, frame);
}

/// The time from one frame of the scan to the next, of whichever series, if a plausible one is known by now.
inline std::optional<double> frame_period_ms(const ScanDescription& scan, const Frame& frame) {
  std::optional<double> ms = label_of(frame).period_ms;
  if (scan.detector && scan.detector->frame_time_ms && !(ms && scan.detector->is_mr))
    ms = scan.detector->frame_time_ms;
  // Simulated frames have passed no clock.
  if (!ms && !scan.detector && scan.repetition_time_ms)
    ms = *scan.repetition_time_ms * std::get<KspaceFrame>(frame).kspace.readouts();
  return ms && *ms >= 1e-3 && *ms <= 1e6 ? ms : std::nullopt;
}

/// Darks, flats and masks give no image.
inline bool gives_image(const Frame& frame) {
  const auto* exposed = std::get_if<DetectorFrame>(&frame);
  return exposed == nullptr || exposed->exposure == Exposure::kImage;
}

}  // namespace tactus::io
