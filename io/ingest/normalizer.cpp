#include "io/ingest/normalizer.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/broken_coils.hpp"
#include "io/ingest/cartesian_lines.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

struct SkippedKind {
  std::uint64_t flags;
  std::string_view note;
};
constexpr std::array<SkippedKind, 6> kSkippedKinds{{
    {mrd::kDummy, "dummy scans skipped"},
    {mrd::kNavigator, "navigator readouts skipped"},
    {mrd::kPhaseCorrection, "phase correction readouts skipped"},
    {mrd::kFeedback, "feedback readouts skipped"},
    {mrd::kSurfaceCoilCorrection, "surface coil correction readouts skipped"},
    {mrd::kPhaseStabilization, "phase stabilization readouts skipped"},
}};

CoilSamples kept_samples(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  const int samples = header.number_of_samples - header.discard_pre - header.discard_post;
  if (samples <= 0 || header.active_channels == 0) return {};
  return {acquisition.data + header.discard_pre, header.active_channels, samples, acquisition.coil_stride};
}

/// Some converters reserve room for a trajectory and leave it zero.
bool has_trajectory(const mrd::Acquisition& acquisition) {
  const int axes = acquisition.header.trajectory_dimensions;
  const float* values = acquisition.trajectory;
  const std::size_t count = std::size_t{acquisition.header.number_of_samples} * axes;
  return axes >= 2 && std::any_of(values, values + count, [](float value) { return value != 0; });
}

/// A third axis of zeros or density weights is never negative; kz is, in half of k-space. A lone partition
/// may lie there too, at `plane_z`, which is otherwise 0.
bool leaves_plane(const float* trajectory, int samples, int axes, float plane_z) {
  float lowest_z = plane_z;
  float highest_z = plane_z;
  for (int i = 0; i < samples; ++i) {
    lowest_z = std::min(lowest_z, trajectory[i * axes + 2]);
    highest_z = std::max(highest_z, trajectory[i * axes + 2]);
  }
  if (lowest_z == 0) return false;
  float largest_in_plane = 0;
  for (int i = 0; i < samples; ++i) {
    largest_in_plane = std::max(largest_in_plane, std::hypot(trajectory[i * axes], trajectory[i * axes + 1]));
  }
  const float rounding = 1e-3F * largest_in_plane;  // of a rotation
  return lowest_z < plane_z - rounding || (plane_z < -rounding && highest_z > plane_z + rounding);
}

[[noreturn]] void refuse_3d(std::string_view evidence) {
  fail("the scan is 3D-encoded ({}), and only 2D is supported; transform it into slices first", evidence);
}

bool is_direction(const std::array<float, 3>& vector) {
  return std::hypot(vector[0], vector[1], vector[2]) > 0.5F;
}

std::array<float, 3> cross(const std::array<float, 3>& a, const std::array<float, 3>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

/// Converters describe spokes as if they were Cartesian lines.
mrd::ScanHeader as_radial(mrd::ScanHeader header) {
  header.trajectory = "radial";
  for (mrd::EncodingSpace* space : {&header.encoded, &header.recon}) {
    space->matrix[1] = space->matrix[0];
    space->field_of_view_mm[1] = space->field_of_view_mm[0];
  }
  return header;
}

}  // namespace

Normalizer::Normalizer(mrd::ScanHeader header, const SourceOptions& options, Notes& notes)
    : header_(options.readouts.spokes.kind == SpokeOrder::Kind::kStored ? std::move(header)
                                                                        : as_radial(std::move(header))),
      units_(options.trajectory_units),
      options_(options.readouts),
      notes_(notes),
      encoding_(resolve_encoding(header_, notes)) {
  const int matrix = options.matrix;
  if (matrix < 0 || matrix > kMaxMatrix) {
    fail<UsageError>("a matrix of {} is out of range; set matrix to at most {}", matrix, kMaxMatrix);
  }
  const auto [x, y] = encoding_.matrix;
  const double zoom = matrix == 0 ? 1 : static_cast<double>(matrix) / std::max(x, y);
  description_.matrix_x = std::max(1L, std::lround(x * zoom));
  description_.matrix_y = std::max(1L, std::lround(y * zoom));
  description_.field_of_view_mm = encoding_.field_of_view_mm;
  description_.repetition_time_ms = header_.repetition_time_ms;
  description_.slices = 1 + std::clamp<int>(header_.last_slice, 0, UINT16_MAX);
  description_.study = header_.study;
}

