#pragma once

#include <optional>
#include <string_view>

namespace tactus::service::http {

/// Finds a file by its name without the folder. scripts/cmake/embed.cmake writes the definition.
std::optional<std::string_view> embedded_file(std::string_view name);

}  // namespace tactus::service::http
