#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "io/formats/dicom/volume/dicom_series.hpp"
#include "io/notes.hpp"

namespace tactus::io {

/// Puts the slices of a series on a regular grid, in order along their normal.
class SliceStack {
 public:
  /// Throws an Error that names `path` unless the slices make one volume.
  SliceStack(const std::filesystem::path& path, const DicomSeries& series, Notes& notes);

  const VoxelGrid& grid() const { return grid_; }
  /// Adds a slice, by its index in the series, to the layers of `values` in which it has a share.
  void add(std::size_t slice, std::span<const float> pixels, std::span<float> values) const;

 private:
  struct LayerShare {
    int layer;
    float weight;
  };

  VoxelGrid grid_;
  std::vector<std::vector<LayerShare>> shares_;  // for each slice
};

}  // namespace tactus::io
