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
  /// The scan is over.
  void flush();
  bool pop(KspaceFrame& frame);

 private:
  struct Slice {
    std::vector<SeriesKey> keys;  ///< of its first frame, once that has ended
    std::map<SeriesKey, KspaceFrame> gathered;
  };

  void end_frame(Slice& slice);

  Notes& notes_;
  std::map<int, Slice> slices_;
  std::deque<KspaceFrame> joined_;
};

}  // namespace tactus::io
