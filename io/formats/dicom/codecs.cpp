#include "io/formats/dicom/codecs.hpp"

#include <charls/charls.h>
#include <dcmtk/dcmjpeg/djcparam.h>
#include <dcmtk/dcmjpeg/djdijg12.h>
#include <dcmtk/dcmjpeg/djdijg16.h>
#include <dcmtk/dcmjpeg/djdijg8.h>
#include <dcmtk/oflog/appender.h>
#include <dcmtk/oflog/spi/logevent.h>
#include <fmt/format.h>
#include <openjpeg.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <sstream>
#include <utility>

namespace tactus::io::dicom {
namespace {

/// Expands PackBits into every `stride`th byte of `target`.
void expand_runs(std::span<const std::byte> runs, std::span<std::byte> target, std::size_t stride) {
  std::size_t written = 0;
  while (written < target.size()) {
    if (runs.size() < 2) throw Undecodable("an RLE segment is too short");
    const auto code = static_cast<std::int8_t>(runs[0]);
    const bool is_literal = code >= 0;
    const std::size_t count = code == INT8_MIN ? 0 : 1 + std::abs(code);
    const std::size_t stored = is_literal ? count : std::min<std::size_t>(count, 1);
    if (stored >= runs.size()) throw Undecodable("an RLE segment is too short");
    for (std::size_t i = 0; i < count && written < target.size(); ++i, written += stride) {
      target[written] = runs[is_literal ? 1 + i : 1];
    }
    runs = runs.subspan(1 + stored);
  }
}

/// Checks that a stream holds what the attributes say, and makes room for samples of that precision.
void prepare(Raster& raster, std::size_t width, std::size_t height, int channels, int precision_bits) {
  if (std::cmp_not_equal(width, raster.matrix.width) || std::cmp_not_equal(height, raster.matrix.height) ||
      channels != raster.channels || precision_bits > 16) {
    throw Undecodable(fmt::format(
        "it is {} x {} with {} samples of {} bits, but the file states {} x {} with {}", width, height,
        channels, precision_bits, raster.matrix.width, raster.matrix.height, raster.channels));
  }
  raster.bits = precision_bits <= 8 ? 8 : 16;
  raster.bytes.resize(raster.size_bytes());
}

/// Reads the frame header, which may follow any number of other segments. Returns the precision in bits.
int prepare_for_jpeg(std::span<const std::uint8_t> bytes, Raster& raster) {
  const auto word = [&](std::size_t offset) { return bytes[offset] << 8 | bytes[offset + 1]; };
  raster.planar = false;
  for (std::size_t start = 2; start + 9 < bytes.size();) {
    const int marker = bytes[start + 1];
    if (bytes[start] != 0xFF || marker == 0xFF) {
      ++start;  // padding
    } else if (marker >> 4 == 0xC && marker != 0xC4 && marker != 0xCC) {
      prepare(raster, word(start + 7), word(start + 5), bytes[start + 9], bytes[start + 4]);
      return bytes[start + 4];
    } else {
      // In JFIF the first channel is the luma, whatever the attributes say.
      if (marker == 0xE0 && std::memcmp(&bytes[start + 4], "JFIF", 4) == 0) raster.rgb = false;
      start += 2 + word(start + 2);
    }
  }
  throw Undecodable("its JPEG stream has no frame header");
}

/// DCMTK only logs that a JPEG stream is damaged, and fills the rest of its frame with grey.
struct JpegDamageThrower : dcmtk::log4cplus::Appender {  // NOLINT(misc-multiple-inheritance): DCMTK's own
  void close() override {}
  void append(const dcmtk::log4cplus::spi::InternalLoggingEvent& event) override {
    for (const char* cause : {"premature end", "bad Huffman", "instead of RST"}) {
      if (event.getMessage().find(cause) != OFString_npos) throw Undecodable(event.getMessage());
    }
  }
};

template <class Decompressor>
void decompress_jpeg(std::span<std::uint8_t> bytes, Raster& raster) {
  [[maybe_unused]] static const bool is_watched = [] {
    DCM_dcmjpegLogger.addAppender(dcmtk::log4cplus::SharedAppenderPtr(new JpegDamageThrower));
    DCM_dcmjpegLogger.setAdditivity(false);
    DCM_dcmjpegLogger.setLogLevel(OFLogger::WARN_LOG_LEVEL);
    return true;
  }();
  const DJCodecParameter parameters(ECC_lossyYCbCr, EDC_never, EUC_never, EPC_default);
  Decompressor decompressor(parameters, /*isYBR=*/false);
  OFCondition result = decompressor.init();
  auto* target = reinterpret_cast<Uint8*>(raster.bytes.data());
  if (result.good())
    result = decompressor.decode(bytes.data(), bytes.size(), target, raster.bytes.size(), false);
  if (result.bad()) throw Undecodable(result.text());
}

/// OpenJPEG takes memory for each tile and channel as soon as it has read how many there are.
void check_jpeg_2000_claims(std::string_view bytes) {
  constexpr std::size_t kSizeSegmentBytes = 42;
  constexpr double kLeastTileBytes = 14;
  constexpr int kMostChannels = 4;
  const std::size_t start = bytes.find("\xFF\x4F\xFF\x51");
  if (start == std::string_view::npos || bytes.size() - start < kSizeSegmentBytes) return;
  const auto number = [&](std::size_t offset, std::size_t count) {
    double value = 0;
    for (const unsigned char byte : bytes.substr(start + offset, count)) value = 256 * value + byte;
    return value;
  };
  const auto tiles_along = [&](int axis) {
    const double end = number(8 + 4 * axis, 4);
    const double step = std::max(1.0, number(24 + 4 * axis, 4));
    return std::ceil((end - number(32 + 4 * axis, 4)) / step);
  };
  const double tiles = tiles_along(0) * tiles_along(1);
  const double channels = number(40, 2);
  if (tiles * kLeastTileBytes > bytes.size() || channels > kMostChannels)
    throw Undecodable(
        fmt::format("it claims {} tiles of {} samples in {} bytes", tiles, channels, bytes.size()));
}

/// Lets OpenJPEG read bytes in memory.
auto jpeg_2000_stream(std::stringbuf& bytes) {
  std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)> stream(opj_stream_default_create(OPJ_TRUE),
                                                                      opj_stream_destroy);
  opj_stream_set_user_data(stream.get(), &bytes, nullptr);
  opj_stream_set_user_data_length(stream.get(), bytes.view().size());
  opj_stream_set_read_function(stream.get(), [](void* target, OPJ_SIZE_T most, void* from) -> OPJ_SIZE_T {
    const std::streamsize count = static_cast<std::stringbuf*>(from)->sgetn(static_cast<char*>(target), most);
    return count > 0 ? count : -1;
  });
  opj_stream_set_seek_function(stream.get(), [](OPJ_OFF_T position, void* from) -> OPJ_BOOL {
    return static_cast<std::stringbuf*>(from)->pubseekpos(position, std::ios::in) == position;
  });
  opj_stream_set_skip_function(stream.get(), [](OPJ_OFF_T count, void* from) -> OPJ_OFF_T {
    return static_cast<std::stringbuf*>(from)->pubseekoff(count, std::ios::cur, std::ios::in) < 0 ? -1
                                                                                                  : count;
  });
  return stream;
}

}  // namespace

