// What is told of a pose: its JSON document, and the page's words.
#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "tools/jobs/register/register.hpp"

namespace tactus::tools {

// It is written directly, so that the matrix looks like one.
std::string pose_json(const registration::Problem& problem, const registration::Options& options,
                      const registration::Result& result, std::optional<std::uint64_t> frame) {
  std::vector<std::string> views;
  views.reserve(problem.views.size());
  for (int index = 0; index < std::ssize(problem.views); ++index) {
    views.push_back(fmt::format(R"({{"view": {}, "similarity": {:.6f}}})",
                                problem.views[index].number.value_or(index),
                                result.view_similarities[index]));
  }
  return fmt::format(
      R"({{
  "version": 1,
  "tactus": "{}",
  "matrix": [
    [{}],
    [{}],
    [{}],
    [0, 0, 0, 1]
  ],
  "converged": {},
  "reason": {},
  "measure": "{}",
  "similarity": {:.6f},
  "views": [
    {}
  ],
  "agreement": {:.4f},
  "alignment": {:.4f},{}{}
  "rounds": {},
  "drrs": {}{}
}}
)",
      TACTUS_VERSION, fmt::join(result.pose[0], ", "), fmt::join(result.pose[1], ", "),
      fmt::join(result.pose[2], ", "), result.converged, service::json_string(result.reason),
      options.measure == Measure::kGradientCorrelation ? "gc" : "ncc", result.similarity,
      fmt::join(views, ",\n    "), result.agreement, result.alignment,
      result.rival ? fmt::format("\n  \"rival\": {:.4f},", *result.rival) : "",
      result.depth_error_mm ? fmt::format("\n  \"depth_error_mm\": {:.2f},", *result.depth_error_mm) : "",
      result.rounds, result.drrs, frame ? fmt::format(",\n  \"frame\": {}", *frame) : "");
}

JobSummary summarize_pose(const Json& result) {
  const auto along_axes = [](const Vec3<double>& values) {
    const auto rounded = [](double value) { return std::round(100 * value) / 100 + 0.0; };  // and never -0
    return fmt::format("x {:.2f}, y {:.2f}, z {:.2f}", rounded(values.x), rounded(values.y),
                       rounded(values.z));
  };
  const auto [x, y, z] = result.at("matrix").get<Transform>();
  // The matrix is Rz Ry Rx. At a right angle about y, the two other turns are the same one.
  const double cos_y = std::hypot(x[0], y[0]);
  const bool are_distinct = cos_y > 1e-6;
  const Vec3<double> radians{are_distinct ? std::atan2(z[1], z[2]) : std::atan2(-y[2], y[1]),
                             std::atan2(-z[0], cos_y), are_distinct ? std::atan2(y[0], x[0]) : 0};
  JobSummary summary{
      .details = fmt::format("Rotation in degrees: {} · Translation in mm: {} · Similarity {:.3f}",
                             along_axes(radians * (180 / std::numbers::pi)), along_axes({x[3], y[3], z[3]}),
                             result.value("similarity", 0.0)),
      .verdict = "Converged"};
  if (result.contains("depth_error_mm"))
    summary.details += fmt::format(" · Depth within {:.1f} mm", result.at("depth_error_mm").get<double>());
  if (result.contains("frame")) summary.details += " · Frame " + result.at("frame").dump();
  if (!result.value("converged", false))
    summary.verdict = summary.flaw = "Did not converge: " + result.value("reason", "");
  return summary;
}

}  // namespace tactus::tools
