#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "io/stream/packet.hpp"

namespace tactus::io {

struct RecorderOptions {
  std::filesystem::path file;
  /// These files are first copied beside the recording, under their new names.
  std::vector<std::pair<std::filesystem::path, std::string>> side_files = {};
  std::size_t backlog_bytes = 0;
  /// This is called once, on any thread, if the recording ends before its scan does.
  std::function<void(const std::string& cause)> on_stop = {};
  std::function<ssize_t(int, const void*, std::size_t)> write = ::write;
  std::function<int(int)> sync = ::fsync;
  std::chrono::nanoseconds sync_interval = std::chrono::seconds(1);
};

/// Appends messages to a new file, on a thread of its own, so that no disk can hold up a scan. If the disk is
/// full or too far behind, the file ends behind a whole message. A second thread syncs the file as it grows.
/// It is locked with flock until its end.
class ScanRecorder {
 public:
  explicit ScanRecorder(RecorderOptions options);
  /// Waits until all is on the disk.
  ~ScanRecorder();

  /// Returns at once.
  void append(Packet message);
  /// Returns whether everything so far is in the file within that time.
  bool flush(std::chrono::nanoseconds patience);
  /// Ends the recording. Returns whether the file and its name are on the disk within that time, or have
  /// failed.
  bool finish(std::chrono::nanoseconds patience);

 private:
  void record();
  void write_all(int file);
  void sync_regularly(int file, const std::stop_token& is_written);
  void sync(int file) const;
  void stop_on_failure(const std::function<void()>& work);
  void write(int file, std::string_view message);
  void stop(const std::string& cause, std::unique_lock<std::mutex>& lock);

  const RecorderOptions options_;
  std::atomic<off_t> whole_bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Packet> queue_;
  std::size_t queued_bytes_ = 0;
  bool has_stopped_ = false;
  bool is_ending_ = false;
  bool has_ended_ = false;
  std::jthread writer_;
};

}  // namespace tactus::io
