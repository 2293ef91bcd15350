#include "io/detector/detector_source.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "io/detector/cine_times.hpp"
#include "io/detector/named_masks.hpp"
#include "io/fail.hpp"
#include "io/holding.hpp"
#include "io/limits.hpp"
#include "io/time/image_clock.hpp"

namespace tactus::io {
namespace {

class DetectorSource : public FrameSource {
 public:
  DetectorSource(std::filesystem::path path, OpenDetectorReader* open, SourceOptions options,
                 KeepSeries series)
      : path_(std::move(path)),
        open_(open),
        options_(std::move(options)),
        keeps_series_(series == KeepSeries::kAlways || takes_pictures()),
        reader_(options_.gives_masks ? open_with_masks(path_, open, options_.needs_masks, notes_)
                                     : open(path_, notes_)),
        header_(reader_->header()),
        decoder_(choose_decoder(header_.first.coding)) {
    // Frames that become messages are timed by whoever decodes those.
    if (series != KeepSeries::kAlways) clock_.emplace(options_, header_.detector.frame_time_ms);
    // As messages, MR images are ISMRMRD images like any others.
    const bool is_converted = header_.detector.is_mr && series == KeepSeries::kAlways;
    if (!header_.finished_modality.empty() && !takes_pictures() && !is_converted) {
      fail_in(
          path_,
          "holds finished {} images, not X-ray frames; pass raw data or an X-ray run, or choose a protocol "
          "for images, such as heart-wall-images",
          header_.finished_modality);
    }
    if (header_.interleaved_series > (takes_pictures() ? static_cast<int>(kMaxSeries) : 1)) {
      fail_in(path_,
              "has {} channels or slices that take turns; save each as a stack of its own, or set "
              "intensity=picture to read up to {} as series",
              header_.interleaved_series, kMaxSeries);
    }
    description_.matrix_x = header_.first.matrix.width;
    description_.matrix_y = header_.first.matrix.height;
    DetectorDescription& detector = description_.detector.emplace(header_.detector);
    detector.is_mr = detector.is_mr && keeps_series_;
    detector.full_scale = decoder_.full_scale(detector.full_scale);
    detector.window = decoder_.window(detector.window);
    describe_counts(chosen_coding(header_.first.coding), options_, detector);
    description_.field_of_view_mm = {description_.matrix_x * detector.pixel_spacing_mm[0],
                                     description_.matrix_y * detector.pixel_spacing_mm[1],
                                     keeps_series_ ? detector.slice_thickness_mm : 0};
    description_.study = header_.study;
    description_.study.dicom_attributes = reader_->describe_run(options_.has_separate_views);
    coding_ = header_.first.coding;
  }

  bool next(Frame& any_frame) override {
    auto& frame = holding<DetectorFrame>(any_frame);
    // Counts of 16 bits are read in place. Floats pass through `stored_`, which may be of either type.
    DetectorFrame& target = header_.floats ? stored_ : frame;
    do {
      target.label = {};
      target.exposure = Exposure::kImage;
      target.temperature_c.reset();
      if (!reader_->next(target, storage_)) {
        if (!has_frames_) fail_in(path_, "holds no frames; export it again");
        return false;
      }
    } while (is_placeholder(target));
    has_frames_ = true;
    check_like_first(target);
    if (!keeps_series_) {
      target.label.series = {};
      target.label.geometry = {};
    }
    if (!header_.finished_modality.empty()) complete_label(target.label);
    if (clock_ && target.exposure == Exposure::kImage) clock_->set_times(target.label);
    target.label.carm.complete_spacing(header_.detector.pixel_spacing_mm);
    if (!keeps_series_) target.label.series.slice = target.label.carm.is_second_plane ? 1 : 0;
    if (storage_.coding != coding_) {
      coding_ = storage_.coding;
      decoder_ = choose_decoder(coding_);
    }
    if (header_.floats) {
      decode_stored(frame);
    } else {
      decoder_.decode_in_place(std::get<std::vector<std::uint16_t>>(frame.counts));
    }
    frame.label.repetition = frame.exposure == Exposure::kImage ? images_++ : 0;
    return true;
  }

  void expect_period(std::optional<double> period_ms) { clock_->expect_period(period_ms); }
  const ScanDescription& description() const override { return description_; }
  double progress() const override { return reader_->progress(); }
  std::vector<std::string> notes() const override { return notes_.lines(); }

 private:
  bool takes_pictures() const { return options_.intensity == IntensityScale::kPicture; }

  /// Line integrals are corrected already, but often come with uniform darks and flats, because the layout
  /// asks for some.
  bool is_placeholder(const DetectorFrame& frame) const {
    const auto is_even = [](const auto& counts) {
      return std::ranges::min(counts) == std::ranges::max(counts);
    };
    return (frame.exposure == Exposure::kDark || frame.exposure == Exposure::kFlat) &&
           chosen_coding(header_.first.coding).is_attenuation && std::visit(is_even, frame.counts);
  }

  /// Gives a finished DICOM image the counters and time stamps that an MRD image has.
  void complete_label(FrameLabel& label) {
    const SliceGeometry& geometry = label.geometry;
    label.series.slice =
        number_of({geometry.position_mm, geometry.read_direction, geometry.phase_direction}, slices_);
    label.series.contrast = number_of(storage_.contrast, contrasts_);
    if (!label.time_ms) label.time_ms = cine_times_.time_ms(label, label.time_of_day_ms);
    const auto ticks = [&](std::optional<double> ms) {
      const double tick_ms = options_.tick_ms.value_or(kUsualTickMs);
      return static_cast<std::uint32_t>(std::llround(std::max(0.0, ms.value_or(0)) / tick_ms));
    };
    label.acquisition_time_stamp = ticks(label.time_of_day_ms);
    label.physiology_time_stamp[0] = ticks(label.trigger_ms);
  }

