// The images of a series' last few frames, for a reconstruction that looks ahead.
#pragma once

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"

namespace tactus::mri {

/// An image's age is the number of frames that have followed its own. Each age has a fixed address, so work
/// on the entries can be recorded.
class ImageQueue {
 public:
  static constexpr int kMostLookaheadFrames = 7;

  /// Without look-ahead, the one entry is the output, and nothing is ever copied.
  ImageQueue(Stream& stream, Extent matrix, int lookahead_frames)
      : stream_(stream),
        matrix_(matrix),
        lookahead_frames_(lookahead_frames),
        images_(stream, std::size_t{1} * matrix.area() * (output_layer() + 1)) {}

  int lookahead_frames() const { return lookahead_frames_; }
  /// The age is at most `lookahead_frames`.
  ArrayView<Complex> entry(int age) const { return layer(age); }
  ArrayView<const Complex> output() const { return layer(output_layer()); }

  /// Queues the step to a new frame: each image ages by one, and entry 0 is free for the new one.
  void shift() const {
    for (int age = lookahead_frames_; age > 0; --age) copy(entry(age), entry(age - 1));
  }
  /// Queues a copy of an entry to the output. The entries stay as they are, so more frames may follow.
  void put_out(int age) const { copy(layer(output_layer()), entry(age)); }

 private:
  int output_layer() const { return lookahead_frames_ == 0 ? 0 : lookahead_frames_ + 1; }
  ArrayView<Complex> layer(int index) const {
    return ArrayView<Complex>{images_.data(), matrix_}.slice(index);
  }
  void copy(ArrayView<Complex> to, ArrayView<Complex> from) const {
    if (to.data != from.data) stream_.copy(to.data, from.data, to.bytes());
  }

  Stream& stream_;
  Extent matrix_;
  int lookahead_frames_;
  Buffer<Complex> images_;
};

}  // namespace tactus::mri
