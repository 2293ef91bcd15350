#include <algorithm>
#include <optional>
#include <string_view>

#include "io/detector/detector_reader.hpp"
#include "io/fail.hpp"
#include "io/text.hpp"
#include "io/tiff/tiff_file.hpp"
#include "io/time/calendar.hpp"

namespace tactus::io {
namespace {

/// ImageJ describes a stack in lines of KEY=VALUE. Empty if it is not there.
std::string_view imagej_entry(const TiffFile& file, std::string_view key) {
  const std::string_view description = file.field(TIFFTAG_IMAGEDESCRIPTION, "");
  // The later pages of Tactus's own stacks hold only their times.
  if (!description.starts_with("ImageJ=") && !description.starts_with("time_ms=")) return {};
  for (const std::string_view line : split(description, "\n")) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with('=')) return line.substr(key.size() + 1);
  }
  return {};
}

std::array<float, 2> read_spacing_mm(const TiffFile& file) {
  const auto unit = file.field<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  const std::string_view name = imagej_entry(file, "unit");
  double unit_mm = unit == RESUNIT_INCH ? 25.4 : 0;
  if (unit == RESUNIT_CENTIMETER) unit_mm = 10;
  if (name == "mm") unit_mm = 1;
  if (name == "um" || name == "micron" || name == "\\u00B5m") unit_mm = 1e-3;
  return spacing_from_resolution(file.field(TIFFTAG_XRESOLUTION, 0.0F) / unit_mm,
                                 file.field(TIFFTAG_YRESOLUTION, 0.0F) / unit_mm);
}

std::optional<double> read_frame_time_ms(const TiffFile& file) {
  const double interval = parse_number(imagej_entry(file, "finterval")).value_or(0);
  const std::string_view unit = imagej_entry(file, "tunit");
  if (interval <= 0) return std::nullopt;
  if (unit.starts_with("ms")) return interval;
  return unit.empty() || unit.starts_with('s') ? std::optional(1000 * interval) : std::nullopt;
}

std::optional<double> read_time_ms(const TiffFile& file, std::string_view key) {
  const std::optional<double> ms = parse_number(imagej_entry(file, key));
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
    header_.detector.pixel_spacing_mm = read_spacing_mm(file_);
    header_.detector.frame_time_ms = read_frame_time_ms(file_);
    if (const double channels = parse_number(imagej_entry(file_, "channels")).value_or(1); channels > 1) {
      notes_.say(fmt::format(
          "the stack's {} channels are read in turn as one run; split them to keep them apart", channels));
    }
    // Beyond 4 GiB, ImageJ writes one page, and the pixels of the other images straight after its own.
    if (TIFFLastDirectory(file_.get()) != 0 && TIFFIsTiled(file_.get()) == 0 &&
        file_.field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_NONE) {
      images_in_page_ = std::clamp(parse_number(imagej_entry(file_, "images")).value_or(1), 1.0, 1e9);
    }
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
    if (images_in_page_ == 1) {
      frame.label.time_ms = read_time_ms(file_, "time_ms");
      frame.label.trigger_ms = read_time_ms(file_, "trigger_ms");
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
    if (file_.field<std::uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT) != ORIENTATION_TOPLEFT) {
      notes_.say("the TIFF orientation is ignored; rows are read as they are stored");
    }
    const auto photometric = file_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    return {bytes_.path(),
            fmt::format("page {}", file_.page()),
            raster_.matrix,
            {.highest = raster_.highest(), .falls_with_dose = photometric == PHOTOMETRIC_MINISWHITE}};
  }

  Notes& notes_;
  InputFile bytes_;
  TiffFile file_;
  Raster raster_;
  DetectorHeader header_;
  std::size_t images_in_page_ = 1;
  std::size_t read_in_page_ = 0;
  double progress_ = 0;
};

}  // namespace

std::unique_ptr<DetectorReader> open_tiff(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<TiffReader>(path, notes);
}

}  // namespace tactus::io
