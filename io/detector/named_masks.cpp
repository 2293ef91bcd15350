#include "io/detector/named_masks.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

/// A mask's frames may come later than its images, so they are fetched by a second reader.
class NamedMaskReader : public DetectorReader {
 public:
  NamedMaskReader(std::unique_ptr<DetectorReader> reader, std::filesystem::path path,
                  OpenDetectorReader* open)
      : reader_(std::move(reader)),
        path_(std::move(path)),
        open_(open),
        masks_(reader_->header().masks.begin(), reader_->header().masks.end()) {}

  const DetectorHeader& header() const override { return reader_->header(); }
  double progress() const override { return reader_->progress(); }
  std::string describe_run(bool has_separate_views) const override {
    return reader_->describe_run(has_separate_views);
  }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    if (!is_waiting_) {
      if (!reader_->next(frame, storage)) return false;
      if (frame.exposure != Exposure::kImage) return true;
      for (; !masks_.empty() && masks_.front().first_image <= images_; masks_.pop_front())
        due_ = masks_.front().frames;
      ++images_;
      if (due_.empty()) return true;
      std::ranges::sort(due_, std::greater());
      waiting_ = frame;
      waiting_storage_ = storage;
    }
    is_waiting_ = !due_.empty();
    if (is_waiting_) {
      fetch(due_.back(), frame, storage);
      due_.pop_back();
    } else {
      frame = std::move(waiting_);
      storage = waiting_storage_;
    }
    return true;
  }

 private:
  void fetch(int number, DetectorFrame& frame, FrameStorage& storage) {
    if (!ahead_ || number < fetched_) {
      ahead_ = open_(path_, unheard_);
      fetched_ = 0;
    }
    for (; fetched_ <= number; fetched_ += frame.exposure == Exposure::kImage ? 1 : 0) {
      frame.exposure = Exposure::kImage;
      if (!ahead_->next(frame, storage)) fail_in(path_, "changed while it was read; try again");
    }
    frame.label = {};
    frame.exposure = Exposure::kMask;
  }

  std::unique_ptr<DetectorReader> reader_;
  std::filesystem::path path_;
  OpenDetectorReader* open_;
  int images_ = 0;
  std::deque<NamedMask> masks_;  // the masks that have yet to begin
  std::vector<int> due_;         // a mask's frames, the next one last
  bool is_waiting_ = false;
  DetectorFrame waiting_;  // the image that follows the mask's frames
  FrameStorage waiting_storage_;
  Notes unheard_;
  std::unique_ptr<DetectorReader> ahead_;
  int fetched_ = 0;
};

}  // namespace

std::unique_ptr<DetectorReader> open_with_masks(const std::filesystem::path& path, OpenDetectorReader* open,
                                                bool are_needed, Notes& notes) {
  std::unique_ptr<DetectorReader> reader = open(path, notes);
  const std::vector<NamedMask>& masks = reader->header().masks;
  if (are_needed && std::ranges::any_of(masks, [](const NamedMask& mask) { return mask.frames.empty(); }))
    fail_in(path, "names mask frames that it does not have; set mask_frames, and mask_start if need be");
  if (masks.empty()) return reader;
  return std::make_unique<NamedMaskReader>(std::move(reader), path, open);
}

}  // namespace tactus::io
