// CT volumes. Each file samples one linear field of the patient's space, so a voxel's value tells its place.
#include <fmt/format.h>
#include <nifti2_io.h>
#include <zlib.h>

#include "dicom_peer.hpp"
#include "io/volume/image_file.hpp"
#include "io/volume/volume_file.hpp"
#include "kernels/math/transform.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;
using gdcm::VR;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

double field_hu(const Millimetres& point) { return dot(point, {7, -11, 13}) - 200; }

/// 5 x 4 x 6 voxels of 2 x 3 x 4 mm, turned about no axis of the patient.
VoxelGrid oblique_grid() {
  return {{5, 4, 6},
          {10, 20, -30},
          {Millimetres{2, 2, -1} * (2.0 / 3), Millimetres{-1, 2, 2}, Millimetres{2, -1, 2} * (4.0 / 3)}};
}

std::vector<double> sample_field(const VoxelGrid& grid) {
  std::vector<double> values;
  for (int k = 0; k < grid.size[2]; ++k) {
    for (int j = 0; j < grid.size[1]; ++j) {
      for (int i = 0; i < grid.size[0]; ++i)
        values.push_back(field_hu(move_point(placement(grid), {1.0 * i, 1.0 * j, 1.0 * k})));
    }
  }
  return values;
}

/// In two's complement.
Words stored_field(const VoxelGrid& grid, double slope = 1, double intercept = 0) {
  Words stored;
  for (const double hu : sample_field(grid)) stored.push_back(std::lround((hu - intercept) / slope));
  return stored;
}

std::string bytes_of(const Words& words, bool big_endian = false) {
  std::string bytes;
  for (const std::uint16_t word : words) {
    for (const bool high : {big_endian, !big_endian}) bytes += static_cast<char>(high ? word >> 8 : word);
  }
  return bytes;
}

class Volumes : public testing::Test {
 protected:
  void expect_field(const fs::path& path) {
    SCOPED_TRACE(path);
    notes.clear();
    const Volume volume = read_volume(path, notes, options);
    ASSERT_EQ(volume.grid.size, grid.size);
    EXPECT_LT(length(volume.grid.origin - grid.origin), 1e-3);
    for (int axis = 0; axis < 3; ++axis) EXPECT_LT(length(volume.grid.steps[axis] - grid.steps[axis]), 1e-3);
    EXPECT_THAT(volume.values, testing::Pointwise(testing::FloatNear(0.51), sample_field(grid)));
  }

  std::string refusal_of(const fs::path& path) {
    return refusal(path, [&] { read_volume(path, notes); });
  }

  ScratchFolder folder;
  VoxelGrid grid = oblique_grid();
  VolumeOptions options;
  std::vector<std::string> notes;
};

class MetaImage : public Volumes {
 protected:
  /// Of oblique_grid(). A key in `more` takes the place of an earlier one.
  static std::string header(const std::string& more = "", const std::string& data_file = "LOCAL") {
    return "ObjectType = Image\nNDims = 3\nDimSize = 5 4 6\nOffset = 10 20 -30\nElementSpacing = 2 3 4\n"
           "TransformMatrix = .666667 .666667 -.333333 -.333333 .666667 .666667 .666667 -.333333 .666667\n"
           "ElementType = MET_SHORT\r\n" +
           more + "\nElementDataFile = " + data_file + "\n";
  }

  fs::path path = folder / "a volume ü";
  std::string voxels = bytes_of(stored_field(grid));
};

TEST_F(MetaImage, IsReadPlainCompressedOrFromAnotherFile) {
  write_file(path, header() + voxels);
  expect_field(path);
  EXPECT_THAT(notes, IsEmpty());

  std::vector<Bytef> packed(compressBound(voxels.size()));
  uLongf size = packed.size();
  ASSERT_EQ(compress(packed.data(), &size, reinterpret_cast<const Bytef*>(voxels.data()), voxels.size()),
            Z_OK);
  write_file(path, header("CompressedData = True").append(packed.begin(), packed.begin() + size));
  expect_field(path);
  fs::resize_file(path, fs::file_size(path) - 1);
  EXPECT_THAT(refusal_of(path), HasSubstr("truncated"));

  write_file(folder / "the voxels", "skipped" + bytes_of(stored_field(grid), true));
  for (const std::string start : {"7", "-1"}) {
    write_file(path, header("ElementByteOrderMSB = True\nHeaderSize = " + start, "the voxels"));
    expect_field(path);
  }
}

