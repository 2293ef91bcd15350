// X-ray frames and calibrations in HDF5.
#include <hdf5.h>
#include <ismrmrd/dataset.h>

#include <cmath>
#include <numeric>

#include "io/detector/calibration_file.hpp"
#include "io/detector_writer.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "xray_test.hpp"

namespace tactus::io {
namespace {

using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;

struct Dataset {
  const char* name;
  std::vector<hsize_t> sizes;
  std::vector<double> values;
  hid_t type = H5T_STD_U16LE;
  std::pair<const char*, const char*> attribute = {};
  bool compressed = false;
};

class Hdf5Frames : public XrayFiles {
 protected:
  void write(const std::vector<Dataset>& datasets) {
    const hid_t file = own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    const hid_t links = own(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(links, 1);
    for (const auto& [name, sizes, values, type, attribute, compressed] : datasets) {
      const hid_t properties = own(H5Pcreate(H5P_DATASET_CREATE));
      if (compressed) {
        H5Pset_chunk(properties, sizes.size(), sizes.data());
        H5Pset_deflate(properties, 1);
      }
      const hid_t space = own(H5Screate_simple(sizes.size(), sizes.data(), nullptr));
      const hid_t dataset = own(H5Dcreate2(file, name, type, space, links, properties, H5P_DEFAULT));
      if (!values.empty()) H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
      if (attribute.first == nullptr) continue;
      const hid_t text = own(H5Tcopy(H5T_C_S1));
      H5Tset_size(text, std::string_view(attribute.second).size());
      const hid_t scalar = own(H5Screate(H5S_SCALAR));
      H5Awrite(own(H5Acreate2(dataset, attribute.first, text, scalar, H5P_DEFAULT, H5P_DEFAULT)), text,
               attribute.second);
    }
    for (const hid_t id : std::exchange(owned_, {})) H5Idec_ref(id);
  }

  XrayScan read(const std::vector<Dataset>& datasets, const SourceOptions& options = {}) {
    write(datasets);
    return read_xray(path, options);
  }

  /// Frames of one pixel, which count from 0.
  XrayScan read_nxtomo(const std::vector<double>& keys) {
    std::vector<double> values(keys.size());
    std::iota(values.begin(), values.end(), 0);
    return read({{"scan 7/instrument/detector/data", {keys.size(), 1, 1}, values},
                 {"scan 7/instrument/detector/image_key", {keys.size()}, keys},
                 {"scan 7/instrument/detector/x_pixel_size", {}, {6.5}, H5T_IEEE_F32LE, {"units", "microns"}},
                 {"scan 7/instrument/detector/y_pixel_size", {1}, {1e-4}, H5T_IEEE_F64LE, {"units", "m"}}});
  }

  const Dataset images{"exchange/data", {2, 1, 2}, {5, 6, 7, 8}};

 private:
  hid_t own(hid_t id) { return owned_.emplace_back(id); }
  std::vector<hid_t> owned_;
};

TEST_F(Hdf5Frames, DataExchangeGivesDarksFlatsThenImages) {
  const XrayScan result = read({images,
                                {"exchange/data_white", {1, 1, 2}, {3, 4}, H5T_STD_U16BE, {}, true},
                                {"exchange/data_dark", {1, 2}, {1, 2}, H5T_STD_U8LE},
                                {"exchange/temperature", {2}, {30, 31}},
                                {"exchange/temperature_white", {3}, {1, 2, 3}},
                                {"exchange/temperature_dark", {}, {300.15}, H5T_IEEE_F64LE, {"units", "K"}}});
  EXPECT_EQ(result.exposures(), "dfii");
  EXPECT_THAT(result.counts(), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_EQ(result.description.matrix_x, 2);
  EXPECT_EQ(result.frames[0].temperature_c, 27);
  EXPECT_EQ(result.frames[1].temperature_c, std::nullopt);
  EXPECT_EQ(result.frames[3].temperature_c, 31);
  EXPECT_EQ(result.frames[3].label.repetition, 1);
  EXPECT_THAT(result.notes, HasSubstr("temperature_white"));
}

class ViewAngles : public Hdf5Frames {
 protected:
  std::vector<double> angles_of(const std::vector<Dataset>& datasets) {
    write(datasets);
    notes.clear();
    return read_view_angles_degrees(path, notes);
  }

  std::vector<double> theta(const std::vector<double>& values, const char* units = nullptr) {
    return angles_of({images,
                      {"exchange/theta",
                       {values.size()},
                       values,
                       H5T_IEEE_F64LE,
                       {units != nullptr ? "units" : nullptr, units}}});
  }

  std::vector<std::string> notes;
};

TEST_F(ViewAngles, TheirUnitsAreStatedOrToldByTheRange) {
  const auto half_turn = ElementsAre(0, testing::DoubleNear(180, 1e-3));
  EXPECT_THAT(theta({0, 3}, "Degrees"), ElementsAre(0, 3));
  EXPECT_THAT(theta({0, 3.14159}, "rad"), half_turn);
  EXPECT_THAT(notes, testing::IsEmpty());
  EXPECT_THAT(theta({0, 3.14159}), half_turn);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("taken as radians")));
  EXPECT_THAT(theta({-7.5, 7.5}), ElementsAre(-7.5, 7.5));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("taken as degrees")));
  EXPECT_THAT(refusal(path, [&] { theta({-3, 3}); }), HasSubstr("degrees or radians"));
  EXPECT_THAT(refusal(path, [&] { theta({0, 1}, "mrad"); }), HasSubstr("unknown units"));
  EXPECT_THAT(refusal(path, [&] { theta({0, NAN}); }), HasSubstr("image 1"));
}

