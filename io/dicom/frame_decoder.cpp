#include "io/dicom/frame_decoder.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/dicom/codecs.hpp"
#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io::dicom {

struct Compression {
  std::string_view transfer_syntax;
  Decode* decode;
  bool lossy;
};

namespace {

using namespace std::string_view_literals;

constexpr auto kCompressions = std::to_array<Compression>({
    {"1.2.840.10008.1.2.5", decode_rle, false},
    {"1.2.840.10008.1.2.4.50", decode_jpeg, true},
    {"1.2.840.10008.1.2.4.51", decode_jpeg, true},
    {"1.2.840.10008.1.2.4.53", decode_jpeg, true},
    {"1.2.840.10008.1.2.4.55", decode_jpeg, true},
    {"1.2.840.10008.1.2.4.57", decode_jpeg, false},
    {"1.2.840.10008.1.2.4.70", decode_jpeg, false},
    {"1.2.840.10008.1.2.4.80", decode_jpeg_ls, false},
    {"1.2.840.10008.1.2.4.81", decode_jpeg_ls, true},
    {"1.2.840.10008.1.2.4.90", decode_jpeg_2000, false},
    {"1.2.840.10008.1.2.4.91", decode_jpeg_2000, true},
});

const Compression* choose_compression(const File& file) {
  if (!file.is_encapsulated()) {
    if (!file.attributes().text(DCM_PhotometricInterpretation).ends_with("_422")) return nullptr;
    fail_in(file.path(), "has uncompressed pixels with subsampled colour; export it in grey or RGB");
  }
  const std::string syntax = file.attributes().text(DCM_TransferSyntaxUID);
  for (const Compression& compression : kCompressions) {
    if (compression.transfer_syntax == syntax) return &compression;
  }
  fail_in(file.path(), "is compressed in the unsupported transfer syntax {:?}; export it uncompressed",
          syntax.substr(0, 64));
}

/// The start of a JPEG or JPEG-LS stream, a JPEG 2000 stream, or a JP2 file.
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
      compression_(choose_compression(file_)),
      raster_(layout_.raster) {}

const Raster& FrameDecoder::next(Notes& notes) {
  ++frames_read_;
  if (compression_ == nullptr) {
    raster_.bytes.resize(raster_.size_bytes());
    file_.read_pixels(raster_.bytes, raster_.bits / 8);
  } else {
    decode_frame();
  }
  const bool has_more = compression_ != nullptr ? !file_.peek_fragment().empty()
                                                : file_.unread_pixel_bytes() >= raster_.size_bytes();
  if (frames_read_ == layout_.frames && has_more)
    notes.say("there is more pixel data than Number of Frames states; the rest is ignored");
  clean_samples();
  return raster_;
}

bool FrameDecoder::is_lossy() const { return compression_ != nullptr && compression_->lossy; }

/// The table of offsets is often empty or wrong, so a frame ends where the next stream begins.
void FrameDecoder::decode_frame() {
  const std::size_t most_bytes = 4 * layout_.raster.size_bytes() + kMebibyte;
  encoded_.clear();
  do {
    file_.read_fragment(encoded_, most_bytes);
  } while (!file_.peek_fragment().empty() && !begins_frame(file_.peek_fragment()) &&
           (compression_->decode != decode_rle || layout_.frames == 1));
  try {
    compression_->decode(encoded_, raster_);
  } catch (const Undecodable& cause) {
    fail_as_damaged(file_.path(),
                    fmt::format("at frame {} of {}: {}", frames_read_, layout_.frames, cause.what()));
  }
}

void FrameDecoder::clean_samples() {
  // Codecs other than RLE deliver values, not the words in which those were stored.
  const int low_bit = compression_ == nullptr || compression_->decode == decode_rle ? layout_.low_bit : 0;
  const int bits = layout_.bits_stored;
  if (bits >= raster_.bits) return;
  if (raster_.bits == 8) keep_stored_bits<std::uint8_t>(raster_, low_bit, bits, is_lossy());
  if (raster_.bits == 16) keep_stored_bits<std::uint16_t>(raster_, low_bit, bits, is_lossy());
  if (raster_.bits == 32) keep_stored_bits<std::uint32_t>(raster_, low_bit, bits, is_lossy());
}

}  // namespace tactus::io::dicom
