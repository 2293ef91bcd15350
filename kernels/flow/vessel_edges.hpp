// A vessel's outline, and the evidence for it in the magnitude and the velocity.
#pragma once

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"
#include "kernels/flow/background_kernels.hpp"
#include "kernels/math/pixel_math.hpp"
#include "kernels/sums.hpp"

namespace tactus::flow {

struct Pixel {
  float x;
  float y;
};

/// An oval whose radius at the angle θ is radius + along · cos 2θ + across · sin 2θ, in pixels.
struct Outline {
  Pixel centre;
  float radius;
  float along;
  float across;

  /// Rays are complex numbers of length 1.
  TACTUS_PORTABLE float radius_on(const Complex& ray) const {
    const Complex twice = ray * ray;
    return radius + along * twice.re + across * twice.im;
  }
  TACTUS_PORTABLE Pixel point(const Complex& ray, float distance) const {
    return {centre.x + distance * ray.re, centre.y + distance * ray.im};
  }
  TACTUS_PORTABLE float distance_to(const Outline& other) const {
    return hypotf(other.centre.x - centre.x, other.centre.y - centre.y);
  }
  TACTUS_PORTABLE bool resembles(const Outline& other) const {
    return distance_to(other) + fabsf(other.radius - radius) < 0.4F * radius;
  }
  TACTUS_PORTABLE float area() const {
    return 3.14159265F * (squared(radius) + (squared(along) + squared(across)) / 2);
  }
};

struct VesselSample {
  float magnitude;
  float flux;  ///< is the magnitude times the phase in radians, which stays small in air
};

/// One direction of a frame's velocity, with the image that it came from.
struct VesselImage {
  Extent matrix;
  const Complex* image;
  const float* velocity;
  float radians_per_cm_s;

  TACTUS_PORTABLE int index(int x, int y) const {
    return clamped(y, 0, matrix.height - 1) * matrix.width + clamped(x, 0, matrix.width - 1);
  }
  TACTUS_PORTABLE float magnitude(int x, int y) const { return abs(image[index(x, y)]); }
  TACTUS_PORTABLE float radians(int x, int y) const { return radians_per_cm_s * velocity[index(x, y)]; }

  TACTUS_PORTABLE VesselSample at(Pixel place) const {
    const float left = floorf(place.x);
    const float top = floorf(place.y);
    VesselSample sample{};
    TACTUS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      const int x = static_cast<int>(left) + corner % 2;
      const int y = static_cast<int>(top) + corner / 2;
      const float share = magnitude(x, y) * (1 - fabsf(place.x - x)) * (1 - fabsf(place.y - y));
      sample.magnitude += share;
      sample.flux += share * radians(x, y);
    }
    return sample;
  }
};

/// What the inside of an outline looks like. An edge is where the image stops looking so, which holds for
/// bright and dim blood, and for blood that only its flow gives away.
struct Lumen {
  VesselSample typical;
  float scale;  ///< is the magnitude that contrasts are measured by
  bool is_air;

  /// `level` is the typical magnitude of the image's tissue.
  TACTUS_PORTABLE static Lumen inside(const Outline& outline, const VesselImage& image, float level) {
    VesselSample mean{};
    Complex ray{1, 0};
    for (int i = 0; i < 4; ++i, ray = {-ray.im, ray.re}) {
      const VesselSample sample = image.at(outline.point(ray, 0.4F * outline.radius));
      mean = {mean.magnitude + sample.magnitude / 4, mean.flux + sample.flux / 4};
    }
    return {mean, larger(mean.magnitude, 0.3F * level), !(mean.magnitude > kAirShare * level)};
  }

  TACTUS_PORTABLE float radians() const {
    return typical.magnitude > 0 ? typical.flux / typical.magnitude : 0;
  }

  /// Slow flow near the wall counts almost as the fast flow does, and opposite flow as none.
  TACTUS_PORTABLE float unlikeness(const VesselSample& sample) const {
    const float share = clamped(sample.flux / (0.6F * typical.flux), 0.0F, 1.0F);
    const float of_flow = smaller(0.7F * fabsf(typical.flux), 0.7F * scale) * (1 - share);
    return (fabsf(sample.magnitude - typical.magnitude) + of_flow) / scale;
  }

  /// Returns how much less like the lumen the image becomes from `reach` before a point to as far beyond it.
  TACTUS_PORTABLE float edge(const VesselImage& image, const Outline& outline, const Complex& ray,
                             float distance, float reach) const {
    return unlikeness(image.at(outline.point(ray, distance + reach))) -
           unlikeness(image.at(outline.point(ray, distance - reach)));
  }

  /// Scores one ray from −1 to 1. It saturates, so that a whole ring beats a few strong edges.
  TACTUS_PORTABLE float score(const VesselImage& image, const Outline& outline, const Complex& ray) const {
    const float radius = outline.radius_on(ray);
    const float contrast = edge(image, outline, ray, radius, larger(1.0F, 0.15F * radius)) -
                           unlikeness(image.at(outline.point(ray, 0.5F * radius)));
    return contrast / (fabsf(contrast) + 0.3F);
  }
};

}  // namespace tactus::flow
