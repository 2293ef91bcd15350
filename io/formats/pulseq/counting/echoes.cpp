#include "io/formats/pulseq/counting/echoes.hpp"

#include <algorithm>

namespace tactus::io::pulseq {
namespace {

/// An echo is a path that comes again after the same excitation, or one of several gradient echoes that
/// each pass the centre, as spokes do.
void count_echoes_of_shot(const ScanPlan& plan, const Readouts& shot) {
  const auto is_gradient_echo = [&](const PlannedReadout* readout) {
    return readout->centre_distance * plan.field_of_view_m[0] < 1 &&
           (readout == shot.front() || !plan.played(*readout).is_refocused);
  };
  const bool are_all_echoes = !plan.lattice && std::ranges::all_of(shot, is_gradient_echo);
  std::map<int, std::size_t> passes;
  for (PlannedReadout* readout : shot)
    readout->counters.contrast = as_counter(passes[are_all_echoes ? 0 : readout->path]++);
}

/// An echo that has only the central line is no image.
bool last_echo_is_unencoded(const ScanPlan& plan, const Readouts& imaging) {
  const auto echo_of = [](const PlannedReadout* readout) { return readout->counters.contrast; };
  const int last = echo_of(std::ranges::max(imaging, {}, echo_of));
  return plan.lattice && last > 0 && std::ranges::all_of(imaging, [&](const PlannedReadout* readout) {
           return echo_of(readout) < last || is_central_line(readout);
         });
}

}  // namespace

void count_echoes(const ScanPlan& plan, const Readouts& readouts) {
  for (const Readouts& shot : shots_of(plan, readouts)) count_echoes_of_shot(plan, shot);
}

/// They are a navigator at one end of every shot, or else whole shots, as the reference scan of EPI is.
void flag_unencoded_lines(const ScanPlan& plan, Readouts& imaging) {
  if (!last_echo_is_unencoded(plan, imaging)) return;
  const std::vector<Readouts> shots = shots_of(plan, imaging);
  const bool leads = std::ranges::all_of(shots, is_central_line, [](auto& shot) { return shot.front(); });
  const bool trails = std::ranges::all_of(shots, is_central_line, [](auto& shot) { return shot.back(); });
  for (const Readouts& shot : shots) {
    if (leads || trails) {
      (leads ? shot.front() : shot.back())->flags |= mrd::kNavigator;
    } else if (shot.size() > 1 && std::ranges::all_of(shot, is_central_line)) {
      const bool alternates = ((shot[0]->flags ^ shot[1]->flags) & mrd::kReverse) != 0;
      for (PlannedReadout* line : shot) line->flags |= alternates ? mrd::kPhaseCorrection : mrd::kNavigator;
    }
  }
  for (PlannedReadout* readout : imaging) readout->counters.contrast = 0;
  forget_flagged(imaging);
  count_echoes(plan, imaging);
  if (std::ranges::none_of(imaging, is_central_line) || last_echo_is_unencoded(plan, imaging))
    fail("repeats the central line after an excitation, but no other; give its navigators the label NAV");
}

}  // namespace tactus::io::pulseq
