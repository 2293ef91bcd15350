// Stages from k-space to k-space. What they apply belongs to the plane's calibration.
#include <fmt/core.h>

#include <utility>

#include "kernels/buffer.hpp"
#include "kernels/error.hpp"
#include "kernels/map.hpp"
#include "protocols/stages/mri/stage_kinds.hpp"
#include "recon/mri/coil_compression.hpp"
#include "recon/mri/delay_tensor.hpp"

namespace tactus::protocols {
namespace {

class PlaneCoilMixing final : public CalibrationPart {
 public:
  explicit PlaneCoilMixing(const StageContext& context)
      : stream_(context.stream),
        noise_covariance_(context.settings.text("prewhiten") == "true" ? context.scan.noise_covariance
                                                                       : std::vector<Complex>()),
        mixing_(mri::design_coil_mixing(context.calibration_kspace(), noise_covariance_,
                                        context.settings.number("virtual_coils").value_or(0))),
        matrix_(stream_, mixing_.matrix) {}

  const mri::CoilMixing& mixing() const { return mixing_; }
  const Complex* matrix() const { return matrix_.data(); }

  bool is_outdated(ArrayView<const Complex> centre) override {
    constexpr double kNotableLoss = 0.03;
    if (mixing_.discarded.empty()) return false;
    return mri::discarded_share(mixing_, centre) > 2 * (1 - mixing_.kept_energy) + kNotableLoss;
  }

  void follow(const io::KspaceFrame& frame, Recalibration cause) override {
    // A mixing that keeps every component suits every plane.
    if (cause == Recalibration::kNone || mixing_.discarded.empty()) return;
    mixing_ = mri::follow_coil_mixing(mixing_, frame.kspace, noise_covariance_);
    // Earlier frames keep the old matrix, since the copy waits its turn on the stream.
    stream_.copy(matrix_.data(), mixing_.matrix.data(), matrix_.bytes());
    stream_.synchronize();
  }

 private:
  Stream& stream_;
  std::vector<Complex> noise_covariance_;
  mri::CoilMixing mixing_;
  Buffer<Complex> matrix_;
};

class CoilCompressionStage final : public Stage {
 public:
  explicit CoilCompressionStage(const StageContext& context)
      : stream_(context.stream),
        input_(physical_channels(context)),
        plane_(context.calibration.part<PlaneCoilMixing>(context.name, context)),
        virtual_coils_(plane_->mixing().virtual_coils),
        mixed_(stream_, input_.samples() * virtual_coils_) {}

  Port output() const override {
    DeviceKspace result = input_;
    result.coils = virtual_coils_;
    result.data = mixed_.data();
    return result;
  }

  std::vector<StageStep> steps() override {
    return {{"coil compression", [this] {
               map(stream_, {input_.samples_per_readout, input_.readouts * virtual_coils_},
                   MixCoils{input_, virtual_coils_, plane_->matrix(), mixed_.data()});
             }}};
  }

  void report(Findings& findings) const override {
    findings["channels"] = input_.coils;
    findings["virtual_coils"] = virtual_coils_;
    findings["kept_energy"] = plane_->mixing().kept_energy;
    findings["prewhitened"] = plane_->mixing().whitened;
  }

 private:
  static DeviceKspace physical_channels(const StageContext& context) {
    const auto input = std::get<DeviceKspace>(context.input);
    if (input.coils != context.first_kspace().coils)
      throw UsageError("a protocol can compress its coils only once; remove a coil-compression stage");
    return input;
  }

  Stream& stream_;
  DeviceKspace input_;
  std::shared_ptr<const PlaneCoilMixing> plane_;
  int virtual_coils_;
  Buffer<Complex> mixed_;
};

float largest_difference(const GradientDelay& a, const GradientDelay& b) {
  return std::max({std::abs(a.x - b.x), std::abs(a.y - b.y), std::abs(a.xy - b.xy)});
}

/// Turns the gradients' delays into the plane's, and estimates them while they are uncertain there. Each
/// encoding has its own, since later echoes can differ, and starts from what the first one has found.
class PlaneDelay final : public CalibrationPart {
 public:
  PlaneDelay(const StageContext& context, const std::string& name)
      : stream_(context.stream), on_device_(stream_, 1) {
    const std::vector<double> given = context.settings.numbers("gradient_delay");
    const io::KspaceFrame& frame = context.first_encoding();
    is_given_ = is_known_ = !given.empty();
    auto earlier = context.calibration.earlier_part<PlaneDelay>(name);
    if (!earlier) earlier = context.calibration.existing_part<PlaneDelay>(context.name);
    if (earlier) {
      tensor_ = earlier->tensor_;
      is_known_ = earlier->is_known_;
    } else if (is_given_) {
      const auto part = [&](int index) { return static_cast<float>(given[index]); };
      tensor_.add(axes_of(frame), {.delay = {part(0), part(1), part(2)}, .error = 0});
    }
    update(frame, Recalibration::kNewSignal);
    apply(frame);
  }

