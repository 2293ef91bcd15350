// Stages from k-space to k-space. They calibrate on the first frame and then hold still, so that nothing
// flickers.
#include "kernels/buffer.hpp"
#include "kernels/error.hpp"
#include "kernels/map.hpp"
#include "protocols/mri/stage_kinds.hpp"
#include "recon/mri/coil_compression.hpp"
#include "recon/mri/gradient_delay.hpp"

namespace tactus::protocols {
namespace {

class CoilCompressionStage final : public Stage {
 public:
  explicit CoilCompressionStage(const StageContext& context)
      : stream_(context.stream),
        input_(std::get<DeviceKspace>(context.input)),
        mixing_(design(context)),
        matrix_(stream_, mixing_.matrix),
        mixed_(stream_, input_.samples() * mixing_.virtual_coils) {}

  Port output() const override {
    DeviceKspace result = input_;
    result.coils = mixing_.virtual_coils;
    result.data = mixed_.data();
    return result;
  }

  std::vector<Step> steps() override {
    return {{"coil compression", [this] {
               map(stream_, {input_.samples_per_readout, input_.readouts * mixing_.virtual_coils},
                   MixCoils{input_, mixing_.virtual_coils, matrix_.data(), mixed_.data()});
             }}};
  }

  void report(Findings& findings) const override {
    findings["channels"] = input_.coils;
    findings["virtual_coils"] = mixing_.virtual_coils;
    findings["kept_energy"] = mixing_.kept_energy;
    findings["prewhitened"] = mixing_.whitened;
  }

 private:
  mri::CoilMixing design(const StageContext& context) const {
    if (input_.coils != context.first_kspace().coils) {
      throw UsageError("a protocol can compress its coils only once; remove a coil-compression stage");
    }
    std::span<const Complex> noise_covariance;
    if (context.settings.text("prewhiten") == "true") noise_covariance = context.scan.noise_covariance;
    return mri::design_coil_mixing(context.first_kspace(), noise_covariance,
                                   context.settings.number("virtual_coils").value_or(0));
  }

  Stream& stream_;
  DeviceKspace input_;
  mri::CoilMixing mixing_;
  Buffer<Complex> matrix_;
  Buffer<Complex> mixed_;
};

class GradientDelayStage final : public Stage {
 public:
  explicit GradientDelayStage(const StageContext& context)
      : stream_(context.stream), input_(std::get<DeviceKspace>(context.input)) {
    const std::string& setting = context.settings.text("gradient_delay");
    if (const std::vector<double> given = context.settings.numbers("gradient_delay"); !given.empty()) {
      if (context.scan.cartesian)
        throw Error("a Cartesian scan takes no gradient delays; set gradient_delay=off");
      delay_ = mri::GradientDelay{static_cast<float>(given[0]), static_cast<float>(given[1]),
                                  static_cast<float>(given[2])};
      source_ = "given";
    } else if (setting == "auto" && !context.scan.cartesian) {
      delay_ = mri::estimate_gradient_delay(context.first_kspace());
      source_ = delay_ ? "estimated" : "cannot be estimated from this trajectory and data";
    }
    if (delay_) delayed_ = Buffer<KPoint>(stream_, input_.samples());
  }

  Port output() const override {
    DeviceKspace result = input_;
    if (delay_) result.trajectory = delayed_.data();
    return result;
  }

  std::vector<Step> steps() override {
    if (!delay_) return {};
    return {{"gradient delay", [this] {
               map(stream_, {input_.samples_per_readout, input_.readouts},
                   DelayTrajectory{input_, delay_->x, delay_->y, delay_->xy, delayed_.data()});
             }}};
  }

  void report(Findings& findings) const override {
    const mri::GradientDelay delay = delay_.value_or(mri::GradientDelay{});
    findings["gradient_delay"] = std::vector<double>{delay.x, delay.y, delay.xy};
    findings["gradient_delay_source"] = source_;
  }

 private:
  Stream& stream_;
  DeviceKspace input_;
  std::optional<mri::GradientDelay> delay_;
  std::string source_ = "off";
  Buffer<KPoint> delayed_;
};

}  // namespace

StageKind coil_compression_stage() {
  return {"coil-compression",
          PortType::kKspace,
          PortType::kKspace,
          {{"prewhiten",
            "true",
            {"true", "false"},
            {},
            "Decorrelate the channels' noise, if there are noise scans."},
           {"virtual_coils",
            "auto",
            {"auto"},
            Numbers{1, 64, true}.in("coils"),
            "Principal components to keep. auto keeps up to 12 channels, and 8 to 12 of more."}},
          create_stage<CoilCompressionStage>};
}

StageKind gradient_delay_stage() {
  return {"gradient-delay",
          PortType::kKspace,
          PortType::kKspace,
          {{"gradient_delay",
            "auto",
            {"auto", "off"},
            Numbers{-50, 50, false, 3}.in("samples"),
            "x,y,xy in samples. auto estimates them from the first frame of a radial scan."}},
          create_stage<GradientDelayStage>};
}

}  // namespace tactus::protocols
