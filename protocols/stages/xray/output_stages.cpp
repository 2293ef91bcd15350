// Stages that bring X-ray images out, as greys or as values.
#include "io/frame_source.hpp"
#include "kernels/map.hpp"
#include "kernels/xray/widen_counts.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/xray/tomo_settings.hpp"
#include "protocols/stages/xray/xray_stage.hpp"
#include "recon/xray/range_compression.hpp"
#include "recon/xray/windowing.hpp"

namespace tactus::protocols {
namespace {

xray::WindowOptions window_options(const Settings& settings) {
  xray::WindowOptions options;
  options.is_logarithmic = settings.text("response") != "linear";
  if (const std::vector<double> ends = settings.numbers("window"); !ends.empty()) {
    if (!(1.0001 * ends[0] < ends[1]) || (options.is_logarithmic && ends[0] < 1e-12)) {
      throw UsageError(
          "window takes the transmissions of black and of white, in rising order, and above 0 for "
          "response=log");
    }
    options.fixed = {ends[0], ends[1]};
  }
  options.clipped_share = *settings.number("clip_percent") / 100;
  options.settling_frames = *settings.number("window_frames");
  options.collimated_below = *settings.number("collimated_below");
  options.equalization = *settings.number("equalization");
  return options;
}

/// How the input looks as it is, which an automatic window must not make duller.
struct InputGreys {
  FileGreys greys{};
  bool is_for_display = false;
};

InputGreys input_greys(const StageContext& context, const XrayImage& image) {
  const io::DetectorDescription& detector = *context.scan.detector;
  if (image.derivation.meaning.is_subtracted && !detector.meaning.is_subtracted) return {};
  const float widest = std::get<io::DetectorFrame>(context.first_frame).has_floats() ? 0 : UINT16_MAX;
  const float white = detector.full_scale > 0 ? 1 : widest;
  const float one_count = detector.full_scale > 0 ? 1 / detector.full_scale : 1;
  FileGreys greys{0, white, true, one_count * detector.window[0], one_count * detector.window[1], one_count};
  if (!detector.meaning.has_assumed_decades)
    return {greys, detector.meaning.values == io::PixelValues::kDisplay};
  // Logarithmic pixels already have the default response.
  greys.black = white * std::pow(10.0F, -io::SourceOptions().log_decades);
  greys.may_be_windowed = false;
  return {greys};
}

xray::WindowOptions window_options(const Settings& settings, const InputGreys& input) {
  xray::WindowOptions options = window_options(settings);
  const bool chooses_response = settings.text("response") == "auto" && !options.fixed;
  if (chooses_response && input.is_for_display) options.is_logarithmic = false;
  options.file = input.greys;
  options.file.may_be_windowed &= chooses_response && options.is_logarithmic;
  return options;
}

/// A fixed window, an equalization and a file for display each say how the greys are to look.
bool is_tone_automatic(const xray::WindowOptions& options, const InputGreys& input) {
  return !options.fixed && options.is_logarithmic && options.equalization == 0 && !input.is_for_display;
}

/// Passes the image on as it is. It may stand before the last filters, which then share the display's pass.
class WindowStage final : public XrayStage {
 public:
  explicit WindowStage(const StageContext& context)
      : XrayStage(context),
        input_(input_greys(context, image_)),
        windowing_(stream_, stored_image(), frame(), window_options(context.settings, input_)),
        is_tone_automatic_(is_tone_automatic(window_options(context.settings, input_), input_)) {
    add_step(
        "window", [this] { windowing_.run(); },
        [this, image = stored()] {
          return Reads{{image.pixels, image_.matrix, {}, windowing_.sampled_pixels()}};
        });
    image_.window = windowing_.window();
    image_.equalizer = windowing_.equalizer();
    image_.is_tone_automatic = &is_tone_automatic_;
  }

  void retune(const Settings& settings) override {
    xray::WindowOptions options = window_options(settings, input_);
    is_tone_automatic_ = is_tone_automatic(options, input_);
    // The display goes on looking at the equalizer, so that has to be kept up to date.
    if (image_.equalizer != nullptr) options.equalization = std::max(options.equalization, 1e-9F);
    windowing_.set_options(options);
  }

  void report(Findings& findings) const override {
    const DisplayWindow window = download(stream_, windowing_.window(), 1).front();
    findings["window"] = std::vector<double>{window.transmission_at(0), window.transmission_at(1)};
    findings["response"] = std::string(window.is_logarithmic != 0 ? "log" : "linear");
  }

