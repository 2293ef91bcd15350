// Grids one sample of k-space, which gives a plane wave.
#include <complex>
#include <iostream>
#include <numbers>

#include "kernels/buffer.hpp"
#include "kernels/mri/adjoint_nufft.hpp"

namespace {

using namespace tactus;

constexpr int kSize = 64;
constexpr GridPoint kPoint{7.25F, -3.5F};  // in half cycles per field of view

double largest_error() {
  const auto stream = Stream::open(select_devices("").front());
  const auto nufft = AdjointNufft::create(*stream, {.size = kSize, .channels = 1, .most_samples = 1});
  const Buffer<GridPoint> points(*stream, std::vector{kPoint});
  const Buffer<Complex> values(*stream, std::vector{Complex{1, 0}});
  const Buffer<Complex> image(*stream, kSize * kSize);
  nufft->apply({points.data(), values.data(), 1}, image.data());

  const std::vector<Complex> pixels = download(*stream, image);
  double error = 0;
  for (int y = -kSize / 2; y < kSize / 2; ++y) {
    for (int x = -kSize / 2; x < kSize / 2; ++x) {
      const auto [re, im] = pixels[(y + kSize / 2) * kSize + x + kSize / 2];
      const auto wave = std::polar(1.0, std::numbers::pi * (kPoint.x * x + kPoint.y * y) / kSize);
      error = std::max(error, std::abs(std::complex<double>(re, im) - wave));
    }
  }
  return error;
}

}  // namespace

int main() {
  try {
    const double error = largest_error();
    std::cout << "the largest error is " << error << '\n';
    return error < 0.01 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
