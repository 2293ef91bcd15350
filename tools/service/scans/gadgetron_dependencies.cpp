#include "tools/service/scans/gadgetron_dependencies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <pugixml.hpp>

#include "io/mrd/xml_prefixes.hpp"
#include "io/stream/decoded_source.hpp"
#include "io/text/text.hpp"

namespace tactus::service {
namespace {

/// Gadgetron's clients put this before a measurement's id.
constexpr std::string_view kNoiseNamePrefix = "GadgetronNoiseCovarianceMatrix_";

struct GadgetChain {
  std::vector<std::string> classes;
  std::string noise_file;

  bool has(std::string_view name) const { return std::ranges::count(classes, name) > 0; }
};

GadgetChain gadget_chain_of(const io::mrd::Message& message) {
  if (!io::is_foreign_configuration(message)) return {};
  pugi::xml_document document;
  const std::string_view xml = message.text();
  if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_trim_pcdata)) return {};
  io::mrd::drop_namespace_prefixes(document);
  GadgetChain chain;
  for (const pugi::xpath_node& gadget : document.select_nodes("/*/gadget | /*/stream/gadget")) {
    chain.classes.emplace_back(gadget.node().child_value("classname"));
    for (const pugi::xml_node& property : gadget.node().children("property")) {
      // A property has its name and value as attributes or as elements.
      const auto field = [&](const char* name) {
        return property.attribute(name).as_string(property.child_value(name));
      };
      if (std::string_view(field("name")) == "noise_file") chain.noise_file = field("value");
    }
  }
  return chain;
}

std::string meta_entry(std::string_view name, const std::vector<std::string>& values) {
  std::string entry = fmt::format("<meta><name>{}</name>", name);
  for (const std::string& value : values) entry += fmt::format("<value>{}</value>", io::xml_escaped(value));
  return entry + "</meta>";
}

std::string list_noise(const NoiseStore& store) {
  std::vector<std::string> names = store.ids();
  for (std::string& name : names) name.insert(0, kNoiseNamePrefix);
  if (names.empty()) names.emplace_back("Dummy");  // An entry needs a value, and clients know this one.
  return meta_entry("NoiseDependencies", names);
}

std::string summarize_noise(std::string name, const NoiseStore& store) {
  if (name.starts_with(kNoiseNamePrefix)) name.erase(0, kNoiseNamePrefix.size());
  const std::optional<StoredNoise> stored = store.find(name);
  if (!stored) return meta_entry("status", {"failed"});
  std::vector<float> storage;
  const io::mrd::Acquisition noise = io::mrd::Message(stored->readout).acquisition(storage);
  const int samples = noise.header.number_of_samples;
  std::vector<double> sigmas;
  for (int coil = 0; coil < noise.header.active_channels; ++coil) {
    double energy = 0;
    for (const Complex& value : std::span(noise.data + coil * noise.coil_stride, samples))
      energy += norm(value);
    sigmas.push_back(std::sqrt(energy / samples));
  }
  const auto number = [](std::string_view key, double value) {
    return meta_entry(key, {fmt::format("{:.7g}", value)});
  };
  return meta_entry("status", {"success"}) + number("channels", sigmas.size()) +
         number("noise_dwell_time_us", noise.header.sample_time_us) +
         number("min_sigma", std::ranges::min(sigmas)) + number("max_sigma", std::ranges::max(sigmas)) +
         number("mean_sigma", std::reduce(sigmas.begin(), sigmas.end()) / sigmas.size());
}

/// The message has the id 1019, a length of 64 bits, and ismrmrdMeta XML.
std::string dependency_message(std::string_view entries) {
  constexpr std::uint16_t kId = 1019;
  const std::string xml = fmt::format(R"(<?xml version="1.0"?><ismrmrdMeta>{}</ismrmrdMeta>)", entries);
  const std::uint64_t length = xml.size();
  std::string message(reinterpret_cast<const char*>(&kId), sizeof(kId));
  message.append(reinterpret_cast<const char*>(&length), sizeof(length));
  return message + xml;
}

}  // namespace

bool names_noise_configuration(std::string_view name) {
  return name == kNoiseConfiguration || name == "default_measurement_dependencies_ismrmrd_storage.xml";
}

bool is_noise_configuration_text(const io::mrd::Message& message) {
  std::vector<std::string> classes = gadget_chain_of(message).classes;
  std::erase(classes, "IsmrmrdDumpGadget");  // It only records the data.
  return classes.size() == 1 && classes.front() == "NoiseAdjustGadget";
}

std::optional<std::string> answer_dependency_query(const io::mrd::Message& message, const NoiseStore& store) {
  const std::string_view name = message.id() == io::mrd::MessageId::kConfigurationName ? message.text() : "";
  const GadgetChain chain = gadget_chain_of(message);
  if (name == "gtquery.xml" || chain.has("DependencyQueryGadget"))
    return dependency_message(list_noise(store));
  if (chain.has("NoiseSummaryGadget")) return dependency_message(summarize_noise(chain.noise_file, store));
  return std::nullopt;
}

}  // namespace tactus::service
