#pragma once

#include "protocols/model/protocol.hpp"
#include "protocols/pipeline/further_outputs.hpp"

namespace tactus::protocols {

/// The frames that a protocol's stages are built for.
struct SeriesStart {
  const io::ScanDescription& scan;
  const io::Frame& first_frame;
  PlaneCalibration& calibration;
  std::shared_ptr<HostProcesses> hosts = std::make_shared<HostProcesses>();  ///< of their scan
};

/// A protocol's stages as they are built on one device, and their work in its order. A stage that is not
/// joint is built for each encoding of the frames.
struct StageChain {
  struct BuiltStage {
    std::unique_ptr<Stage> stage;
    std::size_t index;  ///< among the protocol's
    int encoding;
  };

  /// `scan_ports` has one for each encoding.
  StageChain(DeviceGroup& group, int rank, const Protocol& protocol, const SeriesStart& start,
             const std::vector<Port>& scan_ports, StageFailure& failure);

  std::vector<BuiltStage> stages;
  std::vector<std::unique_ptr<Stage>> stores;  ///< of X-ray images that others read as arrays, and of buffers
  std::vector<StageStep> steps;
  OutputImage output{};
  FurtherOutputs further;
};

}  // namespace tactus::protocols
