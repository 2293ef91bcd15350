#include "io/stream/patient_data.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <pugixml.hpp>
#include <span>
#include <sstream>

#include "io/fail.hpp"
#include "io/ingest/header_checks.hpp"
#include "io/mrd/configuration.hpp"
#include "io/mrd/flow_parameters.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/xml_prefixes.hpp"
#include "io/stream/decoded_source.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

using mrd::MessageId;

struct Allowed {
  std::string_view parents;
  std::string_view children;
};

constexpr std::string_view kLimits =
    "kspace_encoding_step_0 kspace_encoding_step_1 kspace_encoding_step_2 average slice contrast phase "
    "repetition set segment";

/// An element that is no parent here holds a value.
constexpr std::array<Allowed, 18> kAllowed{{
    {"ismrmrdHeader",
     "version measurementInformation acquisitionSystemInformation experimentalConditions encoding "
     "sequenceParameters userParameters waveformInformation"},
    {"measurementInformation", "patientPosition"},
    {"acquisitionSystemInformation",
     "systemVendor systemFieldStrength_T relativeReceiverNoiseBandwidth receiverChannels"},
    {"experimentalConditions", "H1resonanceFrequency_Hz"},
    {"encoding",
     "encodedSpace reconSpace encodingLimits trajectory trajectoryDescription parallelImaging "
     "echoTrainLength"},
    {"encodedSpace reconSpace", "matrixSize fieldOfView_mm"},
    {"matrixSize fieldOfView_mm", "x y z"},
    {"encodingLimits", kLimits},
    {kLimits, "minimum maximum center"},
    {"trajectoryDescription", "identifier userParameterLong userParameterDouble"},
    {"userParameterLong userParameterDouble", "name value"},
    {"parallelImaging", "accelerationFactor calibrationMode interleavingDimension multiband"},
    {"multiband", "spacing deltaKz multiband_factor calibration calibration_encoding"},
    {"spacing", "dZ"},
    {"accelerationFactor", "kspace_encoding_step_1 kspace_encoding_step_2"},
    {"sequenceParameters", "TR TE TI flipAngle_deg sequence_type echo_spacing diffusionDimension"},
    {"waveformInformation", "waveformName waveformType userParameters"},
    {"userParameters", "userParameterLong userParameterDouble"},
}};

/// The words that the schema has for an element. Any other becomes the last, or nothing if that is a dash.
constexpr std::array<Allowed, 8> kEnumerations{{
    {"patientPosition", "HFP HFS HFDR HFDL FFP FFS FFDR FFDL -"},
    {"trajectory", "cartesian epi radial goldenangle spiral other"},
    {"calibrationMode", "embedded interleaved separate external other"},
    {"interleavingDimension", "phase repetition contrast average other"},
    {"calibration", "separable2D full3D other"},
    {"diffusionDimension",
     "average contrast phase repetition set segment user_0 user_1 user_2 user_3 user_4 user_5 user_6 user_7 "
     "-"},
    {"sequence_type", "ChemicalShiftImaging FID -"},
    {"waveformType", "ecg pulse respiratory trigger gradientwaveform other"},
}};

/// Any number may be a patient's, and a name is free text, so parameters go by their names.
constexpr std::array<Allowed, 2> kParameters{{
    {"userParameters",
     "TriggerChannel marks_early_ends zeros_are_unsampled from_pulseq RetroGatedImages MultiBandFactor"},
    {"trajectoryDescription",
     "rampUpTime rampDownTime flatTopTime acqDelayTime dwellTime numSamples etl numberOfNavigators "
     "interleaves "
     "fov_coefficients SamplingTime_ns MaxGradient_G_per_cm MaxSlewRate_G_per_cm_per_s FOVCoeff_1_cm "
     "krmax_per_cm"},
}};

/// The vendors that change how a scan is read come first.
constexpr auto kVendors = std::to_array<std::string_view>(
    {"siemens", "osi2", "komamri", "philips", "bruker", "canon", "toshiba", "hitachi", "fujifilm",
     "united imaging", "ge medical systems", "ge healthcare"});

bool lists(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> words = split(names, " ");
  return std::find(words.begin(), words.end(), name) != words.end();
}

bool is_in(std::span<const Allowed> table, std::string_view parent, std::string_view child) {
  return std::ranges::any_of(table, [&](const Allowed& allowed) {
    return lists(allowed.parents, parent) && lists(allowed.children, child);
  });
}

bool is_allowed(const pugi::xml_node& parent, const pugi::xml_node& child) {
  const std::string_view name = trimmed(child.child_value("name"));
  if (lists("userParameterLong userParameterDouble", child.name()) &&
      !is_in(kParameters, parent.name(), name) && !mrd::is_flow_parameter(name))
    return false;
  return is_in(kAllowed, parent.name(), child.name());
}

/// Returns the part of `text` that is the first of `words` to occur in it, whatever its case.
std::string first_word_in(std::string_view text, std::span<const std::string_view> words) {
  const std::string lower = lower_case(text);
  for (const std::string_view word : words) {
    if (const std::size_t at = lower.find(word); at != std::string::npos)
      return std::string(text.substr(at, word.size()));
  }
  return {};
}

