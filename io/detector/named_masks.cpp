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
  explicit NamedMaskReader(std::unique_ptr<DetectorReader> reader) : reader_(std::move(reader)) {}

  const DetectorHeader& header() const override { return reader_->header(); }
  double progress() const override { return reader_->progress(); }
  std::string describe_run(bool has_separate_views) const override {
    return reader_->describe_run(has_separate_views);
  }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    if (!is_waiting_) {
      if (!reader_->next(frame, storage)) return false;
      if (frame.exposure != Exposure::kImage) return true;
      if (storage.file != file_) begin_file(storage.file);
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
  void begin_file(const std::filesystem::path& file) {
    file_ = file;
    images_ = 0;
    masks_.clear();
    if (picture_reader_for(InputFile(file_)) != open_dicom) return;
    rewind();
    masks_.assign(ahead_->header().masks.begin(), ahead_->header().masks.end());
  }

  void rewind() {
    ahead_ = open_dicom(file_, unheard_);
    fetched_ = 0;
  }

  void fetch(int number, DetectorFrame& frame, FrameStorage& storage) {
    if (number < fetched_) rewind();
    for (; fetched_ <= number; ++fetched_) {
      if (!ahead_->next(frame, storage))
        fail_in(file_, "ends before its mask's frame {}; set mask_frames to take the first ones", number + 1);
    }
    frame.label = {};
    frame.exposure = Exposure::kMask;
  }

  std::unique_ptr<DetectorReader> reader_;
  std::filesystem::path file_;
  int images_ = 0;               // of that file so far
  std::deque<NamedMask> masks_;  // that have yet to begin
  std::vector<int> due_;         // a mask's frames, the next one last
  bool is_waiting_ = false;
  DetectorFrame waiting_;  // the image that follows them
  FrameStorage waiting_storage_;
  Notes unheard_;
  std::unique_ptr<DetectorReader> ahead_;
  int fetched_ = 0;
};

}  // namespace

std::unique_ptr<DetectorReader> with_named_masks(std::unique_ptr<DetectorReader> reader) {
  return std::make_unique<NamedMaskReader>(std::move(reader));
}

}  // namespace tactus::io
