// Times the protocol fluoro on the CPU beside the same stages made of OpenCV calls, and compares their
// images.
//
// OpenCV gets the benefit of every doubt. Its arithmetic, which is single-threaded, runs in parallel on
// strips that fit the cache. It is told the noise and the window, copies a defect's neighbour, looks for
// motion in 3 × 3 means alone, smooths with one strength for all pixels, and needs no table of greys.
#include <fmt/core.h>

#include <opencv2/imgproc.hpp>

#include "protocols/stages/xray/calibration_source.hpp"
#include "recon/xray/carm_phantom.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/bench/fluoro_run.hpp"

namespace tactus::tools {
namespace {

class OpenCvChain {
 public:
  OpenCvChain(const FluoroLoop& loop, int strip_rows, float black, float white)
      : size_(loop.description.matrix_x, loop.description.matrix_y),
        strip_rows_(strip_rows),
        black_(black),
        white_(white) {
    xray::Calibrator calibrator(protocols::starting_calibration(loop.description, {}, {}));
    for (const io::Frame& frame : loop.darks_and_flats)
      protocols::add_to_calibration(std::get<io::DetectorFrame>(frame), calibrator);
    const Calibration& calibration = calibrator.update();
    offset_ = cv::Mat(calibration.offset, true).reshape(1, size_.height);
    gain_ = 1 / cv::max(cv::Mat(calibration.flat).reshape(1, size_.height), 1);
    for (int pixel = 0, good = 0; pixel < size_.area(); ++pixel) {
      if (calibration.defects[pixel] == 0) good = pixel;
      if (good != pixel) repairs_.emplace_back(pixel, pixel - good > 8 ? pixel - size_.width : good);
    }
    for (cv::Mat* plane : {&corrected_, &mean_, &local_mean_, &smooth_})
      *plane = cv::Mat::zeros(size_, CV_32F);
    variance_ = cv::Mat(size_, CV_32F, 1e9);
    greys_.create(size_, CV_16U);
  }

  const cv::Mat& run(const io::Frame& frame) {
    const cv::Mat counts =
        cv::Mat(std::get<std::vector<std::uint16_t>>(std::get<io::DetectorFrame>(frame).counts))
            .reshape(1, size_.height);
    in_strips([&](cv::Range rows, Scratch& /*scratch*/) {
      cv::Mat corrected = corrected_.rowRange(rows);
      counts.rowRange(rows).convertTo(corrected, CV_32F);
      cv::subtract(corrected, offset_.rowRange(rows), corrected);
      cv::multiply(corrected, gain_.rowRange(rows), corrected);
    });
    for (const auto& [defect, neighbour] : repairs_)
      corrected_.ptr<float>()[defect] = corrected_.ptr<float>()[std::max(neighbour, 0)];
    in_strips([&](cv::Range rows, Scratch& scratch) { average(rows, scratch); });
    cv::resize(mean_, samples_, {128, 128}, 0, 0, cv::INTER_NEAREST);
    cv::calcHist(std::vector{samples_}, {0}, {}, histogram_, {768}, {0, 2});
    cv::bilateralFilter(mean_, smooth_, 5, 0.5 * std::sqrt(kQuantum), 1.5, cv::BORDER_REPLICATE);
    in_strips([&](cv::Range rows, Scratch& scratch) { show(rows, scratch[0]); });
    return greys_;
  }

 private:
  using Scratch = std::array<cv::Mat, 4>;
  static constexpr double kQuantum = 1 / xray::CarmOptions{}.photons;

  template <class Work>
  void in_strips(const Work& work) const {
    cv::parallel_for_(
        {0, divide_up(size_.height, strip_rows_)},
        [&](const cv::Range& strips) {
          Scratch scratch;
          for (int strip = strips.start; strip < strips.end; ++strip) {
            work({strip * strip_rows_, std::min((strip + 1) * strip_rows_, size_.height)}, scratch);
          }
        },
        cv::getNumThreads());
  }

