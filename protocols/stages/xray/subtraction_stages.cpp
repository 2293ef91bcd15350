// Stages that compare frames with a mask.
#include "kernels/map.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/xray/xray_stage.hpp"
#include "recon/xray/mask_subtraction.hpp"

namespace tactus::protocols {
namespace {

bool takes_named_masks(const Settings& settings) {
  return !settings.number("mask_frames") && settings.number("mask_start") == 0;
}

xray::MaskOptions mask_options(const Settings& settings) {
  xray::MaskOptions options;
  options.mask_frames = settings.number("mask_frames").value_or(options.mask_frames);
  options.takes_named_masks = takes_named_masks(settings);
  options.skipped_frames = *settings.number("mask_start");
  options.shutter_below = *settings.number("shutter_below");
  options.matches_dose = settings.flag("match_dose");
  if (settings.text("mask_shift") != "auto") {
    std::vector<double> shift_px = settings.numbers("mask_shift");
    shift_px.resize(2);
    options.shift_px = {shift_px[0], shift_px[1]};
  }
  return options;
}

class SubtractionStage : public XrayStage {
 public:
  explicit SubtractionStage(const StageContext& context)
      : XrayStage(context),
        live_(stored()),
        mask_(stream_, stored_image(), frame(), mask_options(context.settings)) {
    // The mask may be shifted by any number of rows, so each device does this for the whole image.
    add_step("mask", [this] { mask_.update_mask(); },
             {live_.pixels, image_.matrix, {0, image_.matrix.height}});
    if (mask_.matches()) add_step("mask match", [this] { mask_.match_mask(); });
    add_step("subtraction", [this] { mask_.subtract(); });
    set_plane(mask_.ratio().data);
    image_.derivation.meaning.is_subtracted = true;
  }

  void retune(const Settings& settings) override { mask_.set_options(mask_options(settings)); }

  void report(Findings& findings) const override {
    const MaskState state = download(stream_, mask_.state(), 1).front();
    findings["mask_complete"] = state.is_complete != 0;
    findings["mask_shift_px"] = std::vector<double>{state.shift_x, state.shift_y};
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    if (finding_or(findings, "mask_complete", true)) return {};
    return {"all frames went into the mask; lower mask_frames or mask_start"};
  }

 protected:
  Plane live_;
  xray::MaskSubtraction mask_;
};

class RoadmapStage final : public SubtractionStage {
 public:
  explicit RoadmapStage(const StageContext& context) : SubtractionStage(context), state_(stream_, 1) {
    constexpr int kSamplesPerSide = 192;
    const Settings& settings = context.settings;
    const Extent matrix = image_.matrix;
    const Plane ratio = stored();
    const float faintest_vessel = *settings.number("faintest_vessel");
    const WatchOpacity watch{ratio,           SampleGrid::over(matrix, kSamplesPerSide),
                             faintest_vessel, static_cast<int>(settings.number("fill_frames").value_or(0)),
                             frame(),         mask_.state(),
                             state_.data()};
    const KeepPeakOpacity keep{new_plane(), matrix.width};
    add_step("vessel map", [=, this] {
      reduce(stream_, watch.grid.count(), watch);
      render(stream_, matrix, ratio | LocalMean{}, keep, &state_.data()->keeps_map);
    });
    overlay_ = {{keep.map, matrix.width},
                faintest_vessel,
                static_cast<float>(*settings.number("vessel_brightness")),
                replace_plane()};
    image_.derivation.meaning = {io::PixelValues::kDisplay, false};
    add_tuned_pass("roadmap", [this] { return std::pair(live_, overlay_); });
  }

  void retune(const Settings& settings) override {
    SubtractionStage::retune(settings);
    overlay_.brightness = *settings.number("vessel_brightness");
  }

  void report(Findings& findings) const override {
    SubtractionStage::report(findings);
    const RoadmapState state = download(stream_, state_).front();
    findings["map_frames"] = state.frames;
    findings["map_complete"] = state.is_complete != 0;
  }

  static std::vector<std::string> notes_on_map(const Findings& findings) {
    std::vector<std::string> notes = notes_on(findings);
    if (!finding_or(findings, "map_complete", true))
      notes.emplace(notes.begin(), "the vessel map took frames to the end; set fill_frames to stop it");
    return notes;
  }

 private:
  Buffer<RoadmapState> state_;
  OverlayVessels overlay_{};
};

/// The mask counts frames, so dropping one would move it towards the injection.
int frames_until_mask(const Settings& settings) {
  const xray::MaskOptions options = mask_options(settings);
  return options.skipped_frames + options.mask_frames;
}

bool lacks_pyramid(const Settings& settings) {
  const xray::MaskOptions options = mask_options(settings);
  return options.shift_px && !options.matches_dose;
}

}  // namespace

StageKind subtraction_stage() {
  const StartCondition is_unmatched{"match_dose is false and mask_shift does not start at auto",
                                    lacks_pyramid};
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
           Setting::choice("mask_shift", {"auto", "off"}, Numbers{-1000, 1000}.list(2).in("pixels"),
                           "The anatomy has moved by x,y since the mask was taken. With auto, the shift is "
                           "found in every frame.")
               .live(is_unmatched),
           Setting::flag("match_dose", "true",
                         "If true, the mask is scaled to each frame's dose. Switch it off to measure an "
                         "opacity that covers most of the image."),
           Setting::number("shutter_below", "0.005", {0, 0.9},
                           "Nothing is shown where the mask is darker than this share of its bright parts.")
               .live()},
      .essential_frames = frames_until_mask,
      .takes_named_masks = takes_named_masks,
      .notes_on = SubtractionStage::notes_on};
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