 private:
  InputGreys input_;
  xray::Windowing windowing_;
  bool is_tone_automatic_;
};

std::vector<int> greys_of(const Settings& settings, bool shown_inverted) {
  const std::string& invert = settings.text("invert");
  return xray::grey_curve(*settings.number("gamma"), settings.numbers("lut"),
                          invert == "auto" ? shown_inverted : invert == "true");
}

class DisplayStage final : public XrayStage {
 public:
  explicit DisplayStage(const StageContext& context)
      : XrayStage(context),
        shown_inverted_(context.scan.detector->shown_inverted),
        greys_(stream_, greys_of(context.settings, shown_inverted_)),
        pixels_(stream_, image_.matrix.area()),
        detail_gain_(context.settings.number("detail_gain")) {
    if (image_.window == nullptr)
      throw UsageError("a display stage needs a window stage somewhere before it; add one");
    image_.derivation.meaning.values = io::PixelValues::kDisplay;
    StoreGrey store{image_.window, greys_.data(), pixels_.data(), image_.matrix.width};
    if (image_.equalizer != nullptr) {
      int* equalized = allocate<int>(kGreySteps);
      store.greys = equalized;
      add_step("equalization", [=, this] {
        map(stream_, kGreySteps, EqualizeGreys{image_.equalizer, greys_.data(), equalized});
      });
    }
    const auto input = pixels_as<Filtered<Plane, Sharpen>>();
    add_compression(std::get_if<Plane>(&input));
    std::visit(
        [&](const auto& pixels) {
          add_tuned_pass("display", [=, this] { return std::pair(pixels, sink_for(store)); });
        },
        input);
  }

  Port output() const override { return output_image(io::ImageKind::kDisplay, pixels_.data()); }

  void retune(const Settings& settings) override {
    detail_gain_ = settings.number("detail_gain");
    const std::vector<int> greys = greys_of(settings, shown_inverted_);
    stream_.copy(greys_.data(), greys.data(), greys_.bytes());
    stream_.synchronize();
  }

  void report(Findings& findings) const override {
    findings["detail_gain"] = compresses() ? download(stream_, compression_->gain(), 1).front().most : 1.0;
  }

 private:
  /// The input is null if it is an enhancement that is still to be computed.
  void add_compression(const Plane* input) {
    const bool is_enhanced = input == nullptr || input->pixels == image_.enhancement.output;
    const float* unenhanced = is_enhanced ? image_.enhancement.input : input->pixels;
    if (is_enhanced) enhancement_ = image_.enhancement.amount;
    compression_.emplace(stream_, ArrayView<const float>{unenhanced, image_.matrix}, frame(), image_.window);
    add_step(
        "compression",
        [this] {
          if (compresses()) compression_->run(detail_gain_);
        },
        [=, this] {
          return compresses() ? Reads{{unenhanced, image_.matrix, {}, compression_->sampled_pixels()}}
                              : Reads{};
        });
  }

  /// The greys of a subtraction measure the contrast agent, so they stay in proportion to it.
  bool compresses() const {
    if (detail_gain_) return *detail_gain_ > 1;
    return *image_.is_tone_automatic && !image_.derivation.meaning.is_subtracted;
  }

  std::variant<StoreGrey, StoreCompressedGrey> sink_for(const StoreGrey& store) const {
    if (!compresses()) return store;
    return compression_->in_front_of(store, enhancement_ != nullptr ? *enhancement_ : 0);
  }

  bool shown_inverted_;
  Buffer<int> greys_;
  Buffer<std::uint16_t> pixels_;
  std::optional<float> detail_gain_;
  const float* enhancement_ = nullptr;
  std::optional<xray::RangeCompression> compression_;
};

class ValuesStage final : public XrayStage {
 public:
  explicit ValuesStage(const StageContext& context) : XrayStage(context) {
    const Plane transmission = stored();
    if (!context.settings.knows("output") || context.settings.text("output") != "attenuation") return;
    add_pass("attenuation", transmission, StoreAttenuation{replace_plane()});
    io::PixelValues& values = image_.derivation.meaning.values;
    if (values == io::PixelValues::kLinear) values = io::PixelValues::kAttenuation;
  }

