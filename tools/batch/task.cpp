#include "tools/batch/task.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>

#include "io/fail.hpp"
#include "io/system/input_file.hpp"
#include "io/text/text.hpp"
#include "tools/batch/input_state.hpp"
#include "tools/batch/result_folder.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/latency/stopwatch.hpp"
#include "tools/outputs/access_limit.hpp"
#include "tools/outputs/hidden_folder.hpp"
#include "tools/service/jobs/durable_file.hpp"

namespace tactus::tools::batch {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

constexpr int kRecordVersion = 1;
constexpr const char* kRecordName = "task.json";
constexpr const char* kLogName = "task.log";

std::string printed(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json request_of(const Batch& batch, const Task& task) {
  return Json::parse(printed({{"input", task.input.string()},
                              {"command", batch.command},
                              {"working_folder", batch.working_folder.string()}}));
}

std::string last_line(const fs::path& log) {
  constexpr std::uint64_t kMostBytes = 2000;
  const io::InputFile file(log);
  const std::string end =
      file.read_text(file.size_bytes() - std::min(file.size_bytes(), kMostBytes), kMostBytes);
  const std::vector<std::string_view> lines = io::split(end, "\n");
  return lines.empty() ? "" : std::string(lines.back());
}

/// Returns the exit status, or nothing if it was interrupted.
std::optional<int> run_command(const Batch& batch, const Task& task, const fs::path& results,
                               const AccessLimit& limit, const InterruptGuard& interrupts) {
  const io::Descriptor log(
      open((results / kLogName).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!log.is_open()) io::fail_to_write(results / kLogName, io::describe_errno(errno));
  limit.apply(results / kLogName);
  io::Words words = batch.command_for(task, results);
  words.insert(words.begin(), io::own_program());
  io::ChildProcess command(words, log.get(), log.get(), batch.working_folder);
  while (!command.status()) {
    if (interrupts.comes_within(20ms)) return std::nullopt;
  }
  // Slurm signals a job's processes one by one, and a command that it has ended has not failed.
  if (command.wait() != 0 && interrupts.comes_within(200ms)) return std::nullopt;
  return command.wait();
}

void rename_in_log(const fs::path& results, const fs::path& name) {
  std::string log = service::read_whole(results / kLogName);
  for (std::size_t at = 0; (at = log.find(results.native(), at)) != std::string::npos;
       at += name.native().size())
    log.replace(at, results.native().size(), name.native());
  io::write_whole(results / kLogName, log);
}

/// Returns null if the folder has none.
Json read_record(const fs::path& folder) {
  try {
    return Json::parse(service::read_whole(folder / kRecordName));
  } catch (const std::exception&) {
    return {};
  }
}

TaskEnd end_in(const Json& record) {
  return {record.at("status"), record.at("node"), record.at("seconds"), record.at("message")};
}

[[noreturn]] void fail_as_occupied(const fs::path& folder) {
  io::fail_in(folder,
              "holds something else than this input's results; move it, or choose another output folder");
}

/// Returns null if there is no such folder. Another input's results are never replaced, though it has the
/// same name.
Json own_record(const Batch& batch, const Task& task) {
  const fs::path folder = batch.output / task.name;
  if (std::error_code ignored; !fs::exists(folder, ignored)) return {};
  Json record = read_record(folder);
  const Json::json_pointer input("/request/input");
  if (!record.contains(input) || record.at(input) != request_of(batch, task).at("input"))
    fail_as_occupied(folder);
  return record;
}

/// Returns the entries of an older folder of results that go into the new one. An older output is given up
/// only if the same kind of command has made it, and the new one does not read it.
std::vector<fs::path> kept_entries(const fs::path& folder, const Json& older, const Json& newer,
                                   const std::set<fs::path>& read) {
  std::vector<fs::path> kept;
  if (older.is_null()) return kept;
  const auto lists = [](const Json& record, const fs::path& entry) {
    const std::set<std::string> outputs = record.value("outputs", std::set<std::string>());
    return outputs.contains(Json::parse(printed(entry.filename().string())).get<std::string>());
  };
  const auto is_read = [&](const fs::path& entry) {
    return std::ranges::any_of(read, [whole = fs::weakly_canonical(entry)](const fs::path& file) {
      return !fs::weakly_canonical(file).lexically_relative(whole).native().starts_with("..");
    });
  };
  const Json::json_pointer kind("/request/command/0");
  const bool is_same_kind = older.value(kind, "") == newer.value(kind, "");
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (entry.filename() == kRecordName || entry.filename() == kLogName) continue;
    // Without a list, only the new result tells which entries are outputs.
    const bool is_output = lists(older.contains("outputs") ? older : newer, entry);
    const bool is_outdated = is_output && (lists(newer, entry) || (is_same_kind && !is_read(entry)));
    if (!is_outdated) kept.push_back(entry);
  }
  return kept;
}

/// Returns the `data` and the protocol's files by their absolute paths.
InputFiles files_read(const Batch& batch, const Arguments& arguments, const std::vector<fs::path>& data) {
  InputFiles files;
  for (const std::vector<fs::path>& some : {data, protocol_files(arguments)}) {
    for (const fs::path& file : some) files.insert(batch.working_folder / file);
  }
  return files;
}

/// Keeps the regular files that are no results, since those may lie in a folder that is an input.
InputFiles without_results(const Batch& batch, const Arguments& arguments, InputFiles files) {
  const auto is_result = [&](const fs::path& file) {
    std::error_code ignored;
    const fs::path within = fs::weakly_canonical(file, ignored).lexically_relative(batch.output);
    if (within.empty() || *within.begin() == "..") return false;
    return within == kSummaryName || *within.begin() == kFailedName ||
           fs::exists(batch.output / *within.begin() / kRecordName, ignored);
  };
  const bool has_inputs_among_results = std::ranges::any_of(data_names(arguments), is_result);
  std::erase_if(files, [&](const fs::path& file) {
    std::error_code ignored;
    return !fs::is_regular_file(file, ignored) || (!has_inputs_among_results && is_result(file));
  });
  return files;
}

}  // namespace

bool run_task(const Batch& batch, const Task& task, const fs::path& scratch,
              const InterruptGuard& interrupts) {
  const HiddenFolder attempt(scratch, batch.output, ACCESSPERMS);
  const fs::path& results = attempt.path();
  const Arguments arguments = batch.arguments_for(task);
  // The task's own limit would take the hidden folders above its outputs for their protection.
  const auto limit_by = [&](const std::vector<fs::path>& inputs) {
    return AccessLimit(inputs).within(batch.output.parent_path());
  };
  AccessLimit limit = limit_by(with_parts(data_names(arguments)));
  limit.apply(results);
  const std::int64_t began_ns = modified_ns(results);
  const Stopwatch watch;
  const std::optional<int> ended = run_command(batch, task, results, limit, interrupts);
  if (!ended) return false;
  const double seconds = std::round(watch.elapsed_ms()) / 1000;
  const int status = *ended;
  const fs::path name = (status == 0 ? batch.output : batch.output / kFailedName) / task.name;
  rename_in_log(results, name);
  const char* node = std::getenv("SLURMD_NODENAME");
  const std::string message = status == 0    ? ""
                              : status > 128 ? fmt::format("it was ended by signal {}", status - 128)
                                             : last_line(results / kLogName);
  Json record{{"version", kRecordVersion},
              {"request", request_of(batch, task)},
              {"status", status},
              {"message", message},
              {"node", node != nullptr ? node : io::host_name()},
              {"seconds", seconds},
              {"run", batch.id}};
  std::vector<fs::path> kept;
  // Only inputs that the command could read are opened here, so that a damaged one ends no worker.
  if (status == 0) {
    const std::vector<fs::path> data = data_files(arguments, SideFileSearch::kToTheEnd);
    limit = limit_by(data);
    const InputFiles read = files_read(batch, arguments, data);
    record["inputs"] = describe_inputs(without_results(batch, arguments, read), began_ns);
    for (const fs::directory_entry& entry : fs::directory_iterator(results))
      record["outputs"].push_back(entry.path().filename().string());
    kept = kept_entries(name, own_record(batch, task), Json::parse(printed(record)), read);
  }
  io::write_whole(results / kRecordName, printed(record));
  publish_folder(results, name, limit, kept);
  return true;
}

std::optional<TaskEnd> find_current_result(const Batch& batch, const Task& task) {
  const Json record = own_record(batch, task);
  if (record.is_null()) return std::nullopt;
  const Json request = request_of(batch, task);
  const Arguments arguments = batch.arguments_for(task);
  const auto files = [&](SideFileSearch search) {
    return without_results(batch, arguments, files_read(batch, arguments, data_files(arguments, search)));
  };
  try {
    if (record.at("request").at("command") != request.at("command")) return std::nullopt;
    if (record.contains("inputs")) {
      // The record lists what an unchanged recording names in mid-scan, so that need not be read again.
      const auto listed = [&] { return files(SideFileSearch::kBeforeData); };
      return are_unchanged(record.at("inputs"), listed) ? std::optional(end_in(record)) : std::nullopt;
    }
    // Without the inputs' states, only the times tell.
    const std::int64_t recorded_ns = modified_ns(batch.output / task.name / kRecordName);
    const auto is_older = [&](const fs::path& file) { return changed_ns(file) <= recorded_ns; };
    const bool is_current = record.at("request") == request && is_older(task.input) &&
                            std::ranges::all_of(files(SideFileSearch::kToTheEnd), is_older);
    return is_current ? std::optional(end_in(record)) : std::nullopt;
  } catch (const Json::exception&) {
    fail_as_occupied(batch.output / task.name);
  }
}

std::optional<TaskEnd> find_end(const Batch& batch, const Task& task) {
  for (const fs::path& folder : {batch.output, batch.output / kFailedName}) {
    if (std::error_code ignored; !fs::exists(folder / task.name, ignored)) continue;
    const Json record = read_record(folder / task.name);
    if (record.contains("run") && record.at("run") == batch.id) return end_in(record);
  }
  return std::nullopt;
}

void forget_failure(const Batch& batch, const Task& task) {
  const fs::path folder = batch.output / kFailedName / task.name;
  if (std::error_code ignored; !fs::exists(folder, ignored)) return;
  if (!read_record(folder).contains("request")) fail_as_occupied(folder);
  fs::remove_all(folder);
  std::error_code has_others;
  fs::remove(folder.parent_path(), has_others);
}

}  // namespace tactus::tools::batch
