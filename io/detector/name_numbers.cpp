#include "io/detector/name_numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <set>

#include "io/text/text.hpp"

namespace tactus::io {
namespace {

struct DigitRun {
  std::string_view before;  ///< the text since the last digits
  std::string_view digits;

  double value() const { return parse_number(digits).value_or(0); }
  bool follows_point() const { return before == "." || before == ","; }
  bool operator==(const DigitRun&) const = default;
};

using DigitRuns = std::vector<DigitRun>;

std::vector<DigitRuns> digit_runs_of(const Stems& stems) {
  constexpr std::string_view kDigits = "0123456789";
  std::vector<DigitRuns> names;
  for (std::string_view rest : stems) {
    names.emplace_back();
    for (std::size_t start = 0; (start = rest.find_first_of(kDigits)) < rest.size();) {
      const std::size_t end = std::min(rest.find_first_not_of(kDigits, start), rest.size());
      names.back().push_back({rest.substr(0, start), rest.substr(start, end - start)});
      rest.remove_prefix(end);
    }
  }
  return names;
}

/// Dates and versions have several points.
bool may_be_fraction(const DigitRuns& name, std::size_t at) {
  return at > 0 && name[at].follows_point() && !name[at - 1].follows_point() &&
         (at + 1 == name.size() || !name[at + 1].follows_point());
}

/// How a run's names write their numbers.
class Notation {
 public:
  explicit Notation(const std::vector<DigitRuns>& names) {
    std::set<std::size_t> widths;
    bool has_final_zero = false;
    for (const DigitRuns& name : names) {
      for (std::size_t at = 0, place = 0; at < name.size(); ++at) {
        if (may_be_fraction(name, at)) {
          const std::string_view digits = name[at].digits;
          widths.insert(digits.size());
          has_final_zero = has_final_zero || (digits.size() > 1 && digits.ends_with('0'));
        } else {
          leads_.emplace(place++, name[at].before);
        }
      }
    }
    // In 1.9, 1.10, a counter follows the point.
    has_decimals_ = widths.size() == 1 || !has_final_zero;
    is_natural_ =
        !(has_decimals_ && widths.size() > 1) &&
        std::ranges::none_of(leads_, [&](const auto& lead) { return is_minus(lead.first, lead.second); });
  }

  /// Whether each run of digits is a number, or sorts like one.
  bool is_natural() const { return is_natural_; }

  std::vector<double> values(const DigitRuns& name) const {
    std::vector<double> numbers;
    for (std::size_t at = 0, place = 0; at < name.size(); ++at) {
      const DigitRun& run = name[at];
      if (!may_be_fraction(name, at)) {
        numbers.push_back(is_minus(place++, std::string(run.before)) ? -run.value() : run.value());
      } else if (has_decimals_) {
        numbers.back() += std::copysign(run.value() / std::pow(10, run.digits.size()), numbers.back());
      } else {
        numbers.push_back(run.value());
      }
    }
    return numbers;
  }

 private:
  /// A hyphen is a sign if another name does without it.
  bool is_minus(std::size_t place, const std::string& before) const {
    if (!before.ends_with('-')) return false;
    const std::string bare = before.substr(0, before.size() - 1);
    return leads_.contains({place, bare}) || leads_.contains({place, bare + '+'});
  }

