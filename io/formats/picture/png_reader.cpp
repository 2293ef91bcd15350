#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <new>
#include <string>

#include "io/detector/orientation.hpp"
#include "io/detector/raster.hpp"
#include "io/fail.hpp"
#include "io/formats/picture/format.hpp"
#include "io/formats/picture/marks.hpp"

namespace tactus::io {
namespace {

/// libpng's read structures. Its errors jump back to the latest setjmp on `png`.
struct PngState {
  PngState() {
    const auto give_up = [](png_structp failed, const char* message) {
      *static_cast<std::string*>(png_get_error_ptr(failed)) = message;
      png_longjmp(failed, 1);
    };
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &cause, give_up, [](png_structp, const char*) {});
    info = png_create_info_struct(png);
  }
  PngState(const PngState&) = delete;
  PngState& operator=(const PngState&) = delete;
  ~PngState() { png_destroy_read_struct(&png, &info, nullptr); }

  std::string cause;
  png_structp png = nullptr;
  png_infop info = nullptr;
};

/// Values are read as they are stored: libpng's simpler interface would apply gamma and alpha to them.
class PngReader : public DetectorReader {
 public:
  PngReader(const std::filesystem::path& path, Notes& notes)
      : notes_(notes), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
    header_.first.file = path;
    header_.first.place = "the picture";
    if (!file_) fail_in(path, "cannot be read ({}); check the permissions", describe_errno(errno));
    if (state_.info == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_init_io(state_.png, file_.get());
      png_read_info(state_.png, state_.info);
      png_set_swap(state_.png);
      passes_ = png_set_interlace_handling(state_.png);
    });
    describe();
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override { return raster_.bytes.empty() ? 0 : 1; }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    if (!raster_.bytes.empty()) return false;
    raster_.bytes.resize(raster_.size_bytes());
    guarded([&] {
      for (int row = 0; row < passes_ * raster_.matrix.height; ++row) {
        std::byte* const start = &raster_.bytes[row % raster_.matrix.height * raster_.row_bytes()];
        png_read_row(state_.png, reinterpret_cast<png_bytep>(start), nullptr);
      }
      png_read_end(state_.png, nullptr);
    });
    raster_.to_greys(frame.counts, notes_);
    orientation_.make_upright(raster_.matrix, frame.counts);
    storage = header_.first;
    return true;
  }

 private:
  /// An error jumps out of `work`, so that must own nothing.
  template <class Work>
  void guarded(const Work& work) {
    if (setjmp(png_jmpbuf(state_.png)) != 0) fail_as_damaged(header_.first.file, state_.cause);
    work();
  }

  void describe() {
    png_structp png = state_.png;
    png_infop info = state_.info;
    raster_.matrix =
        checked_matrix(header_.first.file, png_get_image_width(png, info), png_get_image_height(png, info));
    raster_.bits = png_get_bit_depth(png, info);
    raster_.channels = png_get_channels(png, info);
    raster_.rgb = raster_.channels >= 3;
    png_colorp colours = nullptr;
    int count = 0;
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) png_get_PLTE(png, info, &colours, &count);
    for (const png_color& colour : std::span(colours, count)) {
      raster_.palette.push_back({colour.red, colour.green, colour.blue});
    }
    png_bytep exif = nullptr;
    png_uint_32 exif_bytes = 0;
    png_get_eXIf_1(png, info, &exif_bytes, &exif);
    orientation_ = PictureOrientation::of_exif({reinterpret_cast<const char*>(exif), exif_bytes});
    header_.first.matrix = orientation_.upright(raster_.matrix);
    header_.first.coding.highest = raster_.highest();
    header_.detector.full_scale = raster_.full_scale();
    header_.detector.pixel_spacing_mm = orientation_.upright_spacing(spacing_from_resolution(
        png_get_x_pixels_per_meter(png, info) / 1000.0, png_get_y_pixels_per_meter(png, info) / 1000.0));
    header_.detector.meaning = marked_meaning([&](std::string_view key) { return text(key); });
  }

  /// Returns the text of a chunk before the pixels, or nothing if there is none.
  std::string_view text(std::string_view keyword) const {
    png_textp texts = nullptr;
    const int count = png_get_text(state_.png, state_.info, &texts, nullptr);
    for (const png_text& entry : std::span(texts, count)) {
      if (entry.key == keyword && entry.text != nullptr) return entry.text;
    }
    return {};
  }

  Notes& notes_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  PngState state_;
  int passes_ = 1;
  Raster raster_;
  PictureOrientation orientation_;
  DetectorHeader header_;
};

}  // namespace

bool is_png(const InputFile& file) { return file.read_text(0, 4) == "\x89PNG"; }

std::unique_ptr<DetectorReader> open_png(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<PngReader>(path, notes);
}

}  // namespace tactus::io
