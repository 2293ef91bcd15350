// What the blocks before each ADC have done to the magnetization and to the labels.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "io/formats/pulseq/sequence.hpp"

namespace tactus::io::pulseq {

/// Each hash stands for one aspect of a shot's pulses. They are kept apart, since one may vary for other
/// reasons, as phases do in RF spoiling, while another tells the sets.
enum PulseAspect {
  kPulsesOfShot,         ///< from the excitation to the first ADC
  kPreparation,          ///< the pulses before the excitation, with their times
  kPhasesOfPreparation,  ///< even steps of phase between those, which tell label from control
  kLatestPreparation,    ///< both, of the latest shot that had such pulses
  kPulseAspects
};
using PulseHashes = std::array<std::uint64_t, kPulseAspects>;

struct Excitation {
  const Pulse* pulse = nullptr;
  double time_s = 0;
  Vector gradient_hz_per_m{};
  PulseHashes pulses{};  ///< only if an ADC follows
};

/// One block with an ADC.
struct PlayedAdc {
  const Block* block = nullptr;
  double start_s = 0;      ///< the block's
  Vector start_k_per_m{};  ///< where the block's gradients begin to count
  int shot = -1;           ///< the number of the latest excitation, if there was one
  bool is_refocused = false;
  double signal_phase_rad = 0;    ///< what the phases of the pulses give to the signal
  std::uint64_t preparation = 0;  ///< a hash of the gradients and durations since the excitation
  Vector moment_s_per_m{};        ///< the integral of k since the excitation's block, which encodes velocity
  std::array<std::int64_t, kLabels> labels{};

  const Adc& adc() const { return *block->adc; }
  /// Fills `k_per_m` with the place of each sample, in cycles per metre.
  void trace(std::vector<Vector>& k_per_m) const;
};

/// An excitation returns k to 0, and a refocusing pulse negates it. It points into the sequence.
struct Timeline {
  explicit Timeline(const Sequence& sequence);

  std::vector<Excitation> excitations;
  std::vector<PlayedAdc> adcs;
  double duration_s = 0;
};

}  // namespace tactus::io::pulseq
