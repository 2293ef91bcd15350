// Stages that compare frames with a mask.
#include <fmt/format.h>

#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/xray/xray_stage.hpp"
#include "recon/xray/noise/noise_meter.hpp"
#include "recon/xray/subtraction/roadmap.hpp"

namespace tactus::protocols {
namespace {

bool takes_named_masks(const Settings& settings) {
  return !settings.number("mask_frames") && settings.number("mask_start") == 0;
}

xray::MaskOptions mask_options(const Settings& settings) {
  xray::MaskOptions options;
  // A roadmap has to hold the vessels behind a translucent blade too.
  options.finds_blades = !settings.knows("fill_frames");
  options.mask_frames = settings.number("mask_frames").value_or(options.mask_frames);
  options.takes_named_masks = takes_named_masks(settings);
  options.skipped_frames = *settings.number("mask_start");
  options.request = *settings.number("mask_number");
  options.shutter_below = *settings.number("shutter_below");
  options.matches_dose = settings.flag("match_dose");
  if (settings.text("mask_shift") != "auto") {
    std::vector<double> shift_px = settings.numbers("mask_shift");
    shift_px.resize(2);
    options.shift_px = {static_cast<float>(shift_px[0]), static_cast<float>(shift_px[1])};
  }
  return options;
}

/// Takes a mask, and matches it to each frame.
class MaskStage : public XrayStage {
 public:
  explicit MaskStage(const StageContext& context)
      : XrayStage(context),
        live_(stored_image()),
        mask_(stream_, live_, image_.noise(), &spectrum()->coarse, mask_options(context.settings)) {
    // The anatomy may have moved by any number of rows, so each device does this for the whole image.
    add_step("mask", [this] { mask_.update_mask(); }, {live_.data, image_.matrix, {0, image_.matrix.height}});
    add_step("mask match", [this] { mask_.match_mask(); });
  }

  void retune(const Settings& settings) override { mask_.set_options(mask_options(settings)); }

  void report(Findings& findings) const override {
    const MaskMatch match = download(stream_, mask_.match(), 1).front();
    findings["mask_complete"] = download(stream_, mask_.state(), 1).front().is_complete != 0;
    findings["mask_shift_px"] = std::vector<double>{0 - match.moved.x, 0 - match.moved.y};
    findings["mask_agreement"] = static_cast<double>(match.agreement);
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    if (finding_or(findings, "mask_complete", true)) return {};
    return {"all frames went into the mask; lower mask_frames or mask_start"};
  }

 private:
  /// Adds the step that measures it, unless an earlier stage has.
  const NoiseSpectrum* spectrum() {
    if (image_.spectrum != nullptr) return image_.spectrum;
    meter_.emplace(stream_, image_.matrix, image_.noise());
    add_step("noise", [this, live = stored()] { meter_->measure(live); },
             {live_.data, image_.matrix, {}, meter_->samples()});
    return image_.spectrum = meter_->spectrum();
  }

  ArrayView<const float> live_;
  std::optional<xray::NoiseMeter> meter_;

 protected:
  xray::MaskSubtraction mask_;
};

struct SubtractionStage final : MaskStage {
  explicit SubtractionStage(const StageContext& context) : MaskStage(context) {
    const xray::Ratio ratio{replace_plane(), {new_plane(), image_.matrix.width}, allocate<FrameState>(1)};
    add_step("subtraction", [this, ratio, variances = image_.variances] {
      mask_.subtract(band(image_.matrix), variances, ratio);
    });
    image_.frame = ratio.frame;
    image_.variances = ratio.variances.pixels;
    image_.derivation.meaning.is_subtracted = true;
  }

  void report(Findings& findings) const override {
    MaskStage::report(findings);
    findings["old_mask_frames"] = download(stream_, mask_.match(), 1).front().outdated_frames;
  }

  static std::vector<std::string> notes_on_ratio(const Findings& findings) {
    std::vector<std::string> notes = notes_on(findings);
    if (const int old = finding_or(findings, "old_mask_frames", 0); old > 0)
      notes.push_back(fmt::format("the C-arm had turned away from the mask in {} of the images", old));
    return notes;
  }
};

class RoadmapStage final : public MaskStage {
 public:
  explicit RoadmapStage(const StageContext& context)
      : MaskStage(context),
        roadmap_(mask_, {.fill_frames = static_cast<int>(context.settings.number("fill_frames").value_or(0)),
                         .faintest_vessel = static_cast<float>(*context.settings.number("faintest_vessel"))}),
        brightness_(*context.settings.number("vessel_brightness")) {
    add_step("vessel map", [this] { roadmap_.update(); });
    add_step("roadmap",
             [this, image = replace_plane()] { roadmap_.draw(band(image_.matrix), brightness_, image); });
    image_.derivation.meaning = {io::PixelValues::kDisplay, false};
    image_.roadmap = &roadmap_.state()->status;
  }

