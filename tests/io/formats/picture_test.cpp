// TIFF, PNG and GIF, in and out; folders of pictures; maps of defects.
#include <gif_lib.h>
#include <png.h>
#include <tiffio.h>

#include "io/detector/calibration_file.hpp"
#include "io/detector_writer.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "io/formats/tiff/format.hpp"
#include "xray_test.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

using Bytes = std::vector<std::uint8_t>;
using Tiff = std::unique_ptr<TIFF, decltype(&TIFFClose)>;
using Fields = std::vector<std::pair<ttag_t, int>>;

Tiff open_tiff_peer(const fs::path& path, const char* mode) {
  return {TIFFOpen(path.c_str(), mode), TIFFClose};
}

/// In strips of one row, or in tiles if `fields` say so.
template <class Value>
void add_page(const Tiff& tiff, int width, int height, std::vector<Value> values, const Fields& fields = {}) {
  const Fields usual{{TIFFTAG_IMAGEWIDTH, width},
                     {TIFFTAG_IMAGELENGTH, height},
                     {TIFFTAG_BITSPERSAMPLE, 8 * sizeof(Value)},
                     {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
                     {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK}};
  for (const Fields* list : {&usual, &fields}) {
    for (const auto& [tag, value] : *list) TIFFSetField(tiff.get(), tag, value);
  }
  if (TIFFIsTiled(tiff.get()) != 0) {
    constexpr int kSide = 16;
    const int across = (width + kSide - 1) / kSide;
    std::vector<Value> tiles(TIFFNumberOfTiles(tiff.get()) * kSide * kSide);
    for (int i = 0; i < width * height; ++i) {
      const int x = i % width;
      const int y = i / width;
      tiles[((y / kSide * across + x / kSide) * kSide + y % kSide) * kSide + x % kSide] = values[i];
    }
    for (std::uint32_t tile = 0; tile < TIFFNumberOfTiles(tiff.get()); ++tile) {
      TIFFWriteEncodedTile(tiff.get(), tile, &tiles[tile * kSide * kSide], -1);
    }
  } else {
    TIFFSetField(tiff.get(), TIFFTAG_ROWSPERSTRIP, 1);
    const std::size_t in_row = TIFFScanlineSize(tiff.get()) / sizeof(Value);
    for (std::size_t row = 0; row < values.size() / in_row; ++row) {
      TIFFWriteEncodedStrip(tiff.get(), row, &values[row * in_row], in_row * sizeof(Value));
    }
  }
  TIFFWriteDirectory(tiff.get());
}

/// Of one row.
template <class Value>
void write_png(const fs::path& path, png_uint_32 format, const std::vector<Value>& values,
               const Bytes& palette = {}) {
  fs::create_directories(path.parent_path());
  png_image picture{};
  picture.version = PNG_IMAGE_VERSION;
  picture.format = format;
  picture.width = values.size() / PNG_IMAGE_PIXEL_CHANNELS(format);
  picture.height = 1;
  picture.colormap_entries = palette.size() / 3;
  ASSERT_TRUE(png_image_write_to_file(&picture, path.c_str(), 0, values.data(), 0, palette.data()));
}

class Pictures : public XrayFiles {
 protected:
  template <class Value>
  XrayScan read_row(int width, const std::vector<Value>& values, const Fields& fields) {
    add_page(open_tiff_peer(path, "w"), width, 1, values, fields);
    return read_xray(path);
  }

  void write_dot(const char* name, std::uint16_t value) {
    write_png(path / name, PNG_FORMAT_LINEAR_Y, Words{value});
  }
};

TEST_F(Pictures, AnyTiffLayoutGivesTheSameFrames) {
  const Words values = random_words(37 * 21, 16);
  for (const char* mode : {"wl", "wb", "w8"}) {
    {
      const Tiff tiff = open_tiff_peer(path, mode);
      add_page(tiff, 37, 21, values);
      add_page(tiff, 1, 1, Bytes{0}, {{TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE}});
      add_page(tiff, 37, 21, values, {{TIFFTAG_COMPRESSION, COMPRESSION_LZW}, {TIFFTAG_PREDICTOR, 2}});
      add_page(tiff, 37, 21, values,
               {{TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE},
                {TIFFTAG_TILEWIDTH, 16},
                {TIFFTAG_TILELENGTH, 16}});
    }
    const XrayScan result = read_xray(path);
    EXPECT_EQ(result.exposures(), "iii");
    for (const DetectorFrame& frame : result.frames) EXPECT_EQ(std::get<Words>(frame.counts), values);
    expect_damage_survived();
  }
}

TEST_F(Pictures, TiffPixelsMayBeOfAnyType) {
  EXPECT_THAT(read_row(2, Bytes{0, 55}, {{TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE}}).counts(),
              ElementsAre(255, 200));
  EXPECT_THAT(read_row(2, Bytes{0x12, 0x34, 0x56}, {{TIFFTAG_BITSPERSAMPLE, 12}}).counts(),
              ElementsAre(0x123, 0x456));
  EXPECT_THAT(read_row(1, Words{0xFFFE}, {{TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_INT}}).counts<Floats>(),
              ElementsAre(-2));
  EXPECT_THAT(read_row(1, std::vector{70000U}, {}).counts<Floats>(), ElementsAre(70000));
  EXPECT_THAT(read_row(1, std::vector{0.5}, {{TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP}}).counts<Floats>(),
              ElementsAre(0.5));
  const Fields planes{{TIFFTAG_SAMPLESPERPIXEL, 3},
                      {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB},
                      {TIFFTAG_PLANARCONFIG, PLANARCONFIG_SEPARATE}};
  EXPECT_THAT(read_row(2, Bytes{7, 100, 7, 0, 7, 0}, planes).counts(), ElementsAre(7, 30));
  add_page(open_tiff_peer(path, "w"), 1, 1, Floats{0}, {{TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_COMPLEXINT}});
  EXPECT_THAT(refusal_of_file(), HasSubstr("unsupported pixels"));
}

TEST_F(Pictures, AnImagejStackNeedsOnlyOnePage) {
  {
    const Tiff tiff = open_tiff_peer(path, "wb");
    TIFFSetField(tiff.get(), TIFFTAG_IMAGEDESCRIPTION, "ImageJ=1.54f\nimages=3\nunit=mm\nfinterval=0.5\n");
    TIFFSetField(tiff.get(), TIFFTAG_XRESOLUTION, 4.0);
    TIFFSetField(tiff.get(), TIFFTAG_YRESOLUTION, 2.0);
    add_page(tiff, 1, 3, Words{1, 2, 3});
  }
  TIFF* const tiff = TIFFOpen(path.c_str(), "r+");
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, 1);
  TIFFRewriteDirectory(tiff);
  TIFFClose(tiff);
  const XrayScan result = read_xray(path);
  EXPECT_EQ(result.exposures(), "iii");
  EXPECT_THAT(result.counts(), ElementsAre(1, 2, 3));
  EXPECT_THAT(result.detector.pixel_spacing_mm, ElementsAre(0.25, 0.5));
  EXPECT_EQ(result.detector.frame_time_ms, 500);
}

