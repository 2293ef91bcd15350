#include "io/mrd/measurement.hpp"

#include <pugixml.hpp>

#include "io/mrd/xml_prefixes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::mrd {

Measurement parse_measurement(std::string_view xml) {
  constexpr std::size_t kMostNoiseIds = 16;  // Each one costs a look at the disk.
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_trim_pcdata)) return {};
  drop_namespace_prefixes(document);
  const pugi::xml_node root = document.child("ismrmrdHeader");
  const pugi::xml_node information = root.child("measurementInformation");

  Measurement measurement;
  measurement.id = information.child_value("measurementID");
  // Siemens' ids read SCANNER_PATIENT_STUDY_NUMBER, and older converters name a dependency by its number
  // alone.
  const std::size_t prefix_end = measurement.id.rfind('_');
  for (const pugi::xml_node& dependency : information.children("measurementDependency")) {
    const std::string id = dependency.child_value("measurementID");
    if (id.empty() || lower_case(dependency.child_value("dependencyType")) != "noise") continue;
    if (prefix_end != std::string::npos && id.find('_') == std::string::npos)
      measurement.noise_ids.push_back(measurement.id.substr(0, prefix_end + 1) + id);
    measurement.noise_ids.push_back(id);
    if (measurement.noise_ids.size() >= kMostNoiseIds) break;
  }
  for (const pugi::xml_node& coil : root.child("acquisitionSystemInformation").children("coilLabel"))
    measurement.coil_names.emplace_back(coil.child_value("coilName"));
  return measurement;
}

}  // namespace tactus::io::mrd
