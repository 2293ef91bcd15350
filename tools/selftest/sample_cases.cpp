// From samples to the image grid.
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

/// Random values on a trajectory, fading beyond `bandwidth`; one value is NaN.
class Frame {
 public:
  Frame(Stream& stream, int samples_per_readout,
        const std::function<KPoint(int readout, int sample)>& position, int readouts,
        float bandwidth = INFINITY)
      : host_{kCoils, samples_per_readout, {}, Random().complexes(kCoils * readouts * samples_per_readout)} {
    for (int i = 0; i < readouts * samples_per_readout; ++i) {
      host_.trajectory.push_back(position(i / samples_per_readout, i % samples_per_readout));
    }
    for (int i = 0; i < std::ssize(host_.data); ++i) {
      const KPoint k = host_.position(i / samples_per_readout / kCoils, i % samples_per_readout);
      host_.data[i] = host_.data[i] * std::exp(-(k.x * k.x + k.y * k.y) / (bandwidth * bandwidth));
    }
    host_.data[samples_per_readout + kBadSample].im = NAN;
    trajectory_ = Buffer<KPoint>(stream, host_.trajectory);
    data_ = Buffer<Complex>(stream, host_.data);
  }

  const Kspace& host() const { return host_; }
  DeviceKspace device() const {
    return {kCoils, host_.readouts(), host_.samples_per_readout, trajectory_.data(), data_.data()};
  }

  /// Σ weight(k) · value · exp(2πi k·x) at a pixel offset, where coil −1 has values of 1.
  Exact adjoint(int coil, int dx, int dy, const std::function<double(KPoint)>& weight) const {
    Exact sum;
    for (int i = 0; i < host_.samples(); ++i) {
      const KPoint k = host_.trajectory[i];
      if (i == kBadSample) continue;
      const Exact value =
          coil < 0 ? 1
                   : exact(host_.value(i / host_.samples_per_readout, coil, i % host_.samples_per_readout));
      sum += weight(k) * value * wave(1.0 * k.x * dx / kMatrix.width + 1.0 * k.y * dy / kMatrix.height);
    }
    return sum;
  }

  /// The root sum of squares of the adjoints, with the phase of the first.
  Exacts combined(double weight) const {
    Exacts image;
    for (int pixel = 0; pixel < kMatrix.area(); ++pixel) {
      const auto of_coil = [&](int coil) {
        return adjoint(coil, pixel % kMatrix.width - kMatrix.width / 2,
                       pixel / kMatrix.width - kMatrix.height / 2, [=](KPoint) { return weight; });
      };
      double energy = 0;
      for (int coil = 0; coil < kCoils; ++coil) energy += std::norm(of_coil(coil));
      image.push_back(std::polar(std::sqrt(energy), std::arg(of_coil(0))));
    }
    return image;
  }

 private:
  static constexpr int kBadSample = 2;

  Kspace host_;
  Buffer<KPoint> trajectory_;
  Buffer<Complex> data_;
};

Frame scattered_frame(Stream& stream) {
  Random random;
  return {stream, 17,
          [&](int, int) {
            return KPoint{random.real() * kMatrix.width / 2, random.real() * kMatrix.height / 2};
          },
          5};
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
    Exact expected;
    for (int coil = 0; coil < kCoils; ++coil) {
      expected += matrix[line % kVirtual * kCoils + coil] *
                  exact(host.value(line / kVirtual, coil, i % host.samples_per_readout));
    }
    // A bad value has to spoil its sample in every virtual coil, so that it is skipped later.
    if (std::isnan(expected.real()) && std::isnan(actual[i].re)) continue;
    result.add(exact(actual[i]), expected);
  }
  return result.relative();
}

double gradient_delay(Stream& stream) {
  constexpr int kLength = 9;
  const auto step = [](int readout) { return 0.5 * wave(readout / 7.0); };
  const auto point = [](Exact k) {
    return KPoint{static_cast<float>(k.real()), static_cast<float>(k.imag())};
  };
  const Frame frame(
      stream, kLength, [&](int readout, int sample) { return point(step(readout) * (sample - 4.0)); }, 7);
  const Buffer<KPoint> delayed = poisoned<KPoint>(stream, frame.host().samples());
  const Buffer<GradientDelay> delay(stream, std::vector{GradientDelay{0.75F, -0.5F, 0.25F}});
  map(stream, {kLength, 7}, DelayTrajectory{frame.device(), delay.data(), delayed.data()});
  const std::vector<KPoint> actual = download(stream, delayed);
  Deviation result;
  for (int i = 0; i < std::ssize(actual); ++i) {
    const Exact s = step(i / kLength);
    const Exact shift(0.75 * s.real() + 0.25 * s.imag(), 0.25 * s.real() - 0.5 * s.imag());
    result.add({actual[i].x, actual[i].y}, s * (i % kLength - 4.0) + shift);
  }
  return result.relative();
}