void decode_rle(std::string& encoded, Raster& raster) {
  std::array<std::uint32_t, 16> header{};  // the number of segments, and where each begins
  if (encoded.size() < sizeof header) throw Undecodable("its RLE header is cut short");
  std::memcpy(header.data(), encoded.data(), sizeof header);
  const std::size_t sample_bytes = raster.bits / 8;
  if (header[0] != sample_bytes * raster.channels)
    throw Undecodable("it has the wrong number of RLE segments");
  raster.planar = true;
  raster.bytes.resize(raster.size_bytes());
  const std::size_t plane_bytes = raster.bytes.size() / raster.channels;
  for (std::size_t segment = 0; segment < header[0]; ++segment) {
    if (header[1 + segment] > encoded.size()) throw Undecodable("an RLE segment lies beyond its end");
    // A segment holds one byte of each sample of a channel, the highest first.
    const auto plane = std::span(raster.bytes).subspan(segment / sample_bytes * plane_bytes, plane_bytes);
    expand_runs(std::as_bytes(std::span(encoded)).subspan(header[1 + segment]),
                plane.subspan(sample_bytes - 1 - segment % sample_bytes), sample_bytes);
  }
}

void decode_jpeg(std::string& encoded, Raster& raster) {
  const std::span bytes(reinterpret_cast<std::uint8_t*>(encoded.data()), encoded.size());
  const int bits = prepare_for_jpeg(bytes, raster);
  if (bits <= 8) return decompress_jpeg<DJDecompressIJG8Bit>(bytes, raster);
  if (bits <= 12) return decompress_jpeg<DJDecompressIJG12Bit>(bytes, raster);
  decompress_jpeg<DJDecompressIJG16Bit>(bytes, raster);
}

