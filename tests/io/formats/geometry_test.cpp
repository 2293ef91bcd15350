// The geometry of views, from JSON and from a C-arm's angles; poses.
#include <fmt/ranges.h>

#include "dicom_peer.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "kernels/math/transform.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;
using gdcm::VR;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Millimetres kLeft{1, 0, 0};
constexpr Millimetres kRight{-1, 0, 0};
constexpr Millimetres kPosterior{0, 1, 0};
constexpr Millimetres kAnterior{0, -1, 0};
constexpr Millimetres kHead{0, 0, 1};
constexpr Millimetres kFeet{0, 0, -1};

void expect_view(const ViewGeometry& actual, const ViewGeometry& expected) {
  EXPECT_LT(length(actual.source - expected.source), 1e-6);
  EXPECT_LT(length(actual.detector - expected.detector), 1e-6);
  EXPECT_LT(length(actual.u - expected.u), 1e-9);
  EXPECT_LT(length(actual.v - expected.v), 1e-9);
}

std::string json_of(const Transform& rows) {
  return fmt::format("[{}], [{}], [{}]", fmt::join(rows[0], ","), fmt::join(rows[1], ","),
                     fmt::join(rows[2], ","));
}

class GeometryJson : public testing::Test {
 protected:
  ViewGeometry read_view(const std::string& members) const {
    write_file(path, R"({"views": [{)" + members + "}]}");
    return read_geometry(path, {101, 60}).at(0);
  }

  Transform read_rows(const std::string& rows) const {
    write_file(path, R"({"matrix": [)" + rows + "]}");
    return read_pose(path);
  }

  ScratchFolder folder;
  fs::path path = folder / "geometry ü";
};

TEST_F(GeometryJson, VectorsAreTakenAsTheyAre) {
  expect_view(read_view(R"("source": [1,2,3], "detector": [4,500,6], "u": [0.5,0,0], "v": [0,0,-1])"),
              {{1, 2, 3}, {4, 500, 6}, {0.5, 0, 0}, {0, 0, -1}});
}

TEST_F(GeometryJson, AMatrixOfAnyScaleAndSignGivesItsCamera) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> any(-2, 2);
  for (int trial = 0; trial < 10; ++trial) {
    // A pinhole 700 mm before the origin and 1000 mm before pixels of 0.5 x 0.25 mm, aimed at pixel (40, 35).
    const double mirror = trial % 2 == 0 ? 1 : -1;
    const double scale = any(random);
    const Transform lens = from_columns(Millimetres{2000 * mirror, 0, 0} * scale,
                                        Millimetres{0, 4000, 0} * scale, Millimetres{40, 35, 1} * scale, {});
    const Transform to_camera = rigid_motion({any(random), any(random), any(random)}, {5, -8, 700});
    const Transform to_room = inverse(to_camera);
    const std::string matrix = fmt::format(R"("matrix": [{}])", json_of(compose(lens, to_camera)));
    const auto camera = [&](double size) -> ViewGeometry {
      return {move_point(to_room, {}), move_point(to_room, Millimetres{5 * mirror, -1.375, 1000} * size),
              move_direction(to_room, {0.5 * mirror * size, 0, 0}),
              move_direction(to_room, {0, 0.25 * size, 0})};
    };
    expect_view(read_view(matrix + R"(, "pixel_mm": 0.5)"), camera(1));
    expect_view(read_view(matrix), camera(1.4));
    const Millimetres behind = move_point(to_room, {0, 0, -500});
    expect_view(read_view(fmt::format(R"({}, "in_front": [{},{},{}])", matrix, behind.x, behind.y, behind.z)),
                camera(-1));
  }
}

TEST_F(GeometryJson, ABadViewIsRefusedWithTheCause) {
  const std::string ends = R"("source": [0,0,0], "detector": [0,9,0], )";
  for (const auto& bad : std::vector<std::pair<std::string, std::string>>{
           {ends + R"("u": [1,0,0])", R"(view 0: "v" is missing)"},
           {ends + R"("u": [1,0,0], "v": [0,0,NaN])", R"("v" has to be 3 finite numbers)"},
           {ends + R"("u": [1,0,0], "v": [2,0,0])", "parallel"},
           {ends + R"("u": [1,0,0], "v": [0,1,0])", "plane of the detector"},
           {ends, "not valid JSON"},
           {R"("matrix": [[1,0,0,0], [0,1,0,0], [0,0,0,1]])", "singular"},
           {R"("matrix": [[1,0,0,0], [0,1,0,0], [0,0,1,0]])", "in_front"},
           {R"("matrix": [1,0,0,0, 0,1,0,0, 0,0,1,9])", "3 rows of 4"}}) {
    EXPECT_THAT(refusal(path, [&] { read_view(bad.first); }), HasSubstr(bad.second));
  }
}

