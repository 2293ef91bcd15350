#include "tools/simulate/movie_quality.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/error.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

using MovieFrames = std::span<const std::vector<float>>;

/// Returns a pixel's course in time, less its mean.
std::vector<double> swing_of(MovieFrames movie, int pixel) {
  std::vector<double> swing;
  double sum = 0;
  for (const std::vector<float>& image : movie) sum += swing.emplace_back(image[pixel]);
  for (double& value : swing) value -= sum / static_cast<double>(movie.size());
  return swing;
}

/// Blurs the rows by a Gaussian of two pixels, and returns them as columns.
std::vector<double> blur_and_transpose(const std::vector<double>& image, int width) {
  constexpr int kReach = 8;
  const int height = static_cast<int>(image.size()) / width;
  std::vector<double> result(image.size());
  for (int offset = -kReach; offset <= kReach; ++offset) {
    const double weight = std::exp(-offset * offset / 8.0);
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x)
        result[x * height + y] += weight * image[y * width + std::clamp(x + offset, 0, width - 1)];
    }
  }
  return result;
}

/// The blur makes regions of them, so that the error counts beside an edge too.
std::vector<int> moving_pixels(MovieFrames truth, int width) {
  constexpr double kMovingShare = 0.07;
  const int pixels = static_cast<int>(truth.front().size());
  std::vector<double> motion(pixels);
  for (int pixel = 0; pixel < pixels; ++pixel) {
    for (const double value : swing_of(truth, pixel)) motion[pixel] += value * value;
    motion[pixel] = std::sqrt(motion[pixel]);
  }
  motion = blur_and_transpose(blur_and_transpose(motion, width), pixels / width);
  std::vector<double> ranked = motion;
  const auto threshold = ranked.begin() + static_cast<int>((1 - kMovingShare) * (pixels - 1));
  std::ranges::nth_element(ranked, threshold);
  std::vector<int> moving;
  for (int pixel = 0; pixel < pixels; ++pixel) {
    if (motion[pixel] >= *threshold && motion[pixel] > 0) moving.push_back(pixel);
  }
  return moving;
}

/// Fits shown = share · (swing − lag · speed) by least squares, which is a delay to first order.
class DelayFit {
 public:
  void add(double shown, double swing, double speed) {
    swing_swing_ += swing * swing;
    swing_speed_ += swing * speed;
    speed_speed_ += speed * speed;
    shown_swing_ += shown * swing;
    shown_speed_ += shown * speed;
  }
  double share() const { return (shown_swing_ * speed_speed_ - shown_speed_ * swing_speed_) / determinant(); }
  double lag() const {
    return (shown_swing_ * swing_speed_ - shown_speed_ * swing_swing_) / determinant() / share();
  }

 private:
  double determinant() const { return swing_swing_ * speed_speed_ - swing_speed_ * swing_speed_; }

  double swing_swing_ = 0;
  double swing_speed_ = 0;
  double speed_speed_ = 0;
  double shown_swing_ = 0;
  double shown_speed_ = 0;
};

}  // namespace

MovieQuality judge_movie(MovieFrames images, MovieFrames truth, int width) {
  const int frames = static_cast<int>(truth.size());
  const auto fits = [&](const std::vector<float>& image) {
    return !image.empty() && image.size() == truth.front().size() && image.size() % width == 0;
  };
  if (frames < 3 || images.size() != truth.size() || width < 1 || !std::ranges::all_of(images, fits) ||
      !std::ranges::all_of(truth, fits))
    throw Error("a movie and its truth need the same number of images, at least three, all of one size");

  ImageError whole;
  for (int frame = 0; frame < frames; ++frame) whole.add(images[frame], truth[frame]);
  const double scale = whole.fitted_scale();

  double error_energy = 0;
  double truth_energy = 0;
  DelayFit fit;
  for (const int pixel : moving_pixels(truth, width)) {
    const std::vector<double> shown = swing_of(images, pixel);
    const std::vector<double> swing = swing_of(truth, pixel);
    for (int frame = 0; frame < frames; ++frame) {
      const double expected = truth[frame][pixel];
      error_energy += std::pow(scale * images[frame][pixel] - expected, 2);
      truth_energy += expected * expected;
      const int before = std::max(frame - 1, 0);
      const int after = std::min(frame + 1, frames - 1);
      fit.add(scale * shown[frame], swing[frame], (swing[after] - swing[before]) / (after - before));
    }
  }
  return {whole.error(), std::sqrt(error_energy / truth_energy), fit.lag(), fit.share()};
}

}  // namespace tactus::tools