TEST_F(ViewAngles, NxtomoGivesThoseOfImagesOnly) {
  for (const char* name : {"a/b/sample/rotation_angle", "a/b/data/rotation_angle"}) {
    for (const std::vector<double>& angles : {std::vector<double>{NAN, 0, 10, 15, 15, 20}, {10, 20}}) {
      EXPECT_THAT(angles_of({{"a/b/instrument/detector/data", {6, 1, 1}, {}},
                             {"a/b/instrument/detector/image_key", {6}, {2, 1, 0, 3, 1, 0}},
                             {name, {angles.size()}, angles, H5T_IEEE_F32LE, {"units", "degree"}}}),
                  ElementsAre(10, 20));
    }
  }
}

TEST_F(ViewAngles, OtherFilesHaveNone) {
  EXPECT_THAT(theta({0, 10, 20}), testing::IsEmpty());
  EXPECT_THAT(notes, ElementsAre(HasSubstr("3 angles for 2 frames")));
  EXPECT_THAT(angles_of({images}), testing::IsEmpty());
  write_file(path, "text");
  for (const std::filesystem::path& other : {path, folder.path()})
    EXPECT_THAT(read_view_angles_degrees(other, notes), testing::IsEmpty());
}

TEST_F(Hdf5Frames, FramesReuseTheirStorage) {
  write({images});
  const auto source = open_frame_source(path);
  Frame frame;
  const auto next_address = [&] {
    EXPECT_TRUE(source->next(frame));
    return std::get<Words>(std::get<DetectorFrame>(frame).counts).data();
  };
  EXPECT_EQ(next_address(), next_address());
}

TEST_F(Hdf5Frames, OneFloatStackMakesAllFramesFloat) {
  const XrayScan result = read({images, {"exchange/data_dark", {1, 2}, {0.5, NAN}, H5T_IEEE_F64BE}});
  EXPECT_THAT(result.counts<Floats>(), ElementsAre(0.5, 0, 5, 6, 7, 8));
  EXPECT_THAT(result.notes, HasSubstr("NaN"));
}

