// From acquisitions to frames: normalization and assembly.
#include <numbers>

#include "peer_scan.hpp"

namespace tactus::io {
namespace {

using namespace ISMRMRD;
using testing::Contains;
using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;

using RadialInput = PeerScan;

TEST_F(RadialInput, GivesItsFramesLabelsAndDescription) {
  header.sequenceParameters = ISMRMRD::SequenceParameters{};
  header.sequenceParameters->TR = std::vector{2.5F};
  Acquisition& first = readouts[kSpokes];
  first.position()[2] = 12;
  first.acquisition_time_stamp() = 77;
  first.physiology_time_stamp()[0] = 5;
  const Scan scan = read();
  expect_radial(scan);
  EXPECT_EQ(scan.description.matrix_x, kMatrix);
  EXPECT_THAT(scan.description.field_of_view_mm, ElementsAre(300, 300, 8));
  EXPECT_EQ(scan.description.repetition_time_ms, 2.5);
  EXPECT_FALSE(scan.description.cartesian);
  EXPECT_THAT(scan.notes, ElementsAre());
  const FrameLabel& label = scan.frames[1].label;
  EXPECT_EQ(label.geometry, (SliceGeometry{{0, 0, 12}, {0, 1, 0}, {0, 0, 1}, {1, 0, 0}}));
  EXPECT_EQ(label.repetition, 1);
  EXPECT_EQ(label.acquisition_time_stamp, 77);
  EXPECT_EQ(label.physiology_time_stamp[0], 5);
}

TEST_F(RadialInput, TellsTheUnitsOfItsTrajectory) {
  for (const int oversampling : {1, 2}) {
    // As converters write it, the y matrix counts spokes.
    encoding.encodedSpace = {{static_cast<std::uint16_t>(oversampling * kMatrix), kSpokes, 1},
                             {oversampling * 300.0F, 300, 8}};
    for (const float edge :
         {0.5F, 1.0F, std::numbers::pi_v<float>, kMatrix / 2.0F, oversampling * kMatrix / 2.0F}) {
      SCOPED_TRACE(testing::Message() << "oversampling " << oversampling << ", edge " << edge);
      make_radial(2 * edge / kMatrix);
      expect_radial(read());
    }
  }
}

TEST_F(RadialInput, AsksForUnitsThatItCannotTellAndObeysThem) {
  make_radial(10);
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("trajectory_units"));
  make_radial(1.0F / kMatrix);
  const Scan scan = read({.trajectory = {}, .trajectory_units = TrajectoryUnits::kCyclesPerFieldOfView});
  EXPECT_EQ(scan.frames[0].kspace.position(0, 0).x, -0.5F);
}

TEST_F(RadialInput, IgnoresAThirdAxisOfZerosOrWeightsAndRefuses3d) {
  make_radial(1.0F / kMatrix, 3);
  expect_radial(read());
  for (Acquisition& acquisition : readouts) acquisition.traj(2, 3) = 40;
  expect_radial(read());
  readouts[1].idx().kspace_encode_step_2 = 1;
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("several partitions"));
  readouts[0].traj(2, 3) = -0.1F;
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("leaves the plane"));
}

TEST_F(RadialInput, ALonePartitionMayLieAtAnyKz) {
  make_radial(1.0F / kMatrix, 3);
  for (int sample = 0; sample < kSamples; ++sample) {
    for (Acquisition& acquisition : readouts) acquisition.traj(2, sample) = -0.5F;
  }
  expect_radial(read());
  for (int sample = 0; sample < kSamples; ++sample) readouts.back().traj(2, sample) = 0;
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("leaves the plane"));
}

TEST_F(RadialInput, RefusesWhatItCannotRead) {
  readouts[5].resize(kSamples, kCoils + 1, 2);
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("coils changes from 2 to 3"));
  readouts = {readout(0)};
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("no trajectory"));
  readouts[0].setFlag(ISMRMRD_ACQ_IS_NOISE_MEASUREMENT);
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("no imaging readouts"));
  encoding.reconSpace.matrixSize.x = 60000;
  write();
  EXPECT_THAT(refusal_of_file(), HasSubstr("limit of 4096"));
}

