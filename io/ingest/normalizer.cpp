#include "io/ingest/normalizer.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/cartesian/cartesian_lines.hpp"
#include "io/ingest/coils/broken_coils.hpp"
#include "io/ingest/frame_checks.hpp"
#include "io/ingest/header_checks.hpp"
#include "io/ingest/radial/projections.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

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
  const float rounding = 1e-3F * largest_in_plane;  // A rotation leaves such errors.
  return lowest_z < plane_z - rounding || (plane_z < -rounding && highest_z > plane_z + rounding);
}

mrd::ScanHeader as_the_options_say(mrd::ScanHeader header, const ReadoutOptions& options) {
  if (const std::size_t space = options.encoding_space.value_or(0); space > 0) {
    if (space >= header.encodings.size())
      fail<UsageError>("the header has no encoding space {}; check encoding_space", space);
    header.encoding() = header.encodings[space];
  }
  refuse_unsupported_methods(header);
  header.zeros_are_unsampled = options.zeros_are_unsampled.value_or(header.zeros_are_unsampled);
  if (options.spokes.kind == SpokeOrder::Kind::kStored) return header;
  // Converters describe spokes as if they were Cartesian lines.
  header.trajectory = "radial";
  for (mrd::EncodingSpace* space : {&header.encoded, &header.recon}) {
    space->matrix[1] = space->matrix[0];
    space->field_of_view_mm[1] = space->field_of_view_mm[0];
  }
  return header;
}

/// Some writers count from the centre, into the negative.
int line_number(const mrd::AcquisitionHeader& header) {
  return static_cast<std::int16_t>(header.idx.kspace_encode_step_1);
}

}  // namespace

Normalizer::Normalizer(mrd::ScanHeader header, const SourceOptions& options, Notes& notes)
    : header_(as_the_options_say(std::move(header), options.readouts)),
      units_(header_.is_from_pulseq ? TrajectoryUnits::kCyclesPerPixel : options.trajectory_units),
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
  description_.contrasts = 1 + std::clamp<int>(header_.last_contrast, 0, UINT16_MAX);
  description_.sets = 1 + std::clamp<int>(header_.last_set, 0, UINT16_MAX);
  description_.study = header_.study;
  description_.sequence = header_.sequence;
  excitation_ = Excitation::create(header_, options, description_, references_, notes);
}

void Normalizer::expect_stack(const PartitionAxis& axis) {
  description_.slices *= axis.slices;
  description_.slices_in_volume = axis.slices;
  description_.field_of_view_mm[2] = axis.thickness_mm;
  noise_gain_ = axis.noise_gain();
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
  ++acquisitions_;
  ReadoutRole role = role_of(acquisition, header_, options_, notes_);
  // Such a line may be a gradient echo, which must not be regridded with the frame's lines.
  if (role == ReadoutRole::kMaybeReference && header_.is_conventional_epi() && options_.corrects_epi &&
      !continues_frame(header))
    role = ReadoutRole::kReference;
  if (role == ReadoutRole::kMaybeReference)
    role = excitation_->role_of_calibration_line(shares_frame(header));
  if (role == ReadoutRole::kEpiNavigator) add_navigator(acquisition);
  if (role == ReadoutRole::kReference) add_reference(acquisition);
  if (role != ReadoutRole::kImaging && role != ReadoutRole::kMaybeReference) return std::nullopt;
  if (coils_ == 0) begin_imaging(acquisition);
  check_like_first(header);

  CoilSamples values = kept_samples(acquisition);
  bool ends_frame = header.has_any(mrd::kLastInSlice | mrd::kLastInRepetition);
  positions_.resize(values.samples);
  std::optional<std::int64_t> spoke;
  ReadoutKind kind;
  if (options_.spokes.kind != SpokeOrder::Kind::kStored) {
    place_spoke(header, spoke.emplace(spokes_.number_of(header.idx)));
    first_turn_.watch(header, *spoke);
    if (header.has_any(mrd::kReverse)) values = reversed(values);
  } else if (description_.cartesian) {
    const LatticeLine line = epi_.correct(header, turned_line(acquisition));
    place_line(header, line, grid());
    values = line.values;
    kind = {.may_be_reference = role == ReadoutRole::kMaybeReference,
            .is_reversed_uncorrected = header.has_any(mrd::kReverse) && !line.has_ghost_correction};
    if (header_.zeros_are_unsampled && !drop_zeros(values)) return std::nullopt;
    // Calibration lines make no image of their own, nor does an average before the last.
    if (header.is_only_calibration() || header.idx.average < header_.last_average) ends_frame = false;
    has_reversed_lines_ = has_reversed_lines_ || header.has_any(mrd::kReverse);
  } else {
    values = place_stored(acquisition);
  }
  Readout readout = readout_of(header, values);
  readout.ends_frame = ends_frame;
  readout.kind = kind;
  // A spoke that has been turned round no longer has its samples in the order of their times.
  if (spoke && header.has_any(mrd::kReverse)) readout.dwell_time_us = NAN;
  excitation_->mark(readout, header.idx, line_number(header));
  if (description_.cartesian)
    open_line_ = readout.ends_frame || readout.is_late ? std::nullopt : std::optional(header);
  if (options_.per_frame > 0) count_frames(readout, spoke);
  return readout;
}

