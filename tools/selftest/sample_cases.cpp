// Cases for the way from k-space samples to the image grid.
#include "kernels/map.hpp"
#include "recon/mri/cartesian_fft.hpp"
#include "recon/mri/sliding_window.hpp"
#include "recon/mri/toeplitz_gridding.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

constexpr int kCoils = 3;
constexpr Extent kMatrix{21, 14};

/// Holds random values on a trajectory, which fade beyond `bandwidth`. One value is NaN.
class Frame {
 public:
  /// The width of `shape` counts a readout's samples, and its height the readouts.
  Frame(Stream& stream, Extent shape, const std::function<KPoint(int readout, int sample)>& position,
        float bandwidth = INFINITY)
      : host_{kCoils, shape.width,
              tabulate(shape.area(), [&](int i) { return position(i / shape.width, i % shape.width); }),
              Random().complexes(kCoils * shape.area())},
        trajectory_(stream, host_.trajectory) {
    for (int i = 0; i < std::ssize(host_.data); ++i) {
      const KPoint k = host_.position(i / shape.width / kCoils, i % shape.width);
      host_.data[i] = host_.data[i] * std::exp(-(k.x * k.x + k.y * k.y) / (bandwidth * bandwidth));
    }
    host_.data[shape.width + kBadSample].im = NAN;
    data_ = Buffer<Complex>(stream, host_.data);
  }

  const Kspace& host() const { return host_; }
  DeviceKspace device() const {
    return {kCoils, host_.readouts(), host_.samples_per_readout, trajectory_.data(), data_.data()};
  }

  /// Σ weight(k) · value · exp(2πi k·x) at a pixel offset, where coil −1 has values of 1.
  Exact adjoint(int coil, int dx, int dy, const std::function<double(KPoint)>& weight) const {
    return sum_over(
        Extent{host_.samples_per_readout, host_.readouts()}, [&](int sample, int readout) -> Exact {
          if (readout == 0 && sample == kBadSample) return 0;
          const KPoint k = host_.position(readout, sample);
          const Exact value = coil < 0 ? 1 : exact(host_.value(readout, coil, sample));
          return weight(k) * value * wave(1.0 * k.x * dx / kMatrix.width + 1.0 * k.y * dy / kMatrix.height);
        });
  }

  /// Returns the root sum of squares of the adjoints, with the phase of the first.
  Exacts combined(double weight) const {
    return tabulate(kMatrix.area(), [&](int pixel) {
      const auto of_coil = [&](int coil) {
        return adjoint(coil, pixel % kMatrix.width - kMatrix.width / 2,
                       pixel / kMatrix.width - kMatrix.height / 2, [=](KPoint) { return weight; });
      };
      const double energy = sum_over(kCoils, [&](int coil) { return std::norm(of_coil(coil)); });
      return std::polar(std::sqrt(energy), std::arg(of_coil(0)));
    });
  }

 private:
  static constexpr int kBadSample = 2;

  Kspace host_;
  Buffer<KPoint> trajectory_;
  Buffer<Complex> data_;
};

Frame scattered_frame(Stream& stream) {
  Random random;
  const auto anywhere = [&](int, int) {
    return KPoint{random.real() * kMatrix.width / 2, random.real() * kMatrix.height / 2};
  };
  return {stream, {17, 5}, anywhere};
}

double coil_mixing(Stream& stream) {
  constexpr int kVirtual = 2;
  const Frame frame = scattered_frame(stream);
  const Kspace& host = frame.host();
  const Mirrored matrix(stream, Random().complexes(kVirtual * kCoils));
  const Buffer<Complex> mixed = poisoned<Complex>(stream, kVirtual * host.samples());
  map(stream, {host.samples_per_readout, host.readouts() * kVirtual},
      MixCoils{frame.device(), kVirtual, matrix.device(), mixed.data()});
  const std::vector<Complex> actual = download(stream, mixed);
  Deviation result;
  for (int i = 0; i < std::ssize(actual); ++i) {
    const int line = i / host.samples_per_readout;
    const Exact expected = sum_over(kCoils, [&](int coil) {
      return matrix[line % kVirtual * kCoils + coil] *
             exact(host.value(line / kVirtual, coil, i % host.samples_per_readout));
    });
    // A bad value has to spoil its sample in every virtual coil, so that it is skipped later.
    if (!std::isnan(expected.real()) || !std::isnan(actual[i].re)) result.add(exact(actual[i]), expected);
  }
  return result.relative();
}

double gradient_delay(Stream& stream) {
  constexpr Extent kSpokes{9, 7};
  const auto step = [](int readout) { return 0.5 * wave(readout / 7.0); };
  const Frame frame(stream, kSpokes, [&](int readout, int sample) {
    const Complex k = single(step(readout) * (sample - 4.0));
    return KPoint{k.re, k.im};
  });
  const Buffer<KPoint> delayed = poisoned<KPoint>(stream, kSpokes.area());
  const Buffer<GradientDelay> delay(stream, std::vector{GradientDelay{0.75F, -0.5F, 0.25F}});
  map(stream, kSpokes, DelayTrajectory{frame.device(), delay.data(), delayed.data()});
  const std::vector<KPoint> actual = download(stream, delayed);
  Deviation result;
  for (int i = 0; i < kSpokes.area(); ++i) {
    const Exact s = step(i / kSpokes.width);
    const Exact shift(0.75 * s.real() + 0.25 * s.imag(), 0.25 * s.real() - 0.5 * s.imag());
    result.add({actual[i].x, actual[i].y}, s * (i % kSpokes.width - 4.0) + shift);
  }
  return result.relative();
}

