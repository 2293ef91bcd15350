#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/picture/format.hpp"
#include "io/formats/picture/marks.hpp"
#include "io/formats/picture/montage.hpp"
#include "io/series_description.hpp"
#include "io/system/input_file.hpp"
#include "io/system/series_spool.hpp"
#include "io/time/calendar.hpp"
#include "io/time/movie_times.hpp"
#include "io/volume/slabs.hpp"

namespace tactus::io {
namespace {

/// Encodes an endless loop of grey pictures.
class GifEncoder {
 public:
  GifEncoder(const std::filesystem::path& path, int width, int height, const std::string& comment)
      : file_(path), gif_(EGifOpen(&encoded_, collect, nullptr)) {
    constexpr int kLongestSide = 65535;
    check(gif_ != nullptr && width <= kLongestSide && height <= kLongestSide ? GIF_OK : GIF_ERROR);
    std::array<GifColorType, 256> greys{};
    for (std::size_t i = 0; i < greys.size(); ++i) greys[i].Red = greys[i].Green = greys[i].Blue = i;
    const ColorMapObject palette{static_cast<int>(greys.size()), 8, false, greys.data()};
    EGifSetGifVersion(gif_.get(), true);
    check(EGifPutScreenDesc(gif_.get(), width, height, 8, 0, &palette));

    constexpr std::string_view kLoopExtension = "NETSCAPE2.0";
    constexpr std::array<GifByteType, 3> kForever{1, 0, 0};
    check(EGifPutExtensionLeader(gif_.get(), APPLICATION_EXT_FUNC_CODE));
    check(EGifPutExtensionBlock(gif_.get(), kLoopExtension.size(), kLoopExtension.data()));
    check(EGifPutExtensionBlock(gif_.get(), kForever.size(), kForever.data()));
    check(EGifPutExtensionTrailer(gif_.get()));
    add_comment(comment);
  }

  void add_comment(const std::string& text) { check(EGifPutComment(gif_.get(), text.c_str())); }

  void add(Montage& picture, int delay_centiseconds) {
    const GraphicsControlBlock control{.DisposalMode = DISPOSE_DO_NOT,
                                       .UserInputFlag = false,
                                       .DelayTime = delay_centiseconds,
                                       .TransparentColor = NO_TRANSPARENT_COLOR};
    std::array<GifByteType, 4> extension{};
    EGifGCBToExtension(&control, extension.data());
    check(EGifPutExtension(gif_.get(), GRAPHICS_EXT_FUNC_CODE, extension.size(), extension.data()));
    check(EGifPutImageDesc(gif_.get(), 0, 0, picture.width(), picture.height(), false, nullptr));
    for (std::size_t start = 0; start < picture.greys().size(); start += picture.width()) {
      check(EGifPutLine(gif_.get(), &picture.greys()[start], picture.width()));
    }
    file_.append(encoded_);
    encoded_.clear();
  }

  void commit() {
    gif_.reset();  // writes the trailer
    file_.append(encoded_);
    file_.commit();
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const { EGifCloseFile(gif, nullptr); }
  };

  static int collect(GifFileType* gif, const GifByteType* bytes, int count) {
    static_cast<std::string*>(gif->UserData)->append(bytes, bytes + count);
    return count;
  }

  void check(int status) const {
    if (status != GIF_OK) fail_in(file_.path(), "is too large for a GIF; write an .h5 file");
  }

  PendingFile file_;
  std::string encoded_;  // giflib is C and cannot pass on the exception of a failed write
  std::unique_ptr<GifFileType, Close> gif_;
};

/// A spooled series, read back under one window that suits its brighter stretches.
class SpooledSeries {
 public:
  SpooledSeries(const SeriesSpool::Series& series, const ImageShape& shape, std::vector<double> intervals_ms)
      : file_(series.file.temporary_path()),
        frames_(series.frames),
        pixels_(shape.pixels()),
        intervals_ms_(std::move(intervals_ms)),
        ends_ms_(intervals_ms_.front()) {
    constexpr std::size_t kSurveyedFrames = 32;
    const std::size_t surveyed = std::min(frames_, kSurveyedFrames);
    std::vector<Window> windows;
    for (std::size_t i = 0; i < surveyed; ++i) {
      const Window window = choose_window(shape.kind, frame(i * frames_ / surveyed), shape.full_scale);
      if (!window.empty()) windows.push_back(window);
    }
    // The very widest window is not taken, since one spike would decide it.
    std::sort(windows.begin(), windows.end(),
              [](const Window& a, const Window& b) { return a.width() < b.width(); });
    if (!windows.empty()) window_ = windows[windows.size() * 3 / 4];
  }

  const Window& window() const { return window_; }
  std::span<const float> current_frame() { return frame(current_); }
  bool has_ended() const { return current_ == frames_; }
  /// Returns when the current frame ends, counted from the series' own first frame.
  double ends_ms() const { return ends_ms_; }
  void advance() {
    if (++current_ < frames_) ends_ms_ += intervals_ms_[current_];
  }

 private:
  /// A series that ends early stands still.
  std::span<const float> frame(std::size_t index) {
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(pixels_));
    file_.read(std::min(index, frames_ - 1) * bytes.size(), bytes);
    return pixels_;
  }

  InputFile file_;
  std::size_t frames_;
  std::vector<float> pixels_;
  Window window_;
  std::vector<double> intervals_ms_;
  std::size_t current_ = 0;
  double ends_ms_;
};

/// Rounds the times at which pictures end, not their delays, so that the loop keeps time.
class Delays {
 public:
  int centiseconds_until(double ms) {
    constexpr double kShortest = 2;  // browsers stretch shorter delays to 10
    const double due = std::round(std::min(ms, kLongestTimeMs) / 10);
    const double delay = std::clamp<double>(due - shown_, kShortest, UINT16_MAX);
    // Frames that are too fast play slower, and a later pause does not make up for all of them.
    shown_ = std::clamp(shown_ + delay, due, due + kShortest);
    return static_cast<int>(delay);
  }

