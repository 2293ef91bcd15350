// The pixels go into the file as they come, and libtiff adds the header and the directories at the end. By
// then it is known whether the file has to be a BigTIFF, which ImageJ cannot open. ImageJ also reads only the
// first directory of a stack, and needs the pages' pixels to follow each other without a gap.
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/picture/marks.hpp"
#include "io/formats/tiff/format.hpp"
#include "io/formats/tiff/tiff_file.hpp"
#include "io/series_description.hpp"
#include "io/system/pending_file.hpp"
#include "io/time/movie_times.hpp"
#include "io/volume/slabs.hpp"

namespace tactus::io {
namespace {

constexpr std::size_t kHeaderBytes = 16;  // BigTIFF's header is the longer one.

/// The spacing is rounded to nanometres.
double pixels_per_cm(float spacing_mm) {
  return spacing_mm > 0 ? 1e7 / std::round(std::clamp(spacing_mm * 1e6, 1.0, 4e9)) : 1;
}

/// TIFFWriteRawStrip() would copy the pixels to the end of the file. This names the place where they are,
/// through the arrays of the current directory that libtiff hands out.
bool place_only_strip(TIFF* tiff, std::uint64_t start, std::uint64_t size_bytes) {
  std::uint64_t* starts = nullptr;
  std::uint64_t* sizes_bytes = nullptr;
  if (TIFFSetupStrips(tiff) == 0 || TIFFGetField(tiff, TIFFTAG_STRIPOFFSETS, &starts) == 0 ||
      TIFFGetField(tiff, TIFFTAG_STRIPBYTECOUNTS, &sizes_bytes) == 0)
    return false;
  *starts = start;
  *sizes_bytes = size_bytes;
  return true;
}

struct PageLabel {
  std::optional<double> time_ms;
  std::optional<double> trigger_ms;
  bool is_held;
};

class TiffSink : public ImageSink {
 public:
  TiffSink(const std::filesystem::path& path, const ScanDescription& scan, const ImageShape& shape,
           std::uint64_t most_classic_bytes)
      : file_(path),
        shape_(shape),
        description_(series_description_utf8(scan)),
        times_(scan),
        slices_in_volume_(scan.slices_in_volume),
        most_classic_bytes_(most_classic_bytes) {
    // Readers of ImageJ's description look for KEY= anywhere in it.
    std::ranges::replace(description_, '=', ' ');
    file_.append(std::string(kHeaderBytes, '\0'));
  }

  void write(const ImageView& image) override {
    file_.append(real_bytes_of(image, scratch_));
    file_.start_writeback();
    const SeriesKey& series = image.label.series;
    if (runs_.empty() || runs_.rbegin()->second != series) runs_.emplace(pages_, series);
    times_.add(image.label);
    labels_.push_back({image.label.time_ms, image.label.trigger_ms, image.label.is_held});
    ++pages_;
  }

  void finish() override {
    constexpr std::size_t kMostDirectoryBytes = 512;
    const bool is_big = start_of_page(pages_) + (pages_ + 1) * kMostDirectoryBytes > most_classic_bytes_;
    write_directories(is_big);
    file_.commit();
  }

 private:
  bool has_floats() const { return shape_.kind != ImageKind::kDisplay; }
  std::size_t page_bytes() const { return shape_.pixels() * (has_floats() ? 4 : 2); }
  std::uint64_t start_of_page(std::size_t page) const { return kHeaderBytes + page * page_bytes(); }

  void write_directories(bool is_big) const {
    // Unlike TIFFOpen() and TIFFClose(), these two neither empty the file nor close it.
    const std::unique_ptr<TIFF, decltype(&TIFFCleanup)> tiff(
        TIFFFdOpenExt(file_.descriptor(), file_.path().c_str(), is_big ? "w8" : "w",
                      quiet_tiff_options(nullptr).get()),
        TIFFCleanup);
    if (!tiff) fail_to_write(file_.path(), describe_errno(errno));
    for (std::size_t page = 0; page < pages_; ++page) {
      set_fields(tiff.get(), page);
      if (!place_only_strip(tiff.get(), start_of_page(page), page_bytes()) ||
          TIFFWriteDirectory(tiff.get()) == 0)
        fail_to_write(file_.path(), describe_errno(errno));
    }
  }

