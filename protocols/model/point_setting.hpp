// A setting that is a point in the image. If it is live, a click on the dashboard's image sets it.
#pragma once

#include "io/limits.hpp"
#include "protocols/model/settings.hpp"

namespace tactus::protocols {

inline constexpr const char* kPointUnit = "pixels from the left and the top";

/// Its value is "none", or "x,y": a column and a row, counted from the centre of the first pixel.
inline Setting point_setting(std::string name, std::string meaning) {
  return Setting::number(std::move(name), "none", Numbers{0, io::kMaxDetectorMatrix}.list(2).in(kPointUnit),
                         std::move(meaning));
}

inline bool is_point(const Setting& setting) {
  return setting.numbers && setting.numbers->unit == kPointUnit;
}

}  // namespace tactus::protocols