 private:
  double shown_ = 0;
};

/// Returns the side of the square of pixels that becomes one.
int shrink_factor(const ImageShape& shape) {
  constexpr int kLongestSide = 1024;
  return (std::max(shape.width, shape.height) + kLongestSide - 1) / kLongestSide;
}

/// Encodes at the end, when the number of series and their brightness are known.
class GifSink : public ImageSink {
 public:
  GifSink(const std::filesystem::path& path, const ScanDescription& scan, const ImageShape& shape)
      : path_(path),
        factor_(shrink_factor(shape)),
        shape_{.width = (shape.width + factor_ - 1) / factor_,
               .height = (shape.height + factor_ - 1) / factor_,
               .kind = shape.kind,
               .derivation = shape.derivation,
               .full_scale = shape.full_scale},
        description_(series_description_utf8(scan)),
        is_cine_(scan.is_segmented_cine),
        slices_in_volume_(scan.slices_in_volume),
        times_(scan),
        spool_(path) {}

  void write(const ImageView& image) override {
    const std::span<const float> shown = shown_values(image, scratch_);
    times_.add(image.label);
    if (is_cine_) phases_[image.label.series].push_back(image.label.phase);
    are_held_.push_back(image.label.is_held);
    spool_.append(image.label.series,
                  std::as_bytes(factor_ == 1 ? shown : shrink(shown, image.width, image.height)));
  }

  void finish() override {
    const double usual_ms = times_.usual_interval_ms().value_or(kUsualFrameTimeMs);
    std::deque<SpooledSeries> movies;
    std::map<SeriesKey, Window> windows;  // The slices of a volume share one.
    std::vector<const Window*> window_of_tile;
    for (const auto& [key, series] : spool_.series()) {
      Window& window = windows[slab_of(key, slices_in_volume_)];
      window = wider(window, movies.emplace_back(series, shape_, intervals_ms(key, usual_ms)).window());
      window_of_tile.push_back(&window);
    }
    Montage montage(shape_, static_cast<int>(movies.size()));
    GifEncoder encoder(path_, montage.width(), montage.height(), description_);
    if (quantity_of(shape_.kind) != nullptr) encoder.add_comment(as_lines(marks_of(shape_, false)));
    Delays delays;
    for (std::size_t picture = 0; !std::ranges::all_of(movies, &SpooledSeries::has_ended); ++picture) {
      int tile = 0;
      double ends_ms = INFINITY;
      for (SpooledSeries& movie : movies) {
        montage.draw(tile, movie.current_frame(), *window_of_tile[tile]);
        ++tile;
        if (!movie.has_ended()) ends_ms = std::min(ends_ms, movie.ends_ms());
      }
      // Only X-ray images are held, and they form one series.
      if (movies.size() == 1 && are_held_[picture])
        encoder.add_comment(as_lines(marks_of_windowed(shape_, true)));
      encoder.add(montage, delays.centiseconds_until(ends_ms));
      // Tiles that change at nearly the same time change together.
      for (SpooledSeries& movie : movies) {
        if (!movie.has_ended() && movie.ends_ms() <= ends_ms + usual_ms / 2) movie.advance();
      }
    }
    encoder.commit();
  }

 private:
  static constexpr double kUsualFrameTimeMs = 40;

  /// A cine shows one heartbeat, so the pause before its next repetition is no part of the movie. The time of
  /// phases that were dropped is.
  std::vector<double> intervals_ms(const SeriesKey& series, double usual_ms) const {
    std::vector<double> intervals = times_.intervals_ms(series, usual_ms);
    if (!is_cine_) return intervals;
    const std::vector<int>& phases = phases_.at(series);
    const auto [first, last] = std::ranges::minmax(phases);
    for (std::size_t frame = 0; frame + 1 < phases.size(); ++frame) {
      const int step = phases[frame + 1] - phases[frame];
      const double expected_ms = (step > 0 ? step : step + last - first + 1) * usual_ms;
      if (intervals[frame] > expected_ms + usual_ms) intervals[frame] = expected_ms;
    }
    return intervals;
  }

  std::span<const float> shrink(std::span<const float> shown, int width, int height) {
    shrunk_.assign(shape_.pixels(), 0);
    const float weight = 1.0F / (factor_ * factor_);
    for (int y = 0; y < shape_.height * factor_; ++y) {
      const float* row = &shown[std::min(y, height - 1) * width];
      float* sum = &shrunk_[y / factor_ * shape_.width];
      for (int left = 0; left < width; left += factor_, ++sum) {
        for (int x = left; x < left + factor_; ++x) *sum += weight * row[std::min(x, width - 1)];
      }
    }
    return shrunk_;
  }

  std::filesystem::path path_;
  int factor_;
  ImageShape shape_;  // the shape after shrinking
  std::string description_;
  bool is_cine_;
  int slices_in_volume_;
  MovieTimes times_;
  std::map<SeriesKey, std::vector<int>> phases_;  // the heart phases of a cine's frames
  std::vector<bool> are_held_;
  SeriesSpool spool_;
  std::vector<float> scratch_;
  std::vector<float> shrunk_;
};

}  // namespace

std::unique_ptr<ImageSink> create_gif_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                           const ImageShape& shape) {
  return std::make_unique<GifSink>(path, scan, shape);
}

}  // namespace tactus::io