TEST_F(GeometryJson, ARoundedPoseBecomesRigid) {
  const Transform pose = read_rows("[0.866,-0.5,0,1], [0.5,0.866,0,2], [0,0,1,3], [0,0,0,1]");
  EXPECT_LT(length(move_point(pose, {10, 0, 0}) - Millimetres{9.66, 7, 3}), 1e-3);
  EXPECT_NEAR(determinant(pose), 1, 1e-12);
}

TEST_F(GeometryJson, APoseThatIsNotRigidIsRefused) {
  for (const auto& bad : {std::pair("[1,0,0,0], [0,1,0,0], [0,0,1,0], [4,5,6,1]", "last column"),
                          {"[1,0,0,0], [0,1,0,0], [0,0,-1,0], [0,0,0,1]", "mirrors"},
                          {"[1,0,0,0], [0,1.01,0,0], [0,0,1,0], [0,0,0,1]", "scales"},
                          {"[1,0,0,0], [0,1,0,0], [0,0,1,0]", "4 rows"}}) {
    EXPECT_THAT(refusal(path, [&] { read_rows(bad.first); }), HasSubstr(bad.second));
  }
}

class Orbit : public testing::Test {
 protected:
  static ScanGeometry read(const std::string& members, const std::vector<double>& own_degrees = {}) {
    return parse_scan_geometry("g.json", R"({"orbit": {)" + members + "}}", {8, 8}, own_degrees);
  }

  std::vector<double> heights_mm(const std::string& members) const {
    std::vector<double> heights;
    for (const ViewGeometry& view : read(cone + members).views) {
      EXPECT_EQ(view.source.z, view.detector.z);
      heights.push_back(std::round(view.source.z * 1e6) / 1e6);
    }
    return heights;
  }

  const std::string cone = R"("source_mm": 500, "detector_mm": 300, "pixel_mm": [2, 3], )";
};

TEST_F(Orbit, TurnsAnticlockwiseFromX) {
  for (const char* angles :
       {R"(, "views": 2, "step_degrees": -90, "first_degrees": 90)", R"(, "angles_degrees": [90, 0])", ""}) {
    const ScanGeometry scan = read(cone + R"("offset_pixels": [0.5, 2])" + angles,
                                   *angles == 0 ? std::vector{90.0, 0.0} : std::vector{7.0});
    ASSERT_EQ(scan.views.size(), 2);
    EXPECT_FALSE(scan.is_parallel);
    expect_view(scan.views[0], {{0, 500, 0}, {-1, -300, -6}, {-2, 0, 0}, {0, 0, -3}});
    expect_view(scan.views[1], {{500, 0, 0}, {-300, 1, -6}, {0, 2, 0}, {0, 0, -3}});
  }
  EXPECT_EQ(
      parse_geometry("g.json", R"({"orbit": {)" + cone + R"("views": 3, "step_degrees": 1}})", {8, 8}).size(),
      3);
}

TEST_F(Orbit, AHelixRisesWhicheverWayItTurns) {
  EXPECT_THAT(heights_mm(R"("pitch_mm": 8, "views": 3, "step_degrees": 270)"), ElementsAre(-6, 0, 6));
  EXPECT_THAT(heights_mm(R"("pitch_mm": 8, "views": 3, "step_degrees": -90)"), ElementsAre(-2, 0, 2));
  EXPECT_THAT(heights_mm(R"("pitch_mm": -8, "first_height_mm": 1, "angles_degrees": [180, 270, 0, 90])"),
              ElementsAre(1, -1, -3, -5));
}

TEST_F(Orbit, ParallelRaysKeepTheirDirectionUnderAnOffset) {
  const std::string parallel = R"("parallel": true, "pixel_mm": 2)";
  const ScanGeometry plain = parallel_geometry({30}, {2, 2});
  EXPECT_TRUE(plain.is_parallel && read(parallel, {30}).is_parallel);
  const auto [source, detector, u, v] = plain.views.at(0);
  expect_view(read(parallel, {30}).views.at(0), plain.views[0]);
  expect_view(read(parallel + R"(, "offset_pixels": [3, 0])", {30}).views.at(0),
              {source + u * 3, detector + u * 3, u, v});
  EXPECT_THROW(parallel_geometry({30}, {0, 0}), Error);
  EXPECT_THROW(parallel_geometry({NAN}, {1, 1}), Error);
}

