// The stages that measure temperature; see docs/methods/thermometry.md.
#include <fmt/core.h>

#include "io/fail.hpp"
#include "protocols/pipeline/stage.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/coil_maps.hpp"
#include "recon/mri/thermometry/thermometer.hpp"

namespace tactus::protocols {
namespace {

using thermometry::FrameTime;
using thermometry::Thermometer;

// A header's value beyond these is in another unit, or stands for none.
constexpr double kLeastEchoTimeMs = 0.1;
constexpr double kMostEchoTimeMs = 1000;
constexpr double kLeastFrequencyMhz = 0.1;
constexpr double kMostFrequencyMhz = 1500;

double echo_time_ms_of(const StageContext& context) {
  const std::size_t echo = context.first_encoding().label.series.contrast;
  const std::vector<double> given = context.settings.numbers("echo_time_ms");
  const std::vector<double>& times_ms = given.empty() ? context.scan.sequence.echo_times_ms : given;
  if (echo < times_ms.size() && times_ms[echo] >= kLeastEchoTimeMs && times_ms[echo] <= kMostEchoTimeMs)
    return times_ms[echo];
  io::fail("thermometry needs the echo time{}, but {} {}; set echo_time_ms{}",
           echo > 0 ? fmt::format(" of contrast {}", echo) : "", given.empty() ? "the header" : "the setting",
           echo < times_ms.size() ? fmt::format("has a TE of {} ms", times_ms[echo]) : "has no TE for it",
           echo > 0 ? " to a list with one for each contrast" : "");
}

double frequency_mhz_of(const StageContext& context) {
  const double mhz = context.settings.number("resonance_frequency_mhz")
                         .value_or(context.scan.sequence.resonance_frequency_hz.value_or(0) / 1e6);
  if (!(mhz >= kLeastFrequencyMhz && mhz <= kMostFrequencyMhz)) {
    io::fail(
        "thermometry needs the resonance frequency, but the header has no plausible H1resonanceFrequency_Hz; "
        "set resonance_frequency_mhz");
  }
  return mhz;
}

int baseline_frames_of(const Settings& settings) { return *settings.number("baseline_frames"); }

thermometry::HeatedRegion heated_region_of(const Settings& settings) {
  if (settings.text("heated_region") == "all") return {.x = 0, .y = 0, .radius = INFINITY};
  const std::vector<double> given = settings.numbers("heated_region");
  if (given.empty()) return {};
  if (given[2] < 1) throw UsageError("heated_region needs a radius of a pixel or more, as its third number");
  return {static_cast<float>(given[0]), static_cast<float>(given[1]), static_cast<float>(given[2])};
}

thermometry::ThermometerOptions thermometer_options(const StageContext& context) {
  const Settings& settings = context.settings;
  const double ppm_per_kelvin = *settings.number("shift_ppm_per_kelvin");
  if (std::abs(ppm_per_kelvin) < 1e-4) throw UsageError("shift_ppm_per_kelvin cannot be 0; water has -0.01");
  return {.echo_time_s = static_cast<float>(echo_time_ms_of(context) / 1000),
          .hz_per_kelvin = static_cast<float>(ppm_per_kelvin * frequency_mhz_of(context)),
          .baseline_frames = baseline_frames_of(settings),
          .body_celsius = static_cast<float>(*settings.number("body_temperature_celsius")),
          .least_signal = static_cast<float>(*settings.number("least_signal")),
          .heated_region = heated_region_of(settings)};
}

/// The baseline and the dose belong to the plane, so they outlast the set-ups of its pipelines.
struct PlaneThermometer final : CalibrationPart {
  PlaneThermometer(const StageContext& context, const thermometry::CoilFrame& frame)
      : thermometer(context.stream, frame.matrix, frame.coils, thermometer_options(context)),
        place(context.first_encoding().label.geometry) {}

  static std::string name_for(const std::string& stage, const StageContext& context) {
    const io::SeriesKey& series = context.first_encoding().label.series;
    return fmt::format("{} thermometer {} {} {}", stage, series.slice, series.contrast, series.set);
  }

