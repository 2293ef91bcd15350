#include "recon/mri/spiral/time_segments.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <optional>

namespace tactus::mri {
namespace {

/// Fits exp(2πi f t) by the same wave at a few times. Times count in readouts, from the readout's middle.
class SegmentFit {
 public:
  /// The frequencies reach to ±`cycles`. The times reach over `reach` of the readout, and `bunching` draws
  /// them towards its ends, as Chebyshev's nodes are.
  SegmentFit(double cycles, int count, double reach, double bunching) : cycles_(cycles), times_(count) {
    for (int index = 0; index < count; ++index) {
      const double place = count == 1 ? 0 : 2.0 * index / (count - 1) - 1;
      times_[index] = 0.5 * reach * std::sin(bunching * place) / std::sin(bunching);
    }
    constexpr double kDamping = 1e-10;
    Eigen::MatrixXd gram = kDamping * Eigen::MatrixXd::Identity(count, count);
    for (int index = 0; index < count; ++index) gram.col(index) += overlaps(times_[index]);
    gram_.compute(gram);
  }

  const Eigen::VectorXd& times() const { return times_; }
  Eigen::VectorXd weights_at(double time) const { return gram_.solve(overlaps(time)); }

  /// Returns the largest error. It is that of the highest frequency, and the fit is symmetric in time.
  double error() const {
    const auto wave = [&](double time) { return std::polar(1.0, 2 * std::numbers::pi * cycles_ * time); };
    const Eigen::VectorXcd known = times_.unaryExpr(wave);
    const int steps = 2 * static_cast<int>(times_.size()) + 4;
    double largest = 0;
    for (int step = 0; step <= steps; ++step) {
      const double time = 0.5 * step / steps;
      largest = std::max(largest, std::abs(weights_at(time).dot(known) - wave(time)));
    }
    return largest;
  }

 private:
  /// Returns the mean of exp(2πi f (τ − time)) over the frequencies, for each segment's τ.
  Eigen::VectorXd overlaps(double time) const {
    return times_.unaryExpr([&](double segment_time) {
      const double angle = 2 * std::numbers::pi * cycles_ * (segment_time - time);
      return std::abs(angle) < 1e-9 ? 1 : std::sin(angle) / angle;
    });
  }

  double cycles_;
  Eigen::VectorXd times_;
  Eigen::LLT<Eigen::MatrixXd> gram_;
};

SegmentFit fewest_segments(double cycles) {
  // Only the largest error tells. It tends to lie at a readout's end, where a spiral has most of its signal,
  // and at the widest difference, which is that of fat and water. A few percent there let the solver drift.
  constexpr double kMostError = 0.01;
  for (int count = static_cast<int>(2 * cycles) + 1;; ++count) {
    std::optional<SegmentFit> best;
    double least_error = kMostError;
    for (const double margin : {0.1, 0.3, 0.6}) {
      for (const double bunching : {0.7, 1.0, 1.3}) {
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
