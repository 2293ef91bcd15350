// Stages that compare frames with a mask.
#include "kernels/map.hpp"
#include "protocols/stages/xray/stage_kinds.hpp"
#include "protocols/stages/xray/xray_stage.hpp"
#include "recon/xray/mask_subtraction.hpp"

namespace tactus::protocols {
namespace {

std::vector<Setting> mask_settings() {
  return {{"mask_frames",
           "auto",
           {"auto"},
           Numbers{1, 1000, true}.in("frames"),
           "Frames without contrast agent whose mean is the mask; auto takes the input's, or 4."},
          {"mask_start",
           "0",
           {},
           Numbers{0, 1e6, true}.in("frames"),
           "Frames before them. Blank and saturated ones never count."},
          {"mask_shift",
           "auto",
           {"auto", "off"},
           Numbers{-1000, 1000, false, 2}.in("pixels"),
           "x,y in pixels by which the anatomy has moved; auto finds them in every frame."},
          {"match_dose",
           "true",
           {"true", "false"},
           {},
           "Scale the mask to each frame's dose, as the pixels without vessels show it."},
          {"shutter_below",
           "0.005",
           {},
           Numbers{0, 0.9},
           "Where the mask is below this share of its bright parts, nothing is shown."}};
}

xray::MaskOptions mask_options(const Settings& settings) {
  xray::MaskOptions options;
  options.mask_frames = settings.number("mask_frames").value_or(options.mask_frames);
  options.takes_named_masks = takes_named_masks(settings);
  options.skipped_frames = *settings.number("mask_start");
  options.shutter_below = *settings.number("shutter_below");
  options.matches_dose = settings.text("match_dose") == "true";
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

  static Names changeable(const Settings& settings) {
    const xray::MaskOptions options = mask_options(settings);
    const bool has_pyramid = !options.shift_px || options.matches_dose;
    return has_pyramid ? Names{"mask_shift", "shutter_below"} : Names{"shutter_below"};
  }

  void report(Findings& findings) const override {
    const MaskState state = download(stream_, mask_.state(), 1).front();
    findings["mask_complete"] = state.is_complete != 0;
    findings["mask_shift_px"] = std::vector<double>{state.shift_x, state.shift_y};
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

  static Names changeable(const Settings& settings) {
    Names names = SubtractionStage::changeable(settings);
    names.emplace_back("vessel_brightness");
    return names;
  }

  void report(Findings& findings) const override {
    SubtractionStage::report(findings);
    const RoadmapState state = download(stream_, state_).front();
    findings["map_frames"] = state.frames;
    findings["map_complete"] = state.is_complete != 0;
  }

 private:
  Buffer<RoadmapState> state_;
  OverlayVessels overlay_{};
};

/// The mask counts frames, so dropping one would move it towards the injection.
StageKind keeping_mask_frames(StageKind kind) {
  kind.essential_frames = [](const Settings& settings) {
    const xray::MaskOptions options = mask_options(settings);
    return options.skipped_frames + options.mask_frames;
  };
  return kind;
}

}  // namespace

bool takes_named_masks(const Settings& settings) {
  return !settings.number("mask_frames") && settings.number("mask_start") == 0;
}

StageKind subtraction_stage() {
  return keeping_mask_frames(
      xray_filter_kind<SubtractionStage>("subtraction", mask_settings(), SubtractionStage::changeable));
}

StageKind roadmap_stage() {
  std::vector<Setting> settings = mask_settings();
  settings.insert(
      settings.end(),
      {{"fill_frames",
        "auto",
        {"auto"},
        Numbers{1, 1e6, true}.in("frames"),
        "Frames after the mask that make the vessel map; auto goes on until the agent has half washed out."},
       {"faintest_vessel",
        "0.06",
        {},
        Numbers{0.001, 0.5},
        "A vessel takes at least this share of the radiation; less is noise."},
       {"vessel_brightness",
        "0.7",
        {},
        Numbers{0, 10},
        "At 1, vessels are drawn as much brighter as the agent made them darker."}});
  return keeping_mask_frames(xray_filter_kind<RoadmapStage>("roadmap", settings, RoadmapStage::changeable));
}

}  // namespace tactus::protocols