TEST_F(Orbit, OnlyTomographyTakesParallelBeams) {
  const std::string list =
      R"("views": [{"source": [0,0,0], "detector": [0,9,0], "u": [1,0,0], "v": [0,0,1]}])";
  for (const std::string& json : std::vector<std::string>{
           R"({"parallel": true, )" + list + "}", R"({"parallel": true, "orbit": {"pixel_mm": 1}})",
           R"({"orbit": {"parallel": true, "pixel_mm": 1}})"}) {
    EXPECT_TRUE(parse_scan_geometry("g.json", json, {8, 8}, {0}).is_parallel);
    EXPECT_THAT(refusal("g.json",
                        [&] {
                          parse_geometry("g.json", json, {8, 8});
                        }),
                HasSubstr("parallel beams"));
  }
  // Beside a list, registration ignores other keys.
  const std::string others = R"({"orbit": {"parallel": true}, "parallel": "no", )" + list + "}";
  EXPECT_EQ(parse_geometry("g.json", others, {8, 8}).size(), 1);
  EXPECT_THAT(refusal("g.json",
                      [&] {
                        parse_scan_geometry("g.json", others, {8, 8});
                      }),
              HasSubstr("true or false"));
}

TEST_F(Orbit, AMistakeIsRefusedWithTheCause) {
  for (const auto& bad : {std::pair(R"("pitch": 3)", R"(orbit: "pitch" is unknown; the keys are source_mm)"),
                          {R"("pitch_mm": 3)", "angles are missing"},
                          {R"("views": 3)", R"("step_degrees" is missing)"},
                          {R"("views": 3, "step_degrees": 0)", "is 0"},
                          {R"("views": 2.5, "step_degrees": 1)", "whole number"},
                          {R"("views": 100001, "step_degrees": 1)", "1 to 100000"},
                          {R"("views": 3, "step_degrees": 1e308)", "no finite angle"},
                          {R"("views": 1, "angles_degrees": [0])", "either"},
                          {R"("angles_degrees": [])", "0 angles"},
                          {R"("angles_degrees": [0, NaN])", "finite numbers"},
                          {R"("angles_degrees": [0], "offset_pixels": 1)", "2 finite numbers"},
                          {R"("angles_degrees": [0], "pixel_mm": -1)", "positive"},
                          {R"("angles_degrees": [0], "detector_mm": -300)", "from the axis"},
                          {R"("angles_degrees": [0], "source_mm": "5")", "finite number"},
                          {R"("angles_degrees": [0], "source_mm": 1e9)", "beyond"}}) {
    EXPECT_THAT(refusal("g.json", [&] { read(cone + bad.first); }), HasSubstr(bad.second));
  }
}

