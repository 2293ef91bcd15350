#include "io/ingest/encoding_joiner.hpp"

#include <algorithm>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io {

void EncodingJoiner::push(KspaceFrame encoding) {
  const SeriesKey key = encoding.label.series;
  Slice& slice = slices_[key.slice];
  if (!slice.keys.empty() && !std::ranges::binary_search(slice.keys, key)) {
    fail(
        "contrast {}, set {} is not in the first frame of slice {}, so its images cannot be taken together "
        "with the others; use a protocol without a stage of the kind encodings",
        key.contrast, key.set, key.slice);
  }
  // If a frame has lost an encoding, the next frame's must not stand in for it.
  const auto is_of_another_frame = [&](const auto& other) {
    const FrameLabel& label = other.second.label;
    return other.first == key || (!slice.keys.empty() && (label.repetition != encoding.label.repetition ||
                                                          label.phase != encoding.label.phase));
  };
  if (std::ranges::any_of(slice.gathered, is_of_another_frame)) end_frame(slice);
  slice.gathered.emplace(key, std::move(encoding));
  if (slice.gathered.size() == slice.keys.size()) end_frame(slice);
}

void EncodingJoiner::flush() {
  for (auto& [number, slice] : slices_) {
    if (!slice.gathered.empty()) end_frame(slice);
  }
}

bool EncodingJoiner::pop(KspaceFrame& frame) {
  if (joined_.empty()) return false;
  frame = std::move(joined_.front());
  joined_.pop_front();
  return true;
}

void EncodingJoiner::end_frame(Slice& slice) {
  std::map<SeriesKey, KspaceFrame> encodings = std::exchange(slice.gathered, {});
  if (slice.keys.empty()) {
    for (const auto& [key, encoding] : encodings) slice.keys.push_back(key);
  }
  if (encodings.size() < slice.keys.size()) return notes_.count("frames that lack an echo or a set skipped");
  KspaceFrame& frame = joined_.emplace_back(std::move(encodings.extract(encodings.begin()).mapped()));
  for (auto& [key, encoding] : encodings) frame.further_encodings.push_back(std::move(encoding));
  if (frame.label.period_ms) *frame.label.period_ms *= frame.encodings();
}

}  // namespace tactus::io
