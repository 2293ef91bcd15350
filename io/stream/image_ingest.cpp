#include "io/stream/image_ingest.hpp"

#include <cmath>

#include "io/fail.hpp"
#include "io/holding.hpp"
#include "io/mrd/frame_attributes.hpp"

namespace tactus::io {
namespace {

using mrd::PixelType;

template <class Stored, class Count>
void copy_pixels(std::string_view pixels, std::vector<Count>& counts) {
  counts.resize(pixels.size() / sizeof(Stored));
  if constexpr (std::is_same_v<Stored, Count>) {
    std::memcpy(counts.data(), pixels.data(), pixels.size());
  } else {
    for (std::size_t index = 0; index < counts.size(); ++index) {
      Stored value{};
      std::memcpy(&value, &pixels[index * sizeof(Stored)], sizeof(Stored));
      counts[index] = static_cast<Count>(value);
    }
  }
}

void copy_as_floats(std::uint16_t data_type, std::string_view pixels, std::vector<float>& values) {
  switch (data_type) {
    case PixelType::kShort:
      return copy_pixels<std::int16_t>(pixels, values);
    case PixelType::kUnsignedInt:
      return copy_pixels<std::uint32_t>(pixels, values);
    case PixelType::kInt:
      return copy_pixels<std::int32_t>(pixels, values);
    case PixelType::kFloat:
      return copy_pixels<float>(pixels, values);
    case PixelType::kDouble:
      return copy_pixels<double>(pixels, values);
    default:
      fail("an image is complex, and so no X-ray frame; send MRI data as readouts");
  }
}

}  // namespace

ImageIngest::ImageIngest(const mrd::Message& first, const SourceOptions& options, Notes& notes)
    : notes_(notes),
      data_type_(first.header<mrd::ImageHeader>().data_type),
      takes_pictures_(options.intensity == IntensityScale::kPicture) {
  const auto header = first.header<mrd::ImageHeader>();
  const mrd::FrameAttributes attributes = mrd::parse_frame_attributes(first.image_attributes());
  description_.matrix_x = header.matrix_size[0];
  description_.matrix_y = header.matrix_size[1];
  if (description_.matrix_x == 0 || description_.matrix_y == 0) fail("an image has no pixels");

  const PixelCoding coding = choose_coding(
      {.highest = attributes.full_scale.value_or(data_type_ == PixelType::kUnsignedShort ? UINT16_MAX : 0)},
      attributes.derivation.meaning.values, attributes.is_linearized,
      data_type_ == PixelType::kFloat || data_type_ == PixelType::kDouble, options);
  if (coding.logarithmic && coding.highest == 0)
    fail("logarithmic frames of this type need the attribute FullScale");
  decoder_.emplace(coding, options.log_decades);

  DetectorDescription& detector = description_.detector.emplace();
  detector.full_scale = decoder_->full_scale(attributes.full_scale.value_or(0));
  detector.window = decoder_->window(attributes.window);
  detector.shown_inverted = attributes.shown_inverted;
  detector.meaning = attributes.derivation.meaning;
  describe_counts(coding, options, detector);
  detector.once_lossy = attributes.once_lossy;
  detector.frame_time_ms = attributes.frame_time_ms;
  detector.is_mr = attributes.is_mr && takes_pictures_;
  clock_.emplace(options, attributes.frame_time_ms);
  const std::array<float, 3> field_of_view_mm = header.field_of_view;
  if (const auto [x_mm, y_mm, z_mm] = field_of_view_mm; x_mm > 0 && y_mm > 0 && std::isfinite(x_mm + y_mm)) {
    description_.field_of_view_mm = {x_mm, y_mm,
                                     takes_pictures_ && z_mm > 0 && std::isfinite(z_mm) ? z_mm : 0};
    detector.pixel_spacing_mm = {x_mm / description_.matrix_x, y_mm / description_.matrix_y};
  }
}

void ImageIngest::decode(const mrd::Message& image, const std::shared_ptr<const void>& owner,
                         DetectorFrame& frame) {
  const auto header = image.header<mrd::ImageHeader>();
  const auto [width, height, depth] = header.matrix_size;
  if (depth != 1 || header.channels != 1)
    fail("an image has {} slices and {} channels; send X-ray frames one by one", depth, header.channels);
  if (width != description_.matrix_x || height != description_.matrix_y || header.data_type != data_type_) {
    fail("a frame of {} x {} and data type {} follows ones of {} x {} and type {}; start a new scan for each",
         width, height, header.data_type, description_.matrix_x, description_.matrix_y, data_type_);
  }
  const mrd::FrameAttributes attributes = mrd::parse_frame_attributes(image.image_attributes());
  frame.exposure = attributes.exposure;
  frame.temperature_c = attributes.temperature_c;
  frame.counts_in_message.reset();
  frame.label = {};
  if (takes_pictures_) {
    frame.label.series = {header.slice, header.contrast, header.set};
    frame.label.geometry = mrd::geometry_of(header);
  }
  if (images_ == 0 && header.repetition < counted_others_) counted_others_ = 0;
  if (frame.exposure == Exposure::kImage) frame.label.repetition = images_++;
  if (images_ == 0 && header.repetition > 0) counted_others_ = header.repetition + 1;
  frame.label.counters = {header.repetition - counted_others_, header.image_index - other_frames_};
  if (frame.exposure != Exposure::kImage) ++other_frames_;
  frame.label.is_held = attributes.is_held;
  frame.label.measurement_uid = header.measurement_uid;
  frame.label.acquisition_time_stamp = header.acquisition_time_stamp;
  frame.label.physiology_time_stamp = header.physiology_time_stamp;
  mrd::copy_times(attributes, frame.label);
  if (frame.exposure == Exposure::kImage) clock_->set_times(frame.label);
  frame.label.carm = attributes.carm;
  // A zoom changes the field of view in mid-scan.
  const std::array<float, 3> field_of_view_mm = header.field_of_view;
  frame.label.carm.complete_spacing({field_of_view_mm[0] / width, field_of_view_mm[1] / height});
  if (!takes_pictures_) frame.label.series.slice = frame.label.carm.is_second_plane ? 1 : 0;

  if (data_type_ == PixelType::kUnsignedShort) {
    auto& counts = holding<std::vector<std::uint16_t>>(frame.counts);
    if (owner && frame.exposure == Exposure::kImage && !decoder_->changes_values()) {
      counts.clear();
      frame.counts_in_message = {owner, std::as_bytes(std::span(image.values()))};
      return;
    }
    copy_pixels<std::uint16_t>(image.values(), counts);
    return decoder_->decode_in_place(counts);
  }
  copy_as_floats(data_type_, image.values(), holding<std::vector<float>>(stored_));
  if (!decoder_->decode(stored_, holding<std::vector<float>>(frame.counts)))
    notes_.count("frames with NaN or infinite pixels, which are made 0");
}

}  // namespace tactus::io
