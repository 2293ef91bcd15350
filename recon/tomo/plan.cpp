// FDK is by Feldkamp, Davis and Kress (1984). A view at distance R from the axis, with its detector at D,
// adds
//
//   share of the arc · R / (D · pixel) · ramp ∗ (redundancy · cosine · line integral) / depth²
#include "recon/tomo/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <tuple>

#include "kernels/error.hpp"
#include "kernels/registration/density_volume.hpp"
#include "recon/tomo/field_of_view.hpp"

namespace tactus::tomo {
namespace {

using std::numbers::pi;
double degrees(double radians) { return radians * 180 / pi; }

/// A full turn may have a gap this wide, since the views beside it and across from it make up for it.
constexpr double kWidestGapDegrees = 60;
/// A short scan may lack this much, at its ends or within it. These directions are not measured at all.
constexpr double kWidestWedgeDegrees = 35;

bool is_far_offset(const Fan& fan) { return std::abs(fan.long_rad) > 1.5 * fan.short_rad; }

/// Where so many rays are missing that the values would be wrong, only the user can say to go on.
void report_missing_rays(ReconstructionPlan& plan, bool are_many, const std::string& cause,
                         const char* other_methods) {
  if (are_many && !plan.options.allows_partial) {
    throw Error(
        fmt::format("{}, so {} would give wrong values; use the method {}, or set coverage to partial", cause,
                    plan.options.method == Method::kFdk ? "FDK" : "SIRT", other_methods));
  }
  plan.warnings.push_back(cause + ", so some rays are missing, and the volume has shading and streaks");
}

Cylinder field_of(const RowViews& views) { return Cylinder::seen_from(views, orbit_for_fdk(views)); }

/// An axis that is yet to be found has no say, so that a job's size is known when it is accepted.
VoxelGrid grid_for(const RowViews& nominal, const RowViews& shifted, const Options& options) {
  if (options.method == Method::kFdk) {
    Cylinder field = field_of(nominal);
    if (!options.finds_axis) field.radius_mm = std::max(field.radius_mm, field_of(shifted).radius_mm);
    return choose_grid(field, nominal, options);
  }
  if (!(nominal.pixel_mm_at(nominal.count() / 2, options.centre)[0] > 0))
    throw Error("the volume's centre lies behind the source; correct the geometry or the centre");
  return choose_grid(Cylinder::around(options.centre, nominal), nominal, options);
}

/// Knowing that attenuation is not negative makes up for some of the missing rays.
bool suits_sirt(const Orbit& orbit) { return degrees(orbit.arc_rad) >= 180 - kWidestGapDegrees; }

void choose_redundancy(ReconstructionPlan& plan, Orbit& orbit) {
  const Fan fan(plan.views, orbit);
  if (!orbit.is_closed && !orbit.is_helical()) {
    constexpr double kRoundingRad = 1e-3;
    if (const double missing_rad = pi + 2 * fan.short_rad - orbit.arc_rad; missing_rad > kRoundingRad) {
      const bool are_many = degrees(missing_rad) > kWidestWedgeDegrees;
      report_missing_rays(plan, are_many,
                          fmt::format("the arc of {:.1f} degrees is under 180 plus the fan of {:.1f}",
                                      degrees(orbit.arc_rad), degrees(2 * fan.short_rad)),
                          suits_sirt(orbit) ? "sirt or tomosynthesis" : "tomosynthesis");
      if (!are_many && orbit.arc_rad < pi) orbit.extend_to(pi);
    }
    plan.redundancy = {.kind = Redundancy::Kind::kShortScan, .arc_rad = static_cast<float>(orbit.arc_rad)};
    // Such a detector has been moved aside on purpose, for an object that its short side does not hold.
    if (std::abs(fan.long_rad) > 2.5 * fan.short_rad) {
      report_missing_rays(plan, true,
                          fmt::format("an offset detector needs a full turn, but the arc is {:.1f} degrees",
                                      degrees(orbit.arc_rad)),
                          "sirt");
    } else if (is_far_offset(fan)) {
      plan.warnings.emplace_back(
          "an offset detector needs a full turn, so only what its short side sees is reconstructed");
    }
  } else if (fan.is_offset()) {
    plan.redundancy = {.kind = Redundancy::Kind::kOffsetDetector,
                       .overlap_rad = static_cast<float>(std::copysign(fan.short_rad, fan.long_rad))};
  }
}

/// Widens the stack until it reaches as far beyond the axis on the short side as on the long one.
void mirror_stack(ReconstructionPlan& plan, const Orbit& orbit) {
  const int excess =
      static_cast<int>(std::lround(2 * orbit.column_of_axis(plan.views))) - (plan.stack.size.width - 1);
  plan.stack.first_column = std::min(excess, 0);
  plan.stack.size.width += std::abs(excess);
}

void choose_turns(ReconstructionPlan& plan, const Orbit& orbit) {
  const double pitch_mm = std::abs(orbit.pitch_mm);
  const double climb_mm = orbit.pitch_mm * orbit.arc_rad / (2 * pi);
  const double fading_mm = std::min(0.15 * pitch_mm, std::abs(climb_mm) - pitch_mm);
  const double reach_mm = (pitch_mm + fading_mm) / 2;
  const double middle_mm = orbit.first_height_mm + climb_mm / 2;
  const VoxelGrid& grid = plan.grid;
  plan.window = {true,
                 {to_floats(Millimetres{dot(grid.steps[0], orbit.axis), dot(grid.steps[1], orbit.axis),
                                        dot(grid.steps[2], orbit.axis)}),
                  static_cast<float>(orbit.height_mm(grid.origin))},
                 static_cast<float>(middle_mm - std::abs(climb_mm) / 2 + reach_mm),
                 static_cast<float>(middle_mm + std::abs(climb_mm) / 2 - reach_mm),
                 static_cast<float>(reach_mm),
                 static_cast<float>(1 / fading_mm)};
  const double detector_mm = plan.views.layout.size.height * plan.views.pixel_mm_at(0, orbit.centre)[1];
  if (pitch_mm > 1.01 * detector_mm) {
    report_missing_rays(plan, pitch_mm > 1.1 * detector_mm,
                        fmt::format("the pitch of {:.3g} mm is above the {:.3g} mm that the detector sees",
                                    pitch_mm, detector_mm),
                        "sirt");
  }
  if (orbit.unevenness_mm > 0.1 * pitch_mm)
    plan.warnings.push_back(
        fmt::format("the views stray up to {:.3g} mm from an even pitch, which FDK needs; sirt does not",
                    orbit.unevenness_mm));
}

void warn_of_limits(ReconstructionPlan& plan, const Orbit& orbit) {
  const bool is_short = degrees(orbit.arc_rad) < 180 + kWidestGapDegrees;
  if (const std::optional<double> hole_rad = orbit.hole_rad())
    report_missing_rays(plan, degrees(*hole_rad) > (is_short ? kWidestWedgeDegrees : kWidestGapDegrees),
                        fmt::format("the views leave a gap of {:.1f} degrees", degrees(*hole_rad)), "sirt");
  if (orbit.ignored_climb_mm > 0)
    plan.warnings.push_back(
        fmt::format("the orbit climbs {:.3g} mm, but FDK takes a helix as a circle unless it "
                    "has more than a turn, and so has fewer slices; sirt does not",
                    orbit.ignored_climb_mm));
  const VoxelGrid& grid = plan.grid;
  const double field_mm = 2 * Cylinder::seen_from(plan.views, orbit).radius_mm;
  const double widest_mm =
      std::ranges::max({grid.size[0] * length(grid.steps[0]), grid.size[1] * length(grid.steps[1]),
                        grid.size[2] * length(grid.steps[2])});
  if (plan.options.finds_axis && !plan.options.size && field_mm > 1.25 * widest_mm)
    plan.warnings.push_back(
        fmt::format("with the axis that was found, the scan sees {:.3g} mm across, more than "
                    "the volume holds; give that axis as a number to get all",
                    field_mm));
}

void plan_fdk(ReconstructionPlan& plan) {
  Orbit orbit = orbit_for_fdk(plan.views);
  warn_of_limits(plan, orbit);
  choose_redundancy(plan, orbit);
  if (plan.redundancy.kind == Redundancy::Kind::kOffsetDetector) mirror_stack(plan, orbit);
  if (orbit.is_helical()) choose_turns(plan, orbit);
  if (plan.options.clears_outside) plan.field = Cylinder::seen_from(plan.views, orbit).on(plan.grid);

  const double measurements = plan.redundancy.kind == Redundancy::Kind::kEven ? 2 : 1;
  for (const Orbit::Stop& stop : orbit.stops) {
    const ViewGeometry& view = plan.views.views[stop.view];
    const double detector_mm = std::abs(dot(view.detector - view.source, unit(cross(view.u, view.v))));
    const double scale =
        stop.share_rad * length(orbit.off_axis(view.source)) / (detector_mm * length(view.u) * measurements);
    plan.fans[stop.view] = {RayCone::of(view, plan.views.layout.size, orbit.frame_of(view)),
                            static_cast<float>(scale), static_cast<float>(stop.angle_rad)};
    plan.projections[stop.view].height_mm = static_cast<float>(orbit.height_mm(stop));
  }
}

void check_arc_for_sirt(ReconstructionPlan& plan) {
  const std::optional<Orbit> orbit = Orbit::fit(plan.views);
  if (!orbit || degrees(orbit->arc_rad) >= 180 - kWidestWedgeDegrees) return;
  report_missing_rays(plan, !suits_sirt(*orbit),
                      fmt::format("the arc of {:.1f} degrees is under 180", degrees(orbit->arc_rad)),
                      "tomosynthesis");
}

/// Filtered, the views count as if they filled half a turn. Unfiltered, each is spread over the volume's
/// depth.
void plan_tomosynthesis(ReconstructionPlan& plan) {
  const int middle = plan.views.count() / 2;
  const Vec3<double> ray = unit(plan.options.centre - plan.views.views[middle].source);
  const std::array speeds{std::abs(ray.x), std::abs(ray.y), std::abs(ray.z)};
  const int axis = static_cast<int>(std::ranges::max_element(speeds) - speeds.begin());
  plan.depth_axis = axis;
  const double scale = plan.options.filter == Filter::kNone
                           ? 1 / (plan.grid.size[axis] * length(plan.grid.steps[axis]))
                           : pi / plan.views.pixel_mm_at(middle, plan.options.centre)[0];
  for (ViewFan& fan : plan.fans) fan.scale = static_cast<float>(scale);
}

void project_grid(ReconstructionPlan& plan) {
  for (int view = 0; view < plan.views.count(); ++view) {
    Transform to_stack = compose(plan.views.to_pixels(view), placement(plan.grid));
    for (int term = 0; term < 4; ++term) to_stack[0][term] -= plan.stack.first_column * to_stack[2][term];
    Projection& projection = plan.projections[view];
    projection.column = affine_row(to_stack, 0);
    projection.row = affine_row(to_stack, 1);
    projection.depth = affine_row(to_stack, 2);
  }
}

/// Whatever the method, FDK finds what to correct.
void check_corrections(const ScanGeometry& geometry, Extent matrix, const Options& options,
                       const VoxelGrid& grid) {
  const CorrectionOptions& corrections = options.corrections;
  if (!corrections.needs_all_views()) return;
  Options fdk = for_fdk(options);
  const bool measures_cupping = corrections.finds_hardening || corrections.finds_scatter;
  if (measures_cupping) fdk.allows_partial = false;
  try {
    std::ignore = ReconstructionPlan(geometry, matrix, fdk, grid);
  } catch (const Error& error) {
    const std::string cause = error.what();
    throw Error(fmt::format(
        "{}, but {}; {}",
        measures_cupping ? "hardening=auto and scatter=auto measure the cupping by FDK"
                         : "metal=reduce finds the metal by FDK",
        cause.substr(0, cause.find(';')),
        measures_cupping ? "give them as numbers, or leave them out"
                         : "leave it out, or set coverage to partial if the views turn about an axis"));
  }
}

}  // namespace

Orbit orbit_for_fdk(const RowViews& views) {
  std::optional<Orbit> orbit = Orbit::fit(views);
  if (!orbit) throw Error("FDK needs views that turn about an axis; use the method tomosynthesis or sirt");
  const Fan fan(views, *orbit);
  if (!(fan.short_rad > 0))
    throw Error(
        "the rotation axis lies off the detector, so FDK misses the middle; correct the geometry or the "
        "axis");
  // Streaks from a gap are a smaller loss than the long side.
  if (is_far_offset(fan) && !orbit->is_helical() && degrees(orbit->arc_rad) > 360 - kWidestGapDegrees)
    orbit->close();
  return *orbit;
}

Options for_fdk(Options options) {
  if (options.method != Method::kFdk) {
    options.filter = Filter::kSheppLogan;
    options.clears_outside = false;
  }
  options.method = Method::kFdk;
  return options;
}

ReconstructionPlan::ReconstructionPlan(const ScanGeometry& geometry, Extent detector, const Options& settings,
                                       const std::optional<VoxelGrid>& given_grid)
    : options(settings),
      matrix(detector),
      views(geometry, matrix, options.centre, options.axis),
      grid(given_grid ? *given_grid : grid_for({geometry, matrix, options.centre, {}}, views, options)),
      lit(views.layout.size.height, {0, views.layout.size.width}),
      air(views.count(), 1),
      corrections{options.corrections.hardening.value_or(0), options.corrections.scatter.value_or(Scatter())},
      fans(views.count(), kUnweighted),
      projections(views.count()) {
  constexpr int kMostBatchPixels = 1 << 27;
  const int batch =
      std::clamp(kMostBatchPixels / matrix.area(), 1, std::min(views.count(), Backprojection::kMostViews));
  stack = {views.layout.size, batch + 1, 0, options.method == Method::kFdk};
  if (options.method == Method::kSirt) {
    options.filter = Filter::kNone;
    check_arc_for_sirt(*this);
    if (std::ranges::max(grid.size) + 2 > DensityVolume::kLongestSide)
      throw UsageError(fmt::format("sirt takes at most {} voxels a side", DensityVolume::kLongestSide - 2));
  }
  if (options.filter != Filter::kNone) padding = static_cast<int>(options.padding * stack.size.width);
  if (options.method == Method::kFdk) plan_fdk(*this);
  if (options.method == Method::kTomosynthesis) plan_tomosynthesis(*this);
  if (2 * stack.size.width > LineFilter::kLongest)
    throw Error(
        fmt::format("the views and their mirror image span {} pixels, above the limit of {}; bin them",
                    stack.size.width, LineFilter::kLongest / 2));
  project_grid(*this);
}

VoxelGrid check_problem(const ScanGeometry& geometry, Extent matrix, int views, const Options& options) {
  if (std::ssize(geometry.views) != views)
    throw Error(fmt::format("the geometry has {} views, but the scan has {}; give one for each image",
                            geometry.views.size(), views));
  if (views == 0) throw Error("the scan has no views");
  const VoxelGrid grid = ReconstructionPlan(geometry, matrix, options).grid;
  check_corrections(geometry, matrix, options, grid);
  return grid;
}

}  // namespace tactus::tomo
