#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <utility>

#include "io/scan.hpp"
#include "io/system/pending_file.hpp"
#include "io/time/repetitions.hpp"

namespace tactus::io {

/// Keeps frames of equal size on disk, in one temporary file for each series. It serves formats whose layout
/// depends on how many series and frames there will have been.
class SeriesSpool {
 public:
  struct Series {
    explicit Series(const std::filesystem::path& path) : file(path) {}
    PendingFile file;
    std::size_t frames = 0;
  };

  /// The files lie beside `path`, and any of them can be committed as `path`.
  explicit SeriesSpool(std::filesystem::path path) : path_(std::move(path)) {}

  void append(const SeriesKey& key, std::span<const std::byte> frame) {
    Series& series = series_.try_emplace(key, path_).first->second;
    series.file.append(frame);
    most_frames_ = std::max(most_frames_, ++series.frames);
  }

  void append(const FrameLabel& label, std::span<const std::byte> frame) {
    append(label.series, frame);
    repetitions_.add(label);
  }

  std::map<SeriesKey, Series>& series() { return series_; }
  /// Only frames that came with their labels have any.
  const Repetitions& repetitions() const { return repetitions_; }
  std::size_t most_frames() const { return most_frames_; }

 private:
  std::filesystem::path path_;
  std::map<SeriesKey, Series> series_;
  Repetitions repetitions_;
  std::size_t most_frames_ = 0;
};

}  // namespace tactus::io
