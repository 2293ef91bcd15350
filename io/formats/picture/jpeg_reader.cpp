#include <array>
#include <csetjmp>
#include <cstdio>
#include <string>

// It needs <cstdio> before it.
#include <jpeglib.h>
// It needs <jpeglib.h> before it.
#include <jerror.h>

#include "io/detector/orientation.hpp"
#include "io/detector/raster.hpp"
#include "io/fail.hpp"
#include "io/formats/picture/format.hpp"

namespace tactus::io {
namespace {

/// libjpeg's decompressor. Its errors jump back to the latest setjmp on `failure`.
struct JpegState {
  JpegState() {
    decoder.err = jpeg_std_error(&errors);
    decoder.client_data = this;
    errors.error_exit = [](j_common_ptr failed) {
      std::longjmp(static_cast<JpegState*>(failed->client_data)->failure, 1);
    };
    // libjpeg only warns of data that are missing or corrupt, and fills in grey.
    errors.emit_message = [](j_common_ptr source, int level) {
      const int code = source->err->msg_code;
      if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL)
        source->err->error_exit(source);
    };
  }
  JpegState(const JpegState&) = delete;
  JpegState& operator=(const JpegState&) = delete;
  ~JpegState() { jpeg_destroy_decompress(&decoder); }

  jpeg_decompress_struct decoder{};
  jpeg_error_mgr errors{};
  std::jmp_buf failure{};
};

/// Reads one picture, or those of a Motion JPEG stream, which follow each other.
class JpegReader : public DetectorReader {
 public:
  JpegReader(const std::filesystem::path& path, Notes& notes)
      : notes_(notes), bytes_(path), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
    if (!file_) fail_in(path, "cannot be read ({}); check the permissions", describe_errno(errno));
    guarded([&] {
      constexpr unsigned kLongestMarker = 0xFFFF;
      jpeg_create_decompress(&state_.decoder);
      jpeg_stdio_src(&state_.decoder, file_.get());
      for (const int marker : {kExif, kMultiPicture})
        jpeg_save_markers(&state_.decoder, marker, kLongestMarker);
    });
    read_header();
    header_.first = storage_;
    header_.detector.full_scale = raster_.full_scale();
    header_.detector.once_lossy = true;
    // Programs save as JPEG what they show, through a window or a curve. Their densities are for printing.
    header_.detector.meaning.values = PixelValues::kDisplay;
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override { return static_cast<double>(read_bytes_) / bytes_.size_bytes(); }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    if (pictures_ > 0) {
      if (has_previews_ || bytes_.read_text(read_bytes_, 2) != "\xFF\xD8") return false;
      read_header();
    }
    jpeg_decompress_struct& decoder = state_.decoder;
    raster_.bytes.resize(raster_.size_bytes());
    guarded([&] {
      jpeg_start_decompress(&decoder);
      while (decoder.output_scanline < decoder.output_height) {
        auto* row = reinterpret_cast<JSAMPROW>(&raster_.bytes[decoder.output_scanline * raster_.row_bytes()]);
        jpeg_read_scanlines(&decoder, &row, 1);
      }
      jpeg_finish_decompress(&decoder);
    });
    read_bytes_ = std::ftell(file_.get()) - decoder.src->bytes_in_buffer;
    ++pictures_;
    raster_.to_greys(frame.counts, notes_);
    orientation_.make_upright(raster_.matrix, frame.counts);
    storage = storage_;
    return true;
  }

 private:
  static constexpr int kExif = JPEG_APP0 + 1;
  static constexpr int kMultiPicture = JPEG_APP0 + 2;

  /// An error jumps out of `work`, so that must own nothing.
  template <class Work>
  void guarded(const Work& work) {
    if (setjmp(state_.failure) != 0) fail();
    work();
  }

  [[noreturn]] void fail() {
    std::array<char, JMSG_LENGTH_MAX> cause{};
    state_.errors.format_message(reinterpret_cast<j_common_ptr>(&state_.decoder), cause.data());
    if (state_.errors.msg_code == JERR_BAD_PRECISION || state_.errors.msg_code == JERR_SOF_UNSUPPORTED)
      fail_in(bytes_.path(), "is a lossless JPEG, or one of more than 8 bits; save it as TIFF or PNG");
    fail_as_damaged(bytes_.path(), cause.data());
  }

  void read_header() {
    using namespace std::string_view_literals;
    jpeg_decompress_struct& decoder = state_.decoder;
    guarded([&] { jpeg_read_header(&decoder, TRUE); });
    raster_.rgb = decoder.out_color_space == JCS_RGB;
    if (!raster_.rgb && decoder.out_color_space != JCS_GRAYSCALE)
      fail_in(bytes_.path(), "has colours for printing, such as CMYK; save it as grey or RGB");
    raster_.channels = raster_.rgb ? 3 : 1;
    raster_.matrix = checked_matrix(bytes_.path(), decoder.image_width, decoder.image_height);
    for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with("Exif\0\0"sv)) orientation_ = PictureOrientation::of_exif(data.substr(6));
      if (data.starts_with("MPF\0"sv)) has_previews_ = true;
    }
    storage_ = {bytes_.path(),
                pictures_ == 0 ? "the picture" : fmt::format("picture {}", pictures_),
                orientation_.upright(raster_.matrix),
                {.highest = raster_.highest()}};
  }

  Notes& notes_;
  InputFile bytes_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  JpegState state_;
  Raster raster_;
  PictureOrientation orientation_;
  FrameStorage storage_;
  DetectorHeader header_;
  bool has_previews_ = false;  // Cameras append previews to a picture.
  std::uint64_t pictures_ = 0;
  std::uint64_t read_bytes_ = 0;
};

}  // namespace

bool is_jpeg(const InputFile& file) { return file.read_text(0, 3) == "\xFF\xD8\xFF"; }

std::unique_ptr<DetectorReader> open_jpeg(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<JpegReader>(path, notes);
}

}  // namespace tactus::io
