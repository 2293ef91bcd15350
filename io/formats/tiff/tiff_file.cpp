#include "io/formats/tiff/tiff_file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "io/detector/detector_reader.hpp"
#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

int keep_message(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* format, va_list arguments) {
  if (kept != nullptr) {
    std::array<char, 256> message{};
    std::vsnprintf(message.data(), message.size(), format, arguments);
    *static_cast<std::string*>(kept) = message.data();
  }
  return 1;  // handled
}

std::vector<std::array<std::uint16_t, 3>> read_palette(TIFF* tiff, int bits) {
  std::uint16_t* red = nullptr;
  std::uint16_t* green = nullptr;
  std::uint16_t* blue = nullptr;
  if (bits > 16 || TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue) == 0) return {};
  // Entries have 16 bits, though old writers fill only 8. Bytes stay bytes, whichever it is.
  const int entries = 1 << bits;
  const int shift = bits <= 8 && *std::max_element(green, green + entries) > 255 ? 8 : 0;
  std::vector<std::array<std::uint16_t, 3>> palette(entries);
  for (int i = 0; i < entries; ++i) {
    palette[i] = {red[i], green[i], blue[i]};
    for (std::uint16_t& channel : palette[i]) channel >>= shift;
  }
  return palette;
}

/// Memory is taken before any data bear the size out.
void check_size(const std::filesystem::path& path, std::size_t size_bytes) {
  constexpr std::size_t kMostMebibytes = 512;
  if (size_bytes > kMostMebibytes * kMebibyte) {
    fail_in(path, "has pages or tiles of {} MiB, above the limit of {}; save it as 16-bit or float grey",
            size_bytes / kMebibyte, kMostMebibytes);
  }
}

}  // namespace

TiffOptions quiet_tiff_options(std::string* cause) {
  TiffOptions options(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, cause);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
  return options;
}

TiffFile::TiffFile(std::filesystem::path path) : path_(std::move(path)) {
  const TiffOptions options = quiet_tiff_options(&cause_);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 1024 * kMebibyte);
  // The file is not mapped, so that memory stays flat.
  tiff_.reset(TIFFOpenExt(path_.c_str(), "rm", options.get()));
  if (!tiff_) fail();
}

bool TiffFile::turn_page() {
  if (TIFFLastDirectory(get()) != 0) return false;
  ++page_;
  if (TIFFReadDirectory(get()) == 0) fail();
  return true;
}

void TiffFile::describe(Raster& raster) const {
  const auto photometric = field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  const auto format = field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  if (TIFFIsCODECConfigured(compression) == 0) {
    fail_in(path_, "has the unsupported TIFF compression {}; save it uncompressed or with deflate",
            compression);
  }
  const bool is_jpeg_colour = photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG;
  if (is_jpeg_colour) TIFFSetField(get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);

  raster.matrix = checked_matrix(path_, field(TIFFTAG_IMAGEWIDTH, 0U), field(TIFFTAG_IMAGELENGTH, 0U));
  raster.bits = field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  raster.kind = format == SAMPLEFORMAT_INT ? SampleKind::kSigned : SampleKind::kUnsigned;
  if (format == SAMPLEFORMAT_IEEEFP) raster.kind = SampleKind::kFloat;
  raster.channels = field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  raster.rgb = photometric == PHOTOMETRIC_RGB || is_jpeg_colour;
  raster.planar = field<std::uint16_t>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
  raster.palette.clear();
  if (photometric == PHOTOMETRIC_PALETTE) raster.palette = read_palette(get(), raster.bits);
  if ((photometric > PHOTOMETRIC_PALETTE && !is_jpeg_colour) || format > SAMPLEFORMAT_VOID ||
      !raster.is_supported()) {
    fail_in(path_,
            "page {} has unsupported pixels ({} samples of {} bits, sample format {}, photometric {}); save "
            "it as "
            "16-bit or float grey",
            page_, raster.channels, raster.bits, format, photometric);
  }
}

void TiffFile::decode(Raster& raster) {
  check_size(path_, raster.size_bytes());
  raster.bytes.resize(raster.size_bytes());
  for (int plane = 0; plane < raster.planes(); ++plane) {
    std::byte* const target = &raster.bytes[plane * raster.row_bytes() * raster.matrix.height];
    TIFFIsTiled(get()) != 0 ? decode_tiles(raster, plane, target) : decode_strips(raster, plane, target);
  }
}

void TiffFile::decode_strips(const Raster& raster, int plane, std::byte* target) const {
  const std::uint32_t height = raster.matrix.height;
  const std::uint32_t rows = std::clamp(field(TIFFTAG_ROWSPERSTRIP, height), 1U, height);
  for (std::uint32_t top = 0; top < height; top += rows) {
    const tmsize_t size_bytes = std::min(rows, height - top) * raster.row_bytes();
    const std::uint32_t strip = TIFFComputeStrip(get(), top, plane);
    if (TIFFReadEncodedStrip(get(), strip, target + top * raster.row_bytes(), size_bytes) != size_bytes)
      fail();
  }
}

void TiffFile::decode_tiles(const Raster& raster, int plane, std::byte* target) {
  const Extent tile = checked_matrix(path_, field(TIFFTAG_TILEWIDTH, 0U), field(TIFFTAG_TILELENGTH, 0U));
  const std::size_t tile_row_bytes = TIFFTileRowSize(get());
  check_size(path_, tile_row_bytes * tile.height);
  tile_.resize(tile_row_bytes * tile.height);
  for (int top = 0; top < raster.matrix.height; top += tile.height) {
    std::size_t start = 0;
    for (int left = 0; left < raster.matrix.width && start < raster.row_bytes(); left += tile.width) {
      const std::uint32_t index = TIFFComputeTile(get(), left, top, 0, plane);
      if (TIFFReadEncodedTile(get(), index, tile_.data(), tile_.size()) <= 0) fail();
      const std::size_t count = std::min(tile_row_bytes, raster.row_bytes() - start);
      for (int y = 0; y < std::min(tile.height, raster.matrix.height - top); ++y) {
        std::copy_n(&tile_[y * tile_row_bytes], count, target + (top + y) * raster.row_bytes() + start);
      }
      start += count;
    }
  }
}

void TiffFile::fail() const { fail_as_damaged(path_, fmt::format("at page {}: {}", page_, cause_)); }

}  // namespace tactus::io
