#include "protocols/stages/mri/plane_calibration.hpp"

#include <cmath>

#include "io/ingest/kspace_rows.hpp"

namespace tactus::protocols {
namespace {

/// The coils and the body's outline hardly change over a shorter way.
constexpr io::PlaneDistance kDriftStep{.mm = 12, .degrees = 6};
/// A signal counts as stronger at twice the amplitude.
constexpr double kStrongerEnergy = 4;

/// Returns the readouts of all encodings as those of one.
io::KspaceFrame pooled(const io::KspaceFrame& frame) {
  Kspace all{frame.kspace.coils, 0, {}, {}};
  for (int index = 0; index < frame.encodings(); ++index)
    all.samples_per_readout =
        std::max(all.samples_per_readout, frame.encoding(index).kspace.samples_per_readout);
  const auto append = [&](auto& lines, const auto& own, int length, auto filler) {
    for (auto line = own.begin(); line != own.end(); line += length) {
      lines.insert(lines.end(), line, line + length);
      lines.insert(lines.end(), all.samples_per_readout - length, filler);
    }
  };
  for (int index = 0; index < frame.encodings(); ++index) {
    const Kspace& own = frame.encoding(index).kspace;
    append(all.trajectory, own.trajectory, own.samples_per_readout, KPoint{NAN, NAN});
    append(all.data, own.data, own.samples_per_readout, Complex{});
  }
  return {.label = frame.label, .kspace = std::move(all), .reference = frame.reference, .plane = frame.plane};
}

bool has_echo(const io::KspaceFrame& frame, bool has_partitions) {
  return has_partitions ? io::has_echo(pooled(frame).kspace) : io::has_echo(frame.kspace);
}

}  // namespace

PlaneCalibration::PlaneCalibration(const PlaneCalibration* earlier, bool has_partitions)
    : has_partitions_(has_partitions) {
  if (earlier != nullptr) earlier_parts_ = earlier->parts_;
}

bool PlaneCalibration::is_void_for(const io::KspaceFrame& frame) const {
  if (!first_series_ || has_echo_) return false;
  if (!has_echo(frame, has_partitions_)) return false;
  // The echo of a short readout barely stands out, so the same signal may pass that test in some frames only.
  const double energy = PlaneCalibration(nullptr, has_partitions_).sample_centre(frame);
  return energy >= kStrongerEnergy * calibrated_energy_ || kStrongerEnergy * energy <= calibrated_energy_;
}

void PlaneCalibration::begin(const io::KspaceFrame& frame) {
  first_series_ = source_ = frame.label.series;
  calibrated_place_ = frame.label.geometry;
  if (has_partitions_) pooled_ = pooled(frame);
  for (int index = 0; index < (has_partitions_ ? 1 : frame.encodings()); ++index) {
    const double energy = sample_centre(frame.encoding(index));
    if (energy <= calibrated_energy_) continue;
    calibrated_energy_ = recent_energy_ = energy;
    strongest_encoding_ = index;
  }
  has_echo_ = io::has_echo(readouts_in(frame));
}

void PlaneCalibration::follow(const io::KspaceFrame& frame) {
  if (!first_series_) return begin(frame);
  has_echo_ = has_echo_ || has_echo(frame, has_partitions_);
  const io::KspaceFrame& encoding = frame.encoding(strongest_encoding_);
  const double energy = sample_centre(encoding);
  Recalibration cause = Recalibration::kNewSignal;
  if (frame.label.series == source_ || is_source_gone(frame.label.series)) {
    earlier_parts_.clear();
    ++frames_;
    cause = cause_for(encoding, energy);
  } else {
    // The encodings of a frame keep one calibration, unless it comes from one that shows too little.
    const bool shows_more = energy > kStrongerEnergy * std::max(calibrated_energy_, recent_energy_) ||
                            (frames_ == 0 && energy > calibrated_energy_ && is_outdated());
    if (!shows_more) return;
    recent_energy_ = energy;
  }
  source_ = frame.label.series;
  series_since_source_.clear();
  if (cause != Recalibration::kNone) {
    ++recalibrations_;
    calibrated_place_ = frame.label.geometry;
    calibrated_energy_ = cause == Recalibration::kDrift ? std::min(calibrated_energy_, energy) : energy;
  }
  const bool pools = has_partitions_ && cause != Recalibration::kNone;
  if (pools) pooled_ = pooled(frame);
  for (const auto& [name, part] : parts_) part->follow(pools ? pooled_ : encoding, cause);
}

bool PlaneCalibration::is_source_gone(const io::SeriesKey& series) {
  constexpr int kMostFramesAway = 3;
  series_since_source_.push_back(series);
  return std::ranges::count(series_since_source_, series) > kMostFramesAway;
}

bool PlaneCalibration::is_outdated() const {
  return std::ranges::any_of(parts_, [this](const auto& named) {
    return named.second->is_outdated({centre_.data(), centre_shape_});
  });
}

double PlaneCalibration::sample_centre(const io::KspaceFrame& frame) {
  centre_.clear();
  double total = 0;
  for (int index = 0; index < (has_partitions_ ? frame.encodings() : 1); ++index)
    total += add_centre(frame.encoding(index).kspace);
  const int coils = frame.kspace.coils;
  centre_shape_ = {coils, centre_.empty() ? 0 : static_cast<int>(centre_.size()) / coils};
  return centre_.empty() ? 0 : total / centre_shape_.height;
}

double PlaneCalibration::add_centre(const Kspace& frame) {
  constexpr float kRadius = 2.1F;  // in cycles per field of view
  constexpr std::size_t kMostSamples = 32;
  central_samples_.clear();
  const auto is_central = [](KPoint k) { return k.x * k.x + k.y * k.y < kRadius * kRadius; };
  // Counting is vectorized, and rules most blocks out.
  constexpr int kBlockSamples = 64;
  for (int first = 0; first < frame.samples(); first += kBlockSamples) {
    const auto block =
        std::span(frame.trajectory).subspan(first, std::min(kBlockSamples, frame.samples() - first));
    if (std::ranges::count_if(block, is_central) == 0) continue;
    for (int offset = 0; offset < std::ssize(block); ++offset) {
      if (is_central(block[offset])) central_samples_.push_back(first + offset);
    }
  }
  double total = 0;
  const std::size_t count = std::min(central_samples_.size(), kMostSamples);
  for (std::size_t index = 0; index < count; ++index) {
    const auto [readout, sample] =
        std::div(central_samples_[index * central_samples_.size() / count], frame.samples_per_readout);
    float energy = 0;
    for (int coil = 0; coil < frame.coils; ++coil)
      energy += norm(centre_.emplace_back(frame.value(readout, coil, sample)));
    if (std::isfinite(energy)) {
      total += energy;
    } else {
      centre_.resize(centre_.size() - frame.coils);
    }
  }
  return total;
}

Recalibration PlaneCalibration::cause_for(const io::KspaceFrame& frame, double energy) {
  constexpr double kFading = 0.98;
  constexpr int kFramesBetweenTests = 4;
  recent_energy_ = std::max(energy, kFading * recent_energy_);
  // A frame in which the signal passes through zero would calibrate on noise.
  if (kStrongerEnergy * energy <= recent_energy_) return Recalibration::kNone;
  if (energy > kStrongerEnergy * calibrated_energy_) return Recalibration::kNewSignal;
  if (io::distance_between(calibrated_place_, frame.label.geometry).over(kDriftStep) > 1)
    return Recalibration::kDrift;
  return frames_ % kFramesBetweenTests == 1 && is_outdated() ? Recalibration::kNewSignal
                                                             : Recalibration::kNone;
}

}  // namespace tactus::protocols
