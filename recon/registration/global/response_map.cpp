#include "recon/registration/global/response_map.hpp"

#include <cmath>
#include <numbers>

#include "kernels/cpu/host_rows.hpp"
#include "recon/registration/features.hpp"

namespace tactus::registration {

ResponseMap::ResponseMap(Stream& stream, const View& view, const Millimetres& middle, double pixel_mm)
    : geometry_(view.geometry),
      matrix_(view.matrix),
      projection_(geometry_, matrix_),
      distance_mm_(length(middle - source())) {
  constexpr int kLeastOverhang = 4;   // an anchor may lie a little outside the view
  constexpr double kLongestStep = 2;  // bounds the map, whatever the pixels' shape
  const Transform frame = frame_at(middle);
  for (int axis = 0; axis < 2; ++axis) {
    const Vec3<double> step =
        projection_.pixel_of(middle + column(frame, axis) * pixel_mm) - projection_.pixel_of(middle);
    steps_[axis] = {std::clamp(step.x, -kLongestStep, kLongestStep),
                    std::clamp(step.y, -kLongestStep, kLongestStep), 0};
  }
  const double stretch = std::max(std::hypot(steps_[0].x, steps_[1].x), std::hypot(steps_[0].y, steps_[1].y));
  layout_.tiles = {divide_up(matrix_.width + 2 * kLeastOverhang, TemplateSweep::kTileSide),
                   divide_up(matrix_.height + 2 * kLeastOverhang, TemplateSweep::kTileSide)};
  layout_.border = static_cast<int>(stretch * kLargestScale * EdgeTemplates::kRadius) + 2;
  const Extent map = layout_.map();
  left_ = (map.width - matrix_.width) / 2;
  top_ = (map.height - matrix_.height) / 2;

  const std::vector<TargetPixel> edges = features_of(stream, view, Measure::kEdgeCorrelation);
  responses_.resize(kEdgeDirections * map.area());
  cpu::for_each_row(stream, kEdgeDirections, matrix_.area(), [&](int direction) {
    const double angle = 2 * std::numbers::pi * direction / kEdgeDirections;
    const Vec3<double> way = unit(steps_[0] * std::cos(angle) + steps_[1] * std::sin(angle)) * INT8_MAX;
    for (int y = 0; y < matrix_.height; ++y) {
      std::int8_t* row = &responses_[(direction * map.height + top_ + y) * map.width + left_];
      for (int x = 0; x < matrix_.width; ++x) {
        const Features& edge = edges[y * matrix_.width + x].features;
        row[x] = static_cast<std::int8_t>(
            clamped<double>(way.x * edge.value[0] + way.y * edge.value[1], -INT8_MAX, INT8_MAX));
      }
    }
  });
}

TemplatePlacement ResponseMap::placement(double turn_rad, double scale) const {
  const double bounded = std::min(scale, kLargestScale);
  const double cosine = bounded * std::cos(turn_rad);
  const double sine = bounded * std::sin(turn_rad);
  const Vec3<float> across = to_floats(steps_[0] * cosine + steps_[1] * sine);
  const Vec3<float> down = to_floats(steps_[1] * cosine - steps_[0] * sine);
  const double turns = turn_rad / (2 * std::numbers::pi);
  return {{{across.x, down.x}, {across.y, down.y}},
          static_cast<float>(kEdgeDirections * (turns - std::floor(turns)))};
}

Millimetres ResponseMap::point_at(int position, double distance_mm) const {
  const int x = position % layout_.map().width - left_;
  const int y = position / layout_.map().width - top_;
  return source() + unit(pixel_position(geometry_, matrix_, x, y) - source()) * distance_mm;
}

std::optional<int> ResponseMap::position_of(const Millimetres& point) const {
  const Vec3<double> pixel = projection_.pixel_of(point);
  const Extent map = layout_.map();
  const double x = pixel.x + left_ + 0.5;
  const double y = pixel.y + top_ + 0.5;
  const auto is_inside = [&](double at, int side) {
    return at >= layout_.border && at < side - layout_.border;
  };
  if (!(pixel.z > 0 && is_inside(x, map.width) && is_inside(y, map.height))) return std::nullopt;
  return static_cast<int>(y) * map.width + static_cast<int>(x);
}

}  // namespace tactus::registration
