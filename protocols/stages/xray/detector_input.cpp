#include <cstring>

#include "io/fail.hpp"
#include "protocols/pipeline/input_buffer.hpp"

namespace tactus::protocols {
namespace {

template <class Count>
class DetectorInput final : public InputBuffer {
 public:
  DetectorInput(Stream& stream, Extent matrix)
      : matrix_(matrix), memory_(stream, matrix.area() * sizeof(Count)) {}

  const Buffer<std::byte>& memory() const override { return memory_; }
  std::vector<Port> ports() const override {
    return {CountsView{ArrayView<const Count>{reinterpret_cast<const Count*>(memory_.data()), matrix_}}};
  }

  /// A series cannot be set up anew, since its calibration and its mask would be lost.
  bool accepts(const io::Frame& frame) const override {
    const auto& image = std::get<io::DetectorFrame>(frame);
    if (image.has_floats() != std::is_same_v<Count, float>)
      throw Error("the type of the pixels changes mid-run; start a new scan for each type");
    if (image.bytes().size() != memory_.bytes()) {
      io::fail("the frame size changes mid-run, from {} x {} to {} pixels; start a new scan for each size",
               matrix_.width, matrix_.height, image.pixels());
    }
    return true;
  }

  void pack(const io::Frame& frame, EarlyUpload& /*early*/, std::byte* upload) const override {
    std::memcpy(upload, std::get<io::DetectorFrame>(frame).bytes().data(), memory_.bytes());
  }

 private:
  Extent matrix_;
  Buffer<std::byte> memory_;
};

}  // namespace

std::unique_ptr<InputBuffer> create_detector_input(Stream& stream, Extent matrix,
                                                   const io::DetectorFrame& first_frame) {
  std::unique_ptr<InputBuffer> input_buffer;
  if (first_frame.has_floats()) {
    input_buffer = std::make_unique<DetectorInput<float>>(stream, matrix);
  } else {
    input_buffer = std::make_unique<DetectorInput<std::uint16_t>>(stream, matrix);
  }
  input_buffer->accepts(first_frame);
  return input_buffer;
}

}  // namespace tactus::protocols
