#include "tools/service/config.hpp"

#include <functional>
#include <map>

#include "io/limits.hpp"
#include "io/system/input_file.hpp"
#include "protocols/model/draft.hpp"
#include "protocols/model/toml_file.hpp"
#include "tools/cli/pacs_peer.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;
using namespace protocols::toml_file;

constexpr int kFormatVersion = 1;
constexpr int kMostPort = 65535;

using Read = std::function<void(const toml::node&)>;

void read_table(const toml::node& node, const std::map<std::string, Read>& readers) {
  std::vector<std::string> keys;
  keys.reserve(readers.size());
  for (const auto& [key, read] : readers) keys.push_back(key);
  allow_only(table_of(node), keys);
  for (const auto& [key, value] : table_of(node)) readers.at(std::string(key.str()))(value);
}

Read text(std::string& target) {
  return [&target](const toml::node& node) { target = entry_of(node).text; };
}

/// Relative to the file.
Read path(fs::path& target) {
  return [&target](const toml::node& node) {
    target = fs::path(*node.source().path).parent_path() / entry_of(node).text;
  };
}

template <class Number>
Read whole(Number& target, int most) {
  return [&target, most](const toml::node& node) {
    const int number = node.is_number() ? node.value_or(0) : 0;
    if (number < 1 || number > most)
      entry_of(node).refuse(fmt::format("expected a whole number from 1 to {} here", most));
    target = number;
  };
}

Read truth(std::optional<bool>& target) {
  return [&target](const toml::node& node) {
    if (!node.is_boolean()) entry_of(node).refuse("expected true or false here");
    target = node.value_or(false);
  };
}

Read each(const Read& read) {
  return [read](const toml::node& node) {
    if (!node.is_array()) return read(node);
    for (const toml::node& element : *node.as_array()) read(element);
  };
}

Read texts(std::vector<std::string>& target) {
  return each([&target](const toml::node& node) { target.push_back(entry_of(node).text); });
}

void read_limits(const toml::node& node, Limits& limits) {
  constexpr int kPlenty = 1 << 24;
  read_table(node, {{"message_mib", whole(limits.message_mib, 1024)},
                    {"mri_matrix", whole(limits.mri_matrix, io::kMaxMatrix)},
                    {"detector_matrix", whole(limits.detector_matrix, io::kMaxDetectorMatrix)},
                    {"coils", whole(limits.coils, io::kMaxCoils)},
                    {"scans", whole(limits.scans, 256)},
                    {"connections", whole(limits.connections, 1024)},
                    {"backlog_mib", whole(limits.backlog_mib, kPlenty)},
                    {"idle_seconds", whole(limits.idle_seconds, kPlenty)},
                    {"stall_seconds", whole(limits.stall_seconds, kPlenty)},
                    {"recording_days", whole(limits.recording_days, 100 * 366)},
                    {"recording_mib", whole(limits.recording_mib, 1 << 30)},
                    {"noise_measurements", whole(limits.noise_measurements, 4096)},
                    {"jobs", whole(limits.jobs, kPlenty)},
                    {"stored_jobs", whole(limits.stored_jobs, kPlenty)},
                    {"upload_mib", whole(limits.upload_mib, kPlenty)},
                    {"storage_mib", whole(limits.storage_mib, kPlenty)},
                    {"views_mib", whole(limits.views_mib, kPlenty)},
                    {"export_mib", whole(limits.export_mib, kPlenty)},
                    {"export_hours", whole(limits.export_hours, 24 * 366)},
                    {"voxels", whole(limits.voxels, io::kMaxVoxels)}});
}

WarmUp read_warm_up(const toml::node& node) {
  WarmUp warm_up;
  const Read settings = [&](const toml::node& set) {
    for (const auto& [key, value] : table_of(set))
      warm_up.configuration.settings.emplace_back(key.str(), entry_of(value).text);
  };
  read_table(node, {{"sample", path(warm_up.sample)},
                    {"protocol", text(warm_up.configuration.protocol)},
                    {"set", settings}});
  if (warm_up.sample.empty())
    throw Error(place_of(node.source()) + ": a warm_up needs a sample, such as an earlier recording");
  return warm_up;
}

void add_destination(const toml::node& node, std::vector<Destination>& destinations) {
  Destination destination;
  io::dicom::Peer& peer = destination.peer;
  const Read automatic = [&](const toml::node& element) {
    const Entry kind = entry_of(element);
    if (kind.text != "scans" && kind.text != "volumes") kind.refuse(R"(expected "scans" or "volumes" here)");
    (kind.text == "scans" ? destination.takes_scans : destination.takes_volumes) = true;
  };
  read_table(node, {{"name", text(destination.name)},
                    {"host", text(peer.host)},
                    {"port", whole(peer.port, kMostPort)},
                    {"called_ae", text(peer.called_ae)},
                    {"calling_ae", text(peer.calling_ae)},
                    {"timeout_seconds", whole(peer.timeout_seconds, 3600)},
                    {"automatic", each(automatic)}});
  try {
    constexpr std::size_t kMostNameBytes = 64;
    if (!protocols::is_plain_word(destination.name) || destination.name.size() > kMostNameBytes ||
        std::ranges::count(destinations, destination.name, &Destination::name) > 0)
      throw UsageError("a destination needs a name of its own, of at most 64 letters, digits, - and _");
    tools::check_peer(peer);
  } catch (const UsageError& error) {
    throw Error(place_of(node.source()) + ": " + error.what());
  }
  destinations.push_back(std::move(destination));
}

}  // namespace

Config read_config(const fs::path& file) {
  const std::string content = io::InputFile(file).read_text(0, io::kMebibyte);
  Config config;
  int version = kFormatVersion;
  try {
    read_table(
        toml::parse(content, file.string()),
        {{"version", whole(version, kFormatVersion)},
         {"devices", text(config.devices)},
         {"ingest", text(config.ingest)},
         {"publish", text(config.publish)},
         {"mrd_address", text(config.mrd_address)},
         {"mrd_port", whole(config.mrd_port, kMostPort)},
         {"http_address", text(config.http_address)},
         {"http_port", whole(config.http_port, kMostPort)},
         {"igtl_address", text(config.igtl_address)},
         {"igtl_port", whole(config.igtl_port, kMostPort)},
         {"folder", path(config.folder)},
         {"record", path(config.record)},
         {"keys", path(config.keys)},
         {"allow", texts(config.allow)},
         {"hosts", texts(config.hosts)},
         {"busy_poll", truth(config.busy_poll)},
         {"limits", [&](const toml::node& node) { read_limits(node, config.limits); }},
         {"destination", each([&](const toml::node& node) { add_destination(node, config.destinations); })},
         {"warm_up", each([&](const toml::node& node) { config.warm_ups.push_back(read_warm_up(node)); })}});
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}: {}", place_of(error.source()), error.description()));
  }
  return config;
}

}  // namespace tactus::service
