// A breathing chest with a beating heart, made of ellipses and Gaussian blobs and seen by coils whose
// sensitivities are short Fourier series, so that its k-space is known in closed form (Guerquin-Kern et al.,
// IEEE TMI 31:626, 2012).
// Tested by tests/recon/heart_phantom_test.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "kernels/mri/kspace.hpp"
#include "recon/mri/delays/gradient_delay.hpp"
#include "recon/mri/phantom/added_phase.hpp"
#include "recon/mri/phantom/chest.hpp"
#include "recon/mri/phantom/coil_array.hpp"
#include "recon/mri/phantom/slice_spectrum.hpp"

namespace tactus::mri {

struct PhantomOptions {
  int matrix = 192;
  int coils = 10;
  int spokes = 13;           ///< In one frame.
  int turns = 5;             ///< Frames until the spokes repeat; 0: golden angle.
  int frames_per_beat = 25;  ///< On average.
  /// Standard deviation of a real or imaginary part, as a share of the largest sample.
  std::optional<float> noise = {};
  /// The noise's root mean square, as a share of that of a spoke's samples. It excludes `noise`.
  std::optional<float> rms_noise = {};
  GradientDelay delay = {};
  std::uint32_t seed = 0;     ///< Of the noise.
  std::uint32_t subject = 0;  ///< The seed of the texture, the rhythm, the breathing and the phase.
  /// Leaves flat ellipses without phase, which beat evenly, do not breathe, and stand still within a frame.
  bool plain = false;
  HeartEvents events = {};
  Anatomy anatomy = {};  ///< The plain chest has only the default.
};

/// These hold if the options name no noise. Real scans have an rms_noise of 4 to 8%.
inline constexpr float kDefaultRmsNoise = 0.05f;
inline constexpr float kDefaultPlainNoise = 2e-4f;

/// Adds white noise with that deviation in the real and the imaginary part. Each `stream` draws other noise.
void add_phantom_noise(std::span<Complex> data, float deviation, std::uint32_t seed, std::int64_t stream);
inline constexpr std::int64_t kStreamOfNoFrame = std::numeric_limits<std::int64_t>::max();

/// The part of k-space that a scan covers.
enum class Band { kDisc, kSquare };

/// A sample is the integral of object × coil × exp(−2πi k·x), with x in fields of view, plus white noise.
/// A frame's readouts follow each other evenly in time, and its truth is that of its middle.
/// Every result depends on the options and the arguments alone.
class HeartPhantom {
 public:
  /// Throws UsageError for options that make no sense.
  explicit HeartPhantom(const PhantomOptions& options);

  /// Spokes of 2 · matrix samples. The trajectory is the nominal one; the data were measured with the delay.
  Kspace radial_frame(int frame) const;

  /// Measures exactly at the given positions, without the delay. A NaN position gives NaN data.
  Kspace sample(std::vector<KPoint> trajectory, int samples_per_readout, int frame) const;

  /// Returns one readout [coil][sample] without noise.
  std::vector<Complex> readout(std::span<const KPoint> positions, const BodyState& state,
                               const AddedPhase& phase = {}) const;

  /// Readouts as long as a spoke that hold nothing but noise; their positions are all zero.
  Kspace noise_scan(int readouts) const;
  bool has_noise() const { return noise_deviation_ > 0; }

  /// The magnitude [y][x] of the object, limited to the band, times the coils' root sum of
  /// squares. The centre of the field of view is pixel matrix / 2.
  std::vector<float> true_image(int frame, Band band = Band::kDisc) const;

  BodyState true_state(double time_frames) const { return physiology_.at(time_frames); }
  /// A point p lies at pixel matrix / 2 + p · matrix.
  Landmarks true_landmarks(int frame) const { return true_slice(frame).landmarks; }
  ChestSlice true_slice(double time_frames) const { return chest_.slice(true_state(time_frames)); }

 private:
  /// The noise-free data of Kspace::data, with the body in state_of(readout).
  std::vector<Complex> signal(const Kspace& layout, const std::function<BodyState(int)>& state_of) const;
  float noise_deviation() const;

  PhantomOptions options_;
  Physiology physiology_;
  Chest chest_;
  std::complex<double> phase_ramp_cycles_;  ///< Across the field of view, along x and y.
  CoilArray coils_;
  DiscSpectrum disc_;
  float noise_deviation_ = 0;
};

}  // namespace tactus::mri
