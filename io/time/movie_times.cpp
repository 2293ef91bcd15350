#include "io/time/movie_times.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/image_shape.hpp"
#include "io/time/period_meter.hpp"

namespace tactus::io {

MovieTimes::MovieTimes(const ScanDescription& scan)
    : frame_time_ms_(frame_time_ms(scan)),
      is_mr_(scan.detector && scan.detector->is_mr),
      is_xray_(scan.detector && !is_mr_) {}

void MovieTimes::add(const FrameLabel& label) {
  times_ms_[label.series].push_back(label.time_ms.value_or(NAN));
  if (is_xray_) numbers_.push_back(label.repetition);
  are_known_ = are_known_ && label.time_ms;
}

std::optional<double> MovieTimes::usual_interval_ms() const {
  if (frame_time_ms_ && times_ms_.size() == 1 && !is_mr_) return frame_time_ms_;
  std::vector<double> known_ms;
  for (const auto& [series, times] : times_ms_) {
    for (const double interval_ms : intervals_ms(series, 0)) {
      if (interval_ms > 0) known_ms.push_back(interval_ms);
    }
  }
  return known_ms.empty() ? frame_time_ms_ : UsualInterval(std::move(known_ms), 0).ms;
}

std::vector<double> MovieTimes::intervals_ms(const SeriesKey& series, double usual_ms) const {
  const std::vector<double>& times = times_ms_.at(series);
  std::vector<double> intervals(times.size(), usual_ms);
  for (std::size_t frame = 0; frame + 1 < times.size(); ++frame) {
    if (times[frame + 1] > times[frame]) {
      intervals[frame] = times[frame + 1] - times[frame];
    } else if (numbers_.size() == times.size()) {
      intervals[frame] *= std::max<int>(1, static_cast<std::int16_t>(numbers_[frame + 1] - numbers_[frame]));
    }
  }
  return intervals;
}

}  // namespace tactus::io
