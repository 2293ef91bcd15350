// The processes that run a stored batch's tasks: here, or wherever Slurm finds room.
#pragma once

#include <memory>

#include "io/system/child_process.hpp"
#include "tools/machine/profile.hpp"

namespace tactus::tools::batch {

/// Destruction ends those that are left.
class Workers {
 public:
  virtual ~Workers() = default;

  /// Keeps them going. Returns what they are doing, or nothing once all have ended.
  virtual std::optional<std::string> tend() = 0;
  /// Tells why a task may have left no result.
  virtual std::string excuse() const = 0;
};

// Both throw an Error unless there is a machine that meets `need`.

std::unique_ptr<Workers> start_locally(const std::filesystem::path& batch_file, int tasks,
                                       const std::optional<Capability>& need, int at_once);
std::unique_ptr<Workers> submit_to_slurm(const std::filesystem::path& batch_file, int tasks,
                                         const std::optional<Capability>& need,
                                         const io::Words& sbatch_options);

}  // namespace tactus::tools::batch
