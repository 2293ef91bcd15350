#include "io/ingest/coils/noise_coil_order.hpp"

#include <algorithm>

#include "io/fail.hpp"

namespace tactus::io {

NoiseCoilOrder::NoiseCoilOrder(const std::vector<std::string>& measured_coils,
                               const std::vector<std::string>& scan_coils) {
  if (measured_coils.empty()) return;
  for (const std::string& name : scan_coils) {
    const auto found = std::ranges::find(measured_coils, name);
    if (found == measured_coils.end())
      fail("has no noise of the scan's coil {:?}; use the one that belongs to it", name);
    if (std::ranges::count(measured_coils, name) > 1) {  // Only their order tells such coils apart.
      channels_.clear();
      return;
    }
    channels_.push_back(found - measured_coils.begin());
  }
}

void NoiseCoilOrder::apply(mrd::Acquisition& noise) {
  if (channels_.empty()) return;
  mrd::AcquisitionHeader& header = noise.header;
  values_.clear();
  for (const std::size_t channel : channels_) {
    if (channel >= header.active_channels)
      fail("names more coils than its noise scans have; export it again");
    const Complex* samples = noise.data + channel * noise.coil_stride;
    values_.insert(values_.end(), samples, samples + header.number_of_samples);
  }
  header.active_channels = channels_.size();
  header.channel_mask = {};
  noise.data = values_.data();
  noise.coil_stride = header.number_of_samples;
}

}  // namespace tactus::io
