#include "tools/bench/scan_load.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <thread>

#include "io/ingest/plane_tracker.hpp"
#include "recon/mri/phantom/heart_phantom.hpp"
#include "tools/bench/steered_plane.hpp"
#include "tools/simulate/workloads.hpp"

namespace tactus::tools {
namespace {

constexpr int kFramesInStage = 4;
constexpr int kSpokes = 13;

class ScannerGone : public Error {
 public:
  ScannerGone() : Error("the scanner is gone") {}
};

/// Such a scan states no period, so it is admitted if it fits, and else runs without a promise.
protocols::Protocol live(protocols::Protocol protocol) {
  protocol.set("overrun", "drop");
  return protocol;
}

template <class Failure>
void expect_failure(const char* kind, const std::function<void()>& run) {
  try {
    run();
  } catch (const Failure&) {
    return;
  }
  throw Error(fmt::format("the scan that {} has not failed", kind));
}

}  // namespace

ScanLoad::ScanLoad(sched::Scheduler& scheduler, int mri_matrix, int detector_matrix, double period_ms)
    : scheduler_(scheduler),
      period_(sched::from_ms(period_ms)),
      radial_(heart_workload(protocols::load_protocol("nlinv"),
                             {.matrix = mri_matrix, .coils = 10, .spokes = kSpokes})),
      cartesian_(
          cartesian_workload(protocols::load_protocol("cartesian"), {.matrix = mri_matrix, .coils = 4})),
      fluoro_(carm_workload(protocols::load_protocol("fluoro"), detector_matrix)) {
  radial_.scan.repetition_time_ms = period_ms / kSpokes;
  fluoro_.scan.detector->frame_time_ms = period_ms;
}

void ScanLoad::start() {
  const auto repeat = [this](const std::function<void(int)>& round) {
    threads_.push_back(std::async(std::launch::async, [this, round] {
      for (int index = 0; index == 0 || !is_stopping_; ++index) round(index);
    }));
  };
  repeat([this](int /*round*/) {
    jump_and_retune();
    recalibrate();
  });
  repeat([this](int round) {
    start_cold_and_fail();
    start_cartesian(round);
    ask_for_too_much();
  });
}

int ScanLoad::stop() {
  is_stopping_ = true;
  for (std::future<void>& thread : threads_) thread.get();
  return scans_;
}

void ScanLoad::run_scan(protocols::Protocol protocol, const io::ScanDescription& scan,
                        const Scanner& scanner) {
  protocols::LiveScan running(
      scheduler_, std::move(protocol), scan, {},
      {.name = fmt::format("scan {}", ++scans_), .timing = protocols::Timing::kEachStep, .is_served = true});
  scanner(running);
  running.finish();
}

void ScanLoad::push_paced(protocols::LiveScan& scan, const io::Frame& frame) const {
  scan.next_frame() = frame;
  scan.push(sched::Clock::now());
  std::this_thread::sleep_for(period_);
}

void ScanLoad::jump_and_retune() {
  run_scan(live(radial_.protocol), radial_.scan, [this](protocols::LiveScan& running) {
    io::PlaneTracker planes;
    for (int index = 0; index < 5 * kFramesInStage; ++index) {
      auto frame = std::get<io::KspaceFrame>(radial_.frames.front());
      steer(frame, jump_to_plane(std::min(index / kFramesInStage, 3)));
      frame.plane = planes.plane_of(frame.label);
      if (index == 4 * kFramesInStage)
        running.change_settings({{"newton_steps", "6"}, {"cg_iterations", "40"}});
      push_paced(running, frame);
    }
  });
}

void ScanLoad::recalibrate() {
  run_scan(live(fluoro_.protocol), fluoro_.scan, [this](protocols::LiveScan& running) {
    for (int stage = 0; stage < 3; ++stage) {
      for (const io::Frame& frame : fluoro_.frames) push_paced(running, frame);
      for (int index = 0; index < kFramesInStage; ++index) push_paced(running, fluoro_.frames.back());
    }
  });
}

void ScanLoad::start_cold_and_fail() {
  protocols::Protocol protocol = radial_.protocol;
  protocol.set("cold_newton_steps", "20");
  protocol.set("cold_cg_iterations", "100");
  expect_failure<ScannerGone>("loses its scanner", [&] {
    run_scan(protocol, radial_.scan, [this](protocols::LiveScan& running) {
      for (int index = 0; index < kFramesInStage; ++index) push_paced(running, radial_.frames.front());
      running.abort(std::make_exception_ptr(ScannerGone()));
    });
  });
}

void ScanLoad::start_cartesian(int round) {
  // Each size needs new plans of the FFT.
  constexpr int kSizes = 32;
  io::ScanDescription scan = cartesian_.scan;
  scan.matrix_x = scan.matrix_y += 2 * (round % kSizes);
  run_scan(live(cartesian_.protocol), scan, [this](protocols::LiveScan& running) {
    for (int index = 0; index < kFramesInStage; ++index) push_paced(running, cartesian_.frames.front());
  });
}

void ScanLoad::ask_for_too_much() {
  io::ScanDescription scan = cartesian_.scan;
  scan.matrix_x = scan.matrix_y = 1024;
  scan.slices = std::numeric_limits<std::uint16_t>::max();
  expect_failure<sched::Refusal>("has too many slices", [&] {
    run_scan(cartesian_.protocol, scan, [&](protocols::LiveScan& running) {
      auto frame = std::get<io::KspaceFrame>(cartesian_.frames.front());
      for (int slice = 0; slice < scan.slices; ++slice) {
        frame.label.series.slice = static_cast<std::uint16_t>(slice);
        running.next_frame() = frame;
        running.push(sched::Clock::now());
      }
    });
  });
}

}  // namespace tactus::tools
