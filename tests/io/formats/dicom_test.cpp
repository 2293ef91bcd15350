// DICOM in, as GDCM writes it, and out, as GDCM reads it and dciodvfy judges it.
#include <gdcmImageReader.h>

#include <cmath>
#include <cstdlib>

#include "dicom_peer.hpp"

namespace tactus::io {
namespace {

using gdcm::VR;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

constexpr std::array kLosslessSyntaxes{Syntax::ImplicitVRLittleEndian,
                                       Syntax::ExplicitVRLittleEndian,
                                       Syntax::ExplicitVRBigEndian,
                                       Syntax::DeflatedExplicitVRLittleEndian,
                                       Syntax::RLELossless,
                                       Syntax::JPEGLosslessProcess14_1,
                                       Syntax::JPEGLSLossless,
                                       Syntax::JPEG2000Lossless};

class DicomInput : public XrayFiles {
 protected:
  static PeerRun noise(std::uint16_t bits, Syntax::TSType syntax) {
    return {random_words(3 * 36 * 34, bits), {}, 36, 34, bits, syntax};
  }

  XrayScan read(const PeerRun& run, const SourceOptions& options = {}) {
    run.write(path);
    return read_xray(path, options);
  }

  const gdcm::DataElement monochrome1 = text(0x0028'0004, VR::CS, "MONOCHROME1");
  const gdcm::DataElement logarithmic = text(0x0028'1040, VR::CS, "LOG");
  const Elements table{words(0x0028'3002, {3, 10, 16}), words(0x0028'3006, {5, 50, 500}, VR::OW)};
};

TEST_F(DicomInput, EveryLosslessSyntaxGivesTheSameFrames) {
  for (const Syntax::TSType syntax : kLosslessSyntaxes) {
    for (const std::uint16_t bits : {8, 12, 16}) {
      SCOPED_TRACE(testing::Message() << Syntax(syntax) << ", bits: " << bits);
      const PeerRun run = noise(bits, syntax);
      const XrayScan result = read(run);
      EXPECT_EQ(result.counts(), run.pixels);
      EXPECT_EQ(result.description.matrix_x, 36);
      EXPECT_EQ(result.detector.full_scale, (1 << bits) - 1);
      EXPECT_EQ(result.frames.back().label.repetition, 2);
      EXPECT_FALSE(result.detector.once_lossy);
    }
  }
}

TEST_F(DicomInput, BaselineJpegIsCloseAndKnownAsLossy) {
  const PeerRun run = noise(8, Syntax::JPEGBaselineProcess1);
  const XrayScan result = read(run);
  EXPECT_THAT(result.counts(), Pointwise(FloatNear(3), run.pixels));
  EXPECT_TRUE(result.detector.once_lossy);
}

TEST_F(DicomInput, ThePreambleAndTheMetaHeaderMayBeMissing) {
  for (const Syntax::TSType syntax : std::span(kLosslessSyntaxes).first(3)) {
    PeerRun{.pixels = {1, 2}, .syntax = syntax}.write(path);
    const std::string whole = contents(path);
    const std::size_t meta_end = 144 + static_cast<std::uint8_t>(whole[140]);
    for (const std::size_t start : {std::size_t{128}, std::size_t{132}, meta_end}) {
      write_file(path, whole.substr(start));
      EXPECT_THAT(read_xray(path).counts(), ElementsAre(1, 2));
    }
  }
}

TEST_F(DicomInput, OnlyTheStoredBitsCount) {
  EXPECT_THAT(read({{0xF123, 0x8FFF}}).counts(), ElementsAre(0x123, 0xFFF));
  EXPECT_THAT(read({{0xF123, 0x8FFF}, {words(0x0028'0102, {15})}}).counts(), ElementsAre(0xF12, 0x8FF));
  EXPECT_THAT(read({{0xF123, 0x0FFE}, {words(0x0028'0103, {1})}}).counts<Floats>(), ElementsAre(0x123, -2));
}

TEST_F(DicomInput, GreyMayBeStoredAsColour) {
  const Elements rgb{words(0x0028'0002, {3}), text(0x0028'0004, VR::CS, "RGB"),
                     text(0x0028'0008, VR::IS, "1")};
  EXPECT_THAT(read({.pixels = {7, 7, 7, 9, 9, 9}, .more = rgb, .bits = 8}).counts(), ElementsAre(7, 9));
  Elements palette{text(0x0028'0004, VR::CS, "PALETTE COLOR"), words(0x0028'1101, {2, 5, 16})};
  for (const std::uint32_t tag : {0x0028'1201, 0x0028'1202, 0x0028'1203})
    palette.push_back(words(tag, {300, 9000}, VR::OW));
  EXPECT_THAT(read({.pixels = {6, 5}, .more = palette, .bits = 8}).counts(), ElementsAre(9000, 300));
}

TEST_F(DicomInput, FramesBeyondTheStatedNumberAreNoted) {
  for (const Syntax::TSType syntax : {Syntax::ExplicitVRLittleEndian, Syntax::JPEGLSLossless}) {
    PeerRun run = noise(8, syntax);
    EXPECT_EQ(read(run).notes, "");
    run.more = {text(0x0028'0008, VR::IS, "2")};
    EXPECT_THAT(read(run).notes, HasSubstr("more pixel data"));
  }
}

TEST_F(DicomInput, RescaleAndPaddingApply) {
  const Elements more{text(0x0028'1052, VR::DS, "-1"), text(0x0028'1053, VR::DS, "+0.5"),
                      words(0x0028'0120, {4095})};
  EXPECT_THAT(read({{9, 4095}, more}).counts<Floats>(), ElementsAre(3.5, 0));
}

TEST_F(DicomInput, CountsRiseWithTheDose) {
  const auto expect = [&](const Elements& more, bool flipped, bool shown_inverted) {
    const XrayScan result = read({{0, 95}, more});
    EXPECT_EQ(result.counts(), flipped ? (Words{4095, 4000}) : (Words{0, 95}));
    EXPECT_EQ(result.detector.shown_inverted, shown_inverted);
  };
  const gdcm::DataElement rising = words(0x0028'1041, {1}, VR::SS);
  const gdcm::DataElement falling = words(0x0028'1041, {0xFFFF}, VR::SS);
  expect({monochrome1}, true, false);
  expect({monochrome1, rising}, false, true);
  expect({monochrome1, falling}, true, false);
  expect({rising}, false, false);
  expect({falling}, true, true);
  const gdcm::DataElement radiograph = text(0x0008'0060, VR::CS, "CR");
  expect({radiograph, monochrome1}, false, true);
  expect({radiograph}, true, true);
}

TEST_F(DicomInput, LogarithmicPixelsAreMadeLinear) {
  const XrayScan result = read({{0, 4095}, {logarithmic}});
  EXPECT_THAT(result.counts(), ElementsAre(655, 65535));
  EXPECT_EQ(result.detector.full_scale, 65535);
  EXPECT_THAT(result.notes, HasSubstr("2 decades"));
  EXPECT_THAT(read({{0, 11, 12, 99}, {logarithmic, sequence(0x0028'3000, {table})}}).counts(),
              ElementsAre(5, 50, 500, 500));
  EXPECT_THAT(
      read({{0, 9}, {logarithmic}}, {.trajectory = {}, .intensity = IntensityScale::kLinear}).counts(),
      ElementsAre(0, 9));
}

TEST_F(DicomInput, TimingSpacingAndTemperatureAreRead) {
  const XrayScan result = read({{1, 2},
                                {text(0x0018'1063, VR::DS, "33.5"), text(0x0018'1164, VR::DS, "0.5\\0.25"),
                                 text(0x0018'7001, VR::DS, "31.5"), text(0x0010'0010, VR::PN, "Doe^Jane")}});
  EXPECT_EQ(result.detector.frame_time_ms, 33.5);
  EXPECT_THAT(result.detector.pixel_spacing_mm, ElementsAre(0.25, 0.5));
  EXPECT_EQ(result.frames[0].temperature_c, 31.5);
  EXPECT_EQ(result.description.study.patient_name, "Doe^Jane");
  EXPECT_EQ(read({{1, 2}, {text(0x0018'1065, VR::DS, "0\\60\\70")}}).detector.frame_time_ms, 65);
  EXPECT_EQ(read({{1, 2}, {text(0x0018'0040, VR::IS, "25")}}).detector.frame_time_ms, 40);
}

TEST_F(DicomInput, FunctionalGroupsStandInForAttributes) {
  Elements to_linear = table;
  to_linear.push_back(text(0x0028'9474, VR::CS, "TO_LINEAR"));
  const Elements shared{sequence(0x0028'9443, {{logarithmic, text(0x0018'1164, VR::DS, "0.5\\0.25")}}),
                        sequence(0x0028'9422, {to_linear})};
  const auto at = [](const char* time) {
    return Elements{sequence(0x0020'9111, {{text(0x0018'9074, VR::DT, time)}})};
  };
  const Elements more{sequence(0x5200'9229, {shared}),
                      sequence(0x5200'9230, {at("20240301101559.95"), at("20240301101600.05")})};
  for (const Syntax::TSType syntax : std::span(kLosslessSyntaxes).first(3)) {
    const XrayScan result = read({.pixels = {10, 11, 12, 10}, .more = more, .syntax = syntax});
    EXPECT_THAT(result.counts(), ElementsAre(5, 50, 500, 5));
    EXPECT_THAT(result.detector.pixel_spacing_mm, ElementsAre(0.25, 0.5));
    EXPECT_NEAR(result.detector.frame_time_ms.value(), 100, 1e-3);
  }
}

TEST_F(DicomInput, AFolderOfTwoSeriesIsNoted) {
  PeerRun{{1, 2}, {text(0x0020'000E, VR::UI, "1.1")}}.write(folder / "IM1");
  PeerRun{{3, 4}, {text(0x0020'000E, VR::UI, "1.2"), monochrome1}}.write(folder / "IM2");
  const XrayScan result = read_xray(folder.path());
  EXPECT_THAT(result.counts(), ElementsAre(1, 2, 4092, 4091));
  EXPECT_THAT(result.notes, HasSubstr("another DICOM series"));
}

TEST_F(DicomInput, AnUltrasoundCineIsReadAsPictures) {
  PeerRun{{1, 2}, {text(0x0008'0060, VR::CS, "US")}}.write(path);
  EXPECT_THAT(read_xray(path, {.trajectory = {}, .intensity = IntensityScale::kPicture}).counts(),
              ElementsAre(1, 2));
}

TEST_F(DicomInput, WhatCannotBeReadIsNamed) {
  const auto refusal_with = [&](const gdcm::DataElement& element,
                                Syntax::TSType syntax = Syntax::ExplicitVRLittleEndian) {
    PeerRun run = noise(8, syntax);
    run.more = {element};
    run.write(path);
    return refusal_of_file();
  };
  EXPECT_THAT(refusal_with(text(0x0008'0060, VR::CS, "MR")), HasSubstr("not X-ray frames"));
  EXPECT_THAT(refusal_with(words(0x0028'0010, {60000})), HasSubstr("limit is 1 to 8192"));
  EXPECT_THAT(refusal_with(words(0x0028'0100, {1})), HasSubstr("unsupported pixels"));
  EXPECT_THAT(refusal_with(words(0x0028'0010, {20}), Syntax::JPEGLSLossless), HasSubstr("it is 36 x 34"));
  for (const Syntax::TSType syntax : kLosslessSyntaxes) {
    EXPECT_THAT(refusal_with(text(0x0028'0008, VR::IS, "4"), syntax), HasSubstr("fewer frames"));
  }
}

TEST_F(DicomInput, DamageIsSurvivedInSilence) {
  for (const Syntax::TSType syntax : kLosslessSyntaxes) {
    noise(12, syntax).write(path);
    expect_damage_survived();
  }
}

class DicomOutput : public XrayFiles {
 protected:
  DicomOutput() {
    path = folder / "out.dcm";
    scan.study.character_set = "ISO_IR 192";
    scan.study.patient_name = "Müller^Jörg";
    scan.study.patient_birth_date = "1970-02-03";
    scan.study.time = "10:15:00Z";
    scan.study.id = "far longer than sixteen letters";
    scan.study.uid = "1.2.3";
    scan.study.frame_of_reference_uid = "no UID";
  }

  /// Also has the file judged as `kind`.
  const gdcm::Image& read_back(const char* kind) {
    const std::string report = folder / "report";
    EXPECT_EQ(std::system((DCIODVFY " '" + path.string() + "' >'" + report + "' 2>&1").c_str()), 0);
    EXPECT_THAT(contents(report), testing::AllOf(HasSubstr(kind), Not(HasSubstr("Error"))));
    // GDCM complains that it cannot make a volume of a movie.
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
    reader_.SetFileName(path.c_str());
    EXPECT_TRUE(reader_.Read());
    return reader_.GetImage();
  }

  static Words stored_in(const gdcm::Image& image) {
    Words stored(image.GetBufferLength() / 2);
    EXPECT_TRUE(image.GetBuffer(reinterpret_cast<char*>(stored.data())));
    return stored;
  }

 private:
  gdcm::ImageReader reader_;
};

TEST_F(DicomOutput, DisplayGreysAreAnAngiographyRun) {
  scan.detector->frame_time_ms = 66.5;
  scan.detector->once_lossy = true;
  const Words greys = random_words(5 * 3 * 4, 16);
  write_images(5, 3, greys);
  const gdcm::Image& image = read_back("XAImage");
  EXPECT_EQ(stored_in(image), greys);
  EXPECT_THAT((std::array{image.GetSpacing(0), image.GetSpacing(1)}), ElementsAre(0.25, 0.5));

  const XrayScan result = read_xray(path);
  EXPECT_EQ(result.counts(), greys);
  EXPECT_EQ(result.detector.frame_time_ms, 66.5);
  EXPECT_TRUE(result.detector.once_lossy);
  EXPECT_EQ(result.description.study.patient_name, "Müller^Jörg");
  EXPECT_EQ(result.description.study.patient_birth_date, "19700203");
  EXPECT_EQ(result.description.study.time, "101500");
  EXPECT_EQ(result.description.study.uid, "1.2.3");
}

TEST_F(DicomOutput, TransmissionIsRescaled) {
  scan.study = {};
  write_images(2, 2, Floats{-0.01F, 0.3F, 1.2F, NAN});
  read_back("XAImage");
  EXPECT_THAT(read_xray(path).counts<Floats>(), Pointwise(FloatNear(2e-5), Floats{-0.01F, 0.3F, 1.2F, 0}));
}

class MrOutput : public DicomOutput, public testing::WithParamInterface<ImageKind> {};

TEST_P(MrOutput, IsEnhancedMrWithItsGeometry) {
  scan.detector.reset();
  scan.field_of_view_mm = {30, 40, 6};
  const auto sink = create_image_sink(path, scan);
  FrameLabel label;
  Floats values;
  for (int frame = 0; frame < 4; ++frame) {
    label.series.slice = frame % 2;
    label.geometry = {{100.0F - 8 * (frame % 2), 200, 300}, {0, 1, 0}, {0, 0, -1}, {-1, 0, 0}, {}};
    for (int i = 0; i < 6; ++i)
      values.push_back(GetParam() == ImageKind::kPhase ? i - 3 : 1e-4F * (frame + i));
    sink->write({label, 3, 2, GetParam(), std::span(values).last(6)});
  }
  sink->finish();

  const gdcm::Image& image = read_back("EnhancedMRImage");
  std::vector<double> rescaled;
  for (const std::uint16_t word : stored_in(image))
    rescaled.push_back(word * image.GetSlope() + image.GetIntercept());
  EXPECT_THAT(rescaled, Pointwise(DoubleNear(image.GetSlope()), values));
  EXPECT_LT(image.GetSlope(), 1e-4 * values.back());
  EXPECT_THAT((std::array{image.GetOrigin(0), image.GetOrigin(1), image.GetOrigin(2)}),
              ElementsAre(100, 190, 320));
  EXPECT_THAT((std::array{image.GetDirectionCosines(1), image.GetDirectionCosines(5)}), ElementsAre(1, -1));
}

INSTANTIATE_TEST_SUITE_P(Kinds, MrOutput, testing::Values(ImageKind::kMagnitude, ImageKind::kPhase),
                         [](const auto& kind) { return kind.index == 0 ? "Magnitude" : "Phase"; });

}  // namespace
}  // namespace tactus::io
