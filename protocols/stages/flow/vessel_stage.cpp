// The stage that measures the flow in a marked vessel; see docs/methods/flow.md.
#include <fmt/core.h>

#include <numbers>

#include "io/fail.hpp"
#include "io/mrd/flow_parameters.hpp"
#include "protocols/model/point_setting.hpp"
#include "protocols/pipeline/stage.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/flow/vessel_tracker.hpp"

namespace tactus::protocols {
namespace {

/// Names the floats of a VesselRow.
std::vector<std::string> vessel_columns() {
  std::vector<std::string> names{"found",
                                 "flow_ml_per_s",
                                 "peak_velocity_cm_per_s",
                                 "stroke_volume_ml",
                                 "beat_volume_ml",
                                 "beat_duration_ms",
                                 "beats",
                                 "area_mm2",
                                 "quality"};
  for (int point = 0; point < flow::VesselRow::kPoints; ++point) {
    for (const char* axis : {"x", "y"}) names.push_back(fmt::format("vessel_{}_{}_px", point, axis));
  }
  return names;
}

flow::VesselImage vessel_image(const StageContext& context) {
  const auto& velocity = std::get<OutputImage>(context.input);
  const Entry& name = context.further_input("image");
  const NamedArray image = context.ports.array(name.text);
  if (velocity.kind != io::ImageKind::kVelocity)
    context.references.front().name.refuse("the stage '{}' needs the output of a velocity stage",
                                           context.name);
  if (image.type != ElementType::kComplex || Extent{image.shape[0], image.shape[1]} != velocity.matrix)
    name.refuse("'{}' is {}, and not the complex image of these velocities", name.text, describe(image));
  return {velocity.matrix, static_cast<const Complex*>(image.data),
          static_cast<const float*>(velocity.pixels), std::numbers::pi_v<float> / velocity.full_scale};
}

class VesselStage final : public Stage {
 public:
  explicit VesselStage(const StageContext& context)
      : Stage(context),
        plane_(context.first_encoding().plane),
        is_cine_(context.scan.is_segmented_cine),
        period_ms_(context.settings.number("period_ms").value_or(NAN)),
        mark_(mark_in(context.settings)),
        options_(options(context)),
        tracker_(stream_, vessel_image(context), options_) {
    const Extent matrix = std::get<OutputImage>(context.input).matrix;
    if (mark_ && (mark_->x > matrix.width - 0.5 || mark_->y > matrix.height - 0.5)) {
      io::fail<UsageError>("vessel={} lies outside the image of {} x {} pixels",
                           context.settings.text("vessel"), matrix.width, matrix.height);
    }
    add_step("vessel", [this] { tracker_.run(mark_); });
    const std::vector<std::string> columns = vessel_columns();
    output_ = NamedArray{{ElementType::kFloat,
                          {static_cast<int>(columns.size()), 1, 1},
                          const_cast<flow::VesselRow*>(tracker_.row())},
                         columns};
  }

  void retune(const Settings& settings) override { mark_ = mark_in(settings); }

  void begin_image(const io::FrameLabel& label) override {
    if (!mark_) return;
    const double duration_s = label.period_ms.value_or(period_ms_) / 1000;
    // The phases of a segmented cine are one beat, whenever they were measured.
    const double trigger_ms = label.trigger_ms.value_or(is_cine_ ? 0 : NAN);
    const double start_s = (is_cine_ ? trigger_ms : label.time_ms.value_or(NAN)) / 1000;
    has_times_ = std::isfinite(duration_s);
    tracker_.set_times(
        {start_s + duration_s / 2, start_s - trigger_ms / 1000, static_cast<float>(duration_s)});
  }

  std::any leave() override { return Left{plane_, tracker_.state()}; }

  void resume(const std::any& left) override {
    const auto& [plane, state] = std::any_cast<const Left&>(left);
    if (plane.index == plane_.index && plane.serial == plane_.serial) tracker_.restore(state);
  }

