// The stage that gives the solver its time segments, and the one behind the solver that measures the field.
#include <cmath>

#include "io/fail.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "kernels/map.hpp"
#include "protocols/stages/mri/spiral/given_field.hpp"
#include "protocols/stages/mri/spiral/measured_field.hpp"
#include "protocols/stages/mri/spiral/readout_timing.hpp"
#include "protocols/stages/stage_kinds.hpp"

namespace tactus::protocols {
namespace {

/// The segments are fixed from the first map on, so they allow for fat and for lungs that come into view.
double range_to_correct_hz(const MeasuredField& measured, const StageContext& context,
                           const mri::ReadoutTimes& readout) {
  constexpr double kUsualShare = 4e-6;
  constexpr double kUsualHz = 300;
  const double resonance_hz = context.scan.sequence.resonance_frequency_hz.value_or(0);
  const double usual_hz = resonance_hz > 1e6 ? std::min(kUsualShare * resonance_hz, kUsualHz) : kUsualHz;
  const double most_hz = std::floor(0.5 * mri::SegmentDesign::kMostCycles / readout.duration_s());
  const double first_hz = std::min((measured.highest_hz - measured.lowest_hz) / 2, most_hz);
  const std::optional<double> given_hz = context.settings.number("field_range_hz");
  if (measured.progress == MeasuredField::Progress::kInTrials)
    return std::min(first_hz, given_hz.value_or(first_hz));
  return given_hz.value_or(std::clamp(usual_hz, first_hz, most_hz));
}

int sample_nearest_centre(const Kspace& frame) {
  const auto radius = [](KPoint k) { return std::isnan(k.x) ? INFINITY : std::hypot(k.x, k.y); };
  const auto path = std::span(frame.trajectory).first(frame.samples_per_readout);
  return static_cast<int>(std::ranges::min_element(path, {}, radius) - path.begin());
}

class OffResonanceStage final : public Stage {
 public:
  explicit OffResonanceStage(const StageContext& context) : Stage(context) {
    if (context.settings.text("field_map") == "none") return;
    if (!context.scan.simultaneous_slices_mm.empty())
      throw Error("field_map cannot correct simultaneous slices; set field_map=none");
    timing_.emplace(context, "field_map");
    context.settings.file("field_map") ? use_file(context) : use_echoes(context);
  }

  bool accepts(const io::Frame& frame) const override {
    return !timing_ ||
           (timing_->suits(own_encoding(frame)) && !(lacks_map_ && own_encoding(frame).first_echoes));
  }

  bool prepare(const io::Frame& frame) override {
    if (given_) given_->check(own_encoding(frame).label);
    if (!measured_) return false;
    if (!measured_->has_stage)
      throw UsageError("field_map=echoes needs an echo-field stage behind the reconstruction; add one");
    if (lacks_map_ && io::has_signal(own_encoding(frame).kspace)) {
      throw Error(
          "field_map=echoes needs the echoes 0 and 1 of set 0 in turn, each in a series of its own, but one "
          "of them does not come; number the echoes by the contrast counter");
    }
    return false;
  }

  void report(Findings& findings) const override {
    if (!timing_) return;
    findings["time_segments"] = std::get<DeviceKspace>(output_).segments.count;
    findings["field_range_hz"] = std::vector<double>{centre_hz_ - range_hz_, centre_hz_ + range_hz_};
    if (!measured_) return;
    findings["beyond_field_range"] = measured_->share_beyond(centre_hz_ - range_hz_, centre_hz_ + range_hz_);
    findings["field_mean_hz"] = measured_->mean_hz;
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    constexpr double kNotableShare = 0.01;
    if (finding_or(findings, "beyond_field_range", 0.0) <= kNotableShare) return {};
    return {"some of the signal lies beyond the range that is corrected; raise field_range_hz"};
  }

 private:
  void use_file(const StageContext& context) {
    given_ = context.calibration.part<GivenField>(GivenField::kName, context.settings, context.scan,
                                                  context.first_encoding().label, context.calibration);
    given_->check(context.first_encoding().label);
    range_hz_ = given_->range_hz();
    centre_hz_ = given_->centre_hz();
    offsets_hz_ = Buffer<float>(stream_, given_->offsets().hertz);
    add_segments({offsets_hz_.data(), context.matrix(), 1, 1}, 0, context.matrix(), timing_->times())();
    demodulate(timing_->times());
  }

  void use_echoes(const StageContext& context) {
    measured_ = context.calibration.part<MeasuredField>(MeasuredField::kName, stream_, context.settings,
                                                        context.scan);
    lacks_map_ = measured_->progress == MeasuredField::Progress::kUnmeasured;
    mri::ReadoutTimes times = timing_->times();
    range_hz_ = range_to_correct_hz(*measured_, context, times);
    centre_hz_ = measured_->centre_hz(range_hz_);
    // With time counted from the echo, an image's phase does not depend on the map that it helps to make.
    times.first_s = -times.dwell_s * sample_nearest_centre(context.first_kspace());
    add_step("time segments", add_segments(measured_->field.on_device(measured_->spacing_s), centre_hz_,
                                           context.matrix(), times));
    demodulate(times);
  }

