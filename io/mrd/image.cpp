#include "io/mrd/image.hpp"

#include <fmt/format.h>

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "io/carm/carm_attributes.hpp"
#include "io/mrd/console_pixels.hpp"
#include "io/mrd/frame_attributes.hpp"

namespace tactus::io::mrd {
namespace {

std::uint16_t image_type(ImageKind kind) {
  constexpr std::uint16_t kMagnitude = 1;
  constexpr std::uint16_t kPhase = 2;
  constexpr std::uint16_t kReal = 3;
  constexpr std::uint16_t kComplex = 5;
  if (const Quantity* quantity = quantity_of(kind)) return quantity->is_signed ? kReal : kMagnitude;
  if (kind == ImageKind::kComplex) return kComplex;
  return kind == ImageKind::kPhase ? kPhase : kMagnitude;
}

std::string format_entry(std::string_view name, std::span<const float> values) {
  return fmt::format("<meta><name>{}</name><value>{}</value></meta>", name,
                     fmt::join(values, "</value><value>"));
}

std::string format_window(const Window& window) {
  return format_entry("WindowCenter", std::array{window.center()}) +
         format_entry("WindowWidth", std::array{window.width()});
}

std::string format_attributes(std::string_view window, const SliceGeometry& geometry,
                              std::optional<float> frame_time_ms) {
  return fmt::format(R"(<?xml version="1.0"?><ismrmrdMeta>{}{}{}{}</ismrmrdMeta>)", window,
                     format_entry("ImageRowDir", geometry.read_direction),
                     format_entry("ImageColumnDir", geometry.phase_direction),
                     frame_time_ms ? format_entry("FrameTime", std::array{*frame_time_ms}) : "");
}

}  // namespace

SliceGeometry geometry_of(const ImageHeader& header) {
  const auto length = [](std::array<float, 3> vector) { return std::hypot(vector[0], vector[1], vector[2]); };
  const auto is_direction = [&](std::array<float, 3> vector) { return std::abs(length(vector) - 1) < 0.1F; };
  SliceGeometry geometry;
  if (is_direction(header.read_dir) && is_direction(header.phase_dir)) {
    const auto [rx, ry, rz] = geometry.read_direction = header.read_dir;
    const auto [px, py, pz] = geometry.phase_direction = header.phase_dir;
    geometry.slice_direction = {ry * pz - rz * py, rz * px - rx * pz, rx * py - ry * px};
    if (is_direction(header.slice_dir)) geometry.slice_direction = header.slice_dir;
  }
  if (std::isfinite(length(header.position))) geometry.position_mm = header.position;
  if (std::isfinite(length(header.patient_table_position)))
    geometry.table_position_mm = header.patient_table_position;
  return geometry;
}

std::span<const std::byte> stored_bytes(const ImageView& image) {
  return image.console != nullptr ? std::as_bytes(std::span(image.console->stored)) : bytes_of(image);
}

std::uint16_t stored_type(const ImageShape& shape) {
  if (shape.is_for_console) return PixelType::kShort;
  if (shape.kind == ImageKind::kDisplay) return PixelType::kUnsignedShort;
  return shape.kind == ImageKind::kComplex ? PixelType::kComplexFloat : PixelType::kFloat;
}

ImageHeader ImageDescriber::describe(const ImageView& image, std::string& attributes) {
  const FrameLabel& label = image.label;
  const SliceGeometry& geometry = label.geometry;
  Series& series = series_[label.series];
  const ConsolePixels* console = image.console;
  const bool is_new = console != nullptr ? series.attributes.empty() : series.window.follow(image);
  if (is_new || series.geometry != geometry) {
    series.geometry = geometry;
    series.attributes = format_attributes(console != nullptr ? "" : format_window(series.window.get()),
                                          geometry, frame_time_ms_);
    if (is_mr_) add_attribute(series.attributes, "Modality", "MR");
    add_quantity(series.attributes, image);
    if (!is_mr_) add_derivation(series.attributes, image.derivation);
  }
  attributes = series.attributes;
  if (console != nullptr) add_console_attributes(attributes, *console);
  if (label.roadmap != RoadmapStatus::kNone) add_attribute(attributes, "Roadmap", name_of(label.roadmap));
  add_times(attributes, label);
  if (label.is_held) add_attribute(attributes, "Held", "1");
  add_carm_attributes(attributes, label.carm, label.pose);
  const std::array detector_mm{image.width * image.pixel_spacing_mm[0],
                               image.height * image.pixel_spacing_mm[1], field_of_view_mm_[2]};

  return {
      .version = 1,
      .data_type = stored_type({.kind = image.kind, .is_for_console = console != nullptr}),
      .flags = 0,
      .measurement_uid = label.measurement_uid,
      .matrix_size = {static_cast<std::uint16_t>(image.width), static_cast<std::uint16_t>(image.height), 1},
      .field_of_view = is_xray(image.kind) ? detector_mm : field_of_view_mm_,
      .channels = static_cast<std::uint16_t>(image.channels),
      .position = geometry.position_mm,
      .read_dir = geometry.read_direction,
      .phase_dir = geometry.phase_direction,
      .slice_dir = geometry.slice_direction,
      .patient_table_position = geometry.table_position_mm,
      .average = 0,
      .slice = label.series.slice,
      .contrast = label.series.contrast,
      .phase = label.phase,
      .repetition = label.repetition,
      .set = label.series.set,
      .acquisition_time_stamp = label.acquisition_time_stamp,
      .physiology_time_stamp = label.physiology_time_stamp,
      .image_type = image_type(image.kind),
      .image_index = console != nullptr ? console->index : ++images_,
      .image_series_index = console != nullptr ? console->series : std::uint16_t{0},
      .user_int = {},
      .user_float = {},
      .attribute_string_len = static_cast<std::uint32_t>(attributes.size())};
}

}  // namespace tactus::io::mrd