  void set_fields(TIFF* tiff, std::size_t page) const {
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, shape_.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, shape_.height);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, shape_.height);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, has_floats() ? 32 : 16);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, has_floats() ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_XRESOLUTION, pixels_per_cm(shape_.pixel_spacing_mm[0]));
    TIFFSetField(tiff, TIFFTAG_YRESOLUTION, pixels_per_cm(shape_.pixel_spacing_mm[1]));
    TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, shape_.has_spacing() ? RESUNIT_CENTIMETER : RESUNIT_NONE);
    if (runs_.size() > 1) {
      const auto [slice, contrast, set] = std::prev(runs_.upper_bound(page))->second;
      TIFFSetField(tiff, TIFFTAG_PAGENAME,
                   fmt::format("slice {}, contrast {}, set {}", slice, contrast, set).c_str());
    }
    if (const std::string text = (page == 0 ? imagej_description() : "") + describe_page(page); !text.empty())
      TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, text.c_str());
  }

  /// Returns how many series take turns page by page from the first page to the last, or else 1.
  std::size_t interleaved_series() const {
    if (runs_.size() != pages_) return 1;
    std::size_t turn = 1;
    while (turn < pages_ && runs_.at(turn) != runs_.at(0)) ++turn;
    const bool repeats =
        std::ranges::all_of(runs_, [&](const auto& run) { return run.second == runs_.at(run.first % turn); });
    return repeats && pages_ % turn == 0 ? turn : 1;
  }

  /// TIFF has no tags for channels or the frame time; ImageJ's description is what programs understand.
  std::string imagej_description() const {
    const std::size_t channels = interleaved_series();
    std::string text = fmt::format("ImageJ=1.11a\nimages={}\nframes={}\n", pages_, pages_ / channels);
    if (channels > 1) {
      text += fmt::format("{}={}\nhyperstack=true\nmode=grayscale\n",
                          channels == slices_in_volume_ ? "slices" : "channels", channels);
    }
    if (const std::optional<double> interval_ms = times_.usual_interval_ms())
      text += fmt::format("finterval={:.12g}\n", *interval_ms / 1000);
    return text + fmt::format("series={}\n", description_);
  }

  /// ImageJ knows only one interval, so each page also states its own times.
  std::string describe_page(std::size_t page) const {
    const auto [time_ms, trigger_ms, is_held] = labels_[page];
    std::string text = times_.are_known() ? fmt::format("time_ms={:.12g}\n", *time_ms) : "";
    if (trigger_ms) text += fmt::format("trigger_ms={:.12g}\n", *trigger_ms);
    return text + as_lines(marks_of(shape_, is_held));
  }

  PendingFile file_;
  ImageShape shape_;
  std::string description_;
  MovieTimes times_;
  std::size_t slices_in_volume_;
  std::vector<PageLabel> labels_;
  std::uint64_t most_classic_bytes_;
  std::vector<float> scratch_;
  std::size_t pages_ = 0;
  std::map<std::size_t, SeriesKey> runs_;  // This holds the first page of each run of pages of one series.
};

}  // namespace

std::unique_ptr<ImageSink> create_tiff_sink_with_limit(const std::filesystem::path& path,
                                                       const ScanDescription& scan, const ImageShape& shape,
                                                       std::uint64_t most_classic_bytes) {
  return with_whole_volumes(std::make_unique<TiffSink>(path, scan, shape, most_classic_bytes), scan);
}

std::unique_ptr<ImageSink> create_tiff_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                            const ImageShape& shape) {
  return create_tiff_sink_with_limit(path, scan, shape, UINT32_MAX);
}

}  // namespace tactus::io