  Port output() const override {
    return output_image(io::ImageKind::kTransmission, std::get<Plane>(image_.pixels).pixels);
  }
};

struct IntensityStage final : Stage {
  explicit IntensityStage(const StageContext& context) : Stage(context) {
    OutputImage image{context.matrix(), io::ImageKind::kTransmission, as_array(context.input).data,
                      context.scan.detector->pixel_spacing_mm};
    image.derivation.meaning = context.scan.detector->meaning;
    if (const auto* counts =
            std::get_if<ArrayView<const std::uint16_t>>(&std::get<CountsView>(context.input))) {
      auto* floats = allocate<float>(counts->size());
      const WidenCounts widen{counts->data, floats};
      add_step("intensity", [=, this, pixels = image.matrix.area()] { map(stream_, pixels, widen); });
      image.pixels = floats;
    }
    output_ = image;
  }
};

}  // namespace

StageKind intensity_stage() {
  return {.name = "intensity",
          .summary = "It puts out the pixels of any series of images as they are, as floats.",
          .input = PortType::kDetectorCounts,
          .output = PortType::kOutputImage,
          .create = create_stage<IntensityStage>};
}

StageKind window_stage() {
  return {
      .name = "window",
      .summary =
          "It chooses the range of transmissions that a later display stage shows, and passes the image on "
          "unchanged.",
      .input = PortType::kXrayImage,
      .output = PortType::kXrayImage,
      .create = create_stage<WindowStage>,
      .settings =
          {Setting::number(
               "window", "auto", Numbers{0, 1e9}.list(2).in("transmission"),
               "These two transmissions are shown as black and as white. With auto, they follow the image.")
               .live(),
           Setting::choice("response", {"auto", "log", "linear"},
                           "The greys follow the transmission or its logarithm. With auto they follow the "
                           "logarithm, unless an automatic window finds the input windowed already.")
               .live(),
           Setting::number("clip_percent", "0.2", Numbers{0.001, 25}.in("%"),
                           "An automatic window cuts off this share of the uncollimated pixels at each end.")
               .live(),
           Setting::number(
               "window_frames", "16", Numbers{1, 1e4}.in("frames"),
               "The automatic window and the equalization follow the anatomy with this time constant.")
               .live(),
           Setting::number("collimated_below", "0.06", {0, 0.9},
                           "A border darker than this share of the image's bright parts is the collimator, "
                           "and is ignored. At 0, the whole image counts.")
               .live(),
           Setting::number(
               "equalization", "0", {0, 1},
               "The histogram within the window is levelled this far: not at all at 0, and fully at 1.")
               .live(starts_at("equalization", 0))},
      .check = [](const Settings& settings) { window_options(settings); }};
}

StageKind display_stage() {
  return {.name = "display",
          .summary = "It turns the image into 16-bit greys. It needs a window stage somewhere before it.",
          .input = PortType::kXrayImage,
          .output = PortType::kOutputImage,
          .create = create_stage<DisplayStage>,
          .settings = {
              Setting::number("detail_gain", "auto", {1, MeasureDetail::kMostGain},
                              "The dynamic range is compressed, so that detail has up to this many times the "
                              "window's contrast. It is off at 1. With auto, it follows the width of an "
                              "automatic, logarithmic window, and is off for any other.")
                  .live(),
              Setting::number("gamma", "1", {0.1, 10}, "A gamma above 1 brightens the middle greys.").live(),
              Setting::number("lut", "off", Numbers{0, 1}.list(),
                              "This look-up table applies after the gamma. Its greys are spread evenly over "
                              "the window, and interpolated.")
                  .live(),
              Setting::choice("invert", {"auto", "true", "false"},
                              "If true, much radiation is shown as black. With auto, the file decides.")
                  .live()}};
}

StageKind values_stage() {
  return {.name = "values",
          .summary = "It puts out the image as floats.",
          .input = PortType::kXrayImage,
          .output = PortType::kOutputImage,
          .create = create_stage<ValuesStage>,
          .settings = {Setting::choice("output", {"transmission", "attenuation"},
                                       "Each pixel holds this value. Attenuation is -ln(transmission).")}};
}

StageKind tomo_stage() {
  std::vector<Setting> settings = tomo_settings();
  settings.insert(settings.begin(),
                  {.name = "geometry",
                   .default_value = "none",
                   .words = {"none"},
                   .meaning = "This is the text of a geometry file, for the views as they are put out.",
                   .takes_json = true});
  return {.name = "tomo",
          .summary = "It puts out views of transmission, which the service backprojects into a volume.",
          .input = PortType::kXrayImage,
          .output = PortType::kOutputImage,
          .create = create_stage<ValuesStage>,
          .settings = std::move(settings)};
}

}  // namespace tactus::protocols