  const GradientDelay* on_device() const { return on_device_.data(); }
  const GradientDelay& delay() const { return delay_; }
  const char* source() const {
    if (is_given_) return "given";
    return is_known_ ? "estimated" : "cannot be estimated from this trajectory and data";
  }

  void follow(const io::KspaceFrame& /*frame*/, Recalibration cause) override {
    pending_ = std::max(cause, pending_.value_or(cause));
  }
  /// Shows it a frame of its own encoding.
  void prepare(const io::KspaceFrame& frame) {
    if (pending_) update(frame, *std::exchange(pending_, std::nullopt));
    apply(frame);
  }

 private:
  /// An error this small, in samples, shows in no image.
  static constexpr float kSureDelay = 0.02F;
  /// Noisy data never become sure, and an estimate takes longer than a frame does on a GPU.
  static constexpr int kMostTries = 4;

  static mri::PlaneAxes axes_of(const io::KspaceFrame& frame) {
    return {frame.label.geometry.read_direction, frame.label.geometry.phase_direction};
  }

  void update(const io::KspaceFrame& frame, Recalibration cause) {
    if (cause != Recalibration::kNone) tries_left_ = kMostTries;
    const bool is_unsure = tries_left_ > 0 && tensor_.in_plane(axes_of(frame)).error > kSureDelay;
    if (is_unsure || (cause == Recalibration::kNewSignal && !is_given_)) {
      --tries_left_;
      estimate(frame);
    }
  }

  void apply(const io::KspaceFrame& frame) {
    const GradientDelay delay = tensor_.in_plane(axes_of(frame)).delay;
    // A plane that turns slowly need not pay for a launch in every frame.
    if (largest_difference(delay, delay_) < kSureDelay / 10) return;
    delay_ = delay;
    map(stream_, 1, SetDelay{delay, on_device_.data()});
  }

  void estimate(const io::KspaceFrame& frame) {
    constexpr float kDeviations = 5;
    const auto [expected, error] = tensor_.in_plane(axes_of(frame));
    const auto found =
        mri::estimate_gradient_delay(frame.kspace, is_known_ ? std::optional(expected) : std::nullopt);
    if (!found) return;
    // Where the data contradict what other planes or weaker frames have told, the data are believed.
    const float surprise = largest_difference(found->delay, expected);
    if (!is_given_ && surprise > kDeviations * std::hypot(error, found->error, kSureDelay)) tensor_ = {};
    tensor_.add(axes_of(frame), *found);
    is_known_ = true;
  }

  Stream& stream_;
  mri::DelayTensor tensor_;
  bool is_given_ = false;
  bool is_known_ = false;
  int tries_left_ = 0;
  std::optional<Recalibration> pending_;  ///< if the plane has had a frame since this encoding's last
  GradientDelay delay_;
  Buffer<GradientDelay> on_device_;
};

class GradientDelayStage final : public Stage {
 public:
  explicit GradientDelayStage(const StageContext& context)
      : stream_(context.stream), encoding_(context.encoding), input_(std::get<DeviceKspace>(context.input)) {
    if (context.scan.cartesian && !context.settings.numbers("gradient_delay").empty())
      throw Error("a Cartesian scan takes no gradient delays; set gradient_delay=off");
    if (context.scan.cartesian || context.settings.text("gradient_delay") == "off") return;
    const io::SeriesKey& series = context.first_encoding().label.series;
    const std::string name = context.calibration.is_first(series)
                                 ? context.name
                                 : fmt::format("{} {} {}", context.name, series.contrast, series.set);
    plane_ = context.calibration.part<PlaneDelay>(name, context, name);
    delayed_ = Buffer<KPoint>(stream_, input_.samples());
  }

  Port output() const override {
    DeviceKspace result = input_;
    if (plane_) result.trajectory = delayed_.data();
    return result;
  }

  std::vector<StageStep> steps() override {
    if (!plane_) return {};
    return {{"gradient delay", [this] {
               map(stream_, {input_.samples_per_readout, input_.readouts},
                   DelayTrajectory{input_, plane_->on_device(), delayed_.data()});
             }}};
  }

  bool prepare(const io::Frame& frame) override {
    if (plane_) plane_->prepare(std::get<io::KspaceFrame>(frame).encoding(encoding_));
    return false;
  }

  void report(Findings& findings) const override {
    const GradientDelay delay = plane_ ? plane_->delay() : GradientDelay{};
    findings["gradient_delay"] = std::vector<double>{delay.x, delay.y, delay.xy};
    findings["gradient_delay_source"] = std::string(plane_ ? plane_->source() : "off");
  }

 private:
  Stream& stream_;
  int encoding_;
  DeviceKspace input_;
  std::shared_ptr<PlaneDelay> plane_;  ///< null if there is no correction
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
            "x,y,xy in samples, in a slice's first plane. auto estimates them from the spokes of a radial "
            "scan."}},
          create_stage<GradientDelayStage>};
}

}  // namespace tactus::protocols
