// The protocol heart-wall, from k-space to areas, against the phantom's geometry.
#include <gmock/gmock.h>

#include <numbers>

#include "kernels/analysis/wall_track.hpp"
#include "movie.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"

namespace tactus::protocols {
namespace {

using analysis::WallTrack;

using HeartWall = OnEachDevice;
TACTUS_ON_EACH_DEVICE(HeartWall);

/// Of the left ventricle with its papillary muscles, in squared fields of view.
double true_cavity_area(int frame, int frames_per_beat) {
  const double beat_rad = 2 * std::numbers::pi * frame / frames_per_beat;
  const double squeeze = (1 - std::cos(beat_rad + (1 - std::cos(beat_rad)) / 2)) / 2;
  return std::numbers::pi * 0.94 * std::pow(0.076 - 0.03 * squeeze, 2);
}

TEST_P(HeartWall, HasTheCavitysAreaInEveryFrameOfTenBeatsAndDoesNotDrift) {
  constexpr mri::PhantomOptions kOptions{.coils = 4, .plain = true};  // few coils, for the time's sake
  constexpr int kBeat = kOptions.frames_per_beat;
  const mri::HeartPhantom phantom(kOptions);
  const io::ScanDescription description = tools::describe_phantom(kOptions);
  Scan scan(stream(), load_protocol("heart-wall"), description);
  FrameSlot slot;
  std::vector<double> mean_errors(10);
  for (int frame = 0; frame < 10 * kBeat; ++frame) {
    scan.submit(tools::phantom_frame(phantom, frame), slot);
    slot.await();
    ASSERT_NE(measurements_of(slot.further).at(0).target, nullptr);
    const auto* walls = static_cast<const WallTrack*>(slot.further[0].array.data);
    const double truth = true_cavity_area(frame, kBeat);
    const double ratio = walls->area_px2[WallTrack::kInner] / (truth * kOptions.matrix * kOptions.matrix);
    ASSERT_NEAR(ratio, 1, 0.05) << "frame " << frame;
    ASSERT_NEAR(walls->area_mm2[WallTrack::kInner] / (truth * std::pow(description.field_of_view_mm[0], 2)),
                ratio, 1e-5);
    mean_errors[frame / kBeat] += (ratio - 1) / kBeat;
  }
  EXPECT_NEAR(mean_errors.back(), mean_errors[1], 0.002);
}

TEST_P(HeartWall, RefusesAnImageOfPhases) {
  Movie movie(stream(), tools::describe_phantom(kSmall), "heart-wall", {{"output", "phase"}});
  EXPECT_THAT(error_message([&] { movie.add(mri::HeartPhantom(kSmall), 0, 1); }),
              testing::HasSubstr("needs magnitudes"));
}

}  // namespace
}  // namespace tactus::protocols
