// Stages that undo what the detector did: its offset, gain, defects and lag, and the way that it is mounted.
#include <algorithm>
#include <cmath>

#include "kernels/image/histogram.hpp"
#include "kernels/map.hpp"
#include "kernels/set_value.hpp"
#include "kernels/xray/void_kernels.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/xray/calibration_source.hpp"
#include "protocols/stages/xray/xray_stage.hpp"
#include "recon/xray/detector_maps.hpp"

namespace tactus::protocols {
namespace {

constexpr int kSurveySide = 64;

Calibration calibration_of(const StageContext& context) {
  if (io::label_of(context.first_frame).carm.is_second_plane &&
      (context.settings.file("calibration") || context.settings.file("defect_map")))
    throw UsageError("a calibration or defect_map suits one detector; send darks and flats for each plane");
  Calibration calibration = starting_calibration(context.scan, context.settings.file("calibration"),
                                                 context.settings.file("defect_map"));
  if (const auto slope = context.settings.number("offset_per_kelvin");
      slope && calibration.offset_per_kelvin.empty()) {
    calibration.offset_per_kelvin.assign(calibration.matrix.area(), *slope);
  }
  return calibration;
}

template <class Count>
std::vector<int> pixels_of(const SurveyFrame<Count>& survey) {
  std::vector<int> pixels{survey.good_pixel};
  for (int index = 0; index < 4 * survey.samples.grid.count(); ++index)
    pixels.push_back(survey.corner_of(index / 4, index % 4));
  return pixels;
}

class DetectorStage final : public XrayStage {
 public:
  explicit DetectorStage(const StageContext& context)
      : XrayStage(context, XrayImage{}),
        calibrator_(calibration_of(context), context.scan.detector->full_scale),
        maps_(stream_, context.matrix(), band(context.matrix())),
        frame_(stream_, 1) {
    image_.matrix = context.matrix();
    image_.pixel_spacing_mm = context.scan.detector->pixel_spacing_mm;
    image_.derivation.meaning = context.scan.detector->meaning;
    image_.derivation.meaning.is_transmission |= calibrator_.calibration().flats > 0;
    image_.fuses = context.settings.flag("fuse");
    image_.holds = context.settings.flag("last_image_hold");
    image_.frame = frame_.data();
    std::visit([&](const auto& counts) { add_steps(maps_.raw(counts, frame_.data()), context); },
               std::get<CountsView>(context.input));
  }

  bool prepare(const io::Frame& any_frame) override {
    const auto& frame = std::get<io::DetectorFrame>(any_frame);
    const bool is_mask = frame.exposure == io::Exposure::kMask;
    if (!is_mask && add_to_calibration(frame, calibrator_)) return false;
    const bool recalibrates = !std::exchange(is_loaded_, true) || calibrator_.has_new_frames();
    if (recalibrates) maps_.load(calibrator_.update());
    if (frame.temperature_c) maps_.follow(*frame.temperature_c);
    return std::exchange(rules_.is_mask, is_mask) != is_mask || recalibrates;
  }

  void begin_image(const io::FrameLabel& label) override {
    const io::CarmPosition& carm = label.carm;
    states_views_ |= std::isfinite(carm.primary_deg) || std::isfinite(carm.secondary_deg) ||
                     std::isfinite(carm.source_to_detector_mm);
    if (!states_views_) return;
    const CarmView view{carm.primary_deg, carm.secondary_deg, carm.source_to_detector_mm,
                        carm.source_to_isocentre_mm};
    map(stream_, 1, SetValue<CarmView>{view, &frame_.data()->view});
  }

  void retune(const Settings& settings) override {
    rules_.blank_below = *settings.number("blank_below");
    rules_.blank_floor = *settings.number("blank_floor");
    rules_.given_quantum = squared(settings.number("noise").value_or(0));
  }

