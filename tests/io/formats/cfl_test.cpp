// BART's files, against bytes laid out here.
#include <cmath>

#include "io/image_sink.hpp"
#include "io/raw_writer.hpp"
#include "io_test.hpp"

namespace tactus::io {
namespace {

using testing::HasSubstr;

std::string bytes_of(const std::vector<Complex>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Complex)};
}

/// Each value tells its place in the file.
std::vector<Complex> counting(int count) {
  std::vector<Complex> values(count);
  for (int i = 0; i < count; ++i) values[i] = {static_cast<float>(i), 1};
  return values;
}

class Cfl : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& dimensions,
             const std::vector<Complex>& values) const {
    write_file(folder / (name + ".hdr"), "# Dimensions\n" + dimensions + " \n# Command\nphantom\n");
    write_file(folder / (name + ".cfl"), bytes_of(values));
  }

  /// Frames of two spokes of two samples, one along x and one along y, from minus to plus the frame's reach.
  void write_trajectory(const std::vector<float>& reaches, float z = 0) const {
    std::vector<Complex> values;
    for (const float r : reaches) {
      for (const float part : {-r, 0.0F, z, r, 0.0F, z, 0.0F, -r, z, 0.0F, r, z}) values.push_back({part, 0});
    }
    write("traj", "3 2 2 1 1 1 1 1 1 1 " + std::to_string(reaches.size()), values);
  }

  void write_kspace(int frames) const {
    write("ksp", "1 2 2 1 1 1 1 1 1 1 " + std::to_string(frames), counting(4 * frames));
  }

  template <class Kind = Error>
  std::string refusal_naming(const char* name) const {
    return refusal<Kind>(folder / name, [&] { read_scan(folder / "ksp.cfl", options); });
  }

  ScratchFolder folder;
  SourceOptions options{.trajectory = folder / "traj"};
};

TEST_F(Cfl, ReadsFramesAndSlicesWithACyclicTrajectory) {
  write("ksp", "1 2 2 3 1 1 1 1 1 1 3 1 1 2", counting(12 * 3 * 2));
  write_trajectory({10, 9});
  for (const char* name : {"ksp", "ksp.cfl", "ksp.hdr"}) {
    const Scan scan = read_scan(folder / name, options);
    ASSERT_EQ(scan.frames.size(), 6);
    for (int i = 0; i < 6; ++i) {
      const FrameLabel& label = scan.frames[i].label;
      const Kspace& kspace = scan.frames[i].kspace;
      EXPECT_EQ(label.repetition, i / 2);
      EXPECT_EQ(label.series.slice, i % 2);
      EXPECT_EQ(kspace.value(1, 2, 0).re, 36 * (i % 2) + 12 * (i / 2) + 4 * 2 + 2);
      EXPECT_EQ(kspace.position(1, 0), (KPoint{0, i / 2 == 1 ? -9.0F : -10.0F}));
    }
  }
}

TEST_F(Cfl, TheMatrixHoldsTheWholeTrajectory) {
  const auto matrix = [&](const std::vector<float>& reaches) {
    write_kspace(static_cast<int>(reaches.size()));
    write_trajectory(reaches);
    return read_scan(folder / "ksp", options).description.matrix_y;
  };
  EXPECT_EQ(matrix({95.75F}), 192);
  EXPECT_EQ(matrix({128.004F}), 256);
  EXPECT_EQ(matrix({128.01F}), 258);
  std::vector<float> reaches(100, 10);
  reaches[1] = 20;
  EXPECT_THAT(refusal(folder / "traj", [&] { matrix(reaches); }), HasSubstr("set matrix to 40"));
  reaches[0] = 11;
  EXPECT_EQ(matrix(reaches), 40);
}

TEST_F(Cfl, ANormalizedTrajectoryNeedsItsUnitsAndAMatrix) {
  write_kspace(1);
  write_trajectory({0.5F});
  EXPECT_THAT(refusal_naming("traj"), HasSubstr("set trajectory_units and matrix"));
  options.trajectory_units = TrajectoryUnits::kCyclesPerPixel;
  EXPECT_THAT(refusal_naming<UsageError>("traj"), HasSubstr("set matrix"));
  options.matrix = 64;
  EXPECT_EQ(read_scan(folder / "ksp", options).frames.at(0).kspace.position(0, 1), (KPoint{32, 0}));
}

