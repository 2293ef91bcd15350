#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "io/image_sink.hpp"
#include "kernels/extent.hpp"
#include "sched/time.hpp"

namespace tactus::service {

/// Carries a scan's corrected views to the job that backprojects them, and that job's last word back.
class ViewQueue {
 public:
  struct Batch {
    std::vector<std::vector<float>> views = {};  ///< empty where an image is held
    std::vector<io::SenderCounters> counters = {};
    Extent matrix{};
    sched::Time last_arrival = {};
    std::optional<std::string> scan_error =
        {};  ///< set if no more will come; empty if the scan has ended well
  };

  struct Verdict {
    std::string error = {};  ///< empty if there is a volume
    double ready_ms = 0;
  };

  // The scan's side.

  /// Says, before the first view, that the views are relative to flats and not to the full scale.
  void note_flats() { has_flats_ = true; }
  /// Copies a view, and waits while the job is far behind. Throws the job's error.
  void push(const io::ImageView& view, sched::Time arrival);
  /// Throws the job's error.
  void check() const;
  /// Says that no more views will come. Only the first call counts.
  void close(const std::string& error);
  /// Closes it from any thread, and the scan waits no longer. The job still gets the views so far.
  void abandon(const std::string& error);
  /// Tells what limits the volume, as soon as there is one.
  std::vector<std::string> warnings() const;
  Verdict await_verdict() const;

  // The job's side.

  bool has_flats() const { return has_flats_; }
  /// Gives `batch` all that has come, and uses the memory of its old views again. Waits for a view or the
  /// scan's end, but not beyond `until`. Throws sched::Cancelled.
  void take(Batch& batch, sched::Time until, const std::stop_token& stop);
  void set_warnings(std::vector<std::string> warnings);
  /// Frees the views. Only the first call counts.
  void settle(Verdict verdict);

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::atomic<bool> has_flats_ = false;
  Batch waiting_;
  std::vector<std::vector<float>> spares_;
  std::vector<std::string> warnings_;
  std::optional<Verdict> verdict_;
};

}  // namespace tactus::service
