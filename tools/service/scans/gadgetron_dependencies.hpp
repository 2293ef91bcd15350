// The configurations with which Gadgetron's clients store noise measurements and ask about them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/mrd/message.hpp"
#include "tools/service/scans/noise_store.hpp"

namespace tactus::service {

/// Under this name a client sends a measurement of which only the noise counts.
inline constexpr std::string_view kNoiseConfiguration = "default_measurement_dependencies.xml";

/// Whether a configuration name is that one, or a variant of it.
bool names_noise_configuration(std::string_view name);
/// Whether `message` is an XML configuration that does the same.
bool is_noise_configuration_text(const io::mrd::Message& message);

/// The message that answers a configuration which is a dependency query. Any other message gets none.
std::optional<std::string> answer_dependency_query(const io::mrd::Message& message, const NoiseStore& store);

}  // namespace tactus::service
