#include <cstring>
#include <utility>

#include "io/fail.hpp"
#include "protocols/pipeline/input_buffer.hpp"

namespace tactus::protocols {
namespace {

class DetectorInput final : public InputBuffer {
 public:
  DetectorInput(Stream& stream, Extent matrix, const io::DetectorFrame& first_frame)
      : matrix_(matrix), has_floats_(first_frame.has_floats()), memory_(stream, first_frame.bytes().size()) {
    check(first_frame);
  }

  const Buffer<std::byte>& memory() const override { return memory_; }
  std::vector<Port> ports() const override { return {has_floats_ ? view<float>() : view<std::uint16_t>()}; }

  /// A series cannot be set up anew, since its calibration and its mask would be lost.
  bool accepts(const io::Frame& frame) const override {
    check(std::get<io::DetectorFrame>(frame));
    return true;
  }

  void pack(const io::Frame& frame, EarlyUpload& /*early*/, std::byte* upload) const override {
    std::memcpy(upload, std::get<io::DetectorFrame>(frame).bytes().data(), memory_.bytes());
  }

 private:
  template <class Count>
  CountsView view() const {
    return ArrayView<const Count>{reinterpret_cast<const Count*>(memory_.data()), matrix_};
  }

  void check(const io::DetectorFrame& frame) const {
    if (frame.has_floats() != has_floats_)
      io::fail("the type of the pixels changes mid-run; start a new scan for each type");
    if (std::cmp_not_equal(frame.pixels(), matrix_.area()))
      io::fail("the frame size changes mid-run, from {} x {} to {} pixels; start a new scan for each size",
               matrix_.width, matrix_.height, frame.pixels());
  }

  Extent matrix_;
  bool has_floats_;
  Buffer<std::byte> memory_;
};

}  // namespace

std::unique_ptr<InputBuffer> create_detector_input(Stream& stream, Extent matrix,
                                                   const io::DetectorFrame& first_frame) {
  return std::make_unique<DetectorInput>(stream, matrix, first_frame);
}

}  // namespace tactus::protocols
