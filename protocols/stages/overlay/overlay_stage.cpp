// The stage that draws a CT's structures over the greys, and hands the corrected frames to the tracker.
#include "io/carm/carm_view.hpp"
#include "io/text/text.hpp"
#include "kernels/map.hpp"
#include "protocols/stages/overlay/pose_follower.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/overlay/painter.hpp"

namespace tactus::protocols {
namespace {

const XrayImage& corrected_image(const StageContext& context) {
  const Entry& name = context.further_input("corrected");
  const auto* image = std::get_if<XrayImage>(&context.ports.at(name.text));
  if (image == nullptr || !image->derivation.map.is_known())
    name.refuse("'{}' has to be a built-in stage that gives an X-ray image", name.text);
  if (image->derivation.meaning.is_subtracted)
    throw UsageError(
        "an overlay cannot track subtracted frames, which show no bones; give the frames as taken");
  return *image;
}

OutputImage greys_of_input(const StageContext& context) {
  const auto& greys = std::get<OutputImage>(context.input);
  if (greys.kind != io::ImageKind::kDisplay || !greys.derivation.map.is_known())
    throw UsageError("an overlay is drawn over greys in the frame's geometry; put a display stage before it");
  return greys;
}

/// Bins the image to the size that the tracker works at.
int binning_of(Extent matrix) {
  constexpr int kLongestSide = 256;
  return std::min(
      {divide_up(std::max(matrix.width, matrix.height), kLongestSide), matrix.width, matrix.height});
}

class OverlayStage final : public Stage {
 public:
  explicit OverlayStage(const StageContext& context)
      : OverlayStage(context, greys_of_input(context), corrected_image(context)) {}

  void retune(const Settings& settings) override {
    painter_.set_opacities(*settings.number("outline_opacity"), *settings.number("fill_opacity"));
  }

  void begin_image(const io::FrameLabel& label) override {
    aim_ = follower_.aim(label);
    if (aim_.view) drawn_view_ = drawn_.view(*aim_.view);
    painter_.aim(drawn_view_, aim_.pose,
                 !aim_.told.is_drawn()                      ? overlay::Look::kHidden
                 : aim_.told.trust == io::PoseTrust::kStale ? overlay::Look::kDashed
                                                            : overlay::Look::kPlain);
    ++images_[static_cast<int>(aim_.told.trust)];
    if (!aim_.told.is_drawn() && !aim_.reason.empty()) reason_ = aim_.reason;
  }

  void end_image(io::FrameLabel& label) override {
    label.pose = aim_.told;
    if (!aim_.view) return;
    follower_.offer(slot_, label.carm.is_second_plane, stream_, view_.data(), tracked_.view(*aim_.view),
                    aim_.moment);
  }

  void report(Findings& findings) const override {
    for (std::size_t trust = 0; trust < images_.size(); ++trust)
      findings[fmt::format("{}_images", io::kPoseTrustNames[trust])] = images_[trust];
    if (!reason_.empty()) findings["pose_doubt"] = reason_;
    if (!follower_.scene().notes.empty()) findings["volume_notes"] = follower_.scene().notes;
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    std::vector<std::string> notes;
    const auto lines = finding_or<std::string>(findings, "volume_notes", {});
    for (const std::string_view line : io::split(lines, "\n")) notes.emplace_back(line);
    const auto images = [&](const char* trust) {
      return finding_or(findings, fmt::format("{}_images", trust), 0);
    };
    const auto doubt = finding_or<std::string>(findings, "pose_doubt", {});
    const int hidden = images("searching") + images("lost");
    const int all = hidden + images("trusted") + images("stale");
    // The first image never has a pose.
    if (hidden > 1 || hidden == all) {
      notes.push_back(
          fmt::format("the overlay is hidden in {} of {} images: {}", hidden, all,
                      doubt.empty() ? "a pose comes only after the first frame is searched" : doubt));
    }
    if (images("stale") > 0)
      notes.push_back(
          fmt::format("the pose is older than stale_ms, or from before a wide turn, in {} of {} images",
                      images("stale"), all));
    return notes;
  }

