#pragma once

#include "sched/refusal.hpp"
#include "sched/time.hpp"

namespace tactus::sched {

/// Returns the device, of at least one, on which a graph raises the mean response time least. A device
/// refuses by throwing; if all do, the last one's Refusal is passed on.
template <class AddedResponseTime>
int place(int devices, const AddedResponseTime& added_response_time) {
  int best = -1;
  Duration least = Duration::max();
  for (int device = 0; device < devices; ++device) {
    try {
      if (const Duration added = added_response_time(device); added < least) {
        least = added;
        best = device;
      }
    } catch (const Refusal&) {
      if (best < 0 && device + 1 == devices) throw;
    }
  }
  return best;
}

}  // namespace tactus::sched
