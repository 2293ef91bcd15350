// Cases for the reduction of X-ray noise.
#include <numbers>

#include "recon/xray/noise/cosine_shrinkage.hpp"
#include "recon/xray/noise/moving_average.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/exact_image.hpp"

namespace tactus::tools {
namespace {

constexpr double kQuantum = 0.004;
constexpr double kNoiseFloor = 0.01;

double model_variance(double transmission) { return kQuantum * (transmission + kNoiseFloor); }

Buffer<FrameState> exposed_frame(Stream& stream) {
  FrameState state{};
  state.quantum = state.measured_quantum = kQuantum;
  state.level = 0.5;
  state.noise_floor = kNoiseFloor;
  return {stream, std::vector{state}};
}

double tissue(double x, double y) {
  return 0.4 + 0.1 * std::sin(x / 5 + 2 * std::sin(y / 9)) + 0.08 * std::cos(y / 4 - x / 13);
}

/// Adds the model's noise, blurred by a Gaussian that keeps its power at frequency 0.
ExactImage with_noise(const ExactImage& truth, Random& random, double blur_px = 0) {
  const ExactImage white(truth.matrix(), [&](int x, int y) {
    return std::sqrt(model_variance(truth(x, y)) / 4) *
           sum_over(12, [&](int) { return 1.0 * random.real(); });
  });
  const auto bell = [&](int tap) {
    return blur_px > 0 ? std::exp(-std::pow((tap - 3) / blur_px, 2) / 2) : 1.0 * (tap == 3);
  };
  const double sum = sum_over(7, bell);
  const std::vector<double> taps = tabulate(7, [&](int tap) { return bell(tap) / sum; });
  return {truth.matrix(), [&](int x, int y) -> float {
            return truth(x, y) + sum_over({7, 7}, [&](int i, int j) {
                     return taps[i] * taps[j] * white(x + i - 3, y + j - 3);
                   });
          }};
}

/// The noise's power at frequency 0 is 1 by construction, whatever the blur.
double noise_spectrum(Stream& stream, double blur_px) {
  constexpr Extent kMatrix{200, 180};
  Random random;
  const Buffer<FrameState> frame = exposed_frame(stream);
  const Buffer<float> image(
      stream,
      with_noise({kMatrix, [](int x, int y) { return tissue(x / 3.0, y / 3.0); }}, random, blur_px).floats());
  const xray::NoiseMeter meter(stream, kMatrix, {frame.data(), 1});
  meter.measure({image.data(), kMatrix.width});
  const NoiseSpectrum found = download(stream, meter.spectrum(), 1).front();
  const double of_pixels = blur_px > 0 ? 1 / (4 * std::numbers::pi * blur_px * blur_px) : 1;
  return worse(std::abs(found.coarse - 1), std::abs(found.of_pixels / of_pixels - 1));
}

/// The average of a scene that moves and whose dose changes has to be much nearer to the truth than a frame.
/// A wire that jumps is part of that truth. Returns the share of the noise that is left, off the wire or on
/// it.
double moving_average(Stream& stream, bool is_on_wire) {
  constexpr Extent kMatrix{531, 99};
  constexpr int kRunLength = 12;
  Random random;
  const Buffer<FrameState> frame = exposed_frame(stream);
  const Buffer<float> image(stream, kMatrix.area());
  xray::MovingAverage average(stream, {image.data(), kMatrix.width}, kMatrix, {frame.data(), 1});
  average.set_options({.frames = 20, .motion_sigmas = 2.5F});
  const auto from_wire = [](int index, int x, int y) { return std::abs((x + y / 2 + 9 * index) % 130 - 65); };
  const auto scene = [&](int index, int x, int y) {
    const double dose = index % 2 == 0 ? 0.9 : 1.1;
    return dose * tissue(x + 2.3 * index, y - 0.6 * index) * (from_wire(index, x, y) < 2 ? 0.6 : 1);
  };
  const Range rows{0, kMatrix.height};
  for (int index = 0; index < kRunLength; ++index) {
    const std::vector<float> noisy = with_noise({kMatrix, std::bind_front(scene, index)}, random).floats();
    stream.copy(image.data(), noisy.data(), image.bytes());
    average.bin({0, average.motion().finest().matrix.height});
    average.find_motion();
    average.predict(rows);
    average.measure_noise();
    average.detect(rows);
    average.update(rows);
    stream.synchronize();
  }
  const std::vector<float> shown = download(stream, average.shown().pixels, kMatrix.area());
  const auto counts = [&](int x, int y) {
    const auto is_near = [&](int index) { return from_wire(index, x, y) < 2; };
    const int phase = (x + y / 2 + 9 * (kRunLength - 1)) % 130;
    return is_on_wire ? is_near(kRunLength - 1) || is_near(kRunLength - 2) : phase > 30 && phase < 58;
  };
  const double errors = sum_over(kMatrix, [&](int x, int y) {
    const double truth = scene(kRunLength - 1, x, y);
    return counts(x, y) * std::pow(shown[y * kMatrix.width + x] - truth, 2) / model_variance(truth);
  });
  return std::sqrt(errors / sum_over(kMatrix, [&](int x, int y) { return 1.0 * counts(x, y); }));
}

/// The shrinkage of cosines by direct sums, on an image within a mirrored margin of 16 pixels.
struct ExactShrinkage {
  const ExactImage& roots;
  const ExactImage& shares;
  const NoiseSpectrum& spectrum;