 private:
  OverlayStage(const StageContext& context, OutputImage greys, const XrayImage& corrected)
      : Stage(context),
        follower_(dynamic_cast<PoseFollower&>(*context.background)),
        binning_(binning_of(corrected.matrix)),
        drawn_{context.matrix(), greys.derivation.map, greys.matrix},
        tracked_{context.matrix(), corrected.derivation.map.followed_by({{}, {binning_, 0}, {0, binning_}}),
                 registration::binned(corrected.matrix, binning_)},
        painter_(stream_, {static_cast<const std::uint16_t*>(greys.pixels), greys.matrix},
                 follower_.scene().layers, &corrected.frame->is_held),
        view_(stream_, tracked_.image.area()),
        slot_(std::make_shared<ViewSlot>(stream_, tracked_.image)) {
    retune(context.settings);
    const BinView bin{std::get<Plane>(corrected.pixels).pixels,
                      corrected.matrix.width,
                      binning_,
                      corrected.frame,
                      tracked_.image.width,
                      view_.data()};
    add_step("overlay", [this] { painter_.run(); });
    add_step("tracker's view", [this, bin] { map(stream_, tracked_.image, bin); });
    greys.pixels = painter_.result();
    output_ = greys;
  }

  PoseFollower& follower_;
  int binning_;
  io::MappedImage drawn_;
  io::MappedImage tracked_;
  overlay::Painter painter_;
  Buffer<float> view_;
  std::shared_ptr<ViewSlot> slot_;
  PoseFollower::Aim aim_;
  ViewGeometry drawn_view_;
  std::array<int, io::kPoseTrustNames.size()> images_{};
  std::string reason_;
};

std::shared_ptr<BackgroundWork> create_follower(const Settings& settings, const io::ScanDescription& scan) {
  Volume ct_hu;
  auto scene = std::make_shared<const OverlayScene>(settings, scan, ct_hu);
  return std::make_shared<PoseFollower>(std::move(scene), std::move(ct_hu));
}

}  // namespace

StageKind overlay_stage() {
  const auto file = [](const char* name, const char* word, const char* meaning) {
    return Setting{
        .name = name, .default_value = word, .words = {word}, .meaning = meaning, .takes_file = true};
  };
  std::vector<std::string> orientations{"auto"};
  orientations.insert(orientations.end(), io::kDetectorOrientations.begin(), io::kDetectorOrientations.end());
  return {
      .name = "overlay",
      .summary =
          "It draws a CT's vessels, labels or points over the greys. A background job follows the CT's pose "
          "in the "
          "X-ray image that `corrected` names.",
      .input = PortType::kOutputImage,
      .output = PortType::kOutputImage,
      .create = create_stage<OverlayStage>,
      .settings =
          {file("volume", "none", "This CT is aligned with the frames. It has to be given."),
           Setting::number(
               "vessels", "auto", Numbers{-1e4, 1e5}.list().in("HU"),
               "Voxels from this value up are drawn, and a second value leaves out the bone above it. "
               "With auto, it is 300 if there are no labels or points."),
           file("labels", "none", "Each label above 0 of this volume is outlined."),
           Setting::number("points", "off", Numbers{-1e5, 1e5}.list().in("mm"),
                           "Each x,y,z in the CT's patient coordinates gets a ring."),
           Setting::number("outline_opacity", "0.8", {0, 1}, "Outlines are drawn this far towards white.")
               .live(),
           Setting::number("fill_opacity", "0.12", {0, 1}, "What they enclose is brightened this far.")
               .live(),
           Setting::number("stale_ms", "500", Numbers{1, 1e6}.in("ms"),
                           "An older pose is marked, and drawn in dashes."),
           Setting::choice(
               "detector_orientation", orientations,
               "At angles of 0, rows and columns run towards these sides of the patient. With auto, "
               "the frames have to say so."),
           file(
               "view_geometry", "auto",
               "This geometry file has a fixed view for each plane. With auto, each frame states its C-arm's "
               "position."),
           file("start_pose", "auto",
                "The search begins at this pose file. With auto, it begins with the CT's centre at the "
                "isocentre, "
                "or with a view_geometry in the CT's own place.")},
      .further_inputs = {"corrected"},
      .notes_on = OverlayStage::notes_on,
      .create_background = create_follower};
}

}  // namespace tactus::protocols
