// The `tomo` job that a scan starts, and feeds with its views. See docs/wire-protocol.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/study.hpp"
#include "protocols/model/settings.hpp"
#include "tools/jobs/tomo/view_queue.hpp"
#include "tools/service/jobs/job_registry.hpp"

namespace tactus::service {

/// The scan's side of the job.
class GrowingJob {
 public:
  /// `settings` are those of the protocol's `tomo` stage. Throws what refuses them, or the job.
  GrowingJob(JobRegistry& jobs, const Limits& limits, ScanId scan, const protocols::Settings& settings,
             const io::DetectorDescription& detector, const io::Study& study);
  GrowingJob(const GrowingJob&) = delete;
  GrowingJob& operator=(const GrowingJob&) = delete;
  ~GrowingJob();

  const std::string& id() const { return id_; }
  ViewQueue& views() { return *views_; }

 private:
  std::shared_ptr<ViewQueue> views_ = std::make_shared<ViewQueue>();
  std::string id_;
};

}  // namespace tactus::service
