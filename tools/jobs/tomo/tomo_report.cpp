#include "tools/jobs/tomo/tomo_report.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/formats/picture/png_encoder.hpp"
#include "kernels/math/pixel_math.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tools {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Millimetres& vector) { return {vector.x, vector.y, vector.z}; }
Millimetres vector_of(const Json& list) { return {list.at(0), list.at(1), list.at(2)}; }

struct Panel {
  const std::vector<float>& values;
  Extent size;
  double width_mm;
  double height_mm;
  bool rises;  ///< whether its last row is shown at the top

  /// Between the voxels' centres; x and y are from 0 to 1.
  float at(double x, double y) const {
    const double column = clamped(x * size.width - 0.5, 0.0, size.width - 1.0);
    const double row = clamped((rises ? 1 - y : y) * size.height - 0.5, 0.0, size.height - 1.0);
    const int left = static_cast<int>(column);
    const int top = static_cast<int>(row);
    const auto in_row = [&](int j) {
      return std::lerp(values[j * size.width + left],
                       values[j * size.width + std::min(left + 1, size.width - 1)], column - left);
    };
    return static_cast<float>(std::lerp(in_row(top), in_row(std::min(top + 1, size.height - 1)), row - top));
  }
};

}  // namespace

std::string tomo_json(const tomo::Options& options, const tomo::Result& result) {
  const VoxelGrid& grid = result.volume.grid;
  Json json{{"version", 1},
            {"size", grid.size},
            {"origin", json_of(grid.origin)},
            {"steps", {json_of(grid.steps[0]), json_of(grid.steps[1]), json_of(grid.steps[2])}},
            {"units", options.water_per_mm ? "HU" : "1/mm"},
            {"axis", {{"pixels", result.axis.pixels}, {"tilt_degrees", result.axis.tilt_degrees}}},
            {"warnings", result.warnings}};
  if (options.has_features) json["spots"] = Json::array();
  for (const tomo::Spot& spot : result.spots) {
    json["spots"].push_back({{"voxel", spot.voxel},
                             {"position", json_of(spot.position)},
                             {"contrast", spot.contrast},
                             {"score", spot.score}});
  }
  return json.dump(2) + "\n";
}

tomo::Result parse_tomo_json(const std::string& json) {
  const Json document = Json::parse(json);
  const Json& steps = document.at("steps");
  tomo::Result result;
  result.volume.grid = {document.at("size"),
                        vector_of(document.at("origin")),
                        {vector_of(steps.at(0)), vector_of(steps.at(1)), vector_of(steps.at(2))}};
  result.axis = {document.at("axis").at("pixels"), document.at("axis").at("tilt_degrees")};
  result.warnings = document.at("warnings");
  for (const Json& spot : document.value("spots", Json::array()))
    result.spots.push_back(
        {spot.at("voxel"), vector_of(spot.at("position")), spot.at("contrast"), spot.at("score")});
  return result;
}

std::string slices_png(const tomo::MiddleSlices& slices) {
  constexpr int kGap = 8;
  const auto [width, height, depth] = slices.grid.size;
  const auto& steps = slices.grid.steps;
  const Millimetres box{width * length(steps[0]), height * length(steps[1]), depth * length(steps[2])};
  const Panel panels[] = {{slices.axial, {width, height}, box.x, box.y, false},
                          {slices.coronal, {width, depth}, box.x, box.z, true},
                          {slices.sagittal, {height, depth}, box.y, box.z, true}};
  const double pixels_per_mm =
      std::clamp(std::ranges::max(slices.grid.size), 384, 768) / std::max({box.x, box.y, box.z});
  const auto pixels = [&](double mm) {
    return std::max(1, static_cast<int>(std::lround(mm * pixels_per_mm)));
  };

  std::vector<float> all;
  for (const Panel& panel : panels) all.insert(all.end(), panel.values.begin(), panel.values.end());
  const float black = xray::sampled_quantile(all, 0.01);
  const float range = xray::sampled_quantile(all, 0.998) - black;

  const Extent size{2 * pixels(box.x) + pixels(box.y) + 2 * kGap, pixels(std::max(box.y, box.z))};
  std::vector<std::uint8_t> greys(size.area());
  int left = 0;
  for (const Panel& panel : panels) {
    const Extent shown{pixels(panel.width_mm), pixels(panel.height_mm)};
    for (int y = 0; y < shown.height; ++y) {
      for (int x = 0; x < shown.width; ++x) {
        const float share = (panel.at((x + 0.5) / shown.width, (y + 0.5) / shown.height) - black) / range;
        greys[(y + (size.height - shown.height) / 2) * size.width + left + x] =
            static_cast<std::uint8_t>(255 * clamped(share, 0.0F, 1.0F));
      }
    }
    left += shown.width + kGap;
  }
  return io::encode_png("the slices", size, std::as_bytes(std::span(greys)));
}

}  // namespace tactus::tools
