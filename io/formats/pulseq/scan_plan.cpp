#include "io/formats/pulseq/scan_plan.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io::pulseq {
namespace {

bool is_length(double metres) { return metres > 1e-6 && metres < 10; }

/// The box about some places in k-space.
struct Extent {
  Vector least{HUGE_VAL, HUGE_VAL, HUGE_VAL};
  Vector most{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};

  void add(const Vector& k) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      least[axis] = std::min(least[axis], k[axis]);
      most[axis] = std::max(most[axis], k[axis]);
    }
  }
  double side(std::size_t axis) const { return most[axis] - least[axis]; }
  double longest_side() const { return std::max({side(0), side(1), side(2)}); }
  double reach(std::size_t axis) const { return std::max(-least[axis], most[axis]); }
};

std::uint64_t flags_of(const PlayedAdc& played) {
  if (played.labels[kNoise] != 0) return mrd::kNoise;
  if (played.shot < 0) return played.block->gradients == Block().gradients ? mrd::kNoise : mrd::kDummy;
  if (played.labels[kNav] != 0) return mrd::kNavigator;
  if (played.labels[kRef] == 0) return 0;
  return played.labels[kIma] != 0 ? mrd::kCalibrationAndImaging : mrd::kCalibration;
}

/// Readouts that run through the slice are navigators, unless most do.
void flag_crossing_readouts(ScanPlan& plan, const std::vector<Extent>& extents) {
  const auto crosses = [&](const PlannedReadout& readout) {
    return extents[readout.adc].side(plan.slice_axis) > extents[readout.adc].longest_side() / 2;
  };
  int surplus = 0;
  for (const PlannedReadout& readout : plan.readouts) {
    if (readout.is_imaging()) surplus += crosses(readout) ? 1 : -1;
  }
  if (surplus > 0) return;
  for (PlannedReadout& readout : plan.readouts) {
    if (readout.is_imaging() && crosses(readout)) readout.flags = mrd::kNavigator;
  }
}

/// The field of view's third side may be that of all slices together, so it counts only if the pulse agrees.
double slice_thickness_m(const ScanPlan& plan) {
  if (const double stated_m = plan.sequence.slice_thickness_m.value_or(0); is_length(stated_m))
    return stated_m;
  const PlannedReadout& first = *std::ranges::find_if(plan.readouts, &PlannedReadout::is_imaging);
  const Excitation& excitation = plan.timeline.excitations[plan.played(first).shot];
  const double excited_m =
      excitation.pulse->bandwidth_hz / std::abs(excitation.gradient_hz_per_m[plan.slice_axis]);
  const double side_m = plan.sequence.field_of_view_m.value_or(Vector{})[plan.slice_axis];
  if (!is_length(excited_m)) return is_length(side_m) ? side_m : 0;
  return std::abs(side_m / excited_m - 1) < 0.25 ? side_m : excited_m;
}

/// Finds the plane, and the readouts that are not of its image.
void find_plane(ScanPlan& plan) {
  std::vector<Extent> extents(plan.readouts.size());
  std::vector<Vector> k;
  Vector reaches{};
  double longest = 0;
  for (const PlannedReadout& readout : plan.readouts) {
    if (!readout.is_imaging()) continue;
    plan.played(readout).trace(k);
    Extent& extent = extents[readout.adc];
    for (const Vector& place : k) extent.add(place);
    for (std::size_t axis = 0; axis < 3; ++axis) reaches[axis] += extent.reach(axis);
    longest = std::max(longest, extent.longest_side());
  }
  constexpr double kLeastExtentPerM = 1;
  if (longest < kLeastExtentPerM)
    fail("has no ADC with a gradient after an excitation, so it makes no image");
  for (PlannedReadout& readout : plan.readouts) {
    if (readout.is_imaging() && extents[readout.adc].longest_side() < 0.02 * longest)
      readout.flags = mrd::kNavigator;
  }

  for (const std::size_t axis : {1, 0}) {
    if (reaches[axis] < reaches[plan.slice_axis]) plan.slice_axis = axis;
  }
  plan.row_axis = plan.slice_axis == 0 ? 1 : 0;
  plan.column_axis = plan.slice_axis == 2 ? 1 : 2;
  const Vector stated_m = plan.sequence.field_of_view_m.value_or(Vector{});
  if (is_length(stated_m[plan.row_axis]) && is_length(stated_m[plan.column_axis]))
    plan.field_of_view_m = {stated_m[plan.row_axis], stated_m[plan.column_axis]};
  flag_crossing_readouts(plan, extents);
  plan.thickness_m = slice_thickness_m(plan);

  Extent all;
  for (const PlannedReadout& readout : plan.readouts) {
    if (!readout.is_imaging()) continue;
    all.add(extents[readout.adc].least);
    all.add(extents[readout.adc].most);
  }
  if (std::min(all.side(plan.row_axis), all.side(plan.column_axis)) < 0.005 * all.longest_side())
    fail("encodes only one direction, so it makes no image");
  // Two partitions lie one cycle per thickness apart.
  const double depth = all.side(plan.slice_axis);
  if (plan.thickness_m > 0 ? depth * plan.thickness_m > 0.9 : depth > 0.005 * all.longest_side()) {
    fail(
        "is 3D-encoded or oblique: k spans {:.0f}, {:.0f} and {:.0f} per metre along x, y and z, and only a "
        "plane of "
        "two of these is supported. If it is 2D, write it in format 1.5, with the use of each pulse",
        all.side(0), all.side(1), all.side(2));
  }
}

