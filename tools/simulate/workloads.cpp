#include "tools/simulate/workloads.hpp"

#include "io/fail.hpp"
#include "tools/simulate/simulated_carm.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {

protocols::Workload heart_workload(protocols::Protocol protocol, const mri::PhantomOptions& options) {
  return {std::move(protocol), describe_phantom(options), {phantom_frame(mri::HeartPhantom(options), 0)}};
}

protocols::Workload carm_workload(protocols::Protocol protocol, int side) {
  SimulatedCarm carm({.matrix = {side, side}}, 1);
  protocols::Workload workload{std::move(protocol), carm.description(), {}};
  for (int index = 0; index <= carm.calibration_frames(); ++index) workload.frames.emplace_back(carm.next());
  return workload;
}

protocols::Workload cartesian_workload(protocols::Protocol protocol, const mri::PhantomOptions& options) {
  std::vector<KPoint> lattice;
  const int first = -options.matrix / 2;
  for (int y = first; y < first + options.matrix; ++y) {
    for (int x = first; x < first + options.matrix; ++x)
      lattice.push_back({static_cast<float>(x), static_cast<float>(y)});
  }
  io::ScanDescription scan = describe_phantom(options);
  scan.cartesian.emplace();
  return {std::move(protocol),
          scan,
          {io::KspaceFrame{{}, mri::HeartPhantom(options).sample(lattice, options.matrix, 0)}}};
}

protocols::Workload read_workload(protocols::Protocol protocol, const std::string& path,
                                  const std::string& trajectory) {
  io::SourceOptions options = protocol.source_options();
  options.trajectory = trajectory;
  const auto source = io::open_frame_source(path, options);
  std::vector<io::Frame> frames;
  while (frames.empty() || !io::gives_image(frames.back())) {
    if (!source->next(frames.emplace_back()))
      io::fail_in(path, "holds only darks and flats; give a scan with an image");
  }
  return {std::move(protocol), source->description(), std::move(frames)};
}

}  // namespace tactus::tools