  void report(Findings& findings) const override {
    const Calibration& calibration = calibrator_.calibration();
    const FrameState frame = download(stream_, frame_).front();
    findings["darks"] = calibration.darks;
    findings["flats"] = calibration.flats;
    findings["dropped_darks_and_flats"] = calibrator_.dropped_frames();
    findings["defects"] = calibration.count_defects();
    findings["noise"] = std::sqrt(frame.quantum);
    findings["drift_counts"] = frame.drift;
    findings["void_frames"] = frame.void_frames;
    findings["held_frames"] = frame.held_frames;
    if (states_views_) findings["view_changes"] = frame.view_changes;
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    std::vector<std::string> notes;
    if (const int frames = finding_or(findings, "void_frames", 0); frames > 0)
      notes.push_back(fmt::format("blank or saturated frames: {}, of which {} repeat the image before",
                                  frames, finding_or(findings, "held_frames", 0)));
    if (const int frames = finding_or(findings, "dropped_darks_and_flats", 0); frames > 0)
      notes.push_back(
          fmt::format("darks or flats left out, as far brighter or darker than the others: {}", frames));
    return notes;
  }

 private:
  template <class Count>
  void add_steps(const RawFrame<Count>& raw, const StageContext& context) {
    const Settings& settings = context.settings;
    if (const int columns = *settings.number("shielded_columns"); columns != 0) {
      if (std::abs(columns) >= raw.matrix.width) {
        io::fail<UsageError>("shielded_columns is {}, but the detector has only {} columns", columns,
                             raw.matrix.width);
      }
      const MeasureDrift<Count> drift{raw, columns > 0 ? 0 : raw.matrix.width + columns, std::abs(columns)};
      std::vector<int> shielded(drift.count());
      for (int i = 0; i < drift.count(); ++i) shielded[i] = drift.pixel_of(i);
      add_step("drift", [=, this] { reduce(stream_, drift.count(), drift); },
               {raw.counts, raw.matrix, {}, shielded});
    }

    full_scale_ = context.scan.detector->full_scale > 0 ? context.scan.detector->full_scale : INFINITY;
    rules_.holds = image_.holds;
    retune(settings);
    const SurveySamples samples{SampleGrid::over(raw.matrix, kSurveySide),
                                allocate<SurveySample>(2 * kSurveySide * kSurveySide)};
    auto* levels = allocate<Histogram>(1);
    const auto survey = [=, this] {
      return SurveyFrame<Count>{
          {}, raw, samples, maps_.good_pixel(), full_scale_, calibrator_.calibration().flats > 0};
    };
    add_step(
        "survey",
        [=, this] {
          histogram(stream_, samples.grid.count(), survey(), levels);
          const JudgeFrame judge{samples, with_calibration(rules_), frame_.data()};
          reduce(stream_, judge.count(), judge);
        },
        [=] {
          return Reads{{raw.counts, raw.matrix, {}, pixels_of(survey())}};
        });
    add_step(
        "defects", [=, this] { map(stream_, maps_.repairs(), maps_.repair(raw)); },
        [=, this] {
          return Reads{{raw.counts, raw.matrix, maps_.needed_rows()}};
        });
    defer("correction", maps_.corrected(raw));
  }

  VoidRules with_calibration(VoidRules rules) const {
    const Calibration& calibration = calibrator_.calibration();
    rules.has_flat = calibration.flats > 0;
    rules.one_count = maps_.usual_gain();
    rules.read_noise = calibration.read_noise * maps_.usual_gain();
    if (!rules.has_flat && std::isinf(full_scale_)) rules.blank_floor = 0;  // transmission has no scale
    return rules;
  }

  xray::Calibrator calibrator_;
  xray::DetectorMaps maps_;
  VoidRules rules_{};
  float full_scale_ = INFINITY;
  bool is_loaded_ = false;
  bool states_views_ = false;
  Buffer<FrameState> frame_;
};

class LagStage final : public XrayStage {
 public:
  explicit LagStage(const StageContext& context) : XrayStage(context) {
    const std::vector<double> pairs = context.settings.numbers("lag");
    double late_share = 0;
    for (std::size_t index = 0; index < pairs.size(); index += 2) late_share += pairs[index];
    // From one half on, the correction would swing up.
    if (pairs.size() % 2 != 0 || pairs.size() > 8 || late_share >= 0.5) {
      throw UsageError(
          "lag takes up to 4 pairs of a share and a time constant in frames, with shares of less than 0.5 in "
          "all, such as 0.03,1.5,0.01,20");
    }
    if (pairs.empty()) return;
    pairs.size() <= 4 ? correct<2>(pairs, late_share) : correct<4>(pairs, late_share);
  }