std::optional<Readout> Normalizer::normalize(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  if (header.has_any(mrd::kCompressed))
    fail("the readouts are compressed; export the scan without compression");
  if (header.active_channels > kMaxCoils) {
    fail("a readout has {} coils, above the limit of {}; compress the coils first", header.active_channels,
         kMaxCoils);
  }
  if (header.has_any(mrd::kNoise)) {
    add_noise(acquisition);
    return std::nullopt;
  }
  if (!is_imaging(acquisition)) return std::nullopt;
  if (coils_ == 0) begin_imaging(acquisition);
  check_like_first(header);

  CoilSamples values = kept_samples(acquisition);
  bool ends_frame = header.has_any(mrd::kLastInSlice | mrd::kLastInRepetition);
  positions_.resize(values.samples);
  std::optional<std::int64_t> spoke;
  if (options_.spokes.kind != SpokeOrder::Kind::kStored) {
    place_spoke(header, spoke.emplace(spokes_.number_of(header.idx)));
    if (header.has_any(mrd::kReverse)) values = reversed(values);
  } else if (description_.cartesian) {
    place_line(header, *description_.cartesian);
    has_averages_ = has_averages_ || (header.idx.average > 0 && header_.last_average > 0);
    if (header.has_any(mrd::kReverse)) values = reversed(values);
    if (header_.zeros_are_unsampled && !drop_zeros(values)) return std::nullopt;
    // A separate reference scan makes no image of its own: it fills the centre of the frame that follows.
    if (header.is_only_calibration() || header.idx.average < header_.last_average) ends_frame = false;
  } else {
    copy_trajectory(acquisition);
  }
  Readout readout{label_of(header), ends_frame, positions_, values};
  if (options_.per_frame > 0) count_frames(readout, spoke);
  return readout;
}

void Normalizer::count_frames(Readout& readout, std::optional<std::int64_t> spoke) {
  const std::int64_t number = spoke ? *spoke : readouts_of_series_[readout.label.series]++;
  readout.label.repetition = static_cast<std::uint16_t>(number / options_.per_frame);
  readout.label.phase = 0;
  readout.ends_frame = (number + 1) % options_.per_frame == 0;
}

/// What is decided here holds for the whole scan, so that nothing flickers.
void Normalizer::survey(const Kspace& first_frame) {
  if (options_.finds_noisy_coils && description_.noise_covariance.empty())
    noisy_coils_ = find_noisy_coils(first_frame);
  for (const int coil : noisy_coils_)
    notes_.say(fmt::format(
        "channel {} holds loud noise and no signal, and is left out; noisy_coils=keep keeps it", coil));
  if (!description_.cartesian) {
    if (options_.per_frame == 0 && first_frame.readouts() > 4 * encoding_.matrix[0])
      notes_.say(
          fmt::format("a frame has {} readouts; if nothing marks the frames of a movie, set spokes_per_frame",
                      first_frame.readouts()));
  } else if (look_like_spokes(first_frame)) {
    notes_.say(
        "the scan is labelled Cartesian, but its lines look like spokes; if they are, set spoke_order, or "
        "pass --trajectory");
  } else if (options_.finds_centre_line) {
    const float step = description_.cartesian->y;
    centre_error_ = find_misplaced_centre(first_frame, std::max(4 * step, encoding_.width[1] / 16));
    if (centre_error_ != 0) {
      notes_.say(
          fmt::format("the echo peaks in line {}, not in {}, and is taken as the centre; centre_line=header "
                      "keeps the header's",
                      encoding_.center_line + std::lround(centre_error_ / step), encoding_.center_line));
    }
  }
}

