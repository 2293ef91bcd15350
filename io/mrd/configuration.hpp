#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tactus::io::mrd {

/// Settings as text, by their keys, in the order in which they apply.
using Assignments = std::vector<std::pair<std::string, std::string>>;

inline constexpr int kRecordingVersion = 1;

/// What a configuration text asks for. See docs/wire-protocol.md.
struct Configuration {
  std::string protocol = {};  ///< empty: by the data
  Assignments settings = {};
  std::string name = {};                      ///< the sender's label for the scan
  std::optional<int> recording_version = {};  ///< in the first message of a recording
  bool begins_scan = false;  ///< it then has a protocol, if only null, which a change of settings never has
};

/// Whether a setting is a tomography scan's geometry, which alone may be an object, and long.
bool is_geometry(std::string_view key);

/// Throws an Error unless `json` is such a text, of a version that is known.
Configuration parse_configuration(std::string_view json);
std::string format_configuration(const Configuration& configuration);

/// Whether a packet starts with a scan's configuration, and not with a change of settings.
bool begins_scan(std::string_view packet);

/// The protocol that a configuration name asks for: none, if it is a stock client's default.
std::string protocol_named(std::string_view name);
/// The `parameters.config` of a JSON text, which is how python-ismrmrd-server's client overrides the name.
std::optional<std::string> overriding_name(std::string_view text);

}  // namespace tactus::io::mrd
