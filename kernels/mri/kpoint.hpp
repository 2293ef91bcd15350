#pragma once

namespace tactus {

/// A position in k-space, in cycles per field of view of the image; x runs along an image row.
/// NaN marks a sample that does not exist.
struct alignas(8) KPoint {
  float x;
  float y;
};

/// The delays are in samples: true k = nominal k + [[x, xy], [xy, y]] · the step between two samples.
struct GradientDelay {
  float x = 0;
  float y = 0;
  float xy = 0;
  bool operator==(const GradientDelay&) const = default;
};

}  // namespace tactus