bool Normalizer::complete(Kspace& frame) {
  const bool has_broken_coils = silence_broken_coils(frame, notes_);
  if (!std::exchange(is_surveyed_, true)) survey(frame);
  const bool is_silenced = has_broken_coils || !noisy_coils_.empty();
  for (const int coil : noisy_coils_) silence_coil(frame, coil);
  if (centre_error_ != 0) {
    for (KPoint& k : frame.trajectory) k.y -= centre_error_;
  }
  if (description_.cartesian) return merge_lines(frame) || is_silenced;
  if (!trajectory_scale_) {
    const auto [x, y] = trajectory_scale(encoding_, units_, trajectory_reach(frame.trajectory), notes_);
    trajectory_scale_ = KPoint{x / options_.trajectory_edge, y / options_.trajectory_edge};
  }
  const KPoint scale = *trajectory_scale_;
  for (KPoint& k : frame.trajectory) k = {k.x * scale.x, k.y * scale.y};
  return is_silenced;
}

bool Normalizer::merge_lines(Kspace& frame) {
  const int readouts = frame.readouts();
  if (!average_repeated_lines(frame, *description_.cartesian)) return false;
  if (readouts >= 2 * frame.readouts() && !has_averages_ && options_.per_frame == 0) {
    notes_.say(
        "the lines of a frame repeat, and are averaged; if nothing marks the frames of a movie, set "
        "spokes_per_frame to the lines of one");
  }
  return true;
}

void Normalizer::add_noise(const mrd::Acquisition& acquisition) {
  if (coils_ != 0) return notes_.count("noise scans after the start of imaging skipped");
  const CoilSamples noise = kept_samples(acquisition);
  if (noise.coils > 0) noise_.add(noise, acquisition.header.sample_time_us, acquisition.header.channel_mask);
}

bool Normalizer::is_imaging(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  const auto skip = [&](std::string_view note) {
    notes_.count(note);
    return false;
  };
  if (header.has_any(mrd::kPhaseCorrection) && header.has_any(mrd::kReverse) &&
      header_.trajectory == "cartesian" && !has_trajectory(acquisition)) {
    notes_.say(
        "this looks like EPI, whose ghosts and ramp sampling are not corrected; store the true positions of "
        "its samples as a trajectory");
  }
  for (const auto& [flags, note] : kSkippedKinds) {
    if (header.has_any(flags)) return skip(note);
  }
  if (header.encoding_space_ref != 0) return skip("readouts of further encoding spaces skipped");
  // Cartesian calibration lines fill the centre of k-space, so they are data like any other.
  if (header.is_only_calibration() && header_.trajectory != "cartesian")
    return skip("calibration readouts skipped");
  const CoilSamples values = kept_samples(acquisition);
  if (values.samples < 2 || values.coils == 0) return skip("records of fewer than two samples skipped");
  return true;
}

void Normalizer::begin_imaging(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  coils_ = header.active_channels;
  partition_ = header.idx.kspace_encode_step_2;

  const bool labelled_cartesian = header_.trajectory == "cartesian";
  if (options_.spokes.kind != SpokeOrder::Kind::kStored) {
    trajectory_scale_ = KPoint{1, 1};
    axis_.emplace(header, kept_samples(acquisition), encoding_, options_, notes_);
    if (has_trajectory(acquisition)) notes_.say("the stored trajectory is ignored, since spoke_order is set");
  } else if (has_trajectory(acquisition)) {
    if (labelled_cartesian)
      notes_.say("the scan is labelled Cartesian but stores a trajectory, which is used");
  } else if (labelled_cartesian) {
    axis_.emplace(header, kept_samples(acquisition), encoding_, options_, notes_);
    description_.cartesian = CartesianSpacing{axis_->step(), encoding_.step[1]};
  } else {
    fail(
        "the scan is not Cartesian, yet its readouts hold no trajectory; for spokes, set spoke_order, or "
        "else pass --trajectory");
  }

  if (noise_.empty()) return;
  description_.noise_covariance =
      noise_.covariance(coils_, header.channel_mask, header.sample_time_us, header_.relative_noise_bandwidth);
  if (description_.noise_covariance.empty()) {
    notes_.say("the noise scans are not used: they are too short, all zero, or of other coils");
  }
}

