// Dates and times of day, as DICOM and XML spell them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tactus::io {

inline constexpr double kDayMs = 86'400'000;
/// A file that claims a longer time is damaged.
inline constexpr double kLongestTimeMs = 1e12;

/// Returns the time since midnight, from HHMMSS.FFFFFF or HH:MM:SS.FFFFFF. A time zone after it is ignored.
std::optional<double> parse_time_of_day_ms(std::string_view text);

/// Returns the start of the day YYYYMMDD or YYYY-MM-DD, since 1970.
std::optional<double> parse_date_ms(std::string_view text);

/// Formats a time since 1970 as YYYYMMDDHHMMSS.FFFFFF.
std::string format_date_time(double ms);

}  // namespace tactus::io
