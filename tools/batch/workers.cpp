#include "tools/batch/workers.hpp"

#include <unistd.h>

#include <algorithm>
#include <list>
#include <set>
#include <thread>

#include "io/fail.hpp"
#include "io/system/input_file.hpp"
#include "io/system/pending_file.hpp"
#include "io/text/text.hpp"
#include "tools/batch/batch.hpp"
#include "tools/latency/stopwatch.hpp"
#include "tools/machine/slurm.hpp"
#include "tools/service/jobs/durable_file.hpp"

namespace tactus::tools::batch {
namespace {

namespace fs = std::filesystem;

class LocalWorkers final : public Workers {
 public:
  LocalWorkers(fs::path batch_file, int tasks, int at_once)
      : batch_file_(std::move(batch_file)), tasks_(tasks), at_once_(at_once) {}

  std::optional<std::string> tend() override {
    running_.remove_if([](io::ChildProcess& worker) { return worker.status().has_value(); });
    for (; started_ < tasks_ && std::ssize(running_) < at_once_; ++started_) {
      running_.emplace_back(io::Words{io::own_program(), "batch", "--work",
                                      fmt::format("{},{}", started_, tasks_), batch_file_},
                            STDERR_FILENO, STDERR_FILENO);
    }
    return running_.empty() ? std::nullopt : std::optional<std::string>("");
  }

  std::string excuse() const override { return "its worker has ended early"; }

 private:
  fs::path batch_file_;
  int tasks_;
  int at_once_;
  int started_ = 0;
  std::list<io::ChildProcess> running_;
};

class SlurmWorkers final : public Workers {
 public:
  SlurmWorkers(const fs::path& batch_file, int tasks, io::Words options)
      : log_(batch_file.parent_path() / "workers.log"), name_("tactus-" + service::random_id()) {
    // Slurm's usual limit is 1001. Beyond that, a part takes several tasks.
    const int parts = std::min(tasks, 1000);
    // Paths come as arguments: the script's text and Slurm's patterns for file names would read more into
    // them.
    const fs::path script = batch_file.parent_path() / "worker.sh";
    io::write_whole(script,
                    "#!/bin/sh\nexec \"$1\" batch --work \"$SLURM_ARRAY_TASK_ID,$2\" \"$3\" >>\"$4\" 2>&1\n");
    options.insert(options.begin(), {"--exclusive", "--requeue", "--output=/dev/null", "--chdir=/"});
    options.insert(options.end(), {"--job-name=" + name_, fmt::format("--array=0-{}", parts - 1), script,
                                   io::own_program(), std::to_string(parts), batch_file, log_});
    job_ = slurm::submit(options);
    fmt::print(stderr, "Slurm has it as job {}\n", job_);
  }

  ~SlurmWorkers() override {
    constexpr double kPatienceMs = 10'000;
    try {
      if (doing_) slurm::cancel(job_);
      // They have to be out of their folder before that is removed.
      for (const Stopwatch watch; doing_ && watch.elapsed_ms() < kPatienceMs;
           std::this_thread::sleep_for(std::chrono::milliseconds(200)))
        ask();
    } catch (const Error& error) {
      fmt::print(stderr, "note: job {} may still run: {}\n", job_, error.what());
    }
  }

  std::optional<std::string> tend() override {
    constexpr double kAskingIntervalMs = 1000;
    if (since_asked_.elapsed_ms() < kAskingIntervalMs) return doing_;
    try {
      ask();
    } catch (const Error& error) {  // jobs outlast their controller's restart
      doing_ = fmt::format("still waiting: {}", error.what());
    }
    since_asked_ = {};
    return doing_;
  }

  std::string excuse() const override {
    std::error_code ignored;
    const std::string said = fs::exists(log_, ignored) ? io::InputFile(log_).read_text(0, 500) : "";
    return fmt::format(
        "job {} has left no result: it was cancelled or ran out of time, or its node lacks {} or the "
        "files{}{}",
        job_, io::own_program().string(), said.empty() ? "" : ". The workers said: ", io::trimmed(said));
  }

 private:
  void ask() {
    const std::vector<slurm::Job> jobs = slurm::jobs("--name=" + name_);
    const bool all_wait = std::ranges::none_of(jobs, &slurm::Job::is_running);
    doing_.reset();
    if (!jobs.empty())
      doing_ = all_wait && jobs.front().reason != "None" ? "Slurm waits: " + jobs.front().reason : "";
  }

  fs::path log_;
  std::string name_;
  std::string job_;
  std::optional<std::string> doing_ = "";
  Stopwatch since_asked_;
};

/// Asks for any of the features that meet the need.
std::string constraint_for(const Capability& need) {
  std::set<std::string> offered;
  std::set<std::string> fitting;
  for (const slurm::Node& node : slurm::nodes()) {
    for (const std::string& feature : node.features) {
      const std::optional<Capability> capability = Capability::of_feature(feature);
      if (capability) offered.insert(feature);
      if (capability && capability->meets(need)) fitting.insert(feature);
    }
  }
  if (offered.empty())
    throw Error("no node says what it offers; run `tactus agent` on them, or leave out the requirements");
  if (fitting.empty())
    io::fail("no node meets the requirements; the nodes offer {}", fmt::join(offered, ", "));
  return fmt::to_string(fmt::join(fitting, "|"));
}

}  // namespace

std::unique_ptr<Workers> start_locally(const fs::path& batch_file, int tasks,
                                       const std::optional<Capability>& need, int at_once) {
  if (need) {
    if (const Capability here = measure_capability(); !here.meets(*need))
      io::fail("this machine does not meet the requirements; it offers {}", here.feature());
  }
  return std::make_unique<LocalWorkers>(batch_file, tasks, at_once);
}

std::unique_ptr<Workers> submit_to_slurm(const fs::path& batch_file, int tasks,
                                         const std::optional<Capability>& need,
                                         const io::Words& sbatch_options) {
  io::Words options = sbatch_options;
  if (!take_option(options, "array", 'a').empty())
    throw UsageError("a batch makes its own array; leave out --sbatch=--array");
  if (need) {
    // Of several constraints, Slurm heeds only the last.
    const io::Words given = take_option(options, "constraint", 'C');
    const char* inherited = std::getenv("SBATCH_CONSTRAINT");
    const std::string users = !given.empty() ? given.back() : inherited != nullptr ? inherited : "";
    const std::string ours = constraint_for(*need);
    options.push_back("--constraint=" + (users.empty() ? ours : fmt::format("({})&({})", users, ours)));
  }
  return std::make_unique<SlurmWorkers>(batch_file, tasks, options);
}

}  // namespace tactus::tools::batch
