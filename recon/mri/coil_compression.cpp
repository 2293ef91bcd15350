#include "recon/mri/coil_compression.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numeric>
#include <optional>
#include <string>

#include "kernels/cpu/vectorized.hpp"
#include "kernels/error.hpp"

namespace tactus::mri {
namespace {

using Matrix = Eigen::MatrixXcd;
using EigenSolver = Eigen::SelfAdjointEigenSolver<Matrix>;  // reads the lower triangle; values rise

constexpr int kFewestAutomaticCoils = 8;
constexpr int kMostAutomaticCoils = 12;
constexpr int kCoilsPerFurtherSlice = 4;
constexpr double kNearlyAllEnergy = 0.99;

bool is_finite_value(const Complex& value) { return std::isfinite(value.re) && std::isfinite(value.im); }

/// The one matrix product of this file. Eigen's blocked product is slow to compile.
Matrix product(const Matrix& a, const Matrix& b) { return a.lazyProduct(b); }

/// Each channel's noise deviation as a multiple of the median one; 1 for dead channels, which would otherwise
/// be amplified without bound.
struct NoiseLevels {
  double median_variance = 0;  ///< 0 if no channel has noise.
  std::vector<double> relative_deviation;
};

NoiseLevels noise_levels(std::span<const Complex> covariance, int coils) {
  constexpr double kDeadVarianceShare = 1e-12;
  std::vector<double> variances(coils);
  for (int c = 0; c < coils; ++c) variances[c] = covariance[c * coils + c].re;
  const double dead_variance = kDeadVarianceShare * std::max(0.0, std::ranges::max(variances));

  std::vector<double> live = variances;
  std::erase_if(live, [&](double variance) { return variance <= dead_variance; });
  if (live.empty()) return {};
  std::ranges::sort(live);

  NoiseLevels levels{.median_variance = live[live.size() / 2], .relative_deviation = {}};
  for (const double variance : variances) {
    levels.relative_deviation.push_back(
        variance > dead_variance ? std::sqrt(variance / levels.median_variance) : 1);
  }
  return levels;
}

/// W such that W n is uncorrelated and has the median channel's variance, if the covariance tells anything.
std::optional<Matrix> whitening(std::span<const Complex> covariance, int coils) {
  if (covariance.empty() || !std::ranges::all_of(covariance, is_finite_value)) return std::nullopt;
  const auto [median_variance, deviation] = noise_levels(covariance, coils);
  if (median_variance == 0) return std::nullopt;

  Matrix correlation(coils, coils);
  for (int a = 0; a < coils; ++a) {
    for (int b = 0; b < coils; ++b) {
      const Complex entry = covariance[a * coils + b];
      correlation(a, b) =
          std::complex<double>(entry.re, entry.im) / (median_variance * deviation[a] * deviation[b]);
    }
  }

  // Directions in which the scan saw no noise (a dead or doubled channel, too few samples) pass unchanged.
  constexpr double kLeastTrustedVariance = 1e-4;
  const EigenSolver modes(correlation);
  Matrix result = modes.eigenvectors().adjoint();
  for (int mode = 0; mode < coils; ++mode) {
    const double variance = modes.eigenvalues()[mode];
    const double gain = variance > kLeastTrustedVariance ? 1 / std::sqrt(variance) : 1;
    for (int c = 0; c < coils; ++c) result(mode, c) *= gain / deviation[c];
  }
  return result;
}

/// Samples are taken in batches that stay in the cache.
constexpr int kBatchSamples = 64;

/// One channel's values in a batch.
struct Batch {
  std::array<double, kBatchSamples> re;
  std::array<double, kBatchSamples> im;
};

/// Adds the products of every two channels to the lower triangle of `sums`.
TACTUS_WIDELY_VECTORIZED void add_products(const Batch* channels, int coils, std::complex<double>* sums) {
  constexpr int kLanes = 8;  // each sums by itself, so that the order is the same for every instruction set
  for (int a = 0; a < coils; ++a) {
    for (int b = 0; b <= a; ++b) {
      std::array<double, kLanes> re{};
      std::array<double, kLanes> im{};
      for (int first = 0; first < kBatchSamples; first += kLanes) {
#pragma omp simd
        for (int lane = 0; lane < kLanes; ++lane) {
          const int i = first + lane;
          re[lane] += channels[a].re[i] * channels[b].re[i] + channels[a].im[i] * channels[b].im[i];
          im[lane] += channels[a].im[i] * channels[b].re[i] - channels[a].re[i] * channels[b].im[i];
        }
      }
      sums[a * coils + b] +=
          std::complex(std::reduce(re.begin(), re.end()), std::reduce(im.begin(), im.end()));
    }
  }
}

/// Sums weight · d dᴴ over samples d.
class OuterProductSum {
 public:
  explicit OuterProductSum(int coils) : coils_(coils), channels_(coils), sums_(coils * coils) {}

