// Stages that reduce noise.
#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/xray/xray_stage.hpp"

namespace tactus::protocols {
namespace {

class AverageStage final : public XrayStage {
 public:
  explicit AverageStage(const StageContext& context) : XrayStage(context) {
    if (context.settings.number("average_frames") == 1) return;
    variances_ = Buffer<float>(stream_, std::vector<float>(image_.matrix.area(), RecursiveAverage::kUnknown));
    average_.noise = image_.noise();
    average_.width = image_.matrix.width;
    average_.means = new_plane();
    average_.local_means = new_plane();
    average_.variances = variances_.data();
    retune(context.settings);
    // Where void frames are held, the image is always the mean, and needs no memory of its own.
    const StorePixel store{image_.holds ? average_.means : new_plane(), average_.width};
    std::visit(
        [&](const auto& pixels) {
          add_tuned_pass("average", [=, this] { return std::pair(pixels | average_, store); });
        },
        pixels_as<Corrected<std::uint16_t>, Corrected<float>>());
    set_plane(store.pixels);
    image_.variances = average_.variances;
  }

  void retune(const Settings& settings) override {
    const auto motion_sigmas = settings.number("motion_sigmas");
    average_.least_gain = 2 / (*settings.number("average_frames") + 1);
    average_.sensitivity = motion_sigmas ? 1 / squared(*motion_sigmas) : 0;
  }

 private:
  Buffer<float> variances_;
  RecursiveAverage average_{};
};

class SmoothingStage final : public XrayStage {
 public:
  explicit SmoothingStage(const StageContext& context) : XrayStage(context) {
    const float edge_sigmas = *context.settings.number("smoothing_sigmas");
    if (edge_sigmas == 0) return;
    if (image_.variances == nullptr) {
      ones_ = Buffer<float>(stream_, std::vector<float>(image_.matrix.area(), 1));
      image_.variances = ones_.data();
    }
    const Plane input = stored();
    smooth_ = {image_.noise(), image_.variances, image_.matrix.width, edge_sigmas};
    image_.smooth = &smooth_;
    defer("smoothing", input | smooth_);
  }

  void retune(const Settings& settings) override {
    smooth_.edge_sigmas = *settings.number("smoothing_sigmas");
  }

 private:
  Buffer<float> ones_;
  Smooth smooth_{};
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
                           "A change this far above the noise counts as motion, and shortens the average. "
                           "With off, motion is ignored."};
  return {.name = "recursive-average",
          .summary = "It averages each pixel over the last frames, and over fewer where something moves.",
          .input = PortType::kXrayImage,
          .output = PortType::kXrayImage,
          .create = create_stage<AverageStage>,
          .settings = {
              Setting::number(
                  "average_frames", "8", Numbers{1, 1000}.in("frames"),
                  "What stands still gets the noise of a mean of this many frames. The average is off at 1.")
                  .live(is_off),
              motion.live(is_off)}};
}

StageKind smoothing_stage() {
  return {.name = "smoothing",
          .summary = "It smooths noise with a bilateral filter of 13 pixels, which keeps edges.",
          .input = PortType::kXrayImage,
          .output = PortType::kXrayImage,
          .create = create_stage<SmoothingStage>,
          .settings = {Setting::number("smoothing_sigmas", "5", Numbers{0, 100}.in("standard deviations"),
                                       "Neighbours are mixed if they differ by less than this multiple of "
                                       "their noise. The filter is off at 0.")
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
