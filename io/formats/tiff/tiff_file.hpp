#pragma once

#include <tiffio.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/detector/raster.hpp"

namespace tactus::io {

using TiffOptions = std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)>;

/// With these options, libtiff prints nothing. It keeps its latest error in `cause`, unless that is null.
TiffOptions quiet_tiff_options(std::string* cause);

/// A TIFF file, open at one of its pages. libtiff prints nothing; its failures are Errors that name the file.
class TiffFile {
 public:
  explicit TiffFile(std::filesystem::path path);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  /// Pages count from 0.
  unsigned page() const { return page_; }
  /// Returns false at the last page.
  bool turn_page();

  template <class Value>
  Value field(ttag_t tag, Value otherwise) const {
    TIFFGetField(get(), tag, &otherwise);
    return otherwise;
  }

  /// Sets all but the bytes.
  void describe(Raster& raster) const;
  /// Fills a raster that describes this page.
  void decode(Raster& raster);

 private:
  void decode_strips(const Raster& raster, int plane, std::byte* target) const;
  void decode_tiles(const Raster& raster, int plane, std::byte* target);
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::string cause_ = "unknown TIFF error";
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  unsigned page_ = 0;
  std::vector<std::byte> tile_;
};

}  // namespace tactus::io