  void add_if_finite(const Kspace& frame, int readout, int sample, double weight) {
    const double root = std::sqrt(weight);
    for (int c = 0; c < coils_; ++c) {
      const Complex value = frame.value(readout, c, sample);
      if (!is_finite_value(value)) return;
      channels_[c].re[count_] = root * value.re;
      channels_[c].im[count_] = root * value.im;
    }
    if (++count_ == kBatchSamples) add_batch();
  }

  Matrix finish() {
    for (Batch& channel : channels_) {
      std::fill(channel.re.begin() + count_, channel.re.end(), 0);
      std::fill(channel.im.begin() + count_, channel.im.end(), 0);
    }
    add_batch();
    Matrix result(coils_, coils_);
    for (int a = 0; a < coils_; ++a) {
      for (int b = 0; b <= a; ++b) {
        result(a, b) = sums_[a * coils_ + b];
        result(b, a) = std::conj(result(a, b));
      }
    }
    return result;
  }

 private:
  void add_batch() {
    add_products(channels_.data(), coils_, sums_.data());
    count_ = 0;
  }

  int coils_;
  int count_ = 0;
  std::vector<Batch> channels_;
  std::vector<std::complex<double>> sums_;
};

/// The channels' covariance with samples weighted by |k|: spokes crowd the centre by 1 / |k|, so this is
/// about the covariance of the coil images.
Matrix signal_covariance(const Kspace& frame) {
  // Most of the energy lies in the few samples of the core. Of the others, a few thousand speak for all.
  constexpr double kCoreRadius = 12;
  constexpr int kOuterSamples = 3000;
  constexpr double kLeastRadius = 0.25;  // the sample at k = 0 still covers an area
  int stride = std::max(1, frame.samples() / kOuterSamples);
  while (stride > 1 && std::gcd(stride, frame.samples_per_readout) > 1) ++stride;  // meet every radius

  OuterProductSum sum(frame.coils);
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      const KPoint k = frame.position(readout, sample);
      const double radius = std::sqrt(double{k.x} * k.x + double{k.y} * k.y);
      if (radius <= kCoreRadius) {
        sum.add_if_finite(frame, readout, sample, std::max(radius, kLeastRadius));
      } else if (std::isfinite(radius) && (readout * frame.samples_per_readout + sample) % stride == 0) {
        sum.add_if_finite(frame, readout, sample, radius * stride);
      }
    }
  }
  return sum.finish();
}

/// The share of the first `kept` energies in all, each counted from `floor` up.
double kept_share(const std::vector<double>& energies, int kept, double floor) {
  const auto add = [floor](double sum, double energy) { return sum + (energy - floor); };
  const double total = std::accumulate(energies.begin(), energies.end(), 0.0, add);
  return total > 0 ? std::accumulate(energies.begin(), energies.begin() + kept, 0.0, add) / total : 1;
}

int automatic_coil_count(const std::vector<double>& falling_energies, int slices) {
  const int more = kCoilsPerFurtherSlice * (slices - 1);
  const int coils = static_cast<int>(falling_energies.size());
  if (coils <= kMostAutomaticCoils + more) return coils;
  // Every component holds the same noise, which is no reason to keep it.
  const double noise_floor = falling_energies.back();
  int count = kFewestAutomaticCoils + more;
  while (count < kMostAutomaticCoils + more &&
         kept_share(falling_energies, count, noise_floor) < kNearlyAllEnergy) {
    ++count;
  }
  return count;
}

/// Appends a row, turned so that its largest entry is real and positive: an eigenvector's phase is arbitrary.
void append_row(const Matrix& rows, int row, std::vector<Complex>& result) {
  std::complex<double> largest = 0;
  for (int c = 0; c < rows.cols(); ++c) {
    if (std::norm(rows(row, c)) > std::norm(largest)) largest = rows(row, c);
  }
  const std::complex<double> turn = std::polar(1.0, -std::arg(largest));
  for (int c = 0; c < rows.cols(); ++c) {
    const std::complex<double> entry = rows(row, c) * turn;
    result.push_back({static_cast<float>(entry.real()), static_cast<float>(entry.imag())});
  }
}