class Carm : public testing::Test {
 protected:
  static gdcm::DataElement primary(const char* degrees) { return text(0x0018'1510, VR::DS, degrees); }
  static gdcm::DataElement secondary(const char* degrees) { return text(0x0018'1511, VR::DS, degrees); }
  static gdcm::DataElement orientation(const char* letters) { return text(0x0020'0020, VR::CS, letters); }
  static gdcm::DataElement increments(const char* degrees) { return text(0x0018'1520, VR::DS, degrees); }
  static gdcm::DataElement dynamic(std::uint32_t tag = 0x0018'1500) { return text(tag, VR::CS, "DYNAMIC"); }

  static ViewGeometry view(const Millimetres& to_detector, const Millimetres& row,
                           const Millimetres& column) {
    return {to_detector * -700, to_detector * 300, row * 0.25, column * 0.5};
  }

  /// Three frames, from the front unless `more` says otherwise.
  static void write(const fs::path& file, const Elements& more) {
    Elements all{text(0x0018'1110, VR::DS, "1000"), text(0x0018'1111, VR::DS, "700"),
                 text(0x0018'1164, VR::DS, "0.5\\0.25"), primary("0"), secondary("0")};
    all.insert(all.end(), more.begin(), more.end());
    PeerRun{Words(6), all}.write(file);
  }

  std::vector<ViewGeometry> read(const Elements& more, std::string_view stated = "upright") {
    write(path, more);
    notes.clear();
    return read_carm_geometry(path, notes, stated);
  }

  static void expect_half_turn(const std::vector<ViewGeometry>& views) {
    ASSERT_EQ(views.size(), 3);
    expect_view(views[0], view(kRight, kAnterior, kFeet));
    expect_view(views[1], view(kAnterior, kLeft, kFeet));
    expect_view(views[2], view(kLeft, kPosterior, kFeet));
  }

  /// The half turn, in functional groups.
  static gdcm::DataElement enhanced(const char* last_table_mm) {
    const auto frame = [](const char* degrees, const char* table_mm) -> Elements {
      return {sequence(0x0018'9405, {{primary(degrees), secondary("0")}}),
              sequence(0x0018'9406, {{text(0x300A'0129, VR::DS, table_mm)}})};
    };
    return sequence(0x5200'9230, {frame("-90", "100"), frame("0", "100"), frame("90", last_table_mm)});
  }

  ScratchFolder folder;
  fs::path path = folder / "run";
  std::vector<std::string> notes;
};

TEST_F(Carm, PositiveAnglesTakeTheDetectorToTheLeftAndTheHead) {
  expect_view(read({primary("90")})[0], view(kLeft, kPosterior, kFeet));
  expect_view(read({secondary("90")})[0], view(kHead, kLeft, kAnterior));
  const double cosine = std::sqrt(0.75);
  expect_view(read({primary("-90"), secondary("-30")})[0],
              view(kRight * cosine + kFeet * 0.5, kAnterior, kFeet * cosine + kLeft * 0.5));
}

TEST_F(Carm, PatientOrientationTurnsAndMirrors) {
  expect_view(read({orientation("F\\R")}, "")[0], view(kAnterior, kFeet, kRight));
  EXPECT_THAT(notes, IsEmpty());
  expect_view(read({primary("180"), orientation("L\\F")}, "")[0], view(kPosterior, kLeft, kFeet));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("mirrored")));
}

TEST_F(Carm, LeftAndRightAreNotGuessed) {
  EXPECT_THAT(refusal(path, [&] { read({}, ""); }), HasSubstr("is missing, so left and right are unknown"));
  EXPECT_THAT(refusal(path, [&] { read({orientation("P\\F")}, ""); }), HasSubstr("does not fit"));
  expect_view(read({orientation("P\\F")}, "upright")[0], view(kAnterior, kLeft, kFeet));
  expect_view(read({orientation("L\\F")}, "R,F")[0], view(kAnterior, kRight, kFeet));
}

TEST_F(Carm, ARotationIsReadInEachEncoding) {
  expect_half_turn(read({dynamic(), primary("-90"), increments("90"), orientation("A\\F")}, ""));
  expect_half_turn(read({dynamic(), primary("-90"), increments(R"(0\90\180)")}));
  expect_half_turn(read({dynamic(), increments(R"(-90\0\90)")}));
  expect_half_turn(read({dynamic(), enhanced("100.1")}));
}

TEST_F(Carm, AFolderGivesTheViewsOfItsImagesInOrder) {
  const fs::path runs = folder / "runs";
  fs::create_directory(runs);
  write(runs / "dark.dcm", {});
  write(runs / "run10.dcm", {primary("90"), text(0x0018'1130, VR::DS, "900")});
  write(runs / "run2.dcm", {});
  const std::vector<ViewGeometry> views = read_carm_geometry(runs, notes, "upright");
  ASSERT_EQ(views.size(), 6);
  expect_view(views[3], view(kLeft, kPosterior, kFeet));
  write(runs / "run2.dcm", {text(0x0018'1130, VR::DS, "880")});
  EXPECT_THAT(refusal(runs / "run10.dcm", [&] { read_carm_geometry(runs, notes, "upright"); }),
              HasSubstr("table that moved"));
}

TEST_F(Carm, WhatCannotBePlacedIsRefusedWithTheCause) {
  for (const auto& bad : std::vector<std::pair<Elements, std::string>>{
           {{primary("")}, "PositionerPrimaryAngle (0018,1510)"},
           {{text(0x0018'1111, VR::DS, "0")}, "DistanceSourceToPatient"},
           {{text(0x0018'1111, VR::DS, "1100")}, "ends before the isocentre"},
           {{text(0x0018'1530, VR::DS, "5")}, "tilted"},
           {{text(0x0008'0060, VR::CS, "MG")}, "not from a C-arm"},
           {{dynamic()}, "Increment"},
           {{dynamic(), increments("0\\1")}, "Increment"},
           {{dynamic(), increments(R"(0\2\2)")}, "repeat one value"},
           {{dynamic(0x0018'1134)}, "table that moves"},
           {{enhanced("110")}, "moved before frame 2"}}) {
    EXPECT_THAT(refusal(path, [&] { read(bad.first); }), HasSubstr(bad.second));
  }
}

}  // namespace
}  // namespace tactus::io
