// Which readouts make a frame or its reference, and when the frame leaves.
#include <set>

#include "io/ingest/ingest.hpp"
#include "io_test.hpp"

namespace tactus::io {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Feeds Cartesian lines straight into the ingest. A sample's real part falls off from the true centre of
/// k-space, and its imaginary part is a mark that tells which scan it belongs to.
class LineStream : public testing::Test {
 protected:
  static constexpr int kLines = 32;
  static constexpr int kCoils = 3;

  struct Line {
    int ky = 0;
    int centre = kLines / 2;  // the number of the line at ky = 0
    float mark = 0;
    std::uint64_t flags = 0;
    mrd::EncodingCounters counters = {};
    int samples = 2 * kLines;
    int space = 0;
  };

  LineStream() {
    header.trajectory = "cartesian";
    header.recon = {{kLines, kLines}, {300, 300, 8}};
    header.encoded = {{2 * kLines, kLines}, {600, 300, 8}};
    header.center_line = kLines / 2;
    header.last_line = kLines - 1;
  }

  void restart() {
    ingest_.reset();
    frames.clear();
  }

  void push(const Line& line) {
    if (!ingest_) ingest_.emplace(header, options, notes_);
    std::vector<Complex> values(kCoils * line.samples, {100.0F / (1 + line.ky * line.ky), line.mark});
    if (has_broken_coil && (line.flags & mrd::kCalibration) == 0)
      std::fill_n(values.begin(), line.samples, Complex{NAN, NAN});
    mrd::Acquisition acquisition{.data = values.data(), .coil_stride = values.size() / kCoils};
    acquisition.header.flags = line.flags;
    acquisition.header.active_channels = kCoils;
    acquisition.header.number_of_samples = line.samples;
    acquisition.header.center_sample = line.samples / 2;
    acquisition.header.encoding_space_ref = line.space;
    acquisition.header.idx = line.counters;
    acquisition.header.idx.kspace_encode_step_1 = line.ky + line.centre;
    ingest_->push(acquisition);
    collect();
  }

  /// Lines from `like.ky` on. Only the last one is flagged as last.
  void push_lines(Line like, int count, int step = 1) {
    const std::uint64_t flags = like.flags;
    for (int left = count; left > 0; --left, like.ky += step) {
      like.flags = left == 1 ? flags : flags & ~mrd::kLastInSlice;
      push(like);
    }
  }

  void flush() {
    ingest_->flush();
    collect();
  }

  static mrd::EncodingCounters counted(int repetition, int phase = 0, int segment = 0, int slice = 0) {
    mrd::EncodingCounters counters{};
    counters.repetition = repetition;
    counters.phase = phase;
    counters.segment = segment;
    counters.slice = slice;
    return counters;
  }

  static std::set<float> marks_of(const Kspace& kspace) {
    std::set<float> marks;
    for (int readout = 0; readout < kspace.readouts(); ++readout)
      marks.insert(kspace.value(readout, 1, 0).im);
    return marks;
  }

  mrd::ScanHeader header;
  SourceOptions options{.trajectory = {}, .unfolds = false};  // which leaves the references as they came
  bool has_broken_coil = false;
  std::vector<KspaceFrame> frames;

 private:
  void collect() {
    for (KspaceFrame frame; ingest_->pop(frame);) frames.push_back(frame);
  }

  Notes notes_;
  std::optional<Ingest> ingest_;
};

class Reference : public LineStream {
 protected:
  static constexpr Line kTwelveLines{.ky = -6, .mark = 1, .flags = mrd::kCalibration};

  Reference() { header.calibration_mode = "separate"; }

  void push_frame(int repetition, std::uint64_t flags = mrd::kLastInSlice, int slice = 0) {
    push_lines({.ky = -kLines / 2, .flags = flags, .counters = counted(repetition, 0, 0, slice)}, kLines / 2,
               2);
  }

