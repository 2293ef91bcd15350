// tactus batch: one command for each of many files, through Slurm or here.
#include "tools/batch/batch.hpp"

#include <map>
#include <set>

#include "io/fail.hpp"
#include "io/text/text.hpp"
#include "protocols/model/settings.hpp"
#include "tools/batch/result_folder.hpp"
#include "tools/batch/task.hpp"
#include "tools/batch/workers.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/machine/slurm.hpp"
#include "tools/outputs/access_limit.hpp"
#include "tools/outputs/hidden_folder.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;
using batch::Batch;
using batch::Task;
using batch::TaskEnd;

std::optional<Capability> requirements(const Arguments& arguments) {
  if (!arguments.has("gpu-model") && !arguments.has("gpu-memory") && !arguments.has("score"))
    return std::nullopt;
  return Capability{model_word(arguments.text("gpu-model")),
                    arguments.whole_number("gpu-memory", 0, 1, 1 << 20),
                    arguments.whole_number("score", 0, 1, 1 << 30)};
}

std::unique_ptr<batch::Workers> start_workers(const Arguments& arguments, const fs::path& file, int tasks) {
  const std::optional<Capability> need = requirements(arguments);
  try {
    if (!arguments.has("local") && io::is_installed("sbatch"))
      return batch::submit_to_slurm(file, tasks, need, arguments.all("sbatch"));
  } catch (const slurm::Unconfigured&) {
    fmt::print(stderr, "note: Slurm is installed but not configured, so the batch runs on this machine\n");
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    io::fail("{}. With --local, the batch runs on this machine", error.what());
  }
  return batch::start_locally(file, tasks, need, arguments.whole_number("jobs", 1, 1, 256));
}

/// Says each task's end, and whatever holds the others up.
void follow(const Batch& batch, batch::Workers& workers, const InterruptGuard& interrupts) {
  std::vector<Task> open = batch.tasks;
  std::optional<ProgressBar> bar;
  const auto say = [&](const std::string& line) {
    bar.reset();
    fmt::print(stderr, "{}\n", io::printable(line));
  };
  int ended = 0;
  const auto has_ended = [&](const Task& task) {
    const std::optional<TaskEnd> end = find_end(batch, task);
    if (!end) return false;
    say(fmt::format("{} of {}: {} {} on {} after {:.1f} s{}", ++ended, batch.tasks.size(), task.name,
                    end->status == 0 ? "is done" : "has failed", end->node, end->seconds,
                    end->status == 0 ? "" : ": " + end->message));
    return true;
  };
  for (std::optional<std::string> doing = ""; doing;) {
    const std::optional<std::string> before = std::exchange(doing, workers.tend());
    if (doing && !doing->empty() && doing != before) say(*doing);
    std::erase_if(open, has_ended);
    if (!bar) bar.emplace(fmt::format("{} left", open.size()));
    bar->update(1 - 1.0 * open.size() / batch.tasks.size());
    // The more there are, the longer it takes to look for them.
    if (doing && interrupts.comes_within(std::chrono::milliseconds(50 + open.size())))
      throw Error("interrupted; the results so far are kept, and the same command goes on from there");
  }
}

/// Returns the workers' excuse.
std::string run_tasks(const Batch& batch, const Arguments& arguments, const InterruptGuard& interrupts) {
  const HiddenFolder scratch(batch.output, batch.output);
  const fs::path file = scratch.path() / "batch";
  write_batch(file, batch);
  const auto workers = start_workers(arguments, file, static_cast<int>(batch.tasks.size()));
  follow(batch, *workers, interrupts);
  return workers->excuse();
}

/// Limits the access to what all tasks share, since that tells their inputs' names.
AccessLimit common_limit(const Batch& batch) {
  std::set<fs::path> names;
  for (const Task& task : batch.tasks) {
    for (const fs::path& name : data_names(batch.arguments_for(task))) names.insert(name);
  }
  return AccessLimit(with_parts({names.begin(), names.end()})).within(batch.output.parent_path());
}

using Ends = std::map<std::string, TaskEnd>;

