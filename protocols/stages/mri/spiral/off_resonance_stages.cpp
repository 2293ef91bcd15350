// The stage that gives the solver its time segments, and the one behind the solver that measures the field.
#include <cmath>

#include "io/fail.hpp"
#include "kernels/map.hpp"
#include "protocols/stages/mri/spiral/given_field.hpp"
#include "protocols/stages/mri/spiral/readout_timing.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/spiral/echo_field.hpp"

namespace tactus::protocols {
namespace {

/// The field map that a plane's first two echoes give. All its echoes and sets use it.
struct MeasuredField final : CalibrationPart {
  static constexpr const char* kName = "field from echoes";

  explicit MeasuredField(const StageContext& context) : field(context.stream, context.matrix()) {}

  mri::EchoField field;
  bool is_measured = false;        ///< whether the protocol has a stage for that
  std::array<bool, 2> has_echo{};  ///< whether that stage has met the first, and the second
};

double echo_spacing_s(const StageContext& context) {
  if (const std::optional<double> ms = context.settings.number("echo_spacing_ms")) return 1e-3 * *ms;
  constexpr double kLeastSpacingMs = 0.01;
  const std::vector<double>& times_ms = context.scan.sequence.echo_times_ms;
  if (times_ms.size() < 2 || !(std::abs(times_ms[1] - times_ms[0]) >= kLeastSpacingMs)) {
    throw Error(
        "field_map=echoes needs two echoes, but the header states no two different echo times; set "
        "echo_spacing_ms, or give a file as the field_map");
  }
  return 1e-3 * (times_ms[1] - times_ms[0]);
}

/// The segments are fixed before the map is known, so they allow for fat and for the air in lungs and throat.
double expected_range_hz(const io::ScanDescription& scan, const mri::ReadoutTimes& readout) {
  constexpr double kUsualShare = 4e-6;
  constexpr double kUsualHz = 300;
  const double resonance_hz = scan.sequence.resonance_frequency_hz.value_or(0);
  return std::min({kUsualHz, resonance_hz > 1e6 ? kUsualShare * resonance_hz : kUsualHz,
                   std::floor(0.5 * mri::SegmentDesign::kMostCycles / readout.duration_s())});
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
    return !timing_ || timing_->suits(own_encoding(frame));
  }

  bool prepare(const io::Frame& frame) override {
    if (given_) given_->check(own_encoding(frame).label);
    if (!measured_) return false;
    if (!measured_->is_measured)
      throw UsageError("field_map=echoes needs an echo-field stage behind the reconstruction; add one");
    if (!has_both_echoes() && --frames_of_patience_ < 0) {
      throw Error(
          "field_map=echoes needs the echoes 0 and 1 of set 0 in turn, each in a series of its own, but one "
          "of them does not come; number the echoes by the contrast counter");
    }
    return false;
  }

  void report(Findings& findings) const override {
    if (!timing_) return;
    findings["time_segments"] = std::get<DeviceKspace>(output_).segments.count;
    const double centre_hz = given_ ? given_->centre_hz() : 0;
    findings["field_range_hz"] = std::vector<double>{centre_hz - range_hz_, centre_hz + range_hz_};
    if (!measured_) return;
    findings["beyond_field_range"] = measured_->field.share_beyond(range_hz_ * std::abs(spacing_s_));
    findings["has_field_map"] = has_both_echoes();
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    constexpr double kNotableShare = 0.01;
    if (!findings.contains("has_field_map")) return {};
    std::vector<std::string> notes;
    if (!finding_or(findings, "has_field_map", true) || finding_or(findings, "frames", 0) < 2) {
      notes.emplace_back(
          "field_map=echoes corrects the frames after the first two echoes, and the scan has none; make a "
          "file of the map from output=complex");
    }
    if (finding_or(findings, "beyond_field_range", 0.0) > kNotableShare)
      notes.emplace_back("some of the signal lies beyond the range that is corrected; raise field_range_hz");
    return notes;
  }

 private:
  bool has_both_echoes() const { return measured_->has_echo[0] && measured_->has_echo[1]; }

  void use_file(const StageContext& context) {
    given_ = context.calibration.part<GivenField>(context.name, context);
    given_->check(context.first_encoding().label);
    range_hz_ = given_->range_hz();
    offsets_hz_ = Buffer<float>(stream_, given_->offsets().hertz);
    add_segments({offsets_hz_.data(), context.matrix(), 1, 1}, context.matrix(), timing_->times())();
    demodulate(given_->centre_hz());
  }

  void use_echoes(const StageContext& context) {
    spacing_s_ = echo_spacing_s(context);
    // Frames that are dropped can keep an announced echo away for a while.
    frames_of_patience_ = context.scan.contrasts > 1 ? 32 : 2;
    measured_ = context.calibration.part<MeasuredField>(MeasuredField::kName, context);
    mri::ReadoutTimes times = timing_->times();
    range_hz_ = context.settings.number("field_range_hz").value_or(expected_range_hz(context.scan, times));
    // With time counted from the echo, an image's phase does not depend on the map that it helps to make.
    times.first_s = -times.dwell_s * sample_nearest_centre(context.first_kspace());
    add_step("time segments", add_segments(measured_->field.on_device(spacing_s_), context.matrix(), times));
  }

  /// Returns the work that computes the phasors from the map.
  std::function<void()> add_segments(const DeviceFieldMap& field, Extent matrix,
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
    const SegmentPhasors kernel{field, static_cast<float>(range_hz_), matrix, times_s_.data(),
                                allocate<Complex>(static_cast<std::size_t>(count) * matrix.area())};
    std::get<DeviceKspace>(output_).segments = {count, weights_.data(), kernel.phasors};
    return [=, this] { map(stream_, {matrix.width, matrix.height * count}, kernel); };
  }

  /// Real weights need a range that is symmetric about 0.
  void demodulate(double hertz) {
    auto& kspace = std::get<DeviceKspace>(output_);
    std::vector<Complex> wave(kspace.samples_per_readout);
    for (int sample = 0; Complex & value : wave)
      value = phasor(std::fmod(hertz * timing_->times().of(sample++), 1));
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
  double spacing_s_ = 0;
  int frames_of_patience_ = 0;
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
    const auto measured = context.calibration.part<MeasuredField>(MeasuredField::kName, context);
    measured->is_measured = true;
    const io::SeriesKey& series = context.first_encoding().label.series;
    if (series.set > 0 || series.contrast > 1) return;
    measured->has_echo.at(series.contrast) = true;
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
               Setting::number("field_range_hz", "auto", Numbers{1, 1e5}.in("Hz"),
                               "Frequencies are corrected this far to either side. Less is faster. With "
                               "auto, that is all of a file's range, and up to 300 Hz with echoes."),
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
