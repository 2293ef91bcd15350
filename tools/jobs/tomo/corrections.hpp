// The work that corrections for metal, scatter and hardening need before and after a reconstruction.
#pragma once

#include "recon/tomo/plan.hpp"
#include "tools/jobs/job_watch.hpp"

namespace tactus::tools {

/// Finds what the plan's options ask for, on one device. It puts that into the plan's corrections, and its
/// report and warnings into the result.
void settle_corrections(sched::Scheduler& scheduler, const tomo::Problem& problem,
                        tomo::ReconstructionPlan& plan, tomo::Result& result, const JobWatch& watch,
                        double from, double to);

/// Puts the metal back into a volume that was reconstructed without it.
void put_metal_back(sched::Scheduler& scheduler, const tomo::Problem& problem,
                    const tomo::ReconstructionPlan& plan, Volume& volume, const JobWatch& watch, double from,
                    double to);

}  // namespace tactus::tools
