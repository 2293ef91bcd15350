// The job `segment`: from an image and a few seeds to a label for every voxel. See docs/segmentation.md.
#pragma once

#include "protocols/model/settings.hpp"
#include "recon/analysis/random_walker.hpp"
#include "tools/jobs/job_kind.hpp"

namespace tactus::tools {

JobKind segment_kind();
Command segment_command();
Benchmark segment_benchmark();
sched::TaskGraph segment_load(Stream& stream);
void warm_up_segment(Stream& stream);

/// Lists the flags of the command, which are also the options of a request.
std::vector<protocols::Setting> segmentation_settings();
walker::Options segmentation_options(const protocols::Settings& settings);

/// Makes background work for any device. `take_result` is called on the job's thread.
sched::TaskGraph segmentation_job(const walker::Problem& problem, const walker::Options& options,
                                  std::function<void(walker::Result)> take_result);
/// Runs that on one of the scheduler's devices, and waits for it.
walker::Result segment_image(sched::Scheduler& scheduler, const walker::Problem& problem,
                             const walker::Options& options, const JobWatch& watch = {});

/// Draws the labels in colour over the image: its one slice, or three through a seed of the label `shown`.
std::string labels_png(const walker::Problem& problem, const Volume& labels, int shown);

}  // namespace tactus::tools
