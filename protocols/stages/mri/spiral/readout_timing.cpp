#include "protocols/stages/mri/spiral/readout_timing.hpp"

#include <cmath>

#include "io/fail.hpp"

namespace tactus::protocols {
namespace {

constexpr double kShortestDwellUs = 0.05;
constexpr double kLongestDwellUs = 1000;

float distance_in_kspace(KPoint a, KPoint b) { return std::hypot(a.x - b.x, a.y - b.y); }

std::span<const KPoint> existing_positions(const Kspace& frame, int readout) {
  std::span<const KPoint> path(&frame.position(readout, 0), frame.samples_per_readout);
  while (!path.empty() && std::isnan(path.back().x)) path = path.first(path.size() - 1);
  return path;
}

/// Whether it is straight and passes far from the centre, as a line of EPI does.
bool is_outer_line(std::span<const KPoint> path) {
  constexpr float kLeastMiss = 4;  // in cycles per field of view
  float length = 0;
  for (std::size_t index = 1; index < path.size(); ++index)
    length += distance_in_kspace(path[index - 1], path[index]);
  const KPoint from = path.front();
  const KPoint to = path.back();
  const float chord = distance_in_kspace(from, to);
  return length < 1.05F * chord && std::abs(from.x * to.y - from.y * to.x) > kLeastMiss * chord;
}

/// Whether a path begins where the next sample of the one before would lie.
bool goes_on_from(std::span<const KPoint> before, std::span<const KPoint> path) {
  const KPoint last = before.back();
  const KPoint earlier = before[before.size() - 2];
  return distance_in_kspace(last, {0, 0}) > 2 &&
         distance_in_kspace(path.front(), {2 * last.x - earlier.x, 2 * last.y - earlier.y}) <
             0.5F * distance_in_kspace(earlier, last);
}

/// A readout that is one part of an echo train does not tell how long ago the train began.
void refuse_parts_of_trains(const Kspace& frame, const char* setting) {
  std::span<const KPoint> before;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const std::span<const KPoint> path = existing_positions(frame, readout);
    if (path.size() < 2) continue;
    if (is_outer_line(path))
      io::fail("{0} is for spirals and spokes, but the readouts are lines, as in EPI; set {0}=none", setting);
    if (!before.empty() && goes_on_from(before, path))
      io::fail("{} needs each spiral in one readout, but these come in pieces; join them first", setting);
    before = path;
  }
}

}  // namespace

Setting dwell_time_setting() {
  return Setting::number("dwell_time_us", "auto", Numbers{kShortestDwellUs, kLongestDwellUs}.in("µs"),
                         "The samples are this far apart. With auto, the readouts tell it.");
}

ReadoutTiming::ReadoutTiming(const StageContext& context, const char* setting)
    : stated_dwell_us_(context.first_encoding().dwell_time_us),
      discarded_samples_(context.first_encoding().discarded_samples) {
  if (context.scan.cartesian)
    io::fail("{0} is for spirals and spokes, but the scan is Cartesian or EPI; set {0}=none", setting);
  refuse_parts_of_trains(context.first_kspace(), setting);
  if (std::isnan(stated_dwell_us_)) {
    io::fail(
        "{} needs one timing for a frame's readouts, but these are reversed, or differ in their dwell time "
        "or discarded samples; store them as they were measured, with a trajectory",
        setting);
  }
  const double dwell_us = context.settings.number("dwell_time_us").value_or(stated_dwell_us_);
  if (dwell_us < kShortestDwellUs || dwell_us > kLongestDwellUs)
    io::fail("{} needs the dwell time, but the scan states none that can be true; set dwell_time_us",
             setting);
  times_ = {.samples = std::get<DeviceKspace>(context.input).samples_per_readout,
            .first_s = 1e-6 * dwell_us * discarded_samples_,
            .dwell_s = 1e-6 * dwell_us};
}

}  // namespace tactus::protocols
