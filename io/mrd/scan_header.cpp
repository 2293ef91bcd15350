#include "io/mrd/scan_header.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <sstream>

#include "io/fail.hpp"
#include "io/mrd/study_header.hpp"
#include "io/mrd/xml_prefixes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::mrd {
namespace {

constexpr std::size_t kMostEncodings = 256;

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
          {length_mm("x"), length_mm("y"), length_mm("z")},
          std::clamp(text_at(space, "matrixSize/z").as_int(), 1, UINT16_MAX)};
}

void parse_multiband(const pugi::xml_node& multiband, EncodingHeader& header) {
  std::vector<std::vector<float>>& lists = header.slice_offsets_mm;
  for (const pugi::xml_node& spacing : multiband.children("spacing")) {
    std::vector<float>& offsets_mm = lists.emplace_back();
    for (const pugi::xml_node& offset : spacing.children("dZ"))
      offsets_mm.push_back(offset.text().as_float(NAN));
  }
  // Some writers give each slice a `spacing` of its own.
  if (lists.size() > 1 && std::ranges::all_of(lists, [](const auto& list) { return list.size() == 1; })) {
    for (std::size_t slice = 1; slice < lists.size(); ++slice) lists[0].push_back(lists[slice][0]);
    lists.resize(1);
  }
  const int listed = lists.empty() ? 0 : static_cast<int>(lists[0].size());
  const int factor = text_at(multiband, "multiband_factor").as_int();
  header.simultaneous_slices = factor > 0 ? factor : std::max(2, listed);
  header.delta_kz = text_at(multiband, "deltaKz").as_double();
  header.multiband_calibration = lower_case(multiband.child_value("calibration"));
}

EncodingHeader parse_encoding(const pugi::xml_node& encoding) {
  EncodingHeader header;
  header.encoded = parse_space(encoding.child("encodedSpace"));
  header.recon = parse_space(encoding.child("reconSpace"));
  header.trajectory = lower_case(text_at(encoding, "trajectory").as_string("other"));
  const pugi::xml_node limits = encoding.child("encodingLimits");
  if (const pugi::xml_text center = text_at(limits, "kspace_encoding_step_1/center")) {
    header.center_line = center.as_int();
  }
  const auto last = [&](const char* counter) { return text_at(limits.child(counter), "maximum").as_int(); };
  header.first_line = text_at(limits, "kspace_encoding_step_1/minimum").as_int();
  header.last_line = last("kspace_encoding_step_1");
  const auto partition = [&](const char* limit) {
    return std::clamp(text_at(limits.child("kspace_encoding_step_2"), limit).as_int(), 0, UINT16_MAX);
  };
  header.first_partition = partition("minimum");
  header.last_partition = partition("maximum");
  header.center_partition = partition("center");
  header.last_average = last("average");
  header.last_slice = last("slice");
  header.last_contrast = last("contrast");
  header.last_phase = last("phase");
  header.last_repetition = last("repetition");
  header.last_set = last("set");
  header.last_segment = last("segment");

  const pugi::xml_node parallel = encoding.child("parallelImaging");
  header.acceleration = std::max(1, text_at(parallel, "accelerationFactor/kspace_encoding_step_1").as_int());
  header.calibration_mode = lower_case(parallel.child_value("calibrationMode"));
  if (const pugi::xml_node multiband = parallel.child("multiband")) parse_multiband(multiband, header);

  const pugi::xml_node description = encoding.child("trajectoryDescription");
  header.trajectory_identifier = lower_case(description.child_value("identifier"));
  for (const char* kind : {"userParameterLong", "userParameterDouble"}) {
    for (const pugi::xml_node& parameter : description.children(kind))
      header.trajectory_parameters[parameter.child_value("name")] = text_at(parameter, "value").as_double();
  }
  return header;
}

/// Converters wrote this as a user parameter before the schema had `multiband`.
bool names_multiband_factor(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase(letters, '_');
  return letters.ends_with("multibandfactor") || letters == "mbfactor" || letters == "smsfactor";
}

SequenceParameters sequence_in(const pugi::xml_node& root) {
  SequenceParameters sequence;
  for (const pugi::xml_node& echo : root.child("sequenceParameters").children("TE"))
    sequence.echo_times_ms.push_back(echo.text().as_double());
  sequence.resonance_frequency_hz = positive_at(root, "experimentalConditions/H1resonanceFrequency_Hz");
  for (const char* kind : {"userParameterLong", "userParameterDouble"}) {
    for (const pugi::xml_node& parameter : root.child("userParameters").children(kind))
      sequence.user_numbers[parameter.child_value("name")] = text_at(parameter, "value").as_double();
  }
  return sequence;
}

std::string format_limit(std::string_view counter, int last) {
  if (last == 0) return {};
  return fmt::format("<{0}><minimum>0</minimum><maximum>{1}</maximum><center>0</center></{0}>", counter,
                     last);
}

std::string format_sequence(const ScanHeader& header) {
  std::string times = header.repetition_time_ms ? fmt::format("<TR>{}</TR>", *header.repetition_time_ms) : "";
  for (const double ms : header.sequence.echo_times_ms) times += fmt::format("<TE>{}</TE>", ms);
  return times.empty() ? "" : fmt::format("<sequenceParameters>{}</sequenceParameters>", times);
}

