// What the sinks and writers leave on disk, read by other libraries.
#include <gif_lib.h>
#include <ismrmrd/dataset.h>
#include <ismrmrd/meta.h>
#include <ismrmrd/xml.h>
#include <png.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <numbers>

#include "io/image_sink.hpp"
#include "io/raw_writer.hpp"
#include "io/system/pending_file.hpp"
#include "io_test.hpp"

namespace tactus::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::array kImageFiles{"out.h5",  "out.cfl", "out.png",  "out.gif",
                                 "out.tif", "out.dcm", "out%d.png"};

template <class Value>
std::vector<Value> first_of(const Value* values, std::size_t count) {
  return {values, values + count};
}

class Output : public testing::Test {
 protected:
  Output() {
    scan.matrix_x = 16;
    scan.matrix_y = 8;
    scan.field_of_view_mm = {320, 160, 6};
    label.series = {1, 2, 3};
    label.geometry = {{4, 5, 6}, {0, 1, 0}, {0, 0, -1}, {-1, 0, 0}, {0, 0, 7}};
    label.phase = 8;
    label.acquisition_time_stamp = 9;
    label.physiology_time_stamp = {10, 0, 0};
  }

  /// Two interleaved slices of 2 x 1 pixels. The first brightens, and the second is a hundred times as
  /// strong.
  std::filesystem::path write_movie(const char* name, int frames) {
    const auto sink = create_image_sink(folder / name, scan);
    for (int frame = 0; frame < frames; ++frame) {
      label.repetition = frame;
      label.series.slice = 0;
      sink->write({label, 2, 1, ImageKind::kMagnitude, std::vector{frame + 1.0F, NAN}});
      label.series.slice = 1;
      sink->write({label, 2, 1, ImageKind::kMagnitude, std::vector{25.0F, 100.0F}});
    }
    sink->finish();
    return folder / name;
  }

  ScratchFolder folder;
  ScanDescription scan;
  FrameLabel label;
};

TEST_F(Output, IsmrmrdImagesCarryGeometryCountersAndASteadyWindow) {
  constexpr int kFrames = 70;  // more than two batches of headers
  ISMRMRD::Dataset file(write_movie("out.h5", kFrames).c_str(), "dataset", false);
  ASSERT_EQ(file.getNumberOfImages("image_0"), 2 * kFrames);
  for (const int index : {0, 1, 64, 2 * kFrames - 2}) {
    ISMRMRD::Image<float> image;
    file.readImage("image_0", index, image);
    const ISMRMRD::ImageHeader& head = image.getHead();
    EXPECT_EQ(image(0), index % 2 == 0 ? index / 2 + 1 : 25);
    EXPECT_THAT(first_of(head.matrix_size, 3), ElementsAre(2, 1, 1));
    EXPECT_THAT((std::array{image.getFieldOfViewY(), image.getPositionZ(), image.getReadDirectionY(),
                            image.getPhaseDirectionZ(), image.getSliceDirectionX(),
                            image.getPatientTablePositionZ()}),
                ElementsAre(160, 6, 1, -1, -1, 7));
    EXPECT_THAT(
        (std::array{head.slice, head.contrast, head.set, head.phase, head.repetition, head.image_index}),
        ElementsAre(index % 2, 2, 3, 8, index / 2, index + 1));
    EXPECT_EQ(image.getImageType(), ISMRMRD::ISMRMRD_IMTYPE_MAGNITUDE);
    EXPECT_EQ(image.getAcquisitionTimeStamp(), 9);
    EXPECT_EQ(image.getPhysiologyTimeStamp(0), 10);

    ISMRMRD::MetaContainer meta;
    ISMRMRD::deserialize(image.getAttributeString(), meta);
    const double of_first_slice = index == 0 ? 1.1 : 12.1;  // renewed once, at eleven times the brightness
    EXPECT_FLOAT_EQ(meta.as_double("WindowWidth"), index % 2 == 0 ? of_first_slice : 110);
    EXPECT_FLOAT_EQ(meta.as_double("WindowCenter"), meta.as_double("WindowWidth") / 2);
    EXPECT_EQ(meta.as_double("ImageRowDir", 1), 1);
    EXPECT_EQ(meta.as_double("ImageColumnDir", 2), -1);
  }
}

