#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "io/system/input_file.hpp"
#include "io/system/series_spool.hpp"

namespace tactus::io {

/// Reads a spool back as a full array over slices, contrasts, sets and frames. Where the series share their
/// repetition counter, it tells which images make up a frame.
class SeriesTable {
 public:
  /// Throws an Error if the counters combine so loosely that the array would be almost empty. A frame
  /// that is missing is filled with the float `missing`.
  SeriesTable(SeriesSpool& spool, std::size_t frame_bytes, float missing);

  // The counters that occur, in rising order.
  std::vector<std::uint16_t> slices;
  std::vector<std::uint16_t> contrasts;
  std::vector<std::uint16_t> sets;

  std::size_t frames() const { return repetitions_.empty() ? spool_.most_frames() : repetitions_.size(); }
  /// Returns which of its series' images belongs to a frame.
  std::optional<std::size_t> image_of(const SeriesKey& series, std::size_t frame) const;
  /// The bytes last until the next call.
  std::span<const std::byte> frame(const SeriesKey& series, std::size_t index);

 private:
  SeriesSpool& spool_;
  std::vector<std::int64_t> repetitions_;  ///< of the frames; empty if the counter is not shared
  std::map<SeriesKey, InputFile> files_;
  std::vector<std::byte> frame_;
  float missing_;
};

}  // namespace tactus::io
