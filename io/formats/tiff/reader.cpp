#include <algorithm>
#include <optional>
#include <string_view>

#include "io/detector/orientation.hpp"
#include "io/fail.hpp"
#include "io/formats/tiff/description.hpp"
#include "io/formats/tiff/format.hpp"
#include "io/text/text.hpp"
#include "io/time/calendar.hpp"

namespace tactus::io {
namespace {

std::optional<double> read_time_ms(const TiffFile& file, std::string_view key) {
  const std::optional<double> ms = parse_number(description_entry(file, key));
  return ms && std::abs(*ms) < kLongestTimeMs ? ms : std::nullopt;
}

class TiffReader : public DetectorReader {
 public:
  TiffReader(const std::filesystem::path& path, Notes& notes) : notes_(notes), bytes_(path), file_(path) {
    // Some programs put a preview first. A file of nothing else is read from its last page.
    while (is_preview() && file_.turn_page()) notes_.count(kPreviewNote);
    header_.first = describe_page();
    header_.floats = raster_.needs_floats();
    header_.detector.full_scale = raster_.full_scale();
    const TiffStack stack = describe_stack(file_);
    header_.detector.pixel_spacing_mm = orientation_.upright_spacing(
        {static_cast<float>(stack.spacing_mm[0]), static_cast<float>(stack.spacing_mm[1])});
    header_.detector.frame_time_ms = stack.frame_time_ms;
    header_.detector.meaning = read_meaning(file_);
    header_.interleaved_series = stack.interleaved_series;
    // Beyond 4 GiB, ImageJ writes one page, and the pixels of the other images straight after its own.
    if (TIFFLastDirectory(file_.get()) != 0 && TIFFIsTiled(file_.get()) == 0 &&
        file_.field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_NONE) {
      images_in_page_ = std::clamp(parse_number(description_entry(file_, "images")).value_or(1), 1.0, 1e9);
    }
    header_.is_stack = images_in_page_ > 1 || TIFFLastDirectory(file_.get()) == 0;
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override { return progress_; }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    if (read_in_page_ == images_in_page_ && !turn_to_next_frame()) {
      progress_ = 1;
      return false;
    }
    storage = describe_page();
    // Counting the pages would take a pass through the file.
    const std::uint64_t offset_bytes =
        TIFFGetStrileOffset(file_.get(), 0) + read_in_page_ * raster_.size_bytes();
    progress_ = std::clamp(static_cast<double>(offset_bytes) / bytes_.size_bytes(), progress_, 1.0);
    if (read_in_page_++ == 0) {
      file_.decode(raster_);
    } else {
      bytes_.read(offset_bytes, raster_.bytes);
      if (TIFFIsByteSwapped(file_.get()) != 0) swap_byte_order(raster_.bytes, raster_.bits / 8);
    }
    raster_.to_greys(frame.counts, notes_);
    orientation_.make_upright(raster_.matrix, frame.counts);
    frame.label.series.contrast = frames_++ % header_.interleaved_series;
    if (images_in_page_ == 1) {
      frame.label.time_ms = read_time_ms(file_, "time_ms");
      frame.label.trigger_ms = read_time_ms(file_, "trigger_ms");
      frame.label.is_held = description_entry(file_, "held") == "1";
    }
    return true;
  }

 private:
  static constexpr const char* kPreviewNote = "previews among the TIFF pages, which are skipped";

  bool is_preview() const { return (file_.field(TIFFTAG_SUBFILETYPE, 0U) & FILETYPE_REDUCEDIMAGE) != 0; }

  bool turn_to_next_frame() {
    while (file_.turn_page()) {
      if (!is_preview()) {
        read_in_page_ = 0;
        return true;
      }
      notes_.count(kPreviewNote);
    }
    return false;
  }

  FrameStorage describe_page() {
    file_.describe(raster_);
    orientation_ = {file_.field<std::uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT)};
    const auto photometric = file_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    return {bytes_.path(),
            fmt::format("page {}", file_.page()),
            orientation_.upright(raster_.matrix),
            {.highest = raster_.highest(), .falls_with_dose = photometric == PHOTOMETRIC_MINISWHITE}};
  }

  Notes& notes_;
  InputFile bytes_;
  TiffFile file_;
  Raster raster_;
  PictureOrientation orientation_;
  DetectorHeader header_;
  std::size_t frames_ = 0;
  std::size_t images_in_page_ = 1;
  std::size_t read_in_page_ = 0;
  double progress_ = 0;
};

}  // namespace

bool is_tiff(const InputFile& file) {
  using namespace std::string_view_literals;
  const std::string start = file.read_text(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

std::unique_ptr<DetectorReader> open_tiff(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<TiffReader>(path, notes);
}

}  // namespace tactus::io