/// Returns a number or a known word, which Tactus reads as it does the element's own text. Returns an empty
/// text if there is none.
std::string plain_value(const pugi::xml_node& element) {
  const std::string_view name = element.name();
  const pugi::xml_node parent = element.parent();
  if (name == "waveformName")
    return parent.child("waveformType").empty() ? "other" : plain_value(parent.child("waveformType"));
  std::string text(trimmed(name == "name" ? parent.child_value("name") : element.child_value()));
  const std::string lower = lower_case(text);
  if (text.empty() || name == "name") return text;
  if (name == "systemVendor") return lower == "ge" ? text : first_word_in(text, kVendors);
  if (name == "identifier") {
    if (lists("conventionalepi hargreavesvds2000", lower)) return text;
    const std::string word = first_word_in(text, kWordsOfOtherTrajectories);
    return word.empty() ? "other" : word;
  }
  for (const auto& [names, choices] : kEnumerations) {
    if (name != names) continue;
    const std::vector<std::string_view> words = split(choices, " ");
    const std::string_view word = *std::find_if(
        words.begin(), words.end() - 1, [&](std::string_view one) { return lower_case(one) == lower; });
    return word == "-" ? "" : std::string(word);
  }
  if (trimmed(parent.child_value("name")) == "zeros_are_unsampled")
    return std::string_view("1ty").find(lower.front()) != std::string_view::npos ? "1" : "0";
  char* end = nullptr;
  const bool is_number = std::isfinite(std::strtod(text.c_str(), &end)) && end != text.c_str();
  return is_number ? text.substr(0, end - text.c_str()) : "0";
}

/// Builds anew, so that comments, attributes and stray text stay behind.
void copy_allowed(const pugi::xml_node& from, pugi::xml_node to) {
  const bool holds_value = std::string_view(from.parent().name()) == "accelerationFactor" ||
                           std::none_of(kAllowed.begin(), kAllowed.end(), [&](const Allowed& allowed) {
                             return lists(allowed.parents, from.name());
                           });
  if (holds_value) {
    const std::string value = plain_value(from);
    // A word that is unknown leaves no element, since an empty one would not be valid.
    if (value.empty() && !trimmed(from.child_value()).empty()) {
      to.parent().remove_child(to);
    } else {
      to.text() = value.c_str();
    }
    return;
  }
  for (const pugi::xml_node& child : from.children()) {
    if (is_allowed(from, child)) copy_allowed(child, to.append_child(child.name()));
  }
}

/// Returns an empty text if `xml` is no ISMRMRD header, which X-ray scans do not need.
std::string stripped_header(std::string_view xml) {
  pugi::xml_document given;
  if (!given.load_buffer(xml.data(), xml.size())) return {};
  mrd::drop_namespace_prefixes(given);
  if (!given.child("ismrmrdHeader")) return {};
  pugi::xml_document kept;
  pugi::xml_node root = kept.append_child("ismrmrdHeader");
  root.append_attribute("xmlns") = "http://www.ismrm.org/ISMRMRD";
  copy_allowed(given.child("ismrmrdHeader"), root);
  std::ostringstream text;
  kept.save(text, "  ");
  return text.str();
}

/// Returns an empty text if nothing of it changes the images.
std::string stripped_parameters(std::string_view text, const IsSetting& is_setting) {
  try {
    mrd::Parameters parameters = mrd::parse_parameters(text);
    std::erase_if(parameters.values,
                  [&](const auto& given) { return !is_setting || !is_setting(given.first, given.second); });
    return parameters.name || !parameters.values.empty() ? mrd::format_parameters(parameters) : "";
  } catch (const Error&) {
    return {};
  }
}

template <class Header>
std::string without_uid(const mrd::Message& message) {
  std::string bytes(message.bytes());
  return bytes.replace(sizeof(MessageId) + offsetof(Header, measurement_uid), sizeof(Header::measurement_uid),
                       sizeof(Header::measurement_uid), '\0');
}

std::string text_message(MessageId id, std::string_view text) {
  std::string bytes;
  if (!text.empty()) mrd::append_text(bytes, id, text);
  return bytes;
}

std::string stripped_image(const mrd::Message& image) {
  auto header = image.header<mrd::ImageHeader>();
  header.measurement_uid = 0;
  std::string bytes;
  mrd::append_image(bytes, header,
                    mrd::format_frame_attributes(mrd::parse_frame_attributes(image.image_attributes())),
                    std::as_bytes(std::span(image.values())));
  return bytes;
}

}  // namespace

std::string without_patient_data(const mrd::Message& message, const IsSetting& is_setting) {
  std::string bytes;
  switch (message.id()) {
    case MessageId::kConfigurationName:
      mrd::append_name(bytes, message.text());
      return bytes;
    case MessageId::kConfigurationText: {
      mrd::Configuration configuration;
      if (!is_foreign_configuration(message)) configuration = mrd::parse_configuration(message.text());
      configuration.name.clear();
      return text_message(message.id(), mrd::format_configuration(configuration));
    }
    case MessageId::kHeader:
      return text_message(message.id(), stripped_header(message.text()));
    case MessageId::kText:
      return text_message(message.id(), stripped_parameters(message.text(), is_setting));
    case MessageId::kClose:
      return std::string(message.bytes());
    case MessageId::kAcquisition:
      return without_uid<mrd::AcquisitionHeader>(message);
    case MessageId::kWaveform:
      return without_uid<mrd::WaveformHeader>(message);
    case MessageId::kImage:
      return stripped_image(message);
    default:
      return bytes;
  }
}

}  // namespace tactus::io