  static void expect_reference(const KspaceFrame& frame, int lines, float mark = 1, KPoint step = {0.5, 1}) {
    EXPECT_EQ(frame.kspace.readouts(), kLines / 2);
    EXPECT_THAT(marks_of(frame.kspace), ElementsAre(0));
    ASSERT_NE(frame.reference, nullptr);
    const Kspace& reference = *frame.reference;
    ASSERT_EQ(reference.readouts(), lines);
    EXPECT_THAT(marks_of(reference), ElementsAre(mark));
    const int middle = reference.samples_per_readout / 2;
    for (int row = 0; row < lines; ++row) {
      const int ky = row - lines / 2;
      EXPECT_EQ(reference.position(row, middle + 1), (KPoint{step.x, step.y * ky}));
      EXPECT_FLOAT_EQ(reference.value(row, 1, middle).re, 100.0F / (1 + ky * ky));
    }
  }
};

TEST_F(Reference, LiesAboutTheCentreHoweverItIsNumberedAndDeclared) {
  for (const char* mode : {"separate", "external", "other", ""}) {
    for (const int lines : {12, 24}) {
      for (const int centre : {kLines / 2, lines / 2, 0}) {
        SCOPED_TRACE(testing::Message() << mode << ", " << lines << " lines about " << centre);
        restart();
        header.calibration_mode = mode;
        push_lines({.ky = -lines / 2,
                    .centre = centre,
                    .mark = 1,
                    .flags = mrd::kCalibration | mrd::kLastInSlice,
                    .samples = 24},
                   lines);
        for (const int repetition : {centre == 0 ? 1 : 0, 2}) push_frame(repetition);
        ASSERT_EQ(frames.size(), 2);
        expect_reference(frames[0], lines);
        EXPECT_EQ(frames[1].reference, frames[0].reference);
      }
    }
  }
}

TEST_F(Reference, InAFurtherEncodingSpaceTakesItsFieldOfView) {
  mrd::EncodingHeader own;
  own.trajectory = "cartesian";
  own.encoded = {{20, 12}, {300, 600, 8}};
  own.center_line = 6;
  header.encodings = {header.encoding(), own};
  push_lines({.ky = -6, .centre = 6, .mark = 1, .flags = mrd::kCalibration, .samples = 20, .space = 1}, 12);
  push_frame(0);
  expect_reference(frames.at(0), 12, 1, {1, 0.5});
}

TEST_F(Reference, IsReplacedByALaterOneOnceThatIsCompleteAndAveragedWithItsAverages) {
  Line line = kTwelveLines;
  push_lines(line, 12);
  push_frame(0, 0);
  line.mark = 2;
  push_lines(line, 5);
  push_frame(1, 0);
  line.ky += 5;
  push_lines(line, 7);
  line = kTwelveLines;
  line.mark = 4;
  line.counters.average = 1;
  push_lines(line, 12);
  push_frame(2);
  ASSERT_EQ(frames.size(), 3);
  expect_reference(frames[0], 12);
  expect_reference(frames[2], 12, 3);
}

TEST_F(Reference, MayFollowTheFirstFramesLinesButNoLaterOneReachesBack) {
  Line line = kTwelveLines;
  for (int repetition = 0; repetition < 2; ++repetition, ++line.mark) {
    push_frame(repetition, 0);
    push_lines(line, 12);
  }
  flush();
  ASSERT_EQ(frames.size(), 2);
  for (const KspaceFrame& frame : frames) expect_reference(frame, 12);
}

TEST_F(Reference, BelongsToItsSliceServesItsEchoesAndLosesTheFramesBrokenCoils) {
  Line line = kTwelveLines;
  for (line.counters.slice = 0; line.counters.slice < 2; ++line.counters.slice, ++line.mark)
    push_lines(line, 12);
  for (const int slice : {1, 0, 2}) push_frame(0, mrd::kLastInSlice, slice);
  Line echo{.ky = -kLines / 2, .flags = mrd::kLastInSlice};
  echo.counters.contrast = 1;
  push_lines(echo, kLines / 2, 2);
  has_broken_coil = true;
  push_frame(1);
  ASSERT_EQ(frames.size(), 5);
  expect_reference(frames[0], 12, 2);
  expect_reference(frames[1], 12, 1);
  EXPECT_EQ(frames[2].reference, nullptr);
  EXPECT_EQ(frames[3].reference, frames[1].reference);
  EXPECT_EQ(frames[3].reference->value(6, 0, 0).re, 100);
  EXPECT_EQ(frames[4].reference->value(6, 0, 0).re, 0);
}

TEST_F(Reference, EmbeddedLinesStayInTheirFrame) {
  for (const char* mode : {"embedded", ""}) {
    restart();
    header.calibration_mode = mode;
    push_lines({.ky = -5, .flags = mrd::kCalibration}, 6, 2);
    push_frame(0);
    EXPECT_EQ(frames.at(0).kspace.readouts(), kLines / 2 + 6);
    EXPECT_EQ(frames[0].reference, nullptr);
  }
}

class Cine : public LineStream {
 protected:
  static constexpr int kPhases = 5;
  static constexpr int kBeats = 4;

