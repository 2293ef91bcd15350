// libtiff must be told at the start whether a file is a BigTIFF. Here the pixels go first and the directories
// last, so that the choice can wait until the size is known, and nothing is copied.
#include "io/formats/tiff/sink.hpp"

#include <tiff.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/picture/marks.hpp"
#include "io/series_description.hpp"
#include "io/system/little_endian.hpp"
#include "io/system/pending_file.hpp"
#include "io/time/movie_times.hpp"

namespace tactus::io {
namespace {

constexpr std::size_t kHeaderBytes = 16;  // room for either kind

struct Entry {
  std::uint16_t tag;
  TIFFDataType type;
  std::string value;
  std::size_t count = 1;
};

/// The two kinds differ in the width of their offsets and counts.
struct Dialect {
  bool big;

  std::size_t offset_bytes() const { return big ? 8 : 4; }
  std::string offset(std::uint64_t value) const { return little_endian(value, offset_bytes()); }

  std::string header(std::uint64_t first_directory) const {
    const std::string version = big ? little_endian(TIFF_VERSION_BIG, 2) + little_endian(offset_bytes(), 4)
                                    : little_endian(TIFF_VERSION_CLASSIC, 2);
    return "II" + version + offset(first_directory);
  }

  /// Values that do not fit into their entry follow the directory, and the next directory follows them.
  std::string directory(const std::vector<Entry>& entries, std::uint64_t start, bool is_last) const {
    std::string table = little_endian(entries.size(), big ? 8 : 2);
    const std::uint64_t end =
        start + table.size() + entries.size() * (4 + 2 * offset_bytes()) + offset_bytes();
    std::string overflow;
    for (const auto& [tag, type, value, count] : entries) {
      table += little_endian(tag, 2) + little_endian(type, 2) + offset(count);
      if (value.size() <= offset_bytes()) {
        table += value + std::string(offset_bytes() - value.size(), '\0');
      } else {
        table += offset(end + overflow.size());
        overflow += value + std::string(value.size() % 2, '\0');
      }
    }
    return table + offset(is_last ? 0 : end + overflow.size()) + overflow;
  }
};

Entry short_entry(std::uint16_t tag, int value) { return {tag, TIFF_SHORT, little_endian(value, 2)}; }

Entry resolution_entry(std::uint16_t tag, float spacing_mm) {
  constexpr double kNumerator = 1e7;  // pixels per cm, over the spacing in nm
  const double denominator = spacing_mm > 0 ? std::clamp(spacing_mm * 1e6, 1.0, 4e9) : kNumerator;
  return {tag, TIFF_RATIONAL, little_endian(kNumerator, 4) + little_endian(std::llround(denominator), 4)};
}

Entry text_entry(std::uint16_t tag, const std::string& text) {
  return {tag, TIFF_ASCII, text + '\0', text.size() + 1};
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
        most_classic_bytes_(most_classic_bytes) {
    // Readers of ImageJ's description look for KEY= anywhere in it.
    std::ranges::replace(description_, '=', ' ');
    file_.append(std::string(kHeaderBytes, '\0'));
  }

  void write(const ImageView& image) override {
    file_.append(real_bytes_of(image, scratch_));
    const SeriesKey& series = image.label.series;
    if (runs_.empty() || runs_.rbegin()->second != series) runs_.emplace(pages_, series);
    times_.add(image.label);
    labels_.push_back({image.label.time_ms, image.label.trigger_ms, image.label.is_held});
    ++pages_;
  }

  void finish() override {
    constexpr std::size_t kMostDirectoryBytes = 512;
    const Dialect dialect{start_of_page(pages_) + (pages_ + 1) * kMostDirectoryBytes > most_classic_bytes_};
    std::uint64_t position = start_of_page(pages_);
    for (std::size_t page = 0; page < pages_; ++page) {
      const std::string directory = dialect.directory(entries(page, dialect), position, page + 1 == pages_);
      file_.append(directory);
      position += directory.size();
    }
    file_.overwrite_start(dialect.header(start_of_page(pages_)));
    file_.commit();
  }

 private:
  bool has_floats() const { return shape_.kind != ImageKind::kDisplay; }
  std::size_t page_bytes() const { return shape_.pixels() * (has_floats() ? 4 : 2); }
  std::uint64_t start_of_page(std::size_t page) const { return kHeaderBytes + page * page_bytes(); }

  /// In the order of their tags.
  std::vector<Entry> entries(std::size_t page, const Dialect& dialect) const {
    std::vector<Entry> result{
        short_entry(TIFFTAG_IMAGEWIDTH, shape_.width),
        short_entry(TIFFTAG_IMAGELENGTH, shape_.height),
        short_entry(TIFFTAG_BITSPERSAMPLE, has_floats() ? 32 : 16),
        short_entry(TIFFTAG_COMPRESSION, COMPRESSION_NONE),
        short_entry(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
        {TIFFTAG_STRIPOFFSETS, dialect.big ? TIFF_LONG8 : TIFF_LONG, dialect.offset(start_of_page(page))},
        short_entry(TIFFTAG_SAMPLESPERPIXEL, 1),
        short_entry(TIFFTAG_ROWSPERSTRIP, shape_.height),
        {TIFFTAG_STRIPBYTECOUNTS, TIFF_LONG, little_endian(page_bytes(), 4)},
        resolution_entry(TIFFTAG_XRESOLUTION, shape_.pixel_spacing_mm[0]),
        resolution_entry(TIFFTAG_YRESOLUTION, shape_.pixel_spacing_mm[1]),
        short_entry(TIFFTAG_RESOLUTIONUNIT, shape_.has_spacing() ? RESUNIT_CENTIMETER : RESUNIT_NONE),
        short_entry(TIFFTAG_SAMPLEFORMAT, has_floats() ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT)};
    if (runs_.size() > 1) {
      const auto [slice, contrast, set] = std::prev(runs_.upper_bound(page))->second;
      result.push_back(
          text_entry(TIFFTAG_PAGENAME, fmt::format("slice {}, contrast {}, set {}", slice, contrast, set)));
    }
    if (const std::string text = (page == 0 ? imagej_description() : "") + describe_page(page); !text.empty())
      result.push_back(text_entry(TIFFTAG_IMAGEDESCRIPTION, text));
    std::sort(result.begin(), result.end(), [](const Entry& a, const Entry& b) { return a.tag < b.tag; });
    return result;
  }

  /// How many series take turns page by page, from the first page to the last. Else 1.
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
    if (channels > 1) text += fmt::format("channels={}\nhyperstack=true\nmode=grayscale\n", channels);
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
  std::vector<PageLabel> labels_;
  std::uint64_t most_classic_bytes_;
  std::vector<float> scratch_;
  std::size_t pages_ = 0;
  std::map<std::size_t, SeriesKey> runs_;  // of pages of one series, by their first
};

}  // namespace

std::unique_ptr<ImageSink> create_tiff_sink_with_limit(const std::filesystem::path& path,
                                                       const ScanDescription& scan, const ImageShape& shape,
                                                       std::uint64_t most_classic_bytes) {
  return std::make_unique<TiffSink>(path, scan, shape, most_classic_bytes);
}

std::unique_ptr<ImageSink> create_tiff_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                            const ImageShape& shape) {
  return create_tiff_sink_with_limit(path, scan, shape, UINT32_MAX);
}

}  // namespace tactus::io