void decode_jpeg_ls(std::string& encoded, Raster& raster) {
  try {
    const charls::jpegls_decoder decoder(encoded.data(), encoded.size());
    const charls::frame_info& frame = decoder.frame_info();
    raster.planar = decoder.interleave_mode() == charls::interleave_mode::none;
    prepare(raster, frame.width, frame.height, frame.component_count, frame.bits_per_sample);
    decoder.decode(raster.bytes);
  } catch (const charls::jpegls_error& error) {
    throw Undecodable(error.what());
  }
}

void decode_jpeg_2000(std::string& encoded, Raster& raster) {
  check_jpeg_2000_claims(encoded);
  // Against the standard, some writers wrap the stream as a JP2 file.
  const bool is_bare = encoded.starts_with('\xFF');
  const std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec(
      opj_create_decompress(is_bare ? OPJ_CODEC_J2K : OPJ_CODEC_JP2), opj_destroy_codec);
  std::string cause = "unknown JPEG 2000 error";
  opj_set_error_handler(
      codec.get(), [](const char* message, void* kept) { *static_cast<std::string*>(kept) = message; },
      &cause);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  std::stringbuf bytes(encoded, std::ios::in);
  const auto stream = jpeg_2000_stream(bytes);
  opj_image_t* image = nullptr;
  const bool has_header =
      opj_setup_decoder(codec.get(), &parameters) && opj_read_header(stream.get(), codec.get(), &image);
  const std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)> owner(image, opj_image_destroy);
  if (!has_header) throw Undecodable(cause);

  raster.planar = true;
  const auto prepare_for_image = [&] {
    for (const opj_image_comp_t& channel : std::span(image->comps, image->numcomps)) {
      prepare(raster, channel.w, channel.h, image->numcomps, channel.prec);
    }
  };
  prepare_for_image();  // This check comes before a damaged size is allocated.
  if (!opj_decode(codec.get(), stream.get(), image)) throw Undecodable(cause);
  prepare_for_image();  // A JP2 palette changes the layout.
  std::byte* target = raster.bytes.data();
  for (const opj_image_comp_t& channel : std::span(image->comps, image->numcomps)) {
    if (channel.data == nullptr) throw Undecodable("a channel is missing");
    for (const OPJ_INT32 sample : std::span(channel.data, raster.matrix.area())) {
      *target++ = static_cast<std::byte>(sample);
      if (raster.bits == 16) *target++ = static_cast<std::byte>(sample >> 8);
    }
  }
}

}  // namespace tactus::io::dicom
