// The random walker's hard cases, and as a scheduled job. Its probabilities are tested in tools/selftest.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "protocols/segmentation_job.hpp"
#include "recon/analysis/seeded_phantom.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"

namespace tactus::protocols {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using walker::Problem;
using walker::SeededPhantom;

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

/// Two halves with a seed each, and in each half an island without one.
struct Islands {
  Islands() {
    for (int voxel = 0; voxel < 64 * 64; ++voxel) {
      truth.push_back(voxel % 64 < 32 ? 1 : 2);
      image.values.push_back(std::hypot(voxel % 32 - 15, voxel / 64 - 30) < 7 ? 5 : truth.back());
      seeds.values.push_back(voxel == 0 || voxel == 63 ? truth.back() : 0);
    }
  }

  Volume image{{{64, 64, 1}, {}, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}}, {}};
  Volume seeds = image;
  std::vector<float> truth;
};

TEST_P(Segmentation, ALooseToleranceIsTightenedUntilIslandsHaveTheLabelAroundThem) {
  const Islands islands;
  double share = 0;
  const walker::Result result =
      segment(stream(), {islands.image, islands.seeds}, {.beta = 10, .tolerance = 1e-3}, [&](double now) {
        EXPECT_THAT(now, AllOf(testing::Ge(share), testing::Le(1)));
        share = now;
      });
  EXPECT_EQ(result.labels.values, islands.truth);
  EXPECT_LT(result.residual, 1e-6);
  EXPECT_GT(share, 0.9);
}

TEST_P(Segmentation, NoConvergenceIsAnError) {
  const Islands islands;
  const auto failure = [&](const walker::Options& options) {
    return error_message([&] { segment(stream(), {islands.image, islands.seeds}, options); });
  };
  EXPECT_THAT(failure({.most_iterations = 3}), HasSubstr("label 1 did not converge: after 3 iterations"));
  EXPECT_THAT(failure({.beta = 10, .least_weight = 1e-12, .tolerance = 0.1}),
              HasSubstr("do not add up to 1"));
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
}  // namespace tactus::protocols
