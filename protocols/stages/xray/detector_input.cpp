#include <fmt/core.h>

#include <cstring>

#include "kernels/error.hpp"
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
    return {DetectorCounts{matrix_, reinterpret_cast<const Count*>(memory_.data())}};
  }

  /// A series cannot be set up anew, since its calibration and its mask would be lost.
  bool accepts(const io::Frame& frame) const override {
    const auto* counts = std::get_if<std::vector<Count>>(&std::get<io::DetectorFrame>(frame).counts);
    if (counts == nullptr)
      throw Error("the type of the pixels changes mid-run; start a new scan for each type");
    if (std::ssize(*counts) != matrix_.area()) {
      throw Error(fmt::format(
          "the frame size changes mid-run, from {} x {} to {} pixels; start a new scan for each size",
          matrix_.width, matrix_.height, counts->size()));
    }
    return true;
  }

  void pack(const io::Frame& frame, EarlyUpload& /*early*/, std::byte* upload) const override {
    const auto& image = std::get<io::DetectorFrame>(frame);
    const void* counts = image.counts_in_message.get();
    std::memcpy(upload, counts != nullptr ? counts : std::get<std::vector<Count>>(image.counts).data(),
                memory_.bytes());
  }

 private:
  Extent matrix_;
  Buffer<std::byte> memory_;
};

}  // namespace

std::unique_ptr<InputBuffer> create_detector_input(Stream& stream, Extent matrix,
                                                   const io::DetectorFrame& first_frame) {
  auto input_buffer = std::visit(
      [&]<class Count>(const std::vector<Count>& /*counts*/) -> std::unique_ptr<InputBuffer> {
        return std::make_unique<DetectorInput<Count>>(stream, matrix);
      },
      first_frame.counts);
  input_buffer->accepts(first_frame);
  return input_buffer;
}

}  // namespace tactus::protocols
