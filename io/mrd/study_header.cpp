#include "io/mrd/study_header.hpp"

#include <dcmtk/ofstd/ofstd.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <memory>
#include <optional>
#include <pugixml.hpp>
#include <sstream>

#include "io/limits.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/mrd/xml_prefixes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::mrd {
namespace {

constexpr const char* kUtf8CharacterSet = "ISO_IR 192";

enum class SchemaType { kText, kDate, kTime, kNumber };

struct StudyElement {
  std::string Study::*text;
  const char* parent;  ///< empty if the schema has no place for it
  const char* name;
  SchemaType type = SchemaType::kText;

  /// Returns the name of the user parameter that holds what the element cannot.
  std::string parameter() const { return std::string("dicom.") + name; }
};

/// The elements are in the order of the schema.
constexpr auto kStudyElements = std::to_array<StudyElement>({
    {&Study::patient_name, "subjectInformation", "patientName"},
    {&Study::patient_id, "subjectInformation", "patientID"},
    {&Study::patient_birth_date, "subjectInformation", "patientBirthdate", SchemaType::kDate},
    {&Study::patient_sex, "subjectInformation", "patientGender"},
    {&Study::date, "studyInformation", "studyDate", SchemaType::kDate},
    {&Study::time, "studyInformation", "studyTime", SchemaType::kTime},
    {&Study::id, "studyInformation", "studyID"},
    {&Study::accession_number, "studyInformation", "accessionNumber", SchemaType::kNumber},
    {&Study::referring_physician, "studyInformation", "referringPhysicianName"},
    {&Study::description, "studyInformation", "studyDescription"},
    {&Study::uid, "studyInformation", "studyInstanceUID"},
    {&Study::series_date, "measurementInformation", "seriesDate", SchemaType::kDate},
    {&Study::series_time, "measurementInformation", "seriesTime", SchemaType::kTime},
    {&Study::patient_position, "measurementInformation", "patientPosition"},
    {&Study::protocol_name, "measurementInformation", "protocolName"},
    {&Study::series_description, "measurementInformation", "seriesDescription"},
    {&Study::frame_of_reference_uid, "measurementInformation", "frameOfReferenceUID"},
    {&Study::character_set, "", "characterSet"},
    {&Study::dicom_attributes, "", "attributes"},
});

std::string to_base64(const std::string& bytes) {
  OFString text;
  OFStandard::encodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), text);
  return {text.c_str(), text.size()};
}

std::string from_base64(const char* text) {
  unsigned char* decoded = nullptr;
  const std::size_t size = OFStandard::decodeBase64(text, decoded);
  if (size == 0) return {};
  const std::unique_ptr<unsigned char[]> bytes(decoded);
  return {bytes.get(), bytes.get() + size};
}

/// Returns nothing if the element cannot hold the value, or would change it.
std::optional<std::string> as_schema_has_it(const StudyElement& element, const Study& study) {
  const std::string& text = study.*element.text;
  const std::string_view parent = element.parent;
  // That element is invalid without a position.
  if (parent.empty() || (parent == "measurementInformation" && study.patient_position.empty())) return {};
  const std::size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
  if (element.type == SchemaType::kDate) {
    if (digits != 8 || text.size() != 8) return {};
    return text.substr(0, 4) + "-" + text.substr(4, 2) + "-" + text.substr(6);
  }
  if (element.type == SchemaType::kTime) {
    if (digits != 6 || text.find_first_not_of("0123456789.") != std::string::npos) return {};
    return text.substr(0, 2) + ":" + text.substr(2, 2) + ":" + text.substr(4);
  }
  if (element.type == SchemaType::kNumber && (digits != text.size() || digits > 18)) return {};
  const bool is_utf8 =
      study.character_set == kUtf8CharacterSet && boost::locale::conv::utf_to_utf<char>(text) == text;
  const auto is_safe = [&](unsigned char letter) { return letter >= ' ' && (letter <= '~' || is_utf8); };
  return std::ranges::all_of(text, is_safe) && trimmed(text) == text ? std::optional(text) : std::nullopt;
}

}  // namespace

Study study_in(const pugi::xml_node& root) {
  Study study;
  study.character_set = kUtf8CharacterSet;
  for (const StudyElement& element : kStudyElements) {
    for (const pugi::xml_node& parameter : root.child("userParameters").children("userParameterBase64")) {
      if (element.parameter() == parameter.child_value("name"))
        study.*element.text = from_base64(parameter.child_value("value"));
    }
    if (const pugi::xml_node stated = root.child(element.parent).child(element.name))
      study.*element.text = stated.text().as_string();
  }
  return study;
}

std::optional<Study> parse_study(std::string_view xml) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_trim_pcdata)) return {};
  drop_namespace_prefixes(document);
  const pugi::xml_node root = document.child("ismrmrdHeader");
  return root ? std::optional(study_in(root)) : std::nullopt;
}

std::string format_study_header(const ScanDescription& scan, Notes& notes) {
  constexpr std::size_t kMostAttributeBytes = 4 * kMebibyte;
  Study study = scan.study;
  if (study.dicom_attributes.size() > kMostAttributeBytes) {
    notes.say("the DICOM attributes are above 4 MiB, so only the patient and the study are passed on");
    study.dicom_attributes.clear();
  }
  const auto is_stated = [&](const StudyElement& element) { return !(study.*element.text).empty(); };
  if (std::ranges::none_of(kStudyElements, is_stated)) return {};

  // Other readers demand an encoding.
  ScanHeader required;
  required.encoded = required.recon = {{scan.matrix_x, scan.matrix_y}, scan.field_of_view_mm};
  pugi::xml_document document;
  document.load_string(format_scan_header(required).c_str());
  pugi::xml_node root = document.child("ismrmrdHeader");
  const pugi::xml_node first = root.first_child();
  pugi::xml_node parameters = root.append_child("userParameters");
  for (const StudyElement& element : kStudyElements) {
    if (!is_stated(element) && element.text != &Study::character_set) continue;
    if (const std::optional<std::string> text = as_schema_has_it(element, study)) {
      if (!root.child(element.parent)) root.insert_child_before(element.parent, first);
      root.child(element.parent).append_child(element.name).text() = text->c_str();
    } else {
      pugi::xml_node parameter = parameters.append_child("userParameterBase64");
      parameter.append_child("name").text() = element.parameter().c_str();
      parameter.append_child("value").text() = to_base64(study.*element.text).c_str();
    }
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

std::string format_study_header(const Study& study) {
  ScanDescription scan;
  scan.study = study;
  Notes unheard;
  return format_study_header(scan, unheard);
}

}  // namespace tactus::io::mrd
