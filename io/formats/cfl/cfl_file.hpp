// BART's arrays: NAME.hdr lists the dimensions, NAME.cfl holds complex floats with the first dimension
// fastest.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "io/system/input_file.hpp"
#include "io/system/series_spool.hpp"

namespace tactus::io::cfl {

using Dimensions = std::array<std::int64_t, 16>;

// BART gives each dimension a meaning. The first four make up a block: one frame of one series.
inline constexpr int kCoilDimension = 3;
inline constexpr int kEchoDimension = 5;
inline constexpr int kTimeDimension = 10;
inline constexpr int kSliceDimension = 13;
using BlockShape = std::array<std::int64_t, 4>;

struct BlockIndex {
  std::int64_t echo = 0;
  std::int64_t frame = 0;
  std::int64_t slice = 0;
};

/// Whether `path` is NAME.cfl, NAME.hdr, or a NAME that has one of them and does not exist itself.
bool names_pair(const std::filesystem::path& path);

class Reader {
 public:
  /// Checks the header against the file's size, and that there are only blocks, echoes, frames and slices.
  explicit Reader(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return data_.path(); }
  const Dimensions& dimensions() const { return dimensions_; }
  std::int64_t blocks() const;
  /// An index beyond its dimension wraps around.
  std::int64_t block_at(const BlockIndex& index) const;
  void read_block(std::int64_t block, std::vector<Complex>& values) const;

 private:
  InputFile data_;
  Dimensions dimensions_;
};

/// Puts echoes and frames into their dimensions, and the slices, each with its sets, into the slice
/// dimension.
class Writer {
 public:
  Writer(const std::filesystem::path& path, const BlockShape& shape);

  void append(const FrameLabel& label, std::span<const std::byte> block) { spool_.append(label, block); }
  /// Missing frames become zeros. Everything is on disk afterwards, still under temporary names.
  void complete(float missing = 0);
  void commit();

 private:
  BlockShape shape_;
  PendingFile header_;
  SeriesSpool spool_;
  std::optional<PendingFile> joined_;  ///< stays empty for one series, whose spool is the array already
};

}  // namespace tactus::io::cfl