double toeplitz_gridding(Stream& stream) {
  const Frame frame = scattered_frame(stream);
  const mri::ImageGrid grid = mri::ImageGrid::around(kMatrix);
  const int size = grid.size;
  const std::vector<float> ring_weights = tabulate(kMatrix.width, [](int ring) { return 1 + 0.25F * ring; });
  const auto weight = [](KPoint k) { return 1 + 0.25 * std::hypot(k.x, k.y); };
  DeviceGroup group(stream);
  mri::ToeplitzGridding gridding(group, {{frame.device(), ring_weights}}, grid);
  gridding.run();
  const auto data = download(stream, gridding.output()[0].images.data, kCoils * size * size);
  const auto quadrants = download(stream, gridding.output()[0].point_spread.data, 2 * size * size);

  Random random;
  Deviation of_data;
  Deviation of_point_spread;
  for (int probe = 0; probe < 300; ++probe) {
    const int x = random.below(size);
    const int y = random.below(size);
    const int coil = probe % kCoils;
    const int quadrant = probe % 2;
    of_data.add(exact(data[(coil * size + y) * size + x]),
                frame.adjoint(coil, x - size / 2, y - size / 2, weight));
    of_point_spread.add(exact(quadrants[(quadrant * size + y) * size + x]),
                        frame.adjoint(-1, x + (quadrant - 1) * size, y, weight) / (1.0 * kMatrix.area()));
  }
  return worse(of_data.relative(), of_point_spread.relative());
}

/// Two inputs have the same samples with weights of 1 and 2. Each encoding is then a multiple of one plain
/// gridding.
double gridding_of_encodings(Stream& stream, mri::ToeplitzGridding::Inputs kind) {
  const bool has_slices = kind == mri::ToeplitzGridding::Inputs::kPartitions;
  const Frame frame = scattered_frame(stream);
  const mri::ImageGrid grid = mri::ImageGrid::around(kMatrix);
  const int pixels = grid.square().area();
  DeviceKspace input = frame.device();
  const int length = input.samples_per_readout;
  const Buffer<float> weights(stream, tabulate(2 * length, [&](int i) { return i < length ? 0.5F : -3.0F; }));
  const Buffer<Complex> phasors(stream, tabulate(2 * kMatrix.area(), [](int i) {
                                  return single(wave(i < kMatrix.area() ? 0 : 0.25));
                                }));
  if (!has_slices) input.segments = {2, weights.data(), phasors.data()};
  const std::vector<float> ones(kMatrix.width, 1);
  DeviceGroup group(stream);
  mri::ToeplitzGridding plain(group, {{frame.device(), ones}}, grid);
  mri::ToeplitzGridding both(group, {{input, ones}, {input, std::vector<float>(kMatrix.width, 2)}}, grid,
                             kind);
  plain.run();
  both.run();

  const auto compare = [&](ArrayView<const Complex> mri::GriddedFrame::*part, int layers,
                           const Exacts& factors) {
    const std::vector<Complex> unit = download(stream, (plain.output()[0].*part).data, layers * pixels);
    return deviation(download(stream, (both.output()[0].*part).data, (both.output()[0].*part).size()),
                     tabulate(factors.size() * unit.size(), [&](int i) {
                       return factors[i / unit.size()] * exact(unit[i % unit.size()]);
                     }));
  };
  const Exacts of_slices{1.5, -0.5};
  const Exacts of_segments{0.5, -3, 1, -6};
  return worse(worse(compare(&mri::GriddedFrame::images, kCoils, has_slices ? of_slices : of_segments),
                     compare(&mri::GriddedFrame::point_spread, 2, has_slices ? Exacts{1, 2} : of_segments)),
               compare(&mri::GriddedFrame::object_images, kCoils, has_slices ? of_slices : Exacts{{0.5, 3}}));
}

/// Samples every line, with twofold oversampling along the readout.
Frame cartesian_frame(Stream& stream, float bandwidth = INFINITY) {
  const auto on_lattice = [](int readout, int sample) {
    return KPoint{0.5F * (sample - kMatrix.width), readout - 0.5F * kMatrix.height};
  };
  return {stream, {2 * kMatrix.width, kMatrix.height}, on_lattice, bandwidth};
}

double cartesian_fft(Stream& stream) {
  const Frame frame = cartesian_frame(stream);
  mri::CartesianFft fft(stream, frame.device(), kMatrix, {0.5F, 1});
  fft.run();
  return deviation(download(stream, fft.image().data, kMatrix.area()), frame.combined(0.5));
}

