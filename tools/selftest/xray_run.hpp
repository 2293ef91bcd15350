// Runs X-ray frames through a protocol, one at a time.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "protocols/scan/scan.hpp"

namespace tactus::tools {

using Assignments = std::vector<std::pair<std::string, std::string>>;

inline protocols::Protocol configured_protocol(const std::string& name, const Assignments& settings) {
  protocols::Protocol protocol = protocols::load_protocol(name);
  for (const auto& [key, value] : settings) protocol.set(key, value);
  return protocol;
}

/// Without darks and flats, a frame of floats is its own transmission.
class XrayRun {
 public:
  using Image = std::vector<float>;

  XrayRun(Stream& stream, const io::ScanDescription& scan, const std::string& protocol,
          const Assignments& settings = {})
      : scan_(stream, configured_protocol(protocol, settings), scan) {}
  XrayRun(Stream& stream, Extent matrix, const std::string& protocol, const Assignments& settings = {})
      : XrayRun(stream, describe(matrix), protocol, settings) {}

  /// Greys go from 0 to 1. Empty for a dark or a flat.
  Image add(const io::DetectorFrame& frame) {
    if (!scan_.submit(frame, slot_)) return {};
    slot_.done->wait();
    Image image(slot_.image.pixels.begin(), slot_.image.pixels.end());
    for (const std::uint16_t grey : slot_.image.greys) image.push_back(grey / 65535.0F);
    return image;
  }

  template <class Count>
  Image add(const std::vector<Count>& counts, io::Exposure exposure = io::Exposure::kImage,
            std::optional<float> temperature_c = {}) {
    return add({{}, exposure, temperature_c, counts});
  }

  const io::ImageView& last_image() const { return slot_.image; }

  template <class Value>
  Value finding(const std::string& name) const {
    return std::get<Value>(scan_.findings().begin()->second.at(name));
  }

 private:
  static io::ScanDescription describe(Extent matrix) {
    io::ScanDescription scan;
    scan.matrix_x = matrix.width;
    scan.matrix_y = matrix.height;
    scan.detector.emplace();
    return scan;
  }

  protocols::Scan scan_;
  protocols::FrameSlot slot_;
};

}  // namespace tactus::tools
