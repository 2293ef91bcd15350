#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "io/detector/detector_reader.hpp"
#include "io/formats/hdf5/hdf5.hpp"

namespace tactus::io::hdf5 {

/// A dataset of X-ray frames: [y][x], [frame][y][x], ISMRMRD's [frame][1][1][y][x], or sinograms,
/// [y][frame][x], if its attribute `axes` says so.
class Stack {
 public:
  /// `path` is that of the file, for messages.
  Stack(const std::filesystem::path& path, hid_t group, const std::string& name);

  hsize_t frames() const { return frames_; }
  bool needs_floats() const { return needs_floats_; }
  /// Its `place` is the dataset's name.
  const FrameStorage& storage() const { return storage_; }
  std::size_t frame_bytes() const {
    return storage_.matrix.area() * (needs_floats_ ? sizeof(float) : sizeof(std::uint16_t));
  }
  /// Reads floats if the frames need them, and otherwise 16 unsigned bits.
  void read(hsize_t frame, void* counts) const;

 private:
  void find_axes();
  void find_type();

  FrameStorage storage_;
  Handle dataset_;
  std::vector<hsize_t> frame_sizes_;  // the dataset's sizes, with 1 for the frames
  std::size_t frame_axis_ = 0;
  hsize_t frames_ = 0;
  bool needs_floats_ = false;
  bool leaves_gaps_ = false;  // whether a read skips the pixels that were never written
};

}  // namespace tactus::io::hdf5
