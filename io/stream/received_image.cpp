#include "io/stream/received_image.hpp"

#include "io/fail.hpp"
#include "io/mrd/frame_attributes.hpp"

namespace tactus::io {
namespace {

ImageKind kind_of(const mrd::ImageHeader& header, const mrd::ConsolePixels* console,
                  const ScanDescription& scan) {
  constexpr std::uint16_t kPhase = 2;
  if (header.data_type == mrd::PixelType::kUnsignedShort || (console != nullptr && console->unit == 0))
    return ImageKind::kDisplay;
  if (header.data_type == mrd::PixelType::kComplexFloat) return ImageKind::kComplex;
  if (header.data_type != mrd::PixelType::kFloat && console == nullptr)
    fail("an image has the data type {}, which no protocol gives; check the endpoint", header.data_type);
  if (scan.detector) return ImageKind::kTransmission;
  return header.image_type == kPhase ? ImageKind::kPhase : ImageKind::kMagnitude;
}

template <class Value>
std::span<const Value> aligned(std::string_view bytes, std::vector<Value>& storage) {
  storage.resize(bytes.size() / sizeof(Value));
  bytes.copy(reinterpret_cast<char*>(storage.data()), bytes.size());
  return storage;
}

}  // namespace

ImageView ReceivedImage::view(const mrd::Message& image, const ScanDescription& scan) {
  const auto header = image.header<mrd::ImageHeader>();
  const auto [width, height, depth] = header.matrix_size;
  if (image.values().empty() || depth != 1)
    fail("an image is not one plane of pixels, as every protocol's is; check the endpoint");
  const mrd::ConsolePixels* console = header.data_type == mrd::PixelType::kShort ? &console_ : nullptr;
  if (console != nullptr) {
    console_ = {.stored = std::move(console_.stored),
                .series = header.image_series_index,
                .index = header.image_index};
    aligned(image.values(), console_.stored);
    mrd::read_console_attributes(image.image_attributes(), console_);
  }
  ImageView view{.label = {.series = {header.slice, header.contrast, header.set},
                           .geometry = {header.position, header.read_dir, header.phase_dir, header.slice_dir,
                                        header.patient_table_position},
                           .repetition = header.repetition,
                           .phase = header.phase,
                           .measurement_uid = header.measurement_uid,
                           .acquisition_time_stamp = header.acquisition_time_stamp,
                           .physiology_time_stamp = header.physiology_time_stamp},
                 .width = width,
                 .height = height,
                 .kind = kind_of(header, console, scan),
                 .pixels = {},
                 .channels = header.channels,
                 .console = console};
  const mrd::FrameAttributes attributes = mrd::parse_frame_attributes(image.image_attributes());
  mrd::copy_times(attributes, view.label);
  view.label.roadmap = attributes.roadmap;
  view.label.is_held = attributes.is_held;
  view.label.carm = attributes.carm;
  view.label.pose = attributes.pose;
  view.derivation = attributes.derivation;
  const auto [quantity, full_scale] = mrd::parse_quantity_attributes(image.image_attributes());
  if (quantity != nullptr && view.kind == ImageKind::kMagnitude) view.kind = quantity->kind;
  view.full_scale = full_scale;
  if (console != nullptr) {
    mrd::restore_values(view, pixels_, greys_);
  } else if (view.kind == ImageKind::kDisplay) {
    view.greys = aligned(image.values(), greys_);
  } else {
    view.pixels = aligned(image.values(), pixels_);
  }
  const std::array<float, 3> field_of_view_mm = header.field_of_view;
  if (scan.detector)
    view.pixel_spacing_mm = {field_of_view_mm[0] / view.width, field_of_view_mm[1] / view.height};
  return view;
}

}  // namespace tactus::io
