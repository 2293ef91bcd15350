// Raw files that leave something out, or state it wrongly.
#include <numbers>
#include <random>

#include "peer_scan.hpp"

namespace tactus::io {
namespace {

using namespace ISMRMRD;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Kind = SpokeOrder::Kind;

constexpr double kDegreesPerRadian = 180 / std::numbers::pi;

SourceOptions with(const ReadoutOptions& readouts) { return {.trajectory = {}, .readouts = readouts}; }

/// The peer's spokes are one radian apart.
class BareSpokes : public PeerScan {
 protected:
  const SpokeOrder one_radian{.kind = Kind::kConstantStep, .step_degrees = kDegreesPerRadian};

  void strip(const std::function<int(int)>& line_of) {
    readouts.clear();
    for (int number = 0; number < kFrames * kSpokes; ++number) {
      readouts.push_back(readout(number));
      readouts.back().idx().repetition = number / kSpokes;
      readouts.back().idx().kspace_encode_step_1 = line_of(number);
    }
  }

  static std::vector<int> degrees_of(const Scan& scan) {
    std::vector<int> angles;
    for (const KspaceFrame& frame : scan.frames) {
      for (int spoke = 0; spoke < frame.kspace.readouts(); ++spoke) {
        const KPoint end = frame.kspace.position(spoke, kSamples - 1);
        angles.push_back((std::lround(kDegreesPerRadian * std::atan2(end.y, end.x)) + 360) % 360);
      }
    }
    return angles;
  }
};

TEST_F(BareSpokes, GetTheirAnglesHoweverTheirLinesAreCounted) {
  for (const int round : {1, kSpokes, 1000}) {
    SCOPED_TRACE(round);
    strip([&](int number) { return number % round; });
    expect_radial(read(with({one_radian})));
  }
  EXPECT_THAT(refusal_of_file(), HasSubstr("set spoke_order"));
}

TEST_F(BareSpokes, GiveASquareImageUnderAHeaderThatCallsThemCartesianLines) {
  encoding.trajectory = TrajectoryType::CARTESIAN;
  encoding.encodedSpace = {{kSamples, kSpokes, 1}, {600, 300, 8}};
  encoding.reconSpace.matrixSize.y = kSpokes;
  strip([](int number) { return number % kSpokes; });
  const Scan scan = read(with({one_radian}));
  expect_radial(scan);
  EXPECT_EQ(scan.description.matrix_y, kMatrix);
  EXPECT_FALSE(scan.description.cartesian);
}

TEST_F(BareSpokes, ThatAreMissingDoNotTurnTheLaterOnes) {
  const SpokeOrder tens{.kind = Kind::kConstantStep, .step_degrees = 10};
  for (const int round : {kSpokes, 1000}) {
    strip([&](int number) { return number % round; });
    readouts.erase(readouts.begin() + 5, readouts.begin() + 9);
    EXPECT_THAT(degrees_of(read(with({tens}))), ElementsAre(0, 10, 20, 30, 40, 90, 100, 110));
  }
}

TEST_F(BareSpokes, TheHeaderTellsWhereTheCounterBeginsAndEnds) {
  encoding.encodingLimits.kspace_encoding_step_1 = Limit(1, kSpokes, 1);
  strip([](int number) { return 1 + number % kSpokes; });
  readouts.erase(readouts.begin() + kSpokes - 1);
  EXPECT_THAT(
      degrees_of(read(
          with({{.kind = Kind::kConstantStep, .first_degrees = 5, .step_degrees = 50, .arc_degrees = 180}}))),
      ElementsAre(5, 55, 155, 25, 75, 125, 175, 45, 95, 145, 15));
}

TEST_F(BareSpokes, ACounterOfAnotherOrderIsRefusedUnlessItIsIgnored) {
  for (const std::array<int, kSpokes>& lines : {std::array{1, 2, 3}, {0, 2, 1}, {10, 10, 10}}) {
    strip([&](int number) { return lines[number % kSpokes]; });
    EXPECT_THAT(refusal(path, [&] { read(with({one_radian})); }), HasSubstr("spoke_numbers=order"));
    expect_radial(read(with({.spokes = one_radian, .numbers_spokes_by_line = false})));
  }
}

TEST_F(BareSpokes, GoOnWhereTheirCountersWrap) {
  strip([](int number) { return 65530 + number; });
  for (Acquisition& spoke : readouts) spoke.idx().repetition += 65534;
  const Scan scan = read(with({{.kind = Kind::kConstantStep, .step_degrees = 1}}));
  EXPECT_EQ(scan.frames.size(), kFrames);
  EXPECT_THAT(degrees_of(scan), ElementsAre(10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21));
}

TEST_F(BareSpokes, InTurnsInterleaveAndRepeat) {
  strip([](int number) { return number % kSpokes; });
  SpokeOrder turns{.kind = Kind::kTurns, .turns = 3};
  write();
  EXPECT_THAT(refusal(path, [&] { read_scan(path, with({turns})); }), HasSubstr("spokes_per_frame"));
  encoding.encodingLimits.kspace_encoding_step_1 = Limit(0, kSpokes - 1, 0);
  EXPECT_THAT(degrees_of(read(with({turns}))),
              ElementsAre(0, 120, 240, 40, 160, 280, 80, 200, 320, 0, 120, 240));
  turns = {.kind = Kind::kTurns, .first_degrees = 90, .arc_degrees = 180, .turns = 2, .is_clockwise = true};
  EXPECT_THAT(degrees_of(read(with({turns}))), ElementsAre(90, 30, 330, 60, 0, 300, 90, 30, 330, 60, 0, 300));
}

TEST_F(BareSpokes, TakeATrajectoryFromASideFileThatFits) {
  strip([](int number) { return number % kSpokes; });
  readouts.insert(readouts.begin(), readout(0, 7));
  readouts.front().setFlag(ISMRMRD_ACQ_IS_DUMMYSCAN_DATA);
  std::vector<float> values;
  for (int index = 0; index < kFrames * kSpokes * kSamples; ++index) {
    const KPoint k = position(index / kSamples, index % kSamples);
    values.insert(values.end(), {k.x, 0, k.y, 0, 0, 0});
  }
  write_file(folder / "traj.cfl",
             {reinterpret_cast<const char*>(values.data()), sizeof(float) * values.size()});
  write_file(folder / "traj.hdr", "# Dimensions\n3 32 3 1 1 1 1 1 1 1 4\n");
  expect_radial(read({.trajectory = folder / "traj.cfl"}));
  encoding.trajectory = TrajectoryType::CARTESIAN;
  encoding.reconSpace.matrixSize.y = encoding.encodedSpace.matrixSize.y = kSpokes;
  EXPECT_EQ(read({.trajectory = folder / "traj.cfl"}).description.matrix_y, kMatrix);
  write_file(folder / "short.cfl",
             contents(folder / "traj.cfl").substr(0, 2 * kSamples * 3 * sizeof(Complex)));
  write_file(folder / "short.hdr", "# Dimensions\n3 32 2\n");
  EXPECT_THAT(refusal(folder / "short.cfl", [&] { read({.trajectory = folder / "short.cfl"}); }),
              HasSubstr("within a frame"));
  write_file(folder / "traj.hdr", "# Dimensions\n3 16 24\n");
  EXPECT_THAT(refusal(folder / "traj.cfl", [&] { read({.trajectory = folder / "traj.cfl"}); }),
              HasSubstr("16 samples a readout, but the scan has 32"));
}

using Habits = PeerScan;

TEST_F(Habits, ASettingMakesFramesWhereCountersMarkNoneOrTooMany) {
  for (Acquisition& spoke : readouts) spoke.idx().repetition = 0;
  expect_radial(read(with({.per_frame = kSpokes})));
  for (int number = 0; Acquisition & spoke : readouts) {
    spoke.idx().phase = number++;
    spoke.setFlag(ISMRMRD_ACQ_LAST_IN_SLICE);
  }
  expect_radial(read(with({.per_frame = kSpokes})));
  readouts.assign(5 * kMatrix, spoke(0));
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("set spokes_per_frame"));
  EXPECT_EQ(read(with({.per_frame = 5 * kMatrix})).frames.size(), 1);
}

TEST_F(Habits, TheDataCorrectAWrongCentreLineOnlyIfTheyShowTheCentre) {
  encoding.trajectory = TrajectoryType::CARTESIAN;
  encoding.encodedSpace = encoding.reconSpace = {{kSamples, 32, 1}, {300, 300, 8}};
  const auto first_line_with = [&](int peak, int first, int end, const ReadoutOptions& options = {}) {
    readouts.clear();
    for (int line = 2 * first; line < 2 * end; ++line) {
      Acquisition& added = readouts.emplace_back(readout(0));
      added.idx().kspace_encode_step_1 = first + line % (end - first);
      added.idx().repetition = (line - 2 * first) / (end - first);
      for (auto* value = added.data_begin(); value != added.data_end(); ++value)
        *value /= 1.0F + std::abs(added.idx().kspace_encode_step_1 - peak);
    }
    const std::vector<KPoint> last = read(with(options)).frames.at(1).kspace.trajectory;
    return std::ranges::min(last, {}, &KPoint::y).y;
  };
  EXPECT_EQ(first_line_with(8, 0, 24), -8) << "a partial echo train, counted from its first line";
  EXPECT_EQ(first_line_with(8, 0, 24, {.finds_centre_line = false}), -16);
  EXPECT_EQ(first_line_with(18, 0, 32), -16) << "a phase ramp";
  EXPECT_EQ(first_line_with(16, 0, 8), -16) << "an outer segment";
}

class Coils : public PeerScan {
 protected:
  Acquisition noise_of(const std::vector<float>& deviations) {
    Acquisition noise(4000, deviations.size());
    noise.setFlag(ISMRMRD_ACQ_IS_NOISE_MEASUREMENT);
    noise.sample_time_us() = 2;
    for (std::size_t index = 0; index < noise.getNumberOfDataElements(); ++index)
      noise.getDataPtr()[index] = deviations[index / 4000] * normal();
    return noise;
  }

