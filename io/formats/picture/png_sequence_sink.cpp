#include <fstream>
#include <map>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/picture/format.hpp"
#include "io/formats/picture/montage.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "io/system/numbered_name.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// Writes one file for each image. The files wait in a hidden folder until the last one is written.
class PngSequenceSink : public ImageSink {
 public:
  PngSequenceSink(fs::path path, const ImageShape& shape)
      : path_(std::move(path)),
        name_(find_counter(path_).value()),
        waiting_room_(temporary_name_in(path_.parent_path())),
        shape_(shape),
        picture_(shape, 1) {
    std::error_code error;
    if (!fs::create_directory(waiting_room_, error)) fail_to_write(path_, error.message());
  }

  ~PngSequenceSink() override {
    std::error_code ignored;
    fs::remove_all(waiting_room_, ignored);
  }

  void write(const ImageView& image) override {
    check_writable(final_path(images_));
    const std::string encoded = encode_png(path_, {image.width, image.height}, greys_of(image),
                                           marks_of_windowed(shape_, image.label.is_held));
    std::ofstream file(waiting_room_ / name_.with(images_), std::ios::binary);
    file << encoded;
    file.close();
    if (!file) fail_to_write(path_, describe_errno(errno));
    ++images_;
  }

  void finish() override {
    for (std::size_t number = 0; number < images_; ++number) {
      std::error_code error;
      fs::rename(waiting_room_ / name_.with(number), final_path(number), error);
      if (error) fail_to_write(final_path(number), error.message());
    }
  }

 private:
  fs::path final_path(std::size_t number) const { return path_.parent_path() / name_.with(number); }

  std::span<const std::byte> greys_of(const ImageView& image) {
    if (image.kind == ImageKind::kDisplay) return bytes_of(image);
    const std::span<const float> shown = shown_values(image, scratch_);
    SteadyWindow& window = windows_[image.label.series];
    window.follow(image);
    picture_.draw(0, shown, window.get());
    return std::as_bytes(picture_.greys());
  }

  fs::path path_;
  NumberedName name_;
  fs::path waiting_room_;
  ImageShape shape_;
  Montage picture_;
  std::map<SeriesKey, SteadyWindow> windows_;
  std::vector<float> scratch_;
  std::size_t images_ = 0;
};

}  // namespace

std::unique_ptr<ImageSink> create_png_sequence_sink(const fs::path& path, const ScanDescription& /*scan*/,
                                                    const ImageShape& shape) {
  return std::make_unique<PngSequenceSink>(path, shape);
}

}  // namespace tactus::io
