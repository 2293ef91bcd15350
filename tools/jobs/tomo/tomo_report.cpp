// What is told and shown of a reconstructed volume.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/formats/picture/png_encoder.hpp"
#include "kernels/math/pixel_math.hpp"
#include "recon/xray/quantile.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/jobs/tomo/tomo.hpp"

namespace tactus::tools {
namespace {

struct Panel {
  const std::vector<float>& values;
  Extent size;
  double width_mm;
  double height_mm;
  bool rises;  ///< whether its last row is shown at the top

  /// Interpolates between the voxels' centres; x and y are from 0 to 1.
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

/// Has a member for each correction that was asked for.
Json corrections_json(const tomo::CorrectionOptions& options, const tomo::CorrectionReport& report) {
  Json json = Json::object();
  if (options.reduces_metal) {
    json["metal"] = {{"applied", report.metal.is_reduced},
                     {"volume_mm3", report.metal.volume_mm3},
                     {"threshold_per_mm", report.metal.threshold_per_mm},
                     {"densest_per_mm", report.metal.densest_per_mm}};
  }
  if (options.finds_hardening || options.hardening)
    json["hardening"] = {{"applied", report.hardening > 0}, {"share", report.hardening}};
  if (const tomo::Scatter& scatter = report.scatter; options.finds_scatter || options.scatter)
    json["scatter"] = {{"applied", scatter.is_some()},
                       {"shares", {scatter.object, scatter.glare, scatter.uniform}}};
  return json;
}

}  // namespace

JobOutput tomo_output(const tomo::Options& options, tomo::Result result, std::optional<double> ready_ms) {
  const VoxelGrid grid = result.volume.grid;
  const std::string units = options.water_per_mm ? "HU" : "1/mm";
  Json json{{"version", 1}};
  json.update(grid_json(grid));
  json["units"] = units;
  json["axis"] = {{"pixels", result.axis.pixels}, {"tilt_degrees", result.axis.tilt_degrees}};
  if (options.corrections.has_any())
    json["corrections"] = corrections_json(options.corrections, result.corrections);
  json["warnings"] = result.warnings;
  if (options.has_features) json["spots"] = Json::array();
  for (const tomo::Spot& spot : result.spots) {
    json["spots"].push_back({{"voxel", spot.voxel},
                             {"position", vector_json(spot.position)},
                             {"contrast", spot.contrast},
                             {"score", spot.score}});
  }
  if (ready_ms) json["ready_ms"] = std::round(100 * *ready_ms) / 100;

  const auto volume = std::make_shared<const Volume>(std::move(result.volume));
  JobOutput output{.json = json.dump(2) + "\n",
                   .draw = [volume] { return slices_png(tomo::middle_slices(*volume)); },
                   .volumes = {{"volume", {volume, units}}}};
  if (!options.has_features) return output;
  output.volumes["contrast"] = {std::make_shared<const Volume>(Volume{grid, std::move(result.contrast)})};
  output.volumes["gradient"] = {std::make_shared<const Volume>(Volume{grid, std::move(result.gradient)})};
  return output;
}

JobSummary summarize_tomo(const Json& result) {
  std::string brief = fmt::format("{}, in {}", describe_grid(result), result.value("units", ""));
  if (const std::size_t spots = result.value("spots", Json::array()).size(); spots > 0)
    brief += fmt::format(" · {} spot{}", spots, spots == 1 ? "" : "s");
  const Json corrections = result.value("corrections", Json::object());
  for (const auto& [name, correction] : corrections.items())
    brief += fmt::format(" · {} {}corrected", name, correction.value("applied", false) ? "" : "not ");
  if (result.contains("ready_ms"))
    brief += fmt::format(" · ready {:.1f} ms after the last view", result.value("ready_ms", 0.0));
  const std::vector<std::string> warnings = result.at("warnings");
  return {.brief = brief,
          .flaw = warnings.empty() ? "" : fmt::format("Warning: {}", fmt::join(warnings, " Warning: "))};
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
