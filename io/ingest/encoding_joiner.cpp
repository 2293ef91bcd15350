#include "io/ingest/encoding_joiner.hpp"

#include <algorithm>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

bool has_same_counters(const FrameLabel& one, const FrameLabel& other) {
  return one.repetition == other.repetition && one.phase == other.phase;
}

SeriesKey key_of(const KspaceFrame& encoding) { return encoding.label.series; }

}  // namespace

void EncodingJoiner::push(KspaceFrame encoding) {
  const SeriesKey key = encoding.label.series;
  Slice& slice = slices_[key.slice];
  if (!slice.order.empty() && std::ranges::count(slice.order, key) == 0) {
    fail(
        "contrast {}, set {} is not in the first frame of slice {}, so its images cannot be taken together "
        "with the others; use a protocol without a stage of the kind encodings",
        key.contrast, key.set, key.slice);
  }
  // A scan may begin in the middle of a frame.
  if (slice.order.empty() && !slice.gathered.empty() && key < key_of(slice.gathered.front()) &&
      !has_same_counters(slice.gathered.back().label, encoding.label))
    slice.gathered.clear();
  if (!slice.gathered.empty() && !continues_frame(slice, encoding.label)) end_frame(slice);
  slice.gathered.push_back(std::move(encoding));
  if (slice.gathered.size() == slice.order.size()) end_frame(slice);
}

/// If a frame has lost an encoding, the next frame's must not stand in for it.
bool EncodingJoiner::continues_frame(const Slice& slice, const FrameLabel& encoding) {
  if (slice.order.empty()) return std::ranges::count(slice.gathered, encoding.series, key_of) == 0;
  const FrameLabel& last = slice.gathered.back().label;
  return std::ranges::find(slice.order, encoding.series) > std::ranges::find(slice.order, last.series) &&
         (!slice.shares_counters || has_same_counters(last, encoding));
}

void EncodingJoiner::flush() {
  for (auto& [number, slice] : slices_) {
    if (!slice.gathered.empty()) end_frame(slice);
  }
  if (skipped_frames_ > whole_frames_ + std::ssize(slices_)) {
    fail(
        "only {} frames have all their echoes and sets; use a protocol without a stage of the kind encodings",
        whole_frames_);
  }
}

bool EncodingJoiner::pop(KspaceFrame& frame) {
  if (joined_.empty()) return false;
  frame = std::move(joined_.front());
  joined_.pop_front();
  return true;
}

void EncodingJoiner::end_frame(Slice& slice) {
  std::vector<KspaceFrame> encodings = std::exchange(slice.gathered, {});
  if (slice.order.empty()) {
    for (const KspaceFrame& encoding : encodings) slice.order.push_back(key_of(encoding));
    slice.shares_counters = has_same_counters(encodings.front().label, encodings.back().label);
  }
  if (encodings.size() < slice.order.size()) {
    ++skipped_frames_;
    return notes_.count("frames that lack an echo or a set skipped");
  }
  ++whole_frames_;
  std::ranges::sort(encodings, {}, key_of);
  KspaceFrame& frame = joined_.emplace_back(std::move(encodings.front()));
  encodings.erase(encodings.begin());
  frame.further_encodings = std::move(encodings);
  if (frame.label.period_ms) *frame.label.period_ms *= frame.encodings();
}

}  // namespace tactus::io