  /// Returns the work that computes the phasors from the map.
  std::function<void()> add_segments(const DeviceFieldMap& field, float field_centre_hz, Extent matrix,
                                     const mri::ReadoutTimes& times) {
    if (const double cycles = 2 * range_hz_ * times.duration_s(); cycles > mri::SegmentDesign::kMostCycles) {
      io::fail(
          "the field_map spans {:.0f} Hz, which is {:.3g} cycles in a readout of {:.3g} ms, and the limit is "
          "{}; put NaN into the map's air, or set field_range_hz to at most {}",
          2 * range_hz_, cycles, 1e3 * times.duration_s(), mri::SegmentDesign::kMostCycles,
          std::floor(0.5 * mri::SegmentDesign::kMostCycles / times.duration_s()));
    }
    const mri::SegmentDesign design = mri::design_segments(range_hz_, times);
    const int count = static_cast<int>(design.times_s.size());
    if (count == 0) return [] {};
    times_s_ = Buffer<float>(stream_, design.times_s);
    weights_ = Buffer<float>(stream_, design.weights);
    const SegmentPhasors kernel{field,
                                static_cast<float>(range_hz_),
                                matrix,
                                times_s_.data(),
                                allocate<Complex>(static_cast<std::size_t>(count) * matrix.area()),
                                field_centre_hz};
    std::get<DeviceKspace>(output_).segments = {count, weights_.data(), kernel.phasors};
    return [=, this] { map(stream_, {matrix.width, matrix.height * count}, kernel); };
  }

  /// Real weights need a range that is symmetric about 0.
  void demodulate(const mri::ReadoutTimes& times) {
    auto& kspace = std::get<DeviceKspace>(output_);
    std::vector<Complex> wave(kspace.samples_per_readout);
    for (int sample = 0; Complex & value : wave)
      value = phasor(std::fmod(centre_hz_ * times.of(sample++), 1));
    wave_ = Buffer<Complex>(stream_, wave);
    const DemodulateReadouts kernel{kspace, wave_.data(), allocate<Complex>(kspace.samples() * kspace.coils)};
    const Extent extent{kspace.samples_per_readout, kspace.readouts * kspace.coils};
    add_step("demodulation", [=, this] { map(stream_, extent, kernel); });
    kspace.data = kernel.demodulated;
  }

  std::optional<ReadoutTiming> timing_;  ///< is empty if there is no correction
  std::shared_ptr<const GivenField> given_;
  std::shared_ptr<const MeasuredField> measured_;
  double range_hz_ = 0;
  double centre_hz_ = 0;
  bool lacks_map_ = false;  ///< whether it was built before the plane had its first echoes
  Buffer<float> offsets_hz_;
  Buffer<float> times_s_;
  Buffer<float> weights_;
  Buffer<Complex> wave_;
};

class EchoFieldStage final : public Stage {
 public:
  explicit EchoFieldStage(const StageContext& context) : Stage(context) {
    if (!context.calibration.existing_part<MeasuredField>(MeasuredField::kName)) return;
    const ArrayView<const Complex> image = std::get<ComplexImage>(context.input).pixels;
    if (image.matrix != context.matrix())
      throw UsageError("an echo-field stage needs an image of the scan's matrix; give it the reconstruction");
    const auto measured = context.calibration.part<MeasuredField>(MeasuredField::kName, stream_,
                                                                  context.settings, context.scan);
    measured->has_stage = true;
    const io::SeriesKey& series = context.first_encoding().label.series;
    if (series.set > 0 || series.contrast > 1) return;
    add_step("field from echoes", [measured, image, is_first = series.contrast == 0] {
      is_first ? measured->field.take_first_echo(image.data) : measured->field.take_second_echo(image.data);
    });
  }
};

}  // namespace

StageKind off_resonance_stage() {
  return {.name = "off-resonance",
          .summary = "It lets the solver undo the blur that off-resonance causes in spirals and spokes.",
          .input = PortType::kKspace,
          .output = PortType::kKspace,
          .create = create_stage<OffResonanceStage>,
          .settings =
              {{.name = "field_map",
                .default_value = "none",
                .words = {"none", "echoes"},
                .meaning =
                    "This `.npy` file has [each pixel's frequency](methods/spirals.md#off-resonance) in Hz. "
                    "With echoes, the scan's first two echoes give the map.",
                .takes_file = true},
               Setting::number(
                   "field_range_hz", "auto", Numbers{1, 1e5}.in("Hz"),
                   "Frequencies are corrected this far to either side. Less is faster. With "
                   "auto, that is all of the map's range, and with echoes up to 300 Hz if that is more."),
               Setting::number("field_mean_hz", "auto", Numbers{-1e5, 1e5}.in("Hz"),
                               "Of the maps that two echoes allow, the one whose mean is nearest to this is "
                               "taken. With auto, it is the one that gives the sharpest image."),
               Setting::number("echo_spacing_ms", "auto", Numbers{0.01, 1000}.in("ms"),
                               "The second echo comes this long after the first. With auto, the header's "
                               "echo times tell it."),
               dwell_time_setting()},
          .notes_on = OffResonanceStage::notes_on};
}

StageKind echo_field_stage() {
  return {
      .name = "echo-field",
      .summary = "With field_map=echoes, it renews the map from the images, and passes them on unchanged.",
      .input = PortType::kComplexImage,
      .output = PortType::kComplexImage,
      .create = create_stage<EchoFieldStage>};
}

}  // namespace tactus::protocols
