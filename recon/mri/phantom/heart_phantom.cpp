#include "recon/mri/phantom/heart_phantom.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <random>
#include <string>
#include <utility>

#include "kernels/error.hpp"
#include "recon/mri/phantom/trajectories.hpp"

namespace tactus::mri {
namespace {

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

PhantomOptions validated(const PhantomOptions& options) {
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
  return options;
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
          .trajectory = radial_trajectory({.matrix = options.matrix, .readouts = 5, .turns = 1}, 0),
          .data = {}};
}

}  // namespace

HeartPhantom::HeartPhantom(const PhantomOptions& options)
    : options_(validated(options)),
      physiology_{options.frames_per_beat, std::nullopt, options.events},
      coils_(options.coils, options.anatomy.height_fovs),
      disc_(options.matrix) {
  if (!options.plain) {
    physiology_.subject = options.subject;
    chest_ = Chest(options.subject, options.anatomy);
    phase_ramp_cycles_ = 0.4 * exact_phasor(0.1 + options.subject * std::numbers::phi);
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
  const TurningPattern spokes{options_.matrix, options_.spokes, options_.turns};
  Kspace result = sample(radial_trajectory(spokes, frame, options_.delay), 2 * options_.matrix, frame);
  result.trajectory = radial_trajectory(spokes, frame);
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
  add_phantom_noise(result.data, noise_deviation_, options_.seed, frame);
  return result;
}

Kspace HeartPhantom::noise_scan(int readouts) const {
  require_range("a number of noise readouts", readouts, 0, most_readouts(options_));
  const int samples_per_readout = 2 * options_.matrix;
  Kspace result{.coils = options_.coils,
                .samples_per_readout = samples_per_readout,
                .trajectory = std::vector<KPoint>(readouts * samples_per_readout),
                .data = std::vector<Complex>(readouts * options_.coils * samples_per_readout)};
  add_phantom_noise(result.data, noise_deviation_, options_.seed, kStreamOfNoFrame);
  return result;
}

std::vector<float> HeartPhantom::true_image(int frame, Band band) const {
  const int matrix = options_.matrix;
  const int reach = matrix / 2;
  SliceSpectrum spectrum(chest_.slice(true_state(frame)), disc_);

  std::vector<Complex> waves;  // [k + reach][pixel]
  for (int k = -reach; k <= reach; ++k) {
    for (int pixel = 0; pixel < matrix; ++pixel)
      waves.push_back(to_single(exact_phasor(k * pixel_fovs(pixel, matrix))));
  }
  const auto wave = [&](int k) { return &waves[(k + reach) * matrix]; };

  // The Fourier series, one line of k-space at a time. The phase counts as part of the coils' shading.
  // So the object is real, and line −ky mirrors line ky.
  std::vector<float> object(matrix * matrix);
  for (int ky = 0; ky <= reach; ++ky) {
    std::vector<Complex> line(matrix);
    for (int kx = -reach; kx <= reach; ++kx) {
      if (band == Band::kDisc && 4 * (kx * kx + ky * ky) > matrix * matrix) continue;
      Complex coefficient = spectrum.at(kx, ky);
      if (ky != 0) coefficient = coefficient * 2;
      for (int x = 0; x < matrix; ++x) line[x] += coefficient * wave(kx)[x];
    }
    for (int y = 0; y < matrix; ++y) {
      const Complex turn = wave(ky)[y];
      for (int x = 0; x < matrix; ++x) object[y * matrix + x] += (line[x] * turn).re;
    }
  }

  std::vector<float> image = coils_.root_sum_of_squares(matrix);
  for (int pixel = 0; pixel < matrix * matrix; ++pixel) image[pixel] *= std::abs(object[pixel]);
  return image;
}

std::vector<Complex> HeartPhantom::signal(const Kspace& layout,
                                          const std::function<BodyState(int)>& state_of) const {
  std::vector<Complex> data;
  const int samples = layout.samples_per_readout;
  for (int index = 0; index < layout.readouts(); ++index) {
    const std::vector<Complex> values =
        readout(std::span(layout.trajectory).subspan(index * samples, samples), state_of(index));
    data.insert(data.end(), values.begin(), values.end());
  }
  return data;
}

// A plane wave across the object shifts its spectrum, and so do its phase ramp and the coils' harmonics.
std::vector<Complex> HeartPhantom::readout(std::span<const KPoint> positions, const BodyState& state,
                                           const AddedPhase& phase) const {
  const ChestSlice slice = chest_.slice(state);
  SliceSpectrum spectrum(slice, disc_);
  if (slice.round_part && phase.round_part_cycles)
    spectrum.turn(*slice.round_part, phase.round_part_cycles, options_.matrix);

  const std::size_t samples = positions.size();
  std::vector<Complex> data(samples * options_.coils);
  for (std::size_t sample = 0; sample < samples; ++sample) {
    ShiftedSpectra sum{};
    for (const PlaneWave& wave : phase.waves(sample)) {
      const SlicePoint shift = phase_ramp_cycles_ + wave.cycles;
      const ShiftedSpectra shifted =
          spectrum.shifted(positions[sample].x - shift.real(), positions[sample].y - shift.imag());
      for (int h = 0; h < kHarmonics; ++h) sum[h] += shifted[h] * to_single(wave.weight);
    }
    for (int coil = 0; coil < options_.coils; ++coil)
      data[coil * samples + sample] = coils_.measure(coil, sum);
  }
  return data;
}

void add_phantom_noise(std::span<Complex> data, float deviation, std::uint32_t seed, std::int64_t stream) {
  if (deviation == 0) return;
  std::seed_seq seeds{std::int64_t{seed}, stream, stream >> 32};  // takes 32 bits of each
  std::mt19937 generator(seeds);
  std::normal_distribution<float> noise(0, deviation);
  for (Complex& value : data) value += Complex{noise(generator), noise(generator)};
}

}  // namespace tactus::mri
