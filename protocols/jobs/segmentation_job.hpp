// Segmentations as background work, which live frames preempt.
#pragma once

#include "protocols/jobs/tomo_job.hpp"
#include "protocols/model/settings.hpp"
#include "recon/analysis/random_walker.hpp"

namespace tactus::protocols {

/// The flags of `tactus segment`, and the options of a `segment` job.
std::vector<Setting> segmentation_settings();
walker::Options segmentation_options(const Settings& settings);

/// For any device. `take_result` is called on the job's thread.
sched::TaskGraph segmentation_job(const walker::Problem& problem, const walker::Options& options,
                                  std::function<void(walker::Result)> take_result);

/// On one of the scheduler's devices; waits for it.
walker::Result segment_image(sched::Scheduler& scheduler, const walker::Problem& problem,
                             const walker::Options& options, const JobWatch& watch = {});

}  // namespace tactus::protocols