std::string format_user_parameters(const ScanHeader& header) {
  pugi::xml_document document;
  pugi::xml_node parameters = document.append_child("userParameters");
  const auto add = [&](const char* kind, const std::string& name, double value) {
    pugi::xml_node parameter = parameters.append_child(kind);
    parameter.append_child("name").text() = name.c_str();
    parameter.append_child("value").text() = fmt::to_string(value).c_str();
  };
  if (header.zeros_are_unsampled) add("userParameterLong", "zeros_are_unsampled", 1);
  for (const auto& [name, value] : header.sequence.user_numbers) add("userParameterDouble", name, value);
  std::ostringstream text;
  if (parameters.first_child()) parameters.print(text, "", pugi::format_raw);
  return text.str();
}

std::string format_space(const EncodingSpace& space) {
  const auto& [x_mm, y_mm, z_mm] = space.field_of_view_mm;
  return fmt::format(
      "<matrixSize><x>{}</x><y>{}</y><z>{}</z></matrixSize>"
      "<fieldOfView_mm><x>{}</x><y>{}</y><z>{}</z></fieldOfView_mm>",
      space.matrix[0], space.matrix[1], space.partitions, x_mm, y_mm, z_mm);
}

std::string format_multiband(const EncodingHeader& header) {
  if (header.slice_offsets_mm.empty()) return {};
  return fmt::format(
      "<parallelImaging><accelerationFactor><kspace_encoding_step_1>1</kspace_encoding_step_1>"
      "<kspace_encoding_step_2>1</kspace_encoding_step_2></accelerationFactor><multiband>"
      "<spacing><dZ>{}</dZ></spacing><deltaKz>{}</deltaKz><multiband_factor>{}</multiband_factor>"
      "<calibration>other</calibration><calibration_encoding>0</calibration_encoding>"
      "</multiband></parallelImaging>",
      fmt::join(header.slice_offsets_mm.front(), "</dZ><dZ>"), 1.0F / header.simultaneous_slices,
      header.simultaneous_slices);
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
  if (!root.child("encoding"))
    fail("the XML header has no ismrmrdHeader/encoding element; export the scan again");

  ScanHeader header;
  for (const pugi::xml_node& one : root.children("encoding")) {
    if (header.encodings.size() < kMostEncodings) header.encodings.push_back(parse_encoding(one));
  }
  header.encoding() = header.encodings.front();
  header.sequence_type = lower_case(text_at(root, "sequenceParameters/sequence_type").as_string());
  header.diffusion_dimension = lower_case(text_at(root, "sequenceParameters/diffusionDimension").as_string());
  const pugi::xml_node system = root.child("acquisitionSystemInformation");
  header.vendor = lower_case(system.child_value("systemVendor"));
  header.coils = text_at(system, "receiverChannels").as_int();
  for (const pugi::xml_node& coil : system.children("coilLabel"))
    header.coil_names.emplace_back(coil.child_value("coilName"));
  header.relative_noise_bandwidth = positive_at(system, "relativeReceiverNoiseBandwidth").value_or(1);
  header.repetition_time_ms = positive_at(root, "sequenceParameters/TR");
  header.echo_spacing_ms = positive_at(root, "sequenceParameters/echo_spacing");
  header.echo_train_length = text_at(root, "encoding/echoTrainLength").as_int();
  header.study = study_in(root);
  header.sequence = sequence_in(root);
  for (const pugi::xml_node& parameter : root.child("userParameters").children("userParameterLong")) {
    const std::string_view name = parameter.child_value("name");
    const pugi::xml_text value = text_at(parameter, "value");
    if (name == "zeros_are_unsampled") header.zeros_are_unsampled = value.as_bool();
    if (name == "from_pulseq") header.is_from_pulseq = value.as_bool();
    if (name == "RetroGatedImages") header.retro_gated_images = value.as_int();
    if (names_multiband_factor(name))
      header.simultaneous_slices = std::max(header.simultaneous_slices, value.as_int());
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
  if (header.last_partition > 0) {
    limits += fmt::format(
        "<kspace_encoding_step_2><minimum>{}</minimum><maximum>{}</maximum><center>{}</center>"
        "</kspace_encoding_step_2>",
        header.first_partition, header.last_partition, header.center_partition);
  }
  limits += format_limit("contrast", header.last_contrast) + format_limit("set", header.last_set);
  const std::string sequence = format_sequence(header);
  const std::string parameters = format_user_parameters(header);
  const auto frequency_hz = std::llround(header.sequence.resonance_frequency_hz.value_or(kProtonsAt3TeslaHz));
  return fmt::format(R"(<?xml version="1.0"?>
<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">
  <acquisitionSystemInformation><receiverChannels>{}</receiverChannels></acquisitionSystemInformation>
  <experimentalConditions><H1resonanceFrequency_Hz>{}</H1resonanceFrequency_Hz></experimentalConditions>
  <encoding>
    <encodedSpace>{}</encodedSpace>
    <reconSpace>{}</reconSpace>
    <encodingLimits>{}</encodingLimits>
    <trajectory>{}</trajectory>{}
  </encoding>
  {}{}
</ismrmrdHeader>
)",
                     header.coils, frequency_hz, format_space(header.encoded), format_space(header.recon),
                     limits, header.trajectory, format_multiband(header), sequence, parameters);
}

}  // namespace tactus::io::mrd
