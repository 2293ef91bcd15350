// The stage that turns a frame's sets into velocities; see docs/methods/flow.md.
#include <fmt/format.h>

#include <utility>

#include "io/fail.hpp"
#include "io/mrd/flow_parameters.hpp"
#include "protocols/pipeline/stage.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/flow/concomitant_fields.hpp"
#include "recon/flow/velocity_map.hpp"

namespace tactus::protocols {
namespace {

/// Some sequences count their flow encodings as contrasts. Only equal echo times tell those from echoes.
void check_echoes(const io::KspaceFrame& frame, const io::SequenceParameters& sequence) {
  const io::SeriesKey& first = frame.label.series;
  const std::vector<double>& times_ms = sequence.echo_times_ms;
  for (const io::KspaceFrame& encoding : frame.further_encodings) {
    const io::SeriesKey& key = encoding.label.series;
    if (key.contrast == first.contrast) continue;
    if (key.set == first.set && key.contrast < times_ms.size() && times_ms[first.contrast] > 0 &&
        times_ms[key.contrast] == times_ms[first.contrast])
      continue;
    io::fail(
        "flow needs sets of one echo, but this scan has several echoes, whose phases differ without any "
        "flow; "
        "if its contrasts are flow encodings, the header has to state the same TE for each");
  }
}

std::vector<const Complex*> images_of_sets(const StageContext& context) {
  check_echoes(std::get<io::KspaceFrame>(context.first_frame), context.scan.sequence);
  const auto sets = std::ssize(context.ports_of_encodings);
  if (sets < 2 || sets > flow::kMostDirections + 1) {
    io::fail(
        "flow needs 2 to 4 sets, a reference and one for each direction, but this scan's first frame has {}",
        sets);
  }
  std::vector<const Complex*> images;
  for (const PortTable& ports : context.ports_of_encodings) {
    const Port port = ports.as(context.references.front().name, PortType::kComplexImage);
    images.push_back(std::get<ComplexImage>(port).pixels.data);
  }
  return images;
}

std::vector<double> vencs_cm_s(const StageContext& context, int directions) {
  std::vector<double> vencs = context.settings.numbers("venc_cm_s");
  if (vencs.size() == 1) return std::vector(directions, vencs.front());
  if (!vencs.empty() && std::ssize(vencs) != directions) {
    io::fail<UsageError>("venc_cm_s has {} numbers, but this scan's {} sets need 1 or {}", vencs.size(),
                         directions + 1, directions);
  }
  while (std::ssize(vencs) < directions) {
    const auto stated = io::mrd::stated_venc_cm_s(context.scan.sequence, static_cast<int>(vencs.size()));
    if (!stated) io::fail("flow needs the VENC, which this scan's header does not state; set venc_cm_s");
    vencs.push_back(*stated);
  }
  return vencs;
}

std::vector<flow::MaxwellCoefficients> stated_maxwell_terms(const StageContext& context, int directions) {
  std::vector<flow::MaxwellCoefficients> terms(directions);
  if (!context.settings.flag("concomitant_fields")) return {};
  for (int direction = 0; direction < directions; ++direction)
    terms[direction] = io::mrd::maxwell_coefficients(context.scan.sequence, direction);
  if (std::ranges::count(terms, flow::MaxwellCoefficients{}) == directions) return {};
  if (!(context.scan.field_of_view_mm[0] > 0 && context.scan.field_of_view_mm[1] > 0)) {
    io::fail(
        "the header has concomitant terms, but no field of view to place them in; set "
        "concomitant_fields=false to go without them");
  }
  return terms;
}

class VelocityStage final : public Stage {
 public:
  explicit VelocityStage(const StageContext& context) : VelocityStage(context, images_of_sets(context)) {}

  void begin_image(const io::FrameLabel& label) override {
    if (maxwell_terms_.empty() || std::exchange(geometry_, label.geometry) == label.geometry) return;
    const auto metres = [](const std::array<float, 3>& vector, double mm) {
      return Vec3<double>{vector[0], vector[1], vector[2]} * (mm / 1000);
    };
    const Vec3<double> column = metres(geometry_->read_direction, field_of_view_mm_[0] / matrix_.width);
    const Vec3<double> row = metres(geometry_->phase_direction, field_of_view_mm_[1] / matrix_.height);
    const Extent centre{matrix_.width / 2, matrix_.height / 2};
    const flow::PixelPlaces places{
        metres(geometry_->position_mm, 1) - column * centre.width - row * centre.height, column, row};
    flow::ConcomitantPhases phases{};
    for (std::size_t index = 0; index < maxwell_terms_.size(); ++index)
      phases.of_difference[index] = flow::concomitant_correction(maxwell_terms_[index], places, position_);
    map_.set_concomitant_phases(phases);
  }

  std::any leave() override { return Left{plane_, map_.state()}; }

  /// Another plane has its own background and its own pixels.
  void resume(const std::any& left) override {
    const auto& [plane, state] = std::any_cast<const Left&>(left);
    if (plane.index == plane_.index && plane.serial == plane_.serial) map_.restore(state);
  }

