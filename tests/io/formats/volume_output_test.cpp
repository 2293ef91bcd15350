// Volumes out, as we, nifti_clib, GDCM and HDF5 read them, and as dciodvfy judges them.
#include <fmt/format.h>
#include <gdcmImageReader.h>
#include <gdcmStringFilter.h>
#include <hdf5.h>
#include <nifti2_io.h>
#include <sys/resource.h>

#include <csignal>
#include <numeric>

#include "io/volume/volume_file.hpp"
#include "io_test.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pointwise;

constexpr std::array kNames{"ü v.mha", "ü v.nii", "ü v.nii.gz", "ü v.dcm", "ü v.h5"};

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

/// While it lives, no file grows beyond 300 bytes.
class FullDisk {
 public:
  FullDisk() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit small{300, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit usual_{};
};

/// A slice as GDCM reads it.
struct PeerSlice {
  explicit PeerSlice(const fs::path& file) {
    reader.SetFileName(file.c_str());
    EXPECT_TRUE(reader.Read());
    const gdcm::Image& image = reader.GetImage();
    std::vector<std::int16_t> stored(image.GetBufferLength() / 2);
    image.GetBuffer(reinterpret_cast<char*>(stored.data()));
    for (const std::int16_t number : stored)
      values.push_back(number * image.GetSlope() + image.GetIntercept());
  }

  std::string text(std::uint32_t tag) const {
    gdcm::StringFilter filter;
    filter.SetFile(reader.GetFile());
    const std::string padded = filter.ToString(gdcm::Tag(tag));
    return padded.substr(0, padded.find_last_not_of(std::string(" \0", 2)) + 1);
  }

  gdcm::ImageReader reader;
  std::vector<float> values;
};

class VolumeOutput : public testing::Test {
 protected:
  VolumeOutput() { fill(); }

  /// No two voxels are alike.
  void fill() {
    volume.values.resize(volume.grid.voxels());
    std::iota(volume.values.begin(), volume.values.end(), -60);
  }

  void to_attenuation() {
    for (float& value : volume.values) value = 0.02F * (1 + value / 1000);
    label.units = "1/mm";
  }

  fs::path write(const fs::path& name) const {
    write_volume(folder / name, volume, label);
    return folder / name;
  }

  void expect_read_back(const char* name, const std::vector<float>& values_hu, float tolerance_hu = 0) {
    SCOPED_TRACE(name);
    notes.clear();
    const Volume read = read_volume(write(name), notes);
    EXPECT_EQ(read.grid.size, volume.grid.size);
    EXPECT_LT(length(read.grid.origin - volume.grid.origin), 1e-5);
    for (int axis = 0; axis < 3; ++axis)
      EXPECT_LT(length(read.grid.steps[axis] - volume.grid.steps[axis]), 1e-5);
    EXPECT_THAT(read.values, Pointwise(FloatNear(tolerance_hu), values_hu));
  }

