// The times in a movie that has gaps.
#include <gif_lib.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <utility>
#include <vector>

#include "io/frame_source.hpp"
#include "io/image_sink.hpp"
#include "support/scratch_folder.hpp"

namespace tactus::io {
namespace {

std::vector<int> gif_delays_ms(const ScanDescription& scan, const std::vector<FrameLabel>& labels) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder / "movie.gif";
  const auto sink = create_image_sink(path, scan);
  const std::array<float, 1> pixels{1};
  for (const FrameLabel& label : labels)
    sink->write({label, 1, 1, scan.detector ? ImageKind::kTransmission : ImageKind::kMagnitude, pixels});
  sink->finish();

  GifFileType* gif = DGifOpenFileName(path.c_str(), nullptr);
  DGifSlurp(gif);
  std::vector<int> delays;
  for (int picture = 0; picture < gif->ImageCount; ++picture) {
    GraphicsControlBlock control{};
    DGifSavedExtensionToGCB(gif, picture, &control);
    delays.push_back(10 * control.DelayTime);
  }
  DGifCloseFile(gif, nullptr);
  return delays;
}

TEST(MissingFrames, OfAnXrayRunWithoutTimesLastAsLongAsTheOthers) {
  ScanDescription scan;
  scan.detector.emplace();
  std::vector<FrameLabel> labels;
  for (const std::uint16_t number : {65533, 65534, 1, 2}) labels.emplace_back().repetition = number;
  EXPECT_THAT(gif_delays_ms(scan, labels), testing::ElementsAre(40, 120, 40, 40));
}

TEST(MissingFrames, OfACineCountButThePauseBetweenItsBeatsDoesNot) {
  ScanDescription scan;
  scan.is_segmented_cine = true;
  std::vector<FrameLabel> labels;
  for (const int beat : {0, 1}) {
    for (const int phase : beat == 0 ? std::vector{0, 1, 2, 5} : std::vector{1, 2, 3}) {
      FrameLabel& label = labels.emplace_back();
      label.phase = phase;
      label.time_ms = 5000 * beat + 50 * phase;
    }
  }
  EXPECT_THAT(gif_delays_ms(scan, labels), testing::ElementsAre(50, 50, 150, 100, 50, 50, 50));
}

TEST(MissingFrames, KeepTheirTimeWhereTheTimesExceedAnOrdinaryDicomValue) {
  // The first fit once they are rounded, and the second do not.
  for (const auto& [period_ms, frames] : {std::pair{100.0 / 3, 7500}, {100'000.0, 9500}}) {
    const ScratchFolder folder;
    ScanDescription scan;
    scan.matrix_x = scan.matrix_y = 1;
    scan.detector.emplace().frame_time_ms = period_ms;
    const auto sink = create_image_sink(folder / "run.dcm", scan);
    const std::array<std::uint16_t, 1> greys{1};
    std::vector<double> written_ms;
    for (int frame = 0; frame < frames; frame += frame == 4 ? 3 : 1) {
      FrameLabel label;
      label.time_ms = written_ms.emplace_back(frame * period_ms);
      sink->write({label, 1, 1, ImageKind::kDisplay, {}, greys});
    }
    sink->finish();
    std::vector<double> read_ms;
    const auto source = open_frame_source(folder / "run.dcm");
    for (Frame frame; source->next(frame);) read_ms.push_back(label_of(frame).time_ms.value_or(-1));
    EXPECT_THAT(read_ms, testing::Pointwise(testing::DoubleNear(0.01), written_ms));
  }
}

}  // namespace
}  // namespace tactus::io
