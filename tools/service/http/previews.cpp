#include "tools/service/http/previews.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

#include "kernels/runtime/scope_exit.hpp"
#include "tools/service/http/replies.hpp"
#include "tools/service/http/scan_picture.hpp"
#include "tools/service/scans/measurements_json.hpp"

namespace tactus::service::http {
namespace {

using namespace std::chrono_literals;

constexpr int kLongestSide = 512;
constexpr double kBytesPerMs = 16'000;
constexpr sched::Duration kShortestTurn = 10ms;
constexpr sched::Duration kFresh = 50ms;
constexpr std::size_t kKept = 16;

/// Spans zero and all finite values. Display greys keep their whole range.
io::Window range_of(const ScanImage& image) {
  if (image.kind == io::ImageKind::kDisplay) return {0, UINT16_MAX};
  io::Window range{0, 0};
  for (const float value : image.values) {
    if (std::isfinite(value)) range = {std::min(range.black, value), std::max(range.white, value)};
  }
  return range;
}

}  // namespace

Previews::Preview::Preview(ScanId id, const ImageChoice& chosen, LatestImage latest)
    : scan(id), choice(chosen), frame(latest.frame) {
  const ScanImage image = decode_image(*latest.message, kLongestSide);
  const io::Window range = range_of(image);
  const auto greys = image.greys<std::uint16_t>(range);
  // An output of another size than the first shares neither its field of view nor its contours.
  const Extent matrix = image.full_matrix;
  const bool is_resized = latest.first_matrix.area() > 0 && matrix != latest.first_matrix;
  const io::Window window = io::choose_window(image.kind, image.values);
  reply = {
      Status::kOk,
      "application/octet-stream",
      {reinterpret_cast<const char*>(greys.data()), greys.size() * sizeof(std::uint16_t)},
      {{"Tactus-Frame", std::to_string(latest.frame)},
       {"Tactus-Held", latest.is_held ? "1" : "0"},
       {"Tactus-Matrix", fmt::format("{} {}", image.matrix.width, image.matrix.height)},
       {"Tactus-Aspect", fmt::format("{}", is_resized ? 1.0F * matrix.width / matrix.height : image.aspect)},
       {"Tactus-Range", fmt::format("{} {}", range.black, range.white)},
       {"Tactus-Window", fmt::format("{} {}", window.black, window.white)}}};
  if (const Json walls = describe_walls(latest); !walls.is_null())
    reply.headers.emplace("Tactus-Walls", walls.dump());
  if (is_resized) latest.rows.clear();
  contours = format_json(describe_contours(latest));
}

Reply Previews::answer(ScanId id, const Request& request) {
  const std::optional<std::uint64_t> shown = query_number(request, "shown");
  const std::lock_guard lock(turn_);
  std::this_thread::sleep_until(next_turn_);
  const sched::Time began = sched::Clock::now();
  sched::Duration cost = kShortestTurn;
  const ScopeExit charge([&] {
    constexpr int kInverseShareOfCore = 20;
    next_turn_ =
        began + std::clamp<sched::Duration>(kInverseShareOfCore * (sched::Clock::now() - began), cost, 200ms);
  });

  const Preview& preview = find_or_make(id, request);
  if (preview.frame == shown) return {Status::kNoContent};
  cost = std::max(cost, sched::from_ms(static_cast<double>(preview.reply.body.size()) / kBytesPerMs));
  // Contours come with their pixels, or a page would draw them on another frame. They can outgrow a header.
  Reply reply = preview.reply;
  if (query_number(request, "contours") == 1U) reply.body += preview.contours;
  return reply;
}

const Previews::Preview& Previews::find_or_make(ScanId id, const Request& request) {
  const LatestImage latest = requested_image(live_, id, request);
  const ImageChoice choice = image_choice(request);
  const sched::Time now = sched::Clock::now();
  const auto kept = std::find_if(kept_.begin(), kept_.end(), [&](const Preview& preview) {
    return preview.scan == id && preview.choice == choice;
  });
  if (kept != kept_.end()) {
    if (kept->frame == latest.frame || (now - kept->made < kFresh && !latest.has_scan_ended)) return *kept;
    kept_.erase(kept);
  }
  kept_.emplace_front(id, choice, latest);
  if (kept_.size() > kKept) kept_.pop_back();
  return kept_.front();
}

}  // namespace tactus::service::http
