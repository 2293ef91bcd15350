#pragma once

#include "protocols/further_outputs.hpp"
#include "protocols/protocol.hpp"

namespace tactus::protocols {

/// A protocol's stages as they are built on one device, and their work in its order.
struct StageChain {
  StageChain(DeviceGroup& group, int rank, const Protocol& protocol, const io::ScanDescription& scan,
             const io::Frame& first_frame, const Port& scan_port, StageFailure& failure);

  std::vector<std::unique_ptr<Stage>> stages;  ///< one for each of the protocol's
  std::vector<std::unique_ptr<Stage>> stores;  ///< of X-ray images that others read as arrays, and of buffers
  std::vector<Step> steps;
  OutputImage output{};
  FurtherOutputs further;
};

}  // namespace tactus::protocols
