// The job `register`: from X-ray views and a CT to the CT's pose. See docs/registration.md.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recon/registration/registration.hpp"
#include "tools/cli/interrupt_guard.hpp"
#include "tools/jobs/job_kind.hpp"

namespace tactus::tools {

inline constexpr int kShortestViewSide = 8;

JobKind register_kind();
Command register_command();
Benchmark register_benchmark();
sched::TaskGraph register_load(Stream& stream);
void warm_up_register(Stream& stream);

/// Reads the views that the command names, with their geometry and masks. The frames are corrected on the
/// CPU, so darks and flats among them calibrate the rest. What was skipped or assumed is added to `notes`.
std::vector<registration::View> read_views(const Arguments& arguments, const InterruptGuard& interrupts,
                                           std::vector<std::string>& notes);

/// Makes background work for any device. `take_result` is called on the job's thread. Throws Error if the
/// problem's sizes disagree; other faults make the job fail.
sched::TaskGraph registration_job(registration::Problem problem, const registration::Options& options,
                                  std::function<void(registration::Result)> take_result);

/// `frame` is that of a live scan.
std::string pose_json(const registration::Problem& problem, const registration::Options& options,
                      const registration::Result& result, std::optional<std::uint64_t> frame);
JobSummary summarize_pose(const Json& result);

/// Draws each view twice, under the edges of its DRR: orange before the registration, and green after it.
/// Masked pixels are blue. Of more than twelve views, twelve are shown.
std::string overlay_png(std::span<const registration::View> views, const registration::Drrs& drrs);

}  // namespace tactus::tools
