#pragma once

#include <deque>

#include "protocols/scan/scan.hpp"
#include "sched/frames/frame_queue.hpp"

namespace tactus::protocols {

/// Decides when the images of a scan that looks ahead come out. An image is due once its pipeline has had the
/// later frames that it waits for, or has been replaced. Images keep the order of their frames, so all
/// earlier ones are then due too, with the later frames that they have had so far.
class PendingImages {
 public:
  explicit PendingImages(int lookahead_frames) : lookahead_frames_(lookahead_frames) {}

  /// Adds the frame that `scan` has just loaded into `slot`. If the oldest image is due and of the same
  /// pipeline, the slot gives that one. If this throws, nothing has changed.
  sched::ImageRelease add(Scan& scan, FrameSlot& slot, const SetUpRunner& run_set_up);
  /// Loads the oldest image into a slot of its scan, without a frame.
  sched::ImageRelease load_oldest(FrameSlot& slot, const SetUpRunner& run_set_up);

 private:
  struct Pending {
    Scan* scan;
    PendingImage image;
  };

  int lookahead_frames_;
  std::deque<Pending> pending_;
};

}  // namespace tactus::protocols
