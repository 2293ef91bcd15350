// Portable kernels that predict the true trajectory from the gradients' impulse responses.
#pragma once

#include "kernels/math/vec3.hpp"
#include "kernels/mri/sample_kernels.hpp"
#include "kernels/sums.hpp"

namespace tactus {

/// A term of the impulse responses of the x, y and z gradients, less the ideal response.
struct alignas(16) ResponseTap {
  Vec3<float> weights;
  int lag;  ///< in samples
};

/// The unit vectors along an image's rows and columns, in the gradients' coordinates.
struct GradientAxes {
  Vec3<float> read;
  Vec3<float> phase;
  bool operator==(const GradientAxes&) const = default;
};

/// Stores new axes as one work item, which never waits for the stream.
struct SetGradientAxes {
  GradientAxes value;
  GradientAxes* axes;

  TACTUS_PORTABLE void operator()(int /*i*/) const { *axes = value; }
};

/// Convolves each gradient's part of the trajectory with its response (Vannesjo et al., MRM 76:45, 2016). The
/// system is linear, so that equals convolving the gradients. It runs over {samples_per_readout, readouts}.
struct FilterTrajectory {
  DeviceKspace input;
  const ResponseTap* taps;
  int tap_count;
  int lead_samples;  ///< a readout that begins away from the centre has had its gradient for so long
  const GradientAxes* axes;
  float aspect;  ///< the field of view's height over its width
  KPoint* filtered;

  /// Returns the position `offset` samples after `sample`, at the speed that the readout has there.
  TACTUS_PORTABLE KPoint continued(const KPoint* line, int sample, int offset) const {
    const bool has_next = sample + 1 < input.samples_per_readout && !std::isnan(line[sample + 1].x);
    const KPoint from = line[has_next || sample == 0 ? sample : sample - 1];
    const KPoint to = line[has_next ? sample + 1 : sample];
    if (std::isnan(from.x)) return line[sample];
    return {line[sample].x + offset * (to.x - from.x), line[sample].y + offset * (to.y - from.y)};
  }

  TACTUS_PORTABLE void operator()(int sample, int readout) const {
    const KPoint* line = input.trajectory + readout * input.samples_per_readout;
    const KPoint own = filtered[readout * input.samples_per_readout + sample] = line[sample];
    if (std::isnan(own.x)) return;
    const bool begins_at_rest = line[0].x * line[0].x + line[0].y * line[0].y < 1;
    const int earliest = begins_at_rest ? 0 : -lead_samples;
    const Vec3<float> read = axes->read;
    const Vec3<float> phase = axes->phase * (1 / aspect);
    const Sums<3> sums = sum_of(tap_count, [&](int index) {
      const ResponseTap tap = taps[index];
      const int place = sample - tap.lag;
      KPoint k{NAN, NAN};
      if (place < 0) {
        k = continued(line, 0, place < earliest ? earliest : place);
      } else if (place < input.samples_per_readout) {
        k = line[place];
      }
      if (std::isnan(k.x)) k = continued(line, sample, tap.lag > lead_samples ? 0 : -tap.lag);
      const Vec3<float> played = read * k.x + phase * k.y;
      return Sums<3>{tap.weights.x * played.x, tap.weights.y * played.y, tap.weights.z * played.z};
    });
    const Vec3<float> error{sums.value[0], sums.value[1], sums.value[2]};
    filtered[readout * input.samples_per_readout + sample] = {own.x + dot(error, read),
                                                              own.y + dot(error, axes->phase) * aspect};
  }
};

}  // namespace tactus
