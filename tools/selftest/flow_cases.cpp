// Velocities and a vessel's flow are checked against the formulas that drew them.
#include <algorithm>

#include "recon/flow/velocity_map.hpp"
#include "recon/flow/vessel_tracker.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

constexpr Extent kFlowImage{75, 53};
constexpr float kVencCmS = 100;

/// Four sets of a disc with steep background phases. Its vessel speeds up to 1.5 times the VENC.
double velocity_map(Stream& stream, bool is_balanced) {
  constexpr int kFrames = 8;
  constexpr double kShares[] = {1, -0.4, 0.5};
  const int pixels = kFlowImage.area();
  const Buffer<Complex> images(stream, 4 * pixels);
  flow::VelocityMap map(stream, kFlowImage,
                        tabulate(4, [&](int set) -> const Complex* { return images.data() + set * pixels; }),
                        {.venc_cm_s = {kVencCmS, kVencCmS, kVencCmS},
                         .is_balanced = is_balanced,
                         .has_concomitant_phases = true});
  const flow::Quadratic bowl{0.1F, 0.01F, 0, 2e-4F, -1e-4F, 3e-4F};
  map.set_concomitant_phases({{bowl, bowl, bowl}});
  const auto velocity = [&](int direction, int x, int y, int frame) {
    return 1.5 * kVencCmS * kShares[direction] * frame / kFrames *
           std::max(1 - std::pow(std::hypot(x - 30, y - 20) / 6, 2), 0.0);
  };
  const auto is_tissue = [](int x, int y) { return std::hypot(x - 36, y - 26) < 25; };
  Random random;
  double error = 0;
  for (int frame = 0; frame <= kFrames; ++frame) {
    const std::vector<Complex> sets = tabulate(4 * pixels, [&](int i) {
      const int set = i / pixels;
      const int x = i % kFlowImage.width;
      const int y = i % pixels / kFlowImage.width;
      if (!is_tissue(x, y)) return Complex{random.real(), random.real()} * 0.02F;
      double turns = 0.01 * x;
      if (set == 0) return single(wave(turns));
      turns +=
          set * (0.3 + 0.013 * x - 0.009 * y) - (0.1 + 0.01 * x + 1e-4 * (2 * x * x - x * y + 3 * y * y));
      for (int direction = 0; direction < 3; ++direction) {
        if (is_balanced ? direction != 3 - set : direction == set - 1)
          turns += velocity(direction, x, y, frame) / kVencCmS / 2 * (is_balanced ? 0.7 : 1);
      }
      return single(wave(turns));
    });
    stream.copy(images.data(), sets.data(), images.bytes());
    map.run();
    const std::vector<float> found = download(stream, map.velocities(), 3 * pixels);
    for (int i = 0; i < 3 * pixels; ++i) {
      const int x = i % kFlowImage.width;
      const int y = i % pixels / kFlowImage.width;
      const double expected = velocity(i / pixels, x, y, frame) * (is_balanced ? 0.7 : 1);
      if (is_tissue(x, y)) error = worse(error, std::abs(found[i] - expected) / kVencCmS);
    }
  }
  return error;
}

