// How long a movie shows the frame before a gap.
#include <gif_lib.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <vector>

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

}  // namespace
}  // namespace tactus::io
