#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "protocols/pipeline/split_model.hpp"
#include "protocols/scan/live_scan.hpp"

namespace tactus::tools {

/// Runs short scans of the kinds that could disturb an admitted one. They start, jump to new planes, change
/// their settings, recalibrate, start cold for long, fail, and ask for too much memory.
class ScanLoad {
 public:
  /// Simulates the scans' frames.
  ScanLoad(sched::Scheduler& scheduler, int mri_matrix, int detector_matrix, double period_ms);
  ScanLoad(const ScanLoad&) = delete;
  ScanLoad& operator=(const ScanLoad&) = delete;
  ~ScanLoad() { is_stopping_ = true; }

  /// Runs the scans again and again, two at a time.
  void start();
  /// Returns how many have ended, once each kind has run. Throws if one has not ended as it should.
  int stop();

 private:
  using Scanner = std::function<void(protocols::LiveScan&)>;

  void run_scan(protocols::Protocol protocol, const io::ScanDescription& scan, const Scanner& scanner);
  void push_paced(protocols::LiveScan& scan, const io::Frame& frame) const;

  void jump_and_retune();
  void recalibrate();
  void start_cold_and_fail();
  void start_cartesian(int round);
  void ask_for_too_much();

  sched::Scheduler& scheduler_;
  sched::Duration period_;
  protocols::Workload radial_;
  protocols::Workload cartesian_;
  protocols::Workload fluoro_;
  std::atomic<int> scans_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::vector<std::future<void>> threads_;
};

}  // namespace tactus::tools