  /// A quarter of the lines, marked with the share of the beat that has passed, in tenths.
  void push_beat(int beat, int phases, std::uint64_t flags, int slice = 0, int repetition = 0) {
    for (int phase = 0; phase < phases; ++phase) {
      push_lines({.ky = beat * (interleaves ? 1 : kLines / kBeats) - kLines / 2,
                  .mark = (10.0F * phase + 5) / phases,
                  .flags = flags,
                  .counters = counted(repetition, phase, counts_segments ? beat : 0, slice)},
                 kLines / kBeats, interleaves ? kBeats : 1);
    }
  }

  void expect_cines(int count) const {
    ASSERT_EQ(frames.size(), count * kPhases);
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const int phase = static_cast<int>(i % kPhases);
      EXPECT_EQ(frames[i].label.phase, phase);
      EXPECT_EQ(frames[i].kspace.readouts(), kLines);
      EXPECT_THAT(marks_of(frames[i].kspace), Each(testing::FloatNear(2 * phase + 1, 0.3)));
    }
  }

  bool interleaves = false;
  bool counts_segments = true;
};

TEST_F(Cine, GivesAFrameForEachPhaseWhateverMarksItsSegments) {
  for (int form = 0; form < 16; ++form) {
    SCOPED_TRACE(form);
    restart();
    interleaves = (form & 1) != 0;
    counts_segments = (form & 2) != 0;
    header.last_phase = (form & 4) != 0 ? kPhases - 1 : 0;
    header.last_segment = (form & 4) != 0 && counts_segments ? kBeats - 1 : 0;
    const std::uint64_t last_flags = (form & 8) != 0 ? mrd::kLastInSlice : 0;
    for (int repetition = 0; repetition < 2; ++repetition) {
      for (int turn = 0; turn < 2 * kBeats; ++turn) {
        const int beat = repetition == 0 ? turn % kBeats : turn / 2;
        const int slice = repetition == 0 ? turn / kBeats : turn % 2;
        push_beat(beat, kPhases, beat == kBeats - 1 ? last_flags : 0, slice, repetition);
      }
    }
    if ((form & 12) != 12) flush();
    expect_cines(4);
  }
}

TEST_F(Cine, StretchesBeatsOfOtherLengthsAndDropsOneThatWasAcquiredAgain) {
  for (const auto& [beat, phases] : {std::pair(0, 6), {1, 2}, {1, 5}, {2, 4}, {3, 5}})
    push_beat(beat, phases, mrd::kLastInSlice);
  flush();
  expect_cines(1);
  restart();
  header.retro_gated_images = kPhases;
  for (int beat = 0; beat < kBeats; ++beat) push_beat(beat, 9 + beat, 0);
  flush();
  expect_cines(1);
}

TEST_F(Cine, ThatOnlyItsSecondBeatRevealsIsRefusedWithTheSettingThatSettlesIt) {
  interleaves = true;
  const auto push_scan = [&] {
    restart();
    for (int beat = 0; beat < kBeats; ++beat) push_beat(beat, kPhases, mrd::kLastInSlice);
    flush();
  };
  EXPECT_THAT(push_scan, testing::ThrowsMessage<Error>(HasSubstr("cine=segmented")));
  options.readouts.cine = CineMode::kSegmented;
  push_scan();
  expect_cines(1);
  options.readouts.cine = CineMode::kRealTime;
  push_scan();
  EXPECT_EQ(frames.size(), kBeats * kPhases);
}

TEST_F(Cine, RealTimeFramesThatCountPhasesLeaveAtOnce) {
  for (int form = 0; form < 4; ++form) {
    SCOPED_TRACE(form);
    restart();
    const bool is_flagged = (form & 1) != 0;
    header.last_phase = kPhases - 1;
    header.acceleration = (form & 2) != 0 ? 4 : 1;
    header.last_segment = (form & 2) != 0 ? 4 : 0;  // as Siemens states it
    for (int frame = 0; frame < 3 * kPhases; ++frame) {
      push_lines({.ky = frame % 4 - kLines / 2,
                  .flags = is_flagged ? mrd::kLastInSlice : 0,
                  .counters = counted(0, frame % kPhases)},
                 kLines / 4, 4);
      ASSERT_EQ(frames.size(), frame + (is_flagged ? 1 : 0));
    }
  }
}

}  // namespace
}  // namespace tactus::io