void Normalizer::count_frames(Readout& readout, std::optional<std::int64_t> spoke) {
  const std::int64_t number = spoke ? *spoke : readouts_of_series_[readout.label.series]++;
  readout.label.repetition = static_cast<std::uint16_t>(number / options_.per_frame);
  readout.label.phase = 0;
  readout.ends_frame = (number + 1) % options_.per_frame == 0 && !(spoke && excitation_->repeats_spokes());
}

/// What is decided here holds for the whole scan, so that nothing flickers.
void Normalizer::survey(const Kspace& first_frame, const FrameHistory& history) {
  if (options_.finds_noisy_coils && description_.noise_covariance.empty())
    noisy_coils_ = find_noisy_coils(first_frame);
  for (const int coil : noisy_coils_)
    notes_.say(fmt::format(
        "channel {} holds loud noise and no signal, and is left out; noisy_coils=keep keeps it", coil));
  if (!description_.cartesian) {
    if (options_.spokes.kind == SpokeOrder::Kind::kTurns && options_.per_frame == 0)
      first_turn_.require_spokes(spokes_.stated_lines(), history.is_cine);
    using End = FrameHistory::End;
    const bool announces_frames = header_.last_repetition > 0 || header_.last_phase > 0;
    const bool has_marked_frames = options_.per_frame > 0 || history.is_cine || history.has_averages ||
                                   history.end == End::kNextPhase || history.end == End::kNextRepetition ||
                                   (history.end == End::kFlag && announces_frames);
    if (!has_marked_frames) refuse_unmarked_spoke_frames(first_frame, encoding_.matrix[0]);
    if (axis_.may_be_oversampled()) refuse_unclear_oversampling(first_frame, axis_.step());
    return;
  }
  if (options_.finds_spokes) refuse_spokes_as_lines(first_frame);
  if (options_.finds_centre_line && !header_.is_from_pulseq) {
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

bool Normalizer::take_reference(KspaceFrame& frame, FrameHistory& history) {
  if (description_.cartesian) references_.take_from(frame, history, grid());
  // What has been uploaded of a growing frame is void if that frame never comes.
  history.is_edited = std::exchange(has_lost_frame_, frame.kspace.readouts() == 0) || history.is_edited;
  return !has_lost_frame_;
}

bool Normalizer::complete(KspaceFrame& frame, FrameHistory& history, const Kspace* typical) {
  Kspace& kspace = frame.kspace;
  const bool begins_scan = begun_series_.empty();
  const bool begins_series = begun_series_.insert(frame.label.series).second;
  if (history.plane_changes > 0 && !options_.keeps_mixed_planes &&
      !(description_.cartesian && is_tracked_slice(kspace, history))) {
    keep_one_plane(frame, history, !description_.cartesian && !history.is_cine && !begins_series);
    notes_.count("frames within which the plane changed kept only the readouts of one plane");
  }
  std::vector<int> silenced = silence_broken_coils(kspace, notes_);
  if (begins_scan) survey(excitation_->single_slice_part(kspace, history, typical), history);
  description_.is_segmented_cine = history.is_cine;
  for (const int coil : noisy_coils_) silence_coil(kspace, silenced.emplace_back(coil));
  bool is_edited = history.is_edited || !silenced.empty();
  if (centre_error_ != 0) {
    for (KPoint& k : kspace.trajectory) k.y -= centre_error_;
  }
  LineGrid true_grid = grid();
  if (description_.cartesian) {
    if (header_.zeros_are_unsampled && !options_.zeros_are_unsampled.has_value())
      refuse_unclear_zeros(kspace, *description_.cartesian);
    if (header_.is_from_pulseq && options_.corrects_epi)
      is_edited = remove_ghost(frame, history) || is_edited;
    if (begins_series && options_.corrects_epi) {
      refuse_uncorrected_epi(kspace, history, *description_.cartesian);
      if (!has_reversed_lines_ && (header_.trajectory == "epi" || header_.is_conventional_epi()))
        refuse_unflagged_epi(kspace, *description_.cartesian);
    }
    *true_grid.centre_line += static_cast<int>(std::lround(centre_error_ / true_grid.step.y));
  } else {
    if (!trajectory_scale_) {
      const auto [x, y] = trajectory_scale(encoding_, units_, trajectory_reach(kspace.trajectory), notes_);
      trajectory_scale_ = KPoint{x / options_.trajectory_edge, y / options_.trajectory_edge};
    }
    const KPoint scale = true_grid.step = *trajectory_scale_;
    for (KPoint& k : kspace.trajectory) k = {k.x * scale.x, k.y * scale.y};
  }
  const auto merge = [&](Kspace& lines) { return description_.cartesian && merge_lines(lines, history); };
  return excitation_->complete(frame, history, true_grid, silenced, merge) || is_edited;
}

/// Few Pulseq sequences have phase correction readouts, so a series' first frame stands in for them.
bool Normalizer::remove_ghost(KspaceFrame& frame, FrameHistory& history) {
  const auto [ghost, is_new] = fitted_ghosts_.try_emplace(frame.label.series);
  if (is_new) ghost->second = fit_ghost(frame.kspace, history.kinds, *description_.cartesian);
  if (!ghost->second) return false;
  notes_.say(
      "the scan has no phase correction readouts, so the ghost of its reversed lines is fitted in the image");
  epi_.correct_frame(frame.kspace, history.kinds, *ghost->second);
  return true;
}

bool Normalizer::merge_lines(Kspace& frame, const FrameHistory& history) const {
  if (!history.has_averages && !history.is_cine && options_.per_frame == 0 &&
      !options_.averages_repeated_lines)
    refuse_unmarked_line_frames(frame, header_.last_average + 1);
  return average_repeated_lines(frame, *description_.cartesian);
}

void Normalizer::add_noise(const mrd::Acquisition& acquisition) {
  if (coils_ != 0) return notes_.count("noise scans after the start of imaging skipped");
  noise_.add(acquisition);
}

void Normalizer::add_reference(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  const std::size_t space = header.encoding_space_ref;
  const bool is_image_space = std::cmp_equal(space, options_.encoding_space.value_or(0));
  ReferenceScans::Line line{
      .readout = {}, .number = line_number(header), .partition = header.idx.kspace_encode_step_2};
  CoilSamples values = kept_samples(acquisition);
  if (is_image_space && has_trajectory(acquisition) && !description_.cartesian) {
    positions_.resize(values.samples);
    copy_trajectory(acquisition);
    line.is_stored = true;
    if (const auto directed = turn_stored_line(acquisition, values))
      line.echo = epi_.echo_of(*directed, values.samples, true);
  } else {
    const LatticeLine turned = turned_line(acquisition);
    if (is_image_space) {
      line.echo = epi_.echo_of(header, turned.values.samples, false);
      line.echo->is_within_train = continues_frame(header) && open_line_->has_any(mrd::kReverse);
    }
    place_line(header, turned, {.centre_line = 0});
    values = turned.values;
    if (!is_image_space && space < header_.encodings.size())
      line.grid = grid_of(header_.encodings[space], header_, header.number_of_samples);
  }
  line.readout = readout_of(header, values);
  excitation_->add_reference(line);
}

void Normalizer::add_navigator(const mrd::Acquisition& acquisition) {
  has_navigators_ = true;
  const std::optional<StoredLine> line = stored_line(acquisition);
  if (!line) return epi_.add_navigator(acquisition.header, turned_line(acquisition));
  const CoilSamples values = kept_samples(acquisition);
  epi_.add_stored_navigator(with_direction(acquisition.header, *line),
                            line->falls ? reversed(values) : values, line->centre_sample);
}

/// Whether a calibration line has the counters of the latest line, whose frame is still open.
bool Normalizer::shares_frame(const mrd::AcquisitionHeader& header) const {
  return open_line_ && open_line_->idx.slice == header.idx.slice &&
         open_line_->idx.repetition == header.idx.repetition;
}

/// Whether a calibration line follows an imaging line as closely as the next echo of its train would.
bool Normalizer::continues_frame(const mrd::AcquisitionHeader& header) const {
  constexpr int kLongestBlip = 4;  // in lines
  return shares_frame(header) && std::abs(line_number(header) - line_number(*open_line_)) <= kLongestBlip;
}

CoilSamples Normalizer::place_stored(const mrd::Acquisition& acquisition) {
  copy_trajectory(acquisition);
  CoilSamples values = kept_samples(acquisition);
  if (!has_navigators_) return values;
  const std::optional<mrd::AcquisitionHeader> directed = turn_stored_line(acquisition, values);
  return directed ? epi_.correct_stored(*directed, values) : values;
}

/// Puts the positions and `values` into the order of rising k. Returns nothing if the readout is no line of
/// EPI.
std::optional<mrd::AcquisitionHeader> Normalizer::turn_stored_line(const mrd::Acquisition& acquisition,
                                                                   CoilSamples& values) {
  const std::optional<StoredLine> line = stored_line(acquisition);
  if (!line) return std::nullopt;
  has_stored_lines_ = has_stored_lines_ || describes_lines(header_) || !line->crosses_centre;
  if (!has_stored_lines_) return std::nullopt;
  if (line->falls) {
    std::ranges::reverse(positions_);
    values = reversed(values);
  }
  return with_direction(acquisition.header, *line);
}

/// The trajectory tells which lines are reversed. The flag counts only where the writer has turned them
/// round.
mrd::AcquisitionHeader Normalizer::with_direction(mrd::AcquisitionHeader header, const StoredLine& line) {
  if (line.falls && !header.has_any(mrd::kReverse)) has_unflagged_falling_lines_ = true;
  if (has_unflagged_falling_lines_)
    header.flags = line.falls ? header.flags | mrd::kReverse : header.flags & ~mrd::kReverse;
  return header;
}

void Normalizer::begin_imaging(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  coils_ = header.active_channels;

  bool is_stored = false;
  if (options_.spokes.kind != SpokeOrder::Kind::kStored) {
    trajectory_scale_ = KPoint{1, 1};
    axis_.judge(header, kept_samples(acquisition), encoding_, options_, notes_);
    if (has_trajectory(acquisition)) notes_.say("the stored trajectory is ignored, since spoke_order is set");
  } else if (has_trajectory(acquisition)) {
    is_stored = true;
    if (header_.trajectory == "cartesian")
      notes_.say("the scan is labelled Cartesian but stores a trajectory, which is used");
  } else {
    refuse_spectroscopy(header_);
    require_lines(header_);
    const bool regrids = epi_.regrids(header);
    if (!regrids) axis_.judge(header, kept_samples(acquisition), encoding_, options_, notes_);
    description_.cartesian =
        CartesianSpacing{regrids ? RampSampling::kStep : axis_.step(), encoding_.step[1]};
  }
  // Whoever stores a trajectory or writes a sequence has chosen its signs.
  has_siemens_sign_ = options_.sign == KspaceSign::kAuto
                          ? header_.is_siemens() && !is_stored && !header_.is_from_pulseq
                          : options_.sign == KspaceSign::kSiemens;

  if (noise_.empty()) return;
  description_.noise_covariance =
      noise_.covariance(coils_, header.channel_mask, header.sample_time_us, header_.relative_noise_bandwidth);
  for (Complex& power : description_.noise_covariance) power = power * noise_gain_;
  if (description_.noise_covariance.empty()) {
    notes_.say("the noise scans are not used: they are too short, all zero, or of other coils");
  }
}

void Normalizer::check_like_first(const mrd::AcquisitionHeader& header) const {
  if (header.active_channels != coils_) {
    fail("the number of coils changes from {} to {}; export each scan by itself", coils_,
         header.active_channels);
  }
  excitation_->check_partition(header.idx);
}

void Normalizer::copy_trajectory(const mrd::Acquisition& acquisition) {
  const int axes = acquisition.header.trajectory_dimensions;
  if (axes < 2) fail("a readout has no trajectory, though earlier ones do; export the scan again");
  const float* stored =
      acquisition.trajectory + static_cast<std::size_t>(acquisition.header.discard_pre) * axes;
  if (axes > 2 &&
      leaves_plane(stored, static_cast<int>(positions_.size()), axes, excitation_->plane_kz(stored[2]))) {
    fail(
        "the scan is 3D-encoded (its trajectory leaves the plane), which is supported only as a stack of "
        "planes whose number is the header's matrix along z");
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
  const double step_x = axis_.step() * std::cos(angle_rad);
  const double step_y = axis_.step() * std::sin(angle_rad);
  for (int column = axis_.first_column(header); KPoint & k : positions_) {
    k = {static_cast<float>(step_x * column), static_cast<float>(step_y * column)};
    ++column;
  }
}

LatticeLine Normalizer::turned_line(const mrd::Acquisition& acquisition) {
  const CoilSamples values = kept_samples(acquisition);
  return {acquisition.header.has_any(mrd::kReverse) ? reversed(values) : values,
          axis_.first_column(acquisition.header)};
}

void Normalizer::place_line(const mrd::AcquisitionHeader& header, const LatticeLine& line,
                            const LineGrid& grid) {
  const float y = grid.step.y * (line_number(header) - *grid.centre_line);
  positions_.resize(line.values.samples);
  for (int column = line.first_column; KPoint & k : positions_) k = {grid.step.x * column++, y};
}

/// Returns the grid of the images' lines, by the header's centre.
LineGrid Normalizer::grid() const {
  if (!description_.cartesian) return {};
  return {{description_.cartesian->x, description_.cartesian->y}, encoding_.center_line};
}

CoilSamples Normalizer::reversed(const CoilSamples& values) {
  reversed_values_.clear();
  for (int coil = 0; coil < values.coils; ++coil) {
    const std::span<const Complex> samples = values.coil(coil);
    reversed_values_.insert(reversed_values_.end(), samples.rbegin(), samples.rend());
  }
  return {reversed_values_.data(), values.coils, values.samples, static_cast<std::size_t>(values.samples)};
}

/// Takes the position from samples that are zero in every coil. Returns false if no sample is left.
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

Readout Normalizer::readout_of(const mrd::AcquisitionHeader& header, const CoilSamples& values) {
  return {.label = label_of(header),
          .ends_frame = header.has_any(mrd::kLastInSlice),
          .positions = positions_,
          .values = values,
          .number = acquisitions_,
          .segment = header.idx.segment,
          .average = header.idx.average,
          .has_orientation = states_orientation(header),
          .dwell_time_us = header.sample_time_us,
          .discarded_samples = header.discard_pre};
}

FrameLabel Normalizer::label_of(const mrd::AcquisitionHeader& header) {
  const SliceGeometry geometry = stated_geometry(header, notes_);
  return {.series = {header.idx.slice, header.idx.contrast, header.idx.set},
          .geometry = has_siemens_sign_ ? turned_by_180_degrees(geometry) : geometry,
          .repetition = header.idx.repetition,
          .phase = header.idx.phase,
          .measurement_uid = header.measurement_uid,
          .acquisition_time_stamp = header.acquisition_time_stamp,
          .physiology_time_stamp = header.physiology_time_stamp};
}

}  // namespace tactus::io
