// Phase-contrast flow. Set 0 is the reference, and each other set encodes one direction.
#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "tools/simulate/mri/round_part.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

struct FlowSet {
  double velocity_share;  ///< of that through the plane
  // Eddy currents give static tissue this phase.
  double background_cycles;
  mri::SlicePoint background_ramp_cycles;
};

/// The directions are the slice's, the readout's and the phase encoding's, so the vessel is oblique.
constexpr FlowSet kFlowSets[] = {
    {0, 0, {}}, {1, 0.05, {0.1, -0.07}}, {0.4, -0.03, {0.06, 0.08}}, {-0.25, 0.04, {-0.09, 0.05}}};

/// Systole peaks at 1, and a little blood flows back after it.
double pulse_at(const mri::BodyState& state) {
  const double share = state.beat_rad / (2 * std::numbers::pi);
  const auto bump = [&](double from, double to) {
    return share > from && share < to ? std::pow(std::sin(std::numbers::pi * (share - from) / (to - from)), 2)
                                      : 0;
  };
  return bump(0.12, 0.56) - 0.1 * bump(0.56, 0.76);
}

double poiseuille_profile(double radius_share) { return 1 - radius_share * radius_share; }

class FlowContrast : public Contrast {
 public:
  explicit FlowContrast(const FlowOptions& options) : options_(options) {}

  mri::Anatomy anatomy() const override {
    return {.vessel_radius_fovs = options_.vessel_radius_mm / kPhantomFieldOfViewMm};
  }

  void describe(io::mrd::ScanHeader& header) const override {
    header.last_set = options_.sets - 1;
    header.sequence.user_numbers["VENC_0"] = options_.venc_cm_s;
  }

  mri::AddedPhase phase(const io::SeriesKey& series, double /*time_frames*/,
                        const mri::BodyState& state) const override {
    const FlowSet& set = kFlowSets[series.set];
    const double axis_cycles = set.velocity_share * axis_cm_s(state) / (2 * options_.venc_cm_s);
    return {set.background_cycles, set.background_ramp_cycles,
            [=](double share) { return axis_cycles * poiseuille_profile(share); }};
  }

  std::vector<TrueImage> truth(const SeenSlice& slice, int frame) const override {
    const RoundPart vessel(slice, frame);
    std::vector<TrueImage> images;
    for (int set = 1; set < options_.sets; ++set) {
      const double cm_s = kFlowSets[set].velocity_share * axis_cm_s(slice.phantom.true_state(frame));
      // Three directions are labelled by the sets that encode them.
      images.push_back({{.set = static_cast<std::uint16_t>(options_.sets > 2 ? set : 0)},
                        io::ImageKind::kVelocity,
                        vessel.draw([&](double share) { return cm_s * poiseuille_profile(share); })});
    }
    return images;
  }

  std::string truth_table(const SeenSlice& slice, int frames) const override {
    std::string table =
        "frame,time_ms,beat,vessel_x_px,vessel_y_px,vessel_radius_px,peak_velocity_cm_s,flow_ml_s,"
        "stroke_volume_ml\n";
    int beat = -1;
    double volume_ml = 0;
    for (int frame = 0; frame < frames; ++frame) {
      const mri::BodyState state = slice.phantom.true_state(frame);
      if (std::exchange(beat, state.beat) != state.beat) volume_ml = stroke_volume_ml(slice, frame);
      const RoundPart vessel(slice, frame);
      table += fmt::format("{},{:.1f},{},{:.3f},{:.3f},{:.3f},{:.3f},{:.3f},{:.3f}\n", frame,
                           frame * slice.period_ms, beat, vessel.x_px, vessel.y_px, vessel.radius_px,
                           axis_cm_s(state), flow_ml_s(slice, frame), volume_ml);
    }
    return table;
  }

 private:
  double axis_cm_s(const mri::BodyState& state) const { return options_.peak_cm_s * pulse_at(state); }

  /// The mean of a parabolic profile is half of its peak.
  double flow_ml_s(const SeenSlice& slice, double time_frames) const {
    const double radius_cm =
        RoundPart(slice, time_frames).radius_px / slice.matrix * kPhantomFieldOfViewMm / 10;
    return std::numbers::pi * radius_cm * radius_cm * axis_cm_s(slice.phantom.true_state(time_frames)) / 2;
  }

  /// Returns the net volume of the frame's beat.
  double stroke_volume_ml(const SeenSlice& slice, int frame) const {
    constexpr int kSteps = 100;
    const mri::BodyState state = slice.phantom.true_state(frame);
    const double start = frame - state.beat_frames * state.beat_rad / (2 * std::numbers::pi);
    const double step_frames = state.beat_frames / kSteps;
    double sum_ml_s = 0;
    for (int step = 0; step < kSteps; ++step)
      sum_ml_s += flow_ml_s(slice, start + (step + 0.5) * step_frames);
    return sum_ml_s * step_frames * slice.period_ms / 1000;
  }

  FlowOptions options_;
};

}  // namespace

std::shared_ptr<const Contrast> flow_contrast(const FlowOptions& options) {
  return std::make_shared<FlowContrast>(options);
}

}  // namespace tactus::tools
