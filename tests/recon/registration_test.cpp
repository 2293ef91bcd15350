#include "recon/registration/registration.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <numbers>
#include <random>

#include "kernels/runtime/revoker.hpp"
#include "recon/registration/pose_tracker.hpp"
#include "recon/registration/simulated_registration.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"

namespace tactus::registration {
namespace {

using testing::HasSubstr;

constexpr double kRadiansPerDegree = std::numbers::pi / 180;
constexpr Extent kMatrix{56, 48};

SimulationOptions small_scene() { return {.voxels_per_side = 48, .matrix = kMatrix}; }

class Registration : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (!IsSkipped()) problem = scene.problem(stream());
  }

  Result run(Options options = {}) {
    options.reach = Reach::kLocal;
    return register_volume(stream(), problem, options);
  }
  Result search() { return register_volume(stream(), problem, {.candidates = 2}); }
  void expose(const SimulationOptions& options) {
    scene.expose(options);
    problem.views = scene.views;
  }
  std::string failure() {
    return error_message([&] { run(); });
  }

  SimulatedRegistration scene{small_scene()};
  Problem problem;
};
TACTUS_ON_EACH_DEVICE(Registration);

TEST_P(Registration, CapturesStartsUpTo20MillimetresAnd10DegreesOffOnEachAxis) {
  std::mt19937 random(7);
  const auto within = [&](double limit) {
    std::uniform_real_distribution<double> value(-limit, limit);
    return Vec3<double>{value(random), value(random), value(random)};
  };
  for (int trial = 0; trial < 6; ++trial) {
    const Vec3<double> turn = within(10 * kRadiansPerDegree);
    problem.start = compose(rigid_motion(turn, within(20)), scene.truth);
    const Result result =
        run({.measure = trial % 2 == 0 ? Measure::kGradientCorrelation : Measure::kCrossCorrelation});
    EXPECT_TRUE(result.converged) << trial << ": " << result.reason;
    EXPECT_LT(scene.error_mm(result.pose), 1) << trial;
    EXPECT_LT(result.rounds, 60) << trial;
  }
}

TEST_P(Registration, FindsEvenTheDepthFromASingleViewButTrustsOnlyASharpOne) {
  problem.views.pop_back();
  const Result coarse = run();
  EXPECT_THAT(coarse.reason, HasSubstr("do not fix the pose to 5 mm"));
  EXPECT_TRUE(run({.needs_depth = false}).converged);

  scene = SimulatedRegistration({.voxels_per_side = 96, .matrix = {112, 96}, .angles_degrees = {0}});
  problem = scene.problem(stream());
  const Result result = run();
  EXPECT_TRUE(result.converged) << result.reason;
  EXPECT_LT(scene.error_mm(result.pose), 2.5);
}

TEST_P(Registration, SearchesEverywhereAmongInstrumentsWithNoStart) {
  expose({.matrix = kMatrix,
          .truth = rigid_motion({1.9, -1.2, 0.7}, {-18, 12, 15}),
          .scatter = 0.05,
          .instruments = 2,
          .seed = 5});
  problem.start = rigid_motion({}, {0, 0, 900});
  const Result result = search();
  EXPECT_TRUE(result.converged) << result.reason;
  EXPECT_LT(scene.error_mm(result.pose), 2.5);
  EXPECT_LT(result.rival.value(), 0.97);
}

TEST_P(Registration, SearchesOutSwappedViews) {
  std::swap(problem.views[0].line_integrals, problem.views[1].line_integrals);
  EXPECT_THAT(search().reason, HasSubstr("in each other's place"));
}

TEST_P(Registration, SearchesOutThatASymmetricBodyHasTwoPoses) {
  const int side = scene.ct.grid.size[0];
  const std::vector<float> head = scene.ct.values;
  for (int voxel = 0; voxel < std::ssize(head); ++voxel) {
    const int in_slice = voxel % (side * side);
    scene.ct.values[voxel] = (head[voxel] + head[voxel - in_slice + side * side - 1 - in_slice]) / 2;
  }
  problem = scene.problem(stream());
  const Drrs drrs = run({.candidates = 1, .most_steps = 1, .keeps_drrs = true}).pictures;
  problem.views.pop_back();
  std::copy_n(drrs.before.of_view(0).data, kMatrix.area(), problem.views[0].line_integrals.begin());
  EXPECT_THAT(search().reason, HasSubstr("another pose"));
}