/// Returns the spoke's angle, or nothing if the places lie on no straight line through the centre.
std::optional<double> angle_of_spoke(const ScanPlan& plan, std::span<const Vector> k) {
  const double x = k.back()[plan.row_axis] - k.front()[plan.row_axis];
  const double y = k.back()[plan.column_axis] - k.front()[plan.column_axis];
  const auto is_aside = [&](const Vector& place) {
    return std::abs(place[plan.row_axis] * y - place[plan.column_axis] * x) >= 0.002 * (x * x + y * y);
  };
  return std::ranges::any_of(k, is_aside) ? std::nullopt : std::optional(std::atan2(y, x));
}

/// Returns the distance between a spiral's windings in cycles per metre, or 0 if the places are no spiral.
double pitch_of_spiral(const ScanPlan& plan, std::span<const Vector> k) {
  double radius = 0;
  double travel = 0;
  double windings = 0;
  for (std::size_t i = 1; i < k.size(); ++i) {
    const std::complex from(k[i - 1][plan.row_axis], k[i - 1][plan.column_axis]);
    const std::complex to(k[i][plan.row_axis], k[i][plan.column_axis]);
    radius = std::max(radius, std::abs(to));
    travel += std::abs(std::abs(to) - std::abs(from));
    // The angle jumps where the path crosses the centre.
    if (const double step_rad = std::abs(std::arg(to * std::conj(from))); step_rad < 1)
      windings += step_rad / (2 * std::numbers::pi);
  }
  return windings > 0.6 && travel > 0.8 * radius && travel < 2.2 * radius ? travel / windings : 0;
}

/// Plans a scan whose readouts carry their trajectories.
void follow_paths(ScanPlan& plan) {
  constexpr double kPathGridPerM = 0.25;
  std::vector<PlannedReadout> pieces;
  std::map<std::array<double, 6>, int> paths;
  std::vector<Vector> k;
  bool has_only_spokes = true;
  double pitch_per_m = 0;
  double longest_spoke = 0;
  double side = 0;
  double squared_radius = 0;
  double longest_squared_step = 0;
  for (const PlannedReadout& whole : plan.readouts) {
    if (!whole.is_imaging()) {
      pieces.push_back(whole);
      continue;
    }
    plan.played(whole).trace(k);
    for (std::size_t i = 0; i < k.size(); ++i) {
      const double x = k[i][plan.row_axis];
      const double y = k[i][plan.column_axis];
      const double step_x = i > 0 ? x - k[i - 1][plan.row_axis] : 0;
      const double step_y = i > 0 ? y - k[i - 1][plan.column_axis] : 0;
      side = std::max({side, std::abs(x), std::abs(y)});
      squared_radius = std::max(squared_radius, x * x + y * y);
      longest_squared_step = std::max(longest_squared_step, step_x * step_x + step_y * step_y);
    }
    const int count = (whole.samples - 1) / kMaxSamplesPerReadout + 1;
    for (int first = 0, length = (whole.samples - 1) / count + 1; first < whole.samples; first += length) {
      const int samples = std::min(length, whole.samples - first);
      std::array<double, 6> key{};
      for (std::size_t i = 0; i < key.size(); ++i) {
        const Vector& place = k[first + (samples - 1) * (i / 2) / 2];
        key[i] = std::round(place[i % 2 == 0 ? plan.row_axis : plan.column_axis] / kPathGridPerM);
      }
      const auto [path, is_new] = paths.try_emplace(key, static_cast<int>(paths.size()));
      pieces.emplace_back(plan.piece_of(whole, k, first, samples)).path = path->second;
      if (!is_new) continue;
      if (paths.size() == 1) pitch_per_m = pitch_of_spiral(plan, k);
      if (pitch_per_m > 0) {
        plan.spiral_angles_rad.push_back(std::atan2(k.back()[plan.column_axis] - k.front()[plan.column_axis],
                                                    k.back()[plan.row_axis] - k.front()[plan.row_axis]));
      }
      if (!has_only_spokes) continue;
      const std::optional<double> angle_rad = angle_of_spoke(plan, k);
      has_only_spokes = angle_rad.has_value();
      longest_spoke =
          std::max(longest_spoke, std::hypot(k.back()[plan.row_axis] - k.front()[plan.row_axis],
                                             k.back()[plan.column_axis] - k.front()[plan.column_axis]));
      plan.spoke_angles_rad.push_back(angle_rad.value_or(0));
    }
  }
  plan.readouts = std::move(pieces);
  if (!has_only_spokes) plan.spoke_angles_rad.clear();
  if (plan.field_of_view_m[0] == 0) {
    if (!has_only_spokes) fail("does not state its field of view; add the definition FOV, in metres");
    plan.field_of_view_m.fill(1 / std::sqrt(longest_squared_step));
  }
  // A few spokes may all miss the axes, but only the corners of a square lie far beyond its side.
  const double radius = std::sqrt(squared_radius);
  // Spokes have to lie one cycle apart at the rim. One that reaches it at both ends counts twice.
  const double rim_per_m = std::numbers::pi * radius * (longest_spoke > 1.2 * radius ? 1 : 2);
  plan.filling_readouts =
      (has_only_spokes ? rim_per_m : pitch_per_m) * std::ranges::max(plan.field_of_view_m);
  const double reach = has_only_spokes || radius < 1.1 * side ? radius : side;
  for (const int axis : {0, 1}) plan.matrix[axis] = matrix_for(2 * reach * plan.field_of_view_m[axis]);
}

