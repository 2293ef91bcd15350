#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tactus::io::mrd {

/// What an XML header says about its measurement and the noise measurements that it depends on.
struct Measurement {
  std::string id;
  std::vector<std::string> noise_ids;  ///< The ids under which to look for its noise, the best first.
  std::vector<std::string> coil_names;
};

/// Whatever the text does not state stays empty.
Measurement parse_measurement(std::string_view xml);

}  // namespace tactus::io::mrd