TEST_F(Output, IsmrmrdImagesMayBeComplex) {
  const auto sink = create_image_sink(folder / "out.h5", scan);
  sink->write({label, 1, 2, ImageKind::kComplex, std::vector{1.0F, 2.0F, 3.0F, 4.0F}});
  sink->finish();
  ISMRMRD::Image<complex_float_t> image;
  ISMRMRD::Dataset((folder / "out.h5").c_str(), "dataset", false).readImage("image_0", 0, image);
  EXPECT_EQ(image.getImageType(), ISMRMRD::ISMRMRD_IMTYPE_COMPLEX);
  EXPECT_EQ(image(0, 1), complex_float_t(3, 4));
}

std::vector<png_byte> read_png(const std::filesystem::path& path, png_uint_32 expected_width) {
  png_image picture{};
  picture.version = PNG_IMAGE_VERSION;
  EXPECT_TRUE(png_image_begin_read_from_file(&picture, path.c_str()));
  EXPECT_EQ(picture.width, expected_width);
  std::vector<png_byte> greys(PNG_IMAGE_SIZE(picture));
  EXPECT_TRUE(png_image_finish_read(&picture, nullptr, greys.data(), 0, nullptr));
  return greys;
}

TEST_F(Output, PngShowsTheLastFramesSideBySide) {
  EXPECT_THAT(read_png(write_movie("out.png", 3), 4), ElementsAre(232, 0, 58, 232));
}

TEST_F(Output, PngShowsTheWholeCircleOfPhase) {
  const auto sink = create_image_sink(folder / "out.png", scan);
  constexpr float kPi = std::numbers::pi_v<float>;
  sink->write({label, 1, 3, ImageKind::kPhase, std::vector{-kPi, kPi / 2, kPi}});
  sink->finish();
  EXPECT_THAT(read_png(folder / "out.png", 1), ElementsAre(0, 191, 255));
}

TEST_F(Output, GifKeepsOneWindowForEachSeries) {
  GifFileType* gif = DGifOpenFileName(write_movie("out.gif", 2).c_str(), nullptr);
  ASSERT_NE(gif, nullptr);
  ASSERT_EQ(DGifSlurp(gif), GIF_OK);
  ASSERT_EQ(gif->ImageCount, 2);
  EXPECT_EQ(gif->SWidth, 4);
  EXPECT_EQ(gif->SColorMap->Colors[58].Green, 58);
  EXPECT_THAT(first_of(gif->SavedImages[0].RasterBits, 4), ElementsAre(116, 0, 58, 232));
  EXPECT_THAT(first_of(gif->SavedImages[1].RasterBits, 4), ElementsAre(232, 0, 58, 232));
  DGifCloseFile(gif, nullptr);
}

