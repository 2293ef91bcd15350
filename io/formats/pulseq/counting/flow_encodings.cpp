#include "io/formats/pulseq/counting/flow_encodings.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <ranges>

namespace tactus::io::pulseq {
namespace {

constexpr double kToleranceSPerM = 0.005;  // That is a VENC of 100 m/s.

/// The first moment of the gradients before a spoke or spiral, in seconds per metre.
struct Moment {
  std::complex<double> direction;  ///< the readout's, of length 1
  std::complex<double> in_plane;
  double through_plane = 0;
};

/// What the moments of one set have in common: a part that turns with the readout, and one that does not.
struct FlowEncoding {
  FlowEncoding(const Moment& first, const Moment& other) : through_plane(first.through_plane) {
    if (const auto turn = other.direction - first.direction; std::abs(turn) > 1e-3)
      turning = (other.in_plane - first.in_plane) / turn;
    fixed = first.in_plane - turning * first.direction;
  }

  double distance(const Moment& moment) const {
    return std::max(std::abs(moment.in_plane - fixed - turning * moment.direction),
                    std::abs(moment.through_plane - through_plane));
  }
  bool explains(const Moment& moment) const { return distance(moment) < kToleranceSPerM; }

  std::complex<double> turning;
  std::complex<double> fixed;
  double through_plane;
};

/// Returns the sets of the shortest cycle of encodings that gives all moments, or nothing if none does.
std::vector<std::size_t> cycle_of_sets(const std::vector<Moment>& moments) {
  constexpr std::size_t kLongestCycle = 256;
  for (std::size_t period = 1; period <= kLongestCycle && 2 * period <= moments.size(); ++period) {
    std::vector<FlowEncoding> encodings;
    std::vector<std::size_t> sets;
    for (std::size_t i = 0; i < period && encodings.size() <= kMostSets; ++i) {
      const auto fits = [&](const FlowEncoding& one) {
        return one.explains(moments[i]) && one.explains(moments[i + period]);
      };
      sets.push_back(std::ranges::find_if(encodings, fits) - encodings.begin());
      if (sets.back() == encodings.size()) encodings.emplace_back(moments[i], moments[i + period]);
    }
    // Two readouts fit any encoding, so each needs more.
    bool holds = encodings.size() <= kMostSets && moments.size() >= 4 * encodings.size();
    for (std::size_t i = 0; holds && i < moments.size(); ++i)
      holds = encodings[sets[i % period]].explains(moments[i]);
    for (std::size_t set = 1; holds && set < encodings.size(); ++set)
      holds = std::ranges::count(sets, set) == std::ranges::count(sets, 0U);
    if (!holds) continue;
    for (std::size_t i = period; i < moments.size(); ++i) sets.push_back(sets[i - period]);
    return sets;
  }
  return {};
}

/// Returns the encoding of the first moment that explains the most of the others.
FlowEncoding commonest_encoding(const std::vector<Moment>& moments) {
  constexpr std::size_t kMostPartners = 64;
  FlowEncoding best(moments.front(), moments.front());
  std::ptrdiff_t most = 0;
  for (const Moment& partner : moments | std::views::take(kMostPartners)) {
    const FlowEncoding encoding(moments.front(), partner);
    const auto count =
        std::ranges::count_if(moments, [&](const Moment& one) { return encoding.explains(one); });
    if (count <= most) continue;
    most = count;
    best = encoding;
  }
  return best;
}

/// Returns the sets of encodings in any order. Without a cycle to confirm them, they have to lie well apart,
/// since moments that merely vary with the angle would fit several close ones.
std::vector<std::size_t> clusters_of_sets(const std::vector<Moment>& moments) {
  std::vector<FlowEncoding> encodings;
  for (std::vector<Moment> left = moments; !left.empty();) {
    if (encodings.size() == kMostSets) return {};
    const FlowEncoding& own = encodings.emplace_back(commonest_encoding(left));
    const std::size_t count = std::erase_if(left, [&](const Moment& one) { return own.explains(one); });
    if (count < std::max<std::size_t>(4, moments.size() / (2 * kMostSets))) return {};
  }
  std::vector<std::size_t> sets;
  for (const Moment& moment : moments) {
    const auto is_near = [&](const FlowEncoding& one) { return one.distance(moment) < 10 * kToleranceSPerM; };
    if (std::ranges::count_if(encodings, is_near) > 1) return {};
    sets.push_back(std::ranges::find_if(encodings, is_near) - encodings.begin());
  }
  return sets;
}

std::vector<std::size_t> sets_of(const std::vector<Moment>& moments) {
  std::vector<std::size_t> sets = cycle_of_sets(moments);
  return sets.empty() ? clusters_of_sets(moments) : sets;
}

}  // namespace

std::vector<std::size_t> flow_encodings_of(const ScanPlan& plan, const Readouts& series) {
  std::vector<Moment> moments;
  for (const PlannedReadout* readout : series) {
    const Vector& own = plan.played(*readout).moment_s_per_m;
    moments.push_back({std::polar(1.0, plan.angles_rad()[readout->path]),
                       {own[plan.row_axis], own[plan.column_axis]},
                       own[plan.slice_axis]});
  }
  if (std::vector<std::size_t> sets = sets_of(moments); !sets.empty()) return sets;
  // Prephasers that are designed for each angle follow no rule.
  for (Moment& moment : moments) moment.in_plane = 0;
  return sets_of(moments);
}

}  // namespace tactus::io::pulseq
