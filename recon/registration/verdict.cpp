#include "recon/registration/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tactus::registration {
namespace {

/// A pose that is further off must not be called right.
constexpr double kToleranceMm = 5;

std::string objection_to_view(const EdgeFit& fit, int number, bool looks_inverted) {
  constexpr double kLeastAgreement = 0.3;
  constexpr double kLeastAlignment = 0.63;
  const char* hint = looks_inverted ? "; the views may be inverted (bone must be dark), or need a mask" : "";
  if (fit.agreement < kLeastAgreement) {
    return fmt::format("the match is poor: view {} agrees with the CT's edges by {:.2f}, and needs {:.2f}{}",
                       number, fit.agreement, kLeastAgreement, hint);
  }
  if (fit.alignment < kLeastAlignment) {
    return fmt::format(
        "the match is poor: view {} has its edges beside the CT's; they align by {:.2f}, and need {:.2f}{}",
        number, fit.alignment, kLeastAlignment, hint);
  }
  return {};
}

/// What the CT does not explain in the views could favour either of two poses. A start that lies near one of
/// them speaks for that.
double needed_lead(const Evidence& evidence) {
  constexpr double kLeastLead = 0.02;
  constexpr double kMostLead = 0.15;
  constexpr double kShareOfUnexplained = 0.2;
  const double agreement = evidence.least_agreement();
  const double lead = std::min(kShareOfUnexplained * (1 - agreement) / agreement, kMostLead);
  return std::max(evidence.is_near_start ? lead / 2 : lead, kLeastLead);
}

/// The share of its similarity that a pose has to lose within the tolerance, for that to be enough standard
/// errors of a least-squares fit.
double needed_loss(const Evidence& evidence) {
  // Errors from crossing beams stay well below this estimate. A depth from size alone does not, since
  // whatever makes the CT look wider or narrower shifts it.
  const double standard_errors = evidence.has_depth ? 1.5 : 3;
  constexpr double kPixelsPerSample = 9;  // neighbours share their gradients' pixels
  double samples = 0;
  for (const EdgeFit& fit : evidence.fits) samples += fit.edge_pixels / kPixelsPerSample;
  const double explained = evidence.least_agreement() * evidence.least_agreement();
  return standard_errors * standard_errors / 2 * (1 - explained) / (explained * samples);
}

bool is_fixed_to(const Evidence& evidence, double distance_mm) {
  return evidence.best.is_on_peak(needed_loss(evidence) * evidence.best.similarity(), distance_mm);
}

}  // namespace

double Evidence::least_agreement() const { return std::ranges::min(fits, {}, &EdgeFit::agreement).agreement; }

double Evidence::least_alignment() const { return std::ranges::min(fits, {}, &EdgeFit::alignment).alignment; }

std::string objection_to(const Evidence& evidence, std::span<const View> views, bool needs_depth) {
  constexpr int kLeastPixels = 200;  // some pose matches fewer by chance
  const auto number_of = [&](int view) { return views[view].number.value_or(view); };
  int pixels = 0;
  for (const EdgeFit& fit : evidence.fits) pixels += fit.counted_pixels;
  if (pixels < kLeastPixels)
    return fmt::format("only {} pixels count, and it takes {}", pixels, kLeastPixels);
  if (evidence.looks_swapped()) {
    return fmt::format(
        "views {} and {} match at least as well in each other's place; check their order, and that they are "
        "not mirrored",
        number_of(0), number_of(1));
  }
  for (int view = 0; view < std::ssize(views); ++view) {
    std::string objection = objection_to_view(evidence.fits[view], number_of(view), evidence.looks_inverted);
    if (!objection.empty()) return objection;
  }
  if (!evidence.best.has_settled()) return "the pose still moved in the last step";
  if (!evidence.best.is_on_peak())
    return "the views do not fix the pose: some turn or shift matches them as well";
  if (evidence.rival.value_or(0) > 1 - needed_lead(evidence)) {
    return fmt::format(
        "another pose, {:.0f} mm away, matches {:.0f}% as well; add a view, or give a close start and "
        "--search local",
        evidence.rival_mm, 100 * *evidence.rival);
  }
  if (needs_depth && !is_fixed_to(evidence, kToleranceMm)) {
    return fmt::format("the views do not fix the pose to {:.0f} mm; add a view from another side",
                       kToleranceMm);
  }
  return {};
}

double depth_error_mm(const Evidence& evidence, std::span<const View> views) {
  // One beam gives the depth by size alone, and no match can show that the geometry's scale is wrong.
  constexpr double kUsualErrorOfScale = 0.01;
  double loose_mm = 1000;
  for (double tight_mm = 0.01; loose_mm > 1.01 * tight_mm;) {
    const double middle_mm = std::sqrt(tight_mm * loose_mm);
    (is_fixed_to(evidence, middle_mm) ? loose_mm : tight_mm) = middle_mm;
  }
  if (evidence.has_depth) return loose_mm;
  const double to_source_mm = length(evidence.best.space().pivot() - views.front().geometry.source);
  return std::hypot(loose_mm, kUsualErrorOfScale * to_source_mm);
}

}  // namespace tactus::registration
