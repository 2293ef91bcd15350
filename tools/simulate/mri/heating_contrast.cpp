// Temperature by the proton resonance shift.
#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "tools/simulate/mri/round_part.hpp"

namespace tactus::tools {
namespace {

constexpr double kProtonsAt2Point89TeslaHz = 123'200'000;

/// It is 0 for ten frames, rises to 1 within thirty, and falls until the cycle ends.
double heating_at(double time_frames) {
  constexpr double kStart = 10;
  constexpr double kPeak = 40;
  constexpr double kEnd = HeatingOptions::kCycleFrames;
  const double time = std::fmod(time_frames, kEnd);
  if (time < kStart) return 0;
  const double share = time < kPeak ? (time - kStart) / (kPeak - kStart) : (kEnd - time) / (kEnd - kPeak);
  return std::pow(std::sin(std::numbers::pi / 2 * share), 2);
}

/// A Gaussian with a deviation of 9 mm, which has faded at the target's border.
double hot_spot_profile(double radius_share) { return std::exp(-4.5 * radius_share * radius_share); }

class HeatingContrast : public Contrast {
 public:
  explicit HeatingContrast(const HeatingOptions& options) : options_(options) {}

  mri::Anatomy anatomy() const override { return {.has_target = true}; }

  void describe(io::mrd::ScanHeader& header) const override {
    header.sequence.echo_times_ms = {options_.echo_time_ms};
    header.sequence.resonance_frequency_hz = kProtonsAt2Point89TeslaHz;
    *header.repetition_time_ms += options_.echo_time_ms;
  }

  mri::AddedPhase phase(const io::SeriesKey& /*series*/, double time_frames,
                        const mri::BodyState& /*state*/) const override {
    constexpr double kShiftPerK = -0.01e-6;
    // The drift levels off, so that a long scan keeps its echo in the centre of k-space.
    constexpr double kDriftHz = 25;
    constexpr mri::SlicePoint kDriftRampHz(25, -18);
    constexpr double kDriftFrames = 200;
    const double echo_time_s = options_.echo_time_ms / 1000;
    const double drift_s = -std::expm1(-time_frames / kDriftFrames) * echo_time_s;
    const double centre_cycles = kShiftPerK * kProtonsAt2Point89TeslaHz * echo_time_s * centre_k(time_frames);
    return {kDriftHz * drift_s, kDriftRampHz * drift_s,
            [=](double share) { return centre_cycles * hot_spot_profile(share); }};
  }

  std::vector<TrueImage> truth(const SeenSlice& slice, int frame) const override {
    const double kelvin = centre_k(frame);
    return {{{}, io::ImageKind::kTemperatureChange, RoundPart(slice, frame).draw([&](double share) {
               return kelvin * hot_spot_profile(share);
             })}};
  }

  std::string truth_table(const SeenSlice& slice, int frames) const override {
    std::string table = "frame,time_ms,hottest_x_px,hottest_y_px,hottest_kelvin\n";
    for (int frame = 0; frame < frames; ++frame) {
      const RoundPart target(slice, frame);
      table += fmt::format("{},{:.1f},{:.3f},{:.3f},{:.3f}\n", frame, frame * slice.period_ms, target.x_px,
                           target.y_px, centre_k(frame));
    }
    return table;
  }

 private:
  double centre_k(double time_frames) const { return options_.peak_k * heating_at(time_frames); }

  HeatingOptions options_;
};

}  // namespace

std::shared_ptr<const Contrast> heating_contrast(const HeatingOptions& options) {
  return std::make_shared<HeatingContrast>(options);
}

}  // namespace tactus::tools
