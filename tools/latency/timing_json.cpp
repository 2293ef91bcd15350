#include "tools/latency/timing_json.hpp"

#include <nlohmann/json.hpp>

namespace tactus::tools {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::round(1000 * value) / 1000; }

Json timing_json(const FrameStatistics& frames, const TimingVerdict& verdict) {
  Json parts = Json::array();
  for (const PartStatistics& part : frames.parts) {
    parts.push_back({{"name", part.name},
                     {"kind", name_of(part.kind)},
                     {"recent_ms", rounded(part.recent_ms)},
                     {"mean_ms", rounded(part.mean_ms())},
                     {"max_ms", rounded(part.most_ms)}});
  }
  return {{"verdict", name_of(verdict.state)},
          {"summary", verdict.summary},
          {"reason", verdict.reason.empty() ? Json() : Json(verdict.reason)},
          {"frames_per_second", rounded(verdict.frames_per_second)},
          {"worst_frame", frames.worst ? Json(frames.worst->end.number) : Json()},
          {"parts", parts}};
}

Json history_json(const LatencyHistory& history) {
  Json points = Json::array();
  for (const LatencyHistory::Bucket& bucket : history.buckets()) {
    const bool has_images = bucket.images() > 0;
    points.push_back({rounded(history.middle_s(bucket)),
                      has_images ? Json(rounded(bucket.sum_ms / bucket.images())) : Json(),
                      has_images ? Json(rounded(bucket.most_ms)) : Json(), bucket.late, bucket.dropped});
  }
  return points;
}

}  // namespace tactus::tools
