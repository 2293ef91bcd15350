// Runs X-ray frames through a protocol, one at a time.
#pragma once

#include "protocols/scan/scan.hpp"
#include "tools/cli/assignments.hpp"
#include "tools/selftest/exact_image.hpp"

namespace tactus::tools {

/// Without darks and flats, a frame of floats is its own transmission.
class XrayRun {
 public:
  using Image = std::vector<float>;

  XrayRun(Stream& stream, const io::ScanDescription& scan, const std::string& protocol,
          const Assignments& settings = {})
      : scan_(stream, configured_protocol(protocol, settings), scan) {}
  XrayRun(Stream& stream, Extent matrix, const std::string& protocol, const Assignments& settings = {})
      : XrayRun(stream, describe(matrix), protocol, settings) {}

  /// Returns the image, with greys from 0 to 1. A dark, a flat or a mask gives an empty one.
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
  Image add(const ExactImage& transmission) { return add(transmission.floats()); }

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
