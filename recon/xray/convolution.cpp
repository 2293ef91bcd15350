#include "recon/xray/convolution.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "kernels/buffer.hpp"
#include "kernels/image/render.hpp"
#include "kernels/map.hpp"
#include "kernels/xray/convolution_kernels.hpp"

namespace tactus::xray {
namespace {

/// Calls place(dx, dy, weight), where the weight takes a pixel that far.
template <class Place>
void for_each_weight(ArrayView<const float> weights, const Place& place) {
  const Extent size = weights.matrix;
  for (int i = 0; i < size.area(); ++i)
    place(i % size.width - size.width / 2, i / size.width - size.height / 2, weights.data[i]);
}

template <int ReachX, int ReachY>
WeightedSum<ReachX, ReachY> weighted_sum(ArrayView<const float> weights) {
  WeightedSum<ReachX, ReachY> filter{};
  for_each_weight(weights,
                  [&](int dx, int dy, float weight) { filter.weights[ReachY - dy][ReachX - dx] = weight; });
  return filter;
}

template <class... Filters>
Convolution plan_direct(Stream& stream, const ConvolutionImages& images, const Filters&... filters) {
  const auto filtered = (Plane{images.input, images.matrix.width} | ... | filters);
  return [=, &stream] {
    render(stream, images.matrix, filtered, StorePixel{images.output, images.matrix.width});
  };
}

class FftConvolution {
 public:
  FftConvolution(Stream& stream, const ConvolutionImages& images, ArrayView<const float> weights)
      : stream_(stream),
        images_(images),
        tiles_{images.matrix},
        pairs_(stream, tiles_.pairs() * kTileArea),
        fft_(stream.plan_fft(kSide, kSide, tiles_.pairs())) {
    std::vector<Complex> kernel(kTileArea);
    for_each_weight(weights, [&](int dx, int dy, float weight) {
      kernel[wrap(dy, kSide) * kSide + wrap(dx, kSide)].re = weight / kTileArea;
    });
    spectrum_ = Buffer<Complex>(stream, kernel);
    stream.copy(pairs_.data(), spectrum_.data(), spectrum_.bytes());
    fft_->transform(pairs_.data(), FftSign::kForward);
    stream.copy(spectrum_.data(), pairs_.data(), spectrum_.bytes());
  }

  void run() const {
    const int width = images_.matrix.width;
    map(stream_, {kSide, kSide * tiles_.pairs()}, GatherTiles{tiles_, {images_.input, width}, pairs_.data()});
    fft_->transform(pairs_.data(), FftSign::kForward);
    map(stream_, {kTileArea, tiles_.pairs()}, MultiplyTiles{spectrum_.data(), pairs_.data()});
    fft_->transform(pairs_.data(), FftSign::kInverse);
    map(stream_, images_.matrix, ScatterTiles{tiles_, pairs_.data(), {images_.output, width}});
  }

 private:
  static constexpr int kSide = FftTiles::kSide;
  static constexpr int kTileArea = kSide * kSide;
  static_assert(2 * FftTiles::kMargin + 1 >= kMostKernelSide);

  Stream& stream_;
  ConvolutionImages images_;
  FftTiles tiles_;
  Buffer<Complex> pairs_;
  Buffer<Complex> spectrum_;
  std::unique_ptr<Fft> fft_;
};

}  // namespace

Convolution plan_separable(Stream& stream, const ConvolutionImages& images,
                           const std::vector<float>& along_rows, const std::vector<float>& along_columns) {
  const int width = along_rows.size();
  const int height = along_columns.size();
  const auto plan = [&]<int Reach>(std::integral_constant<int, Reach>) {
    return plan_direct(stream, images, weighted_sum<Reach, 0>({along_rows.data(), {width, 1}}),
                       weighted_sum<0, Reach>({along_columns.data(), {1, height}}));
  };
  const int reach = std::max(width, height) / 2;
  if (reach <= 3) return plan(std::integral_constant<int, 3>());
  return reach <= 7 ? plan(std::integral_constant<int, 7>()) : plan(std::integral_constant<int, 15>());
}

Convolution plan_general(Stream& stream, const ConvolutionImages& images, ArrayView<const float> weights) {
  const int reach = std::max(weights.matrix.width, weights.matrix.height) / 2;
  if (reach <= 2) return plan_direct(stream, images, weighted_sum<2, 2>(weights));
  if (reach <= 4) return plan_direct(stream, images, weighted_sum<4, 4>(weights));
  return [fft = std::make_shared<FftConvolution>(stream, images, weights)] { fft->run(); };
}

std::vector<float> gaussian(float sigma_px, int reach) {
  std::vector<float> weights;
  for (int x = -reach; x <= reach; ++x) weights.push_back(std::exp(-0.5F * squared(x / sigma_px)));
  const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
  for (float& weight : weights) weight /= sum;
  return weights;
}

std::vector<float> gaussian(float sigma_px) {
  return gaussian(sigma_px, std::min(static_cast<int>(std::ceil(3 * sigma_px)), kMostKernelSide / 2));
}

}  // namespace tactus::xray