void Normalizer::check_like_first(const mrd::AcquisitionHeader& header) const {
  if (header.active_channels != coils_) {
    fail("the number of coils changes from {} to {}; export each scan by itself", coils_,
         header.active_channels);
  }
  if (header.idx.kspace_encode_step_2 != partition_) refuse_3d("it has several partitions");
}

void Normalizer::copy_trajectory(const mrd::Acquisition& acquisition) {
  const int axes = acquisition.header.trajectory_dimensions;
  if (axes < 2) fail("a readout has no trajectory, though earlier ones do; export the scan again");
  const float* stored =
      acquisition.trajectory + static_cast<std::size_t>(acquisition.header.discard_pre) * axes;
  if (axes > 2 && !plane_z_) plane_z_ = std::min(0.0F, stored[2]);
  if (axes > 2 && leaves_plane(stored, static_cast<int>(positions_.size()), axes, *plane_z_)) {
    refuse_3d("its trajectory leaves the plane");
  }
  for (KPoint& k : positions_) {
    k = {stored[0], stored[1]};
    stored += axes;
  }
}

void Normalizer::place_spoke(const mrd::AcquisitionHeader& header, std::int64_t number) {
  const int per_turn = spokes_.stated_lines();
  if (options_.spokes.kind == SpokeOrder::Kind::kTurns && per_turn <= 1)
    fail("the header does not tell the spokes of a turn; set spokes_per_frame");
  const double angle_rad = spoke_angle_rad(options_.spokes, number, per_turn);
  const double step_x = axis_->step() * std::cos(angle_rad);
  const double step_y = axis_->step() * std::sin(angle_rad);
  for (int column = axis_->first_column(header); KPoint & k : positions_) {
    k = {static_cast<float>(step_x * column), static_cast<float>(step_y * column)};
    ++column;
  }
}

void Normalizer::place_line(const mrd::AcquisitionHeader& header, CartesianSpacing spacing) {
  int column = axis_->first_column(header);
  // Some writers count from the centre, into the negative.
  const int line = static_cast<std::int16_t>(header.idx.kspace_encode_step_1) - encoding_.center_line;
  for (KPoint& k : positions_) k = {spacing.x * column++, spacing.y * line};
}

CoilSamples Normalizer::reversed(const CoilSamples& values) {
  reversed_values_.clear();
  for (int coil = 0; coil < values.coils; ++coil) {
    const std::span<const Complex> samples = values.coil(coil);
    reversed_values_.insert(reversed_values_.end(), samples.rbegin(), samples.rend());
  }
  return {reversed_values_.data(), values.coils, values.samples, static_cast<std::size_t>(values.samples)};
}

/// Takes the position from samples that are zero in every coil. False if none is left.
bool Normalizer::drop_zeros(const CoilSamples& values) {
  int left = values.samples;
  for (int sample = 0; sample < values.samples; ++sample) {
    int coil = 0;
    while (coil < values.coils && values.coil(coil)[sample].re == 0 && values.coil(coil)[sample].im == 0)
      ++coil;
    if (coil < values.coils) continue;
    positions_[sample] = kNoPosition;
    --left;
  }
  return left > 0;
}

FrameLabel Normalizer::label_of(const mrd::AcquisitionHeader& header) {
  SliceGeometry geometry{header.position, header.read_dir, header.phase_dir, header.slice_dir,
                         header.patient_table_position};
  if (!is_direction(geometry.read_direction) || !is_direction(geometry.phase_direction)) {
    notes_.say("the readouts have no orientation; a transverse slice is assumed");
    geometry = {.position_mm = geometry.position_mm, .table_position_mm = geometry.table_position_mm};
  } else if (!is_direction(geometry.slice_direction)) {
    geometry.slice_direction = cross(geometry.read_direction, geometry.phase_direction);
  }
  return {.series = {header.idx.slice, header.idx.contrast, header.idx.set},
          .geometry = geometry,
          .repetition = header.idx.repetition,
          .phase = header.idx.phase,
          .measurement_uid = header.measurement_uid,
          .acquisition_time_stamp = header.acquisition_time_stamp,
          .physiology_time_stamp = header.physiology_time_stamp};
}

}  // namespace tactus::io
