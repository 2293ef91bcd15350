// The flow and the peak velocity within an outline.
#pragma once

#include "kernels/flow/team_total.hpp"
#include "kernels/flow/vessel_edges.hpp"

namespace tactus::flow {

/// Velocities are phases in radians here.
struct VesselFlow {
  float flow;  ///< is summed over pixels
  float peak;
  float magnitude;  ///< of the blood next to the wall
  float coherence;  ///< of neighbours' phases: near 1 in blood, and near 0 in noise
};

/// Measures within the square of pixels around an outline.
class FlowMeasure {
 public:
  using Total = Sums<8>;

  TACTUS_PORTABLE FlowMeasure(const VesselImage& image, const Outline& outline, const Lumen& lumen)
      : image_(image),
        outline_(outline),
        flux_(lumen.typical.flux),
        reach_(static_cast<int>(outline.radius + hypotf(outline.along, outline.across) + kMargin) + 1) {}

  /// The phase of a pixel on the wall is its blood's, times the blood's share of its signal. Times the
  /// pixel's magnitude over the blood's, that becomes the share of its area, whatever lies beside the vessel.
  template <class Team>
  TACTUS_PORTABLE VesselFlow measure(const Team& team, TeamTotal<Total::kCount>& total) const {
    const Total sums = total.of(team, pixels(), [&](int i) {
      const Place place = place_of(i);
      if (place.depth <= -kMargin) return Total{};
      const float magnitude = image_.magnitude(place.x, place.y);
      const float radians = image_.radians(place.x, place.y);
      const float inner = clamped(place.depth - 1.5F, 0.0F, 1.0F);
      const float near_wall = meets_other_flow(place) ? 0 : smaller(place.depth + kMargin, 1.0F) - inner;
      const float core = core_share(place);
      const float rim = core * clamped(3.5F - place.depth, 0.0F, 1.0F);
      return Total{inner * radians,
                   near_wall * magnitude * radians,
                   rim,
                   rim * magnitude,
                   core,
                   core * radians,
                   core * cosf(radians - image_.radians(place.x + 1, place.y))};
    });
    const float* sum = sums.value;
    const float magnitude = sum[3] / sum[2];
    return {sum[0] + sum[1] / magnitude, peak(team, total, sum[5] < 0 ? -1.0F : 1.0F), magnitude,
            sum[6] / sum[4]};
  }

 private:
  /// Blur spreads a vessel's signal over so many pixels beyond its wall.
  static constexpr float kMargin = 2;

  struct Place {
    int x;
    int y;
    Complex ray;
    float distance;  ///< from the centre
    float depth;     ///< below the outline
  };

  TACTUS_PORTABLE int pixels() const { return (2 * reach_ + 1) * (2 * reach_ + 1); }

  /// Pixels beyond the image lie far outside.
  TACTUS_PORTABLE Place place_of(int i) const {
    const int x = static_cast<int>(rintf(outline_.centre.x)) + i % (2 * reach_ + 1) - reach_;
    const int y = static_cast<int>(rintf(outline_.centre.y)) + i / (2 * reach_ + 1) - reach_;
    const Complex away{x - outline_.centre.x, y - outline_.centre.y};
    const Complex ray = direction_of(away);
    const bool exists = x >= 0 && y >= 0 && x < image_.matrix.width && y < image_.matrix.height;
    return {x, y, ray, abs(away), exists ? outline_.radius_on(ray) - abs(away) : -kMargin};
  }

  /// Tells how surely a pixel holds only blood.
  TACTUS_PORTABLE static float core_share(const Place& place) {
    return clamped(place.depth - 0.6F, 0.0F, 1.0F);
  }

  /// Whether a pixel outside belongs to a neighbouring vessel, since the flow does not fade beyond it.
  TACTUS_PORTABLE bool meets_other_flow(const Place& place) const {
    if (place.depth > -0.5F) return false;
    return fabsf(image_.at(outline_.point(place.ray, place.distance + 1.5F)).flux) > 0.25F * fabsf(flux_);
  }

  TACTUS_PORTABLE float smoothed(const Place& place) const {
    float weight = 0;
    float sum = 0;
    TACTUS_UNROLL
    for (int i = 0; i < 9; ++i) {
      const int x = place.x + i % 3 - 1;
      const int y = place.y + i / 3 - 1;
      const float share = (1 + i % 3 % 2) * (1 + i / 3 % 2) * image_.magnitude(x, y);
      weight += share;
      sum += share * image_.radians(x, y);
    }
    return sum / weight;
  }

  /// The fastest pixel is too fast by its noise, and smoothing flattens a narrow profile. So the top of a
  /// parabola through the middle of the vessel decides, as far as it lies between those two.
  template <class Team>
  TACTUS_PORTABLE float peak(const Team& team, TeamTotal<Total::kCount>& total, float sign) const {
    const auto highest = [&](const auto& value) {
      return value(place_of(team.best(pixels(), [&](int i) {
        const Place place = place_of(i);
        return core_share(place) > 0.3F ? value(place) : NAN;
      })));
    };
    const auto plain = [&](const Place& place) { return sign * image_.radians(place.x, place.y); };
    const float least = highest([&](const Place& place) { return sign * smoothed(place); });
    const float most = highest(plain);
    const Total sums = total.of(team, pixels(), [&](int i) {
      const Place place = place_of(i);
      const float weight = core_share(place) * clamped(3 - place.distance, 0.0F, 1.0F);
      const float square = squared(place.distance);
      const float value = weight * plain(place);
      return Total{weight, weight * square, weight * square * square, value, value * square};
    });
    const float* sum = sums.value;
    const float fall =
        larger((sum[1] * sum[3] - sum[0] * sum[4]) / (sum[0] * sum[2] - squared(sum[1])), 0.0F);
    // The top may lie half a pixel from the nearest pixel.
    return sign * larger(smaller((sum[3] + fall * sum[1]) / sum[0], most + fall / 4), least);
  }

  VesselImage image_;
  Outline outline_;
  float flux_;
  int reach_;
};

}  // namespace tactus::flow