TEST_F(Cfl, CartesianZerosAreUnsampled) {
  std::vector<Complex> values = counting(4 * 3 * 2);
  for (const int at : {0, 3, 4, 5, 6, 7, 12, 16, 17, 18, 19})
    values[at] = {};  // line 1, a point, and one coil's point
  write("ksp", "4 3 1 2", values);
  const Scan scan = read_scan(folder / "ksp");
  EXPECT_TRUE(scan.description.cartesian);
  EXPECT_EQ(scan.description.matrix_x, 4);
  EXPECT_EQ(scan.description.matrix_y, 3);
  const Kspace& kspace = scan.frames.at(0).kspace;
  ASSERT_EQ(kspace.readouts(), 2);
  EXPECT_TRUE(std::isnan(kspace.position(0, 0).x));
  EXPECT_EQ(kspace.position(0, 3), (KPoint{1, -1}));
  EXPECT_EQ(kspace.position(1, 0), (KPoint{-2, 1}));
  EXPECT_EQ(kspace.value(1, 1, 0).re, 20);
}

TEST_F(Cfl, RefusesWhatDoesNotFit) {
  write_kspace(1);
  EXPECT_THAT(refusal_naming("traj.cfl"), HasSubstr("No such file"));
  write_trajectory({10}, 3);
  EXPECT_THAT(refusal_naming("traj.cfl"), HasSubstr("3D"));
  write("ksp", "1 2 3", counting(6));
  EXPECT_THAT(refusal_naming("traj.cfl"), HasSubstr("[3, 2, 3, 1]"));
  options.trajectory.clear();
  EXPECT_THAT(refusal_naming<UsageError>("ksp.cfl"), HasSubstr("--trajectory"));
  for (const char* dimensions : {"2 3", "4294967296 4294967296 4"}) {
    write("ksp", dimensions, counting(4));
    EXPECT_THAT(refusal_naming("ksp.cfl"), HasSubstr("truncated"));
  }
  for (const char* dimensions : {"", "2 -2", "2 two"}) {
    write("ksp", dimensions, counting(4));
    EXPECT_THAT(refusal_naming("ksp.hdr"), HasSubstr("damaged"));
  }
  write("ksp", "2 1 1 1 2", counting(4));
  EXPECT_THAT(refusal_naming("ksp.cfl"), HasSubstr("dimension 4"));
}

TEST_F(Cfl, ImagesGoToTheTimeAndSliceDimensions) {
  const auto sink = create_image_sink(folder / "out.cfl", {});
  for (const auto& [slice, level] : {std::pair{7, 1.0F}, {3, 2.0F}, {7, 3.0F}}) {
    FrameLabel label;
    label.series.slice = slice;
    sink->write({label, 2, 1, ImageKind::kMagnitude, std::vector{level, -level}});
  }
  sink->finish();
  EXPECT_EQ(contents(folder / "out.hdr"), "# Dimensions\n2 1 1 1 1 1 1 1 1 1 2 1 1 2 1 1\n");
  EXPECT_EQ(contents(folder / "out.cfl"),
            bytes_of({{2, 0}, {-2, 0}, {}, {}, {1, 0}, {-1, 0}, {3, 0}, {-3, 0}}));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
}

TEST_F(Cfl, RawFilesComeWithTheirTrajectory) {
  const auto writer = create_raw_writer(folder / "raw.cfl", {}, 2);
  writer->write({{}, {2, 1, {{1, 2}, {3, 4}}, counting(4)}});
  writer->finish();
  EXPECT_THAT(contents(folder / "raw.hdr"), HasSubstr("\n1 1 2 2 1 "));
  EXPECT_THAT(contents(folder / "raw_traj.hdr"), HasSubstr("\n3 1 2 1 1 "));
  EXPECT_EQ(contents(folder / "raw.cfl"), bytes_of({{0, 1}, {2, 1}, {1, 1}, {3, 1}}));
  EXPECT_EQ(contents(folder / "raw_traj.cfl"), bytes_of({{1, 0}, {2, 0}, {}, {3, 0}, {4, 0}, {}}));
}

}  // namespace
}  // namespace tactus::io
