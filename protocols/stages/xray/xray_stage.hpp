#pragma once

#include <type_traits>
#include <utility>

#include "io/fail.hpp"
#include "kernels/image/render.hpp"
#include "protocols/pipeline/stage.hpp"

namespace tactus::protocols {

/// The base of stages on X-ray images. A constructor takes `image_` from what it was given to what it passes
/// on, and adds the steps for that; one that does nothing costs nothing.
class XrayStage : public Stage {
 public:
  Port output() const override { return image_; }
  bool uses_group() const override { return true; }

 protected:
  using Reads = std::vector<ImageRead>;

  explicit XrayStage(const StageContext& context) : XrayStage(context, std::get<XrayImage>(context.input)) {}
  XrayStage(const StageContext& context, XrayImage image)
      : Stage(context), image_(std::move(image)), rank_(context.rank), devices_(context.group.size()) {}

  using Stage::add_step;
  void add_step(std::string name, std::function<void()> enqueue, std::function<Reads()> reads) {
    add_step(std::move(name), std::move(enqueue)).reads = std::move(reads);
  }
  void add_step(std::string name, std::function<void()> enqueue, const ImageRead& read) {
    add_step(std::move(name), std::move(enqueue), [read] { return Reads{read}; });
  }
  template <std::same_as<Reads> Several>
  StageStep& add_step(std::string name, std::function<void()> enqueue, const Several& reads) {
    StageStep& step = add_step(std::move(name), std::move(enqueue));
    step.reads = [reads] { return reads; };
    return step;
  }

  /// Returns the rows that this device computes, and `margin` more on either side.
  Range band(Extent matrix, int margin = 0) const {
    return share_of(matrix.height, rank_, devices_).widened(margin, matrix.height);
  }
  Range band_pixels() const { return Split::rows(image_.matrix, 0).segment(rank_, devices_).owned; }

  float* new_plane(int count = 1) { return allocate<float>(count * image_.matrix.area()); }
  void set_plane(const float* pixels) { image_.pixels = Plane{pixels, image_.matrix.width}; }
  /// Makes a new plane the image from here on, and returns the sink that fills it.
  StorePixel replace_plane() {
    float* pixels = new_plane();
    set_plane(pixels);
    return {pixels, image_.matrix.width};
  }

  /// Adds the step that computes what is pending, if anything is.
  Plane stored();
  ArrayView<const float> stored_image() { return {stored().pixels, image_.matrix}; }
  /// Leaves `pixels`, which includes what is pending, to a later stage's pass.
  void defer(const std::string& name, const LazyImage& pixels);

  /// Returns the image as one of `Expressions`, or else stores it.
  template <class... Expressions>
  std::variant<Plane, Expressions...> pixels_as() {
    return std::visit(
        [this]<class Pixels>(Pixels pixels) -> std::variant<Plane, Expressions...> {
          if constexpr ((std::is_same_v<Pixels, Expressions> || ...))
            return pixels;
          else
            return stored();
        },
        image_.pixels);
  }

  /// Adds a pass over `pixels`, which includes what is pending. It is left out while the last image is held.
  template <class Pixels, class Sink>
  void add_pass(const std::string& name, const Pixels& pixels, const Sink& sink) {
    add_tuned_pass(name, [pixels, sink] { return std::pair(pixels, sink); });
  }

  /// Adds a pass with the pixels and the sink that `make` gives whenever the work is recorded.
  template <class Make>
  void add_tuned_pass(const std::string& name, const Make& make) {
    const auto enqueue = [make, &stream = stream_, image = image_, rows = band(image_.matrix)] {
      auto pass = make();
      refresh(pass.first, image);
      render(stream, image.matrix, rows, pass.first, pass.second, &image.frame->is_held);
    };
    add_step(take_pending_steps(name), enqueue, [reads = reads_of(make().first, 0)] { return reads; });
  }

  const FrameState* frame() const { return image_.frame; }
  OutputImage output_image(io::ImageKind kind, const void* pixels) const {
    OutputImage image{image_.matrix,    kind, pixels, image_.pixel_spacing_mm, image_.is_held(),
                      image_.derivation};
    image.roadmap = image_.roadmap;
    return image;
  }

  XrayImage image_;

 private:
  template <class Pixels>
  static void refresh(Pixels& pixels, const XrayImage& image) {
    if constexpr (kIsFiltered<Pixels>) {
      if constexpr (std::is_same_v<decltype(pixels.filter), Sharpen>) pixels.filter = *image.sharpen;
      refresh(pixels.input, image);
    }
  }

  /// Returns what an expression reads if it is evaluated `margin` rows beyond the band. Raw counts are left
  /// out, since the detector's stage has asked for them.
  template <class Pixels>
  Reads reads_of(const Pixels& pixels, int margin) const {
    Reads reads;
    if constexpr (kIsFiltered<Pixels>) {
      reads = reads_of(pixels.input, margin + Pixels::kReachY);
    } else if constexpr (std::is_same_v<Pixels, Plane>) {
      reads.push_back({pixels.pixels, image_.matrix, band(image_.matrix, margin)});
    }
    return reads;
  }

  /// Returns the names of the pending steps followed by `name`, and forgets them.
  std::string take_pending_steps(const std::string& name);

  int rank_;
  int devices_;
};

}  // namespace tactus::protocols
