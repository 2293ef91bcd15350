// Slurm, through its own commands, which find the controller as they always do. Failures are Errors.
#pragma once

#include <string>
#include <vector>

#include "io/system/child_process.hpp"
#include "kernels/error.hpp"

namespace tactus::tools::slurm {

/// Slurm's commands are installed, but know of no cluster.
class Unconfigured : public Error {
 public:
  using Error::Error;
};

struct Node {
  std::string name;
  long weight;  ///< the lightest that fits gets a job
  io::Words features;
  std::string reason;  ///< why it is drained or down; empty if it is neither
};

struct Job {
  std::string id;
  bool is_running;
  std::string reason;  ///< why it waits
};

/// Lists all nodes, or the one that is named.
std::vector<Node> nodes(const std::string& name = {});
/// The `changes` are those of scontrol, such as State=DRAIN.
void update_node(const std::string& name, const io::Words& changes);

/// Lists the unfinished jobs that an option of squeue selects, with each part of an array as one.
std::vector<Job> jobs(const std::string& selection);
/// Returns the job's id. `words` are those of sbatch.
std::string submit(const io::Words& words);
void requeue(const std::string& job);
void cancel(const std::string& job);

}  // namespace tactus::tools::slurm
