// Cases for the X-ray filters, as their stages run them.
#include <fmt/format.h>

#include "tools/selftest/cases.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

using Sizes = std::span<const Extent>;

/// These are smaller than any filter, within one tile, and across the tiles of both back ends.
constexpr Extent kSizes[] = {{1, 1}, {3, 2}, {37, 29}, {531, 67}};
constexpr Extent kAcrossFftTiles[] = {{233, 467}};

/// Runs one filter on random images. reference(image, x, y) is what it has to give.
double filter_error(Stream& stream, Assignments settings, const auto& reference, Sizes sizes = kSizes) {
  settings.insert(settings.begin(), {{"average_frames", "1"}, {"smoothing_sigmas", "0"}});
  double error = 0;
  for (const Extent matrix : sizes) {
    const ExactImage image(matrix, Random().reals(matrix.area()));
    const ExactImage expected(matrix, [&](int x, int y) { return reference(image, x, y); });
    error = worse(error, expected.deviation_of(XrayRun(stream, matrix, "xray-denoise", settings).add(image)));
  }
  return error;
}

/// Makes the reference for a convolution with that kernel.
auto convolution_with(const ExactImage& kernel) {
  return [kernel, size = kernel.matrix()](const ExactImage& image, int x, int y) {
    return sum_over(size, [&](int column, int row) {
      return kernel(column, row) * image(x + size.width / 2 - column, y + size.height / 2 - row);
    });
  };
}

auto blur_by(double sigma_px, int reach) {
  const auto bell = [&](int tap) { return std::exp(-std::pow((tap - reach) / sigma_px, 2) / 2); };
  const int side = 2 * reach + 1;
  const double sum = sum_over(side, bell);
  return convolution_with({{side, side}, [&](int x, int y) { return bell(x) * bell(y) / sum / sum; }});
}

std::string listed(const std::vector<float>& numbers) { return fmt::format("{}", fmt::join(numbers, ",")); }

double separable_convolution(Stream& stream, Extent size) {
  Random random;
  const std::vector<float> row = random.reals(size.width);
  const std::vector<float> column = random.reals(size.height);
  return filter_error(stream, {{"row_kernel", listed(row)}, {"column_kernel", listed(column)}},
                      convolution_with({size, [&](int x, int y) { return 1.0 * row[x] * column[y]; }}));
}

double general_convolution(Stream& stream, Extent size, Sizes sizes) {
  const std::vector<float> weights = Random().reals(size.area());
  return filter_error(stream, {{"kernel", listed(weights)}, {"kernel_width", std::to_string(size.width)}},
                      convolution_with({size, weights}), sizes);
}

double gaussian_blur(Stream& stream) { return filter_error(stream, {{"blur_px", "1.5"}}, blur_by(1.5, 5)); }

double median(Stream& stream, int side) {
  return filter_error(stream, {{"median_px", std::to_string(side)}}, [&](const auto& image, int x, int y) {
    const auto neighbour = [&](int i) { return image(x + i % side - side / 2, y + i / side - side / 2); };
    std::vector<double> square = tabulate(side * side, neighbour);
    std::ranges::sort(square);
    return square[square.size() / 2];
  });
}

/// Edge enhancement, which can share the pass of the greys.
double enhancement(Stream& stream, double sigma_px, bool fuses) {
  constexpr double kAmount = 2;
  const Assignments settings{{"average_frames", "1"},
                             {"smoothing_sigmas", "0"},
                             {"enhancement", std::to_string(kAmount)},
                             {"enhancement_px", std::to_string(sigma_px)},
                             {"window", "0.3,0.7"},
                             {"fuse", fuses ? "true" : "false"}};
  const auto blur = blur_by(sigma_px, sigma_px <= 1.25 ? 2 : std::ceil(3 * sigma_px));
  double error = 0;
  for (const Extent matrix : std::span(kSizes).subspan(1)) {
    Random random;
    const ExactImage stripes(matrix, [&](int x, int y) -> float {
      return ((x + 2 * y) % 17 < 3 ? 0.44 : 0.5) + 0.02 * random.real();
    });
    const ExactImage greys(matrix, [&](int x, int y) {
      const double enhanced = stripes(x, y) + kAmount * (stripes(x, y) - blur(stripes, x, y));
      return std::log(std::clamp(enhanced, 0.3, 0.7) / 0.3) / std::log(0.7 / 0.3);
    });
    error = worse(error, greys.deviation_of(XrayRun(stream, matrix, "fluoro", settings).add(stripes)));
  }
  return error;
}

}  // namespace

SelftestCases filter_cases() {
  return {{"separable convolution 7 x 3", 2e-6, separable_convolution, {7, 3}},
          {"separable convolution 1 x 15", 2e-6, separable_convolution, {1, 15}},
          {"separable convolution 31 x 31", 2e-6, separable_convolution, {31, 31}},
          {"general convolution 5 x 3", 5e-6, general_convolution, {5, 3}, kSizes},
          {"general convolution 9 x 9", 5e-6, general_convolution, {9, 9}, kSizes},
          {"general convolution 31 x 31", 5e-6, general_convolution, {31, 31}, kSizes},
          {"general convolution across FFT tiles", 2e-6, general_convolution, {3, 31}, kAcrossFftTiles},
          {"Gaussian blur", 2e-6, gaussian_blur},
          {"median 3 x 3", 0, median, 3},
          {"median 5 x 5", 0, median, 5},
          {"fused enhancement", 3e-4, enhancement, 1.25, true},
          {"unfused enhancement", 3e-4, enhancement, 1, false},
          {"wide enhancement", 3e-4, enhancement, 2, true}};
}

}  // namespace tactus::tools
