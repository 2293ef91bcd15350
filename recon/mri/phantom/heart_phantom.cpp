#include "recon/mri/phantom/heart_phantom.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <utility>

#include "kernels/error.hpp"
#include "recon/mri/phantom/blob_spectrum.hpp"

namespace tactus::mri {
namespace {

constexpr double kPi = std::numbers::pi;

std::complex<double> phasor(double cycles) { return std::polar(1.0, 2 * kPi * cycles); }

Complex to_single(std::complex<double> value) {
  return {static_cast<float>(value.real()), static_cast<float>(value.imag())};
}

/// An ellipse is a stretched, turned and shifted disc, and so is its spectrum:
/// weight · disc_spectrum(|stretched(k)|) · shift(k).
class EllipseSpectrum {
 public:
  explicit EllipseSpectrum(const Ellipse& ellipse) : ellipse_(ellipse) {}

  double weight() const { return ellipse_.contrast * ellipse_.half_width * ellipse_.half_height; }
  std::complex<double> stretched(double kx, double ky) const {
    return {ellipse_.half_width * (kx * ellipse_.axis.real() + ky * ellipse_.axis.imag()),
            ellipse_.half_height * (ky * ellipse_.axis.real() - kx * ellipse_.axis.imag())};
  }
  std::complex<double> shift(double kx, double ky) const {
    return phasor(-(kx * ellipse_.x + ky * ellipse_.y));
  }

 private:
  Ellipse ellipse_;
};

/// std::abs guards against overflow, at several times the cost.
double length(std::complex<double> value) { return std::sqrt(std::norm(value)); }

constexpr int kTableStepsPerCycle = 512;  // linear interpolation is then good to 2e-5

double exact_disc_spectrum(double radius_cycles) {
  // The C library's j1, since std::cyl_bessel_j is far slower.
  return radius_cycles == 0 ? kPi : ::j1(2 * kPi * radius_cycles) / radius_cycles;
}

/// Holds what an ellipse's spectrum at k − h needs for each harmonic h.
struct ShiftedEllipse {
  explicit ShiftedEllipse(const Ellipse& ellipse) : spectrum(ellipse) {
    for (int h = 0; h < kHarmonics; ++h) {
      const double hx = harmonic_cycles(h % kAxisHarmonics);
      const double hy = harmonic_cycles(h / kAxisHarmonics);
      stretched_harmonic[h] = spectrum.stretched(hx, hy);
      harmonic_factor[h] = to_single(spectrum.weight() * spectrum.shift(-hx, -hy));
    }
  }

