// What the host concludes from a first frame: grid, weights, overhang and completeness.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "recon/mri/cartesian_fft.hpp"
#include "recon/mri/image_grid.hpp"
#include "recon/mri/overhang.hpp"
#include "recon/mri/phantom/heart_phantom.hpp"
#include "recon/mri/ring_weights.hpp"
#include "support/error_message.hpp"

namespace tactus::mri {
namespace {

TEST(ImageGrid, PadsToATunedSizeAndBeyondThoseToAFastOne) {
  EXPECT_EQ(ImageGrid::around({192, 144}).size, 192);
  EXPECT_EQ(ImageGrid::around({63, 63}).size, 64);
  EXPECT_EQ(ImageGrid::around({144, 288}).size, 320);
  EXPECT_EQ(ImageGrid::around({513, 513}).size, 540);
  const ImageGrid wide = ImageGrid::around({192, 192}, 1.5F, 1);
  EXPECT_EQ(wide.support.width, 288);
  EXPECT_EQ(wide.support.height, 192);
  EXPECT_THAT(error_message([] {
                ImageGrid::around({2048, 2048}, 1.5F, 1.5F);
              }),
              testing::HasSubstr("3072 pixels"));
}

TEST(RingWeights, AreTheRadialRampUpToWhereSpokesPart) {
  constexpr int kSpokes = 40;
  constexpr double kStep = 0.5;
  const std::vector<float> weights =
      ring_weights(HeartPhantom({.matrix = 64, .coils = 1, .spokes = kSpokes}).radial_frame(0), {64, 64});
  for (int ring = 1; ring < std::ssize(weights); ++ring) {
    const double area_of_a_sample = kStep * std::numbers::pi * ring / kSpokes;
    EXPECT_NEAR(weights[ring], std::min(area_of_a_sample, kStep), 1e-3) << "ring " << ring;
  }
}

/// Of a uniform ellipse, seen by `coils` alike, with 5% noise. Lengths are in fields of view.
Kspace spokes_of_ellipse(KPoint centre, KPoint radii, int spokes, int coils) {
  constexpr int kLength = 192;
  Kspace frame{coils, kLength, {}, {}};
  std::vector<Complex> values;
  double energy = 0;
  for (int i = 0; i < spokes * kLength; ++i) {
    const int spoke = i / kLength;
    const Complex k = phasor((spoke + 0.4F) / spokes) * (0.5F * (i % kLength) - 0.25F * kLength);
    const double radius = 2 * std::numbers::pi * std::hypot(k.re * radii.x, k.im * radii.y) + 1e-9;
    frame.trajectory.push_back({k.re, k.im});
    values.push_back(phasor(-k.re * centre.x - k.im * centre.y) * static_cast<float>(j1(radius) / radius));
    energy += norm(values.back());
  }
  std::mt19937 random(1);
  std::normal_distribution<float> noise(0, 0.05 * std::sqrt(energy / values.size() / 2));
  for (int i = 0; i < coils * frame.samples(); ++i)
    frame.data.push_back(values[i / (coils * kLength) * kLength + i % kLength] +
                         Complex{noise(random), noise(random)});
  return frame;
}

TEST(Overhang, IsMeasuredAlongEachAxis) {
  using testing::ElementsAre;
  const auto about = [](float extent) { return testing::FloatNear(extent, 0.05F); };
  for (const int coils : {1, 8}) {
    EXPECT_THAT(body_extent(spokes_of_ellipse({0, 0}, {0.46F, 0.46F}, 13, coils)), ElementsAre(1, 1));
    EXPECT_THAT(body_extent(spokes_of_ellipse({0, 0}, {0.54F, 0.3F}, 13, coils)),
                ElementsAre(about(1.08F), 1));
    EXPECT_THAT(body_extent(spokes_of_ellipse({0, 0}, {0.3F, 0.56F}, 24, coils)),
                ElementsAre(1, about(1.12F)));
    EXPECT_THAT(body_extent(spokes_of_ellipse({0.1F, -0.4F}, {0.3F, 0.3F}, 7, coils)),
                ElementsAre(1, about(1.4F)));
  }
}

TEST(Overhang, WidensOnlyThatAxisAndNeverNarrows) {
  const ImageGrid wide =
      widened_for_body(ImageGrid::around({96, 96}), spokes_of_ellipse({0, 0}, {0.56F, 0.3F}, 13, 4));
  EXPECT_EQ(wide.support, (Extent{128, 96}));
  EXPECT_EQ(widened_for_body(wide, spokes_of_ellipse({0, 0}, {0.3F, 0.3F}, 13, 4)).support, wide.support);
}

TEST(FullSampling, AllowsPartialFourierButNoGap) {
  const auto lines = [](std::initializer_list<float> positions) {
    Kspace frame{1, 2, {}, {}};
    for (const float y : positions) {
      frame.trajectory.push_back({NAN, NAN});
      frame.trajectory.push_back({0, y});
    }
    return frame;
  };
  EXPECT_TRUE(is_fully_sampled(lines({0.5F, -0.5F, 0, 1, 1.5F}), 0.5F));
  EXPECT_FALSE(is_fully_sampled(lines({-1, 0, 0.5F, 1}), 0.5F));
}

}  // namespace
}  // namespace tactus::mri
