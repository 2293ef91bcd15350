#include "io/carm/carm_attributes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/carm/carm_view.hpp"
#include "io/fail.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::mrd {

void take_carm_attribute(std::string_view name, std::string_view value, CarmPosition& position,
                         std::optional<OverlayPose>& pose) {
  for (const CarmNumber& number : kCarmNumbers) {
    if (name == number.name) number.set(position, parse_number(value).value_or(NAN));
  }
  if (name == "DetectorOrientation")
    position.orientation = static_cast<std::int8_t>(orientation_named(value));
  if (name == "DetectorPlane") {
    // A guess would average one plane's frames into the other's.
    if (!is_among(lower_case(value), "a b")) fail("an image's DetectorPlane has to be A or B");
    position.is_second_plane = lower_case(value) == "b";
  }
  const auto own_pose = [&]() -> OverlayPose& { return pose ? *pose : pose.emplace(); };
  if (const auto* trust = std::ranges::find(kPoseTrustNames, value);
      name == "PoseTrust" && trust != kPoseTrustNames.end())
    own_pose().trust = static_cast<PoseTrust>(trust - kPoseTrustNames.begin());
  if (name == "PoseAge") own_pose().age_ms = static_cast<float>(parse_number(value).value_or(NAN));
  if (name == "PoseMatrix") {
    std::vector<std::string_view> numbers = split(value, ",");
    numbers.resize(own_pose().matrix.size());
    std::ranges::transform(numbers, pose->matrix.begin(),
                           [](std::string_view text) { return parse_number(text).value_or(NAN); });
  }
}

void add_carm_attributes(std::string& xml, const CarmPosition& position,
                         const std::optional<OverlayPose>& pose) {
  for (const CarmNumber& number : kCarmNumbers) {
    if (const float value = position.*number.member; std::isfinite(value))
      add_attribute(xml, number.name, fmt::to_string(value));
  }
  if (position.orientation >= 0)
    add_attribute(xml, "DetectorOrientation", kDetectorOrientations.at(position.orientation));
  if (position.is_second_plane) add_attribute(xml, "DetectorPlane", "B");
  if (!pose) return;
  add_attribute(xml, "PoseTrust", pose->trust_name());
  if (pose->trust == PoseTrust::kSearching) return;
  add_attribute(xml, "PoseAge", fmt::format("{:.1f}", pose->age_ms));
  add_attribute(xml, "PoseMatrix", fmt::to_string(fmt::join(pose->matrix, ",")));
}

}  // namespace tactus::io::mrd