TEST_F(MetaImage, HasItsUnitsConverted) {
  write_file(path, header("DistanceUnits = cm\nOffset = 1 2 -3\nElementSpacing = .2 .3 .4") + voxels);
  expect_field(path);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("DistanceUnits")));
}

TEST_F(MetaImage, NeedsItsUnitIfItIsNotInHu) {
  write_file(path, header() + bytes_of(stored_field(grid, 1, -1024)));
  EXPECT_THAT(refusal_of(path), HasSubstr("--volume-units"));
  options.units = "hu+1024";
  expect_field(path);
}

TEST_F(MetaImage, IsRefusedWithTheCause) {
  for (const auto& [line, cause] : {std::pair("DimSize = 5 4 7", "too short"),
                                    {"DimSize = 20 6 1", "flat image"},
                                    {"DimSize = 8000 8000 8000", "limit"},
                                    {"ElementSpacing = 2 0 4", "spacing"},
                                    {"Offset = 1 nan 3", "Offset"},
                                    {"TransformMatrix = 1 0 0 0 1 0 1 1 0", "one plane"},
                                    {"DistanceUnits = inch", "DistanceUnits"},
                                    {"ElementNumberOfChannels = 3", "3 values a voxel"},
                                    {"ElementType = MET_STRING", "MET_STRING"}}) {
    write_file(path, header(line) + voxels);
    EXPECT_THAT(refusal_of(path), HasSubstr(cause));
  }
  write_file(path, header("", "lost.raw"));
  EXPECT_THAT(refusal_of(path), HasSubstr("\"lost.raw\" is missing"));
}

/// Written by nifti_clib.
class Nifti : public Volumes {
 protected:
  template <class Adjust>
  fs::path write(const char* name, const Adjust& adjust) const {
    const std::array<std::int64_t, 8> sides{3, grid.size[0], grid.size[1], grid.size[2], 1, 1, 1, 1};
    const std::unique_ptr<nifti_image, decltype(&nifti_image_free)> image(
        nifti_make_new_nim(sides.data(), DT_INT16, 1), nifti_image_free);
    const Words stored = stored_field(grid, 0.5, -100);
    std::copy(stored.begin(), stored.end(), static_cast<std::uint16_t*>(image->data));
    image->scl_slope = 0.5;
    image->scl_inter = -100;
    const Transform lps = placement(grid);
    for (int row = 0; row < 3; ++row) {
      for (int i = 0; i < 4; ++i) image->sto_xyz.m[row][i] = row < 2 ? -lps[row][i] : lps[row][i];
    }
    nifti_dmat44_to_quatern(image->sto_xyz, &image->quatern_b, &image->quatern_c, &image->quatern_d,
                            &image->qoffset_x, &image->qoffset_y, &image->qoffset_z, &image->dx, &image->dy,
                            &image->dz, &image->qfac);
    image->sform_code = image->qform_code = NIFTI_XFORM_SCANNER_ANAT;
    fs::path path = folder / name;
    EXPECT_EQ(nifti_set_filenames(image.get(), path.c_str(), 0, 1), 0);
    adjust(*image);
    nifti_image_write(image.get());
    return path;
  }
};

TEST_F(Nifti, IsTurnedIntoLpsFromEitherFormAndHandedness) {
  for (const double sense : {1, -1}) {
    grid.steps[2] = grid.steps[2] * sense;
    expect_field(write("both.nii.gz", [](nifti_image&) {}));
    EXPECT_THAT(notes, IsEmpty());
    expect_field(write("qform.nii", [](nifti_image& image) { image.sform_code = 0; }));
    expect_field(write("sform.img", [](nifti_image& image) { image.qform_code = 0; }));
    expect_field(folder / "sform.hdr");
  }
}

TEST_F(Nifti, PrefersTheSformAndSaysSo) {
  expect_field(write("two.nii", [](nifti_image& image) { image.qoffset_x += 9; }));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("sform and qform differ")));
  const fs::path mirrored = write("mirrored.nii", [](nifti_image& image) { image.qfac = -1; });
  EXPECT_THAT(refusal_of(mirrored), HasSubstr("--volume-axes sform"));
  options.axes = "sform";
  expect_field(mirrored);
}

TEST_F(Nifti, IsReadInVersion2AndBigEndian) {
  const std::unique_ptr<nifti_image, decltype(&nifti_image_free)> image(
      nifti_image_read(write("one.nii", [](nifti_image&) {}).c_str(), 0), nifti_image_free);
  nifti_2_header header{};
  ASSERT_EQ(nifti_convert_nim2n2hdr(image.get(), &header), 0);
  std::copy_n("n+2\0\r\n\032\n", 8, header.magic);
  header.vox_offset = sizeof header + 4;
  swap_nifti_header(&header, 2);
  write_file(folder / "two", std::string(reinterpret_cast<const char*>(&header), sizeof header) + "0000" +
                                 bytes_of(stored_field(grid, 0.5, -100), true));
  expect_field(folder / "two");
}

