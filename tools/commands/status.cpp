// tactus status: the dashboard's figures in a terminal.
#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/text/text.hpp"
#include "tools/client/api_client.hpp"
#include "tools/latency/verdict.hpp"

namespace tactus::tools {
namespace {

using Json = nlohmann::ordered_json;

/// Control characters are spelled out, so that a name cannot steer the terminal.
std::string in_quotes(const Json& text) { return fmt::format("{:?}", text.get<std::string>()); }

std::string plain(const Json& text) { return io::printable(text.get<std::string>()); }

std::string ms(const Json& number) { return number.is_null() ? "-" : ms_text(number); }
std::int64_t count(const Json& object, const char* name) { return object.at(name); }
double mebibytes(const Json& bytes) { return bytes.get<double>() / (1 << 20); }

std::string describe_device(const Json& device) {
  const Json& memory = device.at("memory_bytes");
  const std::string title = fmt::format("Device {}, {}", count(device, "index"), plain(device.at("name")));
  if (device.at("healthy") != true) return fmt::format("{}: FAILED: {}\n", title, plain(device.at("error")));
  return fmt::format(
      "{}\n  load: frames {:.1f}%, jobs {:.1f}%; memory in MiB: scans {:.0f}, jobs {:.0f}, of {:.0f}\n",
      title, 100 * device.at("load").at("frames").get<double>(),
      100 * device.at("load").at("jobs").get<double>(), mebibytes(memory.at("scans")),
      mebibytes(memory.at("jobs")), mebibytes(memory.at("capacity")));
}

std::string describe_scan(const Json& scan) {
  const Json& timing = scan.at("timing");
  const Json& frames = scan.at("frames");
  const Json& causes = scan.at("dropped_by_cause");
  std::string text =
      fmt::format("\nScan {} {}, {}, {}: {}\n", count(scan, "id"), in_quotes(scan.at("name")),
                  plain(scan.at("protocol")), plain(scan.at("state")), plain(timing.at("summary")));
  for (const Json& cause : {scan.at("error"), timing.at("reason")}) {
    if (!cause.is_null()) text += fmt::format("  {}\n", plain(cause));
  }
  text += fmt::format(
      "  frames: {:.1f} a second; {} on time, {} late, {} dropped ({} overdue, {} queue full, {} scan "
      "ended); "
      "{} cut, {} unsent\n",
      timing.at("frames_per_second").get<double>(), count(frames, "on_time"), count(frames, "late"),
      count(frames, "dropped"), count(causes, "overdue"), count(causes, "queue_full"),
      count(causes, "scan_ended"), count(frames, "cut"), count(frames, "unsent"));
  const Json& latency = scan.at("latency_ms");
  if (latency.is_null()) return text;
  text += fmt::format("  latency in ms: median {}, 99% {}, 99.9% {}, maximum {} (frame {}); deadline {}\n",
                      ms(latency.at("median")), ms(latency.at("p99")), ms(latency.at("p999")),
                      ms(latency.at("max")), count(timing, "worst_frame"), ms(scan.at("deadline_ms")));
  if (const Json lookahead = scan.value("lookahead", Json()); !lookahead.is_null()) {
    text += fmt::format("  with lookahead_frames={}, images also waited in ms: mean {}, maximum {}\n",
                        count(lookahead, "frames"), ms(lookahead.at("mean_ms")), ms(lookahead.at("max_ms")));
  }
  text += fmt::format("  {:>9}{:>9}{:>9}\n", "now", "mean", "maximum");
  for (const Json& part : timing.at("parts")) {
    text += fmt::format("  {:>9}{:>9}{:>9}  {}\n", ms(part.at("recent_ms")), ms(part.at("mean_ms")),
                        ms(part.at("max_ms")), plain(part.at("name")));
  }
  return text;
}

std::string describe_job(const Json& job) {
  std::string text =
      fmt::format("Job {}, {}: {}", plain(job.at("id")),
                  job.at("kind").is_null() ? "unreadable" : plain(job.at("kind")), plain(job.at("state")));
  if (job.at("state") == "running") text += fmt::format(", {:.0f}%", 100 * job.at("progress").get<double>());
  if (!job.at("error").is_null()) text += ": " + plain(job.at("error"));
  return text + "\n";
}

std::string describe_destination(const Json& destination) {
  const Json& counts = destination.at("deliveries");
  return fmt::format("Destination {}: {} waiting, {} held, {} refused, {} failed{}\n",
                     plain(destination.at("name")), count(counts, "waiting"), count(counts, "held"),
                     count(counts, "refused"), count(counts, "failed"),
                     destination.at("error").is_null() ? "" : "; " + plain(destination.at("error")));
}

std::string describe_service(const Json& overview, const std::string& url) {
  std::string text = fmt::format("Tactus {} at {}, since {}\n", plain(overview.at("version")), url,
                                 plain(overview.at("started")));
  for (const Json& alarm : overview.at("alarms"))
    text += fmt::format("ALARM at {}: {}\n", plain(alarm.at("time")), plain(alarm.at("text")));
  for (const Json& device : overview.at("devices")) text += describe_device(device);
  for (const Json& scan : overview.at("scans")) text += describe_scan(scan);
  if (overview.at("scans").empty()) {
    text += fmt::format("\nNo scan is running; {} ended. Send one with `tactus send FILE --to {}`.\n",
                        count(overview, "ended_scans"), plain(overview.at("inputs").at("ingest")));
  }
  if (!overview.at("jobs").empty()) text += "\n";
  for (const Json& job : overview.at("jobs")) text += describe_job(job);
  for (const Json& destination : overview.value("destinations", Json::array()))
    text += describe_destination(destination);
  return text;
}

int show_status(const Arguments& arguments) {
  if (!arguments.operands.empty()) throw UsageError("status takes only options; see `tactus status --help`");
  const InterruptGuard interrupts;
  client::ApiClient api(arguments.text("server", client::kUsualServer), arguments, interrupts);
  const bool clears = arguments.has("watch") && !arguments.has("json") && isatty(STDOUT_FILENO) != 0;
  for (;; api.pause(std::chrono::seconds(1))) {
    try {
      Json overview = Json::parse(api.ask("GET", "/overview"));
      if (arguments.has("all")) overview["scans"] = Json::parse(api.ask("GET", "/scans"));
      fmt::print("{}{}", clears ? "\033[H\033[2J" : "",
                 arguments.has("json") ? overview.dump() + "\n" : describe_service(overview, api.url()));
    } catch (const Json::exception&) {
      io::fail("{} does not answer as Tactus does; correct --server", api.url());
    }
    // main reports a failed output.
    if (!arguments.has("watch") || std::fflush(stdout) != 0) return 0;
  }
}

}  // namespace

Command status_command() {
  return {"status",
          "[OPTION]...",
          "Print how a running service's scans, devices and jobs are doing.",
          {{"server", "URL", "Default: http://127.0.0.1:8080."},
           {"all", "", "List the scans that have ended too."},
           {"watch", "", "Print anew each second, until Ctrl-C."},
           {"json", "", "Print the API's overview, as one line."},
           client::token_option()},
          show_status};
}

}  // namespace tactus::tools
