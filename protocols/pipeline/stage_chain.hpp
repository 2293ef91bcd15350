#pragma once

#include "protocols/model/protocol.hpp"
#include "protocols/pipeline/further_outputs.hpp"

namespace tactus::protocols {

/// The frames that a protocol's stages are built for.
struct SeriesStart {
  const io::ScanDescription& scan;
  const io::Frame& first_frame;
  PlaneCalibration& calibration;
  std::shared_ptr<HostProcesses> hosts = std::make_shared<HostProcesses>();  ///< belong to the scan
  BackgroundWorks background = {};                                           ///< belongs to the scan too
};

/// Stages are delayed if they follow one that looks ahead. All others work on the newest frame.
enum class StagePart { kCurrent, kDelayed };

/// A protocol's stages as they are built on one device, and their work in its order. A stage that is not
/// joint is built for each encoding of the frames.
struct StageChain {
  struct BuiltStage {
    std::unique_ptr<Stage> stage;
    std::size_t index;  ///< is its place among the protocol's stages
    int encoding;
    StagePart part;
  };

  /// One of the images that a frame gives.
  struct Output {
    OutputImage image;
    int encoding;  ///< lends it its label
    FurtherOutputs further;
  };

  /// `scan_ports` has a port for each encoding.
  StageChain(DeviceGroup& group, int rank, const Protocol& protocol, const SeriesStart& start,
             const std::vector<Port>& scan_ports, StageFailure& failure);

  std::vector<BuiltStage> stages;
  std::vector<std::unique_ptr<Stage>> stores;  ///< put X-ray images and copies of buffers into memory
  std::vector<StageStep> steps;
  std::size_t current_steps = 0;  ///< come first, and the delayed stages' follow
  std::vector<Output> outputs;
};

}  // namespace tactus::protocols
