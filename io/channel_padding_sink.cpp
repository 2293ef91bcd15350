#include "io/channel_padding_sink.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "io/system/input_file.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::io {
namespace {

class ChannelPaddingSink : public ImageSink {
 public:
  ChannelPaddingSink(const std::filesystem::path& path, std::function<std::unique_ptr<ImageSink>(int)> create)
      : spool_(path), create_(std::move(create)) {}

  void write(const ImageView& image) override {
    spool_.append(std::as_bytes(image.pixels));
    floats_per_channel_ = image.pixels.size() / image.channels;
    images_.emplace_back(image).pixels = {};
  }

  void finish() override {
    const int channels = std::ranges::max_element(images_, {}, &ImageView::channels)->channels;
    const std::unique_ptr<ImageSink> sink = create_(channels);
    const InputFile spooled(spool_.temporary_path());
    std::vector<float> pixels(channels * floats_per_channel_);
    std::uint64_t offset_bytes = 0;
    for (ImageView image : images_) {
      const std::span<float> own = std::span(pixels).first(image.channels * floats_per_channel_);
      spooled.read(offset_bytes, std::as_writable_bytes(own));
      offset_bytes += own.size_bytes();
      std::ranges::fill(std::span(pixels).subspan(own.size()), 0.0F);
      image.pixels = pixels;
      image.channels = channels;
      sink->write(image);
    }
    sink->finish();
  }

 private:
  PendingFile spool_;
  std::function<std::unique_ptr<ImageSink>(int)> create_;
  std::vector<ImageView> images_;  ///< have no pixels
  std::size_t floats_per_channel_ = 0;
};

}  // namespace

std::unique_ptr<ImageSink> create_channel_padding_sink(
    const std::filesystem::path& path, std::function<std::unique_ptr<ImageSink>(int channels)> create) {
  return std::make_unique<ChannelPaddingSink>(path, std::move(create));
}

}  // namespace tactus::io