/// A sequence may move its field of view by the receiver's phase and frequency, which must then stay.
std::optional<double> first_unfollowed_phase_rad(const ScanPlan& plan) {
  const PlayedAdc& first = plan.played(*std::ranges::find_if(plan.readouts, &PlannedReadout::is_imaging));
  const auto steers = [&](const PlannedReadout& readout) {
    const Adc& adc = plan.played(readout).adc();
    return readout.is_imaging() &&
           std::abs(std::remainder(adc.phase_rad - first.adc().phase_rad, 2 * std::numbers::pi)) > 1e-3;
  };
  return std::ranges::any_of(plan.readouts, steers) ? std::nullopt : std::optional(first.signal_phase_rad);
}

}  // namespace

int matrix_for(double width) {
  const double pixels = 2 * std::ceil(width / 2 - 0.05);
  if (!(pixels >= 2 && pixels <= kMaxMatrix)) {
    fail("needs a matrix of {:.0f}, which is not from 2 to {}; check its definition FOV, which is in metres",
         pixels, kMaxMatrix);
  }
  return static_cast<int>(pixels);
}

PlannedReadout ScanPlan::piece_of(const PlannedReadout& whole, std::span<const Vector> k, int first,
                                  int samples) const {
  const auto squared_distance = [&](const Vector& place) {
    return place[row_axis] * place[row_axis] + place[column_axis] * place[column_axis];
  };
  const auto nearest = std::ranges::min_element(k.subspan(first, samples), {}, squared_distance);
  const PlayedAdc& own = played(whole);
  PlannedReadout piece = whole;
  piece.first_sample = first;
  piece.samples = samples;
  piece.centre_distance = std::sqrt(squared_distance(*nearest));
  piece.echo_time_s = own.start_s + own.adc().time_s(static_cast<int>(nearest - k.begin())) -
                      timeline.excitations[own.shot].time_s;
  return piece;
}

ScanPlan::ScanPlan(Sequence whole) : sequence(std::move(whole)) {
  for (int adc = 0; const PlayedAdc& one : timeline.adcs)
    readouts.push_back({.adc = adc++, .samples = one.adc().samples, .flags = flags_of(one)});
  find_plane(*this);
  if (!fit_lattice(*this)) follow_paths(*this);
  if (!is_length(field_of_view_m[0]) || !is_length(field_of_view_m[1]))
    fail("gives a field of view of {:.3g} x {:.3g} m; check its gradients", field_of_view_m[0],
         field_of_view_m[1]);
  count_readouts(*this);
  first_signal_phase_rad = first_unfollowed_phase_rad(*this);
}

}  // namespace tactus::io::pulseq
