#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/formats/metaimage/meta_header.hpp"
#include "io/system/byte_stream.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {

/// Reads the slices or frames of a MetaImage one at a time, from however many files.
class MetaSlices {
 public:
  /// `header` and `notes` must outlive it.
  MetaSlices(const MetaHeader& header, Extent matrix, std::uint64_t count, Notes& notes);

  const Rescale& rescale() const { return storage_.rescale; }
  /// The raster has no values before the first `next()`.
  const Raster& raster() const { return raster_; }
  std::uint64_t slices_read() const { return read_; }
  const Raster& next();

 private:
  std::uint64_t bytes_in_file() const { return slices_in_file_ * raster_.size_bytes(); }
  std::uint64_t find_start_bytes(const InputFile& data) const;
  void open(const std::filesystem::path& file);
  void check_rest(std::uint64_t spare_bytes) const;

  const MetaHeader& header_;
  Notes& notes_;
  VoxelStorage storage_;
  std::vector<std::filesystem::path> files_;
  std::uint64_t slices_in_file_ = 0;
  std::uint64_t read_ = 0;
  Raster raster_;
  std::optional<ByteStream> stream_;
};

}  // namespace tactus::io