 private:
  template <int Terms>
  void correct(const std::vector<double>& pairs, double late_share) {
    CorrectLag<Terms> lag{};
    for (std::size_t term = 0; 2 * term < pairs.size(); ++term) {
      lag.shares[term] = pairs[2 * term];
      lag.rates[term] = 1 - std::exp(-1 / std::max(pairs[2 * term + 1], 1e-3));
    }
    lag.prompt_share = 1 - late_share;
    lag.pixels = image_.matrix.area();
    lag.frame = frame();
    const Range own = band_pixels();
    lag.measured = stored().pixels + own.begin;
    lag.stored = new_plane(Terms) + own.begin;
    lag.corrected = replace_plane().pixels + own.begin;
    image_.noise_scale /= squared(lag.prompt_share);
    add_step("lag", [=, this] { map(stream_, own.size(), lag); });
  }
};

class GeometryStage final : public XrayStage {
 public:
  explicit GeometryStage(const StageContext& context) : XrayStage(context) {
    const Settings& settings = context.settings;
    const Extent input = image_.matrix;
    const int binning = *settings.number("binning");
    const auto [first_pixel, size] = crop(settings.numbers("crop"), binning);
    Walk walk{first_pixel,
              {binning, size.width / binning, false},
              {binning * input.width, size.height / binning, true}};
    if (settings.text("flip") == "horizontal" || settings.text("flip") == "both") walk.reverse(walk.x);
    if (settings.text("flip") == "vertical" || settings.text("flip") == "both") walk.reverse(walk.y);
    for (int turned = 0; turned < *settings.number("turn"); turned += 90) {
      std::swap(walk.x, walk.y);
      walk.reverse(walk.x);
      std::swap(image_.pixel_spacing_mm[0], image_.pixel_spacing_mm[1]);
    }
    const Extent matrix{walk.x.count, walk.y.count};
    if (matrix == input && walk.x.step == 1 && walk.y.step == input.width) return;

    const Plane source = stored();
    const Range rows = band(matrix);
    image_.matrix = matrix;
    for (float& spacing_mm : image_.pixel_spacing_mm) spacing_mm *= binning;
    image_.derivation.map = image_.derivation.map.followed_by(walk.map(input.width, binning));
    image_.noise_scale /= binning * binning;
    image_.variances = nullptr;
    const Rearrange rearrange{source.pixels + walk.at(0, rows.empty() ? 0 : rows.begin),
                              input.width,
                              walk.x.step,
                              walk.y.step,
                              binning,
                              matrix.width,
                              replace_plane().pixels + rows.begin * matrix.width};
    add_step("geometry",
             [=, this] {
               map(stream_, {matrix.width, rows.size()}, rearrange);
             },
             {source.pixels, input, walk.input_rows(rows, input.width, binning)});
    if (size == input) return;
    auto* levels = allocate<Histogram>(1);
    const MeasureLevel measure{stored(), SampleGrid::over(matrix, kSurveySide), image_.frame};
    ImageRead samples{measure.image.pixels, matrix};
    measure.grid.list_pixels(samples.samples);
    add_step(
        "level", [=, this] { histogram(stream_, measure.grid.count(), measure, levels); }, samples);
  }

 private:
  /// The way through the input that gives the output's pixels in order.
  struct Walk {
    struct Leg {
      int step;
      int count;
      bool is_vertical;
    };
    int first_pixel;
    Leg x;
    Leg y;

    void reverse(Leg& leg) {
      first_pixel += leg.step * (leg.count - 1);
      leg.step = -leg.step;
    }

    int at(int column, int row) const { return first_pixel + column * x.step + row * y.step; }

    io::PixelMap map(int input_width, int binning) const {
      io::PixelMap map{{first_pixel % input_width, first_pixel / input_width}};
      const auto vector_of = [&](const Leg& leg) {
        const int axis = leg.is_vertical ? 1 : 0;
        if (leg.step < 0) map.corner[axis] += binning;
        io::PixelMap::Vector step{};
        step[axis] = leg.step < 0 ? -binning : binning;
        return step;
      };
      map.column_step = vector_of(x);
      map.row_step = vector_of(y);
      return map;
    }

    /// Returns the input's rows that the output's `rows` come from.
    Range input_rows(Range rows, int input_width, int binning) const {
      if (rows.empty()) return {};
      const auto [least, most] = std::minmax({at(0, rows.begin), at(x.count - 1, rows.begin),
                                              at(0, rows.end - 1), at(x.count - 1, rows.end - 1)});
      return {least / input_width, most / input_width + binning};
    }
  };

