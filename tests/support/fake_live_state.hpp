#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "io/mrd/message.hpp"
#include "kernels/error.hpp"
#include "kernels/extent.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service {

/// Has the scans that were given an image, or none.
class FakeLiveState final : public LiveState {
 public:
  template <class Pixel>
  void show(ScanId id, std::uint64_t frame, Extent matrix, const std::vector<Pixel>& pixels,
            bool is_xray = true) {
    io::mrd::ImageHeader header{};
    header.data_type = sizeof(Pixel) == 2 ? io::mrd::PixelType::kUnsignedShort : io::mrd::PixelType::kFloat;
    header.matrix_size = {static_cast<std::uint16_t>(matrix.width), static_cast<std::uint16_t>(matrix.height),
                          1};
    header.channels = 1;
    std::string message;
    io::mrd::append_image(message, header, "", std::as_bytes(std::span(pixels)));
    const std::lock_guard lock(mutex_);
    images_[id] = {io::share(message), frame, is_xray, false};
  }
  void end_scan(ScanId id) override {
    const std::lock_guard lock(mutex_);
    images_[id].has_scan_ended = true;
  }
  void break_down() { is_broken_ = true; }

  Json scans() const override { return Json::array({scan(1)}); }
  Json scan(ScanId id) const override {
    const std::lock_guard lock(mutex_);
    return images_.contains(id) ? Json{{"id", id}, {"name", "caf\xe9"}, {"settings", settings_}} : Json();
  }
  std::optional<LatestImage> latest_image(ScanId id, const ImageChoice& /*choice*/) const override {
    const std::lock_guard lock(mutex_);
    return images_.contains(id) ? std::optional(images_.at(id)) : std::nullopt;
  }
  void change_settings(ScanId id, const io::mrd::Assignments& changes) override {
    const std::lock_guard lock(mutex_);
    if (images_[id].has_scan_ended) throw Error("the scan is not running");
    for (const auto& [key, value] : changes) {
      if (key == "matrix") throw UsageError("matrix cannot change");
      settings_[key] = value;
    }
  }
  std::shared_ptr<const SeriesCurves> curves(ScanId /*id*/,
                                             std::optional<std::size_t> /*series*/) const override {
    return {};
  }
  Json history(ScanId /*id*/) const override { return Json::array(); }
  std::shared_ptr<const FrameTrace> worst_frame(ScanId /*id*/) const override { return nullptr; }
  Json overview() const override { return Json::object(); }
  Json devices() const override { return Json::array({{{"index", 0}}}); }
  Json alarms() const override { return Json::array(); }
  std::string trouble() const override { return is_broken_ ? "GPU 0 has failed" : ""; }
  std::size_t running_scans() const override { return 1; }
  std::string metrics() const override { return "tactus_up 1\n"; }

 private:
  mutable std::mutex mutex_;
  std::map<ScanId, LatestImage> images_;
  std::map<std::string, std::string> settings_;
  std::atomic<bool> is_broken_ = false;
};

}  // namespace tactus::service
