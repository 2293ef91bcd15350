#pragma once

#include <omp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <future>

namespace tactus::service {

/// Does host work that cannot give way at the scheduler's gate, such as reading and drawing, on one core and
/// at a low priority. It has a thread of its own, since a thread cannot take a higher priority again.
template <class Work>
auto quietly(const Work& work) {
  const auto in_background = [&] {
    constexpr int kNiceness = 10;
    setpriority(PRIO_PROCESS, gettid(), kNiceness);
    omp_set_num_threads(1);
    return work();
  };
  return std::async(std::launch::async, in_background).get();
}

}  // namespace tactus::service
