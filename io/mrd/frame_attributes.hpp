#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/image_kinds.hpp"

namespace tactus::io::mrd {

/// What the ismrmrdMeta XML of an image says of an X-ray frame.
struct FrameAttributes {
  Exposure exposure = Exposure::kImage;       ///< ImageKey
  std::optional<float> temperature_c;         ///< DetectorTemperature
  std::optional<double> frame_time_ms;        ///< FrameTime
  std::optional<float> full_scale;            ///< FullScale: the value of a saturated pixel
  bool shown_inverted = false;                ///< ShownInverted
  bool is_linearized = false;                 ///< Linearized: the sender has applied intensity=log already
  bool once_lossy = false;                    ///< LossyImageCompression
  bool is_mr = false;                         ///< Modality
  std::optional<double> time_ms = {};         ///< FrameStart
  std::optional<double> time_of_day_ms = {};  ///< FrameStartOfDay
  std::optional<double> trigger_ms = {};      ///< TriggerTime
  Derivation derivation = {};                 ///< PixelValues, Subtracted, AssumedDecades and PixelMap
  std::array<float, 2> window = {};           ///< WindowLow and WindowHigh
  bool is_held = false;                       ///< Held
  RoadmapStatus roadmap = {};                 ///< Roadmap, which only an output has
  CarmPosition carm = {};
  std::optional<OverlayPose> pose = {};  ///< PoseTrust, PoseAge and PoseMatrix
};

/// The text may be empty. Throws an Error if it is damaged.
FrameAttributes parse_frame_attributes(std::string_view xml);
std::string format_frame_attributes(const FrameAttributes& attributes);

/// Adds those that the label has to an ismrmrdMeta text, which may be empty.
void add_times(std::string& xml, const FrameLabel& label);
void add_derivation(std::string& xml, const Derivation& derivation);
void copy_times(const FrameAttributes& attributes, FrameLabel& label);

/// What a quantitative image says of its pixels.
struct QuantityAttributes {
  const Quantity* quantity = nullptr;  ///< Quantity; is null for other images
  float full_scale = 0;                ///< QuantityFullScale
};

QuantityAttributes parse_quantity_attributes(std::string_view xml);
/// Adds those, and Units, if the image is a quantity.
void add_quantity(std::string& xml, const ImageView& image);

/// What the service says of an image that it returns.
struct ReplyAttributes {
  std::optional<std::int64_t> frame_number;  ///< FrameNumber
  int encodings = 1;                         ///< Encodings: how many echoes and sets went into the image
  bool is_late = false;                      ///< Outcome
  bool is_cut = false;                       ///< Cut
  std::string output;                        ///< Output: empty for a frame's own image
  std::vector<std::string> columns;          ///< Columns
};

ReplyAttributes parse_reply_attributes(std::string_view xml);

/// Calls `take` with each name and its first value. Throws an Error if the text is damaged.
void for_each_attribute(std::string_view xml,
                        const std::function<void(std::string_view, std::string_view)>& take);
/// Adds one to an ismrmrdMeta text, which may be empty. Both strings are XML.
void add_attribute(std::string& xml, std::string_view name, std::string_view value);

}  // namespace tactus::io::mrd
