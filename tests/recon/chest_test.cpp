// The heart phantom's parts: its course in time, its anatomy, and the spectrum of its texture.
#include "recon/mri/phantom/chest.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "recon/mri/phantom/blob_spectrum.hpp"

namespace tactus::mri {
namespace {

constexpr int kFramesPerBeat = 25;

Physiology body_with(const HeartEvents& events) { return {kFramesPerBeat, 0, events}; }

/// Returns the frames in which the heart is contracted most.
std::vector<int> systoles(const Physiology& body, int frames) {
  std::vector<int> found;
  for (int frame = 1; frame < frames; ++frame) {
    const double now = body.at(frame).contraction;
    if (now > body.at(frame - 1).contraction && now >= body.at(frame + 1).contraction) found.push_back(frame);
  }
  return found;
}

/// Sums the slice's shapes at a point, without any transform.
double brightness(const ChestSlice& slice, SlicePoint point) {
  double sum = 0;
  for (const Ellipse& ellipse : slice.ellipses) {
    const SlicePoint own = (point - SlicePoint(ellipse.x, ellipse.y)) * std::polar(1.0, -ellipse.tilt_rad);
    if (std::hypot(own.real() / ellipse.half_width, own.imag() / ellipse.half_height) < 1)
      sum += ellipse.contrast;
  }
  for (const Blobs& blobs : slice.blobs) {
    for (std::size_t i = 0; i < blobs.centres.size(); ++i)
      sum += blobs.contrasts[i] * std::exp(-std::norm((point - blobs.centres[i]) / blobs.sigma) / 2);
  }
  return sum;
}

TEST(Physiology, BeatsAreUnevenAndTheBreathIsNotLockedToThem) {
  const Physiology body = body_with({});
  const std::vector<int> peaks = systoles(body, 100 * kFramesPerBeat);
  ASSERT_EQ(peaks.size(), 100);
  std::vector<int> lengths;
  std::vector<int> breath_bins(4);
  for (std::size_t beat = 1; beat < peaks.size(); ++beat) {
    lengths.push_back(peaks[beat] - peaks[beat - 1]);
    ++breath_bins.at(static_cast<int>(1.999 * (body.at(peaks[beat]).breath + 1)));
  }
  EXPECT_NEAR(std::ranges::min(lengths), 21, 1);
  EXPECT_NEAR(std::ranges::max(lengths), 29, 1);
  EXPECT_GT(std::ranges::min(breath_bins), 10);
  EXPECT_NE(systoles({kFramesPerBeat, 1, {}}, 100 * kFramesPerBeat), peaks);
}

TEST(Physiology, NothingJumps) {
  const Physiology body = body_with({.ectopic_beat = 2, .bolus_frame = 10});
  BodyState before = body.at(-0.5);
  for (int step = -4; step < 2000; ++step) {
    const BodyState now = body.at(step / 10.0);
    for (const auto part : {&BodyState::contraction, &BodyState::breath, &BodyState::bolus_right,
                            &BodyState::bolus_left, &BodyState::bolus_muscle})
      ASSERT_NEAR(now.*part, before.*part, 0.03) << step;
    before = now;
  }
}

TEST(Physiology, AnEctopicBeatIsEarlyAndWeakAndLeavesTheOthers) {
  const Physiology body = body_with({.ectopic_beat = 2});
  std::vector<int> peaks = systoles(body, 5 * kFramesPerBeat);
  const std::vector<int> regular = systoles(body_with({}), 5 * kFramesPerBeat);
  ASSERT_EQ(peaks.size(), regular.size());
  EXPECT_LT(peaks[2], regular[2] - 5);
  EXPECT_NEAR(body.at(peaks[2]).contraction, 0.6, 0.03);
  peaks[2] = regular[2];
  EXPECT_EQ(peaks, regular);
}

TEST(Chest, ABolusPassesTheRightVentricleThenTheLeftThenTheMuscle) {
  const Physiology body = body_with({.bolus_frame = 10});
  const Chest chest;
  int last_peak = 10;
  for (const auto place : {&Landmarks::right_ventricle, &Landmarks::left_ventricle, &Landmarks::septum}) {
    std::vector<double> course;
    for (int frame = 0; frame < 200; ++frame) {
      const ChestSlice slice = chest.slice(body.at(frame));
      course.push_back(brightness(slice, slice.landmarks.*place));
    }
    const int peak = static_cast<int>(std::ranges::max_element(course) - course.begin());
    EXPECT_EQ(course[9], course[0]);
    EXPECT_GT(course[peak], 1.4 * course[0]);
    EXPECT_LT(course.back(), 0.9 * course[peak]);
    EXPECT_GT(peak, last_peak + 20);
    last_peak = peak;
  }
}

TEST(Chest, TheCatheterNeverRepeatsItsWay) {
  const Physiology body = body_with({.catheter = true});
  std::vector<SlicePoint> way(1000);
  for (int frame = 0; frame < std::ssize(way); ++frame)
    way[frame] = *Chest().slice(body.at(frame)).landmarks.catheter_tip;
  for (int period = 10; period < 500; ++period) {
    double farthest = 0;
    for (int frame = 0; frame < 500; ++frame)
      farthest = std::max(farthest, std::abs(way[frame + period] - way[frame]));
    ASSERT_GT(farthest, 0.02) << period;
  }
}

TEST(Chest, BreathingMovesTheHeartMoreThanTheChestWall) {
  const ChestSlice out = Chest().slice({.breath = -1});
  const ChestSlice in = Chest().slice({.breath = 1});
  const auto skin_moves = [&](SlicePoint side) {
    return std::abs(in.ellipses[0].point(side) - out.ellipses[0].point(side));
  };
  EXPECT_LT(skin_moves({0, 1}), 1e-9);
  EXPECT_GT(skin_moves({0, -1}), 0.005);
  EXPECT_GT(std::abs(in.landmarks.left_ventricle - out.landmarks.left_ventricle), 3 * skin_moves({0, -1}));
}

TEST(Chest, TextureOfThreeSizesStaysInItsTissue) {
  const Chest chest(3);
  const ChestSlice rest = chest.slice({});
  const ChestSlice moved = chest.slice({.contraction = 1, .breath = 1});
  const ChestSlice flat_rest{rest.ellipses, {}, {}};
  const ChestSlice flat_moved{moved.ellipses, {}, {}};
  ASSERT_EQ(rest.blobs.size(), 3);
  for (std::size_t scale = 0; scale < rest.blobs.size(); ++scale) {
    const std::vector<SlicePoint>& centres = rest.blobs[scale].centres;
    ASSERT_GT(centres.size(), 20);
    int strays = 0;
    double farthest = 0;
    for (std::size_t i = 0; i < centres.size(); ++i) {
      const SlicePoint now = moved.blobs[scale].centres[i];
      strays += std::abs(brightness(flat_moved, now) - brightness(flat_rest, centres[i])) > 1e-9 ? 1 : 0;
      farthest = std::max(farthest, std::abs(now - centres[i]));
    }
    EXPECT_LE(strays, std::ssize(centres) / 30) << scale;  // Small vessels pass over a few.
    EXPECT_GT(farthest, 0.015) << scale;
  }
  EXPECT_NE(Chest(4).slice({}).blobs[0].centres, rest.blobs[0].centres);
}

TEST(Chest, TheCavityHasTheAreaThatItStates) {
  constexpr int kSteps = 100;
  constexpr double kStep = 0.001;
  for (const double contraction : {0.0, 1.0}) {
    // With the agent in the left ventricle alone, the cavity is what has brightened.
    const ChestSlice slice = Chest().slice({.contraction = contraction, .breath = 1, .bolus_left = 1});
    const ChestSlice before = Chest().slice({.contraction = contraction, .breath = 1});
    const double papillary_area = std::numbers::pi * 1.7 * std::pow(0.011 + 0.001 * contraction, 2);
    double area = papillary_area;
    for (int y = -kSteps; y < kSteps; ++y) {
      for (int x = -kSteps; x < kSteps; ++x) {
        const SlicePoint point = slice.landmarks.left_ventricle + kStep * SlicePoint(x, y);
        if (brightness(slice, point) > brightness(before, point) + 0.1) area += kStep * kStep;
      }
    }
    EXPECT_NEAR(area / slice.landmarks.cavity_area, 1, 0.01);
  }
}

TEST(BlobSpectrum, IsTheIntegralOfTheBlobsAtEveryHarmonic) {
  const Blobs blobs{0.006, {{0.41, -0.2}, {-0.13, 0.3}, {0.02, 0.07}}, {1, -0.4, 0.7}};
  const auto integral = [&](double kx, double ky) {
    const double step = blobs.sigma / 2;
    std::complex<double> sum = 0;
    for (std::size_t i = 0; i < blobs.centres.size(); ++i) {
      for (int y = -12; y <= 12; ++y) {
        for (int x = -12; x <= 12; ++x) {
          const SlicePoint point = blobs.centres[i] + step * SlicePoint(x, y);
          sum += blobs.contrasts[i] * std::exp(-(x * x + y * y) / 8.0) * step * step *
                 std::polar(1.0, -2 * std::numbers::pi * (kx * point.real() + ky * point.imag()));
        }
      }
    }
    return sum;
  };
  const auto miss = [&](Complex value, double kx, double ky) {
    return std::abs(std::complex<double>(value.re, value.im) - integral(kx, ky)) / std::abs(integral(0, 0));
  };
  BlobSpectrum spectrum(blobs);
  for (const auto& [kx, ky] : {std::pair{0.0, 0.0}, {7.3, -21.9}, {-55.5, 31.2}, {100.0, 110.0}}) {
    EXPECT_LT(miss(spectrum.at(kx, ky), kx, ky), 3e-5);
    ShiftedSpectra shifted{};
    spectrum.add_shifted(kx, ky, shifted);
    for (int h = 0; h < kHarmonics; ++h) {
      EXPECT_LT(miss(shifted[h], kx - harmonic_cycles(h % kAxisHarmonics),
                     ky - harmonic_cycles(h / kAxisHarmonics)),
                3e-5)
          << kx << ", " << h;
    }
  }
}

}  // namespace
}  // namespace tactus::mri
