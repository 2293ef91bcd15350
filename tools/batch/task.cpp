#include "tools/batch/task.hpp"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/input_file.hpp"
#include "io/text.hpp"
#include "tools/hidden_folder.hpp"
#include "tools/service/jobs/durable_file.hpp"
#include "tools/stopwatch.hpp"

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

/// What makes a result the one that is asked for.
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

/// Empty if it was interrupted.
std::optional<int> run_command(const Batch& batch, const Task& task, const fs::path& results,
                               const InterruptGuard& interrupts) {
  const io::Descriptor log(
      open((results / kLogName).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!log.is_open()) io::fail_to_write(results / kLogName, io::describe_errno(errno));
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

void publish(const fs::path& results, const fs::path& name) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(results))
    service::flush_to_disk(entry.path());
  service::flush_to_disk(results);
  std::error_code error;
  fs::create_directories(name.parent_path(), error);
  fs::rename(results, name, error);
  if (error && !fs::exists(name / kRecordName)) io::fail_to_write(name, error.message());
  service::flush_to_disk(name.parent_path());
}

std::optional<TaskEnd> read_end(const fs::path& folder, const Json& request) {
  if (std::error_code ignored; !fs::exists(folder, ignored)) return std::nullopt;
  try {
    const Json record = Json::parse(service::read_whole(folder / kRecordName));
    if (request.is_null() || record.at("request") == request)
      return TaskEnd{record.at("status"), record.at("node"), record.at("seconds"), record.at("message")};
  } catch (const std::exception&) {
    // Told below.
  }
  io::fail_in(folder,
              "holds something else than this command's results; move it, or choose another output folder");
}

}  // namespace

bool run_task(const Batch& batch, const Task& task, const fs::path& scratch,
              const InterruptGuard& interrupts) {
  const HiddenFolder attempt(scratch, batch.output);
  const fs::path& results = attempt.path();
  const Stopwatch watch;
  const std::optional<int> ended = run_command(batch, task, results, interrupts);
  if (!ended) return false;
  const int status = *ended;
  const fs::path name = (status == 0 ? batch.output : batch.output / kFailedName) / task.name;
  rename_in_log(results, name);
  const char* node = std::getenv("SLURMD_NODENAME");
  const std::string message = status == 0    ? ""
                              : status > 128 ? fmt::format("it was ended by signal {}", status - 128)
                                             : last_line(results / kLogName);
  io::write_whole(results / kRecordName, printed({{"version", kRecordVersion},
                                                  {"request", request_of(batch, task)},
                                                  {"status", status},
                                                  {"message", message},
                                                  {"node", node != nullptr ? node : io::host_name()},
                                                  {"seconds", std::round(watch.elapsed_ms()) / 1000}}));
  publish(results, name);
  return true;
}

std::optional<TaskEnd> find_end(const Batch& batch, const Task& task) {
  if (auto done = read_end(batch.output / task.name, request_of(batch, task))) return done;
  return read_end(batch.output / kFailedName / task.name, {});
}

void forget_failure(const Batch& batch, const Task& task) {
  const fs::path folder = batch.output / kFailedName / task.name;
  if (!read_end(folder, {})) return;
  fs::remove_all(folder);
  std::error_code has_others;
  fs::remove(folder.parent_path(), has_others);
}

}  // namespace tactus::tools::batch