  ScratchFolder folder;
  /// Voxels of 3 x 6 x 1.5 mm, turned about no axis of the patient.
  Volume volume{{{5, 4, 6}, {10, 20, -30}, {{{2, 2, -1}, {-2, 4, 4}, {1, -0.5, 1}}}}, {}};
  VolumeLabel label{"HU", "FDK\nof a \\ head"};
  std::vector<std::string> notes;
};

TEST_F(VolumeOutput, EachFormatIsReadBackTheSame) {
  for (const double shear_mm : {0, 1}) {
    volume.grid.steps[2].x += shear_mm;
    for (const char* name : kNames) {
      expect_read_back(name, volume.values);
      EXPECT_THAT(notes, IsEmpty()) << name;
    }
  }
  EXPECT_THAT(names_in(folder.path()), testing::UnorderedElementsAreArray(kNames));
}

TEST_F(VolumeOutput, AttenuationIsReadBackAsHu) {
  const std::vector<float> values_hu = volume.values;
  to_attenuation();
  for (const char* name : kNames) {
    expect_read_back(name, values_hu, 0.01F);
    EXPECT_THAT(notes, ElementsAre(HasSubstr("water at 0.02/mm"))) << name;
  }
}

TEST_F(VolumeOutput, NiftiHasBothFormsInRas) {
  for (const double hand : {1, -1}) {
    volume.grid.steps[2] = Millimetres{1, -0.5, 1} * hand;
    const std::array<std::array<double, 4>, 3> to_ras{
        {{-2, 2, -hand, -10}, {-2, -4, 0.5 * hand, -20}, {-1, 4, hand, -30}}};
    for (const char* name : {"v.nii", "v.nii.gz"}) {
      const std::unique_ptr<nifti_image, decltype(&nifti_image_free)> image(
          nifti_image_read(write(name).c_str(), 1), nifti_image_free);
      ASSERT_NE(image, nullptr);
      EXPECT_THAT(image->dim, ElementsAre(3, 5, 4, 6, 1, 1, 1, 1));
      EXPECT_EQ(image->xyz_units, NIFTI_UNITS_MM);
      for (int row = 0; row < 3; ++row) {
        EXPECT_THAT(image->sto_xyz.m[row], Pointwise(testing::DoubleNear(1e-5), to_ras[row]));
        EXPECT_THAT(image->qto_xyz.m[row], Pointwise(testing::DoubleNear(1e-5), to_ras[row]));
      }
      EXPECT_THAT(volume.values,
                  testing::ElementsAreArray(static_cast<const float*>(image->data), image->nvox));
    }
  }
}

TEST_F(VolumeOutput, Hdf5IsOneDatasetThatLaterVersionsMayChange) {
  const fs::path path = write("v.h5");
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
  const hid_t dataset = H5Dopen2(file, "volume", H5P_DEFAULT);
  const hid_t space = H5Dget_space(dataset);
  const hid_t steps = H5Aopen(dataset, "steps_mm", H5P_DEFAULT);
  const hid_t version = H5Aopen(file, "tactus_format_version", H5P_DEFAULT);
  std::array<hsize_t, 3> sizes{};
  H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  EXPECT_THAT(sizes, ElementsAre(6, 4, 5));
  std::array<double, 9> steps_mm{};
  H5Aread(steps, H5T_NATIVE_DOUBLE, steps_mm.data());
  EXPECT_THAT(steps_mm, ElementsAre(2, 2, -1, -2, 4, 4, 1, -0.5, 1));
  const int later = 2;
  H5Awrite(version, H5T_NATIVE_INT, &later);
  for (const hid_t id : {version, steps, space, dataset, file}) H5Idec_ref(id);
  EXPECT_THAT(refusal(path, [&] { read_volume(path, notes); }), HasSubstr("format version 2"));
  write_file(path, contents(path).substr(0, 1000));
  EXPECT_THAT(refusal(path, [&] { read_volume(path, notes); }), HasSubstr("truncated"));
}

TEST_F(VolumeOutput, DicomIsAValidCtSeries) {
  label.study.patient_name = "Doe^Jo";
  for (const bool is_hu : {true, false}) {
    if (!is_hu) to_attenuation();
    const fs::path series = write("v.dcm");
    const std::string report = folder / "report";
    EXPECT_EQ(
        std::system(
            fmt::format("{} '{}/slice_0003.dcm' >'{}' 2>&1", DCIODVFY, series.string(), report).c_str()),
        0);
    EXPECT_THAT(contents(report), testing::AllOf(HasSubstr("CTImage"), Not(HasSubstr("Error"))));

    const PeerSlice first(series / "slice_0001.dcm");
    const PeerSlice third(series / "slice_0003.dcm");
    const gdcm::Image& image = third.reader.GetImage();
    const auto cosines = testing::Pointwise(testing::DoubleNear(1e-7),
                                            {2 / 3.0, 2 / 3.0, -1 / 3.0, -1 / 3.0, 2 / 3.0, 2 / 3.0});
    EXPECT_THAT(std::vector(image.GetOrigin(), image.GetOrigin() + 3), ElementsAre(12, 19, -28));
    EXPECT_THAT(std::vector(image.GetSpacing(), image.GetSpacing() + 2), ElementsAre(3, 6));
    EXPECT_THAT(std::vector(image.GetDirectionCosines(), image.GetDirectionCosines() + 6), cosines);
    EXPECT_THAT(third.values,
                Pointwise(FloatNear(3e-8F), std::vector(&volume.values[40], &volume.values[60])));
    EXPECT_EQ(image.GetSlope() == 1, is_hu);
    EXPECT_EQ(third.text(0x0028'1054), label.units);
    EXPECT_EQ(third.text(0x0010'0010), "Doe^Jo");
    for (const std::uint32_t shared : {0x0020'000D, 0x0020'000E, 0x0020'0052})
      EXPECT_EQ(first.text(shared), third.text(shared));
    EXPECT_NE(first.text(0x0008'0018), third.text(0x0008'0018));
  }
}

TEST_F(VolumeOutput, DicomClipsNothing) {
  volume.values[7] = 100'000;
  expect_read_back("v.dcm", volume.values, 0.8F);
  label.units = "1/mm";
  volume.values.assign(volume.values.size(), 0.04F);
  expect_read_back("v.dcm", std::vector<float>(volume.values.size(), 1000), 0.01F);
}

TEST_F(VolumeOutput, ADicomSeriesReplacesAnEarlierOneWhole) {
  fs::create_directory(folder / "v.dcm");
  fs::create_directory_symlink(write("v.dcm"), folder / "link.dcm");
  volume.grid.size[2] = 2;
  fill();
  write("link.dcm/");
  EXPECT_THAT(names_in(folder.path()), ElementsAre("link.dcm", "v.dcm"));
  EXPECT_THAT(names_in(folder / "v.dcm"), ElementsAre("slice_0001.dcm", "slice_0002.dcm"));
}

TEST_F(VolumeOutput, ADicomSeriesReplacesNothingElse) {
  const fs::path series = write("v.dcm");
  const std::string ours = contents(series / "slice_0001.dcm");
  std::string foreign = ours;
  foreign.replace(foreign.find("2.25.1836995"), 12, "2.25.1111111");
  for (const auto& [name, bytes] :
       {std::pair("kept.dcm", ours), {"slice_0007.dcm", foreign}, {"slice_0008.dcm", "text"}}) {
    write_file(series / name, bytes);
    EXPECT_THAT(refusal(series, [&] { check_volume_output(series); }), HasSubstr(name));
    EXPECT_THAT(refusal(series, [&] { write("v.dcm"); }), HasSubstr(name));
    EXPECT_TRUE(fs::remove(series / name));
  }
  EXPECT_EQ(contents(series / "slice_0001.dcm"), ours);
  write_file(folder / "movie.dcm", ours);
  EXPECT_THAT(refusal("movie.dcm", [&] { write("movie.dcm"); }), HasSubstr("is a file"));
}

TEST_F(VolumeOutput, ABadNameIsRefusedBeforeAnyWork) {
  for (const char* name : {"v.tif", "v.gz", "v.mhd", "v"})
    EXPECT_THAT(refusal<UsageError>(name, [&] { check_volume_output(folder / name); }), HasSubstr(".nii.gz"));
  EXPECT_THAT(refusal<UsageError>("v%d.dcm", [&] { check_volume_output(folder / "v%d.dcm"); }),
              HasSubstr("counter"));
  for (const char* name : kNames) {
    check_volume_output(folder / name);
    EXPECT_THAT(refusal(name, [&] { check_volume_output(folder / "none" / name); }),
                HasSubstr("does not exist"));
  }
  EXPECT_THAT(names_in(folder.path()), IsEmpty());
}

TEST_F(VolumeOutput, AFullDiskLeavesTheEarlierVolume) {
  const Volume earlier = volume;
  for (const char* name : kNames) write(name);
  for (float& value : volume.values) value = std::sin(value);
  for (const char* name : kNames) {
    const auto write_without_room = [&] {
      const FullDisk full;
      write(name);
    };
    EXPECT_THAT(refusal(name, write_without_room), HasSubstr("cannot be written (File too large)"));
    EXPECT_EQ(read_volume(folder / name, notes).values, earlier.values);
  }
  EXPECT_EQ(names_in(folder.path()).size(), kNames.size());
}

}  // namespace
}  // namespace tactus::io