TEST_F(Nifti, IsRefusedIfCutShortOrAnalyze) {
  const fs::path path = write("cut.nii.gz", [](nifti_image&) {});
  fs::resize_file(path, fs::file_size(path) - 3);
  EXPECT_THAT(refusal_of(path), HasSubstr("truncated"));
  EXPECT_THAT(
      refusal_of(write("old.hdr", [](nifti_image& image) { image.nifti_type = NIFTI_FTYPE_ANALYZE; })),
      HasSubstr("left from right"));
}

/// Written by GDCM.
class DicomCt : public Volumes {
 protected:
  DicomCt() { fs::create_directory(series); }

  static std::string decimals(const Millimetres& vector) {
    return fmt::format(R"({:.6f}\{:.6f}\{:.6f})", vector.x, vector.y, vector.z);
  }

  VoxelGrid slice(int k) const { return {{5, 4, 1}, grid.origin + grid.steps[2] * k, grid.steps}; }
  gdcm::DataElement position(int k) const { return text(0x0020'0032, VR::DS, decimals(slice(k).origin)); }
  gdcm::DataElement orientation() const {
    return text(0x0020'0037, VR::DS,
                decimals(grid.steps[0] * 0.5) + '\\' + decimals(grid.steps[1] * (1.0 / 3)));
  }
  static gdcm::DataElement spacing() { return text(0x0028'0030, VR::DS, "3\\2"); }
  /// It differs from slice to slice.
  static Elements rescale(int k) {
    return {text(0x0028'1052, VR::DS, std::to_string(-100 * k)), text(0x0028'1053, VR::DS, "0.5")};
  }
  Words pixels(int k) const { return stored_field(slice(k), 0.5, -100 * k); }

  void write(const fs::path& path, const Words& stored, std::initializer_list<Elements> parts) const {
    Elements all{text(0x0008'0016, VR::UI, "1.2.840.10008.5.1.4.1.1.2"), text(0x0008'0060, VR::CS, "CT"),
                 text(0x0020'000E, VR::UI, "1.2.4"), words(0x0028'0103, {1})};
    for (const Elements& part : parts) all.insert(all.end(), part.begin(), part.end());
    PeerRun{stored, all, 5, 4, 16, syntax}.write(path);
  }

  void write_slice(const std::string& name, int k, const Elements& more = {}) const {
    write(series / name, pixels(k),
          {{text(0x0008'0018, VR::UI, fmt::format("1.2.5.{}", k)), position(k), orientation(), spacing()},
           rescale(k),
           more});
  }

  void write_series() const {
    for (int i = 0; i < 6; ++i) write_slice(std::to_string(i), kOrder[i]);
  }

  static constexpr std::array kOrder{3, 5, 0, 4, 2, 1};
  fs::path series = folder / "series";
  Syntax::TSType syntax = Syntax::ExplicitVRLittleEndian;
};

TEST_F(DicomCt, SlicesAreSortedByPositionInEverySyntax) {
  for (const auto one : {Syntax::ImplicitVRLittleEndian, Syntax::ExplicitVRBigEndian, Syntax::RLELossless,
                         Syntax::JPEGLosslessProcess14_1, Syntax::JPEGLSLossless}) {
    SCOPED_TRACE(Syntax::GetTSString(one));
    syntax = one;
    write_series();
    expect_field(series);
    expect_field(series / "3");
    EXPECT_THAT(notes, IsEmpty());
  }
}

TEST_F(DicomCt, AnImageMayBeOfAnyModalityAndOneSlice) {
  const Elements mr{text(0x0008'0060, VR::CS, "MR")};
  write_slice("2", 2, mr);
  const Volume alone = read_image(series / "2", notes).volume;
  EXPECT_EQ(alone.grid.size, slice(2).size);
  EXPECT_LT(length(alone.grid.origin - slice(2).origin) + length(alone.grid.steps[1] - grid.steps[1]), 1e-3);
  EXPECT_EQ(alone.values.back(), static_cast<std::int16_t>(pixels(2).back()));

  for (int k = 0; k < 6; ++k) write_slice(std::to_string(k), k, mr);
  EXPECT_THAT(read_image(series / "2", notes).volume.values,
              testing::Pointwise(testing::FloatNear(0.51), sample_field(grid)));
  EXPECT_THAT(refusal_of(series), HasSubstr("MR"));
}

TEST_F(DicomCt, ATiltedGantryShearsTheGrid) {
  grid.steps[2] = grid.steps[2] + grid.steps[1] * 0.4;
  write_series();
  expect_field(series);
}

TEST_F(DicomCt, AMissingSliceIsInterpolatedAndACopyIgnored) {
  write_series();
  fs::remove(series / "4");
  fs::copy(series / "0", series / "copy");
  expect_field(series);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("copies"), HasSubstr("interpolated to 4 mm")));
}

TEST_F(DicomCt, EnhancedFramesHaveTheirOwnPositionAndRescale) {
  Words stored;
  std::vector<Elements> frames;
  for (const int k : kOrder) {
    for (const std::uint16_t word : pixels(k)) stored.push_back(word);
    frames.push_back({sequence(0x0020'9113, {{position(k)}}), sequence(0x0028'9145, {rescale(k)})});
  }
  const Elements shared{sequence(0x0020'9116, {{orientation()}}), sequence(0x0028'9110, {{spacing()}})};
  write(series / "all", stored, {{sequence(0x5200'9229, {shared}), sequence(0x5200'9230, frames)}});
  expect_field(series / "all");
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(DicomCt, PaddingIsAirAndAnotherUnitHasToBeNamed) {
  write_series();
  write_slice("2", 0, {words(0x0028'0120, {pixels(0)[0]}, VR::SS), text(0x0028'1054, VR::LO, "MGML")});
  EXPECT_THAT(refusal_of(series), testing::AllOf(HasSubstr("MGML"), HasSubstr("--volume-units")));
  EXPECT_EQ(read_volume(series, notes, {.units = "hu+1024"}).values[0], -1000);
}

TEST_F(DicomCt, AnUnspecifiedTypeGoesByTheValues) {
  write_series();
  write_slice("2", 0, {text(0x0028'1054, VR::LO, "US")});
  expect_field(series);
}

TEST_F(DicomCt, OtherObjectsAreLeftOutHoweverLongTheirAttributes) {
  write_series();
  write_slice("scout", 9, {text(0x0008'0008, VR::CS, R"(ORIGINAL\PRIMARY\LOCALIZER)")});
  const std::vector<Elements> contours(300, {text(0x3006'0050, VR::DS, std::string(60'000, '1'))});
  write_slice("contours", 9, {text(0x0008'0060, VR::CS, "RTSTRUCT"), sequence(0x3006'0040, contours)});
  expect_field(series);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("RTSTRUCT")));
}

TEST_F(DicomCt, ADicomdirStandsForItsFolderEvenIfDamaged) {
  write_series();
  const fs::path index = folder / "DICOMDIR";
  write(index, pixels(0), {{text(0x0008'0016, VR::UI, "1.2.840.10008.1.3.10")}});
  write_file(index, contents(index).substr(0, fs::file_size(index) - 55));
  expect_field(index);
}

TEST_F(DicomCt, OneOfTwoSeriesIsChosenByASlice) {
  write_series();
  for (const int k : {0, 1}) write_slice(fmt::format("other{}", k), k, {text(0x0020'000E, VR::UI, "1.2.6")});
  EXPECT_THAT(refusal_of(series), HasSubstr("2 stacks"));
  const std::string other = contents(series / "other1");
  write_file(series / "other1", other.substr(0, other.rfind("\xE0\x7F\x10")));
  expect_field(series / "0");
}

TEST_F(DicomCt, IsRefusedWithTheCause) {
  write_slice("0", 0);
  EXPECT_THAT(refusal_of(series), HasSubstr("single slice"));
  write_series();
  write_slice("more", 2, {text(0x0008'0018, VR::UI, "1.2.7")});
  EXPECT_THAT(refusal_of(series), HasSubstr("different slices at one position"));
  write_slice("more", 12);
  EXPECT_THAT(refusal_of(series), HasSubstr("lacks slices in the 28 mm"));
  write_slice("more", 6, {text(0x0020'0032, VR::DS, decimals(slice(6).origin + grid.steps[0] * 5))});
  EXPECT_THAT(refusal_of(series), HasSubstr("not in line"));
  write_slice("more", 6);
  fs::resize_file(series / "more", fs::file_size(series / "more") - 2);
  EXPECT_THAT(refusal_of(series), HasSubstr("more: is truncated"));
}

}  // namespace
}  // namespace tactus::io
