// Stages that are linear filters.
#include <cmath>

#include "kernels/map.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/xray/xray_stage.hpp"
#include "recon/xray/convolution.hpp"

namespace tactus::protocols {
namespace {

std::vector<float> weights_of(const Settings& settings, const std::string& name) {
  const std::vector<double> numbers = settings.numbers(name);
  return {numbers.begin(), numbers.end()};
}

bool is_kernel_side(int side) { return side % 2 == 1 && side <= xray::kMostKernelSide; }

/// Plans a convolution of the input's rows as an image of their own. Near their cut edges the result is
/// wrong.
template <class MakeConvolution>
xray::Convolution plan_rows(const ImageRead& input, float* output, const MakeConvolution& plan) {
  if (input.rows.empty()) return [] {};
  const int first = input.rows.begin * input.matrix.width;
  return plan({{input.matrix.width, input.rows.size()},
               std::get<const float*>(input.pixels) + first,
               output + first});
}

class ConvolutionStage final : public XrayStage {
 public:
  explicit ConvolutionStage(const StageContext& context) : XrayStage(context) {
    const Settings& settings = context.settings;
    if (const double sigma_px = *settings.number("blur_px"); sigma_px > 0)
      add_separable("blur", xray::gaussian(sigma_px), xray::gaussian(sigma_px));
    if (settings.number("row_kernel") || settings.number("column_kernel")) {
      add_separable("separable convolution", line_kernel(settings, "row_kernel"),
                    line_kernel(settings, "column_kernel"));
    }
    if (settings.number("kernel"))
      add_general(weights_of(settings, "kernel"), settings.number("kernel_width"));
  }

 private:
  static std::vector<float> line_kernel(const Settings& settings, const std::string& name) {
    std::vector<float> weights = weights_of(settings, name);
    if (weights.empty()) return {1};
    if (!is_kernel_side(weights.size())) {
      io::fail<UsageError>("{} has {} weights; give an odd number up to {}", name, weights.size(),
                           xray::kMostKernelSide);
    }
    return weights;
  }

  template <class MakeConvolution>
  void add_convolution(const std::string& name, int kernel_height, const MakeConvolution& plan) {
    const ImageRead input{stored().pixels, image_.matrix, band(image_.matrix, kernel_height / 2)};
    add_step(name, plan_rows(input, replace_plane().pixels, plan), input);
  }

  void add_separable(const std::string& name, const std::vector<float>& along_rows,
                     const std::vector<float>& along_columns) {
    add_convolution(name, along_columns.size(), [&](const xray::ConvolutionImages& images) {
      return xray::plan_separable(stream_, images, along_rows, along_columns);
    });
  }

  void add_general(const std::vector<float>& weights, std::optional<double> given_width) {
    const int count = weights.size();
    const int width = given_width.value_or(std::round(std::sqrt(count)));
    if (count % width != 0 || !is_kernel_side(width) || !is_kernel_side(count / width) ||
        (!given_width && width * width != count)) {
      io::fail<UsageError>(
          "kernel has {} weights, which make no rectangle of odd sides up to {}; unless it is a "
          "square, set kernel_width",
          count, xray::kMostKernelSide);
    }
    add_convolution("convolution", count / width, [&](const xray::ConvolutionImages& images) {
      return xray::plan_general(stream_, images, {weights.data(), {width, count / width}});
    });
  }
};

class EnhancementStage final : public XrayStage {
 public:
  explicit EnhancementStage(const StageContext& context) : XrayStage(context) {
    constexpr double kMostFusedSigmaPx = 1.25;
    sigma_px_ = *context.settings.number("enhancement_px");
    retune(context.settings);
    if (amount_ == 0) return;
    image_.derivation.meaning.values = io::PixelValues::kDisplay;
    image_.enhancement = {.input = stored().pixels, .amount = &amount_};
    sigma_px_ <= kMostFusedSigmaPx ? add_narrow() : add_wide();
  }

  void retune(const Settings& settings) override {
    amount_ = *settings.number("enhancement");
    const std::vector<float> blur = xray::gaussian(sigma_px_, Sharpen::kReachX);
    sharpen_ = Sharpen::against({blur[2], blur[1], blur[0]}, amount_);
  }

 private:
  void add_narrow() {
    image_.sharpen = &sharpen_;
    defer("enhancement", stored() | sharpen_);
  }

  void add_wide() {
    const std::vector<float> weights = xray::gaussian(sigma_px_);
    const float* image = stored().pixels;
    float* blurred = new_plane();
    const ImageRead input{image, image_.matrix, band(image_.matrix, weights.size() / 2)};
    const xray::Convolution blur = plan_rows(input, blurred, [&](const xray::ConvolutionImages& images) {
      return xray::plan_separable(stream_, images, weights, weights);
    });
    const auto enqueue = [=, this, own = band_pixels(), sharpened = replace_plane().pixels] {
      blur();
      map(stream_, own.size(),
          SharpenAgainst{image + own.begin, blurred + own.begin, amount_, sharpened + own.begin});
    };
    add_step("enhancement", enqueue, input);
    image_.enhancement.output = stored().pixels;
  }

  float sigma_px_ = 0;
  float amount_ = 0;
  Sharpen sharpen_{};
};

}  // namespace

StageKind convolution_stage() {
  const Numbers weights = Numbers{-1e4, 1e4}.list();
  return {
      .name = "convolution",
      .summary =
          "It applies a Gaussian blur, a separable kernel and a general kernel, as far as they are set.",
      .input = PortType::kXrayImage,
      .output = PortType::kXrayImage,
      .create = create_stage<ConvolutionStage>,
      .settings = {
          Setting::number("blur_px", "0", Numbers{0, 5}.in("pixels"),
                          "The blur has this standard deviation. It is off at 0."),
          Setting::number("row_kernel", "off", weights,
                          "Each row is convolved with these weights, an odd number up to 31."),
          Setting::number("column_kernel", "off", weights,
                          "Each column is convolved with these weights, an odd number up to 31."),
          Setting::number("kernel", "off", weights,
                          "The image is convolved with these weights, given row by row. The sides are odd, "
                          "and at most 31."),
          Setting::number("kernel_width", "auto", Numbers::integers(1, xray::kMostKernelSide).in("pixels"),
                          "A row of the kernel has this many weights. With auto, the kernel is a square.")}};
}

StageKind enhancement_stage() {
  return {
      .name = "enhancement",
      .summary = "It sharpens edges by unsharp masking.",
      .input = PortType::kXrayImage,
      .output = PortType::kXrayImage,
      .create = create_stage<EnhancementStage>,
      .settings = {
          Setting::number(
              "enhancement", "1", {0, 20},
              "This multiple of the difference from a blurred image is added. The stage is off at 0.")
              .live(starts_at("enhancement", 0)),
          Setting::number(
              "enhancement_px", "1.25", Numbers{0.3, 5}.in("pixels"),
              "The blur has this standard deviation. Above 1.25, it takes a pass over memory of its own.")}};
}

}  // namespace tactus::protocols