  Thermometer thermometer;
  io::SliceGeometry place;
  std::int64_t frames = 0;
  bool has_reference = false;
  bool lacks_times = false;
};

thermometry::CoilFrame coil_frame_of(const ComplexImage& image) {
  if (image.coil_maps == nullptr) return {image.pixels.matrix, 1, image.pixels.data, nullptr};
  const ArrayView<const Complex> maps = image.coil_maps->request();
  return {maps.matrix, maps.layers, image.pixels.data, maps.data};
}

class ThermometryStage final : public Stage {
 public:
  explicit ThermometryStage(const StageContext& context)
      : Stage(context), time_(stream_, 1), tolerance_(tolerance_of(context.settings)) {
    const thermometry::CoilFrame frame = coil_frame_of(std::get<ComplexImage>(context.input));
    const std::string name = PlaneThermometer::name_for(context.name, context);
    // Planes may take turns from the start. One that comes later would take heated tissue for its baseline.
    const auto earlier = context.calibration.earlier_part<PlaneThermometer>(name);
    if (earlier && earlier->frames > baseline_frames_of(context.settings))
      require_place(*earlier, context.first_encoding().label, {.mm = 1, .degrees = 1}, "");
    plane_ = context.calibration.part<PlaneThermometer>(name, context, frame);
    // The images change when a reference takes over the sensitivities.
    if (context.first_encoding().reference && !std::exchange(plane_->has_reference, true))
      starts_over_ = plane_->frames < baseline_frames_of(context.settings);
    add_step("temperature", [=, this] { plane_->thermometer.run(frame, time_.data()); });
    output_ =
        OutputImage{frame.matrix, io::ImageKind::kTemperatureChange, plane_->thermometer.images().kelvin};
  }

  bool prepare(const io::Frame& frame) override {
    const io::FrameLabel& label = own_encoding(frame).label;
    require_place(*plane_, label, tolerance_, ", or raise plane_tolerance if the plane follows the tissue");
    has_begun_ = true;
    return false;
  }

  void begin_image(const io::FrameLabel& label) override {
    // A new set-up first runs the frame before, which has been measured already.
    if (!has_begun_) return;
    if (std::exchange(starts_over_, false)) plane_->thermometer.start_over();
    plane_->frames += label.is_folded ? 0 : 1;
    plane_->lacks_times |= !label.time_ms;
    const auto seconds = static_cast<float>(label.time_ms.value_or(NAN) / 1000);
    thermometry::set_frame_time(
        stream_, {.seconds = seconds, .counts = 1, .is_measured = label.is_folded ? 0 : 1}, time_.data());
  }

  void report(Findings& findings) const override {
    const thermometry::SeriesState state = plane_->thermometer.state();
    findings["most_change_kelvin"] = static_cast<double>(state.most_kelvin);
    findings["least_change_kelvin"] = static_cast<double>(state.least_kelvin);
    findings["most_drift_doubt_kelvin"] =
        static_cast<double>(state.most_doubt_rad / std::abs(plane_->thermometer.rad_per_kelvin()));
    findings["has_dose"] = !plane_->lacks_times;
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    constexpr double kClearCoolingKelvin = 5;
    constexpr double kNotableDoubtKelvin = 1;
    std::vector<std::string> notes;
    if (!finding_or(findings, "has_dose", true))
      notes.emplace_back("the scan has neither time stamps nor a TR, so its thermal dose is unknown");
    if (-finding_or(findings, "least_change_kelvin", 0.0) >
        std::max(kClearCoolingKelvin, 2 * finding_or(findings, "most_change_kelvin", 0.0))) {
      notes.emplace_back(
          "the largest change of temperature is a cooling; if the tissue was heated, the data's phase has "
          "the other sign, so reverse that of shift_ppm_per_kelvin");
    }
    if (finding_or(findings, "most_drift_doubt_kelvin", 0.0) > kNotableDoubtKelvin) {
      notes.emplace_back(
          "so much of the tissue has changed that heating may have been taken for drift, as the uncertainty "
          "shows; set heated_region");
    }
    return notes;
  }

 private:
  static io::PlaneDistance tolerance_of(const Settings& settings) {
    const std::vector<double> numbers = settings.numbers("plane_tolerance");
    return {.mm = static_cast<float>(numbers[0]), .degrees = static_cast<float>(numbers[1])};
  }

  static void require_place(const PlaneThermometer& plane, const io::FrameLabel& label,
                            const io::PlaneDistance& tolerance, const char* further_advice) {
    const io::PlaneDistance moved = io::distance_between(plane.place, label.geometry);
    if (moved.over(tolerance) <= 1) return;
    io::fail(
        "slice {} has moved by {:.3g} mm and turned by {:.3g}° since the baseline of its temperature; start "
        "a new scan there{}",
        label.series.slice, moved.mm, moved.degrees, further_advice);
  }

  std::shared_ptr<PlaneThermometer> plane_;
  Buffer<FrameTime> time_;
  io::PlaneDistance tolerance_;
  bool has_begun_ = false;
  bool starts_over_ = false;
};

/// Puts out what a thermometry stage has made beside its own image.
class ThermometerReading final : public Stage {
 public:
  using Read = Port (*)(const Thermometer&, Extent matrix);

