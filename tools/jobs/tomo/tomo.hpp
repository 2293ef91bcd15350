// The job `tomo`: from X-ray views to a volume. See docs/tomography.md.
#pragma once

#include <string>
#include <vector>

#include "io/scan.hpp"
#include "io/study.hpp"
#include "recon/tomo/problem.hpp"
#include "tools/cli/interrupt_guard.hpp"
#include "tools/jobs/job_kind.hpp"

namespace tactus::tools {

JobKind tomo_kind();
Command tomo_command();
Benchmark tomo_benchmark();
sched::TaskGraph tomo_load(Stream& stream);
void warm_up_tomo(Stream& stream);

/// A scan as the command has read it from its files.
struct TomoScan {
  ScanGeometry geometry;
  Calibration calibration;
  std::vector<io::Counts> views;  ///< all of one type
  io::Study study;
};

/// All darks and flats of the file make one calibration, wherever they come. Prints what it skips or assumes.
TomoScan read_tomo_scan(const Arguments& arguments, const tomo::Options& options,
                        const InterruptGuard& interrupts);

/// Does what tomo::check_problem does, and also throws for a volume above the limit.
VoxelGrid checked_grid(const ScanGeometry& geometry, Extent matrix, const tomo::Options& options,
                       const JobLimits& limits);
std::uint64_t volume_file_bytes(const VoxelGrid& grid, const tomo::Options& options);

/// Copies no voxel. `ready_ms` is the time since a scan's last view.
JobOutput tomo_output(const tomo::Options& options, tomo::Result result, std::optional<double> ready_ms = {});
JobSummary summarize_tomo(const Json& result);
/// Draws the axial, coronal and sagittal slices side by side, as radiologists view them.
std::string slices_png(const tomo::MiddleSlices& slices);

}  // namespace tactus::tools