TEST_P(Registration, SearchesOnceAndThenTracksThroughTurnsOfTheCarmAndBlankFrames) {
  PoseTracker tracker(stream(), problem.ct);
  ASSERT_TRUE(tracker.renew(scene.views).converged);
  const std::size_t held_bytes = stream().held_bytes();
  EXPECT_LE(held_bytes, PoseTracker::device_bytes(*problem.ct, 2));
  for (int frame = 1; frame <= 4; ++frame) {
    expose({.matrix = kMatrix,
            .angles_degrees = {5.0 * frame, 90},
            .truth = compose(rigid_motion({0.02, 0, 0}, {2, -2, 1}), scene.truth)});
    const Result result = tracker.renew(scene.views);
    EXPECT_TRUE(result.converged) << result.reason;
    EXPECT_LT(scene.error_mm(tracker.pose()), 2);
    EXPECT_LT(result.drrs, 1000);
  }
  EXPECT_EQ(stream().held_bytes(), held_bytes);

  const Transform last = tracker.pose();
  std::ranges::fill(scene.views[0].line_integrals, 1.0F);
  EXPECT_THAT(tracker.renew(scene.views).reason, HasSubstr("blank"));
  expose({.matrix = kMatrix, .truth = rigid_motion({1.2, 0.9, 0}, {40, -40, 30})});
  EXPECT_FALSE(tracker.renew(scene.views).converged);
  EXPECT_EQ(tracker.pose(), last);
}

TEST_P(Registration, IgnoresWhatLiesBehindACollimator) {
  constexpr int kBladeWidth = 14;
  for (View& view : problem.views) {
    std::vector<float> transmission(kMatrix.area());
    for (int pixel = 0; pixel < kMatrix.area(); ++pixel) {
      const float open_share = std::clamp((pixel % kMatrix.width - kBladeWidth) / 3.0F, 0.0F, 1.0F);
      transmission[pixel] = open_share * std::exp(-view.line_integrals[pixel]);
    }
    view = view_from_transmission(view.geometry, {transmission.data(), kMatrix});
  }
  const Result masked = run();
  EXPECT_GT(masked.similarity, 0.9);
  EXPECT_LT(scene.error_mm(masked.pose), 1.5);

  for (View& view : problem.views) view.mask.clear();
  EXPECT_LT(run().similarity, 0.7);
}

TEST(View, OnlyStretchesOfDarkPixelsHaveAPenumbra) {
  constexpr Extent kSquare{12, 12};
  std::vector<float> transmission(kSquare.area(), 0.5F);
  std::fill_n(transmission.begin(), kSquare.width, 0.01F);
  transmission[8 * kSquare.width + 5] = -0.1F;
  transmission[7 * kSquare.width + 7] = 0;
  EXPECT_THAT(view_from_transmission({}, {transmission.data(), kSquare}).mask, testing::Contains(0).Times(2));
  transmission[8 * kSquare.width + 5] = transmission[7 * kSquare.width + 7] = 0.01F;
  const View view = view_from_transmission({}, {transmission.data(), kSquare});
  EXPECT_THAT(view.mask, testing::Contains(0).Times(3 * kSquare.width + 2));
  EXPECT_FLOAT_EQ(view.line_integrals.back(), std::log(2.0F));
}

TEST_P(Registration, SaysWhyItDidNotConverge) {
  const Result cut_short = run({.most_steps = 1, .longest_side = 28});
  EXPECT_FALSE(cut_short.converged);
  EXPECT_THAT(cut_short.reason, HasSubstr("still moved"));

  std::vector<float>& second = problem.views[1].line_integrals;
  std::shuffle(second.begin(), second.end(), std::mt19937(1));
  const Result unrelated = run();
  EXPECT_FALSE(unrelated.converged);
  EXPECT_THAT(unrelated.reason, HasSubstr("the match is poor: view 1"));
}

TEST_P(Registration, NamesInvertedViewsAndATinyField) {
  for (View& view : problem.views) {
    for (float& integral : view.line_integrals) integral = -integral;
  }
  EXPECT_THAT(run().reason, HasSubstr("may be inverted"));

  problem = scene.problem(stream());
  for (View& view : problem.views) {
    view.mask.assign(kMatrix.area(), 0);
    for (int y = 20; y < 26; ++y) std::fill_n(&view.mask[y * kMatrix.width + 20], 6, 1);
  }
  EXPECT_THAT(run({.candidates = 1, .most_steps = 2}).reason, HasSubstr("only 32 pixels count"));
}

TEST_P(Registration, NoticesThatARodCanSlideAlongItself) {
  const int side = scene.ct.grid.size[0];
  const std::vector<float> slice(&scene.ct.values[side * side * side / 2],
                                 &scene.ct.values[side * side * (side / 2 + 1)]);
  for (std::size_t voxel = 0; voxel < scene.ct.values.size(); ++voxel)
    scene.ct.values[voxel] = slice[voxel % slice.size()];
  scene.ct.grid.steps[2].z *= 3;  // out of the views at both ends
  scene.ct.grid.origin.z *= 3;
  problem = scene.problem(stream());
  const Drrs drrs = run({.candidates = 1, .most_steps = 1, .keeps_drrs = true}).pictures;
  ASSERT_EQ(drrs.before.matrix, kMatrix);
  for (int view = 0; view < 2; ++view)
    std::copy_n(drrs.before.of_view(view).data, kMatrix.area(), problem.views[view].line_integrals.begin());
  const Result result = run();
  EXPECT_GT(result.similarity, 0.999);
  EXPECT_THAT(result.reason, HasSubstr("do not fix the pose"));
}