/// Returns how many are not done.
int write_summary(const Batch& batch, const Ends& done_before, const std::string& excuse,
                  const AccessLimit& limit) {
  std::string table = "name,input,state,node,seconds,message\r\n";
  int failed = 0;
  for (const Task& task : batch.tasks) {
    std::optional<TaskEnd> end =
        done_before.contains(task.name) ? done_before.at(task.name) : find_end(batch, task);
    // The workers of an earlier run may have done it meanwhile.
    if (!end) end = find_current_result(batch, task);
    if (!end) fmt::print(stderr, "{}\n", io::printable(task.name + " has not run: " + excuse));
    const bool is_done = end && end->status == 0;
    if (is_done) forget_failure(batch, task);
    failed += is_done ? 0 : 1;
    table += fmt::format("{},{},{},{},{},{}\r\n", io::csv_cell(task.name), io::csv_cell(task.input),
                         is_done ? "done" : "failed", io::csv_cell(end ? end->node : ""),
                         end ? fmt::to_string(end->seconds) : "", io::csv_cell(end ? end->message : excuse));
  }
  batch::publish_file(batch.output / batch::kSummaryName, table, limit);
  return failed;
}

int work(const Arguments& arguments, const InterruptGuard& interrupts) {
  const protocols::Setting share{"work", {}, {}, protocols::Numbers{0, 1e9, true, 2}, {}};
  const std::vector<double> numbers = protocols::parse_numbers(arguments.text("work"));
  if (!share.allows(arguments.text("work")) || numbers[1] < 1 || arguments.operands.size() != 1)
    throw UsageError("--work is for the workers that batch starts itself");
  const fs::path file = fs::absolute(arguments.operands.front());
  const Batch batch = batch::read_batch(file);
  fs::current_path(batch.working_folder);
  for (auto index = static_cast<std::size_t>(numbers[0]); index < batch.tasks.size(); index += numbers[1]) {
    const Task& task = batch.tasks[index];
    if (!find_end(batch, task) && !run_task(batch, task, file.parent_path(), interrupts)) return 1;
  }
  return 0;
}

int run_batch(const Arguments& arguments) {
  const InterruptGuard interrupts;
  if (arguments.has("work")) return work(arguments, interrupts);
  if (!arguments.has("output")) throw UsageError("batch needs -o FOLDER; see `tactus batch --help`");
  const auto command = arguments.operands.end() - arguments.operands_after_dashes;
  const Batch all = batch::make_batch({command, arguments.operands.end()},
                                      {arguments.operands.begin(), command}, arguments.text("output"));
  Batch open = all;
  Ends done;
  std::erase_if(open.tasks, [&](const Task& task) {
    interrupts.check();
    const std::optional<TaskEnd> end = find_current_result(all, task);
    if (end) done.emplace(task.name, *end);
    return end.has_value();
  });
  for (const Task& task : open.tasks) forget_failure(all, task);
  if (!done.empty()) fmt::print(stderr, "{} of {} are done already\n", done.size(), all.tasks.size());

  const AccessLimit limit = common_limit(all);
  batch::make_folders(all.output, limit);
  const int failed =
      write_summary(all, done, open.tasks.empty() ? "" : run_tasks(open, arguments, interrupts), limit);
  const fs::path summary = all.output / batch::kSummaryName;
  if (failed > 0) io::fail("{} of {} have failed; see {}", failed, all.tasks.size(), summary.string());
  fmt::print(stderr, "All {} are done; see {}\n", all.tasks.size(), io::printable(summary.string()));
  return 0;
}

std::string explain_placeholders(const Arguments& /*arguments*/) {
  return "\nIn the command, {} is the input, and {stem} is that without its extension.\n"
         "{out} is its folder of results, and {name} is the name of that folder:\n"
         "  tactus batch scans/*.h5 -o movies -- replay {} -o {out}/{name}.gif\n";
}

}  // namespace

Command batch_command() {
  return {"batch",
          "INPUT... -o FOLDER [OPTION]... -- COMMAND [WORD]...",
          "Run a command on each of many files, through Slurm if that is installed.",
          {{"output,o", "FOLDER", "Gets a folder of results for each input, and summary.csv."},
           {"gpu-memory", "GIB", "The least that a node's GPU has to have."},
           {"gpu-model", "NAME", "Words that its name has to hold, such as H100."},
           {"score", "N", "The least score of `tactus agent --install`."},
           {"sbatch", "OPTION", "Passed on, as in --sbatch=--partition=night. May be repeated.", true},
           {"local", "", "Run on this machine, though Slurm is installed."},
           {"jobs", "N", "How many run at once on this machine. Default: 1."},
           {"work", "PART,PARTS", "For the workers that this command starts."}},
          run_batch,
          explain_placeholders};
}

}  // namespace tactus::tools
