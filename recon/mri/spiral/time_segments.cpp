#include "recon/mri/spiral/time_segments.hpp"

#include <Eigen/Cholesky>
#include <cmath>
#include <numbers>
#include <optional>

namespace tactus::mri {
namespace {

/// Fits exp(2πi f t) by the same wave at a few times. Times count in readouts, from the readout's middle.
class SegmentFit {
 public:
  /// `cycles` is the span of the frequencies. The times reach over `reach` of the readout, and `bunching`
  /// draws them towards its ends, as Chebyshev's nodes are.
  SegmentFit(double cycles, int count, double reach, double bunching) : cycles_(cycles), times_(count) {
    for (int index = 0; index < count; ++index) {
      const double place = count == 1 ? 0 : 2.0 * index / (count - 1) - 1;
      times_[index] = 0.5 * reach * std::sin(bunching * place) / std::sin(bunching);
    }
    constexpr double kDamping = 1e-7;
    Eigen::MatrixXd gram = kDamping * Eigen::MatrixXd::Identity(count, count);
    for (int index = 0; index < count; ++index) gram.col(index) += overlaps(times_[index]);
    gram_.compute(gram);
  }

  const Eigen::VectorXd& times() const { return times_; }
  Eigen::VectorXd weights_at(double time) const { return gram_.solve(overlaps(time)); }

  /// The root mean square over the frequencies and the readout. The fit is symmetric in time.
  double error() const {
    const int steps = 2 * static_cast<int>(times_.size()) + 4;
    double sum = 0;
    for (int step = 0; step < steps; ++step) {
      const Eigen::VectorXd known = overlaps(0.5 * (step + 0.5) / steps);
      sum += 1 - known.dot(gram_.solve(known));
    }
    return std::sqrt(std::max(sum, 0.0) / steps);
  }

 private:
  /// Returns the mean of exp(2πi f (τ − time)) over the frequencies, for each segment's τ. Differences reach
  /// twice as far as the frequencies do. The large ones count less, since only aliasing joins such pixels.
  Eigen::VectorXd overlaps(double time) const {
    constexpr double kDifferencesShare = 0.1;
    const auto sinc = [](double x) { return std::abs(x) < 1e-9 ? 1 : std::sin(x) / x; };
    return times_.unaryExpr([&](double segment_time) {
      const double angle = std::numbers::pi * cycles_ * (segment_time - time);
      return (1 - kDifferencesShare) * sinc(angle) + kDifferencesShare * sinc(2 * angle);
    });
  }

  double cycles_;
  Eigen::VectorXd times_;
  Eigen::LLT<Eigen::MatrixXd> gram_;
};

SegmentFit fewest_segments(double cycles) {
  // This changes an image by about 1% at most, and three times as much begins to add to its error.
  constexpr double kMostError = 0.01;
  for (int count = static_cast<int>(2 * cycles) + 1;; ++count) {
    std::optional<SegmentFit> best;
    double least_error = kMostError;
    for (const double margin : {0.2, 0.5, 0.8}) {
      for (const double bunching : {0.4, 0.7, 1.0}) {
        const SegmentFit fit(cycles, count, 1 - margin / count, bunching);
        if (const double error = fit.error(); error < least_error) {
          least_error = error;
          best = fit;
        }
      }
    }
    if (best) return *best;
  }
}

}  // namespace

SegmentDesign design_segments(double range_hz, const ReadoutTimes& readout) {
  const double duration_s = readout.duration_s();
  const SegmentFit fit = fewest_segments(2 * range_hz * duration_s);
  const int count = static_cast<int>(fit.times().size());
  if (count == 1) return {};
  SegmentDesign design{.times_s = {}, .weights = std::vector<float>(count * readout.samples)};
  for (const double time : fit.times()) design.times_s.push_back(readout.first_s + (time + 0.5) * duration_s);
  for (int sample = 0; sample < readout.samples; ++sample) {
    const Eigen::VectorXd weights = fit.weights_at(1.0 * sample / (readout.samples - 1) - 0.5);
    for (int segment = 0; segment < count; ++segment)
      design.weights[segment * readout.samples + sample] = weights[segment];
  }
  return design;
}

}  // namespace tactus::mri
