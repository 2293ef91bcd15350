#include "tools/service/jobs/stored_job.hpp"

#include <algorithm>
#include <utility>

#include "io/system/input_file.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume/volume_file.hpp"
#include "kernels/runtime/scope_exit.hpp"
#include "tools/service/jobs/durable_file.hpp"
#include "tools/service/jobs/quietly.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecord = "job.json";
constexpr const char* kInputs = "inputs";
constexpr const char* kResult = "result.json";
constexpr const char* kPicture = "picture.png";

bool is_there(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored);
}

void remove_quietly(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

/// Copies no voxel, except that labels become integers.
LongBytes as_metaimage(const tools::OutputVolume& output) {
  const auto voxels = std::make_shared<const io::StoredVoxels>(output.volume->values, output.units);
  const std::string header =
      io::metaimage_header(output.volume->grid, {output.units}, voxels->integer_bits());
  const auto read = [owner = output.volume, header, voxels](std::uint64_t offset_bytes,
                                                            std::span<std::byte> bytes) {
    for (const std::span<const std::byte> part : {std::as_bytes(std::span(header)), voxels->bytes()}) {
      const std::size_t skipped = std::min<std::uint64_t>(offset_bytes, part.size());
      const std::size_t count = std::min(bytes.size(), part.size() - skipped);
      std::copy_n(part.data() + skipped, count, bytes.data());
      offset_bytes -= skipped;
      bytes = bytes.subspan(count);
    }
  };
  return {header.size() + voxels->bytes().size(), read};
}

void write_long(const fs::path& path, const LongBytes& bytes) {
  io::PendingFile file(path);
  bytes.each_piece([&](std::string_view piece) {
    file.append(piece);
    return true;
  });
  commit_durably(file);
}

}  // namespace

StoredJob::StoredJob(fs::path folder, JobRecord record, JobPlan plan, const Files& inputs, Quota& quota,
                     const Log& log)
    : folder_(std::move(folder)),
      id_(folder_.filename()),
      log_(log),
      claim_(quota),
      record_(std::move(record)),
      plan_(std::make_shared<const JobPlan>(std::move(plan))),
      display_(describe_display(kind(), "")) {
  for (const auto& [name, bytes] : inputs) claim_.take(bytes.size());
  claim_.take(plan_->file_bytes);
  const fs::path draft = io::temporary_name_in(folder_.parent_path());
  const ScopeExit tidy([&] { remove_quietly(draft); });
  make_private_folder(draft / kInputs);
  for (const auto& [name, bytes] : inputs) write_durably(draft / kInputs / name, bytes);
  write_durably(draft / kRecord, format_record(record_));
  fs::rename(draft, folder_);
  flush_to_disk(folder_.parent_path());
}

StoredJob::StoredJob(fs::path folder, const std::function<JobPlan(const StoredJob&)>& replan, Quota& quota,
                     const Log& log)
    : folder_(std::move(folder)),
      id_(folder_.filename()),
      log_(log),
      claim_(quota),
      has_stored_result_(is_there(folder_ / kResult)),
      display_(describe_display(kind(), "")) {
  constexpr int kMostCrashes = 3;
  measure();
  try {
    record_ = parse_record(read_whole(folder_ / kRecord));
    display_ = describe_display(kind(), has_stored_result_ ? result() : "");
    remove_leftovers(folder_);
    if (record_.has_ended()) return;
    if (record_.state == JobState::kRunning && ++record_.crashes >= kMostCrashes) {
      end(JobState::kFailed,
          fmt::format("the service died {} times while this job ran, so it is not tried again",
                      record_.crashes));
      return;
    }
    record_.state = JobState::kWaiting;
    record_.progress = 0;
    record_.started.clear();
    plan_ = std::make_shared<const JobPlan>(replan(*this));
    measure(plan_->file_bytes);
  } catch (const std::exception& error) {
    record_.state = JobState::kFailed;
    record_.error =
        fmt::format("the stored job cannot be read ({}); delete it, and submit it again", error.what());
    log_.warning("job_unreadable", {{"job", id_}});
  }
}

JobRecord StoredJob::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

std::string StoredJob::describe() const {
  const std::lock_guard lock(mutex_);
  return describe_job(id_, record_, holds_result(), display_);
}

std::shared_ptr<const JobPlan> StoredJob::plan() const {
  const std::lock_guard lock(mutex_);
  return plan_;
}

std::string StoredJob::read_input(const std::string& name) const {
  return read_whole(folder_ / kInputs / name);
}

std::string StoredJob::study_header() const {
  Fields request(read_input(kRequest));
  return request.has("header") ? request.text("header", io::kMaxHeaderBytes) : "";
}

bool StoredJob::has_result() const {
  const std::lock_guard lock(mutex_);
  return holds_result();
}

bool StoredJob::holds_result() const { return output_ ? !output_->json.empty() : has_stored_result_; }

void StoredJob::require_result() const {
  if (!holds_result())
    refuse(Status::kConflict, "the job has no result; its state is {}", name_of(record_.state));
}

std::string StoredJob::result() const {
  {
    const std::lock_guard lock(mutex_);
    require_result();
    if (output_) return output_->json;
  }
  return read_whole(folder_ / kResult);
}