TEST_P(Registration, RefusesAVolumeThatNoRayMeets) {
  problem.start = rigid_motion({}, {0, 0, 900});
  EXPECT_THAT(failure(), HasSubstr("no ray meets the volume"));
  problem.views.pop_back();
  problem.start = rigid_motion({}, {1000, 0, 0});  // behind the source
  EXPECT_THAT(failure(), HasSubstr("no ray meets the volume"));
}

TEST_P(Registration, RefusesViewsThatAreBlankOrDoNotFit) {
  const auto failure_with = [&](const std::function<void(View&)>& damage) {
    problem.views = scene.views;
    damage(problem.views[1]);
    return failure();
  };
  EXPECT_THAT(failure_with([](View& view) { view.line_integrals.assign(kMatrix.area(), 0.7F); }),
              HasSubstr("view 1 is blank"));
  EXPECT_THAT(failure_with([](View& view) { view.mask.assign(kMatrix.area(), 0); }),
              HasSubstr("view 1 is blank"));
  EXPECT_THAT(failure_with([](View& view) { view.mask.assign(5, 1); }),
              HasSubstr("2688 values, and 5 in its mask"));
  EXPECT_THAT(failure_with([](View& view) {
                view.matrix = {48, 56};
              }),
              HasSubstr("48 x 56 pixels, but the first has 56 x 48"));
  EXPECT_THAT(failure_with([](View& view) { view.geometry.v = view.geometry.u; }),
              HasSubstr("no cone of rays"));
  problem.views.clear();
  EXPECT_THAT(failure(), HasSubstr("at least one view"));
}

TEST_P(Registration, RefusesVolumesThatAreBlankOrDoNotFit) {
  const auto preparation = [&] { return error_message([&] { scene.problem(stream()); }); };
  for (const float everywhere_hu : {-1000.0F, 40.0F}) {
    std::fill(scene.ct.values.begin(), scene.ct.values.end(), everywhere_hu);
    EXPECT_THAT(preparation(), HasSubstr("the volume is blank"));
  }
  scene.ct.values.resize(7);
  EXPECT_THAT(preparation(), HasSubstr("48 x 48 x 48 voxels has 7 values"));
}

/// Guards a stream: revokes every other permit, and cancels the job when it has waited often enough.
class StrictGate final : public Gate {
 public:
  explicit StrictGate(const Device& device)
      : stream(Stream::open(device, Urgency::kBackground)), revoker_(device) {
    stream->set_gate(this);
  }

  Permit await_turn() override {
    await_gap({});
    const Permit permit = revoker_.grant();
    if (waits % 2 == 0) revoker_.revoke();
    return permit;
  }
  void await_gap(std::chrono::nanoseconds /*length*/) override {
    if (++waits >= cancels_at) throw Error("cancelled");
  }
  void check_memory(std::size_t bytes) const override { most_bytes = std::max(most_bytes, bytes); }

  std::unique_ptr<Stream> stream;
  int waits = 0;
  int cancels_at = std::numeric_limits<int>::max();
  mutable std::size_t most_bytes = 0;

 private:
  Revoker revoker_;
};

TEST_P(Registration, IsTheSameWhenPreemptedAndKeepsToItsEstimates) {
  const Options options = wide_search(2);
  const Result alone = run(options);
  StrictGate gate(stream().device());
  std::vector<double> shares;
  const Result preempted = register_volume(*gate.stream, scene.problem(*gate.stream), options,
                                           [&](double share) { shares.push_back(share); });

  EXPECT_EQ(preempted.pose, alone.pose);
  EXPECT_EQ(preempted.view_similarities, alone.view_similarities);
  EXPECT_GT(gate.waits, 2 * preempted.rounds);
  EXPECT_LE(gate.most_bytes, device_bytes(problem, options));
  EXPECT_GT(gate.most_bytes, 0.95 * device_bytes(problem, options));
  EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end()));
  EXPECT_EQ(shares.back(), 1);
  EXPECT_GT(estimate_ray_samples(problem, options), 1.5 * estimate_ray_samples(problem, wide_search(1)));
}

TEST_P(Registration, LeavesNoMemoryWhereverItIsCancelled) {
  StrictGate gate(stream().device());
  const std::size_t idle_bytes = gate.stream->held_bytes();
  for (gate.cancels_at = 1; gate.cancels_at < 50; gate.cancels_at += 1 + gate.cancels_at / 8) {
    gate.waits = 0;
    EXPECT_EQ(error_message(
                  [&] { register_volume(*gate.stream, problem, {.candidates = 1, .reach = Reach::kLocal}); }),
              "cancelled");
    EXPECT_EQ(gate.waits, gate.cancels_at);
    EXPECT_EQ(gate.stream->held_bytes(), idle_bytes);
  }
}

}  // namespace
}  // namespace tactus::registration
