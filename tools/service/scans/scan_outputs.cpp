#include "tools/service/scans/scan_outputs.hpp"

#include <cmath>

#include "io/image_shape.hpp"
#include "protocols/pipeline/pipeline.hpp"

namespace tactus::service {
namespace {

using protocols::Measurements;

void extend(SeriesCurves& history, std::uint64_t frame, const std::vector<Measurements>& rows) {
  constexpr std::size_t kKeptFrames = 300;
  history.frames.push_back(frame);
  if (history.frames.size() > kKeptFrames) history.frames.pop_front();
  std::size_t index = 0;
  for (const Measurements& row : rows) {
    for (const auto& [name, unit, value] : row.readings) {
      if (index == history.curves.size()) history.curves.push_back({row.output, name, unit});
      std::deque<float>& values = history.curves[index++].values;
      values.push_back(value);
      if (values.size() > kKeptFrames) values.pop_front();
    }
  }
}

}  // namespace

double SeriesCurves::seconds_at(std::uint64_t frame) const {
  return static_cast<double>(frame) * (period ? sched::to_ms(*period) / 1000 : NAN);
}

void ScanOutputs::keep_image(const protocols::FrameSlot& slot, int result, std::uint64_t frame,
                             io::SharedBytes message) {
  constexpr std::size_t kMostSeries = 32;  // Further ones take turns in the last place.
  const auto& [image, further] = slot.result(result);
  // Outputs of which the frame has only one came with its first image, and are shown with the others too.
  const bool shares_outputs = further.size() < slot.further.size();
  std::vector<Measurements> rows = protocols::measurements_of(shares_outputs ? slot.further : further);

  const std::lock_guard lock(mutex_);
  const std::size_t earlier_series = latest_series_;
  const auto known = std::ranges::find(series_, image.label.series, &Series::key);
  latest_series_ = std::min<std::size_t>(known - series_.begin(), kMostSeries - 1);
  if (latest_series_ == series_.size()) series_.push_back({image.label.series});
  Series& series = series_[latest_series_];
  if (series.key != image.label.series) series = {image.label.series};
  if (shares_outputs) series.images = series_[earlier_series].images;

  is_row_.assign(1, false);
  for (const protocols::FurtherOutput& output : slot.further) is_row_.push_back(output.layout != nullptr);
  for (std::size_t row = 0; row < rows.size() && !shares_outputs; ++row) {
    if (row == counts_.size()) counts_.push_back({rows[row].target});
    counts_[row].add(rows[row].misses_target);
  }
  if (!rows.empty()) extend(series.history, frame, rows);
  series.images.resize(is_row_.size());
  series.images.front() = {.message = std::move(message),
                           .frame = frame,
                           .is_xray = io::is_xray(image.kind),
                           .is_held = image.label.is_held,
                           .pose = image.label.pose,
                           .first_matrix = {image.width, image.height},
                           .rows = std::move(rows)};
}

void ScanOutputs::keep_further_image(std::size_t index, io::SharedBytes message) {
  const std::lock_guard lock(mutex_);
  std::vector<LatestImage>& images = series_.at(latest_series_).images;
  images.at(index + 1) = images.front();
  images[index + 1].message = std::move(message);
}

void ScanOutputs::return_loans() {
  const std::lock_guard lock(mutex_);
  for (Series& series : series_) {
    io::SharedBytes& message = series.images.front().message;
    if (message) message = io::share(std::string(*message));
  }
}

void ScanOutputs::drop_images() {
  const std::lock_guard lock(mutex_);
  for (Series& series : series_) {
    for (LatestImage& image : series.images) image.message = nullptr;
  }
}

bool ScanOutputs::has_images() const {
  const std::lock_guard lock(mutex_);
  return !series_.empty();
}

ScanOutputs::Summary ScanOutputs::summary() const {
  const std::lock_guard lock(mutex_);
  Summary summary{.series = {}, .is_row = is_row_, .counts = counts_};
  for (const Series& series : series_) summary.series.push_back(series.key);
  return summary;
}

LatestImage ScanOutputs::latest(const ImageChoice& choice) const {
  const std::lock_guard lock(mutex_);
  const std::size_t index = choice.series.value_or(latest_series_);
  if (index >= series_.size() || choice.output >= series_[index].images.size()) return {};
  return series_[index].images[choice.output];
}

SeriesCurves ScanOutputs::curves(std::optional<std::size_t> series) const {
  const std::lock_guard lock(mutex_);
  const std::size_t index = series.value_or(latest_series_);
  if (index >= series_.size()) return {};
  SeriesCurves history = series_[index].history;
  history.latest = series_[index].images.front();
  return history;
}

std::map<std::string, std::string> ScanOutputs::notes(bool is_final) const {
  constexpr std::int64_t kTellingMisses = 10;  // A scan's first images are poor, so a few misses are no news.
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> notes;
  for (const protocols::TargetCount& count : counts_) {
    if (count.misses >= (is_final ? 1 : kTellingMisses)) notes.emplace(count.target->noun, count.note());
  }
  return notes;
}

}  // namespace tactus::service