  std::set<std::pair<std::size_t, std::string>> leads_;  // the texts before the first number, and so on
  bool has_decimals_ = false;
  bool is_natural_ = true;
};

/// Returns the seconds since midnight, if the digits before the last are a date and a time, as in
/// 20240101_120000_3.
std::optional<double> time_before_counter_s(const DigitRuns& name) {
  constexpr std::size_t kStampDigits = 14;
  std::string stamp;
  for (std::size_t at = name.size() - 1; at > 0 && stamp.size() < kStampDigits; --at)
    stamp.insert(0, name[at - 1].digits);
  if (stamp.size() != kStampDigits) return std::nullopt;
  const auto pair = [&](std::size_t at) { return parse_number(stamp.substr(at, 2)).value(); };
  return 3600 * pair(8) + 60 * pair(10) + pair(12);
}

/// Whether the last number falls only because it carries over, as decimals and clocks do.
bool carries_over(const DigitRuns& last, const DigitRuns& next) {
  const DigitRun& counter = last.back();
  if (may_be_fraction(last, last.size() - 1) &&
      (counter.digits.size() == 1 || counter.digits.find_first_not_of('9') == std::string_view::npos))
    return true;
  const auto is_of_clock = [](const DigitRun& run) { return run.digits.size() == 2 && run.value() < 60; };
  if (last.size() >= 3 && std::all_of(last.end() - 2, last.end(), is_of_clock) && counter.value() >= 50)
    return true;
  const std::optional<double> time_s = time_before_counter_s(last);
  return time_s && time_before_counter_s(next) == *time_s + 1;
}

}  // namespace

bool count_in_hexadecimal(Stems stems) {
  constexpr std::size_t kCounterDigits = 8;
  std::ranges::sort(stems);
  std::optional<std::uint64_t> last;
  for (const std::string_view stem : stems) {
    std::string_view digits = stem.substr(stem.find_last_not_of("0123456789abcdefABCDEF") + 1);
    digits.remove_prefix(digits.size() - std::min(digits.size(), kCounterDigits));
    std::uint64_t value = 0;
    std::from_chars(digits.begin(), digits.end(), value, 16);
    if (digits.empty() || stem.size() != stems.front().size() || (last && value != *last + 1)) return false;
    last = value;
  }
  const auto ends_in_digit = [](const std::string& stem) { return is_digit(stem.back()); };
  return std::ranges::any_of(stems, ends_in_digit) && !std::ranges::all_of(stems, ends_in_digit);
}

std::vector<std::size_t> order_by_numbers(const Stems& stems) {
  std::vector<std::size_t> order(stems.size());
  std::iota(order.begin(), order.end(), 0);
  const auto stem_at = [&](std::size_t index) -> const std::string& { return stems[index]; };
  if (count_in_hexadecimal(stems)) {
    std::ranges::sort(order, {}, stem_at);
    return order;
  }
  std::ranges::stable_sort(order, naturally_before, stem_at);
  const std::vector<DigitRuns> names = digit_runs_of(stems);
  if (const Notation notation(names); !notation.is_natural())
    std::ranges::stable_sort(order, {}, [&](std::size_t index) { return notation.values(names[index]); });
  return order;
}

std::optional<std::size_t> find_restart(const Stems& stems) {
  std::vector<DigitRuns> names = digit_runs_of(stems);
  if (names.size() < 2 || count_in_hexadecimal(stems) || !Notation(names).is_natural()) return std::nullopt;
  // A last number that all share is no counter.
  while (std::ranges::all_of(
      names, [&](const DigitRuns& name) { return !name.empty() && name.back() == names.front().back(); })) {
    for (DigitRuns& name : names) name.pop_back();
  }
  std::optional<std::size_t> restart;
  std::size_t counted = 0;
  for (std::size_t index = 1; index < names.size(); ++index) {
    const DigitRuns& last = names[index - 1];
    const DigitRuns& next = names[index];
    if (last.empty() || next.empty()) continue;
    const double step = next.back().value() - last.back().value();
    if (std::equal(last.begin(), last.end() - 1, next.begin(), next.end() - 1)) {
      counted += step == 1 ? 1 : 0;
    } else if (!restart && step <= 0 && !carries_over(last, next)) {
      restart = index;
    }
  }
  // Angles, temperatures and milliseconds also fall, but seldom count in ones.
  return 2 * counted >= names.size() - 1 ? restart : std::nullopt;
}

std::optional<std::size_t> find_gap(const Stems& stems) {
  if (stems.size() < 3 || count_in_hexadecimal(stems)) return std::nullopt;
  const std::vector<DigitRuns> names = digit_runs_of(stems);
  const Notation notation(names);
  // Later numbers, such as positions, go along with the first that changes.
  std::vector<double> steps;
  std::set<std::ptrdiff_t> places;
  for (std::size_t index = 1; index < names.size(); ++index) {
    const std::vector<double> last = notation.values(names[index - 1]);
    const std::vector<double> next = notation.values(names[index]);
    const auto [from, to] = std::ranges::mismatch(last, next);
    if (from == last.end() || to == next.end()) return std::nullopt;
    places.insert(from - last.begin());
    steps.push_back(*to - *from);
  }
  if (places.size() > 1) return std::nullopt;
  const double widest = 1.75 * std::ranges::min(steps);  // positions are rounded
  const auto gap = std::ranges::find_if(steps, [&](double step) { return step > widest; });
  return gap == steps.end() ? std::nullopt : std::optional<std::size_t>(gap - steps.begin() + 1);
}

}  // namespace tactus::io