/// Returns the worst relative error in a bright vessel that moves, and whose profile is a parabola.
double vessel_flow(Stream& stream, bool has_trigger) {
  constexpr int kFiner = 4;
  constexpr double kRadius = 4.5;
  constexpr double kPeakCmS = 60;
  constexpr double kBeatS = 0.6;
  constexpr float kPeriodS = 0.04F;
  constexpr float kPixelMm2 = 4;
  const Buffer<Complex> image(stream, kFlowImage.area());
  const Buffer<float> velocity(stream, kFlowImage.area());
  flow::VesselTracker tracker(
      stream, {kFlowImage, image.data(), velocity.data(), std::numbers::pi_v<float> / kVencCmS},
      {.pixel_area_mm2 = kPixelMm2});
  const double peak_ml_per_s = kPeakCmS / 2 * std::numbers::pi * kRadius * kRadius * kPixelMm2 / 100;
  double error = 0;
  flow::VesselRow row{};
  for (int frame = 0; frame < 40; ++frame) {
    const double time_s = frame * kPeriodS;
    const double trigger_s = kBeatS * std::floor((time_s - 0.1) / kBeatS) + 0.1;
    const double pulse =
        std::pow(std::sin(std::numbers::pi * std::min(2 * (time_s - trigger_s) / kBeatS, 1.0)), 2);
    const Exact centre = Exact(40, 22) + 3.0 * wave(time_s / 2);
    std::vector<Complex> reference(kFlowImage.area(), {1, 0});
    std::vector<float> velocities(kFlowImage.area());
    for (int i = 0; i < kFlowImage.area(); ++i) {
      const int line = i / kFlowImage.width;
      const Exact away = Exact(i % kFlowImage.width, line) - centre;
      if (std::abs(away) > kRadius + 1) continue;
      const auto mean_of = [&](double cm_s) {
        return sum_over({kFiner, kFiner}, [&](int x, int y) {
          const double square = std::norm((away + Exact(x - 1.5, y - 1.5) / (1.0 * kFiner)) / kRadius);
          return (square < 1 ? 2.0 * wave(cm_s * (1 - square) / kVencCmS / 2) : 1) / (1.0 * kFiner * kFiner);
        });
      };
      reference[i] = single(mean_of(0));
      velocities[i] = static_cast<float>(std::arg(mean_of(kPeakCmS * pulse)) / std::numbers::pi * kVencCmS);
    }
    stream.copy(image.data(), reference.data(), image.bytes());
    stream.copy(velocity.data(), velocities.data(), velocity.bytes());
    tracker.set_times({time_s, has_trigger ? trigger_s : NAN, kPeriodS});
    tracker.run(flow::Pixel{45, 21});
    row = download(stream, tracker.row(), 1).front();
    error = worse(error, std::abs(row.flow_ml_per_s / peak_ml_per_s - pulse));
    error = worse(error, std::abs(row.peak_velocity_cm_per_s / kPeakCmS - pulse));
    const flow::Pixel& right = row.points[0];
    const flow::Pixel& left = row.points[flow::VesselRow::kPoints / 2];
    error = worse(error, std::abs(Exact(left.x + right.x, left.y + right.y) / 2.0 - centre) / kRadius);
  }
  error = worse(error, std::abs(row.stroke_volume_ml / (peak_ml_per_s * kBeatS / 4) - 1));
  return worse(error, std::abs(row.beats - 2));
}

/// Only its flow shows this vessel, which jumps in the diastole of the second whole beat. That beat must
/// not count. Returns the worst relative error of the others.
double jumping_vessel(Stream& stream) {
  constexpr double kRadius = 4;
  constexpr int kBeatFrames = 15;
  constexpr float kPeriodS = 0.04F;
  const Buffer<Complex> image(stream, std::vector<Complex>(kFlowImage.area(), {1, 0}));
  const Buffer<float> velocity(stream, kFlowImage.area());
  flow::VesselTracker tracker(
      stream, {kFlowImage, image.data(), velocity.data(), std::numbers::pi_v<float> / kVencCmS},
      {.pixel_area_mm2 = 100});
  const auto share = [&](int i, int shift) {
    const auto [y, x] = std::div(i, kFlowImage.width);
    return std::clamp(kRadius + 0.5 - std::abs(Exact(x - 40 - shift, y - 22)), 0.0, 1.0);
  };
  const auto cm_s = [&](int frame) {
    return kVencCmS *
           (0.12 + 0.7 * std::pow(std::sin(std::numbers::pi * std::min(frame % kBeatFrames / 7.0, 1.0)), 2));
  };
  const double volume_ml = sum_over(kFlowImage.area(), [&](int i) { return share(i, 0); }) *
                           sum_over(kBeatFrames, cm_s) * kPeriodS;
  double error = 0;
  flow::VesselRow row{};
  for (int frame = 10; frame < 5 * kBeatFrames + 5; ++frame) {
    const int shift = frame < 2 * kBeatFrames + 9 ? 0 : 6;
    const std::vector<float> velocities =
        tabulate(kFlowImage.area(), [&](int i) { return static_cast<float>(share(i, shift) * cm_s(frame)); });
    stream.copy(velocity.data(), velocities.data(), velocity.bytes());
    tracker.set_times({frame * kPeriodS, (frame - frame % kBeatFrames) * kPeriodS, kPeriodS});
    tracker.run(flow::Pixel{40, 22});
    row = download(stream, tracker.row(), 1).front();
    if (row.beats > 0) error = worse(error, std::abs(row.stroke_volume_ml / volume_ml - 1));
  }
  return worse(error, row.beats >= 2 ? 0 : 1);
}

}  // namespace

SelftestCases flow_cases() {
  return {{"velocity, simple", 2e-3, velocity_map, false},
          {"velocity, balanced", 2e-3, velocity_map, true},
          {"vessel, with triggers", 3e-2, vessel_flow, true},
          {"vessel, without triggers", 3e-2, vessel_flow, false},
          {"vessel that jumps", 3e-2, jumping_vessel}};
}

}  // namespace tactus::tools