  void report(Findings& findings) const override {
    if (!mark_) return;
    const flow::VesselState state = tracker_.state();
    findings["vessel_set"] = state.direction + 1;
    findings["beats"] = state.meter.beats();
    findings["vessel_is_mistakable"] = state.is_mistakable;
    findings["vessel_has_flow"] = std::isfinite(options_.pixel_area_mm2);
    findings["vessel_has_times"] = has_times_;
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    if (!finding_or(findings, "vessel_has_flow", true)) {
      return {
          "the vessel's flow needs a direction through the plane and the pixel size, and the header lacks "
          "one "
          "of them; through_plane_set and pixel_size_mm state them"};
    }
    if (!finding_or(findings, "vessel_has_times", true))
      return {"the frames have no times, so the vessel has no volumes; set period_ms"};
    if (finding_or(findings, "vessel_is_mistakable", false))
      return {
          "the vessel moved unseen, and could not be told from one beside it; set vessel to its new place"};
    return {};
  }

 private:
  struct Left {
    io::PlaneId plane;
    flow::VesselState state;
  };

  static std::optional<flow::Pixel> mark_in(const Settings& settings) {
    const std::vector<double> point = settings.numbers("vessel");
    if (point.empty()) return std::nullopt;
    return flow::Pixel{static_cast<float>(point[0]), static_cast<float>(point[1])};
  }

  static flow::VesselOptions options(const StageContext& context) {
    const auto& velocity = std::get<OutputImage>(context.input);
    flow::VesselOptions options{.directions = velocity.images};
    int in_plane = 0;
    for (int direction = options.directions - 1; direction >= 0; --direction) {
      const std::optional<bool> is_through = io::mrd::is_through_plane(context.scan.sequence, direction);
      if (is_through.value_or(false)) options.through_plane = direction;
      if (!is_through.value_or(true)) ++in_plane;
    }
    if (const auto set = context.settings.number("through_plane_set")) {
      if (*set > options.directions)
        io::fail<UsageError>("through_plane_set is {}, but this scan's last set is {}", *set,
                             options.directions);
      options.through_plane = static_cast<int>(*set) - 1;
    }
    std::vector<double> size_mm = context.settings.numbers("pixel_size_mm");
    const std::array<float, 3>& view_mm = context.scan.field_of_view_mm;
    if (size_mm.empty()) size_mm = {view_mm[0] / velocity.matrix.width, view_mm[1] / velocity.matrix.height};
    if ((options.through_plane || in_plane < options.directions) && size_mm[0] * size_mm[1] > 0)
      options.pixel_area_mm2 = static_cast<float>(size_mm[0] * size_mm[1]);
    return options;
  }

  io::PlaneId plane_;
  bool is_cine_;
  double period_ms_;
  bool has_times_ = true;
  std::optional<flow::Pixel> mark_;
  flow::VesselOptions options_;
  flow::VesselTracker tracker_;
};

}  // namespace

StageKind vessel_stage() {
  return {
      .name = "vessel",
      .summary =
          "It tracks the vessel at a point, and measures its flow, its peak velocity and each beat's volume.",
      .input = PortType::kOutputImage,
      .output = PortType::kArray,
      .create = create_stage<VesselStage>,
      .settings =
          {point_setting("vessel", "The vessel at this column and row is tracked and measured.").live(),
           Setting::number("through_plane_set", "auto", Numbers::integers(1, flow::kMostDirections),
                           "The velocity of this set gives the flow. With auto, the header tells it, or "
                           "else it is the set with the most flow at the point."),
           Setting::number("pixel_size_mm", "auto", Numbers{1e-4, 100}.list(2).in("mm"),
                           "A pixel has this width and height. With auto, the header tells them."),
           Setting::number("period_ms", "auto", Numbers{0.001, 1e6}.in("ms"),
                           "Volumes take frames to be this far apart if the scan has no times.")},
      .further_inputs = {"image"},
      .target = Target{.noun = "vessel",
                       .advice = "the setting vessel has to be a column and a row inside one",
                       .columns = vessel_columns()},
      .notes_on = VesselStage::notes_on};
}

}  // namespace tactus::protocols
