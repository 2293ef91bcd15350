// Pixels as DICOM, TIFF and PNG decoders deliver them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/notes.hpp"
#include "io/scan.hpp"
#include "kernels/extent.hpp"

namespace tactus::io {

enum class SampleKind { kUnsigned, kSigned, kFloat };

/// Rows begin at whole bytes. Samples of 8, 16, 32 and 64 bits are in this machine's byte order; others are
/// packed, highest bit first.
struct Raster {
  Extent matrix{};
  int bits = 8;
  SampleKind kind = SampleKind::kUnsigned;
  int channels = 1;
  bool rgb = false;     ///< Colour is in the first three channels. Without it, the first one is the grey.
  bool planar = false;  ///< whether the channels follow each other as whole images
  std::vector<std::array<std::uint16_t, 3>> palette;  ///< The samples are indices if there is one.
  std::vector<std::byte> bytes;

  bool is_supported() const;
  bool needs_floats() const { return kind != SampleKind::kUnsigned || bits > 16; }
  /// Returns the highest grey, or 0 for types so wide that no detector fills them.
  float highest() const;
  /// Returns DetectorDescription's full scale. Few detectors fill 16 bits, so that depth says nothing.
  float full_scale() const { return bits < 16 ? highest() : 0; }

  int planes() const { return planar ? channels : 1; }
  int samples_in_row() const { return matrix.width * channels / planes(); }
  std::size_t row_bytes() const { return (static_cast<std::size_t>(samples_in_row()) * bits + 7) / 8; }
  std::size_t size_bytes() const { return row_bytes() * matrix.height * planes(); }

  /// Gives one value for each pixel. True colour gives its luma, with a note.
  void to_greys(Counts& greys, Notes& notes) const;
};

/// Reverses each run of `value_bytes`.
void swap_byte_order(std::span<std::byte> bytes, std::size_t value_bytes);

/// Converts a picture's resolution to a pixel spacing. A screen's resolution, which programs write unasked,
/// gives zeros.
std::array<float, 2> spacing_from_resolution(double x_per_mm, double y_per_mm);

}  // namespace tactus::io
