#include "io/formats/dicom/study_attributes.hpp"

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/random_generator.hpp>
#include <cmath>
#include <functional>

#include "io/formats/dicom/toolkit.hpp"
#include "io/text/text.hpp"

namespace tactus::io::dicom {
namespace {

std::vector<std::pair<DcmTagKey, std::string Study::*>> study_tags() {
  return {{DCM_SpecificCharacterSet, &Study::character_set},
          {DCM_PatientName, &Study::patient_name},
          {DCM_PatientID, &Study::patient_id},
          {DCM_PatientBirthDate, &Study::patient_birth_date},
          {DCM_PatientSex, &Study::patient_sex},
          {DCM_PatientPosition, &Study::patient_position},
          {DCM_StudyInstanceUID, &Study::uid},
          {DCM_StudyID, &Study::id},
          {DCM_StudyDate, &Study::date},
          {DCM_StudyTime, &Study::time},
          {DCM_StudyDescription, &Study::description},
          {DCM_AccessionNumber, &Study::accession_number},
          {DCM_ReferringPhysicianName, &Study::referring_physician},
          {DCM_FrameOfReferenceUID, &Study::frame_of_reference_uid},
          {DCM_ProtocolName, &Study::protocol_name}};
}

bool is_uid(const std::string& text) {
  return text.find('.') != std::string::npos && DcmUniqueIdentifier::checkStringValue(text, "1").good();
}

/// Spells a UUID as one number (PS3.5, B.2). DCMTK's own UIDs would tell the machine's address.
std::string as_uid(const boost::uuids::uuid& uuid) {
  __uint128_t number = 0;
  for (const std::uint8_t byte : uuid) number = number << 8 | byte;
  return fmt::format("2.25.{}", number);
}

/// An invalid UID always gets the same stand-in, so that the results of one study stay together.
std::string valid_uid(const std::string& text) {
  if (text.empty()) return new_uid();
  return is_uid(text) ? text : as_uid(boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(text));
}

/// Converts 2024-03-01 and 10:15:00Z as XML has them, or 2024.03.01 as old DICOM does.
std::string as_date_or_time(DcmEVR type, std::string text) {
  std::erase_if(text,
                [&](char letter) { return type == EVR_DA ? letter == '-' || letter == '.' : letter == ':'; });
  text =
      text.substr(0, type == EVR_DA ? 8 : std::min<std::size_t>(13, text.find_first_not_of("0123456789.")));
  return (type == EVR_DA ? DcmDate::checkStringValue(text, "1") : DcmTime::checkStringValue(text, "1")).good()
             ? text
             : "";
}

std::string mended(const DcmTag& tag, const std::string& text, bool is_from_dicom) {
  constexpr std::size_t kLongestForeignBytes = 1024;
  if (tag.getEVR() == EVR_UI) return valid_uid(text);
  if (tag.getEVR() == EVR_DA || tag.getEVR() == EVR_TM) return as_date_or_time(tag.getEVR(), text);
  if (tag == DCM_PatientSex) return text == "M" || text == "F" || text == "O" ? text : "";
  if (is_from_dicom) return text.substr(0, kLongestForeignBytes);
  return as_one_line(text, tag.getEVR() == EVR_LO || tag.getEVR() == EVR_PN ? 64 : 16);
}

}  // namespace

Study read_study(const DataSet& attributes) {
  Study study;
  for (const auto& [tag, text] : study_tags()) study.*text = attributes.text(tag);
  study.series_description = attributes.text(DCM_SeriesDescription);
  study.series_date = attributes.text(DCM_SeriesDate);
  study.series_time = attributes.text(DCM_SeriesTime);
  return study;
}

std::string patient_of(const DataSet& attributes) {
  return fmt::format("/{}/{}/{}/{}/{}",
                     fmt::join(split(lower_case(attributes.text(DCM_PatientName)), "^= "), " "),
                     attributes.text(DCM_PatientID), attributes.text(DCM_IssuerOfPatientID),
                     attributes.text(DCM_PatientBirthDate), attributes.text(DCM_PatientSex));
}

Attributes study_attributes(const Study& study, bool with_frame_of_reference) {
  prepare_toolkit();
  const bool is_from_dicom = !study.dicom_attributes.empty() || study.character_set != "ISO_IR 192";
  Attributes attributes;
  for (const auto& [tag, text] : study_tags()) {
    if (tag == DCM_FrameOfReferenceUID && !with_frame_of_reference) continue;
    if ((tag == DCM_SpecificCharacterSet || tag == DCM_ProtocolName) && (study.*text).empty()) continue;
    attributes.emplace_back(tag, mended(tag, study.*text, is_from_dicom));
  }
  return attributes;
}

void mend(DcmItem& item) {
  const DataSet view{{&item}};
  for (DcmElement* element : children_of(item)) {
    const DcmTagKey tag = element->getTag().getXTag();
    const DcmEVR type = element->ident();
    if (view.find(tag) == nullptr || type == EVR_PixelData || tag.isGroupLength() ||
        tag < DCM_SpecificCharacterSet) {
      delete item.remove(element);
    } else if (type == EVR_SQ) {
      for (DcmItem* inner : children_of<DcmItem>(*element)) mend(*inner);
    } else if ((type == EVR_DS || type == EVR_IS) && element->checkValue().bad()) {
      std::vector<double> numbers = view.numbers(tag);
      for (double& number : numbers) number = type == EVR_IS ? std::round(number) : number;
      element->putString(Attribute(tag, numbers).text.c_str());
    } else if ((type == EVR_DA || type == EVR_TM) && element->checkValue().bad()) {
      element->putString(as_date_or_time(type, view.text(tag)).c_str());
    } else if (element->isaString() && type != EVR_UI) {
      element->putString(view.text(tag).c_str());  // Some writers pad with zeros.
    }
  }
}

Attributes references_to(const DataSet& source, bool with_series) {
  const auto are_valid = [](const Attribute& one) {
    return std::ranges::all_of(one.item, [](const Attribute& uid) {
      return DcmTag(uid.tag).getEVR() != EVR_UI || is_uid(uid.text);
    });
  };
  Attributes references{
      nested(DCM_SourceImageSequence, {{DCM_ReferencedSOPClassUID, source.text(DCM_SOPClassUID)},
                                       {DCM_ReferencedSOPInstanceUID, source.text(DCM_SOPInstanceUID)}}),
      nested(DCM_RelatedSeriesSequence, {{DCM_StudyInstanceUID, source.text(DCM_StudyInstanceUID)},
                                         {DCM_SeriesInstanceUID, source.text(DCM_SeriesInstanceUID)},
                                         {DCM_PurposeOfReferenceCodeSequence}})};
  if (!with_series) references.pop_back();
  std::erase_if(references, std::not_fn(are_valid));
  return references;
}

std::string new_uid() { return as_uid(boost::uuids::random_generator()()); }

}  // namespace tactus::io::dicom
