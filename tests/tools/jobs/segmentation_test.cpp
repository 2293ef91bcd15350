// The random walker's hard cases, and as a scheduled job. Its probabilities are tested in tools/selftest.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "recon/analysis/seeded_phantom.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"
#include "tools/jobs/segment/segment.hpp"

namespace tactus::tools {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using walker::SeededPhantom;
using walker::segment;

using Segmentation = OnEachDevice;
TACTUS_ON_EACH_DEVICE(Segmentation);

TEST_P(Segmentation, AJobFindsANoisyBodyInItsStatedMemoryAndFewIterations) {
  SeededPhantom phantom({49, 44, 37});
  sched::Scheduler scheduler({stream().device()});  // which fails a job that takes more memory than it states
  for (const double thickness_mm : {1, 6}) {
    phantom.image.grid.steps[2].z = thickness_mm;
    const walker::Result result = segment_image(scheduler, {phantom.image, phantom.seeds}, {});
    EXPECT_LT(phantom.wrong_share(result.labels.values), 0.01) << thickness_mm;
    EXPECT_LT(result.iterations, 200) << thickness_mm;
  }
}

TEST_P(Segmentation, TheScaleOfTheValuesDoesNotMatter) {
  for (const float scale : {1e-30F, -1e30F}) {
    SeededPhantom phantom({40, 40, 1});
    for (float& value : phantom.image.values) value *= scale;
    EXPECT_LT(phantom.wrong_share(segment(stream(), {phantom.image, phantom.seeds}).labels.values), 0.002)
        << scale;
  }
}

TEST_P(Segmentation, AnIslandWithoutSeedsGoesByTheLengthsOfItsCoasts) {
  Volume image{{{64, 64, 1}, {}, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}}, {}};
  Volume seeds = image;
  for (int voxel = 0; voxel < 64 * 64; ++voxel) {
    const int x = voxel % 64;
    const int y = voxel / 64;
    const float side = x < 32 ? 1 : 2;
    image.values.push_back(x >= 27 && x < 47 && y >= 21 && y < 31 ? 5 : side);
    seeds.values.push_back(x == 0 || x == 63 ? side : 0);
  }
  const walker::Result result = segment(stream(), {image, seeds}, {.beta = 10, .keeps_probabilities = true});
  EXPECT_NEAR(result.probabilities[1][25 * 64 + 28], (15 + 10 + 15) / 60.0, 0.002);
}

TEST_P(Segmentation, ALooseToleranceIsTightenedUntilTheProbabilitiesAddUp) {
  const SeededPhantom phantom({40, 40, 1});
  double share = 0;
  const auto follow = [&](double now) {
    EXPECT_THAT(now, AllOf(testing::Ge(share), testing::Le(1)));
    share = now;
  };
  const walker::Result result = segment(stream(), {phantom.image, phantom.seeds}, {.tolerance = 0.1}, follow);
  EXPECT_LT(phantom.wrong_share(result.labels.values), 0.002);
  EXPECT_LT(result.residual, 1e-4);
  EXPECT_GT(share, 0.9);
}

TEST_P(Segmentation, NoConvergenceIsAnError) {
  const SeededPhantom phantom({40, 40, 1});
  const auto failure = [&](const walker::Options& options) {
    return error_message([&] { segment(stream(), {phantom.image, phantom.seeds}, options); });
  };
  EXPECT_THAT(failure({.most_iterations = 3}), HasSubstr("label 1 did not converge: after 3 iterations"));
  // Tightened twice, this is still 0.1.
  EXPECT_THAT(failure({.tolerance = 1e5}), HasSubstr("do not add up to 1"));
}

TEST_P(Segmentation, AFlatImageGoesByDistanceAndSeedsMayBeWalledIn) {
  const Volume image{{{7, 1, 1}, {}, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}}, std::vector<float>(7, 3)};
  const auto labels_from = [&](const std::vector<float>& seeds) {
    return segment(stream(), {image, {image.grid, seeds}}).labels.values;
  };
  EXPECT_THAT(labels_from({9, 4, 0, 0, 0, 0, 6}), ElementsAre(9, 4, 4, 4, 6, 6, 6));
  EXPECT_THAT(labels_from({1, 2, 1, 2, 1, 2, 1}), ElementsAre(1, 2, 1, 2, 1, 2, 1));
}

}  // namespace
}  // namespace tactus::tools
