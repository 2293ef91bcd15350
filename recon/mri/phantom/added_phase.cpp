#include "recon/mri/phantom/added_phase.hpp"

#include <cmath>

#include "recon/mri/phantom/exact_math.hpp"

namespace tactus::mri {
namespace {

// The field is reach · (kSineShare · sin 2π(kSineCycles·x + kSineOffsetCycles) + kFieldSlope·x).
constexpr double kSineShare = 0.6;
constexpr SlicePoint kSineCycles(0.6, 1.2);
constexpr double kSineOffsetCycles = 0.03;
constexpr SlicePoint kFieldSlope(0.85, -0.35);

double dot_product(SlicePoint a, SlicePoint b) { return (a * std::conj(b)).real(); }

}  // namespace

double OffResonance::hz_at(SlicePoint point) const {
  const double sine = exact_phasor(dot_product(kSineCycles, point) + kSineOffsetCycles).imag();
  return reach_hz * (kSineShare * sine + dot_product(kFieldSlope, point));
}

// Jacobi and Anger: exp(−i z sin u) = Σ Jₙ(z) exp(−i n u), over all whole n.
std::vector<PlaneWave> OffResonance::waves(double time_s) const {
  constexpr double kNegligible = 3e-4;
  const double z = 2 * std::numbers::pi * reach_hz * kSineShare * time_s;
  const SlicePoint ramp = -reach_hz * time_s * kFieldSlope;
  std::vector<PlaneWave> result{{::j0(z), ramp}};
  for (int n = 1;; ++n) {
    const double bessel = ::jn(n, z);
    if (n > std::abs(z) && std::abs(bessel) < kNegligible) return result;
    const std::complex<double> weight = bessel * exact_phasor(-n * kSineOffsetCycles);
    const SlicePoint cycles = static_cast<double>(n) * kSineCycles;
    result.push_back({weight, ramp - cycles});
    result.push_back({std::conj(n % 2 == 0 ? weight : -weight), ramp + cycles});
  }
}

std::vector<PlaneWave> AddedPhase::waves(int sample) const {
  std::vector<PlaneWave> result = field.waves(first_sample_s + sample * dwell_time_s);
  for (PlaneWave& wave : result) wave = {wave.weight * exact_phasor(cycles), wave.cycles + ramp_cycles};
  return result;
}

}  // namespace tactus::mri