  static std::vector<double> transformed(const ExactImage& image, int left, int top) {
    return tabulate(64, [&](int k) {
      return sum_over({8, 8}, [&](int i, int j) {
        return cosine(k % 8, i) * cosine(k / 8, j) * image(left + i, top + j);
      });
    });
  }

  static double cosine(int frequency, int place) {
    static const std::vector<double> table = tabulate(64, [](int i) {
      const int k = i / 8;
      return std::cos(std::numbers::pi * k * (i % 8 + 0.5) / 8) / std::sqrt(k == 0 ? 8 : 4);
    });
    return table[frequency * 8 + place];
  }

  /// Without a pilot, it applies hard thresholds.
  ExactImage shrunk(const ExactImage* pilot, int shifts, int step_y) const {
    const Extent matrix = roots.matrix();
    std::vector<double> sums(matrix.area());
    std::vector<double> weights(matrix.area());
    for (int shift = 0; shift < shifts; ++shift) {
      for (int top = shift * step_y % 8; top + 8 <= matrix.height; top += 8) {
        for (int left = shift * 8 / shifts; left + 8 <= matrix.width; left += 8) {
          std::vector<double> block = transformed(roots, left, top);
          const double weight = shrink(
              block, pilot != nullptr ? transformed(*pilot, left, top) : std::vector<double>(), left, top);
          for (int place = 0; place < 64; ++place) {
            const int pixel = (top + place / 8) * matrix.width + left + place % 8;
            sums[pixel] += weight * sum_over({8, 8}, [&](int u, int v) {
                             return cosine(u, place % 8) * cosine(v, place / 8) * block[v * 8 + u];
                           });
            weights[pixel] += weight;
          }
        }
      }
    }
    return {matrix, [&](int x, int y) {
              return sums[y * matrix.width + x] / std::max(weights[y * matrix.width + x], 1e-9);
            }};
  }

  double shrink(std::vector<double>& block, const std::vector<double>& guide, int left, int top) const {
    const double share =
        sum_over({4, 4}, [&](int i, int j) { return shares(left + 2 * i + j % 2, top + 2 * j + 1); }) / 16;
    double left_over = spectrum.of_rings[0];
    for (int k = 1; k < 64; ++k) {
      const int row = k / 8;
      const double power = spectrum.of_rings[std::min<int>(std::lround(std::hypot(k % 8, row)), 8) - 1];
      const double variance = share * power * kQuantum / 4;
      const double gain = guide.empty() ? 1.0 * (std::abs(block[k]) > 2.5 * std::sqrt(variance))
                                        : 1 / (1 + 0.8 * variance / std::pow(guide[k], 2));
      block[k] *= gain;
      left_over += gain * gain * power;
    }
    return 1 / (share * left_over);
  }
};

double cosine_shrinkage(Stream& stream, bool is_quick) {
  constexpr Extent kMatrices[] = {{1, 1}, {19, 23}, {133, 61}};
  const NoiseSpectrum spectrum{{1.6F, 1.4F, 1.2F, 1, 0.9F, 0.8F, 0.7F, 0.6F}, 0.9F, 1.7F, 0.1F};
  const Buffer<NoiseSpectrum> spectra(stream, std::vector{spectrum});
  const Buffer<FrameState> frame = exposed_frame(stream);
  Random random;
  double error = 0;
  for (const Extent matrix : kMatrices) {
    const ExactImage image = with_noise({matrix, tissue}, random);
    const ExactImage shares(matrix, random.reals(matrix.area(), 0.5, 1));
    const Buffer<float> pixels(stream, image.floats());
    const Buffer<float> variances(stream, shares.floats());
    const Buffer<float> result(stream, matrix.area());
    const xray::CosineShrinkage filter(stream, {pixels.data(), matrix.width}, variances.data(), matrix,
                                       {frame.data(), 1}, spectra.data());
    filter.run({0, matrix.height / 3}, 1, is_quick, result.data());
    filter.run({matrix.height / 3, matrix.height}, 1, is_quick, result.data());

    const auto mirrored = [&](const auto& formula) {
      const auto fold = [](int place, int size) {
        return size - 1 - std::abs(size - 1 - std::abs(place - 16));
      };
      return ExactImage({matrix.width + 32, matrix.height + 32},
                        [&](int x, int y) { return formula(fold(x, matrix.width), fold(y, matrix.height)); });
    };
    const ExactImage roots = mirrored([&](int x, int y) { return std::sqrt(image(x, y) + kNoiseFloor); });
    const ExactImage all_shares = mirrored(shares);
    const ExactShrinkage exact{roots, all_shares, spectrum};
    const ExactImage pilot = exact.shrunk(nullptr, is_quick ? 4 : 8, 3);
    const ExactImage smooth = is_quick ? pilot : exact.shrunk(&pilot, 8, 5);
    const ExactImage expected(matrix, [&](int x, int y) {
      return std::pow(smooth(x + 16, y + 16), 2) - kNoiseFloor +
             shares(x, y) * spectrum.of_pixels * kQuantum / 4;
    });
    error = worse(error, expected.deviation_of(download(stream, result)));
  }
  return error;
}

}  // namespace

SelftestCases noise_cases() {
  // Rounding may put a cosine on the other side of its threshold.
  return {{"cosine shrinkage", 1e-4, cosine_shrinkage, false},
          {"quick cosine shrinkage", 1e-4, cosine_shrinkage, true},
          {"spectrum of white noise", 0.15, noise_spectrum, 0},
          {"spectrum of blurred noise", 0.15, noise_spectrum, 0.8},
          {"moving average of tissue", 0.5, moving_average, false},
          {"moving average of a wire", 1.1, moving_average, true}};
}

}  // namespace tactus::tools
