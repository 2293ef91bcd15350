// Labels over their image: regions tinted, outlines in full colour, and seeds paler.
#include <algorithm>
#include <cmath>

#include "io/formats/picture/png_encoder.hpp"
#include "kernels/math/pixel_math.hpp"
#include "recon/xray/quantile.hpp"
#include "tools/jobs/segment/segment.hpp"

namespace tactus::tools {
namespace {

using Tint = std::array<float, 3>;
using Voxel = std::array<int, 3>;

/// The colour-blind can tell these colours of Okabe and Ito apart.
constexpr std::array<Tint, 7> kColours{{{0, 114, 178},
                                        {230, 159, 0},
                                        {0, 158, 115},
                                        {204, 121, 167},
                                        {240, 228, 66},
                                        {213, 94, 0},
                                        {86, 180, 233}}};

/// Finds the seed of `label` that comes halfway through its seeds.
Voxel middle_seed(const walker::Problem& problem, float label) {
  const std::vector<float>& seeds = problem.seeds().values;
  auto seed = std::ranges::find(seeds, label);
  for (auto skipped = std::ranges::count(seeds, label) / 2; skipped > 0; --skipped)
    seed = std::find(seed + 1, seeds.end(), label);
  const int index = static_cast<int>(seed - seeds.begin());
  const auto& [width, height, depth] = problem.image().grid.size;
  return {index % width, index / width % height, index / width / height};
}

/// The voxel under each pixel of a picture, or −1.
struct Layout {
  Extent size{0, 0};
  std::vector<int> voxels;
};

Layout lay_out(const VoxelGrid& grid, const Voxel& centre) {
  constexpr int kGap = 8;
  const bool is_flat = grid.size[2] == 1;
  std::array<double, 3> box_mm{};
  for (int axis = 0; axis < (is_flat ? 2 : 3); ++axis)
    box_mm[axis] = grid.size[axis] * length(grid.steps[axis]);
  const double pixels_per_mm =
      std::clamp(std::ranges::max(grid.size), 384, is_flat ? 2048 : 768) / std::ranges::max(box_mm);
  const auto pixels = [&](int axis) {
    return std::max(1, static_cast<int>(std::lround(box_mm[axis] * pixels_per_mm)));
  };

  std::vector<std::array<int, 2>> planes{{0, 1}, {0, 2}, {1, 2}};
  if (is_flat) planes.resize(1);
  Layout layout{{-kGap, 0}, {}};
  for (const auto& [across, down] : planes)
    layout.size = {layout.size.width + kGap + pixels(across), std::max(layout.size.height, pixels(down))};
  layout.voxels.assign(layout.size.area(), -1);
  for (int left = 0; const auto& [across, down] : planes) {
    const int top = (layout.size.height - pixels(down)) / 2;
    for (int y = 0; y < pixels(down); ++y) {
      for (int x = 0; x < pixels(across); ++x) {
        Voxel at = centre;
        at[across] = static_cast<int>((x + 0.5) * grid.size[across] / pixels(across));
        at[down] = static_cast<int>((y + 0.5) * grid.size[down] / pixels(down));
        if (down == 2) at[2] = grid.size[2] - 1 - at[2];  // the head is up
        layout.voxels[(top + y) * layout.size.width + left + x] =
            (at[2] * grid.size[1] + at[1]) * grid.size[0] + at[0];
      }
    }
    left += pixels(across) + kGap;
  }
  return layout;
}

bool is_on_outline(const Layout& layout, const Volume& labels, int pixel) {
  const int width = layout.size.width;
  const auto differs = [&](int other) {
    return other >= 0 && other < layout.size.area() && layout.voxels[other] >= 0 &&
           labels.values[layout.voxels[other]] != labels.values[layout.voxels[pixel]];
  };
  return (pixel % width > 0 && differs(pixel - 1)) || (pixel % width + 1 < width && differs(pixel + 1)) ||
         differs(pixel - width) || differs(pixel + width);
}

}  // namespace

std::string labels_png(const walker::Problem& problem, const Volume& labels, int shown) {
  const Layout layout = lay_out(labels.grid, middle_seed(problem, shown));
  const std::vector<float>& values = problem.image().values;
  const float black = xray::sampled_quantile(values, 0.01);
  const float range = xray::sampled_quantile(values, 0.998) - black;
  const std::vector<int>& known = problem.labels();
  std::vector<std::uint8_t> rgb(3 * layout.voxels.size());
  for (int pixel = 0; pixel < layout.size.area(); ++pixel) {
    const int voxel = layout.voxels[pixel];
    if (voxel < 0) continue;
    const bool is_seed = problem.seeds().values[voxel] != 0;
    const float grey = is_seed ? 255 : 255 * clamped((values[voxel] - black) / range, 0.0F, 1.0F);
    const float opacity = is_seed ? 0.6F : is_on_outline(layout, labels, pixel) ? 1 : 0.25F;
    const auto rank = std::ranges::lower_bound(known, static_cast<int>(labels.values[voxel])) - known.begin();
    for (int channel = 0; channel < 3; ++channel)
      rgb[3 * pixel + channel] =
          static_cast<std::uint8_t>(std::lerp(grey, kColours[rank % kColours.size()][channel], opacity));
  }
  return io::encode_rgb_png("the labels", layout.size, rgb);
}

}  // namespace tactus::tools
