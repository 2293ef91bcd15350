// Gives each readout its counters: from the labels, or else from the sequence's events.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <ranges>

#include "io/formats/pulseq/counting/echoes.hpp"
#include "io/formats/pulseq/counting/frame_doubts.hpp"
#include "io/formats/pulseq/counting/frames.hpp"
#include "io/formats/pulseq/counting/sets.hpp"

namespace tactus::io::pulseq {
namespace {

using Counters = mrd::EncodingCounters;

struct LabelledCounter {
  Label label;
  std::uint16_t Counters::*counter;
};
constexpr std::array<LabelledCounter, 7> kLabelledCounters{{{kSlc, &Counters::slice},
                                                            {kSeg, &Counters::segment},
                                                            {kRep, &Counters::repetition},
                                                            {kAvg, &Counters::average},
                                                            {kSet, &Counters::set},
                                                            {kEco, &Counters::contrast},
                                                            {kPhs, &Counters::phase}}};

/// A label counts only if it changes among the image's readouts.
void take_labels(ScanPlan& plan, const Readouts& imaging) {
  for (const auto& [label, counter] : kLabelledCounters) {
    const auto value_of = [&, own = label](const PlannedReadout* one) {
      return plan.played(*one).labels[own];
    };
    const auto [least, most] = std::ranges::minmax(imaging | std::views::transform(value_of));
    plan.is_labelled[label] = least != most;
    for (PlannedReadout& readout : plan.readouts)
      readout.counters.*counter = as_counter(std::clamp(value_of(&readout), least, most) - least);
  }
}

void count_slices(ScanPlan& plan) {
  constexpr double kGridM = 1e-4;
  const auto place_of = [](const PlannedReadout& readout) {
    return std::round(readout.slice_offset_m / kGridM);
  };
  std::map<double, std::uint16_t> slices;
  for (PlannedReadout& readout : plan.readouts) {
    const int shot = plan.played(readout).shot;
    if (shot < 0) continue;
    const Excitation& excitation = plan.timeline.excitations[shot];
    const double offset_m = excitation.pulse->frequency_hz / plan.slice_gradient(readout);
    readout.slice_offset_m = std::abs(offset_m) < 1 ? offset_m : 0;
    if (readout.is_imaging()) slices[place_of(readout)];
  }
  if (plan.is_labelled[kSlc]) return;
  for (std::size_t number = 0; auto& [place, slice] : slices) slice = as_counter(number++);
  for (PlannedReadout& readout : plan.readouts) {
    if (const auto found = slices.find(place_of(readout)); found != slices.end()) {
      readout.counters.slice = found->second;
    } else if ((readout.flags & mrd::kPhaseCorrection) != 0) {
      readout.flags ^= mrd::kPhaseCorrection | mrd::kNavigator;
    }
  }
}

/// Each train of several readouts is a segment.
void finish_frame(const ScanPlan& plan, const Readouts& frame) {
  frame.back()->flags |= mrd::kLastInSlice;
  if (plan.is_labelled[kSeg] || plan.is_labelled[kPhs]) return;
  const std::vector<Readouts> shots = shots_of(plan, frame);
  for (std::size_t segment = 0; shots.size() < frame.size() && segment < shots.size(); ++segment) {
    for (PlannedReadout* readout : shots[segment]) readout->counters.segment = as_counter(segment);
  }
}

/// Reference lines and phase correction readouts belong to the frame of their slice that goes on after
/// them, or else to its last.
void serve_next_frames(ScanPlan& plan, const Readouts& imaging) {
  std::map<int, Counters> next;
  for (const PlannedReadout* readout : imaging) next[readout->counters.slice] = readout->counters;
  for (PlannedReadout& readout : std::views::reverse(plan.readouts)) {
    Counters& own = readout.counters;
    if ((readout.flags & (mrd::kCalibration | mrd::kPhaseCorrection)) == 0) {
      if (readout.is_imaging()) next[own.slice] = own;
      continue;
    }
    if (!plan.is_labelled[kRep]) own.repetition = next[own.slice].repetition;
    if (!plan.is_labelled[kSeg]) own.segment = next[own.slice].segment;
  }
}

}  // namespace

void count_readouts(ScanPlan& plan) {
  Readouts imaging;
  for (PlannedReadout& readout : plan.readouts) {
    if (readout.is_imaging()) imaging.push_back(&readout);
  }
  take_labels(plan, imaging);
  count_slices(plan);
  // Reference lines may repeat those of the image, so their echoes and sets are counted apart.
  const auto is_reference = [](const PlannedReadout* one) { return (one->flags & mrd::kCalibration) != 0; };
  Readouts references;
  std::ranges::copy_if(imaging, std::back_inserter(references), is_reference);
  std::erase_if(imaging, is_reference);
  if (imaging.empty()) fail("has only reference lines, so it makes no image");
  if (!plan.is_labelled[kEco]) {
    count_echoes(plan, references);
    count_echoes(plan, imaging);
    flag_unencoded_lines(plan, imaging);
  }
  for (const auto& [key, frame] : frames_of(imaging)) flag_dummy_shots(shots_of(plan, frame));
  forget_flagged(imaging);
  if (!plan.is_labelled[kSet]) {
    count_sets(plan, references);
    count_sets(plan, imaging);
    count_turning_sets(plan, imaging);
  }
  turn_inner_repetitions_into_phases(plan, imaging);
  if (!plan.is_labelled[kRep]) {
    for (const auto& [key, series] : frames_of(imaging)) count_frames(plan, series);
  }
  for (const auto& [key, frame] : frames_of(imaging)) {
    doubt_frame(plan, frame, !references.empty());
    finish_frame(plan, frame);
  }
  serve_next_frames(plan, imaging);
  for (const PlannedReadout* readout : imaging) {
    for (const auto& [label, counter] : kLabelledCounters)
      plan.last.*counter = std::max(plan.last.*counter, readout->counters.*counter);
  }
}

}  // namespace tactus::io::pulseq