  void report(Findings& findings) const override {
    findings["encodings"] = map_.directions() + 1;
    findings["venc_cm_s"] = vencs_cm_s_;
    if (header_venc_cm_s_) findings["header_venc_cm_s"] = *header_venc_cm_s_;
    findings["concomitant_fields"] = !maxwell_terms_.empty();
    if (removes_background_) findings["static_share"] = 1.0 * map_.backgrounds().front().static_share;
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    std::vector<std::string> notes;
    const std::vector<double> vencs = finding_or(findings, "venc_cm_s", std::vector{0.0});
    if (const double stated = finding_or(findings, "header_venc_cm_s", vencs[0]); stated != vencs[0])
      notes.push_back(fmt::format("venc_cm_s={} replaces the header's VENC of {} cm/s", vencs[0], stated));
    if (finding_or(findings, "static_share", 1.0) < 0.02) {
      notes.emplace_back(
          "the images show little static tissue, so the background phase may be wrong; if there is none, set "
          "background_phase=off");
    }
    return notes;
  }

 private:
  struct Left {
    io::PlaneId plane;
    flow::VelocityMap::State state;
  };

  VelocityStage(const StageContext& context, const std::vector<const Complex*>& sets)
      : Stage(context),
        matrix_(std::get<ComplexImage>(context.input).pixels.matrix),
        field_of_view_mm_(context.scan.field_of_view_mm),
        position_(context.scan.study.patient_position),
        plane_(context.first_encoding().plane),
        vencs_cm_s_(vencs_cm_s(context, static_cast<int>(sets.size()) - 1)),
        header_venc_cm_s_(io::mrd::stated_venc_cm_s(context.scan.sequence, 0)),
        maxwell_terms_(stated_maxwell_terms(context, static_cast<int>(sets.size()) - 1)),
        removes_background_(context.settings.text("background_phase") == "linear"),
        map_(stream_, matrix_, sets, options(context)) {
    add_step("velocity", [this] { map_.run(); });
    OutputImage output{matrix_, io::ImageKind::kVelocity, map_.velocities()};
    output.full_scale = static_cast<float>(std::ranges::max(vencs_cm_s_));
    output.images = map_.directions();
    output_ = output;
  }

  flow::VelocityOptions options(const StageContext& context) const {
    flow::VelocityOptions options{.venc_cm_s = {},
                                  .is_balanced = context.settings.text("flow_encoding") == "balanced",
                                  .removes_background = removes_background_,
                                  .unwraps = context.settings.flag("unwrap"),
                                  .has_concomitant_phases = !maxwell_terms_.empty()};
    if (options.is_balanced && vencs_cm_s_.size() != flow::kMostDirections)
      io::fail<UsageError>("flow_encoding=balanced needs 4 sets, but this scan has {}",
                           vencs_cm_s_.size() + 1);
    std::ranges::copy(vencs_cm_s_, options.venc_cm_s.begin());
    if (const auto ms = io::frame_period_ms(context.scan, context.first_frame))
      options.period_s = static_cast<float>(*ms / 1000);
    return options;
  }

  Extent matrix_;
  std::array<float, 3> field_of_view_mm_;
  std::string position_;
  io::PlaneId plane_;
  std::vector<double> vencs_cm_s_;
  std::optional<double> header_venc_cm_s_;
  std::vector<flow::MaxwellCoefficients> maxwell_terms_;  ///< is empty if there are none
  bool removes_background_;
  std::optional<io::SliceGeometry> geometry_;  ///< is the one that the device has the terms for
  flow::VelocityMap map_;
};

}  // namespace

StageKind velocity_stage() {
  return {
      .name = "velocity",
      .summary =
          "It gives the velocity in cm/s from the phases of a frame's sets, one image for each direction.",
      .input = PortType::kComplexImage,
      .output = PortType::kOutputImage,
      .create = create_stage<VelocityStage>,
      .settings =
          {Setting::number("venc_cm_s", "auto", Numbers{0.001, 1e5}.list().in("cm/s"),
                           "This velocity turns the phase by π; give one for all directions, or one "
                           "for each. With auto, the header has to state it."),
           Setting::choice("flow_encoding", {"simple", "balanced"},
                           "With simple, each set after the first encodes one direction. With "
                           "balanced, the sets 1, 2 and 3 differ from set 0 in x and y, x and z, and "
                           "y and z."),
           Setting::choice("background_phase", {"linear", "off"},
                           "With linear, a plane is fitted to the phase of static tissue, and removed."),
           Setting::flag("concomitant_fields", "true",
                         "If true, the phase of concomitant fields is removed if the header states it."),
           Setting::flag("unwrap", "true",
                         "If true, a velocity that grows beyond the VENC is followed, up to 1.8 times "
                         "the VENC.")},
      .notes_on = VelocityStage::notes_on,
      .joins_encodings = true};
}

}  // namespace tactus::protocols