TEST_F(Pictures, PngIsReadAsStored) {
  write_png(path, PNG_FORMAT_GA, Bytes{10, 0, 20, 128});
  EXPECT_THAT(read_xray(path).counts(), ElementsAre(10, 20));
  EXPECT_EQ(read_xray(path).detector.full_scale, 255);
  write_png(path, PNG_FORMAT_RGB_COLORMAP, Bytes{1, 0, 1}, {9, 9, 9, 200, 200, 200});
  EXPECT_THAT(read_xray(path).counts(), ElementsAre(200, 9, 200));
  EXPECT_EQ(read_xray(path).notes, "");
  write_png(path, PNG_FORMAT_RGB, Bytes{7, 7, 7, 0, 100, 0});
  EXPECT_THAT(read_xray(path).counts(), ElementsAre(7, 59));
  EXPECT_THAT(read_xray(path).notes, HasSubstr("colour"));
  write_png(path, PNG_FORMAT_LINEAR_Y, random_words(300, 16));
  EXPECT_EQ(read_xray(path).counts(), random_words(300, 16));
  expect_damage_survived();
}

TEST_F(Pictures, AFolderIsReadInNaturalOrder) {
  write_dot("frame10.png", 6);
  write_dot("Frame2.png", 5);
  write_dot("frame001", 4);
  write_dot("Darks/0.png", 1);
  write_dot("flat.png", 2);
  write_dot("white_1.png", 3);
  write_dot(".frame3.png", 9);
  write_dot("results/0.png", 9);
  write_file(path / "log.txt", "hello");
  add_page(open_tiff_peer(path / "preview.tif", "w"), 1, 1, Words{9});
  const XrayScan result = read_xray(path);
  EXPECT_EQ(result.exposures(), "dffiii");
  EXPECT_THAT(result.counts(), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(result.notes, HasSubstr(R"(such as ".frame3.png": 4)"));
}

TEST_F(Pictures, AFolderMayHoldItsImagesOneLevelDownAndFloatFlats) {
  write_dot("projections/1.png", 7);
  add_page(open_tiff_peer(path / "flat.tif", "w"), 1, 1, Floats{9.5},
           {{TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP}});
  EXPECT_THAT(read_xray(path).counts<Floats>(), ElementsAre(9.5, 7));
}

TEST_F(Pictures, AFolderNamesTheFileAtFault) {
  fs::create_directory(path);
  EXPECT_THAT(refusal_of_file(), HasSubstr("holds no DICOM, TIFF, PNG"));
  write_dot("1.png", 1);
  write_png(path / "2.png", PNG_FORMAT_LINEAR_Y, Words{1, 2});
  EXPECT_THAT(refusal_of_file(), HasSubstr("2.png: the picture is 2 x 1, but the scan is 1 x 1"));
  write_file(path / "2.png", "");
  EXPECT_THAT(refusal_of_file(), HasSubstr("2.png: is empty or damaged"));
}

TEST_F(Pictures, OurTiffReadsBack) {
  path = folder / "out.tiff";
  write_images(1, 2, Floats{0.5, 1, -1, 2});
  EXPECT_THAT(read_xray(path).counts<Floats>(), ElementsAre(0.5, 1, -1, 2));
  scan.detector->frame_time_ms = 33;
  write_images(5, 3, random_words(45, 16));
  const XrayScan result = read_xray(path);
  EXPECT_EQ(result.counts(), random_words(45, 16));
  EXPECT_THAT(result.detector.pixel_spacing_mm, ElementsAre(0.25, 0.5));
  EXPECT_EQ(result.detector.frame_time_ms, 33);
  EXPECT_FALSE(TIFFIsBigTIFF(open_tiff_peer(path, "r").get()));
}

TEST_F(Pictures, OurTiffHasNoGapsBetweenItsPagesAsImageJAssumes) {
  path = folder / "out.tif";
  const Words greys = random_words(45, 16);
  write_images(5, 3, greys);
  const std::string pixels(reinterpret_cast<const char*>(greys.data()), 2 * greys.size());
  const std::uint64_t start = TIFFGetStrileOffset(open_tiff_peer(path, "r").get(), 0);
  EXPECT_EQ(contents(path).substr(start, pixels.size()), pixels);
}

TEST_F(Pictures, ALongTiffBecomesABigTiff) {
  const auto sink = create_tiff_sink_with_limit(path, scan, {2, 1, ImageKind::kDisplay}, 100);
  for (const Words& greys : {Words{1, 2}, Words{3, 4}})
    sink->write({{}, 2, 1, ImageKind::kDisplay, {}, greys});
  sink->finish();
  EXPECT_TRUE(TIFFIsBigTIFF(open_tiff_peer(path, "r").get()));
  EXPECT_THAT(read_xray(path).counts(), ElementsAre(1, 2, 3, 4));
}

TEST_F(Pictures, ACounterMakesAPngSequence) {
  path = folder / "%s{}%n_%03d.png";
  write_images(2, 1, Words{1, 2, 3, 65535});
  EXPECT_THAT(read_xray(folder / "%s{}%n_001.png").counts(), ElementsAre(3, 65535));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
  write_images(2, 1, Floats{0.5, 1, 0.25, 0.5});
  EXPECT_THAT(read_xray(folder.path()).counts(), ElementsAre(116, 232, 58, 116));
  EXPECT_THROW(check_image_output(folder / "%d_%d.png"), UsageError);
  EXPECT_THROW(check_image_output(folder / "%d.tif"), UsageError);
}

TEST_F(Pictures, DataExchangeKeepsWhatThePixelsAre) {
  path = folder / "frames.h5";
  scan.matrix_x = scan.matrix_y = 1;
  for (const PixelMeaning meaning : {PixelMeaning{}, PixelMeaning{PixelValues::kDisplay, true}}) {
    scan.detector->meaning = meaning;
    scan.detector->once_lossy = meaning.is_subtracted;
    const auto writer = create_detector_writer(path, scan);
    DetectorFrame frame;
    frame.counts = Words{7};
    writer->write(frame);
    writer->finish();
    EXPECT_EQ(read_xray(path).detector.meaning, meaning);
    EXPECT_EQ(read_xray(path).detector.once_lossy, meaning.is_subtracted);
  }
}

TEST_F(Pictures, AColourPngKeepsItsChannelsAndRows) {
  const Words values = random_words(5 * 2 * 3, 8);
  const Bytes rgb(values.begin(), values.end());
  const std::string encoded = encode_rgb_png(path, {5, 2}, rgb);
  png_image picture{};
  picture.version = PNG_IMAGE_VERSION;
  ASSERT_TRUE(png_image_begin_read_from_memory(&picture, encoded.data(), encoded.size()));
  EXPECT_EQ(picture.width, 5);
  EXPECT_EQ(picture.format, PNG_FORMAT_RGB);
  Bytes decoded(PNG_IMAGE_SIZE(picture));
  ASSERT_TRUE(png_image_finish_read(&picture, nullptr, decoded.data(), 0, nullptr));
  EXPECT_EQ(decoded, rgb);
}

TEST_F(Pictures, DisplayGreysAreNotWindowedAgain) {
  path = folder / "out.png";
  write_images(2, 1, Words{257 * 3, 257 * 40});
  EXPECT_THAT(read_xray(path).counts(), ElementsAre(3, 40));
  path = folder / "out.cfl";
  write_images(1, 1, Words{300});
  const Floats complex{300, 0};
  EXPECT_EQ(contents(path), std::string(reinterpret_cast<const char*>(complex.data()), 2 * sizeof(float)));
}

TEST_F(Pictures, AGifKeepsTimeAndShrinksLargeImages) {
  path = folder / "out.gif";
  scan.detector->frame_time_ms = 66.7;
  write_images(1025, 1, Words(3 * 1025, 257 * 40));
  GifFileType* gif = DGifOpenFileName(path.c_str(), nullptr);
  ASSERT_EQ(DGifSlurp(gif), GIF_OK);
  EXPECT_EQ(gif->SWidth, 513);
  EXPECT_EQ(gif->SavedImages[0].RasterBits[512], 40);
  std::array<GraphicsControlBlock, 3> controls{};
  for (int frame = 0; frame < 3; ++frame) DGifSavedExtensionToGCB(gif, frame, &controls[frame]);
  EXPECT_EQ(controls[0].DelayTime + controls[1].DelayTime + controls[2].DelayTime, 20);
  DGifCloseFile(gif, nullptr);
}

TEST_F(Pictures, DefectsDifferFromThePicturesCommonestValue) {
  write_png(path, PNG_FORMAT_GRAY, Bytes{0, 7, 255, 255});
  const DefectMap map = read_defect_map(path, {9, 9});
  EXPECT_EQ(map.matrix.width, 4);
  EXPECT_THAT(map.defects, ElementsAre(1, 1, 0, 0));
}

TEST_F(Pictures, DefectsMayBeListed) {
  const auto read_list = [&](const std::string& list) {
    write_file(path, list);
    return read_defect_map(path, {3, 3}).defects;
  };
  EXPECT_THAT(read_list("\xEF\xBB\xBF# panel 7\r\nx;y\r\n\r\n1; 0 # hot\r\nColumn\t0\r\nrow 2"),
              ElementsAre(1, 1, 0, 1, 0, 0, 1, 1, 1));
  EXPECT_THAT(read_list("row,column\n0,2\n"), ElementsAre(0, 0, 1, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(refusal(path, [&] { read_list("0,0\r\n\r\n3,0"); }), HasSubstr("line 3 lies outside"));
  EXPECT_THAT(refusal(path, [&] { read_list("1.5,0"); }), HasSubstr("line 1 is"));
  EXPECT_THAT(refusal(path, [&] { read_list("x,y\nhello"); }), HasSubstr("line 2 is"));
  EXPECT_THAT(refusal(path, [&] { read_list("x,y\n#REF!,2"); }), HasSubstr("line 2 is"));
  EXPECT_THAT(refusal(path, [&] { read_list(""); }), HasSubstr("is empty"));
}

}  // namespace
}  // namespace tactus::io