TEST_F(Output, AnUnfinishedSinkLeavesNothing) {
  for (const char* name : kImageFiles) {
    EXPECT_THAT(refusal(folder / name, [&] { write_movie(name, 0); }), HasSubstr("no images"));
    const auto sink = create_image_sink(folder / name, scan);
    const std::vector pixels{1.0F, 2.0F};
    sink->write({label, 2, 1, ImageKind::kMagnitude, pixels});
    EXPECT_FALSE(std::filesystem::exists(folder / name));
    EXPECT_THROW(sink->write({label, 1, 2, ImageKind::kMagnitude, pixels}), Error);
    EXPECT_THROW(sink->write({label, 2, 1, ImageKind::kComplex, pixels}), Error);
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Output, BadNamesAreRefusedUpFront) {
  const auto check = [](const std::filesystem::path& path) {
    return refusal(path, [&] { check_image_output(path); });
  };
  EXPECT_THROW(check_image_output(folder / "out.jpg"), UsageError);
  EXPECT_THAT(check(folder / "out"), HasSubstr(".h5, .cfl, .dcm, .tif"));
  EXPECT_THAT(check(folder / "missing/out.h5"), HasSubstr("folder does not exist"));
  std::filesystem::create_directory(folder / "taken.h5");
  EXPECT_THAT(check(folder / "taken.h5"), HasSubstr("is a folder"));
}

TEST_F(Output, APendingFileReplacesItsTargetOnlyOnCommit) {
  write_file(folder / "report", "old");
  std::filesystem::create_symlink("report", folder / "link");
  PendingFile(folder / "link").append("lost");
  PendingFile file(folder / "link");
  file.append("new");
  EXPECT_EQ(contents(folder / "report"), "old");
  file.commit();
  EXPECT_EQ(contents(folder / "report"), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
}

/// A limit on the size of files stands in for a full disk. Returns whether every failure was clean.
bool fails_cleanly_without_room() {
  std::signal(SIGXFSZ, SIG_IGN);
  const ScratchFolder folder;
  const std::vector<float> pixels(32 * 32, 1);
  for (const rlim_t room_bytes : {10, 3'000, 50'000}) {
    const rlimit limit{room_bytes, RLIM_INFINITY};
    setrlimit(RLIMIT_FSIZE, &limit);
    for (const char* name : {"out.h5", "out.cfl", "out.gif", "out.tif", "out.dcm"}) {
      const std::string message = refusal(folder / name, [&] {
        const auto sink = create_image_sink(folder / name, {});
        for (int frame = 0; frame < 30; ++frame) sink->write({{}, 32, 32, ImageKind::kMagnitude, pixels});
        sink->finish();
      });
      if (message.find("File too large") == std::string::npos) return false;
    }
  }
  return std::filesystem::is_empty(folder.path());
}

TEST(OutputDeathTest, AFullDiskIsNamedAndLeavesNothing) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a fresh process, so that its exit is tested too
  EXPECT_EXIT(std::exit(fails_cleanly_without_room() ? 0 : 1), testing::ExitedWithCode(0), "^$");
}

class RawOutput : public Output {
 protected:
  /// Two frames after a noise scan.
  Scan write_and_read(const Kspace& kspace) {
    const auto writer = create_raw_writer(path, scan, 1);
    writer->write_noise({1, 2, {}, {{0, 2}, {2, 0}}});
    writer->write({label, kspace});
    writer->write({label, kspace});
    writer->finish();
    Scan result = read_scan(path);
    EXPECT_EQ(result.frames.size(), 2);
    EXPECT_EQ(result.frames.at(1).kspace.data, kspace.data);
    expect_near(result.frames.at(1).kspace.trajectory, kspace.trajectory);
    return result;
  }

  std::filesystem::path path = folder / "raw.h5";
  std::vector<Complex> values{{1, 2}, {3, 4}, {5, 6}, {7, 8}};
};

TEST_F(RawOutput, IsStandardIsmrmrd) {
  scan.repetition_time_ms = 2.5;
  const Scan result = write_and_read({1, 2, {{-8, 0}, {4, 0}, {0, -4}, {0, 2}}, values});
  EXPECT_THAT(result.description.noise_covariance, ElementsAre(Complex{4, 0}));
  EXPECT_EQ(result.frames.at(0).label.geometry, label.geometry);
  EXPECT_EQ(result.frames.at(0).label.series, label.series);

  ISMRMRD::Dataset file(path.c_str(), "dataset", false);
  std::string xml;
  file.readHeader(xml);
  ISMRMRD::IsmrmrdHeader header;
  ISMRMRD::deserialize(xml.c_str(), header);
  EXPECT_EQ(header.encoding.at(0).trajectory, ISMRMRD::TrajectoryType::RADIAL);
  EXPECT_EQ(header.encoding.at(0).reconSpace.matrixSize.y, 8);
  EXPECT_THAT(header.sequenceParameters->TR.get(), ElementsAre(2.5));
  ASSERT_EQ(file.getNumberOfAcquisitions(), 5);
  ISMRMRD::Acquisition acquisition;
  file.readAcquisition(2, acquisition);
  EXPECT_TRUE(acquisition.isFlagSet(ISMRMRD::ISMRMRD_ACQ_LAST_IN_SLICE));
  EXPECT_EQ(acquisition.data(1, 0), complex_float_t(7, 8));
  EXPECT_EQ(acquisition.traj(1, 0), -0.5F);
}

TEST_F(RawOutput, KeepsACartesianScanCartesian) {
  scan.cartesian = CartesianSpacing{0.5F, 1};
  EXPECT_TRUE(
      write_and_read({1, 2, {{-0.5F, -4}, {0, -4}, {-0.5F, 3}, {0, 3}}, values}).description.cartesian);
}

}  // namespace
}  // namespace tactus::io
