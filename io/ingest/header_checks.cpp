#include "io/ingest/header_checks.hpp"

#include <string>
#include <string_view>

#include "io/fail.hpp"

namespace tactus::io {

void refuse_unsupported_methods(const mrd::ScanHeader& header) {
  if (header.diffusion_dimension == "average" && header.last_average > 0) {
    fail(
        "the header's diffusionDimension is the average counter, so its directions would be averaged; count "
        "them as repetitions or sets");
  }
}

void refuse_spectroscopy(const mrd::ScanHeader& header) {
  if (header.sequence_type != "chemicalshiftimaging" && header.sequence_type != "fid") return;
  fail(
      "the scan is spectroscopy ({}), which is not supported; `tactus convert` exports it for other programs",
      header.sequence_type == "fid" ? "a single voxel or an FID" : "chemical shift imaging");
}

bool describes_lines(const mrd::EncodingHeader& encoding) {
  return encoding.trajectory == "cartesian" || encoding.trajectory == "epi" ||
         (encoding.trajectory == "other" && encoding.is_conventional_epi());
}

void require_lines(const mrd::EncodingHeader& encoding) {
  if (encoding.trajectory_identifier == "pulseq") {
    fail(
        "the scan is of a Pulseq sequence, and its header and counters do not tell where the samples lie; "
        "pass the sequence as --trajectory FILE.seq");
  }
  if (!describes_lines(encoding)) {
    fail(
        "the scan is labelled {:.40?}, yet its readouts hold no trajectory; for spokes, set spoke_order, or "
        "else pass --trajectory",
        encoding.trajectory);
  }
  const std::string& name = encoding.trajectory_identifier;
  bool is_other = encoding.trajectory == "epi" && !name.empty() && !encoding.is_conventional_epi();
  for (const std::string_view word : kWordsOfOtherTrajectories)
    is_other = is_other || name.find(word) != std::string::npos;
  if (is_other) {
    fail(
        "the header's trajectoryDescription is {:.40?}, which is not supported without a trajectory; store "
        "one, pass --trajectory, or for spokes set spoke_order",
        name);
  }
}

}  // namespace tactus::io