  /// Returns the crop's first pixel and its size.
  std::pair<int, Extent> crop(std::vector<double> box, int binning) const {
    const auto [width, height] = image_.matrix;
    if (box.empty()) box = {0, 0, 1.0 * width, 1.0 * height};
    if (box[0] + box[2] > width || box[1] + box[3] > height || std::min(box[2], box[3]) < binning) {
      io::fail<UsageError>("a crop of {} x {} at {},{} with a binning of {} does not fit frames of {} x {}",
                           box[2], box[3], box[0], box[1], binning, width, height);
    }
    return {static_cast<int>(box[1] * width + box[0]), {static_cast<int>(box[2]), static_cast<int>(box[3])}};
  }
};

}  // namespace

StageKind detector_stage() {
  const auto file = [](const char* name, const char* meaning) {
    return Setting{
        .name = name, .default_value = "none", .words = {"none"}, .meaning = meaning, .takes_file = true};
  };
  return {
      .name = "detector",
      .summary =
          "It corrects the detector's offset, gain and defects, measures the noise, and finds blank frames. "
          "Its result is transmission, which is 1 at the flat field's level.",
      .input = PortType::kDetectorCounts,
      .output = PortType::kXrayImage,
      .create = create_stage<DetectorStage>,
      .settings =
          {file("calibration",
                "The stage starts from this file of `tactus calibrate`. Darks and flats in the input update "
                "it."),
           file("defect_map", "This picture or list from the vendor marks further defective pixels."),
           Setting::number("offset_per_kelvin", "auto", Numbers{-1e4, 1e4}.in("counts/K"),
                           "The offset rises by this much as the detector warms. Darks at several "
                           "temperatures take its place."),
           Setting::number("shielded_columns", "0", Numbers::integers(-256, 256).in("columns"),
                           "This many columns at the left see no radiation, and so show the offset's drift. "
                           "A negative number counts from the right."),
           Setting::number("noise", "auto", Numbers{1e-6, 1e4}.in("transmission"),
                           "The noise has this standard deviation at a transmission of 1. With auto, it is "
                           "measured in every frame.")
               .live(),
           Setting::number(
               "blank_below", "0.1", {0, 0.9},
               "A frame below this share of the last frames' brightness is blank, unless it shows radiation.")
               .live(),
           Setting::number("blank_floor", "0.003", Numbers{0, 0.9}.in("transmission"),
                           "A frame below this transmission is blank, unless it shows radiation or the last "
                           "frames were as dark.")
               .live(),
           Setting::flag("last_image_hold", "false",
                         "If true, the last image is repeated while frames are blank or saturated."),
           Setting::flag("fuse", "true",
                         "If true, stages share passes over memory. If false, they are slower, but a report "
                         "times each on its own.")},
      .notes_on = DetectorStage::notes_on};
}

StageKind lag_stage() {
  return {.name = "lag",
          .summary = "It removes the afterglow that earlier frames leave in the detector.",
          .input = PortType::kXrayImage,
          .output = PortType::kXrayImage,
          .create = create_stage<LagStage>,
          .settings = {Setting::number(
              "lag", "off", Numbers{0, 1e5}.list(),
              "Each of up to four pairs gives a share of the signal that comes late and its time constant in "
              "frames, such as 0.03,1.5,0.01,20. The shares must add up to less than 0.5.")}};
}

StageKind geometry_stage() {
  return {.name = "geometry",
          .summary = "It crops, bins, flips and turns the image, in that order.",
          .input = PortType::kXrayImage,
          .output = PortType::kXrayImage,
          .create = create_stage<GeometryStage>,
          .settings = {
              Setting::number("crop", "off", Numbers::integers(0, 65535).list(4).in("pixels"),
                              "Only the box x,y,width,height of the detector is kept."),
              Setting::number("binning", "1", Numbers::integers(1, 16).in("pixels"),
                              "Squares with this side are averaged into one pixel. A remainder is dropped."),
              Setting::choice("flip", {"off", "horizontal", "vertical", "both"},
                              "A horizontal flip swaps left and right, and a vertical one top and bottom."),
              Setting::choice("turn", {"0", "90", "180", "270"},
                              "The image is turned clockwise by this many degrees.")}};
}

}  // namespace tactus::protocols
