#include "io/time/calendar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "io/text/text.hpp"

namespace tactus::io {

namespace chrono = std::chrono;

std::optional<double> parse_time_of_day_ms(std::string_view text) {
  std::string digits(text.substr(0, text.find_first_not_of("0123456789.:")));
  std::erase(digits, ':');
  if (digits.size() < 6) return std::nullopt;
  const auto part = [&](std::size_t start, std::size_t count) {
    return parse_number(digits.substr(start, count)).value_or(NAN);
  };
  const double ms = 1000 * (3600 * part(0, 2) + 60 * part(2, 2) + part(4, digits.size()));
  return ms < kDayMs ? std::optional(ms) : std::nullopt;
}

std::optional<double> parse_date_ms(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char letter) { return !is_digit(letter); });
  if (digits.size() < 8) return std::nullopt;
  const int number = std::stoi(digits.substr(0, 8));
  const chrono::year_month_day date = chrono::year(number / 10000) / (number / 100 % 100) / (number % 100);
  if (!date.ok()) return std::nullopt;
  return kDayMs * static_cast<double>(chrono::sys_days(date).time_since_epoch().count());
}

std::string format_date_time(double ms) {
  constexpr double kFurthestMs = 2.5e14;  // within the year 9999
  const chrono::sys_time<chrono::microseconds> time(
      chrono::microseconds(std::llround(1000 * std::clamp(ms, -kFurthestMs / 10, kFurthestMs))));
  const chrono::sys_days day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}{:02}{:02}{:02}{:02}{:02}.{:06}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

}  // namespace tactus::io
