#include "io/formats/pulseq/timeline.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <span>

namespace tactus::io::pulseq {
namespace {

/// Returns `measure` of the block's three gradients at that time.
template <double (Waveform::*measure)(double) const>
Vector of_gradients(const Block& block, double time_s) {
  Vector own{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (const Gradient* gradient = block.gradients[axis])
      own[axis] = gradient->amplitude_hz_per_m * (gradient->waveform->*measure)(time_s - gradient->delay_s);
  }
  if (block.rotation == nullptr) return own;
  Vector turned{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const Vector& row = (*block.rotation)[axis];
    turned[axis] = row[0] * own[0] + row[1] * own[1] + row[2] * own[2];
  }
  return turned;
}

Vector advanced(Vector k_per_m, const Block& block, double time_s) {
  const Vector area = of_gradients<&Waveform::area_until>(block, time_s);
  for (std::size_t axis = 0; axis < 3; ++axis) k_per_m[axis] += area[axis];
  return k_per_m;
}

/// A block sets its labels before it increases them, whatever their order.
void change_labels(PlayedAdc& state) {
  for (const Extension* link = state.block->extensions; link != nullptr; link = link->next) {
    if (link->kind == Extension::Kind::kSetLabel) state.labels[link->label] = link->value;
  }
  for (const Extension* link = state.block->extensions; link != nullptr; link = link->next) {
    if (link->kind == Extension::Kind::kIncreaseLabel) state.labels[link->label] += link->value;
  }
}

void play_pulse(PlayedAdc& state, std::vector<Excitation>& excitations) {
  const Block& block = *state.block;
  const Pulse& pulse = *block.pulse;
  if (pulse.use == Pulse::Use::kOther) return;
  const bool refocuses = pulse.use == Pulse::Use::kRefocusing;
  const Vector area = advanced({}, block, pulse.centre_s);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    double& k = state.start_k_per_m[axis];
    k = refocuses ? -k - 2 * area[axis] : -area[axis];
  }
  state.is_refocused = refocuses;
  if (refocuses) {
    // The magnetization lies a quarter turn from its excitation's axis, and is mirrored in this pulse's.
    state.signal_phase_rad = 2 * pulse.phase_rad - state.signal_phase_rad + std::numbers::pi;
    return;
  }
  state.signal_phase_rad = pulse.phase_rad;
  state.preparation = 0;
  ++state.shot;
  excitations.push_back(
      {&pulse, state.start_s + pulse.centre_s, of_gradients<&Waveform::value_at>(block, pulse.centre_s)});
}

void add_moment(PlayedAdc& state) {
  constexpr int kSteps = 8;
  const double step_s = state.block->duration_s / kSteps;
  for (int step = 0; step < kSteps; ++step) {
    const Vector k_per_m = advanced(state.start_k_per_m, *state.block, (step + 0.5) * step_s);
    for (std::size_t axis = 0; axis < 3; ++axis) state.moment_s_per_m[axis] += k_per_m[axis] * step_s;
  }
}

void mix(std::uint64_t& hash, double value) {
  hash = (std::rotl(hash, 23) ^ std::bit_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15;
}

/// Collects the pulses between one ADC and the next.
class PulseHistory {
 public:
  void add(const Block& block, double start_s) {
    const Pulse& pulse = *block.pulse;
    played_.push_back(
        {&pulse, start_s + pulse.centre_s, of_gradients<&Waveform::value_at>(block, pulse.centre_s)});
  }

  /// Call this at each ADC. The first one of a shot gives its excitation the hashes.
  void settle(std::vector<Excitation>& excitations) {
    std::size_t end = played_.size();
    while (end > 0 && played_[end - 1].pulse->use != Pulse::Use::kExcitation) --end;
    if (end > 0) excitations.back().pulses = hashes_of(end - 1);
    played_.clear();
  }

 private:
  PulseHashes hashes_of(std::size_t excitation) {
    PulseHashes hashes{};
    for (const Excitation& one : std::span(played_).subspan(excitation)) {
      mix(hashes[kPulsesOfShot], one.pulse->flip_degrees);
      mix(hashes[kPulsesOfShot], one.pulse->bandwidth_hz);
      // Under a gradient, the frequency only places the slice.
      if (one.gradient_hz_per_m == Vector{}) mix(hashes[kPulsesOfShot], one.pulse->frequency_hz);
    }
    // Dummy scans have the excitation's pulse. Older formats do not tell other small pulses from those.
    const Excitation& own = played_[excitation];
    const auto is_dummy = [&](const Excitation& one) {
      return one.pulse->use == Pulse::Use::kExcitation &&
             one.pulse->bandwidth_hz == own.pulse->bandwidth_hz &&
             one.pulse->frequency_hz == own.pulse->frequency_hz;
    };
    const auto step_circles = [&](std::size_t i) {
      return (played_[i + 1].pulse->phase_rad - played_[i].pulse->phase_rad) / (2 * std::numbers::pi);
    };
    std::size_t end = excitation;
    while (end > 0 && is_dummy(played_[end - 1])) --end;
    for (std::size_t next = end; next > 0 && !is_dummy(played_[next - 1]); --next) {
      const std::size_t i = next - 1;
      const Pulse& pulse = *played_[i].pulse;
      // The offsets keep usual times and phases away from where their rounding flips.
      const double lead_us = std::floor(1e6 * (own.time_s - played_[i].time_s) + 0.25);
      for (const double value : {pulse.flip_degrees, pulse.bandwidth_hz, pulse.frequency_hz, lead_us})
        mix(hashes[kPreparation], value);
      for (const double part : played_[i].gradient_hz_per_m) mix(hashes[kPreparation], part + 0.0);
      // Labelling advances the phase evenly, which spoiling does not.
      if (i + 2 >= end || std::abs(std::remainder(step_circles(i + 1) - step_circles(i), 1)) > 1e-3) continue;
      const double circles = step_circles(i) + 0.01;
      mix(hashes[kPhasesOfPreparation], 1 + std::floor(32 * (circles - std::floor(circles))));
    }
    if (end > 0) latest_ = hashes[kPreparation] + hashes[kPhasesOfPreparation];
    hashes[kLatestPreparation] = latest_;
    return hashes;
  }

  std::vector<Excitation> played_;  // pulses of any use
  std::uint64_t latest_ = 0;
};

}  // namespace

void PlayedAdc::trace(std::vector<Vector>& k_per_m) const {
  k_per_m.resize(adc().samples);
  for (int sample = 0; Vector & k : k_per_m) k = advanced(start_k_per_m, *block, adc().time_s(sample++));
}

Timeline::Timeline(const Sequence& sequence) {
  PlayedAdc state;
  PulseHistory history;
  const auto play_adc = [&] {
    history.settle(excitations);
    adcs.push_back(state);
  };
  for (const Block& block : sequence.blocks) {
    state.block = &block;
    change_labels(state);
    const bool samples_first =
        block.adc != nullptr && (block.pulse == nullptr || block.adc->delay_s < block.pulse->centre_s);
    if (samples_first) play_adc();
    if (block.pulse != nullptr) {
      history.add(block, state.start_s);
      play_pulse(state, excitations);
    }
    if (block.adc != nullptr && !samples_first) play_adc();
    add_moment(state);
    if (block.pulse != nullptr && block.pulse->use == Pulse::Use::kExcitation) state.moment_s_per_m = {};
    state.start_k_per_m = advanced(state.start_k_per_m, block, HUGE_VAL);
    state.start_s += block.duration_s;
    if (block.duration_s == 0) continue;
    mix(state.preparation, block.duration_s);
    for (const Gradient* gradient : block.gradients)
      mix(state.preparation, gradient != nullptr ? gradient->amplitude_hz_per_m : 0);
  }
  duration_s = state.start_s;
}

}  // namespace tactus::io::pulseq
