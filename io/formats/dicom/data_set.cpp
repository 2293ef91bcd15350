#include "io/formats/dicom/data_set.hpp"

#include <dcmtk/dcmdata/dcostrmb.h>

#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/dicom/toolkit.hpp"
#include "io/text/text.hpp"

namespace tactus::io::dicom {

DcmElement* DataSet::find(Tag tag) const {
  for (DcmItem* layer : layers) {
    DcmElement* element = nullptr;
    if (layer->findAndGetElement(tag, element).good())
      return element->isLeaf() && element->getLengthField() > kLongestValueBytes ? nullptr : element;
  }
  return nullptr;
}

std::string DataSet::text(Tag tag) const {
  OFString value;
  if (DcmElement* element = find(tag)) element->getOFStringArray(value, /*normalize=*/false);
  return std::string(trimmed(value));
}

std::vector<double> DataSet::numbers(Tag tag) const {
  std::string list = text(tag);
  // Some writers follow their locale, and some separate values as a list in prose does.
  std::ranges::replace(list, ',', list.find('.') == std::string::npos ? '.' : '\\');
  std::vector<double> values;
  for (const std::string_view piece : split(list, "\\")) {
    const std::optional<double> value = parse_number(piece);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

std::optional<double> DataSet::number(Tag tag) const {
  const std::vector<double> values = numbers(tag);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::vector<std::uint16_t> DataSet::words(Tag tag) const {
  DcmElement* element = find(tag);
  std::vector<std::uint16_t> values(element != nullptr ? element->getLengthField() / 2 : 0);
  if (values.empty() || !element->isLeaf()) return {};
  if (element->getPartialValue(values.data(), 0, 2 * values.size()).bad()) return {};
  return values;
}

std::vector<DataSet> DataSet::items(Tag tag) const {
  std::vector<DataSet> views;
  if (DcmElement* sequence = find(tag); sequence != nullptr && sequence->ident() == EVR_SQ) {
    for (DcmItem* item : children_of<DcmItem>(*sequence)) views.push_back({{item}});
  }
  return views;
}

Attribute nested(Tag tag, Attributes item) {
  Attribute sequence(tag);
  sequence.item = std::move(item);
  return sequence;
}

Attribute coded(Tag tag, std::string_view value, std::string_view scheme, std::string_view meaning) {
  return nested(tag,
                {{DCM_CodeValue, value}, {DCM_CodingSchemeDesignator, scheme}, {DCM_CodeMeaning, meaning}});
}

void put(DcmItem& target, const Attributes& attributes) {
  constexpr int kNewItem = -2;
  prepare_toolkit();
  for (const auto& [tag, text, item] : attributes) {
    // Attributes that hold a pixel's value have its type. Only unsigned images are given any.
    DcmTag typed(tag);
    if (typed.getEVR() == EVR_xs) typed.setVR(EVR_US);
    DcmItem* added = nullptr;
    const OFCondition result = !item.empty()  ? target.findOrCreateSequenceItem(tag, added, kNewItem)
                               : text.empty() ? target.insertEmptyElement(tag)
                                              : target.putAndInsertString(typed, text.c_str());
    if (result.bad()) fail("DICOM's {} cannot be written ({})", DcmTag(tag).getTagName(), result.text());
    if (added != nullptr) put(*added, item);
  }
}

void put_missing(DcmItem& target, const Attributes& attributes) {
  for (const Attribute& attribute : attributes) {
    if (!target.tagExistsWithValue(attribute.tag)) put(target, {attribute});
  }
}

std::string encode(DcmItem& item) {
  // DCMTK wants room for a long header beyond the last value.
  std::string bytes(item.calcElementLength(EXS_LittleEndianExplicit, EET_ExplicitLength) + 12, '\0');
  DcmOutputBufferStream stream(bytes.data(), bytes.size());
  item.transferInit();
  const OFCondition result = item.write(stream, EXS_LittleEndianExplicit, EET_ExplicitLength, nullptr);
  item.transferEnd();
  if (result.bad()) fail("DICOM attributes cannot be written ({})", result.text());
  void* start = nullptr;
  offile_off_t count = 0;
  stream.flushBuffer(start, count);
  return bytes.substr(0, count);
}

}  // namespace tactus::io::dicom
