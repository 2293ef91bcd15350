#include "recon/tomo/corrections/findings.hpp"

#include <fmt/core.h>

namespace tactus::tomo {
namespace {

std::string inconclusive_warning(const CorrectionOptions& options) {
  const bool wants_both = options.finds_hardening && options.finds_scatter;
  return fmt::format(
      "{} could not be measured and {} not corrected, since the scan shows too little of an even material, "
      "or "
      "the object overhangs the detector too far; give the numbers that auto finds for a phantom",
      wants_both                ? "hardening and scatter"
      : options.finds_hardening ? "hardening"
                                : "scatter",
      wants_both ? "are" : "is");
}

/// Metal is taken out whether or not that is asked for, since its streaks would mislead the fit.
FoundCupping fit_without_metal(Stream& stream, BinnedScan scan, const FoundMetal& metal,
                               const CorrectionOptions& options) {
  if (metal.model) scan.fill_metal(stream, metal.model);
  return fit_cupping(stream, scan, options);
}

}  // namespace

Findings find_corrections(Stream& stream, BinnedScan scan, const CorrectionOptions& options,
                          const std::function<void(double)>& report_progress) {
  scan.load(stream);
  report_progress(0.1);
  const Scatter given = options.scatter.value_or(Scatter());
  FoundMetal metal = find_metal(stream, scan, {options.metal_per_mm});
  report_progress(0.4);

  // Scatter fills the shadow of metal deep in a body, which then looks like bone. So the search is repeated
  // without the scatter, even if that is to stay in the volume.
  std::optional<FoundCupping> cupping;
  Scatter scatter = given;
  if (options.finds_scatter || (options.reduces_metal && !options.scatter)) {
    CorrectionOptions with_scatter = options;
    with_scatter.finds_scatter = true;
    const FoundCupping found = fit_without_metal(stream, scan, metal, with_scatter);
    scatter = found.corrections.scatter;
    if (options.finds_scatter) cupping = found;
  }
  report_progress(0.6);
  if (scatter.is_some()) {
    FoundMetal more = find_metal(stream, scan, {options.metal_per_mm, scatter, metal.report});
    if (more.model && options.finds_scatter) {
      const FoundCupping again = fit_without_metal(stream, scan, more, options);
      if (!again.is_inconclusive) cupping = again;
    }
    if (more.model || metal.report.volume_mm3 == 0) metal = std::move(more);
  }
  report_progress(0.8);
  if (!cupping && options.finds_hardening) cupping = fit_without_metal(stream, scan, metal, options);

  Findings found{
      cupping ? cupping->corrections : ViewCorrections{options.hardening.value_or(0), given}, {}, {}};
  found.report = {found.corrections.hardening, found.corrections.scatter, metal.report};
  if (cupping && cupping->is_inconclusive) found.warnings.push_back(inconclusive_warning(options));
  if (cupping && cupping->is_hardening_assumed) {
    found.warnings.push_back(fmt::format(
        "heavy scatter hides the hardening, so that of a usual beam is assumed; {}",
        options.finds_scatter ? "for exact values, give the number that auto finds for a thin phantom"
                              : "the scatter's cupping stays unless scatter is set to auto"));
  }
  if (!options.reduces_metal) return found;
  found.corrections.metal = metal.model;
  if (!metal.model && metal.report.volume_mm3 > 0)
    found.warnings.emplace_back(
        "the metal is left as it is, since replacing its rays would add more streaks than it takes away");
  return found;
}

}  // namespace tactus::tomo
