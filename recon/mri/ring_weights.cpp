#include "recon/mri/ring_weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tactus::mri {
namespace {

/// The median distance from a sample to the next, but at most 1.
float readout_step(const Kspace& frame) {
  std::vector<float> steps;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    for (int sample = 1; sample < frame.samples_per_readout; ++sample) {
      const KPoint from = frame.position(readout, sample - 1);
      const KPoint to = frame.position(readout, sample);
      if (const float step = std::hypot(to.x - from.x, to.y - from.y); step > 0) steps.push_back(step);
    }
  }
  if (steps.empty()) return 1;
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::nth_element(steps.begin(), middle, steps.end());
  return std::min(*middle, 1.0F);
}

}  // namespace

std::vector<float> ring_weights(const Kspace& frame, Extent matrix) {
  const int rings = static_cast<int>(0.5 * std::hypot(matrix.width, matrix.height)) + 3;
  std::vector<double> counts(rings);
  for (const KPoint& k : frame.trajectory) {
    const float radius = std::hypot(k.x, k.y);
    if (!(radius < rings - 1)) continue;
    const int ring = static_cast<int>(radius);
    counts[ring] += ring + 1 - radius;
    counts[ring + 1] += radius - ring;
  }

  const float lone_readout_weight = readout_step(frame);
  std::vector<float> weights(rings, lone_readout_weight);
  for (int ring = 0; ring < rings; ++ring) {
    const double area = std::numbers::pi * (ring == 0 ? 1.0 / 3 : 2.0 * ring);
    if (counts[ring] * lone_readout_weight > area) weights[ring] = area / counts[ring];
  }
  return weights;
}

std::vector<float> reference_ring_weights(const Kspace& reference, Extent matrix) {
  constexpr float kWidestRadius = 16;  // finer detail tells nothing of the coils
  float radius = 1;
  for (const KPoint& k : reference.trajectory) radius = std::fmax(radius, std::abs(k.y));
  radius = std::min(radius, kWidestRadius) + 0.5F;
  std::vector<float> weights = ring_weights(reference, matrix);
  for (int ring = 0; float& weight : weights)
    weight *= phasor(0.25F * std::min(static_cast<float>(ring++) / radius, 1.0F)).re;
  return weights;
}

}  // namespace tactus::mri