TEST_F(RadialInput, SkipsWhatIsNoImagingData) {
  encoding.trajectory = TrajectoryType::OTHER;
  for (const auto flag :
       {ISMRMRD_ACQ_IS_DUMMYSCAN_DATA, ISMRMRD_ACQ_IS_DUMMYSCAN_DATA, ISMRMRD_ACQ_IS_NAVIGATION_DATA,
        ISMRMRD_ACQ_IS_PHASECORR_DATA, ISMRMRD_ACQ_IS_HPFEEDBACK_DATA, ISMRMRD_ACQ_IS_RTFEEDBACK_DATA,
        ISMRMRD_ACQ_IS_SURFACECOILCORRECTIONSCAN_DATA, ISMRMRD_ACQ_IS_PHASE_STABILIZATION,
        ISMRMRD_ACQ_IS_PHASE_STABILIZATION_REFERENCE, ISMRMRD_ACQ_IS_PARALLEL_CALIBRATION,
        ISMRMRD_ACQ_IS_NOISE_MEASUREMENT}) {
    readouts.insert(readouts.begin() + 1, readout(99))->setFlag(flag);
  }
  readouts.insert(readouts.begin(), readout(99, 1));
  const Scan scan = read();
  expect_radial(scan);
  EXPECT_THAT(scan.notes, Contains("dummy scans skipped: 2"));
}

TEST_F(RadialInput, ScalesNoiseToTheImagingDwellTime) {
  header.acquisitionSystemInformation = AcquisitionSystemInformation{};
  header.acquisitionSystemInformation->relativeReceiverNoiseBandwidth = 0.8F;
  Acquisition noise = readout(0, 3);
  noise.setFlag(ISMRMRD_ACQ_IS_NOISE_MEASUREMENT);
  noise.sample_time_us() = 8;
  const std::array<complex_float_t, 6> values{{{1, 0}, {-1, 0}, {NAN, 0}, {0, 2}, {0, 0}, {9, 9}}};
  std::copy(values.begin(), values.end(), noise.data_begin());
  readouts.insert(readouts.begin(), noise);
  const Scan scan = read();
  expect_radial(scan);
  // The mean of n nᴴ is [[1, -i], [i, 2]]; four times the bandwidth, over 0.8, makes five times that.
  EXPECT_THAT(scan.description.noise_covariance,
              ElementsAre(Complex{5, 0}, Complex{0, -5}, Complex{0, 5}, Complex{10, 0}));
}

TEST_F(RadialInput, DiscardsSamplesPadsShortReadoutsAndKeepsNan) {
  readouts.resize(kSpokes);
  readouts[0].discard_pre() = 4;
  readouts[0].discard_post() = 6;
  readouts[1].data(7, 0) = NAN;
  readouts[2].discard_post() = 1;
  const Kspace kspace = read().frames.at(0).kspace;
  ASSERT_EQ(kspace.samples_per_readout, kSamples);
  EXPECT_EQ(kspace.value(0, 1, 0), value(0, 1, 4));
  EXPECT_EQ(kspace.position(0, 21), position(0, 25));
  EXPECT_TRUE(std::isnan(kspace.position(0, 22).x));
  EXPECT_TRUE(std::isnan(kspace.value(1, 0, 7).re));
  EXPECT_EQ(kspace.value(2, 1, 30), value(2, 1, 30));
  EXPECT_TRUE(std::isnan(kspace.position(2, 31).x));
}

TEST_F(RadialInput, SilencesAChannelWithoutOneNumber) {
  readouts.resize(kSpokes);
  for (Acquisition& acquisition : readouts) std::fill_n(&acquisition.data(0, 1), kSamples, NAN);
  const Scan scan = read();
  EXPECT_EQ(scan.frames.at(0).kspace.value(2, 0, 7), value(2, 0, 7));
  EXPECT_EQ(scan.frames.at(0).kspace.value(2, 1, 7), Complex{});
  EXPECT_THAT(scan.notes, Contains(HasSubstr("nothing but NaN")));
}

