#include "io/mrd/scan_header.hpp"

#include <cmath>
#include <pugixml.hpp>
#include <sstream>

#include "io/fail.hpp"
#include "io/mrd/xml_prefixes.hpp"
#include "io/text.hpp"

namespace tactus::io::mrd {
namespace {

pugi::xml_text text_at(const pugi::xml_node& node, const char* path) {
  return node.first_element_by_path(path).text();
}

/// Converters write zero, or worse, for what they do not know.
std::optional<double> positive_at(const pugi::xml_node& node, const char* path) {
  const double value = text_at(node, path).as_double();
  return std::isnormal(static_cast<float>(value)) && value > 0 ? std::optional(value) : std::nullopt;
}

EncodingSpace parse_space(const pugi::xml_node& space) {
  const pugi::xml_node extent = space.child("fieldOfView_mm");
  const auto length_mm = [&](const char* axis) {
    return static_cast<float>(positive_at(extent, axis).value_or(0));
  };
  return {{text_at(space, "matrixSize/x").as_int(), text_at(space, "matrixSize/y").as_int()},
          {length_mm("x"), length_mm("y"), length_mm("z")}};
}

Study parse_study(const pugi::xml_node& root) {
  const auto text = [&](const char* path) { return text_at(root, path).as_string(); };
  return {.character_set = "ISO_IR 192",  // UTF-8
          .patient_name = text("subjectInformation/patientName"),
          .patient_id = text("subjectInformation/patientID"),
          .patient_birth_date = text("subjectInformation/patientBirthdate"),
          .patient_sex = text("subjectInformation/patientGender"),
          .patient_position = text("measurementInformation/patientPosition"),
          .uid = text("studyInformation/studyInstanceUID"),
          .id = text("studyInformation/studyID"),
          .date = text("studyInformation/studyDate"),
          .time = text("studyInformation/studyTime"),
          .description = text("studyInformation/studyDescription"),
          .accession_number = text("studyInformation/accessionNumber"),
          .referring_physician = text("studyInformation/referringPhysicianName"),
          .frame_of_reference_uid = text("measurementInformation/frameOfReferenceUID"),
          .series_description = text("measurementInformation/seriesDescription"),
          .protocol_name = text("measurementInformation/protocolName"),
          .series_date = text("measurementInformation/seriesDate"),
          .series_time = text("measurementInformation/seriesTime")};
}

std::string format_space(const EncodingSpace& space) {
  const auto& [x_mm, y_mm, z_mm] = space.field_of_view_mm;
  return fmt::format(
      "<matrixSize><x>{}</x><y>{}</y><z>1</z></matrixSize>"
      "<fieldOfView_mm><x>{}</x><y>{}</y><z>{}</z></fieldOfView_mm>",
      space.matrix[0], space.matrix[1], x_mm, y_mm, z_mm);
}

}  // namespace

ScanHeader parse_scan_header(std::string_view xml) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_trim_pcdata);
  if (!parsed) {
    fail("the XML header is damaged at byte {} ({}); export the scan again", parsed.offset,
         parsed.description());
  }
  drop_namespace_prefixes(document);
  const pugi::xml_node root = document.child("ismrmrdHeader");
  const pugi::xml_node encoding = root.child("encoding");
  if (!encoding) fail("the XML header has no ismrmrdHeader/encoding element; export the scan again");

  ScanHeader header;
  header.encoded = parse_space(encoding.child("encodedSpace"));
  header.recon = parse_space(encoding.child("reconSpace"));
  header.trajectory = lower_case(text_at(encoding, "trajectory").as_string("other"));
  const pugi::xml_node limits = encoding.child("encodingLimits");
  if (const pugi::xml_text center = text_at(limits, "kspace_encoding_step_1/center")) {
    header.center_line = center.as_int();
  }
  header.first_line = text_at(limits, "kspace_encoding_step_1/minimum").as_int();
  header.last_line = text_at(limits, "kspace_encoding_step_1/maximum").as_int();
  header.last_average = text_at(limits, "average/maximum").as_int();
  header.last_slice = text_at(limits, "slice/maximum").as_int();
  const pugi::xml_node system = root.child("acquisitionSystemInformation");
  header.coils = text_at(system, "receiverChannels").as_int();
  for (const pugi::xml_node& coil : system.children("coilLabel"))
    header.coil_names.emplace_back(coil.child_value("coilName"));
  header.relative_noise_bandwidth = positive_at(system, "relativeReceiverNoiseBandwidth").value_or(1);
  header.repetition_time_ms = positive_at(root, "sequenceParameters/TR");
  header.echo_spacing_ms = positive_at(root, "sequenceParameters/echo_spacing");
  header.echo_train_length = text_at(encoding, "echoTrainLength").as_int();
  header.vendor = text_at(system, "systemVendor").as_string();
  header.study = parse_study(root);
  for (const pugi::xml_node& parameter : root.child("userParameters").children("userParameterLong")) {
    if (std::string_view(parameter.child_value("name")) == "zeros_are_unsampled")
      header.zeros_are_unsampled = text_at(parameter, "value").as_bool();
  }
  return header;
}

std::string relabel_as_radial(std::string_view xml) {
  pugi::xml_document document;
  document.load_buffer(xml.data(), xml.size());
  drop_namespace_prefixes(document);
  const pugi::xml_node encoding = document.first_element_by_path("ismrmrdHeader/encoding");
  text_at(encoding, "trajectory") = "radial";
  for (const char* space : {"encodedSpace", "reconSpace"}) {
    for (const char* sides : {"matrixSize", "fieldOfView_mm"}) {
      const pugi::xml_node node = encoding.child(space).child(sides);
      text_at(node, "y") = node.child_value("x");
    }
  }
  std::ostringstream text;
  document.save(text);
  return text.str();
}

std::string format_scan_header(const ScanHeader& header) {
  constexpr int kProtonsAt3TeslaHz = 127'732'434;  // the schema demands a frequency
  std::string limits;
  if (header.center_line) {
    limits = fmt::format(
        "<kspace_encoding_step_1><minimum>0</minimum><maximum>{}</maximum><center>{}</center>"
        "</kspace_encoding_step_1>",
        header.encoded.matrix[1] - 1, *header.center_line);
  }
  std::string sequence;
  if (header.repetition_time_ms) {
    sequence =
        fmt::format("<sequenceParameters><TR>{}</TR></sequenceParameters>", *header.repetition_time_ms);
  }
  const char* const parameters = header.zeros_are_unsampled
                                     ? "<userParameters><userParameterLong><name>zeros_are_unsampled</name>"
                                       "<value>1</value></userParameterLong></userParameters>"
                                     : "";
  return fmt::format(R"(<?xml version="1.0"?>
<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">
  <acquisitionSystemInformation><receiverChannels>{}</receiverChannels></acquisitionSystemInformation>
  <experimentalConditions><H1resonanceFrequency_Hz>{}</H1resonanceFrequency_Hz></experimentalConditions>
  <encoding>
    <encodedSpace>{}</encodedSpace>
    <reconSpace>{}</reconSpace>
    <encodingLimits>{}</encodingLimits>
    <trajectory>{}</trajectory>
  </encoding>
  {}{}
</ismrmrdHeader>
)",
                     header.coils, kProtonsAt3TeslaHz, format_space(header.encoded),
                     format_space(header.recon), limits, header.trajectory, sequence, parameters);
}

}  // namespace tactus::io::mrd
