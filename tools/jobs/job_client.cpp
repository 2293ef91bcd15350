#include "tools/jobs/job_client.hpp"

#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/service/http/json_input.hpp"
#include "tools/service/jobs/durable_file.hpp"

namespace tactus::service {

using namespace std::chrono_literals;

std::vector<tools::Option> server_options() {
  return {{"server", "URL", "Run it as a background job of that service, such as http://127.0.0.1:8080."},
          {"keep", "", "Leave the job and its result on the service, where the dashboard shows them."},
          client::token_option()};
}

JobClient::JobClient(const tools::Arguments& arguments, const tools::InterruptGuard& interrupts)
    : api_(arguments.text("server"), arguments, interrupts), keeps_job_(arguments.has("keep")) {
  if (!api_.ask("GET", "/jobs").starts_with('['))
    io::fail("{} does not answer as Tactus does; correct --server", url());
  if (arguments.has("devices"))
    fmt::print(stderr, "note: --devices is ignored, since the service uses its own\n");
}

JobClient::~JobClient() {
  try {
    if (!job_path_.empty() &&
        !(api_.tell("POST", job_path_ + "/cancel") && (keeps_job_ || api_.tell("DELETE", job_path_)))) {
      fmt::print(stderr, "note: the job stays at {}/api/v1{}\n", url(), job_path_);
      return;
    }
    for (const std::string& path : array_paths_) api_.tell("DELETE", path);
  } catch (const std::exception&) {
    // The command's own outcome matters more, and arrays expire.
  }
}

std::string JobClient::upload(std::span<const std::byte> bytes) {
  const std::string_view body(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::string id = parse_object(api_.ask("POST", "/arrays", "application/octet-stream", body)).at("id");
  array_paths_.push_back("/arrays/" + id);
  return id;
}

void JobClient::run(Json request) {
  request["key"] = random_id();  // so that sending it again, after a lost answer, makes no second job
  Json job = parse_object(api_.ask("POST", "/jobs", "application/json", format_json(request)));
  job_path_ = "/jobs/" + job.at("id").get<std::string>();
  tools::ProgressBar bar(url());
  for (auto interval = 10ms; job.at("state") == "waiting" || job.at("state") == "running"; interval *= 2) {
    bar.update(job.at("progress"));
    interval = std::min(interval, 100ms);
    api_.pause(interval);
    job = parse_object(api_.ask("GET", job_path_));
  }
  if (job.at("state") == "failed") throw Error(job.at("error").get<std::string>());
  if (job.at("state") != "done") io::fail("the job was cancelled at {}; no output was written", url());
}

std::string JobClient::result() { return api_.ask("GET", job_path_ + "/result"); }

std::string JobClient::images() { return api_.ask("GET", job_path_ + "/images"); }

std::string JobClient::picture() { return api_.ask("GET", job_path_ + "/picture"); }

std::string JobClient::volume(const std::string& feature) {
  return api_.ask("GET", job_path_ + "/volume" + (feature.empty() ? "" : "?feature=" + feature));
}

}  // namespace tactus::service
