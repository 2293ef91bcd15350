// Decoders for one compressed frame.
#pragma once

#include <stdexcept>
#include <string>

#include "io/detector/raster.hpp"

namespace tactus::io::dicom {

/// Why a frame cannot be decoded. The reader turns it into an Error that names the file.
class Undecodable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `raster` comes as the attributes describe it. The decoder fills it, and corrects its layout and its
/// `bits`.
using Decode = void(std::string& encoded, Raster& raster);
Decode decode_rle, decode_jpeg, decode_jpeg_ls, decode_jpeg_2000;

}  // namespace tactus::io::dicom
