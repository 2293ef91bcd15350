// DICOM files, written by GDCM.
#pragma once

#include <gdcmImage.h>
#include <gdcmImageChangeTransferSyntax.h>
#include <gdcmJPEGCodec.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmWriter.h>

#include <array>

#include "xray_test.hpp"

namespace tactus::io {

using Syntax = gdcm::TransferSyntax;
using Elements = std::vector<gdcm::DataElement>;

inline gdcm::DataElement text(std::uint32_t tag, gdcm::VR::VRType vr, std::string value) {
  if (value.size() % 2 != 0) value += vr == gdcm::VR::UI ? '\0' : ' ';
  gdcm::DataElement element(gdcm::Tag(tag), 0, vr);
  element.SetByteValue(value.data(), static_cast<std::uint32_t>(value.size()));
  return element;
}

inline gdcm::DataElement words(std::uint32_t tag, const Words& values, gdcm::VR::VRType vr = gdcm::VR::US) {
  return text(tag, vr, {reinterpret_cast<const char*>(values.data()), 2 * values.size()});
}

inline gdcm::DataElement sequence(std::uint32_t tag, const std::vector<Elements>& items) {
  const gdcm::SmartPointer<gdcm::SequenceOfItems> list = gdcm::SequenceOfItems::New();
  for (const Elements& elements : items) {
    gdcm::Item& item = list->AddNewUndefinedLengthItem();
    for (const gdcm::DataElement& element : elements) item.GetNestedDataSet().Insert(element);
  }
  gdcm::DataElement element(gdcm::Tag(tag), 0, gdcm::VR::SQ);
  element.SetValue(*list);
  element.SetVLToUndefined();
  return element;
}

/// An angiography run.
struct PeerRun {
  Words pixels;
  Elements more = {};  ///< added, or in place of the usual ones
  std::uint16_t width = 2;
  std::uint16_t height = 1;
  std::uint16_t bits = 12;
  Syntax::TSType syntax = Syntax::ExplicitVRLittleEndian;

  unsigned frames() const { return pixels.size() / (width * height); }
  std::uint16_t bits_allocated() const { return bits <= 8 ? 8 : 16; }

  gdcm::DataElement pixel_data() const {
    gdcm::DataElement plain = bits <= 8 ? text(0x7FE0'0010, gdcm::VR::OB, {pixels.begin(), pixels.end()})
                                        : words(0x7FE0'0010, pixels, gdcm::VR::OW);
    if (!Syntax(syntax).IsEncapsulated()) return plain;
    const gdcm::SmartPointer<gdcm::Image> image = new gdcm::Image;
    image->SetNumberOfDimensions(3);
    image->SetDimensions(std::array<unsigned, 3>{width, height, frames()}.data());
    image->SetPixelFormat(gdcm::PixelFormat(1, bits_allocated(), bits, bits - 1));
    image->SetPhotometricInterpretation(gdcm::PhotometricInterpretation::MONOCHROME2);
    image->SetDataElement(plain);
    gdcm::JPEGCodec lossy;
    lossy.SetLossless(false);
    gdcm::ImageChangeTransferSyntax change;
    if (Syntax(syntax).IsLossy()) change.SetUserCodec(&lossy);
    change.SetTransferSyntax(syntax);
    change.SetInput(*image);
    EXPECT_TRUE(change.Change());
    return change.GetOutput().GetDataElement();
  }

  void write(const std::filesystem::path& path) const {
    const Elements usual{text(0x0008'0016, gdcm::VR::UI, "1.2.840.10008.5.1.4.1.1.12.1"),
                         text(0x0008'0018, gdcm::VR::UI, "1.2.3"),
                         sequence(0x0009'1000, {{text(0x0009'1001, gdcm::VR::LO, "private")}}),
                         text(0x0028'0004, gdcm::VR::CS, "MONOCHROME2"),
                         text(0x0028'0008, gdcm::VR::IS, std::to_string(frames())),
                         words(0x0028'0010, {height}),
                         words(0x0028'0011, {width}),
                         words(0x0028'0100, {bits_allocated()}),
                         words(0x0028'0101, {bits}),
                         words(0x0028'0102, {static_cast<std::uint16_t>(bits - 1)}),
                         pixel_data()};
    gdcm::Writer writer;
    for (const Elements* elements : {&usual, &more}) {
      for (const gdcm::DataElement& element : *elements) writer.GetFile().GetDataSet().Replace(element);
    }
    writer.GetFile().GetHeader().SetDataSetTransferSyntax(syntax);
    writer.SetFileName(path.c_str());
    ASSERT_TRUE(writer.Write());
  }
};

}  // namespace tactus::io