  void retune(const Settings& settings) override {
    MaskStage::retune(settings);
    brightness_ = *settings.number("vessel_brightness");
  }

  void report(Findings& findings) const override {
    MaskStage::report(findings);
    const RoadmapState state = download(stream_, roadmap_.state(), 1).front();
    findings["map_frames"] = state.frames;
    findings["map_complete"] = state.is_complete != 0;
    findings["map_hidden_frames"] = state.hidden_frames;
    findings["vessels_move"] = state.vessels_move != 0;
  }

  static std::vector<std::string> notes_on_map(const Findings& findings) {
    std::vector<std::string> notes = notes_on(findings);
    if (!finding_or(findings, "map_complete", true))
      notes.emplace(notes.begin(), "the vessel map took frames to the end; set fill_frames to stop it");
    if (finding_or(findings, "vessels_move", false))
      notes.emplace_back("the vessels moved while they filled, so the map shows them at one moment");
    if (const int hidden = finding_or(findings, "map_hidden_frames", 0); hidden > 0)
      notes.push_back(fmt::format("the vessel map did not fit, and was hidden, in {} of the images", hidden));
    return notes;
  }

 private:
  xray::Roadmap roadmap_;
  float brightness_;
};

/// The mask counts frames, so dropping one would move it towards the injection.
int frames_until_mask(const Settings& settings) {
  const xray::MaskOptions options = mask_options(settings);
  return options.skipped_frames + options.mask_frames;
}

}  // namespace

StageKind subtraction_stage() {
  return {
      .name = "subtraction",
      .summary = "It divides each frame by a mask without contrast agent, so that only the vessels remain.",
      .input = PortType::kXrayImage,
      .output = PortType::kXrayImage,
      .create = create_stage<SubtractionStage>,
      .settings =
          {Setting::number("mask_frames", "auto", Numbers::integers(1, 1000).in("frames"),
                           "The mask is the mean of this many frames. With auto, it is the frames that the "
                           "input names as a mask, or else 4."),
           Setting::number(
               "mask_start", "0", Numbers::integers(0, 1e6).in("frames"),
               "This many frames are skipped before the mask. Blank and saturated frames never count."),
           Setting::number("mask_number", "1", Numbers::integers(1, 1e6),
                           "Any change of this number during a scan takes a new mask from the next frames.")
               .live(),
           Setting::choice("mask_shift", {"auto", "off"}, Numbers{-1000, 1000}.list(2).in("pixels"),
                           "The anatomy has moved by x,y since the mask was taken. With auto, the mask is "
                           "warped elastically onto every frame.")
               .live(),
           Setting::flag("match_dose", "true",
                         "If true, the mask is scaled to each frame's dose. Switch it off to measure an "
                         "opacity that covers most of the image."),
           Setting::number("shutter_below", "0.005", {0, 0.9},
                           "Nothing is shown where the mask is darker than this share of its bright parts.")
               .live()},
      .essential_frames = frames_until_mask,
      .takes_named_masks = takes_named_masks,
      .notes_on = SubtractionStage::notes_on_ratio};
}

StageKind roadmap_stage() {
  StageKind kind = subtraction_stage();
  kind.name = "roadmap";
  kind.summary = "It maps the vessels that an injection fills, and draws them over the live frames.";
  kind.create = create_stage<RoadmapStage>;
  kind.notes_on = RoadmapStage::notes_on_map;
  kind.settings.insert(
      kind.settings.end(),
      {Setting::number("fill_frames", "auto", Numbers::integers(1, 1e6).in("frames"),
                       "This many frames after the mask make the vessel map. With auto, it is complete when "
                       "the agent has half washed out, or after 150 frames."),
       Setting::number(
           "faintest_vessel", "0.06", {0.001, 0.5},
           "A vessel absorbs at least this share of the radiation. Anything fainter counts as noise."),
       Setting::number("vessel_brightness", "0.7", {0, 10},
                       "At 1, vessels are drawn as much brighter as the agent made them darker.")
           .live()});
  return kind;
}

}  // namespace tactus::protocols
