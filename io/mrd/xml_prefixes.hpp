#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

namespace tactus::io::mrd {

/// Python's XML writers spell the namespace out, as in <ns0:ismrmrdHeader>.
inline void drop_namespace_prefixes(pugi::xml_document& document) {
  document.find_node([](pugi::xml_node node) {
    const std::string_view name = node.name();
    if (const std::size_t colon = name.find(':'); colon != std::string_view::npos)
      node.set_name(std::string(name.substr(colon + 1)).c_str());
    return false;
  });
}

}  // namespace tactus::io::mrd
