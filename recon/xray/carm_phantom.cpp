#include "recon/xray/carm_phantom.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/math/pixel_math.hpp"

namespace tactus::xray {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;
constexpr float kOpenBeamCounts = 8000;
enum Fault : std::uint8_t { kSound, kDead, kHot };

/// Random numbers that depend on their place alone (SplitMix64), so threads may draw them in any order.
class Dice {
 public:
  Dice(std::uint32_t seed, std::uint64_t purpose, int place)
      : state_(mix(mix(seed + (purpose << 32)) + place)) {}

  float uniform() { return static_cast<float>(mix(++state_) >> 40) * 0x1p-24F; }
  float normal() {
    const float radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * kPi * uniform());
  }

 private:
  static std::uint64_t mix(std::uint64_t value) {
    value *= 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
  }

  std::uint64_t state_;
};

/// Falls from 1 inside to 0 outside, over `softness` to either side.
float inside(float distance, float softness) {
  const float t = std::clamp(0.5F - 0.5F * distance / softness, 0.0F, 1.0F);
  return t * t * (3 - 2 * t);
}

/// The distance from the nearest of stripes one `period` apart.
float from_stripe(float position, float period) {
  return std::abs(position - period * std::round(position / period));
}

/// The attenuation at (u, v), in sides of the image from its middle.
float anatomy(float u, float v, float softness) {
  const float heart = std::max(1 - squared((u - 0.12F) / 0.3F) - squared((v - 0.05F) / 0.27F), 0.0F);
  const float spine = inside(std::abs(u + 0.17F) - 0.07F, softness) *
                      (0.3F + 0.25F * inside(from_stripe(v, 0.14F) - 0.055F, softness));
  const float ribs = inside(from_stripe(v - 0.9F * squared(u + 0.17F), 0.17F) - 0.022F, softness);
  const float diaphragm = inside(0.3F + 0.6F * squared(u - 0.1F) - v, 0.03F);
  return 0.9F + 0.55F * heart + spine + 0.14F * ribs + 0.45F * diaphragm;
}

/// Calls paint(pixel, distance) for the pixels within `radius` of a point.
template <class Paint>
void paint_disc(Extent matrix, float x, float y, float radius, const Paint& paint) {
  for (int row = std::max(y - radius, 0.0F); row <= y + radius && row < matrix.height; ++row) {
    for (int column = std::max(x - radius, 0.0F); column <= x + radius && column < matrix.width; ++column) {
      const float distance = std::sqrt(squared(column - x) + squared(row - y));
      if (distance < radius) paint(row * matrix.width + column, distance);
    }
  }
}

}  // namespace

CarmPhantom::CarmPhantom(const CarmOptions& options) : options_(options) {
  for (auto* map : {&gains_, &offsets_, &offsets_per_kelvin_, &trapped_, &lumen_, &path_})
    map->resize(options.matrix.area());
  build_panel();
  grow_artery(0.42F, 0.08F, 1.2F, 0.012F, 0.85F, 0, 0);
}

void CarmPhantom::build_panel() {
  const int width = options_.matrix.width;
  const int height = options_.matrix.height;
  defects_.resize(width * height);
#pragma omp parallel for
  for (int pixel = 0; pixel < width * height; ++pixel) {
    Dice dice(options_.seed, 0, pixel);
    const int amplifier = pixel % width / 128;
    gains_[pixel] = kOpenBeamCounts * (1 + 0.05F * dice.normal() + 0.04F * (amplifier % 3 - 1));
    offsets_[pixel] = 500 + 30 * dice.normal() + 60 * (amplifier % 2);
    offsets_per_kelvin_[pixel] = 20 + 5 * dice.normal();
    if (dice.uniform() < options_.defect_share / 2) defects_[pixel] = dice.uniform() < 0.75F ? kDead : kHot;
  }
  Dice dice(options_.seed, 1, 0);
  const auto inner = [&](int side) { return static_cast<int>((0.15F + 0.7F * dice.uniform()) * side); };
  const int lines = std::ceil(options_.defect_share / 2 * width * height / (width + height));
  for (int line = 0; line < lines; ++line) {
    std::fill_n(defects_.begin() + inner(height) * width, width, kDead);
    for (int pixel = inner(width); pixel < width * height; pixel += width) defects_[pixel] = kDead;
    const int x = inner(width);
    paint_disc(options_.matrix, x, inner(height), 2.5F, [&](int pixel, float) { defects_[pixel] = kDead; });
  }
}

