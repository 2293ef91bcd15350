// Stages from k-space to k-space. What they apply belongs to the plane's calibration.
#include <utility>

#include "kernels/map.hpp"
#include "protocols/pipeline/stage.hpp"
#include "protocols/stages/mri/spiral/readout_timing.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/coil_compression.hpp"
#include "recon/mri/delays/delay_tensor.hpp"

namespace tactus::protocols {
namespace {

class PlaneCoilMixing final : public CalibrationPart {
 public:
  explicit PlaneCoilMixing(const StageContext& context)
      : stream_(context.stream),
        noise_covariance_(context.settings.flag("prewhiten") ? context.scan.noise_covariance
                                                             : std::vector<Complex>()),
        mixing_(mri::design_coil_mixing(context.calibration_kspace(), noise_covariance_,
                                        context.settings.number("virtual_coils").value_or(0),
                                        std::max<int>(context.scan.simultaneous_slices_mm.size(), 1))),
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
      : Stage(context), input_(std::get<DeviceKspace>(context.input)) {
    if (input_.coils != context.first_kspace().coils)
      throw UsageError("a protocol can compress its coils only once; remove a coil-compression stage");
    plane_ = context.calibration.part<PlaneCoilMixing>(context.name, context);
    const int coils = plane_->mixing().virtual_coils;
    auto* mixed = allocate<Complex>(input_.samples() * coils);
    add_step("coil compression", [=, this] {
      map(stream_, {input_.samples_per_readout, input_.readouts * coils},
          MixCoils{input_, coils, plane_->matrix(), mixed});
    });
    std::get<DeviceKspace>(output_).coils = coils;
    std::get<DeviceKspace>(output_).data = mixed;
  }

  void report(Findings& findings) const override {
    findings["channels"] = input_.coils;
    findings["virtual_coils"] = plane_->mixing().virtual_coils;
    findings["kept_energy"] = plane_->mixing().kept_energy;
    findings["prewhitened"] = plane_->mixing().whitened;
  }

 private:
  DeviceKspace input_;
  std::shared_ptr<const PlaneCoilMixing> plane_;
};

float largest_difference(const GradientDelay& a, const GradientDelay& b) {
  return std::max({std::abs(a.x - b.x), std::abs(a.y - b.y), std::abs(a.xy - b.xy)});
}

/// Turns the gradients' delays into the plane's, and estimates them while they are uncertain there. Each
/// encoding has its own, since later echoes can differ, and starts from what the first one has found. The
/// partitions of simultaneous slices share theirs.
class PlaneDelay final : public CalibrationPart {
 public:
  PlaneDelay(const StageContext& context, const std::string& name)
      : stream_(context.stream),
        partitions_(std::max<int>(context.scan.simultaneous_slices_mm.size(), 1)),
        on_device_(stream_, 1) {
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
  /// Sees a frame of its own encoding.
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
    std::vector<const Kspace*> partitions(partitions_);
    for (int index = 0; index < partitions_; ++index) partitions[index] = &frame.encoding(index).kspace;
    const auto found =
        mri::estimate_gradient_delay(partitions, is_known_ ? std::optional(expected) : std::nullopt);
    if (!found) return;
    // Where the data contradict what other planes or weaker frames have told, the data are believed.
    const float surprise = largest_difference(found->delay, expected);
    if (!is_given_ && surprise > kDeviations * std::hypot(error, found->error, kSureDelay)) tensor_ = {};
    tensor_.add(axes_of(frame), *found);
    is_known_ = true;
  }

  Stream& stream_;
  int partitions_;
  mri::DelayTensor tensor_;
  bool is_given_ = false;
  bool is_known_ = false;
  int tries_left_ = 0;
  std::optional<Recalibration> pending_;  ///< is set if the plane has had a frame since this encoding's last
  GradientDelay delay_;
  Buffer<GradientDelay> on_device_;
};

class GradientDelayStage final : public Stage {
 public:
  explicit GradientDelayStage(const StageContext& context) : Stage(context) {
    if (context.scan.cartesian && !context.settings.numbers("gradient_delay").empty())
      throw Error("a Cartesian scan takes no gradient delays; set gradient_delay=off");
    if (context.scan.cartesian || context.settings.text("gradient_delay") == "off") return;
    // A measured response holds the delays already, and an estimate from the nominal spokes would add them.
    if (context.settings.text("gradient_delay") == "auto" &&
        context.calibration.existing_part<CalibrationPart>(kGradientResponsePart))
      return;
    leads_ = context.encoding == 0 || context.scan.simultaneous_slices_mm.empty();
    const io::SeriesKey& series =
        (leads_ ? context.first_encoding().label : label_of(context.first_frame)).series;
    const std::string name = context.calibration.is_first(series)
                                 ? context.name
                                 : fmt::format("{} {} {}", context.name, series.contrast, series.set);
    plane_ = context.calibration.part<PlaneDelay>(name, context, name);
    const auto input = std::get<DeviceKspace>(context.input);
    auto* delayed = allocate<KPoint>(input.samples());
    add_step("gradient delay", [=, this] {
      map(stream_, {input.samples_per_readout, input.readouts},
          DelayTrajectory{input, plane_->on_device(), delayed});
    });
    std::get<DeviceKspace>(output_).trajectory = delayed;
  }

  bool prepare(const io::Frame& frame) override {
    if (leads_) plane_->prepare(own_encoding(frame));
    return false;
  }

  void report(Findings& findings) const override {
    const GradientDelay delay = plane_ ? plane_->delay() : GradientDelay{};
    findings["gradient_delay"] = std::vector<double>{delay.x, delay.y, delay.xy};
    findings["gradient_delay_source"] = std::string(plane_ ? plane_->source() : "off");
  }

 private:
  std::shared_ptr<PlaneDelay> plane_;  ///< is null if there is no correction
  bool leads_ = false;                 ///< whether it shows `plane_` the frames
};

}  // namespace

StageKind coil_compression_stage() {
  return {
      .name = "coil-compression",
      .summary = "It whitens the channels' noise, and mixes them into fewer virtual coils.",
      .input = PortType::kKspace,
      .output = PortType::kKspace,
      .create = create_stage<CoilCompressionStage>,
      .settings = {Setting::flag("prewhiten", "true",
                                 "If true and there are noise scans, the channels' noise is decorrelated."),
                   Setting::number("virtual_coils", "auto", Numbers::integers(1, 64).in("coils"),
                                   "This many principal components are kept. With auto, up to 12 channels "
                                   "are all kept, and more are reduced to between 8 and 12. Each further "
                                   "simultaneous slice adds 4 to these numbers.")}};
}

StageKind gradient_delay_stage() {
  return {
      .name = "gradient-delay",
      .summary = "It corrects a non-Cartesian trajectory for the delays of the gradients.",
      .input = PortType::kKspace,
      .output = PortType::kKspace,
      .create = create_stage<GradientDelayStage>,
      .settings = {Setting::choice("gradient_delay", {"auto", "off"}, Numbers{-50, 50}.list(3).in("samples"),
                                   "The delays are x,y,xy in a slice's first plane, and turn with it. With "
                                   "auto, they are estimated from the spokes of a radial scan.")}};
}

}  // namespace tactus::protocols
