#include "io/system/series_table.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

std::vector<std::uint16_t> distinct_counters(SeriesSpool& spool, std::uint16_t SeriesKey::*counter) {
  std::set<std::uint16_t> values;
  for (const auto& [key, series] : spool.series()) values.insert(key.*counter);
  return {values.begin(), values.end()};
}

}  // namespace

SeriesTable::SeriesTable(SeriesSpool& spool, std::size_t frame_bytes, float missing)
    : slices(distinct_counters(spool, &SeriesKey::slice)),
      contrasts(distinct_counters(spool, &SeriesKey::contrast)),
      sets(distinct_counters(spool, &SeriesKey::set)),
      spool_(spool),
      repetitions_(spool.repetitions().shared()),
      frame_(frame_bytes),
      missing_(missing) {
  constexpr std::size_t kMostPadding = 16;
  if (slices.size() * contrasts.size() * sets.size() > kMostPadding * spool.series().size()) {
    fail_in(spool.series().begin()->second.file.path(),
            "the slices, echoes and sets of its {} series form no array; write an .h5 file",
            spool.series().size());
  }
  for (const auto& [key, series] : spool.series()) files_.try_emplace(key, series.file.temporary_path());
}

std::optional<std::size_t> SeriesTable::image_of(const SeriesKey& series, std::size_t frame) const {
  const auto found = spool_.series().find(series);
  if (found == spool_.series().end()) return std::nullopt;
  if (repetitions_.empty()) return frame < found->second.frames ? std::optional(frame) : std::nullopt;
  const std::vector<std::int64_t>& own = spool_.repetitions().of(series);
  const auto image = std::ranges::lower_bound(own, repetitions_[frame]);
  if (image == own.end() || *image != repetitions_[frame]) return std::nullopt;
  return image - own.begin();
}

std::span<const std::byte> SeriesTable::frame(const SeriesKey& series, std::size_t index) {
  if (const std::optional<std::size_t> image = image_of(series, index)) {
    files_.at(series).read(*image * frame_.size(), frame_);
  } else {
    const auto bytes = std::bit_cast<std::array<std::byte, sizeof(float)>>(missing_);
    for (std::size_t place = 0; place < frame_.size(); ++place) frame_[place] = bytes[place % bytes.size()];
  }
  return frame_;
}

}  // namespace tactus::io
