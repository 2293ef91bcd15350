#include "io/stream/scan_recorder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/system/descriptor.hpp"

namespace tactus::io {

ScanRecorder::ScanRecorder(RecorderOptions options) : options_(std::move(options)) {
  writer_ = std::jthread([this] {
    stop_on_failure([this] { record(); });
    const std::lock_guard lock(mutex_);
    queue_.clear();
    has_ended_ = true;
    changed_.notify_all();
  });
}

ScanRecorder::~ScanRecorder() {
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  changed_.notify_all();
}

void ScanRecorder::append(Packet message) {
  std::unique_lock lock(mutex_);
  if (has_stopped_) return;
  queued_bytes_ += message.footprint_bytes();
  if (!queue_.empty() && queued_bytes_ > options_.backlog_bytes)
    return stop(fmt::format("the disk has fallen {} MiB behind", options_.backlog_bytes / kMebibyte), lock);
  queue_.push_back(std::move(message));
  changed_.notify_all();
}

bool ScanRecorder::flush(std::chrono::nanoseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [this] { return queue_.empty(); });
}

bool ScanRecorder::finish(std::chrono::nanoseconds patience) {
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  changed_.notify_all();
  return changed_.wait_for(lock, patience, [this] { return has_ended_; });
}

void ScanRecorder::stop_on_failure(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& failure) {
    std::unique_lock lock(mutex_);
    stop(failure.what(), lock);
  }
}

void ScanRecorder::stop(const std::string& cause, std::unique_lock<std::mutex>& lock) {
  if (!std::exchange(has_stopped_, true)) options_.on_stop(cause);
  lock.unlock();
  changed_.notify_all();
}

void ScanRecorder::record() {
  const Descriptor file(
      open(options_.file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0640));
  if (!file.is_open()) fail("the file cannot be made ({})", describe_errno(errno));
  flock(file.get(), LOCK_EX);  // Where there are no locks, retention gets none either.
  for (const auto& [source, name] : options_.side_files) {
    const std::filesystem::path copy = options_.file.parent_path() / name;
    std::filesystem::copy_file(source, copy);
    std::filesystem::permissions(copy, std::filesystem::status(options_.file).permissions());
  }
  const std::jthread syncer([&](const std::stop_token& is_written) {
    stop_on_failure([&] { sync_regularly(file.get(), is_written); });
  });
  // The failure is told at once, and not only after the last sync.
  stop_on_failure([&] { write_all(file.get()); });
}

void ScanRecorder::write_all(int file) {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return is_ending_ || !queue_.empty(); });
    if (queue_.empty()) break;
    const Packet message = queue_.front();
    lock.unlock();
    write(file, message.bytes);
    lock.lock();
    queue_.pop_front();
    queued_bytes_ -= message.footprint_bytes();
    if (queue_.empty()) changed_.notify_all();
  }
}

void ScanRecorder::sync_regularly(int file, const std::stop_token& is_written) {
  const std::filesystem::path folder = std::filesystem::absolute(options_.file).parent_path();
  for (const auto& [source, name] : options_.side_files)
    sync(Descriptor(open((folder / name).c_str(), O_RDONLY | O_CLOEXEC)).get());
  // A folder that may be written but not read cannot be synced, and is still good for recordings.
  if (const Descriptor names(open(folder.c_str(), O_RDONLY | O_CLOEXEC)); names.is_open()) sync(names.get());

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleep;
  off_t synced_bytes = 0;
  for (bool is_last = false; !is_last;) {
    is_last =
        sleep.wait_for(lock, is_written, options_.sync_interval, [&] { return is_written.stop_requested(); });
    if (const off_t bytes = whole_bytes_; std::exchange(synced_bytes, bytes) != bytes || is_last) sync(file);
  }
}

void ScanRecorder::sync(int file) const {
  // EINVAL says that the file system has nothing to sync there, as some have not for folders.
  if (options_.sync(file) != 0 && errno != EINVAL)
    fail("the file may not have reached the disk ({})", describe_errno(errno));
}

void ScanRecorder::write(int file, std::string_view message) {
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t written = options_.write(file, rest.data(), rest.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      const std::string cause = describe_errno(errno);
      const bool is_whole = ftruncate(file, whole_bytes_) == 0;
      fail("the file cannot be written ({}){}", cause, is_whole ? "" : ", and its last message is cut short");
    }
    rest.remove_prefix(written);
  }
  whole_bytes_ += std::ssize(message);
}

}  // namespace tactus::io