TEST_F(RadialInput, MendsMetresAndMissingDirections) {
  encoding.reconSpace.fieldOfView_mm = encoding.encodedSpace.fieldOfView_mm = {0.3F, 0.3F, 8};
  readouts[0].read_dir()[1] = 0;
  readouts[kSpokes].slice_dir()[0] = 0;
  const Scan scan = read();
  EXPECT_THAT(scan.description.field_of_view_mm, ElementsAre(FloatEq(300), FloatEq(300), 8));
  EXPECT_EQ(scan.frames[0].label.geometry, SliceGeometry{});
  EXPECT_THAT(scan.frames[1].label.geometry.slice_direction, ElementsAre(1, 0, 0));
}

TEST_F(RadialInput, EndsFramesByPhaseOrByFlag) {
  for (Acquisition& acquisition : readouts) std::swap(acquisition.idx().phase, acquisition.idx().repetition);
  expect_radial(read());
  for (Acquisition& acquisition : readouts) acquisition.idx().phase = 0;
  readouts[2].setFlag(ISMRMRD_ACQ_LAST_IN_SLICE);
  readouts[5].setFlag(ISMRMRD_ACQ_LAST_IN_REPETITION);
  readouts[8].setFlag(ISMRMRD_ACQ_LAST_IN_SLICE);
  readouts[8].setFlag(ISMRMRD_ACQ_LAST_IN_MEASUREMENT);
  expect_radial(read());
}

