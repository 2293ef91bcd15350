#include "protocols/scan/pending_images.hpp"

#include <utility>

namespace tactus::protocols {

sched::ImageRelease PendingImages::add(Scan& scan, FrameSlot& slot, const SetUpRunner& run_set_up) {
  PendingImage newest = scan.pending_image(slot);
  sched::ImageRelease release{.later_frames = std::nullopt};
  for (int count = 1; const auto& [owner, image] : pending_) {
    const bool is_due = image.pipeline == newest.pipeline ? image.later_frames + 1 == lookahead_frames_
                                                          : !owner->keeps(*image.pipeline, image.series());
    if (is_due) release.further_images = count;
    ++count;
  }
  if (release.further_images > 0 && pending_.front().image.pipeline == newest.pipeline) {
    PendingImage oldest = pending_.front().image;
    release = {++oldest.later_frames, release.further_images - 1};
    scan.load_image(oldest, slot, run_set_up);
    pending_.pop_front();
  }
  slot.later_frames = release.later_frames;
  for (auto& [owner, image] : pending_) image.later_frames += image.pipeline == newest.pipeline ? 1 : 0;
  pending_.push_back({&scan, std::move(newest)});
  return release;
}

sched::ImageRelease PendingImages::load_oldest(FrameSlot& slot, const SetUpRunner& run_set_up) {
  const auto& [owner, image] = pending_.front();
  slot.has_input = false;
  owner->load_image(image, slot, run_set_up);
  pending_.pop_front();
  return {slot.later_frames};
}

}  // namespace tactus::protocols