  /// DICOM has no counters of slices and contrasts.
  template <class Key>
  int number_of(const Key& key, std::map<Key, int>& numbers) {
    if (numbers.size() > kMaxSeries)
      fail_in(path_, "has images of more than {} places or kinds; split it", kMaxSeries);
    return numbers.try_emplace(key, numbers.size()).first->second;
  }

  PixelCoding chosen_coding(const PixelCoding& stated) const {
    return on_behalf_of(path_, [&] {
      return choose_coding(stated, header_.detector.meaning.values, header_.is_linearized, header_.floats,
                           options_);
    });
  }

  CountDecoder choose_decoder(const PixelCoding& stated) {
    PixelCoding coding = chosen_coding(stated);
    // Where floats and integers mix, darks and flats share the scale of the images.
    const float of_images = header_.first.coding.highest;
    if (coding.highest == 0 || (coding.logarithmic && of_images == 0)) coding.highest = of_images;
    if (coding.highest == 0 && (coding.logarithmic || coding.falls_with_dose)) {
      coding.highest = highest_of_first_image();
      notes_.say(
          fmt::format("the full scale is taken to be {}, the first image's highest value", coding.highest));
    }
    if (coding.logarithmic) {
      notes_.say(coding.to_linear.empty()
                     ? fmt::format("logarithmic pixels are made linear, as spanning {} decades",
                                   options_.log_decades)
                     : "logarithmic pixels are made linear by the file's table");
    }
    return {std::move(coding), options_.log_decades};
  }

  /// Looks ahead with a reader of its own, since darks and flats need the same scale and come first.
  float highest_of_first_image() const {
    Notes unheard;
    const auto reader = open_(path_, unheard);
    DetectorFrame frame;
    FrameStorage storage;
    while (reader->next(frame, storage) && frame.exposure != Exposure::kImage)
      frame.exposure = Exposure::kImage;
    std::vector<float> values;
    CountDecoder({}, 0).decode(frame.counts, values);
    const float highest = values.empty() ? 0 : *std::max_element(values.begin(), values.end());
    return highest > 0 ? highest : 1;
  }

  void check_like_first(const DetectorFrame& frame) {
    const auto& [file, place, matrix, coding, contrast] = storage_;
    const FrameStorage& first = header_.first;
    if (matrix.width != first.matrix.width || matrix.height != first.matrix.height) {
      fail_in(file, "{} is {} x {}, but the scan is {} x {}; give all images, darks and flats one size",
              place, matrix.width, matrix.height, first.matrix.width, first.matrix.height);
    }
    if (!header_.floats && (std::holds_alternative<std::vector<float>>(frame.counts) || coding.rescales())) {
      fail_in(file, "{} has another pixel type than the first image; export all of them alike", place);
    }
    if (coding.highest > 0 && first.coding.highest > 0 && coding.highest != first.coding.highest) {
      notes_.count("frames with another bit depth than the first image, which are not rescaled");
    }
  }

  void decode_stored(DetectorFrame& frame) {
    frame.label = stored_.label;
    frame.exposure = stored_.exposure;
    frame.temperature_c = stored_.temperature_c;
    if (!decoder_.decode(stored_.counts, holding<std::vector<float>>(frame.counts))) {
      notes_.count("frames with NaN or infinite pixels, which are made 0");
    }
  }

  std::filesystem::path path_;
  OpenDetectorReader* open_;
  SourceOptions options_;
  bool keeps_series_;
  // The slices' numbers, by position and directions.
  std::map<std::array<std::array<float, 3>, 3>, int> slices_;
  std::map<std::string, int> contrasts_;
  Notes notes_;
  std::unique_ptr<DetectorReader> reader_;
  const DetectorHeader& header_;
  CountDecoder decoder_;
  PixelCoding coding_;  // the file's own coding, for which `decoder_` was chosen
  ScanDescription description_;
  CineTimes cine_times_;
  std::optional<ImageClock> clock_;
  DetectorFrame stored_;
  FrameStorage storage_;
  std::uint16_t images_ = 0;  // The count wraps, as the label's field does.
  bool has_frames_ = false;
};

/// Reads on until a series of finished images recurs.
std::optional<double> find_period_ms(DetectorSource& source) {
  Frame frame;
  for (std::size_t count = 0; count <= kMaxSeries && source.next(frame); ++count) {
    if (label_of(frame).period_ms) break;
  }
  return label_of(frame).period_ms;
}

}  // namespace

std::unique_ptr<FrameSource> open_detector_source(const std::filesystem::path& path, OpenDetectorReader* open,
                                                  const SourceOptions& options, KeepSeries series) {
  constexpr float kMostDecades = 10;
  if (!(options.log_decades > 0 && options.log_decades <= kMostDecades)) {
    fail_in<UsageError>(path, "cannot span {} decades; set log_decades above 0 and to at most {}",
                        options.log_decades, kMostDecades);
  }
  auto source = std::make_unique<DetectorSource>(path, open, options, series);
  if (!options.trajectory.empty()) {
    fail_in<UsageError>(path, "X-ray frames have no trajectory; leave out --trajectory");
  }
  if (source->description().detector->is_mr && series != KeepSeries::kAlways) {
    DetectorSource ahead(path, open, options, series);
    source->expect_period(find_period_ms(ahead));
  }
  return source;
}

}  // namespace tactus::io