  EllipseSpectrum spectrum;
  std::array<std::complex<double>, kHarmonics> stretched_harmonic;
  ShiftedSpectra harmonic_factor;
};

using Profile = std::array<std::complex<double>, kAxisHarmonics>;

/// cos²(θ/2) · (cos²(θ/2) + i · twist · sin θ), with θ = 0 at the coil: a bump whose phase turns across it.
Profile coil_profile(double centre_fovs, double twist) {
  const std::array<double, kAxisHarmonics> bump = {1 - 2 * twist, 4 - 4 * twist, 6, 4 + 4 * twist,
                                                   1 + 2 * twist};
  Profile profile;
  for (int h = 0; h < kAxisHarmonics; ++h)
    profile[h] = bump[h] / 16 * phasor(-harmonic_cycles(h) * centre_fovs);
  return profile;
}

double profile_energy(const Profile& profile, double position_fovs) {
  std::complex<double> sum = 0;
  for (int h = 0; h < kAxisHarmonics; ++h) sum += profile[h] * phasor(harmonic_cycles(h) * position_fovs);
  return std::norm(sum);
}

struct Coil {
  Profile along_x;
  Profile along_y;
};

/// Evenly around the chest, starting in front of the heart, each with a phase of its own.
std::vector<Coil> coil_array(int count) {
  constexpr double kTwist = 0.35;
  std::vector<Coil> coils;
  for (int c = 0; c < count; ++c) {
    const std::complex<double> outward = phasor(static_cast<double>(c) / count - 0.22);
    Coil coil{coil_profile(0.48 * outward.real(), -kTwist * outward.imag()),
              coil_profile(0.42 * outward.imag(), kTwist * outward.real())};
    for (std::complex<double>& coefficient : coil.along_x) coefficient *= phasor(c * std::numbers::phi);
    coils.push_back(coil);
  }
  return coils;
}

double spoke_angle_rad(const PhantomOptions& options, int frame, int spoke) {
  if (options.turns == 0)
    return (static_cast<double>(frame) * options.spokes + spoke) * kPi / std::numbers::phi;
  // An even number of spokes around the full circle would measure every line twice.
  const int half_circles = options.spokes % 2 == 0 ? 1 : 2;
  const double turn = static_cast<double>(frame % options.turns) / options.turns;
  return kPi * (half_circles * spoke + turn) / options.spokes;
}

/// Twofold oversampled, with a sample at k = 0 unless the delay moves it.
std::vector<KPoint> radial_trajectory(const PhantomOptions& options, int frame, const GradientDelay& delay) {
  std::vector<KPoint> trajectory;
  for (int spoke = 0; spoke < options.spokes; ++spoke) {
    const std::complex<double> step = std::polar(0.5, spoke_angle_rad(options, frame, spoke));
    const std::complex<double> shift(delay.x * step.real() + delay.xy * step.imag(),
                                     delay.xy * step.real() + delay.y * step.imag());
    for (int sample = -options.matrix; sample < options.matrix; ++sample) {
      const Complex k = to_single(static_cast<double>(sample) * step + shift);
      trajectory.push_back({k.re, k.im});
    }
  }
  return trajectory;
}

void require(bool holds, const std::string& need) {
  if (!holds) throw UsageError("the phantom needs " + need);
}

void require_range(const std::string& name, int value, int least, int most) {
  require(value >= least && value <= most, name + " from " + std::to_string(least) + " to " +
                                               std::to_string(most) + ", not " + std::to_string(value));
}

/// Kspace indexes with int, and a typing error should not exhaust the memory.
constexpr int kMostValues = 1 << 27;

int most_readouts(const PhantomOptions& options) {
  return kMostValues / (2 * options.matrix * options.coils);
}

void validate(const PhantomOptions& options) {
  constexpr int kMostFrames = 1'000'000;
  require_range("a matrix", options.matrix, 8, 2048);
  require_range("a number of coils", options.coils, 1, 128);
  require_range("a number of spokes", options.spokes, 1, most_readouts(options));
  require_range("a number of turns", options.turns, 0, kMostFrames);
  require_range("a number of frames per beat", options.frames_per_beat, 1, kMostFrames);
  const auto is_share = [](std::optional<float> noise) { return !noise || (*noise >= 0 && *noise <= 1); };
  require(is_share(options.noise), "noise from 0 to 1, as a share of the largest sample");
  require(is_share(options.rms_noise), "noise from 0 to 1, as a share of the samples' root mean square");
  require(!options.noise || !options.rms_noise,
          "its noise as a share of the largest sample or of the root mean square, and not both");
  const HeartEvents& events = options.events;
  if (events.ectopic_beat) require_range("an ectopic beat", *events.ectopic_beat, 1, kMostFrames);
  if (events.bolus_frame) require_range("a bolus in a frame", *events.bolus_frame, 0, kMostFrames);
  if (const auto& frames = events.lesion_frames)
    require(frames->first >= 0 && frames->first < frames->end, "a lesion that appears before it vanishes");
  require(std::isfinite(options.delay.x + options.delay.y + options.delay.xy), "finite gradient delays");
}

/// A patch around k = 0 that holds the largest sample.
Kspace centre_patch(int coils) {
  constexpr int kRadiusSteps = 4;
  constexpr float kStepCycles = 0.125f;
  Kspace patch{.coils = coils, .samples_per_readout = 2 * kRadiusSteps + 1, .trajectory = {}, .data = {}};
  for (int y = -kRadiusSteps; y <= kRadiusSteps; ++y) {
    for (int x = -kRadiusSteps; x <= kRadiusSteps; ++x)
      patch.trajectory.push_back({x * kStepCycles, y * kStepCycles});
  }
  return patch;
}

/// A few spokes have the root mean square of any number of them.
Kspace few_spokes(const PhantomOptions& options) {
  return {.coils = options.coils,
          .samples_per_readout = 2 * options.matrix,
          .trajectory = radial_trajectory({.matrix = options.matrix, .spokes = 5}, 0, {}),
          .data = {}};
}

/// The position of a pixel's centre along either axis.
double pixel_fovs(int pixel, int matrix) {
  const int centre_pixel = matrix / 2;
  return static_cast<double>(pixel - centre_pixel) / matrix;
}

std::vector<float> root_sum_of_squares(const std::vector<Coil>& coils, int matrix) {
  std::vector<float> image(matrix * matrix);
  std::vector<double> along_x(matrix);
  for (const Coil& coil : coils) {
    for (int x = 0; x < matrix; ++x) along_x[x] = profile_energy(coil.along_x, pixel_fovs(x, matrix));
    for (int y = 0; y < matrix; ++y) {
      const double along_y = profile_energy(coil.along_y, pixel_fovs(y, matrix));
      for (int x = 0; x < matrix; ++x) image[y * matrix + x] += static_cast<float>(along_x[x] * along_y);
    }
  }
  for (float& pixel : image) pixel = std::sqrt(pixel);
  return image;
}

}  // namespace

HeartPhantom::HeartPhantom(const PhantomOptions& options)
    : options_(options), physiology_{options.frames_per_beat, std::nullopt, options.events} {
  validate(options);
  if (!options.plain) {
    physiology_.subject = options.subject;
    chest_ = Chest(options.subject);
    phase_ramp_cycles_ = 0.4 * phasor(0.1 + options.subject * std::numbers::phi);
  }
  // Covers the sampled disc, since no ellipse reaches further than half a field of view from its centre.
  disc_spectrum_table_.resize((options.matrix / 4 + 2) * kTableStepsPerCycle);
  for (int step = 0; step < std::ssize(disc_spectrum_table_); ++step) {
    disc_spectrum_table_[step] =
        static_cast<float>(exact_disc_spectrum(static_cast<double>(step) / kTableStepsPerCycle));
  }
  noise_deviation_ = noise_deviation();
}

float HeartPhantom::noise_deviation() const {
  const auto at_rest = [](int /*readout*/) { return BodyState{}; };
  if (options_.noise || (options_.plain && !options_.rms_noise)) {
    float largest = 0;
    for (const Complex& value : signal(centre_patch(options_.coils), at_rest))
      largest = std::max(largest, abs(value));
    return options_.noise.value_or(kDefaultPlainNoise) * largest;
  }
  const std::vector<Complex> samples = signal(few_spokes(options_), at_rest);
  double energy = 0;
  for (const Complex& value : samples) energy += norm(value);
  return options_.rms_noise.value_or(kDefaultRmsNoise) * std::sqrt(energy / (2.0 * samples.size()));
}

Kspace HeartPhantom::radial_frame(int frame) const {
  Kspace result = sample(radial_trajectory(options_, frame, options_.delay), 2 * options_.matrix, frame);
  result.trajectory = radial_trajectory(options_, frame, {});
  return result;
}

Kspace HeartPhantom::sample(std::vector<KPoint> trajectory, int samples_per_readout, int frame) const {
  require(std::ssize(trajectory) <= kMostValues / options_.coils, "a shorter trajectory or fewer coils");
  require(samples_per_readout > 0 && std::ssize(trajectory) % samples_per_readout == 0,
          "a trajectory of whole readouts, not " + std::to_string(trajectory.size()) +
              " samples in readouts of " + std::to_string(samples_per_readout));
  Kspace result{.coils = options_.coils,
                .samples_per_readout = samples_per_readout,
                .trajectory = std::move(trajectory),
                .data = {}};
  result.data = signal(result, [&](int readout) {
    return physiology_.at(options_.plain ? frame : frame - 0.5 + (readout + 0.5) / result.readouts());
  });
  add_noise(result.data, frame);
  return result;
}

Kspace HeartPhantom::noise_scan(int readouts) const {
  constexpr std::int64_t kStreamOfNoFrame = std::numeric_limits<std::int64_t>::max();
  require_range("a number of noise readouts", readouts, 0, most_readouts(options_));
  const int samples_per_readout = 2 * options_.matrix;
  Kspace result{.coils = options_.coils,
                .samples_per_readout = samples_per_readout,
                .trajectory = std::vector<KPoint>(readouts * samples_per_readout),
                .data = std::vector<Complex>(readouts * options_.coils * samples_per_readout)};
  add_noise(result.data, kStreamOfNoFrame);
  return result;
}

std::vector<float> HeartPhantom::true_image(int frame) const {
  const int matrix = options_.matrix;
  const int reach = matrix / 2;
  const ChestSlice slice = chest_.slice(true_state(frame));
  const std::vector<EllipseSpectrum> spectra(slice.ellipses.begin(), slice.ellipses.end());
  std::vector<BlobSpectrum> blob_spectra(slice.blobs.begin(), slice.blobs.end());

  std::vector<Complex> waves;  // [k + reach][pixel]
  for (int k = -reach; k <= reach; ++k) {
    for (int pixel = 0; pixel < matrix; ++pixel)
      waves.push_back(to_single(phasor(k * pixel_fovs(pixel, matrix))));
  }
  const auto wave = [&](int k) { return &waves[(k + reach) * matrix]; };

  // The Fourier series, one line of k-space at a time. The phase counts as part of the coils' shading.
  // So the object is real, and line −ky mirrors line ky.
  std::vector<float> object(matrix * matrix);
  for (int ky = 0; ky <= reach; ++ky) {
    std::vector<Complex> line(matrix);
    for (int kx = -reach; kx <= reach; ++kx) {
      if (4 * (kx * kx + ky * ky) > matrix * matrix) continue;
      std::complex<double> sum = 0;
      for (const EllipseSpectrum& ellipse : spectra) {
        sum += ellipse.weight() * disc_spectrum(length(ellipse.stretched(kx, ky))) * ellipse.shift(kx, ky);
      }
      Complex coefficient = to_single(sum);
      for (BlobSpectrum& blobs : blob_spectra) coefficient += blobs.at(kx, ky);
      if (ky != 0) coefficient = coefficient * 2;
      for (int x = 0; x < matrix; ++x) line[x] += coefficient * wave(kx)[x];
    }
    for (int y = 0; y < matrix; ++y) {
      const Complex turn = wave(ky)[y];
      for (int x = 0; x < matrix; ++x) object[y * matrix + x] += (line[x] * turn).re;
    }
  }

  std::vector<float> image = root_sum_of_squares(coil_array(options_.coils), matrix);
  for (int pixel = 0; pixel < matrix * matrix; ++pixel) image[pixel] *= std::abs(object[pixel]);
  return image;
}

double HeartPhantom::disc_spectrum(double radius_cycles) const {
  const double place = radius_cycles * kTableStepsPerCycle;
  if (place < static_cast<double>(std::ssize(disc_spectrum_table_) - 1)) {
    const int step = static_cast<int>(place);
    const double below = disc_spectrum_table_[step];
    return below + (place - step) * (disc_spectrum_table_[step + 1] - below);
  }
  return exact_disc_spectrum(radius_cycles);  // NaN comes here too
}

// A coil harmonic h shifts the object's spectrum S, so a coil measures Σ coefficient(h) · S(k − h).
// The object's phase ramp shifts it once more.
std::vector<Complex> HeartPhantom::signal(const Kspace& layout,
                                          const std::function<BodyState(int)>& state_of) const {
  std::vector<Complex> coefficients;  // [coil][harmonic]
  for (const Coil& coil : coil_array(layout.coils)) {
    for (const std::complex<double>& along_y : coil.along_y) {
      for (const std::complex<double>& along_x : coil.along_x)
        coefficients.push_back(to_single(along_x * along_y));
    }
  }

  std::vector<Complex> data(layout.samples() * layout.coils);
  for (int readout = 0; readout < layout.readouts(); ++readout) {
    const ChestSlice slice = chest_.slice(state_of(readout));
    const std::vector<ShiftedEllipse> ellipses(slice.ellipses.begin(), slice.ellipses.end());
    std::vector<BlobSpectrum> blob_spectra(slice.blobs.begin(), slice.blobs.end());
    for (int sample = 0; sample < layout.samples_per_readout; ++sample) {
      const KPoint k = layout.position(readout, sample);
      const double kx = k.x - phase_ramp_cycles_.real();
      const double ky = k.y - phase_ramp_cycles_.imag();
      ShiftedSpectra spectrum{};
      for (BlobSpectrum& blobs : blob_spectra) blobs.add_shifted(kx, ky, spectrum);
      for (const ShiftedEllipse& ellipse : ellipses) {
        const std::complex<double> stretched = ellipse.spectrum.stretched(kx, ky);
        const Complex shift = to_single(ellipse.spectrum.shift(kx, ky));
        std::array<float, kHarmonics> disc;
        for (int h = 0; h < kHarmonics; ++h) {
          disc[h] = static_cast<float>(disc_spectrum(length(stretched - ellipse.stretched_harmonic[h])));
        }
        for (int h = 0; h < kHarmonics; ++h) spectrum[h] += shift * ellipse.harmonic_factor[h] * disc[h];
      }
      for (int c = 0; c < layout.coils; ++c) {
        Complex& value = data[(readout * layout.coils + c) * layout.samples_per_readout + sample];
        for (int h = 0; h < kHarmonics; ++h) value += coefficients[c * kHarmonics + h] * spectrum[h];
      }
    }
  }
  return data;
}

void HeartPhantom::add_noise(std::vector<Complex>& data, std::int64_t stream) const {
  if (noise_deviation_ == 0) return;
  std::seed_seq seeds{std::int64_t{options_.seed}, stream, stream >> 32};  // takes 32 bits of each
  std::mt19937 generator(seeds);
  std::normal_distribution<float> noise(0, noise_deviation_);
  for (Complex& value : data) value += Complex{noise(generator), noise(generator)};
}

}  // namespace tactus::mri