std::string StoredJob::picture() const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const JobOutput> output = output_;
  const JobState state = record_.state;
  lock.unlock();
  if (output && output->draw) return quietly(output->draw);
  if (output || !is_there(folder_ / kPicture))
    refuse(Status::kConflict, "the job has no picture; its state is {}", name_of(state));
  return read_whole(folder_ / kPicture);
}

LongBytes StoredJob::file(const std::string& name) const {
  {
    const std::lock_guard lock(mutex_);
    require_result();
    if (output_ && output_->files.contains(name)) return output_->files.at(name);
  }
  if (!is_there(folder_ / name))
    refuse(Status::kConflict, "the job has no {}; its kind and its options decide what it gives", name);
  const auto file = std::make_shared<const io::InputFile>(folder_ / name);
  return {file->size_bytes(), [file](std::uint64_t offset_bytes, std::span<std::byte> bytes) {
            file->read(offset_bytes, bytes);
          }};
}

bool StoredJob::begin() {
  const std::lock_guard disk(disk_mutex_);
  {
    const std::lock_guard lock(mutex_);
    if (record_.has_ended()) return false;
    record_.state = JobState::kRunning;
    record_.started = utc_now();
  }
  save_record();  // a service that finds it running knows of a crash
  return true;
}

void StoredJob::note_progress(double share, std::optional<int> device) {
  const std::lock_guard lock(mutex_);
  if (record_.has_ended()) return;
  record_.progress = std::clamp(share, record_.progress, 1.0);
  record_.device = device;
}

void StoredJob::reserve_storage(std::uint64_t bytes) {
  const std::lock_guard disk(disk_mutex_);
  if (!record().has_ended()) claim_.take(bytes);
}

void StoredJob::publish(JobOutput output) {
  for (const auto& [name, volume] : std::exchange(output.volumes, {}))
    output.files[name + ".mha"] = as_metaimage(volume);
  std::string display = describe_display(kind(), output.json);
  auto latest = std::make_shared<const JobOutput>(std::move(output));
  const std::lock_guard lock(mutex_);
  if (record_.has_ended()) return;  // what a client reads after its cancel is final
  record_.frame = latest->frame;
  output_.swap(latest);
  display_.swap(display);
}

void StoredJob::store_output(bool is_final) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const JobOutput> output = output_;
  lock.unlock();
  if (!output) return;
  const std::string picture = is_final && output->draw ? quietly(output->draw) : "";

  const std::lock_guard disk(disk_mutex_);
  if (is_removed_) return;
  const ScopeExit let_go([&] {
    const std::lock_guard also_on_failure(mutex_);
    if (is_final) output_.reset();
  });
  if (!picture.empty()) write_durably(folder_ / kPicture, picture);
  for (const auto& [name, bytes] : output->files) write_long(folder_ / name, bytes);
  if (!output->json.empty())
    write_durably(folder_ / kResult, output->json);  // last: it vouches for the others
  if (output->frame) save_record();
  measure();
  const std::lock_guard stored(mutex_);
  has_stored_result_ = !output->json.empty();
}

void StoredJob::end(JobState state, const std::string& error) {
  const std::lock_guard disk(disk_mutex_);
  JobRecord ended = record();
  if (ended.has_ended()) return;
  ended.state = state;
  ended.error = error;
  if (ended.has_ended()) ended.ended = utc_now();
  if (state == JobState::kDone) ended.progress = 1;
  try {
    write_durably(folder_ / kRecord, format_record(ended));
    if (ended.has_ended()) remove_quietly(folder_ / kInputs);
    measure();
  } catch (const std::exception& failure) {  // it ends all the same, and runs again after a restart
    log_.error("job_not_saved", {{"job", id_}, {"error", failure.what()}});
  }
  log_.info(ended.has_ended() ? "job_ended" : "job_postponed",
            {{"job", id_}, {"kind", ended.kind}, {"state", name_of(state)}});
  {
    const std::lock_guard lock(mutex_);
    ended.frame = record_.frame;
    record_ = ended;
    if (ended.has_ended()) plan_.reset();
  }
  stop_.request_stop();
}

void StoredJob::remove() {
  const std::lock_guard disk(disk_mutex_);
  if (is_removed_) return;
  const fs::path doomed = io::temporary_name_in(folder_.parent_path());
  std::error_code error;
  fs::rename(folder_, doomed, error);
  if (error && error != std::errc::no_such_file_or_directory)
    refuse(Status::kFailed, "the job's folder cannot be removed ({})", error.message());
  is_removed_ = true;
  remove_quietly(doomed);
  claim_.set(0);
}

void StoredJob::save_record() { write_durably(folder_ / kRecord, format_record(record())); }

void StoredJob::measure(std::uint64_t reserved_bytes) {
  std::uint64_t bytes = reserved_bytes;
  std::error_code error;
  for (const fs::path& folder : {folder_, folder_ / kInputs}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const std::uint64_t size_bytes = entry.file_size(error);
      if (!error) bytes += size_bytes;
    }
  }
  claim_.set(bytes);
}

}  // namespace tactus::service
