// Work that a stage keeps going beside a scan's frames, such as the tracking of a pose.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "io/scan.hpp"
#include "kernels/stream.hpp"

namespace tactus::sched {
class Scheduler;
}

namespace tactus::protocols {

/// It belongs to the scan, so the stages of all its series share it.
class BackgroundWork {
 public:
  virtual ~BackgroundWork() = default;

  /// Returns one for a rehearsal, which shares what was loaded and none of the state.
  virtual std::shared_ptr<BackgroundWork> stand_in() const = 0;
  /// From here on, the work is a job on that device. Unless the scan `is_live`, each frame waits for it, so
  /// that the images do not depend on timing.
  virtual void schedule(sched::Scheduler& scheduler, int device, bool is_live) = 0;
  /// It is called before each image is loaded, outside of any task. Without a scheduler, the work is done
  /// here, on `stream`. Throws an Error if the frame does not suit it.
  virtual void before_image(const io::FrameLabel& label, Stream& stream) = 0;
  /// Returns at once. Any thread may call it.
  virtual void cancel() = 0;
  /// Cancels the work and waits for its end. Call it outside of any task.
  virtual void end() = 0;
};

/// A scan's background work, by the name of its stage.
using BackgroundWorks = std::map<std::string, std::shared_ptr<BackgroundWork>>;

}  // namespace tactus::protocols