double toeplitz_gridding(Stream& stream) {
  const Frame frame = scattered_frame(stream);
  const mri::ImageGrid grid = mri::ImageGrid::around(kMatrix);
  const int size = grid.size;
  std::vector<float> ring_weights(kMatrix.width);
  for (int ring = 0; ring < kMatrix.width; ++ring) ring_weights[ring] = 1 + 0.25F * ring;
  const auto weight = [](KPoint k) { return 1 + 0.25 * std::hypot(k.x, k.y); };
  DeviceGroup group(stream);
  mri::ToeplitzGridding gridding(group, frame.device(), grid, ring_weights);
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

/// Every line, with twofold oversampling along the readout.
Frame cartesian_frame(Stream& stream, float bandwidth = INFINITY) {
  return {stream, 2 * kMatrix.width,
          [](int readout, int sample) {
            return KPoint{0.5F * (sample - kMatrix.width), readout - 0.5F * kMatrix.height};
          },
          kMatrix.height, bandwidth};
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
  // It sees the coils like the first one, except in every third pixel.
  std::vector<Complex> similar = random.complexes(kCoils * pixels);
  for (int i = 0; i < kCoils * pixels; ++i) {
    if (i % pixels % 3 != 0) similar[i] = (first.host[i] + similar[i] * 0.05F) * phasor(0.1F * (i % pixels));
  }
  const Mirrored second(stream, similar);
  const Buffer<Complex> reference = poisoned<Complex>(stream, kCoils * pixels);
  const Buffer<Complex> combined = poisoned<Complex>(stream, pixels);
  Deviation result;
  for (const Mirrored<Complex>* images : {&first, &second}) {
    map(stream, kMatrix,
        CombineCoils{kMatrix,
                     kMatrix.width / 2,
                     kMatrix.height / 2,
                     kCoils,
                     images->device(),
                     nullptr,
                     nullptr,
                     kMatrix,
                     {reference.data(), images == &first},
                     combined.data()});
    Exacts expected(pixels);
    for (int pixel = 0; pixel < pixels; ++pixel) {
      double energy = 0;
      double first_energy = 0;
      Exact product;
      for (int i = pixel; i < kCoils * pixels; i += pixels) {
        energy += std::norm((*images)[i]);
        first_energy += std::norm(first[i]);
        product += std::conj(first[i]) * (*images)[i];
      }
      const bool is_alike = std::norm(product) > 0.8 * energy * first_energy && first_energy > 0.04 * energy;
      expected[pixel] =
          std::polar(std::sqrt(energy), std::arg(is_alike ? first[pixel] * product : (*images)[pixel]));
    }
    result.add(download(stream, combined), expected);
  }
  return result.relative();
}

/// Bright images of one phase each have Hermitian spectra, so a short side on either axis loses nothing.
double partial_fourier(Stream& stream) {
  constexpr Extent kGrid{21, 15};
  constexpr int kShortSide = 3;
  Deviation result;
  for (const bool along_x : {true, false}) {
    Random random;
    Exacts expected;
    std::vector<Complex> spectra;
    for (int image = 0; image < kCoils; ++image) {
      const std::vector<float> pixels = random.reals(kGrid.area(), 2, 3);
      for (int cell = 0; cell < kGrid.area(); ++cell) {
        const int u = cell % kGrid.width;
        const int v = cell / kGrid.width;
        Exact sum;
        for (int i = 0; i < kGrid.area(); ++i) {
          const int row = i / kGrid.width;
          sum += double{pixels[i]} *
                 wave(0.3 * image - 1.0 * u * i / kGrid.width - 1.0 * v * row / kGrid.height);
        }
        const bool is_missing = along_x ? u > kShortSide && 2 * u < kGrid.width
                                        : 2 * v > kGrid.height && v < kGrid.height - kShortSide;
        expected.push_back(sum);
        spectra.push_back(
            is_missing ? Complex{} : Complex{static_cast<float>(sum.real()), static_cast<float>(sum.imag())});
      }
    }
    const mri::KspaceSpan span{{-5, along_x ? -7.0F : -kShortSide}, {along_x ? 0.5F * kShortSide : 5, 7}, 1};
    const Buffer<Complex> completed(stream, spectra);
    mri::PartialFourier completion(stream, span, kGrid, {0.5F, 1}, kCoils);
    completion.complete_spectra({completed.data(), kGrid, kCoils});
    result.add(download(stream, completed), expected);
  }
  return result.relative();
}

/// However often the window holds the same uniform frame, each sample stands for its share of k-space.
double sliding_window(Stream& stream) {
  const Frame frame = cartesian_frame(stream, 3);  // samples on the rim rightly weigh more
  const Exacts expected = frame.combined(0.5);
  mri::SlidingWindow window(stream, frame.device(), kMatrix, 3);
  Deviation result;
  for (int run = 0; run < 4; ++run) {
    window.run();
    result.add(download(stream, window.image().data, kMatrix.area()), expected);
  }
  return result.relative();
}

}  // namespace

void add_sample_cases(SelftestCases& cases) {
  cases.push_back({"coil mixing", 1e-6, coil_mixing});
  cases.push_back({"gradient delay", 1e-6, gradient_delay});
  cases.push_back({"gridding and point spread function", 2e-3, toeplitz_gridding});
  cases.push_back({"Cartesian FFT", 1e-5, cartesian_fft});
  cases.push_back({"phase reference", 1e-5, phase_reference});
  cases.push_back({"partial Fourier", 1e-5, partial_fourier});
  // The window is so narrow that a lattice at exactly the Nyquist distance seems 7% denser than it is.
  cases.push_back({"sliding window", 8e-2, sliding_window});
}

}  // namespace tactus::tools
