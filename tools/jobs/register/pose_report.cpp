#include "tools/jobs/register/pose_report.hpp"

#include <fmt/format.h>

#include "tools/service/http/json_input.hpp"

namespace tactus::tools {

// Written directly, so that the matrix looks like one.
std::string pose_json(const registration::Problem& problem, const registration::Options& options,
                      const registration::Result& result, std::optional<std::uint64_t> frame) {
  std::vector<std::string> views;
  views.reserve(problem.views.size());
  for (int index = 0; index < std::ssize(problem.views); ++index) {
    views.push_back(fmt::format(R"({{"view": {}, "similarity": {:.6f}}})",
                                problem.views[index].number.value_or(index),
                                result.view_similarities[index]));
  }
  return fmt::format(R"({{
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
  "rounds": {},
  "drrs": {}{}
}}
)",
                     TACTUS_VERSION, fmt::join(result.pose[0], ", "), fmt::join(result.pose[1], ", "),
                     fmt::join(result.pose[2], ", "), result.converged, service::json_string(result.reason),
                     name_of(options.measure), result.similarity, fmt::join(views, ",\n    "), result.rounds,
                     result.drrs, frame ? fmt::format(",\n  \"frame\": {}", *frame) : "");
}

}  // namespace tactus::tools