  void name_coils(const std::vector<std::string>& names) {
    header.acquisitionSystemInformation = AcquisitionSystemInformation{};
    for (const std::string& name : names) header.acquisitionSystemInformation->coilLabel.push_back({1, name});
  }

  static void expect_variances(const Scan& scan, float first, float second) {
    ASSERT_EQ(scan.description.noise_covariance.size(), 4);
    EXPECT_NEAR(scan.description.noise_covariance[0].re, first, first / 10);
    EXPECT_NEAR(scan.description.noise_covariance[3].re, second, second / 10);
  }

  float normal() { return std::normal_distribution<float>()(random_); }

 private:
  std::mt19937 random_{10};
};

TEST_F(Coils, NoiseInAnotherFileFollowsTheirNames) {
  const SourceOptions options{.trajectory = {}, .noise = folder / "noise.h5"};
  name_coils({"spine", "neck", "head"});
  readouts = {noise_of({1, 2, 3})};
  write();
  std::filesystem::rename(path, options.noise);
  make_radial();
  name_coils({"head", "spine"});
  const Scan scan = read(options);
  expect_radial(scan);
  expect_variances(scan, 9, 1);
  name_coils({"head", "knee"});
  EXPECT_THAT(refusal(options.noise, [&] { read(options); }), HasSubstr("\"knee\""));
  EXPECT_THAT(refusal(path, [&] { read({.trajectory = {}, .noise = path}); }),
              HasSubstr("holds no noise scans"));
}

TEST_F(Coils, NoiseOfMoreChannelsFollowsTheirMask) {
  for (Acquisition& spoke : readouts) {
    for (const int channel : {5, 70}) spoke.setChannelActive(channel);
  }
  readouts.insert(readouts.begin(), noise_of({1, 2, 3}));
  for (const int channel : {0, 5, 70}) readouts.front().setChannelActive(channel);
  expect_variances(read(), 4, 9);
}

TEST_F(Coils, OneOfLoudNoiseIsSilencedButNoneOfMuchSignalOrOfNothing) {
  constexpr float kSignals[] = {1, 1, 1, 30, 0, 1};
  constexpr float kNoises[] = {0.01, 0.01, 0.01, 0.01, 0, 5};
  readouts.clear();
  for (int number = 0; number < 40; ++number) {
    Acquisition& added = readouts.emplace_back(kSamples, 6, 2);
    added.idx().repetition = number / 20;
    for (int sample = 0; sample < kSamples; ++sample) {
      added.traj(0, sample) = position(number, sample).x / kMatrix;
      added.traj(1, sample) = position(number, sample).y / kMatrix;
      for (int coil = 0; coil < 6; ++coil)
        added.data(sample, coil) =
            kSignals[coil] / (1 + std::abs(sample - kMatrix)) + kNoises[coil] * normal();
    }
  }
  const auto silent_coils = [&](const Scan& scan) {
    std::vector<int> coils;
    for (int coil = 0; coil < 6; ++coil) {
      if (scan.frames.at(1).kspace.value(0, coil, kMatrix).re == 0) coils.push_back(coil);
    }
    return coils;
  };
  const Scan scan = read();
  EXPECT_THAT(silent_coils(scan), ElementsAre(4, 5));
  EXPECT_THAT(scan.notes, Contains(HasSubstr("channel 5")));
  EXPECT_THAT(silent_coils(read(with({.finds_noisy_coils = false}))), ElementsAre(4));
  readouts.insert(readouts.begin(), noise_of({std::begin(kNoises), std::end(kNoises)}));
  EXPECT_THAT(read().notes, Not(Contains(HasSubstr("channel 5")))) << "prewhitening sees to that";
}

}  // namespace
}  // namespace tactus::io
