#include "io/formats/dicom/frame_decoder.hpp"

#include <algorithm>
#include <cstring>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io::dicom {
namespace {

using namespace std::string_view_literals;

Decode* choose_codec(const File& file, const DcmXfer& syntax) {
  if (!file.is_encapsulated()) {
    if (!file.attributes().text(DCM_PhotometricInterpretation).ends_with("_422")) return nullptr;
    fail_in(file.path(), "has uncompressed pixels with subsampled colour; export it in grey or RGB");
  }
  const E_TransferSyntax kind = syntax.getXfer();
  if (kind == EXS_RLELossless) return decode_rle;
  if (kind == EXS_JPEGLSLossless || kind == EXS_JPEGLSLossy) return decode_jpeg_ls;
  if (kind == EXS_JPEG2000LosslessOnly || kind == EXS_JPEG2000) return decode_jpeg_2000;
  if (syntax.getJPEGProcess8Bit() != 0) return decode_jpeg;
  fail_in(file.path(), "is compressed in the unsupported transfer syntax {:?}; export it uncompressed",
          file.attributes().text(DCM_TransferSyntaxUID).substr(0, 64));
}

/// Some writers pad a stream of the JPEG family before or after its end marker, or leave that out. A zero
/// before the marker may also be data.
void decode_padded(Decode* decode, std::string& stream, Raster& raster) {
  const std::size_t end = stream.find("\xFF\xD9", std::max<std::size_t>(stream.size(), 8) - 8);
  stream.replace(std::min(end, stream.size()), std::string::npos, "\xFF\xD9");
  for (int pads = 0;; ++pads, stream.erase(stream.size() - 3, 1)) {
    try {
      return decode(stream, raster);
    } catch (const Undecodable&) {
      if (pads == 2 || !(stream.ends_with("\0\xFF\xD9"sv) || stream.ends_with("\xFF\xFF\xD9"))) throw;
    }
  }
}

/// Recognizes the start of a JPEG or JPEG-LS stream, a JPEG 2000 stream, or a JP2 file.
bool begins_frame(std::string_view fragment) {
  return fragment.starts_with("\xFF\xD8\xFF") || fragment.starts_with("\xFF\x4F\xFF\x51") ||
         fragment.starts_with("\0\0\0\x0CjP  "sv);
}

/// Spare bits may hold an overlay, or anything. In lossy data they hold what overshot the range.
template <class Word>
void keep_stored_bits(Raster& raster, int low_bit, int bits, bool lossy) {
  const Word mask = (std::uint64_t{1} << bits) - 1;
  const Word sign = raster.kind == SampleKind::kSigned ? Word{1} << (bits - 1) : 0;
  const Word ceiling = lossy && sign == 0 ? mask : ~Word{0};
  std::byte* const bytes = raster.bytes.data();
  const std::size_t count = raster.bytes.size() / sizeof(Word);
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, bytes + i * sizeof word, sizeof word);
    word = ((std::min(word, ceiling) >> low_bit & mask) ^ sign) - sign;
    std::memcpy(bytes + i * sizeof word, &word, sizeof word);
  }
}

}  // namespace

FrameDecoder::FrameDecoder(const std::filesystem::path& path)
    : file_(path),
      layout_(read_layout(file_)),
      syntax_(file_.attributes().text(DCM_TransferSyntaxUID).c_str()),
      decode_(choose_codec(file_, syntax_)),
      raster_(layout_.raster) {}

const Raster& FrameDecoder::next(Notes& notes) {
  ++frames_read_;
  if (decode_ == nullptr) {
    raster_.bytes.resize(raster_.size_bytes());
    file_.read_pixels(raster_.bytes, raster_.bits / 8);
  } else {
    decode_frame();
  }
  const bool has_more = decode_ != nullptr ? !file_.peek_fragment().empty()
                                           : file_.unread_pixel_bytes() >= raster_.size_bytes();
  if (frames_read_ == layout_.frames && has_more)
    notes.say("there is more pixel data than Number of Frames states; the rest is ignored");
  clean_samples();
  return raster_;
}

/// The table of offsets is often empty or wrong, so a frame ends where the next stream begins.
void FrameDecoder::decode_frame() {
  const std::size_t most_bytes = 4 * layout_.raster.size_bytes() + kMebibyte;
  encoded_.clear();
  do {
    file_.read_fragment(encoded_, most_bytes);
  } while (!file_.peek_fragment().empty() && !begins_frame(file_.peek_fragment()) &&
           (decode_ != decode_rle || layout_.frames == 1));
  try {
    decode_ == decode_rle ? decode_rle(encoded_, raster_) : decode_padded(decode_, encoded_, raster_);
  } catch (const Undecodable& cause) {
    fail_as_damaged(file_.path(), fmt::format("at frame {}: {}", frames_read_ - 1, cause.what()));
  }
}

void FrameDecoder::clean_samples() {
  // Codecs other than RLE deliver values, not the words in which those were stored.
  const int low_bit = decode_ == nullptr || decode_ == decode_rle ? layout_.low_bit : 0;
  const int bits = layout_.bits_stored;
  if (bits >= raster_.bits) return;
  if (raster_.bits == 8) keep_stored_bits<std::uint8_t>(raster_, low_bit, bits, is_lossy());
  if (raster_.bits == 16) keep_stored_bits<std::uint16_t>(raster_, low_bit, bits, is_lossy());
  if (raster_.bits == 32) keep_stored_bits<std::uint32_t>(raster_, low_bit, bits, is_lossy());
}

}  // namespace tactus::io::dicom
