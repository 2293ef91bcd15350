#pragma once

#include <deque>
#include <map>
#include <vector>

#include "io/notes.hpp"
#include "io/scan.hpp"

namespace tactus::io {

/// Joins the echoes and sets of a slice's frame into one KspaceFrame, in the order of their counters. A
/// slice's first frame tells which there are, so it ends only when one of them comes again.
class EncodingJoiner {
 public:
  explicit EncodingJoiner(Notes& notes) : notes_(notes) {}

  /// Throws an Error if the encodings do not take turns.
  void push(KspaceFrame encoding);
  /// Ends the scan. Throws an Error if most of its frames were not whole.
  void flush();
  bool pop(KspaceFrame& frame);

 private:
  struct Slice {
    /// The encodings of the slice's first frame came in this order. It is known once that frame has ended.
    std::vector<SeriesKey> order;
    bool shares_counters = false;  ///< whether those had the same repetition and phase
    std::vector<KspaceFrame> gathered;
  };

  /// Whether `encoding` belongs to the frame that is being gathered, which has one at least.
  static bool continues_frame(const Slice& slice, const FrameLabel& encoding);
  void end_frame(Slice& slice);

  Notes& notes_;
  std::map<int, Slice> slices_;
  std::deque<KspaceFrame> joined_;
  std::int64_t whole_frames_ = 0;
  std::int64_t skipped_frames_ = 0;
};

}  // namespace tactus::io
