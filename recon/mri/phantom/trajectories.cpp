#include "recon/mri/phantom/trajectories.hpp"

#include <algorithm>
#include <cmath>

#include "recon/mri/phantom/exact_math.hpp"

namespace tactus::mri {
namespace {

double share_of_turns(const TurningPattern& pattern, int frame) {
  return static_cast<double>(frame % pattern.turns) / pattern.turns;
}

double spoke_angle_rad(const TurningPattern& spokes, int frame, int spoke) {
  if (spokes.turns == 0)
    return (static_cast<double>(frame) * spokes.readouts + spoke) * std::numbers::pi / std::numbers::phi;
  // An even number of spokes around the full circle would measure every line twice.
  const int half_circles = spokes.readouts % 2 == 0 ? 1 : 2;
  return std::numbers::pi * (half_circles * spoke + share_of_turns(spokes, frame)) / spokes.readouts;
}

double arm_angle_cycles(const TurningPattern& arms, int frame, int arm) {
  if (arms.turns == 0) return (static_cast<double>(frame) * arms.readouts + arm) / std::numbers::phi;
  return (arm + share_of_turns(arms, frame)) / arms.readouts;
}

/// The gap between neighbouring arms grows in proportion to the radius. The gradients take some samples to
/// reach their full strength, which then stays.
std::vector<std::complex<double>> spiral_arm(int matrix) {
  constexpr double kGapAtEdge = 6;
  constexpr double kStepCycles = 0.85;
  const double edge = matrix / 2.0;
  const double widening = (kGapAtEdge - 1) / edge;
  const double rising_samples = matrix / 8.0;
  std::vector<std::complex<double>> arm;
  for (double radius = 0; radius <= edge;) {
    arm.push_back(radius * exact_phasor(std::log1p(widening * radius) / (widening * kSpiralArms)));
    const double sideways = 2 * std::numbers::pi * radius / (kSpiralArms * (1 + widening * radius));
    radius += kStepCycles * std::min(1.0, std::ssize(arm) / rising_samples) / std::hypot(1.0, sideways);
  }
  return arm;
}

KPoint to_position(std::complex<double> k) {
  return {static_cast<float>(k.real()), static_cast<float>(k.imag())};
}

}  // namespace

std::vector<KPoint> radial_trajectory(const TurningPattern& spokes, int frame, const GradientDelay& delay) {
  std::vector<KPoint> trajectory;
  for (int spoke = 0; spoke < spokes.readouts; ++spoke) {
    const std::complex<double> step = std::polar(0.5, spoke_angle_rad(spokes, frame, spoke));
    const std::complex<double> shift(delay.x * step.real() + delay.xy * step.imag(),
                                     delay.xy * step.real() + delay.y * step.imag());
    for (int sample = -spokes.matrix; sample < spokes.matrix; ++sample)
      trajectory.push_back(to_position(static_cast<double>(sample) * step + shift));
  }
  return trajectory;
}

std::vector<KPoint> spiral_trajectory(const TurningPattern& arms, int frame) {
  const std::vector<std::complex<double>> shape = spiral_arm(arms.matrix);
  std::vector<KPoint> trajectory;
  for (int arm = 0; arm < arms.readouts; ++arm) {
    const std::complex<double> turn = exact_phasor(arm_angle_cycles(arms, frame, arm));
    for (const std::complex<double>& k : shape) trajectory.push_back(to_position(k * turn));
  }
  return trajectory;
}

std::vector<KPoint> cartesian_trajectory(int matrix) {
  const int centre_line = matrix / 2;
  std::vector<KPoint> trajectory;
  for (int line = 0; line < matrix; ++line) {
    for (int sample = -matrix; sample < matrix; ++sample)
      trajectory.push_back({0.5F * sample, static_cast<float>(line - centre_line)});
  }
  return trajectory;
}

}  // namespace tactus::mri