CoilMixing principal_components(Matrix covariance, std::span<const Complex> noise_covariance,
                                int virtual_coils, int slices = 1) {
  const int coils = static_cast<int>(covariance.rows());
  const std::optional<Matrix> whiten = whitening(noise_covariance, coils);
  if (whiten) covariance = product(product(*whiten, covariance), whiten->adjoint());

  const EigenSolver components(covariance);
  Matrix rows = components.eigenvectors().adjoint();
  if (whiten) rows = product(rows, *whiten);
  std::vector<double> energies(coils);
  for (int v = 0; v < coils; ++v) energies[v] = std::max(0.0, components.eigenvalues()[coils - 1 - v]);

  CoilMixing mixing;
  mixing.virtual_coils =
      virtual_coils == 0 ? automatic_coil_count(energies, slices) : std::min(virtual_coils, coils);
  mixing.kept_energy = kept_share(energies, mixing.virtual_coils, 0);
  mixing.whitened = whiten.has_value();
  for (int v = 0; v < mixing.virtual_coils; ++v) append_row(rows, coils - 1 - v, mixing.matrix);
  for (int v = mixing.virtual_coils; v < coils; ++v) append_row(rows, coils - 1 - v, mixing.discarded);
  return mixing;
}

Matrix rows_of(const CoilMixing& mixing) {
  const int coils = static_cast<int>(mixing.matrix.size()) / mixing.virtual_coils;
  Matrix rows(mixing.virtual_coils, coils);
  for (int i = 0; i < std::ssize(mixing.matrix); ++i)
    rows(i / coils, i % coils) = {mixing.matrix[i].re, mixing.matrix[i].im};
  return rows;
}

}  // namespace

CoilMixing design_coil_mixing(const Kspace& frame, std::span<const Complex> noise_covariance,
                              int virtual_coils, int slices) {
  const int coils = frame.coils;
  if (coils < 1) throw Error("the frame has no receive channels");
  if (virtual_coils < 0) {
    throw UsageError("cannot compress to " + std::to_string(virtual_coils) + " coils; ask for 1 or more");
  }
  if (!noise_covariance.empty() && std::ssize(noise_covariance) != coils * coils) {
    throw Error("the noise covariance has " + std::to_string(noise_covariance.size()) + " entries, but " +
                std::to_string(coils) + " channels need " + std::to_string(coils * coils) +
                "; use a noise scan of the same coils");
  }

  return principal_components(signal_covariance(frame), noise_covariance, virtual_coils, slices);
}

CoilMixing follow_coil_mixing(const CoilMixing& old, const Kspace& frame,
                              std::span<const Complex> noise_covariance) {
  const Matrix covariance = signal_covariance(frame);
  CoilMixing mixing = principal_components(covariance, noise_covariance, old.virtual_coils);
  const Matrix rows = rows_of(mixing);
  // The nearest unitary matrix to the old and new coils' covariance A is A (Aᴴ A)^(-1/2).
  const Matrix overlap = product(product(rows_of(old), covariance), rows.adjoint());
  const EigenSolver squares(product(overlap.adjoint(), overlap));
  constexpr double kLeastSquare = 1e-14;  // of the largest; below it, rounding decides the direction
  if (!(squares.eigenvalues()[0] > kLeastSquare * squares.eigenvalues().maxCoeff())) return mixing;
  Matrix scaled = squares.eigenvectors();
  for (int v = 0; v < scaled.cols(); ++v) scaled.col(v) /= std::sqrt(squares.eigenvalues()[v]);
  const Matrix aligned = product(product(product(overlap, scaled), squares.eigenvectors().adjoint()), rows);
  for (int i = 0; i < std::ssize(mixing.matrix); ++i) {
    const std::complex<float> entry(aligned(i / frame.coils, i % frame.coils));
    mixing.matrix[i] = {entry.real(), entry.imag()};
  }
  return mixing;
}

double discarded_share(const CoilMixing& mixing, ArrayView<const Complex> samples) {
  const int coils = static_cast<int>(mixing.matrix.size()) / mixing.virtual_coils;
  const Complex* values = samples.checked("a table of samples", {coils, samples.matrix.height});
  const auto energy_in = [&](const std::vector<Complex>& rows) {
    double energy = 0;
    for (std::size_t sample = 0; sample < samples.size(); sample += coils) {
      for (std::size_t row = 0; row < rows.size(); row += coils)
        energy += norm(sum_of(coils, [&](int coil) { return rows[row + coil] * values[sample + coil]; }));
    }
    return energy;
  };
  const double discarded = energy_in(mixing.discarded);
  return discarded > 0 ? discarded / (discarded + energy_in(mixing.matrix)) : 0;
}

}  // namespace tactus::mri