TEST_F(Hdf5Frames, SinogramsAreTurnedIntoFrames) {
  const Dataset sinograms{
      "exchange/data", {2, 3, 1}, {1, 2, 3, 4, 5, 6}, H5T_STD_U16LE, {"axes", "y:theta:x"}};
  EXPECT_THAT(read({sinograms}).counts(), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST_F(Hdf5Frames, DarksAndFlatsNeedNoImages) {
  EXPECT_EQ(read({{"exchange/data_dark", {2, 1, 1}, {1, 2}}, {"exchange/data", {0, 1, 1}, {}}}).exposures(),
            "dd");
  EXPECT_EQ(read_nxtomo({2, 1}).exposures(), "df");
}

TEST_F(Hdf5Frames, FloatsMayBeDeclaredLogarithmic) {
  const XrayScan result =
      read({{"exchange/data_dark", {1, 2}, {0, 4}}, {"exchange/data", {1, 2}, {4, 8}, H5T_IEEE_F32LE}},
           {.trajectory = {}, .intensity = IntensityScale::kLogarithmic, .log_decades = 4});
  EXPECT_THAT(result.counts<Floats>(),
              ElementsAre(FloatEq(6.5535F), FloatEq(655.35F), FloatEq(655.35F), 65535));
}

TEST_F(Hdf5Frames, WhatCannotBeReadIsNamed) {
  write({images, {"exchange/data_dark", {2, 2}, {1, 2, 3, 4}}});
  EXPECT_THAT(refusal_of_file(),
              HasSubstr(R"(frame 0 of "exchange/data_dark" is 2 x 2, but the scan is 2 x 1)"));
  write({{"exchange/data", {1, 100000, 100000}, {}}});
  EXPECT_THAT(refusal_of_file(), HasSubstr("limit is 1 to 8192"));
  write({{"exchange/data", {4}, {}}});
  EXPECT_THAT(refusal_of_file(), HasSubstr("shape [4]"));
  write({{"exchange/data", {0, 1, 1}, {}}});
  EXPECT_THAT(refusal_of_file(), HasSubstr("no frames"));
  write({{"entry/data", {2, 1, 1}, {}}, {"entry/image_key", {3}, {}}});
  EXPECT_THAT(refusal_of_file(), HasSubstr("2 frames but 3 values"));
  write({images});
  EXPECT_THROW(read_xray(path, {.trajectory = "traj.cfl"}), UsageError);
  write_file(path, contents(path).substr(0, 1000));
  EXPECT_THAT(refusal_of_file(), HasSubstr("truncated"));
}

TEST_F(Hdf5Frames, NxtomoKeepsItsOrderUnlessCalibrationComesLate) {
  const XrayScan result = read_nxtomo({2, 1, 0, 3, 1, 0, 2});
  EXPECT_EQ(result.exposures(), "dfifid");
  EXPECT_THAT(result.counts(), ElementsAre(0, 1, 2, 4, 5, 6));
  EXPECT_THAT(result.detector.pixel_spacing_mm, ElementsAre(FloatEq(0.0065F), FloatEq(0.1F)));
  EXPECT_THAT(result.notes, HasSubstr("skipped: 1"));
  EXPECT_THAT(read_nxtomo({0, 1, 0, 2}).counts(), ElementsAre(3, 1, 0, 2));
  EXPECT_THAT(read_nxtomo({1, 0, 1, 2}).counts(), ElementsAre(3, 0, 1, 2));
}

TEST_F(Hdf5Frames, IsmrmrdImagesBringTheirKeysAndTemperatures) {
  const auto append = [&](const char* series, std::uint16_t value, const std::string& name,
                          const std::string& entry) {
    ISMRMRD::Image<std::uint16_t> image(1, 1);
    image(0) = value;
    if (!name.empty()) {
      image.setAttributeString("<ismrmrdMeta><meta><name>" + name + "</name><value>" + entry +
                               "</value></meta></ismrmrdMeta>");
    }
    ISMRMRD::Dataset(path.c_str(), "dataset").appendImage(series, image);
  };
  append("image_2", 1, "ImageKey", "dark");
  append("image_2", 2, "ImageKey", "flat");
  append("image_10", 3, "DetectorTemperature", "28.5");
  append("image_10", 4, "", "");
  const XrayScan result = read_xray(path);
  EXPECT_EQ(result.exposures(), "dfii");
  EXPECT_THAT(result.counts(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(result.frames[2].temperature_c, 28.5);
  EXPECT_EQ(result.frames[3].temperature_c, std::nullopt);
}

TEST_F(Hdf5Frames, OurImagesAreIsmrmrdAndReadBack) {
  path = folder / "out.h5";
  scan.detector->frame_time_ms = 33;
  write_images(2, 1, Floats{0.5, 1});
  EXPECT_THAT(read_xray(path).counts<Floats>(), ElementsAre(0.5, 1));
  write_images(2, 1, Words{1, 2, 3, 65535});
  const XrayScan result = read_xray(path);
  EXPECT_THAT(result.counts(), ElementsAre(1, 2, 3, 65535));
  EXPECT_THAT(result.detector.pixel_spacing_mm, ElementsAre(0.25, 0.5));
  EXPECT_EQ(result.detector.frame_time_ms, 33);

  ISMRMRD::Image<std::uint16_t> image;
  ISMRMRD::Dataset(path.c_str(), "dataset", false).readImage("image_0", 1, image);
  EXPECT_EQ(image.getDataType(), ISMRMRD::ISMRMRD_USHORT);
  EXPECT_EQ(image(1), 65535);
  EXPECT_THAT(image.getAttributeString(), HasSubstr("WindowWidth</name><value>65535<"));
}

TEST_F(Hdf5Frames, RawFramesReadBack) {
  path = folder / "raw.h5";
  scan.matrix_x = 2;
  scan.matrix_y = 1;
  scan.detector = {16383, true, {0.25, 0.5}, 33};
  const auto writer = create_detector_writer(path, scan);
  writer->write({{}, Exposure::kImage, {}, Words{5, 6}});
  writer->write({{}, Exposure::kDark, 25, Words{1, 2}});
  writer->write({{}, Exposure::kImage, 30, Words{7, 8}});
  writer->write({{}, Exposure::kFlat, {}, Words{3, 4}});
  EXPECT_THROW(writer->write({{}, Exposure::kImage, {}, Words{1}}), Error);
  EXPECT_THROW(writer->write({{}, Exposure::kImage, {}, Floats{1, 2}}), Error);
  EXPECT_FALSE(std::filesystem::exists(path));
  writer->finish();

  const XrayScan result = read_xray(path);
  EXPECT_THAT(result.counts(), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT((std::array{result.frames[0].temperature_c, result.frames[2].temperature_c,
                          result.frames[3].temperature_c}),
              ElementsAre(25, std::nullopt, 30));
  EXPECT_EQ(result.detector.full_scale, 16383);
  EXPECT_TRUE(result.detector.shown_inverted);
  EXPECT_THAT(result.detector.pixel_spacing_mm, ElementsAre(0.25, 0.5));
  EXPECT_EQ(result.detector.frame_time_ms, 33);
}

class CalibrationFile : public Hdf5Frames {
 protected:
  std::string refusal_to_read() const {
    return refusal(path, [&] { read_calibration(path); });
  }

  static auto fields(const Calibration& c) {
    return std::tuple(c.matrix.width, c.offset, c.flat, c.defects, c.offset_per_kelvin, c.temperature_c,
                      c.darks, c.flats, c.read_noise);
  }

  Calibration calibration{{2, 1}, {1234.5, 2}, {3, 0}, {0, 1}, {0.5, 0.25}, 31.5, 16, 32, 2.5};
};

TEST_F(CalibrationFile, ReadsBack) {
  write_calibration(path, calibration);
  EXPECT_EQ(fields(read_calibration(path)), fields(calibration));
  calibration.offset_per_kelvin.clear();
  calibration.temperature_c.reset();
  write_calibration(path, calibration);
  EXPECT_EQ(fields(read_calibration(path)), fields(calibration));
}

// Users keep these files: this layout has to open in every later release.
TEST_F(CalibrationFile, Version1Opens) {
  write({{"calibration/offset", {1, 2}, {1234.5, 2}, H5T_IEEE_F32LE},
         {"calibration/flat", {1, 2}, {3, 0}, H5T_IEEE_F32LE},
         {"calibration/defects", {1, 2}, {0, 1}, H5T_STD_U8LE},
         {"calibration/offset_per_kelvin", {1, 2}, {0.5, 0.25}, H5T_IEEE_F32LE},
         {"calibration/temperature", {}, {31.5}, H5T_IEEE_F64LE},
         {"calibration/read_noise", {}, {2.5}, H5T_IEEE_F64LE},
         {"calibration/darks", {}, {16}, H5T_IEEE_F64LE},
         {"calibration/flats", {}, {32}, H5T_IEEE_F64LE}});
  EXPECT_EQ(fields(read_calibration(path)), fields(calibration));
}

TEST_F(CalibrationFile, WrongNewerAndDamagedFilesAreNamed) {
  EXPECT_THAT(refusal_to_read(), HasSubstr("No such file"));
  write({images});
  EXPECT_THAT(refusal_to_read(), HasSubstr("not a calibration file"));

  write_calibration(path, calibration);
  std::string bytes = contents(path);
  bytes[bytes.find(reinterpret_cast<const char*>(calibration.offset.data()), 0, sizeof(float))] ^= 1;
  write_file(path, bytes);
  EXPECT_THAT(refusal_to_read(), HasSubstr("damaged"));

  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
  const hid_t attribute = H5Aopen(file, "tactus_format_version", H5P_DEFAULT);
  const int version = 2;
  H5Awrite(attribute, H5T_NATIVE_INT, &version);
  H5Aclose(attribute);
  H5Fclose(file);
  EXPECT_THAT(refusal_to_read(), HasSubstr("format version 2"));

  calibration.defects = {0, 0};
  EXPECT_THAT(refusal(path, [&] { write_calibration(path, calibration); }),
              HasSubstr("flat is not positive"));
}

}  // namespace
}  // namespace tactus::io