/// A later encoding takes its phase from the first one's coil images, and keeps its own magnitude.
double phase_reference(Stream& stream) {
  const int pixels = kMatrix.area();
  Random random;
  const Mirrored first(stream, random.complexes(kCoils * pixels));
  // The second one sees the coils like the first one, except in every third pixel.
  std::vector<Complex> similar = random.complexes(kCoils * pixels);
  for (int i = 0; i < kCoils * pixels; ++i) {
    if (i % pixels % 3 != 0) similar[i] = (first.host[i] + similar[i] * 0.05F) * phasor(0.1F * (i % pixels));
  }
  const Mirrored second(stream, similar);
  const Buffer<Complex> reference = poisoned<Complex>(stream, kCoils * pixels);
  const Buffer<Complex> combined = poisoned<Complex>(stream, pixels);
  Deviation result;
  for (const Mirrored<Complex>* images : {&first, &second}) {
    const CombineCoils combine{.source = kMatrix,
                               .centre_x = kMatrix.width / 2,
                               .centre_y = kMatrix.height / 2,
                               .coils = kCoils,
                               .coil_images = images->device(),
                               .common_factor = nullptr,
                               .scale = nullptr,
                               .matrix = kMatrix,
                               .reference = {reference.data(), images == &first},
                               .combined = combined.data()};
    map(stream, kMatrix, combine);
    result.add(download(stream, combined), [&](int pixel) {
      const auto dot = [&](const Mirrored<Complex>& a, const Mirrored<Complex>& b) {
        return sum_over(kCoils,
                        [&](int c) { return std::conj(a[c * pixels + pixel]) * b[c * pixels + pixel]; });
      };
      const double energy = dot(*images, *images).real();
      const double first_energy = dot(first, first).real();
      const Exact product = dot(first, *images);
      const bool is_alike = std::norm(product) > 0.8 * energy * first_energy && first_energy > 0.04 * energy;
      return std::polar(std::sqrt(energy), std::arg(is_alike ? first[pixel] * product : (*images)[pixel]));
    });
  }
  return result.relative();
}

/// Bright images of one phase each have Hermitian spectra, so a short side on either axis loses nothing.
double partial_fourier(Stream& stream) {
  constexpr Extent kGrid{21, 15};
  constexpr int kShortSide = 3;
  const std::vector<float> pixels = Random().reals(kCoils * kGrid.area(), 2, 3);
  const Exacts expected = tabulate(pixels.size(), [&](int i) {
    const int image = i / kGrid.area();
    return wave(0.3 * image) * dft(pixels, kGrid, i, -1);
  });
  Deviation result;
  for (const bool along_x : {true, false}) {
    const std::vector<Complex> spectra = tabulate(expected.size(), [&](int i) {
      const int u = i % kGrid.width;
      const int v = i / kGrid.width % kGrid.height;
      const bool is_missing = along_x ? u > kShortSide && 2 * u < kGrid.width
                                      : 2 * v > kGrid.height && v < kGrid.height - kShortSide;
      return is_missing ? Complex{} : single(expected[i]);
    });
    const mri::KspaceSpan span{{-5, along_x ? -7.0F : -kShortSide}, {along_x ? 0.5F * kShortSide : 5, 7}, 1};
    const Buffer<Complex> completed(stream, spectra);
    mri::PartialFourier completion(stream, span, kGrid, {0.5F, 1}, kCoils);
    completion.complete_spectra({completed.data(), kGrid, kCoils});
    result.add(download(stream, completed), [&](int i) { return expected[i]; });
  }
  return result.relative();
}

/// However often the window holds the same uniform frame, each sample stands for its share of k-space.
double sliding_window(Stream& stream) {
  const Frame frame = cartesian_frame(stream, 3);  // Samples on the rim rightly weigh more.
  const Exacts expected = frame.combined(0.5);
  mri::SlidingWindow window(stream, frame.device(), kMatrix, 3);
  Deviation result;
  for (int run = 0; run < 4; ++run) {
    window.run();
    result.add(download(stream, window.image().data, kMatrix.area()), [&](int i) { return expected[i]; });
  }
  return result.relative();
}

}  // namespace

SelftestCases sample_cases() {
  return {
      {"coil mixing", 1e-6, coil_mixing},
      {"gradient delay", 1e-6, gradient_delay},
      {"gridding and point spread function", 2e-3, toeplitz_gridding},
      {"gridding of sets in time segments", 1e-5, gridding_of_encodings,
       mri::ToeplitzGridding::Inputs::kSets},
      {"gridding of partitions", 1e-5, gridding_of_encodings, mri::ToeplitzGridding::Inputs::kPartitions},
      {"Cartesian FFT", 1e-5, cartesian_fft},
      {"phase reference", 1e-5, phase_reference},
      {"partial Fourier", 1e-5, partial_fourier},
      // The window is so narrow that a lattice at exactly the Nyquist distance seems 7% denser than it is.
      {"sliding window", 8e-2, sliding_window}};
}

}  // namespace tactus::tools
