// Stages that reduce noise.
#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/xray/xray_stage.hpp"
#include "recon/xray/noise/cosine_shrinkage.hpp"
#include "recon/xray/noise/moving_average.hpp"

namespace tactus::protocols {
namespace {

class AverageStage final : public XrayStage {
 public:
  explicit AverageStage(const StageContext& context) : XrayStage(context) {
    if (context.settings.number("average_frames") == 1) return;
    const Plane input = stored();
    average_.emplace(stream_, input, image_.matrix, image_.noise());
    retune(context.settings);
    add_motion_steps(input);
    add_average_steps(input);
    set_plane(average_->shown().pixels);
    image_.variances = average_->variances().pixels;
    image_.spectrum = average_->meter().spectrum();
  }

  void retune(const Settings& settings) override {
    if (average_)
      average_->set_options(
          {static_cast<float>(*settings.number("average_frames")), settings.number("motion_sigmas")});
  }

 private:
  ImageRead around_band(Plane plane, int margin) const {
    return {plane.pixels, image_.matrix, band(image_.matrix, margin)};
  }

  /// The devices share the binning, and each then finds the whole field.
  void add_motion_steps(Plane input) {
    const MotionLevel& level = average_->motion().finest();
    const Range binned = band(level.matrix);
    const Range rows =
        Range{binned.begin * level.binning, binned.end * level.binning}.within({0, image_.matrix.height});
    add_step(
        "binning", [=, this] { average_->bin(binned); },
        Reads{{input.pixels, image_.matrix, rows}, {average_->average().pixels, image_.matrix, rows}});
    const Range all{0, level.matrix.height};
    add_step(
        "motion", [this] { average_->find_motion(); },
        Reads{{level.reference, level.matrix, all}, {level.current, level.matrix, all}});
  }

  void add_average_steps(Plane input) {
    using xray::MovingAverage;
    const Range rows = band(image_.matrix);
    const int reach = average_->motion().reach_px() + 2;
    add_step(
        "prediction", [=, this] { average_->predict(rows); },
        Reads{around_band(average_->average(), reach), around_band(average_->variances(), reach)});
    add_step(
        "noise", [this] { average_->measure_noise(); },
        [=, this] {
          const std::vector<int> samples = average_->meter().samples();
          return Reads{{input.pixels, image_.matrix, {}, samples},
                       {average_->changes().pixels, image_.matrix, {}, samples}};
        });
    add_step(
        "changes", [=, this] { average_->detect(rows); },
        around_band(average_->changes(), MovingAverage::kChangeReach));
    add_step(
        "average", [=, this] { average_->update(rows); },
        around_band(average_->significances(), MovingAverage::kDoubtReach));
  }

  std::optional<xray::MovingAverage> average_;
};

class SmoothingStage final : public XrayStage {
 public:
  explicit SmoothingStage(const StageContext& context) : XrayStage(context) {
    retune(context.settings);
    if (strength_ == 0) return;
    const Plane input = stored();
    if (image_.spectrum == nullptr) {
      meter_.emplace(stream_, image_.matrix, image_.noise());
      add_step(
          "noise", [=, this] { meter_->measure(input); },
          ImageRead{input.pixels, image_.matrix, {}, meter_->samples()});
      image_.spectrum = meter_->spectrum();
    }
    if (image_.variances == nullptr) {
      ones_ = Buffer<float>(stream_, std::vector<float>(image_.matrix.area(), 1));
      image_.variances = ones_.data();
    }
    shrinkage_.emplace(stream_, input, image_.variances, image_.matrix, image_.noise(), image_.spectrum);
    const auto smooth = [this, rows = band(image_.matrix), result = replace_plane().pixels](bool is_quick) {
      shrinkage_->run(rows, strength_, is_quick, result);
    };
    const Range read = band(image_.matrix, xray::CosineShrinkage::kReach);
    add_step("smoothing", std::bind_front(smooth, false),
             Reads{{input.pixels, image_.matrix, read}, {image_.variances, image_.matrix, read}})
        .enqueue_cut = std::bind_front(smooth, true);
  }

  void retune(const Settings& settings) override {
    strength_ = squared(*settings.number("smoothing_sigmas") / 5);
  }

 private:
  float strength_ = 0;
  Buffer<float> ones_;
  std::optional<xray::NoiseMeter> meter_;
  std::optional<xray::CosineShrinkage> shrinkage_;
};

class MedianStage final : public XrayStage {
 public:
  explicit MedianStage(const StageContext& context) : XrayStage(context) {
    const auto side = context.settings.number("median_px");
    if (!side) return;
    const Plane input = stored();
    const StorePixel store = replace_plane();
    side == 3 ? add_pass("median", input | Median<1>{}, store)
              : add_pass("median", input | Median<2>{}, store);
  }
};

}  // namespace

StageKind average_stage() {
  const StartCondition is_off = starts_at("average_frames", 1);
  const Setting motion{.name = "motion_sigmas",
                       .default_value = "2.5",
                       .words = {"off"},
                       .numbers = Numbers{0.1, 100}.in("standard deviations"),
                       .meaning =
                           "A change this far above the noise shortens the average, and twice that restarts "
                           "it. With off, the average ignores all motion."};
  return {
      .name = "recursive-average",
      .summary = "It averages the last frames along their motion, and fewer of them where something changes.",
      .input = PortType::kXrayImage,
      .output = PortType::kXrayImage,
      .create = create_stage<AverageStage>,
      .settings = {
          Setting::number(
              "average_frames", "20", Numbers{1, 1000}.in("frames"),
              "What stands still gets the noise of a mean of this many frames. The average is off at 1.")
              .live(is_off),
          motion.live(is_off)}};
}

StageKind smoothing_stage() {
  return {.name = "smoothing",
          .summary =
              "It removes what looks like noise from the cosine transforms of small blocks, which keeps "
              "lines and edges.",
          .input = PortType::kXrayImage,
          .output = PortType::kXrayImage,
          .create = create_stage<SmoothingStage>,
          .settings = {Setting::number("smoothing_sigmas", "5", Numbers{0, 100}.in("standard deviations"),
                                       "Detail is removed if it swings from peak to trough by less than this "
                                       "multiple of its noise. The filter is off at 0.")
                           .live(starts_at("smoothing_sigmas", 0))}};
}

StageKind median_stage() {
  return {.name = "median",
          .summary = "It replaces each pixel by the median of its neighbourhood.",
          .input = PortType::kXrayImage,
          .output = PortType::kXrayImage,
          .create = create_stage<MedianStage>,
          .settings = {Setting::choice("median_px", {"off", "3", "5"},
                                       "The neighbourhood is a square with this side, in pixels.")}};
}

}  // namespace tactus::protocols
