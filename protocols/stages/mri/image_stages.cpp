// Stages on complex images.
#include <fmt/core.h>

#include "kernels/map.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "protocols/pipeline/stage.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/coil_maps.hpp"

namespace tactus::protocols {
namespace {

struct TemporalMedianStage final : Stage {
  explicit TemporalMedianStage(const StageContext& context) : Stage(context) {
    const int frames = *context.settings.number("median_frames");
    if (frames == 1) return;
    const ArrayView<const Complex> input = std::get<ComplexImage>(context.input).pixels;
    const int pixels = input.matrix.area();
    auto* history = allocate<Complex>(frames * pixels);
    auto* median = allocate<Complex>(pixels);
    stream_.fill(history, kNanByte, frames * input.bytes());
    add_step("temporal median", [=, this] {
      map(stream_, pixels, TemporalMedian{pixels, frames, input.data, history, median});
    });
    std::get<ComplexImage>(output_).pixels.data = median;
  }
};

struct ComponentStage final : Stage {
  explicit ComponentStage(const StageContext& context) : Stage(context) {
    const ArrayView<const Complex> input = std::get<ComplexImage>(context.input).pixels;
    const std::string& component = context.settings.text("output");
    if (component == "complex") {
      output_ = OutputImage{input.matrix, io::ImageKind::kComplex, input.data};
    } else if (component == "coils") {
      take_coil_maps(context);
    } else if (component == "phase") {
      take<TakePhase>(component, input, io::ImageKind::kPhase);
    } else {
      take<TakeMagnitude>(component, input, io::ImageKind::kMagnitude);
    }
  }

  void take_coil_maps(const StageContext& context) {
    mri::CoilMaps* source = std::get<ComplexImage>(context.input).coil_maps;
    if (source == nullptr) {
      throw UsageError(fmt::format(
          "output=coils needs a reconstructed image, but the stage '{}' takes '{}', which the protocol's own "
          "code may have changed; give it the reconstruction as its input",
          context.name, context.references.front().name.text));
    }
    const ArrayView<const Complex> maps = source->request();
    output_ = OutputImage{
        .matrix = maps.matrix, .kind = io::ImageKind::kComplex, .pixels = maps.data, .channels = maps.layers};
  }

  template <class Kernel>
  void take(const std::string& name, ArrayView<const Complex> input, io::ImageKind kind) {
    auto* values = allocate<float>(input.size());
    add_step(name, [=, this] { map(stream_, input.matrix.area(), Kernel{input.data, values}); });
    output_ = OutputImage{input.matrix, kind, values};
  }
};

}  // namespace

StageKind temporal_median_stage() {
  return {.name = "temporal-median",
          .summary = "It takes each pixel's median over the last frames, which calms streaks.",
          .input = PortType::kComplexImage,
          .output = PortType::kComplexImage,
          .create = create_stage<TemporalMedianStage>,
          .settings = {Setting::number(
              "median_frames", "1", Numbers::integers(1, TemporalMedian::kMostFrames).in("frames"),
              "The median covers this many frames, and lags by half as many. It is off at 1.")}};
}

StageKind component_stage() {
  return {
      .name = "component",
      .summary =
          "It puts out the magnitude or the phase of an image, its complex values, or the coils' "
          "sensitivities.",
      .input = PortType::kComplexImage,
      .output = PortType::kOutputImage,
      .create = create_stage<ComponentStage>,
      .settings = {Setting::choice("output", {"magnitude", "phase", "complex", "coils"},
                                   "Each pixel holds this value. The phase is in radians. With coils, the "
                                   "image has a complex channel for each virtual coil.")}};
}

}  // namespace tactus::protocols
