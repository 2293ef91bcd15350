// How a command runs its job: in its own process or, with --server, on a service. Both take the same request
// through the same code, and get every number exactly, so they give the same bits.
#pragma once

#include <memory>
#include <string>

#include "tools/cli/command.hpp"
#include "tools/cli/interrupt_guard.hpp"
#include "tools/jobs/job_plan.hpp"

namespace tactus::tools {

/// Runs one job. Keep it until the outputs are written, since a service's job is deleted with it.
class JobRunner {
 public:
  virtual ~JobRunner() = default;

  /// Adds a piece to the array that end_array() finishes. A local job takes the piece over without a copy,
  /// so each piece has to be what the job reads at once, such as a view.
  virtual void append(ArrayPiece piece) = 0;
  /// Returns the "array" and "type" by which a request names the pieces so far.
  virtual Json end_array() = 0;
  Json add_array(ArrayPiece whole);

  /// Shows the progress until the job is done, and throws its error. Returns such as "12 ms on the CPU".
  virtual std::string run(Json request) = 0;

  virtual std::string result() = 0;
  virtual std::string picture() = 0;
  virtual std::shared_ptr<const Volume> volume(const std::string& name) = 0;
};

/// What a local job takes of the machine.
struct LocalShare {
  enum class Devices { kAll, kFirst, kFirstGpu };

  Devices devices = Devices::kAll;  ///< of those that --devices names
  double memory = 0.95;
};

/// Throws unless the devices are there, or the service answers and takes the token.
std::unique_ptr<JobRunner> open_job_runner(const Arguments& arguments, const InterruptGuard& interrupts,
                                           const LocalShare& share = {});

}  // namespace tactus::tools
