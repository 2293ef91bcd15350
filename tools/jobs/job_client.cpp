#include "tools/jobs/job_client.hpp"

#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/fail.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/jobs/typed_array.hpp"
#include "tools/latency/stopwatch.hpp"
#include "tools/service/jobs/durable_file.hpp"

namespace tactus::tools {
namespace {

/// Returns the voxels at the end of a MetaImage file, or none if it is too short.
template <class Stored>
std::vector<float> voxels_in(std::string_view file, std::size_t count) {
  if (file.size() < count * sizeof(Stored)) return {};
  std::vector<float> values(count);
  const char* next = file.data() + (file.size() - count * sizeof(Stored));
  for (float& value : values) {
    Stored stored{};
    std::memcpy(&stored, std::exchange(next, next + sizeof stored), sizeof stored);
    value = static_cast<float>(stored);
  }
  return values;
}

}  // namespace

using namespace std::chrono_literals;

std::vector<Option> server_options() {
  return {{"server", "URL", "Run it as a background job of that service, such as http://127.0.0.1:8080."},
          {"keep", "", "Leave the job and its result on the service, where the dashboard shows them."},
          client::token_option()};
}

JobClient::JobClient(const Arguments& arguments, const InterruptGuard& interrupts)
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

void JobClient::append(ArrayPiece piece) {
  type_ = type_of(piece);
  const std::span<const std::byte> bytes = bytes_of(piece);
  append_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void JobClient::append_bytes(std::string_view bytes) {
  constexpr std::size_t kUploadBytes = 64 * io::kMebibyte;  // so that a lost connection repeats little
  while (!bytes.empty()) {
    if (unsent_.size() == kUploadBytes) upload();
    const std::string_view part = bytes.substr(0, kUploadBytes - unsent_.size());
    unsent_ += part;
    bytes.remove_prefix(part.size());
  }
}

Json JobClient::end_array() {
  upload();
  return {{"array", std::exchange(ids_, {})}, {"type", std::exchange(type_, "uint8")}};
}

void JobClient::upload() {
  const std::string answer =
      api_.ask("POST", "/arrays", "application/octet-stream", std::exchange(unsent_, {}));
  ids_.push_back(service::parse_object(answer).at("id"));
  array_paths_.push_back("/arrays/" + ids_.back());
}

std::string JobClient::run(Json request) {
  const Stopwatch watch;
  request["key"] = service::random_id();  // so that sending it again after a lost answer makes no second job
  Json job =
      service::parse_object(api_.ask("POST", "/jobs", "application/json", service::format_json(request)));
  job_path_ = "/jobs/" + job.at("id").get<std::string>();
  ProgressBar bar(url());
  for (auto interval = 10ms; job.at("state") == "waiting" || job.at("state") == "running"; interval *= 2) {
    bar.update(job.at("progress"));
    interval = std::min(interval, 100ms);
    api_.pause(interval);
    job = service::parse_object(api_.ask("GET", job_path_));
  }
  if (job.at("state") == "failed") throw Error(job.at("error").get<std::string>());
  if (job.at("state") != "done") io::fail("the job was cancelled at {}; no output was written", url());
  return fmt::format("{:.0f} ms on {}", watch.elapsed_ms(), url());
}

std::shared_ptr<const Volume> JobClient::volume(const std::string& name) {
  const VoxelGrid grid = grid_of_result(result());  // the file's header has rounded it
  const std::string file = download(name == "volume" ? name : "volume?feature=" + name);
  const std::string_view header = std::string_view(file).substr(0, file.find("ElementDataFile"));
  const auto has = [&](const char* type) { return header.find(type) != std::string_view::npos; };
  const auto read = has("MET_UCHAR")    ? voxels_in<std::uint8_t>
                    : has("MET_USHORT") ? voxels_in<std::uint16_t>
                    : has("MET_UINT")   ? voxels_in<std::uint32_t>
                                        : voxels_in<float>;
  auto volume = std::make_shared<const Volume>(Volume{grid, read(file, grid.voxels())});
  if (volume->values.empty())
    io::fail("{} has sent only {} bytes for {} voxels; run the job again", url(), file.size(), grid.voxels());
  return volume;
}

}  // namespace tactus::tools
