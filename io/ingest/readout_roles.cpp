#include "io/ingest/readout_roles.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "io/fail.hpp"
#include "io/ingest/header_checks.hpp"

namespace tactus::io {
namespace {

struct SkippedKind {
  std::uint64_t flags;
  std::string_view note;
};
constexpr std::array<SkippedKind, 6> kSkippedKinds{{
    {mrd::kDummy, "dummy scans skipped"},
    {mrd::kNavigator, "navigator readouts skipped"},
    {mrd::kPhaseCorrection, "phase correction readouts skipped"},
    {mrd::kFeedback, "feedback readouts skipped"},
    {mrd::kSurfaceCoilCorrection, "surface coil correction readouts skipped"},
    {mrd::kPhaseStabilization, "phase stabilization readouts skipped"},
}};

ReadoutRole skip_readout(std::string_view note, Notes& notes) {
  notes.count(note);
  return ReadoutRole::kSkipped;
}

ReadoutRole role_in_further_space(const mrd::AcquisitionHeader& header, const mrd::ScanHeader& scan,
                                  const ReadoutOptions& options, Notes& notes) {
  const std::size_t space = header.encoding_space_ref;
  const bool is_described = space < scan.encodings.size();
  const bool calibrates = header.has_any(mrd::kCalibration | mrd::kCalibrationAndImaging) ||
                          (is_described && scan.has_separate_reference() && !options.encoding_space);
  if (calibrates && describes_lines(scan) && (!is_described || describes_lines(scan.encodings[space])))
    return ReadoutRole::kReference;
  if (is_described && !calibrates && !options.encoding_space) {
    fail(
        "the scan has images in encoding space {0} too, and one space is reconstructed at a time; set "
        "encoding_space to 0 or {0}",
        space);
  }
  return skip_readout("readouts of further encoding spaces skipped", notes);
}

bool may_be_epi(const mrd::Acquisition& acquisition, const mrd::ScanHeader& scan) {
  if (!has_trajectory(acquisition)) return describes_lines(scan);
  return (describes_lines(scan) || scan.trajectory == "other") && stored_line(acquisition);
}

}  // namespace

ReadoutRole role_of(const mrd::Acquisition& acquisition, const mrd::ScanHeader& scan,
                    const ReadoutOptions& options, Notes& notes) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  const bool is_chosen_space = header.encoding_space_ref == options.encoding_space.value_or(0);
  const bool is_long_enough = kept_samples(acquisition).samples >= 2;
  // Siemens flags these as navigators and feedback too.
  if (header.has_any(mrd::kPhaseCorrection) && !header.has_any(mrd::kDummy) && options.corrects_epi &&
      is_chosen_space && is_long_enough && may_be_epi(acquisition, scan))
    return ReadoutRole::kEpiNavigator;
  for (const auto& [flags, note] : kSkippedKinds) {
    if (header.has_any(flags)) return skip_readout(note, notes);
  }
  if (!is_long_enough) return skip_readout("records of fewer than two samples skipped", notes);
  if (!is_chosen_space) return role_in_further_space(header, scan, options, notes);
  if (!header.is_only_calibration()) return ReadoutRole::kImaging;
  if (!describes_lines(scan)) return skip_readout("calibration readouts skipped", notes);
  if (scan.has_separate_reference()) return ReadoutRole::kReference;
  const bool is_embedded = scan.calibration_mode == "embedded" || scan.calibration_mode == "interleaved";
  return is_embedded || has_trajectory(acquisition) ? ReadoutRole::kImaging : ReadoutRole::kMaybeReference;
}

CoilSamples kept_samples(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  const int samples = header.number_of_samples - header.discard_pre - header.discard_post;
  if (samples <= 0 || header.active_channels == 0) return {};
  return {acquisition.data + header.discard_pre, header.active_channels, samples, acquisition.coil_stride};
}

bool has_trajectory(const mrd::Acquisition& acquisition) {
  const int axes = acquisition.header.trajectory_dimensions;
  const float* values = acquisition.trajectory;
  const std::size_t count = std::size_t{acquisition.header.number_of_samples} * axes;
  return axes >= 2 && std::any_of(values, values + count, [](float value) { return value != 0; });
}

std::optional<StoredLine> stored_line(const mrd::Acquisition& acquisition) {
  constexpr float kLargestSlope = 0.02F;  // A measured trajectory shows the blips between its lines.
  const int axes = acquisition.header.trajectory_dimensions;
  const int samples = kept_samples(acquisition).samples;
  if (axes < 2 || samples < 2) return std::nullopt;
  const auto k = [&](int sample, int axis) {
    return acquisition.trajectory[(acquisition.header.discard_pre + sample) * axes + axis];
  };
  const auto length = [&](int axis) { return std::abs(k(samples - 1, axis) - k(0, axis)); };
  const int along = length(1) > length(0) ? 1 : 0;
  if (!(length(1 - along) < kLargestSlope * length(along))) return std::nullopt;
  const bool falls = k(samples - 1, along) < k(0, along);
  const auto rising = [&](int sample) { return k(falls ? samples - 1 - sample : sample, along); };
  for (int sample = 1; sample < samples; ++sample) {
    const float before = rising(sample - 1);
    const float after = rising(sample);
    if (before <= 0 && after > 0 && std::isfinite(after - before))
      return StoredLine{falls, std::abs(k(samples / 2, 1 - along)) < kLargestSlope * length(along),
                        sample - 1 + double{before} / (before - after)};
  }
  return std::nullopt;
}

}  // namespace tactus::io
