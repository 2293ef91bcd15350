#include "io/stream/patient_data.hpp"

#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <sstream>

#include "io/fail.hpp"
#include "io/mrd/configuration.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/xml_prefixes.hpp"
#include "io/stream/decoded_source.hpp"
#include "io/text.hpp"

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

/// An element that is no parent here keeps its text.
constexpr std::array<Allowed, 18> kAllowed{{
    {"ismrmrdHeader",
     "version measurementInformation acquisitionSystemInformation experimentalConditions encoding "
     "sequenceParameters userParameters waveformInformation"},
    {"measurementInformation", "patientPosition"},
    {"acquisitionSystemInformation",
     "systemVendor systemModel systemFieldStrength_T relativeReceiverNoiseBandwidth receiverChannels"},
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
    {"sequenceParameters", "TR TE TI flipAngle_deg echo_spacing diffusionDimension"},
    {"waveformInformation", "waveformName waveformType userParameters"},
    {"userParameters", "userParameterLong"},
}};

bool lists(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> words = split(names, " ");
  return std::find(words.begin(), words.end(), name) != words.end();
}

bool is_allowed(const pugi::xml_node& parent, const pugi::xml_node& child) {
  // Any number may be a patient's, so these go by their names.
  if (std::string_view(parent.name()) == "userParameters" &&
      !lists("TriggerChannel zeros_are_unsampled RetroGatedImages MultiBandFactor",
             trimmed(child.child_value("name"))))
    return false;
  return std::any_of(kAllowed.begin(), kAllowed.end(), [&](const Allowed& allowed) {
    return lists(allowed.parents, parent.name()) && lists(allowed.children, child.name());
  });
}

/// Builds anew, so that comments, attributes and stray text stay behind.
void copy_allowed(const pugi::xml_node& from, pugi::xml_node to) {
  const bool holds_value = std::string_view(from.parent().name()) == "accelerationFactor" ||
                           std::none_of(kAllowed.begin(), kAllowed.end(), [&](const Allowed& allowed) {
                             return lists(allowed.parents, from.name());
                           });
  if (holds_value) {
    to.text() = from.child_value();
    return;
  }
  for (const pugi::xml_node& child : from.children()) {
    if (is_allowed(from, child)) copy_allowed(child, to.append_child(child.name()));
  }
}

/// Empty if it is no ISMRMRD header, which X-ray scans do not need.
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

std::string without_patient_data(const mrd::Message& message) {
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
    case MessageId::kText: {
      const std::optional<std::string> protocol = mrd::overriding_name(message.text());
      return text_message(message.id(),
                          protocol ? fmt::format(R"({{"parameters":{{"config":{:?}}}}})", *protocol) : "");
    }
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
