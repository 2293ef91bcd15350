#include "io/formats/pulseq/sequence_filter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "io/fail.hpp"
#include "io/formats/pulseq/scan_plan.hpp"
#include "io/ingest/cartesian/windowed_sinc.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/time/stamp_clock.hpp"

namespace tactus::io::pulseq {
namespace {

std::unique_ptr<const ScanPlan> read_plan(const std::filesystem::path& path, const ReadoutOptions& options) {
  Sequence sequence = read_sequence(path);
  return on_behalf_of(path, [&] {
    auto plan = std::make_unique<const ScanPlan>(std::move(sequence));
    const bool is_settled =
        options.per_frame > 0 || (plan->may_be_averages && options.averages_repeated_lines);
    if (!plan->frame_doubt.empty() && !is_settled) fail("{}", plan->frame_doubt);
    return plan;
  });
}

std::string summary_of(const ScanPlan& plan) {
  std::string text = fmt::format("the sequence gives {} of {} x {} pixels over {:.4g} x {:.4g} mm",
                                 plan.lattice                    ? "Cartesian lines"
                                 : plan.spoke_angles_rad.empty() ? "a trajectory"
                                                                 : "spokes",
                                 plan.matrix[0], plan.matrix[1], 1000 * plan.field_of_view_m[0],
                                 1000 * plan.field_of_view_m[1]);
  const mrd::EncodingCounters& last = plan.last;
  for (const auto& [name, highest] : {std::pair("slices", +last.slice),
                                      {"echoes", +last.contrast},
                                      {"sets", +last.set},
                                      {"averages", +last.average},
                                      {"heart phases", +last.phase},
                                      {"frames", +last.repetition}}) {
    if (highest > 0) text += fmt::format(", {} {}", highest + 1, name);
  }
  return text;
}

}  // namespace

SequenceFilter::SequenceFilter(const std::filesystem::path& path, std::string_view xml,
                               const ReadoutOptions& options, Notes& notes)
    : name_(path.filename().string()),
      plan_(read_plan(path, options)),
      xml_(rewrite_header(xml, *plan_)),
      accepts_part_(options.accepts_part_of_sequence),
      has_stated_frames_(options.per_frame > 0),
      is_siemens_(mrd::parse_scan_header(xml).is_siemens()) {
  notes.say(summary_of(*plan_));
}

SequenceFilter::~SequenceFilter() = default;

void SequenceFilter::push(const mrd::Acquisition& record) {
  const mrd::AcquisitionHeader& header = record.header;
  const int samples = header.number_of_samples;
  const std::vector<PlayedAdc>& adcs = plan_->timeline.adcs;
  // The scanner adds noise scans and empty records of its own.
  const PlayedAdc& due = adcs[adc_ % adcs.size()];
  const bool is_noise = header.has_any(mrd::kNoise);
  const bool is_due = samples == due.adc().samples && (!is_noise || due.labels[kNoise] != 0);
  if (((is_noise || samples < 2) && !is_due) || header.active_channels == 0) {
    follows_noise_ = follows_noise_ || is_noise;
    passing_ = record;
    return;
  }
  ++records_;
  samples_ += samples;
  if (is_noise) follows_noise_ = false;
  if (filled_ == 0) {
    seek_adc(samples);
    first_record_ = header;
    if (!first_stamp_ && adcs[adc_].shot >= 0) {
      first_stamp_ = std::uint32_t{header.acquisition_time_stamp};
      first_time_s_ = adcs[adc_].start_s;
    }
  }
  follows_noise_ = is_noise;
  check_fit(header);
  const std::size_t length = adcs[adc_].adc().samples;
  values_.resize(length * header.active_channels);
  for (std::size_t coil = 0; coil < header.active_channels; ++coil)
    std::copy_n(record.data + coil * record.coil_stride, samples, &values_[coil * length + filled_]);
  filled_ += samples;
  if (std::cmp_less(filled_, length)) return;

  correct_phases();
  adcs[adc_].trace(k_per_m_);
  const auto own =
      std::ranges::equal_range(plan_->readouts, static_cast<int>(adc_), {}, &PlannedReadout::adc);
  next_readout_ = own.begin() - plan_->readouts.begin();
  end_readout_ = own.end() - plan_->readouts.begin();
  is_last_run_ = is_last_run_ || adcs[adc_].labels[kOnce] > 1;
  filled_ = 0;
  ++adc_;
}

void SequenceFilter::seek_adc(int samples) {
  const std::size_t count = plan_->timeline.adcs.size();
  for (bool has_wrapped = false; adc_ == count || is_left_out(adc_, samples);) {
    if (adc_ < count) {
      ++adc_;
      continue;
    }
    if (is_last_run_ || std::exchange(has_wrapped, true)) {
      fail(
          "the sequence {} has ended with its {} ADCs, but the scan goes on with readout {}; pass the one "
          "that belongs to it",
          name_, count, records_);
    }
    if (run_ == 0) check_pace();
    if (!plan_->doubt_of_further_runs.empty() && !has_stated_frames_)
      fail("the scan repeats the sequence {}, which {}", name_, plan_->doubt_of_further_runs);
    adc_ = 0;
    ++run_;
  }
}

/// A scan with more readouts, such as one with further echoes, only looks like several runs. It gives itself
/// away if it gets through the ADCs faster than the sequence can.
void SequenceFilter::check_pace() const {
  const std::vector<PlayedAdc>& adcs = plan_->timeline.adcs;
  if (!is_siemens_ || !first_stamp_ || plan_->sequence.has_soft_delays || adcs.back().labels[kOnce] > 1)
    return;
  const std::uint32_t ticks = first_record_.acquisition_time_stamp - *first_stamp_;
  const double played_ms = 1000 * (adcs.back().start_s - first_time_s_);
  const bool stamps_tell_time = ticks > 0 && ticks != records_ - 2;
  if (!stamps_tell_time || (ticks + 2.0) * kUsualTickMs > 0.75 * played_ms) return;
  fail(
      "the sequence {} does not fit the scan: its {} ADCs take {:.0f} ms, but the scan has them after {:.0f} "
      "ms, and goes on; pass the one that belongs to it",
      name_, adcs.size(), played_ms, ticks * kUsualTickMs);
}

/// The label ONCE keeps an ADC to the first run of the sequence, or to the last.
bool SequenceFilter::is_left_out(std::size_t adc, int samples) const {
  const PlayedAdc& played = plan_->timeline.adcs[adc];
  const std::int64_t once = played.labels[kOnce];
  return (once == 1 && run_ > 0) || (once > 1 && !is_last_run_ && samples != played.adc().samples) ||
         (played.labels[kNoise] != 0 && follows_noise_);
}

void SequenceFilter::check_fit(const mrd::AcquisitionHeader& record) const {
  constexpr int kLongestWholeAdc = 1000;  // Unless told to, scanners split none that is shorter.
  const int length = plan_->timeline.adcs[adc_].adc().samples;
  const int samples = record.number_of_samples;
  // Short readouts with lines of their own are those of another sequence, and no parts.
  const bool may_be_part = length > kLongestWholeAdc || plan_->sequence.limits_record_length ||
                           record.idx.kspace_encode_step_1 == first_record_.idx.kspace_encode_step_1;
  if (samples > length - filled_ || !may_be_part) {
    fail(
        "the sequence {} does not fit the scan: its ADC {} of {} has {} samples, but readout {} has {}{}; "
        "pass the one that "
        "belongs to it",
        name_, adc_ + 1, plan_->timeline.adcs.size(), length, records_, samples,
        filled_ > 0 ? fmt::format(", after {} in those before", filled_) : "");
  }
  if (record.active_channels != first_record_.active_channels) {
    fail("the number of coils changes from {} to {} within an ADC; export the scan again",
         +first_record_.active_channels, +record.active_channels);
  }
  if (std::size_t{record.active_channels} * length * sizeof(Complex) > kMaxKspaceBytes / 4)
    fail("an ADC holds more than {} MiB; split it in the sequence", kMaxKspaceBytes / 4 / kMebibyte);
}

void SequenceFilter::finish() const {
  const std::size_t count = plan_->timeline.adcs.size();
  std::size_t adc = adc_;
  while (filled_ == 0 && adc < count && is_left_out(adc, 0)) ++adc;
  if (adc == count || records_ == 0 || accepts_part_) return;
  fail(
      "the sequence {} does not fit the scan: it has {} samples in {} ADCs, but the scan ends after {} "
      "samples in {} "
      "readouts; pass the one that belongs to it, or set stopped_early=true if the scan was stopped",
      name_, plan_->sequence.samples, count, samples_, records_);
}

/// The receiver has taken out the ADC's own phase and frequency, but not its modulation.
void SequenceFilter::correct_phases() {
  constexpr double kCircleRad = 2 * std::numbers::pi;
  const PlayedAdc& played = plan_->timeline.adcs[adc_];
  const Adc& adc = played.adc();
  const double first_rad = plan_->first_signal_phase_rad.value_or(played.signal_phase_rad);
  const double phase_rad =
      played.shot < 0 ? 0 : std::remainder(played.signal_phase_rad - first_rad, kCircleRad);
  if (std::abs(phase_rad) < 1e-3 && adc.modulation_rad == nullptr) return;
  for (int sample = 0; sample < adc.samples; ++sample) {
    const double total_rad = phase_rad + (adc.modulation_rad != nullptr ? (*adc.modulation_rad)[sample] : 0);
    const Complex factor = phasor(static_cast<float>(-total_rad / kCircleRad));
    for (std::size_t at = sample; at < values_.size(); at += adc.samples) values_[at] = values_[at] * factor;
  }
}

bool SequenceFilter::pop(mrd::Acquisition& readout) {
  if (passing_) {
    readout = *std::exchange(passing_, std::nullopt);
    return true;
  }
  if (next_readout_ == end_readout_) return false;
  const PlannedReadout& planned = plan_->readouts[next_readout_++];
  const Adc& adc = plan_->played(planned).adc();
  readout = {first_record_, nullptr, &values_[planned.first_sample], static_cast<std::size_t>(adc.samples)};
  mrd::AcquisitionHeader& header = readout.header;
  header.flags = planned.flags | (header.flags & mrd::kCompressed);
  header.idx = planned.counters;
  header.idx.repetition +=
      static_cast<std::uint16_t>(static_cast<unsigned>(run_) * (plan_->last.repetition + 1U));
  header.number_of_samples = std::min(planned.samples, kMaxSamplesPerReadout);
  header.sample_time_us = static_cast<float>(1e6 * adc.dwell_s);
  header.discard_pre = header.discard_post = header.center_sample = 0;
  header.encoding_space_ref = header.trajectory_dimensions = 0;
  if (!planned.is_imaging() && !header.has_any(mrd::kPhaseCorrection)) return true;
  place_slice(planned, header);
  plan_->lattice ? put_on_lattice(planned, readout) : attach_trajectory(planned, readout);
  return true;
}

/// The sequence's x, y and z lie along the record's directions of read, phase and slice.
void SequenceFilter::place_slice(const PlannedReadout& planned, mrd::AcquisitionHeader& header) {
  std::array<float, 3> position_mm = header.position;
  if (!first_position_mm_) {
    first_position_mm_ = position_mm;
    first_offset_m_ = planned.slice_offset_m;
  }
  double offset_m = planned.slice_offset_m;
  // Its interpreter may have moved each record to its slice already.
  if (is_siemens_ && plan_->sequence.lists_slice_positions)
    offset_m = position_mm == *first_position_mm_ ? offset_m - first_offset_m_ : 0;
  if (offset_m == 0 && plan_->row_axis == 0 && plan_->column_axis == 1) return;
  Notes unheard;
  const SliceGeometry stated = stated_geometry(header, unheard);
  const std::array directions{stated.read_direction, stated.phase_direction, stated.slice_direction};
  for (std::size_t i = 0; i < 3; ++i)
    position_mm[i] += static_cast<float>(1000 * offset_m) * directions[plan_->slice_axis][i];
  header.position = position_mm;
  header.read_dir = directions[plan_->row_axis];
  header.phase_dir = directions[plan_->column_axis];
  header.slice_dir = directions[plan_->slice_axis];
}

/// It is in cycles per pixel.
void SequenceFilter::attach_trajectory(const PlannedReadout& planned, mrd::Acquisition& readout) {
  const double pixel_x_m = plan_->field_of_view_m[0] / plan_->matrix[0];
  const double pixel_y_m = plan_->field_of_view_m[1] / plan_->matrix[1];
  trajectory_.clear();
  for (const Vector& k : std::span(k_per_m_).subspan(planned.first_sample, planned.samples)) {
    trajectory_.push_back(static_cast<float>(k[plan_->row_axis] * pixel_x_m));
    trajectory_.push_back(static_cast<float>(k[plan_->column_axis] * pixel_y_m));
  }
  readout.header.trajectory_dimensions = 2;
  readout.trajectory = trajectory_.data();
}

/// A line that misses the columns, as on a gradient's ramps, is interpolated in time to where it passes them.
void SequenceFilter::put_on_lattice(const PlannedReadout& planned, mrd::Acquisition& readout) {
  const LatticeAxis& lattice = (*plan_->lattice)[0];
  const int sign = readout.header.has_any(mrd::kReverse) ? -1 : 1;
  // With this sign, the place rises with time in either direction.
  const auto place = [&](int sample) {
    return sign * lattice.index_of(k_per_m_[planned.first_sample + sample][plan_->row_axis]);
  };
  const double lowest = sign > 0 ? -lattice.half : 1 - lattice.half;
  const double highest = lowest + 2 * lattice.half - 1;
  const int first = static_cast<int>(std::clamp(std::ceil(place(0) - LatticeAxis::kTolerance), lowest, 0.0));
  const int last = static_cast<int>(
      std::clamp(std::floor(place(planned.samples - 1) + LatticeAxis::kTolerance), 0.0, highest));
  const int columns = last - first + 1;
  readout.header.center_sample = sign > 0 ? -first : last;
  bool is_on_lattice = columns == planned.samples;
  for (int i = 0; is_on_lattice && i < columns; ++i)
    is_on_lattice = std::abs(place(i) - first - i) <= LatticeAxis::kTolerance;
  if (is_on_lattice) return;

  const int length = static_cast<int>(readout.coil_stride);
  const std::size_t coils = readout.header.active_channels;
  regridded_.resize(coils * columns);
  for (int column = 0, before = 0; column < columns; ++column) {
    while (before + 2 < planned.samples && place(before + 1) < first + column) ++before;
    const double share = (first + column - place(before)) / (place(before + 1) - place(before));
    const WindowedSinc sinc(planned.first_sample + before + (share > 0 ? std::min(share, 1.0) : 0));
    for (std::size_t coil = 0; coil < coils; ++coil) {
      Complex sum{0, 0};
      for (int tap = std::max(0, -sinc.first); tap < std::min(WindowedSinc::kTaps, length - sinc.first);
           ++tap)
        sum += values_[coil * length + (sinc.first + tap)] * sinc.weights[tap];
      regridded_[coil * columns + column] = sum;
    }
  }
  readout.header.number_of_samples = columns;
  readout.data = regridded_.data();
  readout.coil_stride = columns;
}

}  // namespace tactus::io::pulseq
