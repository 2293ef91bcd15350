// Stages on complex images.
#include "kernels/buffer.hpp"
#include "kernels/map.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "protocols/stages/mri/stage_kinds.hpp"

namespace tactus::protocols {
namespace {

class TemporalMedianStage final : public Stage {
 public:
  explicit TemporalMedianStage(const StageContext& context)
      : stream_(context.stream),
        input_(std::get<ComplexImage>(context.input)),
        frames_(*context.settings.number("median_frames")) {
    if (frames_ == 1) return;
    history_ = Buffer<Complex>(stream_, frames_ * input_.matrix.area());
    median_ = Buffer<Complex>(stream_, input_.matrix.area());
    stream_.fill(history_.data(), kNanByte, history_.bytes());
  }

  Port output() const override { return frames_ == 1 ? input_ : ComplexImage{median_.data(), input_.matrix}; }

  std::vector<StageStep> steps() override {
    if (frames_ == 1) return {};
    return {{"temporal median", [this, pixels = input_.matrix.area()] {
               map(stream_, pixels,
                   TemporalMedian{pixels, frames_, input_.data, history_.data(), median_.data()});
             }}};
  }

 private:
  Stream& stream_;
  ComplexImage input_;
  int frames_;
  Buffer<Complex> history_;
  Buffer<Complex> median_;
};

io::ImageKind image_kind(const std::string& name) {
  if (name == "complex") return io::ImageKind::kComplex;
  return name == "phase" ? io::ImageKind::kPhase : io::ImageKind::kMagnitude;
}

class ComponentStage final : public Stage {
 public:
  explicit ComponentStage(const StageContext& context)
      : stream_(context.stream),
        input_(std::get<ComplexImage>(context.input)),
        kind_(image_kind(context.settings.text("output"))),
        component_(stream_, input_.matrix.area()) {}

  Port output() const override {
    if (kind_ == io::ImageKind::kComplex) return OutputImage{input_.matrix, kind_, input_.data};
    return OutputImage{input_.matrix, kind_, component_.data()};
  }

  std::vector<StageStep> steps() override {
    const int pixels = input_.matrix.area();
    if (kind_ == io::ImageKind::kComplex) return {};
    if (kind_ == io::ImageKind::kPhase) {
      return {{"phase", [=, this] { map(stream_, pixels, TakePhase{input_.data, component_.data()}); }}};
    }
    return {{"magnitude", [=, this] {
               map(stream_, pixels, TakeMagnitude{input_.data, component_.data()});
             }}};
  }

 private:
  Stream& stream_;
  ComplexImage input_;
  io::ImageKind kind_;
  Buffer<float> component_;
};

}  // namespace

StageKind temporal_median_stage() {
  return {"temporal-median",
          PortType::kComplexImage,
          PortType::kComplexImage,
          {{"median_frames",
            "1",
            {},
            Numbers{1, TemporalMedian::kMostFrames, true}.in("frames"),
            "A median over the last frames calms streaks, and lags by half as many."}},
          create_stage<TemporalMedianStage>};
}

StageKind component_stage() {
  return {"component",
          PortType::kComplexImage,
          PortType::kOutputImage,
          {{"output",
            "magnitude",
            {"magnitude", "phase", "complex"},
            {},
            "What a pixel holds; phase is in radians."}},
          create_stage<ComponentStage>};
}

}  // namespace tactus::protocols
