#include "io/time/image_clock.hpp"

#include "io/limits.hpp"

namespace tactus::io {

ImageClock::ImageClock(const SourceOptions& options, std::optional<double> frame_time_ms)
    : frame_time_ms_(frame_time_ms), stamps_(options.tick_ms) {
  constexpr double kLongestGuessMs = 20'000;
  if (frame_time_ms) {
    interval_.stated_ms = {*frame_time_ms};
  } else if (options.intensity == IntensityScale::kPicture) {
    // MR images inherit a scanner's stamps. Detectors have no such custom, so their tick is never guessed.
    interval_.most_ms = kLongestGuessMs;
  }
}

void ImageClock::set_times(FrameLabel& label) {
  if (frames_of_series_.size() > kMaxSeries) frames_of_series_.clear();  // such a scan is refused elsewhere
  const double earlier_frames = frames_of_series_[label.series]++;
  const bool is_stated = label.time_ms.has_value();
  if (!is_stated) label.time_ms = stamps_.time_ms(label, interval_);
  if (!stamps_.is_tick_guessed()) period_.add(label.series, label.time_ms, is_stated ? 0 : tick_ms());
  label.period_ms = period_.period_ms();
  if (!label.time_ms && (frame_time_ms_ || earlier_frames == 0))
    label.time_ms = earlier_frames * frame_time_ms_.value_or(0);
  if (const std::uint32_t ticks = label.physiology_time_stamp[0]; ticks > 0 && !label.trigger_ms)
    label.trigger_ms = ticks * tick_ms();
}

}  // namespace tactus::io
