// Speckle diffusion is checked against the paper's formulas, and the heart's wall against the phantom.
#include "recon/analysis/speckle_diffusion.hpp"
#include "recon/analysis/wall_search.hpp"
#include "recon/analysis/wall_tracker.hpp"
#include "recon/mri/phantom/heart_phantom.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/exact_image.hpp"

namespace tactus::tools {
namespace {

constexpr Extent kWallImage{45, 31};
constexpr int kNeighbours[][2] = {{-1, 0}, {1, 0}, {0, -1}, {0, 1}};

double exact_variation(const ExactImage& image, int x, int y) {
  double gradient2 = 0;
  double laplacian = 0;
  for (const auto& [dx, dy] : kNeighbours) {
    const double slope = image(x + dx, y + dy) / image(x, y) - 1;
    gradient2 += slope * slope;
    laplacian += slope;
  }
  return (gradient2 / 2 - laplacian * laplacian / 16) / std::pow(1 + laplacian / 4, 2);
}

double exact_speckle(const ExactImage& image) {
  double weights = 0;
  double logarithms = 0;
  for (int y = 0; y < kWallImage.height; y += 3) {
    for (int x = 0; x < kWallImage.width; x += 3) {
      weights += image(x, y);
      logarithms += image(x, y) * std::log(std::min(exact_variation(image, x, y), 4.0));
    }
  }
  return std::sqrt(std::exp(logarithms / weights) / 2);
}

ExactImage exact_step(const ExactImage& image, double speckle, double time_step) {
  const double q02 = speckle * speckle;
  const ExactImage conductance(kWallImage, [&](int x, int y) {
    return std::min(1.0, 1 / (1 + (exact_variation(image, x, y) - q02) / (q02 * (1 + q02))));
  });
  const auto diffused = [&](int x, int y) {
    double divergence = 0;
    for (const auto& [dx, dy] : kNeighbours) {
      divergence +=
          (conductance(x, y) + conductance(x + dx, y + dy)) / 2 * (image(x + dx, y + dy) - image(x, y));
    }
    return image(x, y) + time_step / 4 * divergence;
  };
  return {kWallImage, diffused};
}

double speckle_diffusion(Stream& stream, const analysis::DiffusionOptions& options) {
  Random random;
  ExactImage image(kWallImage, [&](int x, int y) { return (x > y ? 5.0F : 1.0F) * random.real(0.6F, 1.4F); });
  const Mirrored<float> input(stream, image.floats());
  analysis::SpeckleDiffusion diffusion(stream, {input.device(), kWallImage}, options);
  diffusion.run();

  constexpr double kTimeStep = 0.5;
  const double speckle = options.speckle ? *options.speckle : exact_speckle(image);
  for (int step = 0; step < options.steps; ++step)
    image = exact_step(image, speckle * std::exp(-step * kTimeStep / 24), kTimeStep);
  return image.deviation_of(download(stream, diffusion.image().data, kWallImage.area()));
}

/// Returns the worst error of the cavity's area, as that goes from the widest to the narrowest and back.
double heart_wall(Stream& stream) {
  constexpr mri::PhantomOptions kHeart{.matrix = 128, .coils = 4, .frames_per_beat = 12};
  constexpr Extent kImage{kHeart.matrix, kHeart.matrix};
  const mri::HeartPhantom phantom(kHeart);
  const Buffer<float> pixels(stream, kImage.area());
  const analysis::WallImage image{kImage, pixels.data(), 1};
  analysis::WallSearch search(stream, image, {});
  analysis::WallTracker tracker(stream, image, search.ellipses());
  double error = 0;
  for (int frame = 0; frame < kHeart.frames_per_beat; ++frame) {
    const std::vector<float> truth = phantom.true_image(frame);
    stream.copy(pixels.data(), truth.data(), pixels.bytes());
    search.run();
    tracker.run();
    const double area_px2 = phantom.true_landmarks(frame).cavity_area * kImage.area();
    error = worse(error, std::abs(download(stream, tracker.track(), 1)[0].area_px2[0] / area_px2 - 1));
  }
  return error;
}

}  // namespace

SelftestCases wall_cases() {
  return {{"speckle diffusion", 2e-6, speckle_diffusion, {.steps = 5, .speckle = 0.25F}},
          {"speckle diffusion, with measured speckle", 1e-5, speckle_diffusion, {.steps = 2}},
          {"heart wall", 5e-2, heart_wall}};
}

}  // namespace tactus::tools