  ThermometerReading(const StageContext& context, Read read) : Stage(context) {
    const Entry& source = context.references.front().name;
    const auto plane =
        context.calibration.existing_part<PlaneThermometer>(PlaneThermometer::name_for(source.text, context));
    if (!plane) source.refuse("'{}' is no thermometry stage, which '{}' needs", source.text, context.name);
    output_ = read(plane->thermometer, std::get<OutputImage>(context.input).matrix);
  }
};

StageKind reading_kind(std::string name, std::string summary, PortType output,
                       ThermometerReading::Read read) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .input = PortType::kOutputImage,
          .output = output,
          .create = [read](const StageContext& context) {
            return std::make_unique<ThermometerReading>(context, read);
          }};
}

}  // namespace

StageKind thermometry_stage() {
  return {
      .name = "thermometry",
      .summary =
          "It measures the change of temperature since the first frames by the proton resonance shift.",
      .input = PortType::kComplexImage,
      .output = PortType::kOutputImage,
      .create = create_stage<ThermometryStage>,
      .settings =
          {Setting::number("echo_time_ms", "auto", Numbers{kLeastEchoTimeMs, kMostEchoTimeMs}.list().in("ms"),
                           "The contrasts have these echo times. With auto, the header tells them."),
           Setting::number("resonance_frequency_mhz", "auto",
                           Numbers{kLeastFrequencyMhz, kMostFrequencyMhz}.in("MHz"),
                           "Protons resonate at this frequency. With auto, the header tells it."),
           Setting::number("shift_ppm_per_kelvin", "-0.01", Numbers{-1, 1}.in("ppm/K"),
                           "Heating shifts the frequency by this much. Reverse the sign for data in which "
                           "heating raises the phase."),
           Setting::number(
               "baseline_frames", "8", Numbers::integers(1, 1000).in("frames"),
               "This many first frames make the baseline. It is least noisy if heating starts after them."),
           Setting::choice(
               "heated_region", {"auto", "all"}, Numbers{0, 4096}.list(3).in("pixels"),
               "The drift is measured outside this circle, given as column,row,radius. With all, "
               "no drift is removed. With auto, it is measured in the tissue that seems unchanged."),
           Setting::number("body_temperature_celsius", "37", Numbers{-20, 60}.in("°C"),
                           "The tissue has this temperature in the baseline. The dose depends on it."),
           Setting::number(
               "least_signal", "0.05", {0, 1},
               "A pixel is masked if its baseline has less than this share of the usual magnitude."),
           Setting::number(
               "plane_tolerance", "1,1", Numbers{0.01, 25}.list(2).in("mm and degrees"),
               "The scan fails if its plane moves or turns further than this from the baseline's.")},
      .essential_frames = baseline_frames_of,
      .notes_on = ThermometryStage::notes_on};
}

StageKind temperature_uncertainty_stage() {
  return reading_kind("temperature-uncertainty",
                      "It puts out the standard deviation of a thermometry stage's temperatures.",
                      PortType::kOutputImage, [](const Thermometer& source, Extent matrix) -> Port {
                        return OutputImage{matrix, io::ImageKind::kTemperatureUncertainty,
                                           source.images().uncertainty_kelvin};
                      });
}

StageKind thermal_dose_stage() {
  return reading_kind("thermal-dose",
                      "It puts out a thermometry stage's dose, in cumulative equivalent minutes at 43 °C.",
                      PortType::kOutputImage, [](const Thermometer& source, Extent matrix) -> Port {
                        return OutputImage{matrix, io::ImageKind::kThermalDose, source.images().dose_minutes};
                      });
}

StageKind hottest_place_stage() {
  return reading_kind(
      "hottest-place",
      "It gives a row with a thermometry stage's hottest place, its temperature and its dose.",
      PortType::kArray, [](const Thermometer& source, Extent /*matrix*/) -> Port {
        // These name the floats of a HottestPlace.
        const std::vector<std::string> columns{"hottest_change_kelvin",
                                               "uncertainty_kelvin",
                                               "coldest_change_kelvin",
                                               "temperature_celsius",
                                               "dose_minutes",
                                               "drift_hz",
                                               "time_s",
                                               "hottest_0_x_px",
                                               "hottest_0_y_px"};
        auto* row = const_cast<thermometry::HottestPlace*>(source.hottest_place());
        return NamedArray{{ElementType::kFloat, {static_cast<int>(columns.size()), 1, 1}, row}, columns};
      });
}

}  // namespace tactus::protocols
