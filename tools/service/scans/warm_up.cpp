#include "tools/service/scans/warm_up.hpp"

#include "io/fail.hpp"
#include "io/frame_source.hpp"
#include "io/limits.hpp"
#include "protocols/jobs/tomo_job.hpp"
#include "protocols/scan/scan_runner.hpp"
#include "recon/analysis/random_walker.hpp"
#include "recon/analysis/seeded_phantom.hpp"
#include "recon/registration/simulated_registration.hpp"
#include "recon/tomo/ellipsoid_phantom.hpp"
#include "recon/xray/calibrator.hpp"
#include "tools/service/scans/scan_request.hpp"

namespace tactus::service {
namespace {

/// Between them, these use the kernels of both types of counts and of every method and orbit.
void warm_up_tomography(const Device& device) {
  constexpr int kViews = 16;
  constexpr Extent kMatrix{32, 32};
  sched::Scheduler scheduler({device});  // of its own, so that all of the work goes to this device
  const std::vector<float> air(kMatrix.area(), 1);
  tomo::Problem problem{{}, xray::uncalibrated(kMatrix, 1), false, {}};
  problem.calibration.flats = 1;
  problem.calibration.defects.front() = 1;
  for (int view = 0; view < kViews; ++view)
    problem.geometry.views.push_back(tomo::view_on_circle(360.0 * view / kViews, 500, 1));

  problem.counts.assign(kViews, tomo::share_counts(std::vector<std::uint16_t>(kMatrix.area(), 1)));
  protocols::reconstruct_volume(scheduler, problem,
                                {.method = tomo::Method::kTomosynthesis, .has_features = true});
  protocols::reconstruct_volume(scheduler, problem, {.method = tomo::Method::kSirt, .iterations = 1});

  tomo::Problem helix{{}, problem.calibration, true, {kViews, tomo::share_counts(air)}};
  for (int index = 0; index < kViews; ++index) {
    ViewGeometry& view =
        helix.geometry.views.emplace_back(tomo::view_on_circle(720.0 * index / kViews, 500, 1));
    view.source.z += index;
    view.detector.z += index;
  }
  protocols::reconstruct_volume(scheduler, helix, {});

  protocols::GrowingVolume volume(scheduler, problem.geometry, kMatrix, {});
  volume.add(std::vector<const float*>(kViews, air.data()));
  volume.middle_slices();
  volume.finish();
}

}  // namespace

void warm_up_scan(const WarmUp& warm_up, const Config& config, ProtocolCache& protocol_cache,
                  DevicePool& device_pool) {
  ScanRequest request(warm_up.configuration, config, protocol_cache, device_pool.scheduler(),
                      sched::Overrun::kDrop);
  // While the leases are held, the next one is of other devices.
  std::vector<std::shared_ptr<DevicePool::Lease>> leases;
  const auto place = [&](const protocols::Protocol& protocol, const io::ScanDescription& scan,
                         const io::Frame& frame) {
    leases.push_back(device_pool.lend(protocol, scan, frame));
    return protocols::ScanDestination{device_pool.scheduler(), leases.back()->options("the warm-up")};
  };
  for (std::size_t covered = 0; covered < device_pool.scheduler().devices().size();) {
    const auto source = io::open_frame_source(warm_up.sample, request.before_data().source_options());
    protocols::ScanRunner runner(*source, request, place);
    do {
      if (!runner.read())
        io::fail_in(warm_up.sample, "holds only darks and flats; give a sample with an image");
    } while (!io::gives_image(runner.frame()));
    runner.push(sched::Clock::now());
    runner.finish();
    covered += leases.back()->placement.devices().size();
  }
}

void warm_up_jobs(sched::Scheduler& scheduler) {
  constexpr std::size_t kMostPoolBytes = 1024 * io::kMebibyte;
  constexpr std::size_t kHostPoolBytes = 128 * io::kMebibyte;  // enough for a few usual scans
  for (const Device& device : scheduler.devices()) {
    if (!device.is_gpu()) continue;
    const auto stream = Stream::open(device, Urgency::kBackground);
    const registration::SimulatedRegistration scene({.voxels_per_side = 32, .matrix = {32, 32}});
    register_volume(*stream, scene.problem(*stream));
    warm_up_tomography(device);
    const walker::SeededPhantom phantom({16, 16, 16});
    segment(*stream, walker::Problem(phantom.image, phantom.seeds));
    stream->allocate(std::min(kMostPoolBytes, memory_bytes(device) / 16), Residence::kDevice);
    stream->allocate(kHostPoolBytes, Residence::kHost);
  }
}

}  // namespace tactus::service