/// Lengths are in sides of the image. The wire follows the first generation.
void CarmPhantom::grow_artery(float x, float y, float angle, float radius, float length, float start,
                              int generation) {
  const auto [width, height] = options_.matrix;
  const float side = std::min(width, height);
  const int steps = 2 * length * side;
  const int branches = std::max(4 - 2 * generation, 0);
  for (int step = 0, branch = 1; step < steps; ++step) {
    const float along = static_cast<float>(step) / steps;
    const float heading = angle + 0.55F * std::sin(9 * along * length + 2 * generation);
    x += 0.5F * std::cos(heading) / width;
    y += 0.5F * std::sin(heading) / height;
    const float stenosis = generation == 0 ? 1 - 0.5F * std::exp(-squared((along - 0.5F) / 0.03F)) : 1;
    const float radius_px = radius * side * (1 - 0.6F * along) * stenosis + 0.5F;
    paint_disc(options_.matrix, x * width, y * height, radius_px, [&](int pixel, float distance) {
      const float thickness = 2 * std::sqrt(squared(radius_px) - squared(distance)) / side;
      if (thickness <= lumen_[pixel]) return;
      lumen_[pixel] = thickness;
      path_[pixel] = start + along * length;
    });
    if (generation == 0) wire_.emplace_back(x * width, y * height);
    if (branch <= branches && along >= branch / (branches + 1.0F)) {
      grow_artery(x, y, heading + (branch++ % 2 == 0 ? 0.9F : -0.9F), 0.6F * radius * (1 - 0.5F * along),
                  0.42F * length, start + along * length, generation + 1);
    }
  }
}

float CarmPhantom::shift_px(int frame) const {
  constexpr float kFramesOfBreath = 60;
  return options_.motion_px * squared(std::sin(kPi * std::max(frame - kInjectionFrame, 0) / kFramesOfBreath));
}

std::vector<float> CarmPhantom::truth(int frame) const {
  const int width = options_.matrix.width;
  const int height = options_.matrix.height;
  std::vector<float> image(width * height);

  // The wire goes in and out, and whips sideways as it does.
  const float wire_radius = std::max(1.0F, width / 1024.0F) + 0.5F;
  const int inserted = wire_.size() * (0.55F - 0.4F * std::cos(frame * kPi / 50));
  for (int point = 0; point < inserted; ++point) {
    const float sway = 0.003F * width * std::sin(frame * 0.9F + 12.0F * point / wire_.size());
    paint_disc(options_.matrix, wire_[point].first + sway, wire_[point].second, wire_radius,
               [&](int pixel, float distance) {
                 image[pixel] = std::max(image[pixel], 0.4F * std::min(wire_radius - distance, 1.0F));
               });
  }

  const float shift = shift_px(frame);
  const float bolus_front = 0.11F * (frame - kInjectionFrame);
  const float softness = std::max(0.004F, 2.0F / width);
#pragma omp parallel for
  for (int pixel = 0; pixel < width * height; ++pixel) {
    const int row = pixel / width;
    const float u = static_cast<float>(pixel % width) / width - 0.5F;
    const float v = static_cast<float>(row) / height - 0.5F;
    const float agent = options_.contrast * inside(std::abs(bolus_front - path_[pixel] - 0.7F) - 0.6F, 0.1F);
    const float attenuation = anatomy(u - shift / width, v - shift / 2 / height, softness) +
                              28 * agent * lumen_[pixel] + image[pixel];
    const float open =
        inside(std::max({std::abs(u), std::abs(v), 0.62F * (std::abs(u) + std::abs(v))}) - 0.45F, softness);
    image[pixel] = std::lerp(0.0005F, std::exp(-attenuation), open);
  }
  return image;
}

std::vector<std::uint16_t> CarmPhantom::dark(float temperature_c) {
  return read_out(std::vector<float>(gains_.size(), 0), temperature_c, 0);
}

std::vector<std::uint16_t> CarmPhantom::flat() {
  return read_out(std::vector<float>(gains_.size(), 1), kStartTemperatureC, 0);
}

std::vector<std::uint16_t> CarmPhantom::image(int frame) {
  return read_out(truth(frame), temperature_c(frame), options_.lag_share);
}

std::vector<std::uint16_t> CarmPhantom::read_out(const std::vector<float>& transmission, float temperature_c,
                                                 float lag_share) {
  constexpr float kReadNoiseCounts = 3;
  const float release = 1 - std::exp(-1 / kLagFrames);
  const std::uint64_t purpose = 2 + readouts_++;
  std::vector<std::uint16_t> counts(gains_.size());
#pragma omp parallel for
  for (int pixel = 0; pixel < options_.matrix.area(); ++pixel) {
    Dice dice(options_.seed, purpose, pixel);
    const float signal = std::lerp(transmission[pixel], trapped_[pixel], lag_share);
    if (lag_share > 0) trapped_[pixel] += release * (transmission[pixel] - trapped_[pixel]);
    const float gain = defects_[pixel] == kDead ? 0 : gains_[pixel];
    const float noise = std::sqrt(squared(gain) * signal / options_.photons + squared(kReadNoiseCounts));
    const float offset = offsets_[pixel] + offsets_per_kelvin_[pixel] * (temperature_c - kStartTemperatureC);
    const float count = defects_[pixel] == kHot ? kFullScale : gain * signal + offset + noise * dice.normal();
    counts[pixel] = static_cast<std::uint16_t>(std::lround(std::clamp(count, 0.0F, kFullScale)));
  }
  return counts;
}

}  // namespace tactus::xray