TEST_F(RadialInput, KeepsInterleavedSeriesApartAndInOrder) {
  const std::vector<SeriesKey> keys{{2, 0, 0}, {0, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  readouts.clear();
  for (int number = 0; number < kFrames * kSpokes; ++number) {
    for (const SeriesKey& key : keys) {
      ISMRMRD_EncodingCounters& counters = readouts.emplace_back(spoke(number)).idx();
      std::tie(counters.slice, counters.contrast, counters.set) = std::tie(key.slice, key.contrast, key.set);
    }
    if (number % kSpokes == kSpokes - 1) readouts.back().setFlag(ISMRMRD_ACQ_LAST_IN_REPETITION);
  }
  const Scan scan = read();
  for (std::size_t turn = 0; turn < keys.size(); ++turn) {
    Scan series;
    for (std::size_t i = turn; i < scan.frames.size(); i += keys.size()) {
      EXPECT_EQ(scan.frames[i].label.series, keys[turn]);
      series.frames.push_back(scan.frames[i]);
    }
    expect_radial(series);
  }
}

TEST_F(RadialInput, AFrameWithinWhichThePlaneJumpsKeepsThePlaneOfMostSpokes) {
  for (const int before : {1, 2}) {
    make_radial();
    for (int number = kSpokes + before; number < kFrames * kSpokes; ++number)
      readouts[number].position()[0] = 40;
    const KspaceFrame steered = read().frames.at(1);
    ASSERT_EQ(steered.kspace.readouts(), 2);
    EXPECT_EQ(steered.kspace.value(0, 0, 0), value(before == 1 ? kSpokes + 1 : kSpokes, 0, 0));
    EXPECT_EQ(steered.label.geometry.position_mm[0], before == 1 ? 40 : 0);
  }
}

TEST_F(RadialInput, DoesNotWaitForASliceThatHasFallenSilent) {
  for (int number = kFrames * kSpokes; number < 30 * kSpokes; ++number) readouts.push_back(spoke(number));
  for (int number = 0; number < kSpokes; ++number) readouts[number].idx().slice = 1;
  write();
  const auto source = open_frame_source(path);
  Frame frame;
  ASSERT_TRUE(source->next(frame));
  EXPECT_EQ(std::get<KspaceFrame>(frame).label.series.slice, 1);
  EXPECT_LT(source->progress(), 0.15);
}

class CartesianInput : public PeerScan {
 protected:
  CartesianInput() {
    encoding.trajectory = TrajectoryType::CARTESIAN;
    encoding.reconSpace = {{kMatrix, 12, 1}, {320, 240, 8}};
    encoding.encodedSpace = {{kSamples, 12, 1}, {640, 240, 8}};
    encoding.encodingLimits.kspace_encoding_step_1 = Limit(0, 9, 4);
    readouts.clear();
  }

  Acquisition& add_line(int line, int number, int samples = kSamples) {
    readouts.push_back(readout(number, samples));
    readouts.back().idx().kspace_encode_step_1 = line;
    return readouts.back();
  }
};

TEST_F(CartesianInput, GetsATrajectoryAboutTheStatedCentre) {
  add_line(0, 0).center_sample() = 10;
  add_line(4, 1).setFlag(ISMRMRD_ACQ_IS_PARALLEL_CALIBRATION);
  add_line(9, 2).setFlag(ISMRMRD_ACQ_IS_REVERSE);
  const Scan scan = read({.trajectory = {}, .matrix = 32});
  EXPECT_EQ(scan.description.matrix_x, 32);
  EXPECT_EQ(scan.description.matrix_y, 24);
  const CartesianSpacing spacing = scan.description.cartesian.value_or(CartesianSpacing{0, 0});
  EXPECT_EQ(spacing.x, 0.5F);
  EXPECT_EQ(spacing.y, 1);
  const Kspace& kspace = scan.frames.at(0).kspace;
  ASSERT_EQ(kspace.readouts(), 3);
  EXPECT_EQ(kspace.position(0, 0), (KPoint{-5, -4}));
  EXPECT_EQ(kspace.position(1, kMatrix), (KPoint{0, 0}));
  EXPECT_EQ(kspace.position(2, 0), (KPoint{-8, 5}));
  EXPECT_EQ(kspace.value(2, 1, 0), value(2, 1, kSamples - 1));
}

TEST_F(CartesianInput, CalibrationLinesThatFillGapsJoinTheFrameThatFollows) {
  add_line(5, 0).setFlag(ISMRMRD_ACQ_IS_PARALLEL_CALIBRATION);
  readouts.back().setFlag(ISMRMRD_ACQ_LAST_IN_SLICE);
  add_line(4, 1);
  add_line(6, 2).setFlag(ISMRMRD_ACQ_LAST_IN_SLICE);
  const Scan scan = read();
  ASSERT_EQ(scan.frames.size(), 1);
  EXPECT_EQ(scan.frames[0].kspace.readouts(), 3);
}

TEST_F(CartesianInput, AveragesRepeatedLines) {
  encoding.encodingLimits.average = Limit(0, 1, 0);
  add_line(4, 1).data(0, 0) = NAN;
  add_line(5, 2).setFlag(ISMRMRD_ACQ_LAST_IN_SLICE);
  add_line(4, 3).idx().average = 1;
  add_line(5, 6, 4).idx().average = 1;  // only the middle of the line
  const Scan scan = read();
  ASSERT_EQ(scan.frames.size(), 1);
  const Kspace& kspace = scan.frames[0].kspace;
  ASSERT_EQ(kspace.readouts(), 2);
  EXPECT_EQ(kspace.value(0, 0, 0), value(3, 0, 0));
  EXPECT_EQ(kspace.value(0, 1, 5), value(2, 1, 5));
  EXPECT_EQ(kspace.value(1, 0, 13), value(2, 0, 13));
  EXPECT_EQ(kspace.value(1, 0, 14), (value(2, 0, 14) + value(6, 0, 0)) * 0.5F);
  EXPECT_EQ(kspace.position(1, 14), (KPoint{-1, 1}));
}

TEST_F(PeerScan, ThePatientAndStudyAreKept) {
  ISMRMRD::SubjectInformation subject;
  subject.patientName = "Doe^Jane";
  subject.patientBirthdate = "1970-02-03";
  header.subjectInformation = subject;
  ISMRMRD::StudyInformation study;
  study.studyInstanceUID = "1.2.3";
  header.studyInformation = study;
  const Study read_back = read().description.study;
  EXPECT_EQ(read_back.patient_name, "Doe^Jane");
  EXPECT_EQ(read_back.patient_birth_date, "1970-02-03");
  EXPECT_EQ(read_back.uid, "1.2.3");
}

}  // namespace
}  // namespace tactus::io
