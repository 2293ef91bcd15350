// The conventions for X-ray frames in HDF5. Each says which frames to read, in which order.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/formats/hdf5/xray/stack.hpp"

namespace tactus::io::hdf5 {

/// The frames of a stack from `first` to before `end`.
struct FrameRange {
  std::shared_ptr<Stack> stack;
  hsize_t first;
  hsize_t end;
  /// Sets what else is known of a frame, or returns false to leave it out.
  std::function<bool(hsize_t index, DetectorFrame& frame)> describe;
};

/// The last range that is not empty is the one of the images.
struct Layout {
  std::vector<FrameRange> ranges;
  DetectorDescription detector;
  bool is_linearized = false;
};

/// Returns no ranges if the file does not follow the convention.
using FindLayout = Layout(const std::filesystem::path& path, hid_t file, Notes& notes);
FindLayout find_data_exchange, find_nxtomo, find_image_series;

/// Returns each NXtomo entry's group with `data` and `image_key`. Only the first is read.
std::vector<std::string> find_keyed_groups(hid_t file);
/// Returns nothing for a frame that NXtomo marks as invalid.
std::optional<Exposure> exposure_by_key(double image_key);

}  // namespace tactus::io::hdf5
