// The coils' sensitivities as an output.
#include "kernels/map.hpp"
#include "kernels/mri/coil_map_kernels.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

/// The matrix wraps around both edges of the grid, and the grid's pixel 0 has no signal.
double normalized_coils(Stream& stream, int coils) {
  constexpr Extent kGrid{14, 10};
  constexpr Extent kMatrix{9, 6};
  constexpr int kCentreX = 1;
  constexpr int kCentreY = 9;
  Random random;
  const Mirrored images(stream, tabulate(coils * kGrid.area(), [&](int i) {
                          return i % kGrid.area() == 0 ? Complex{} : Complex{random.real(), random.real()};
                        }));
  const Mirrored combined(stream, random.complexes(kMatrix.area()));
  const auto maps = poisoned<Complex>(stream, coils * kMatrix.area());
  map(stream, kMatrix,
      NormalizeCoils{
          {images.device(), coils, kGrid, kCentreX, kCentreY}, kMatrix, combined.device(), maps.data()});

  return deviation(download(stream, maps), [&](int i) {
    const int own = i / kMatrix.area();
    const int pixel = i % kMatrix.area();
    const int x = (pixel % kMatrix.width - 4 + kCentreX + kGrid.width) % kGrid.width;
    const int y = (pixel / kMatrix.width - 3 + kCentreY) % kGrid.height;
    const auto image = [&](int coil) { return images[(coil * kGrid.height + y) * kGrid.width + x]; };
    const double length = std::sqrt(sum_over(coils, [&](int coil) { return std::norm(image(coil)); }));
    return length > 0 ? image(own) / std::polar(length, std::arg(combined[pixel])) : Exact(own == 0 ? 1 : 0);
  });
}

}  // namespace

SelftestCases coil_map_cases() {
  return {{"coil maps of 1 coil", 1e-6, normalized_coils, 1},
          {"coil maps of 13 coils", 1e-6, normalized_coils, 13}};
}

}  // namespace tactus::tools
