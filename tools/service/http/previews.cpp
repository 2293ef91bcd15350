#include "tools/service/http/previews.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

#include "io/image_kinds.hpp"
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

/// Clamps a quantity to a multiple of its full scale, since a dose spans more than 16 bits can. Returns a
/// range that keeps the grey 0 for pixels without a value.
io::Window clamp_quantity(ScanImage& image) {
  constexpr float kFullScales = 16;
  constexpr float kSteps = UINT16_MAX - 1;
  const io::Window window = image.window();
  const io::Window kept{kFullScales * window.black, kFullScales * window.white};
  for (float& value : image.values) value = std::clamp(value, kept.black, kept.white);
  return {kept.black - kept.width() / kSteps, kept.white};
}

/// The anatomy under a quantity is the first output of its series that is a magnitude of the same size.
std::string anatomy_under(const ScanImage& image, const LiveState& live, ScanId id, ImageChoice choice) {
  for (choice.output = 0;; ++choice.output) {
    const std::optional<LatestImage> other = live.latest_image(id, choice);
    if (!other || !other->message) return {};
    const ScanImage anatomy = decode_image(*other->message, kLongestSide);
    if (anatomy.kind != io::ImageKind::kMagnitude || anatomy.matrix != image.matrix) continue;
    const auto greys = anatomy.greys<std::uint8_t>(anatomy.window());
    return {greys.begin(), greys.end()};
  }
}

}  // namespace

Previews::Preview::Preview(ScanId id, const ImageChoice& chosen, LatestImage latest, const LiveState& live)
    : scan(id), choice(chosen), frame(latest.frame) {
  ScanImage image = decode_image(*latest.message, kLongestSide);
  const io::Quantity* quantity = io::quantity_of(image.kind);
  const io::Window range = quantity != nullptr ? clamp_quantity(image) : range_of(image);
  const auto greys = image.greys<std::uint16_t>(range);
  // An output of another size than the first shares neither its field of view nor its contours.
  const Extent matrix = image.full_matrix;
  const bool is_resized = latest.first_matrix.area() > 0 && matrix != latest.first_matrix;
  const io::Window window = image.window();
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
  if (const auto& pose = latest.pose) {
    const Json facts{{"trust", pose->trust_name()},
                     {"age_ms", std::isfinite(pose->age_ms) ? Json(std::round(pose->age_ms)) : Json()}};
    reply.headers.emplace("Tactus-Pose", facts.dump());
  }
  if (const Json walls = describe_walls(latest); !walls.is_null())
    reply.headers.emplace("Tactus-Walls", walls.dump());
  if (quantity != nullptr) {
    anatomy = anatomy_under(image, live, id, choice);
    const Json facts{{"name", quantity->name},
                     {"units", quantity->units},
                     {"signed", quantity->is_signed},
                     {"anatomy", !anatomy.empty()}};
    reply.headers.emplace("Tactus-Quantity", facts.dump());
  }
  if (is_resized) latest.rows.clear();
  Json described = describe_contours(latest);
  described["applies"] = !is_resized && !image.is_tiled;
  contours = format_json(described);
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
  // Contours come with their pixels, or a page would draw them on another frame. They can outgrow a header.
  Reply reply = preview.reply;
  if (query_number(request, "anatomy") == 1U) reply.body += preview.anatomy;
  cost = std::max(cost, sched::from_ms(static_cast<double>(reply.body.size()) / kBytesPerMs));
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
  kept_.emplace_front(id, choice, latest, live_);
  if (kept_.size() > kKept) kept_.pop_back();
  return kept_.front();
}

}  // namespace tactus::service::http
