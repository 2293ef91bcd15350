#include "io/formats/pulseq/counting/sets.hpp"

#include <algorithm>

#include "io/formats/pulseq/counting/flow_encodings.hpp"

namespace tactus::io::pulseq {
namespace {

const PulseHashes& pulses_of(const ScanPlan& plan, const PlannedReadout* readout) {
  return plan.timeline.excitations[plan.played(*readout).shot].pulses;
}

/// Two half pulses under opposite gradients excite one slice, so their signals have to be added.
bool is_other_half(const ScanPlan& plan, const PlannedReadout* readout, const PlannedReadout* first) {
  return plan.slice_gradient(*readout) * plan.slice_gradient(*first) < 0;
}

/// Returns how often each of several shots comes in a row, or else 1.
std::size_t repeats_of(const std::vector<Readouts>& shots) {
  const auto path_of = [&](std::size_t shot) { return shots[shot].front()->path; };
  std::size_t repeats = 1;
  while (repeats < shots.size() && path_of(repeats) == path_of(0)) ++repeats;
  if (repeats == shots.size() || shots.size() % repeats != 0) return 1;
  for (std::size_t shot = 0; shot < shots.size(); ++shot) {
    if (path_of(shot) != path_of(shot - shot % repeats)) return 1;
  }
  return repeats;
}

/// Returns the pulses of each repeat, as far as they are the same for all paths. Others, such as an inversion
/// before each segment, tell no sets. The first shot may follow dummy scans, so it is not asked.
std::vector<PulseHashes> steady_pulses(const ScanPlan& plan, const std::vector<Readouts>& shots,
                                       std::size_t repeats) {
  std::vector<PulseHashes> steady(repeats);
  const std::size_t first = shots.size() > 2 * repeats ? 1 : 0;
  for (std::size_t aspect = 0; aspect < PulseHashes().size(); ++aspect) {
    const auto hash_of = [&](std::size_t shot) { return pulses_of(plan, shots[shot].front())[aspect]; };
    std::size_t shot = first + repeats;
    while (shot < shots.size() && hash_of(shot) == hash_of(shot - repeats)) ++shot;
    for (std::size_t repeat = 0; shot == shots.size() && repeat < repeats; ++repeat)
      steady[repeat][aspect] = hash_of(repeats + repeat);
  }
  return steady;
}

void count_repeated_shots(const ScanPlan& plan, const std::vector<Readouts>& shots) {
  const std::size_t repeats = repeats_of(shots);
  if (repeats == 1) return;
  struct Set {
    std::size_t number = 0;
    std::size_t averages = 0;
  };
  std::map<std::pair<std::uint64_t, PulseHashes>, Set> sets;
  const std::vector<PulseHashes> pulses = steady_pulses(plan, shots, repeats);
  std::vector<Set*> first_halves;
  for (std::size_t repeat = 0, other_halves = 0; repeat < repeats; ++repeat) {
    const PlannedReadout* own = shots[repeat].front();
    const bool is_first_half = !is_other_half(plan, own, shots[0].front());
    if (is_first_half) {
      const std::pair kind(plan.played(*own).preparation, pulses[repeat]);
      first_halves.push_back(&sets.try_emplace(kind, Set{sets.size()}).first->second);
    }
    Set& set = is_first_half ? *first_halves.back() : *first_halves[other_halves++ % first_halves.size()];
    for (std::size_t shot = repeat; shot < shots.size(); shot += repeats) {
      for (PlannedReadout* readout : shots[shot]) {
        readout->counters.set = as_counter(set.number);
        if (!plan.is_labelled[kAvg]) readout->counters.average = as_counter(set.averages);
      }
    }
    ++set.averages;
  }
}

/// Returns the number of each readout's kind of pulses, or nothing unless the kinds have equal shares. A
/// pulse that only renews a saturation now and then has a smaller one.
std::vector<std::size_t> pulse_kinds_of(const ScanPlan& plan, const Readouts& series, std::size_t aspect) {
  constexpr std::size_t kFewestShots = 4;
  std::map<std::uint64_t, std::size_t> numbers;
  std::vector<std::size_t> shares;
  std::vector<std::size_t> kinds(series.size());
  for (std::size_t i = 1; i < series.size() && shares.size() <= kMostSets; ++i) {
    kinds[i] = numbers.try_emplace(pulses_of(plan, series[i])[aspect], numbers.size()).first->second;
    shares.resize(numbers.size());
    ++shares[kinds[i]];
  }
  if (shares.empty() || shares.size() > kMostSets) return {};
  // The first shot may follow dummy scans, which make its pulses unique.
  const auto own = numbers.find(pulses_of(plan, series[0])[aspect]);
  kinds[0] = own != numbers.end() ? own->second : std::ranges::min_element(shares) - shares.begin();
  ++shares[kinds[0]];
  const auto [least, most] = std::ranges::minmax(shares);
  return least >= kFewestShots && most - least <= 1 ? kinds : std::vector<std::size_t>();
}

/// Divides the sets further, by a kind for each readout. Kinds that a label keeps apart stay as they are.
void divide_sets(const Readouts& series, const std::vector<std::size_t>& kinds) {
  const auto second = std::ranges::find_if(kinds, [&](std::size_t kind) { return kind != kinds[0]; });
  if (second == kinds.end()) return;
  const mrd::EncodingCounters& other = series[second - kinds.begin()]->counters;
  if (other.phase != series[0]->counters.phase || other.repetition != series[0]->counters.repetition) return;
  std::map<std::pair<int, std::size_t>, std::size_t> sets;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const std::pair<int, std::size_t> key(series[i]->counters.set, kinds[i]);
    series[i]->counters.set = as_counter(sets.try_emplace(key, sets.size()).first->second);
  }
}

}  // namespace

void count_sets(const ScanPlan& plan, const Readouts& readouts) {
  for (const auto& [key, frame] : frames_of(readouts)) {
    std::map<int, Readouts> averages;
    for (PlannedReadout* readout : frame) averages[readout->counters.average].push_back(readout);
    for (const auto& [number, average] : averages) count_repeated_shots(plan, shots_of(plan, average));
  }
}

void count_turning_sets(const ScanPlan& plan, const Readouts& imaging) {
  if (plan.angles_rad().empty()) return;
  std::map<std::pair<int, int>, Readouts> all_series;
  for (PlannedReadout* readout : imaging) {
    if (readout->counters.set > 0 || is_other_half(plan, readout, imaging.front())) return;
    all_series[{readout->counters.slice, readout->counters.contrast}].push_back(readout);
  }
  for (const auto& [key, series] : all_series) {
    if (has_trains(plan, series)) continue;
    divide_sets(series, flow_encodings_of(plan, series));
    for (std::size_t aspect = 0; aspect < PulseHashes().size(); ++aspect)
      divide_sets(series, pulse_kinds_of(plan, series, aspect));
  }
}

}  // namespace tactus::io::pulseq
