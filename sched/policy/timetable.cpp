#include "sched/policy/timetable.hpp"

#include <algorithm>

#include "kernels/error.hpp"

namespace tactus::sched {

ScanId Timetable::admit(const ScanDemand& demand) {
  const auto [shortest, longest] = std::minmax({demand.period, demand.deadline, demand.cost});
  if (shortest <= Duration::zero() || longest > std::chrono::hours(24)) {
    throw UsageError(demand.name + " needs a period, a deadline and a cost above 0, and of at most a day");
  }
  check_schedulable(demands(demand), delays_);
  scans_[++admitted_].demand = demand;
  find_slack();
  return admitted_;
}

void Timetable::dismiss(ScanId scan) {
  scans_.erase(scan);
  find_slack();
}

Time Timetable::note_frame(ScanId id, Time release) {
  Scan& scan = scans_.at(id);
  scan.ranked_release =
      scan.last_release ? std::max(release, scan.ranked_release + closest_spacing(scan.demand)) : release;
  scan.last_release = release;
  return scan.ranked_release;
}

double Timetable::load() const {
  double load = 0;
  for (const auto& [id, scan] : scans_) load += load_of(scan.demand);
  return load;
}

bool Timetable::has_room(Time now, Time end, Duration waited, std::optional<ScanId> own) const {
  for (const auto& [id, scan] : scans_) {
    if (id == own) continue;
    const Duration period = scan.demand.period;
    const Time due = scan.last_release.value_or(now - 2 * period) + period;
    if (end > std::max(now, due) + slack_) return false;
    const bool has_paused = now >= due + period;
    if (end > due && !has_paused && waited < period) return false;
  }
  return true;
}

Duration Timetable::longest_gap(std::optional<ScanId> own) const {
  Duration longest = kForever;
  for (const auto& [id, scan] : scans_) {
    if (id != own) longest = std::min(longest, scaled(scan.demand.period, 0.9 * (1 - load())));
  }
  return longest;
}

Duration Timetable::budget(ScanId scan) const {
  const ScanDemand& demand = scans_.at(scan).demand;
  return has_other_than(scan) ? std::max(demand.cost, demand.cost_in_pieces) : demand.cost;
}

bool Timetable::bears_worst_case(ScanId id, double ratio) const {
  const Scan& scan = scans_.at(id);
  // Each scan may have its share of the slack, and then has to show that its frames are usual again.
  const double overrun_ms = ratio * to_ms(scan.demand.cost) - to_ms(budget(id));
  return !scan.has_overrun && overrun_ms <= to_ms(scan.others_slack) / static_cast<double>(scans_.size());
}

void Timetable::find_slack() {
  const std::vector<ScanDemand> all = demands();
  slack_ = check_schedulable(all, delays_);
  for (auto& [id, scan] : scans_) {
    Duration least_deadline = kForever;
    for (const auto& [other_id, other] : scans_) {
      if (other_id != id) least_deadline = std::min(least_deadline, other.demand.deadline);
    }
    scan.others_slack = has_other_than(id) ? check_schedulable(all, delays_, least_deadline) : kForever;
  }
}

std::vector<ScanDemand> Timetable::demands(const std::optional<ScanDemand>& added) const {
  std::vector<ScanDemand> all;
  all.reserve(scans_.size() + 1);
  for (const auto& [id, scan] : scans_) all.push_back(scan.demand);
  if (added) all.push_back(*added);
  if (all.size() > 1) {
    for (ScanDemand& demand : all) demand.cost = std::max(demand.cost, demand.cost_in_pieces);
  }
  return all;
}

}  // namespace tactus::sched
