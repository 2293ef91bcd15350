#include "io/mrd/frame_attributes.hpp"

#include <cmath>
#include <pugixml.hpp>

#include "io/carm/carm_attributes.hpp"
#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/text/text.hpp"
#include "io/time/calendar.hpp"

namespace tactus::io::mrd {
namespace {

PixelMap parse_pixel_map(std::string_view text) {
  std::vector<int> numbers;
  for (const std::string_view piece : split(text, ",")) {
    const double number = parse_number(piece).value_or(NAN);
    if (!(std::abs(number) <= kMaxDetectorMatrix)) return PixelMap::unknown();
    numbers.push_back(static_cast<int>(number));
  }
  if (numbers.size() != 6) return PixelMap::unknown();
  return {{numbers[0], numbers[1]}, {numbers[2], numbers[3]}, {numbers[4], numbers[5]}};
}

}  // namespace

void for_each_attribute(std::string_view xml,
                        const std::function<void(std::string_view, std::string_view)>& take) {
  xml = trimmed(xml);
  if (xml.empty()) return;
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(xml.data(), xml.size());
  if (!parsed) fail("an image's attributes are damaged ({}); export the scan again", parsed.description());
  for (const pugi::xml_node& meta : document.child("ismrmrdMeta").children("meta"))
    take(trimmed(meta.child_value("name")), trimmed(meta.child_value("value")));
}

FrameAttributes parse_frame_attributes(std::string_view xml) {
  FrameAttributes attributes;
  for_each_attribute(xml, [&](std::string_view name, std::string_view text) {
    const std::string value = lower_case(text);
    const float number = parse_number(value).value_or(NAN);
    if (name == "ImageKey" && value == "dark") attributes.exposure = Exposure::kDark;
    if (name == "ImageKey" && value == "flat") attributes.exposure = Exposure::kFlat;
    if (name == "ImageKey" && value == "mask") attributes.exposure = Exposure::kMask;
    if (name == "DetectorTemperature" && std::isfinite(number)) attributes.temperature_c = number;
    if (name == "FrameTime" && std::isfinite(number) && number > 0)
      attributes.frame_time_ms = parse_number(value);
    if (name == "FullScale" && std::isfinite(number) && number > 0) attributes.full_scale = number;
    if (name == "WindowLow" && std::isfinite(number)) attributes.window[0] = number;
    if (name == "WindowHigh" && std::isfinite(number)) attributes.window[1] = number;
    const bool is_set = value == "1" || value == "true";
    if (name == "ShownInverted") attributes.shown_inverted = is_set;
    if (name == "Linearized") attributes.is_linearized = is_set;
    if (name == "LossyImageCompression") attributes.once_lossy = is_set;
    if (name == "Held") attributes.is_held = is_set;
    if (name == "Roadmap") attributes.roadmap = roadmap_status_named(value);
    if (name == "AssumedDecades") attributes.derivation.meaning.has_assumed_decades = is_set;
    if (name == "Subtracted") attributes.derivation.meaning.is_subtracted = is_set;
    if (name == "PixelValues") attributes.derivation.meaning.values = pixel_values_named(value);
    if (name == "Transmission") attributes.derivation.meaning.is_transmission = is_set;
    if (name == "PixelMap") attributes.derivation.map = parse_pixel_map(value);
    if (name == "Modality") attributes.is_mr = value == "mr";
    take_carm_attribute(name, text, attributes.carm, attributes.pose);
    if (!(std::abs(number) < kLongestTimeMs)) return;
    if (name == "FrameStart") attributes.time_ms = parse_number(value);
    if (name == "FrameStartOfDay" && number >= 0) attributes.time_of_day_ms = parse_number(value);
    if (name == "TriggerTime") attributes.trigger_ms = parse_number(value);
  });
  return attributes;
}

std::string format_frame_attributes(const FrameAttributes& attributes) {
  std::string xml;
  const auto add_number = [&](std::string_view name, const auto& number) {
    if (number) add_attribute(xml, name, fmt::to_string(*number));
  };
  if (attributes.exposure == Exposure::kDark) add_attribute(xml, "ImageKey", "dark");
  if (attributes.exposure == Exposure::kFlat) add_attribute(xml, "ImageKey", "flat");
  if (attributes.exposure == Exposure::kMask) add_attribute(xml, "ImageKey", "mask");
  add_number("DetectorTemperature", attributes.temperature_c);
  add_number("FrameTime", attributes.frame_time_ms);
  add_number("FullScale", attributes.full_scale);
  if (const auto [low, high] = attributes.window; low < high) {
    add_attribute(xml, "WindowLow", fmt::to_string(low));
    add_attribute(xml, "WindowHigh", fmt::to_string(high));
  }
  if (attributes.shown_inverted) add_attribute(xml, "ShownInverted", "1");
  if (attributes.is_linearized) add_attribute(xml, "Linearized", "1");
  if (attributes.once_lossy) add_attribute(xml, "LossyImageCompression", "1");
  if (attributes.is_mr) add_attribute(xml, "Modality", "MR");
  if (attributes.is_held) add_attribute(xml, "Held", "1");
  if (attributes.derivation != Derivation{}) add_derivation(xml, attributes.derivation);
  add_carm_attributes(xml, attributes.carm, attributes.pose);
  add_times(xml, {.series = {},
                  .geometry = {},
                  .time_ms = attributes.time_ms,
                  .time_of_day_ms = attributes.time_of_day_ms,
                  .trigger_ms = attributes.trigger_ms});
  return xml;
}

void add_times(std::string& xml, const FrameLabel& label) {
  const auto add = [&](std::string_view name, std::optional<double> ms) {
    if (ms) add_attribute(xml, name, fmt::format("{:.12g}", *ms));
  };
  add("FrameStart", label.time_ms);
  add("FrameStartOfDay", label.time_of_day_ms);
  add("TriggerTime", label.trigger_ms);
}

void add_derivation(std::string& xml, const Derivation& derivation) {
  const auto& [meaning, map] = derivation;
  add_attribute(xml, "PixelValues", name_of(meaning.values));
  if (meaning.is_subtracted) add_attribute(xml, "Subtracted", "1");
  if (meaning.has_assumed_decades) add_attribute(xml, "AssumedDecades", "1");
  if (meaning.is_transmission) add_attribute(xml, "Transmission", "1");
  if (map == PixelMap{}) return;
  add_attribute(xml, "PixelMap",
                fmt::format("{},{},{}", fmt::join(map.corner, ","), fmt::join(map.column_step, ","),
                            fmt::join(map.row_step, ",")));
}

void copy_times(const FrameAttributes& attributes, FrameLabel& label) {
  label.time_ms = attributes.time_ms;
  label.time_of_day_ms = attributes.time_of_day_ms;
  label.trigger_ms = attributes.trigger_ms;
}

QuantityAttributes parse_quantity_attributes(std::string_view xml) {
  QuantityAttributes attributes;
  for_each_attribute(xml, [&](std::string_view name, std::string_view value) {
    if (name == "Quantity") attributes.quantity = quantity_named(value);
    if (name == "QuantityFullScale") attributes.full_scale = parse_number(value).value_or(0);
  });
  return attributes;
}

void add_quantity(std::string& xml, const ImageView& image) {
  const Quantity* quantity = quantity_of(image.kind);
  if (quantity == nullptr) return;
  add_attribute(xml, "Quantity", quantity->name);
  add_attribute(xml, "Units", quantity->units);
  add_attribute(xml, "QuantityFullScale", fmt::to_string(quantity->full_scale(image.full_scale)));
}

ReplyAttributes parse_reply_attributes(std::string_view xml) {
  ReplyAttributes attributes;
  for_each_attribute(xml, [&](std::string_view name, std::string_view value) {
    if (name == "Output") attributes.output = value;
    if (name == "Columns") {
      for (const std::string_view column : split(value, ",")) attributes.columns.emplace_back(column);
    }
    if (name == "FrameNumber") attributes.frame_number = std::llround(parse_number(value).value_or(-1));
    if (name == "Encodings")
      attributes.encodings =
          static_cast<int>(std::fmin(std::fmax(parse_number(value).value_or(1), 1), kMaxSeries));
    if (name == "Outcome") attributes.is_late = value == "late";
    if (name == "Cut") attributes.is_cut = value == "1";
  });
  return attributes;
}

void add_attribute(std::string& xml, std::string_view name, std::string_view value) {
  if (xml.empty()) xml = R"(<?xml version="1.0"?><ismrmrdMeta></ismrmrdMeta>)";
  xml.insert(xml.rfind('<'), fmt::format("<meta><name>{}</name><value>{}</value></meta>", name, value));
}

}  // namespace tactus::io::mrd