  void average(cv::Range rows, Scratch& scratch) {
    auto& [local_change, change, gain, other] = scratch;
    cv::Mat mean = mean_.rowRange(rows);
    cv::Mat local_mean = local_mean_.rowRange(rows);
    cv::Mat variance = variance_.rowRange(rows);
    cv::sepFilter2D(corrected_.rowRange(rows), other, CV_32F, cv::Matx13f::all(1.0F / 3),
                    cv::Matx13f::all(1.0F / 3), {-1, -1}, 0, cv::BORDER_REPLICATE);
    cv::subtract(other, local_mean, local_change);
    cv::subtract(corrected_.rowRange(rows), mean, change);
    cv::multiply(local_change, local_change, gain, 9);
    cv::max(other, 1e-3, other);
    cv::accumulateProduct(other, variance, other);
    cv::divide(gain, other, gain, 1 / (kQuantum * 2.5 * 2.5));
    gain.convertTo(gain, CV_32F, 1 / 1.5, -1 / 1.5);
    cv::add(variance, 1, other);
    cv::divide(variance, other, other);
    cv::max(gain, other, gain);
    cv::max(gain, 2.0 / 9, gain);
    cv::min(gain, 1, gain);
    cv::accumulateProduct(gain, change, mean);
    cv::accumulateProduct(gain, local_change, local_mean);
    cv::subtract(1, gain, other);
    cv::multiply(other, other, other);
    cv::multiply(other, variance, variance);
    cv::accumulateSquare(gain, variance);
  }

  void show(cv::Range rows, cv::Mat& image) {
    cv::GaussianBlur(smooth_.rowRange(rows), image, {5, 5}, 1.25, 1.25, cv::BORDER_REPLICATE);
    cv::addWeighted(smooth_.rowRange(rows), 2, image, -1, 0, image);
    cv::max(image, black_, image);
    cv::log(image, image);
    const double scale = UINT16_MAX / std::log(white_ / black_);
    cv::Mat greys = greys_.rowRange(rows);
    image.convertTo(greys, CV_16U, scale, -scale * std::log(black_));
  }

  cv::Size size_;
  int strip_rows_;
  float black_;
  float white_;
  std::vector<std::pair<int, int>> repairs_;
  cv::Mat offset_, gain_, corrected_, mean_, local_mean_, variance_, samples_, histogram_, smooth_, greys_;
};

/// Takes turns, so that both see the same machine. False if the images differ.
bool compare(int side) {
  constexpr int kCycle = FluoroLoop::kFrames;
  constexpr double kBudgetMs = 1000;
  const FluoroLoop loop(side);
  const auto stream = Stream::open(Device{});
  FluoroRun tactus(*stream, loop, configured_protocol("fluoro", {}));
  const auto window = std::get<std::vector<double>>(tactus.findings().at("window"));
  double tactus_ms = INFINITY;
  double opencv_ms = INFINITY;
  double difference = 0;
  for (const int strip_rows : {8, 16, 32, 128}) {
    OpenCvChain opencv(loop, strip_rows, window[0], window[1]);
    opencv_ms = std::min(opencv_ms, time_each(kBudgetMs, kCycle, [&](int index) {
                                      opencv.run(loop.images[index % kCycle]);
                                    }).median_ms);
    tactus_ms = std::min(tactus_ms,
                         time_each(kBudgetMs, kCycle, [&](int index) { tactus.from_slot(index); }).median_ms);
    const std::span<const std::uint16_t> greys = tactus.from_slot(0).image.greys;
    const cv::Mat ours = cv::Mat(std::vector(greys.begin(), greys.end()), true).reshape(1, side);
    difference = cv::norm(opencv.run(loop.images[0]), ours, cv::NORM_L1) / side / side / UINT16_MAX;
  }
  fmt::print(
      "{0} x {0}: OpenCV {1:.2f} ms, Tactus {2:.2f} ms, {3:.2f} times as fast; greys differ by {4:.2f}% on "
      "average\n",
      side, opencv_ms, tactus_ms, opencv_ms / tactus_ms, 100 * difference);
  return difference < 0.02;
}

}  // namespace
}  // namespace tactus::tools

int main() {
  try {
    fmt::print("OpenCV {} with {} threads; Tactus on {}\n", CV_VERSION, cv::getNumThreads(),
               describe(tactus::Device{}));
    return tactus::tools::compare(1024) && tactus::tools::compare(3072) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
