#include "recon/xray/noise/noise_meter.hpp"

#include "kernels/image/histogram.hpp"
#include "kernels/map.hpp"

namespace tactus::xray {

NoiseMeter::NoiseMeter(Stream& stream, Extent matrix, NoiseModel noise)
    : stream_(stream),
      matrix_(matrix),
      noise_(noise),
      spectrum_(stream, std::vector{NoiseSpectrum{}}),
      histogram_(stream, 1) {
  constexpr int kBlocksPerSide = 24;
  const Extent places{matrix.width - dct::kSide + 1, matrix.height - dct::kSide + 1};
  if (places.width > 0 && places.height > 0) corners_ = SampleGrid::over(places, kBlocksPerSide);
  bins_ = Buffer<int>(stream, corners_.count() * dct::kArea);
}

void NoiseMeter::measure(Plane image, Plane change, const int* has_change, const int* is_repeat) const {
  map(stream_, corners_.count(),
      BinCosines{{}, image, change, has_change, corners_, noise_, spectrum_.data(), bins_.data()});
  histogram(stream_, static_cast<int>(bins_.size()),
            MeasureSpectrum{{}, bins_.data(), is_repeat, noise_, spectrum_.data()}, histogram_.data());
}

std::vector<int> NoiseMeter::samples() const {
  std::vector<int> pixels;
  for (int block = 0; block < corners_.count(); ++block) {
    dct::each_place([&](int row, int column) {
      pixels.push_back((corners_.y_of(block) + row) * matrix_.width + corners_.x_of(block) + column);
    });
  }
  return pixels;
}

}  // namespace tactus::xray
