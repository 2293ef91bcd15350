#pragma once

#include <omp.h>

namespace tactus::cpu {

/// Ends the calling thread's OpenMP team at the end of the scope. While a second team exists, even an idle
/// one, the team of the frames sleeps between kernels instead of spinning.
class TemporaryTeam {
 public:
  TemporaryTeam() = default;
  TemporaryTeam(const TemporaryTeam&) = delete;
  TemporaryTeam& operator=(const TemporaryTeam&) = delete;
  ~TemporaryTeam() { omp_pause_resource(omp_pause_soft, omp_get_initial_device()); }
};

}  // namespace tactus::cpu
