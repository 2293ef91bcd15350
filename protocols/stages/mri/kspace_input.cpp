#include <algorithm>
#include <cmath>

#include "protocols/pipeline/input_buffer.hpp"

namespace tactus::protocols {
namespace {

/// Widens `shape` to hold a frame's encodings, and a few readouts more.
void make_room(DeviceKspace& shape, const io::KspaceFrame& frame) {
  for (int index = 0; index < frame.encodings(); ++index) {
    const io::KspaceFrame& encoding = frame.encoding(index);
    const int readouts = encoding.kspace.readouts();
    const int imaging = std::max(shape.readouts - shape.reference_readouts, readouts + 1 + readouts / 16);
    shape.samples_per_readout = std::max(shape.samples_per_readout, encoding.kspace.samples_per_readout);
    if (const Kspace* reference = encoding.reference.get()) {
      shape.reference_readouts =
          std::max({shape.reference_readouts, reference->readouts(), io::KspaceFrame::kReferenceLines});
      shape.samples_per_readout = std::max(shape.samples_per_readout, reference->samples_per_readout);
    }
    shape.readouts = imaging + shape.reference_readouts;
  }
}

DeviceKspace shape_for(const io::KspaceFrame& frame, const io::KspaceFrame* also_fits) {
  DeviceKspace shape{frame.kspace.coils, 0, 0, nullptr, nullptr};
  make_room(shape, frame);
  if (also_fits != nullptr) make_room(shape, *also_fits);
  return shape;
}

bool fits(const Kspace& frame, const DeviceKspace& room) {
  return frame.coils == room.coils && frame.readouts() <= room.readouts &&
         frame.samples_per_readout <= room.samples_per_readout;
}

/// The memory holds the data of each encoding, and then their trajectories.
class KspaceInput final : public InputBuffer {
 public:
  KspaceInput(Stream& stream, const DeviceKspace& shape, int encodings)
      : stream_(stream),
        shape_(shape),
        encodings_(encodings),
        memory_(stream, encodings * (data_bytes() + trajectory_bytes())) {}

  const Buffer<std::byte>& memory() const override { return memory_; }

  std::vector<Port> ports() const override {
    std::vector<Port> ports;
    ports.reserve(encodings_);
    for (int index = 0; index < encodings_; ++index) ports.emplace_back(laid_out(memory_.data(), index));
    return ports;
  }

  bool accepts(const io::Frame& any_frame) const override {
    const auto& frame = std::get<io::KspaceFrame>(any_frame);
    for (int index = 0; index < frame.encodings(); ++index) {
      const io::KspaceFrame& encoding = frame.encoding(index);
      if (!fits(encoding.kspace, laid_out(memory_.data(), 0).imaging())) return false;
      if (encoding.reference && !fits(*encoding.reference, laid_out(memory_.data(), 0).reference()))
        return false;
    }
    return frame.encodings() == encodings_;
  }

  /// The rest of the buffer is filled with samples that do not exist.
  void pack(const io::Frame& any_frame, EarlyUpload& early, std::byte* upload) const override {
    const auto& frame = std::get<io::KspaceFrame>(any_frame);
    std::fill_n(const_cast<KPoint*>(laid_out(upload, 0).trajectory), encodings_ * shape_.samples(),
                KPoint{NAN, NAN});
    const bool has_pitch = frame.kspace.samples_per_readout == shape_.samples_per_readout;
    const int early_readouts = has_pitch ? early.readouts_of(frame) : 0;
    if (early_readouts == 0) early.clear();
    for (int index = 0; index < encodings_; ++index) {
      const io::KspaceFrame& encoding = frame.encoding(index);
      const DeviceKspace room = laid_out(upload, index);
      place(encoding.kspace, index == 0 ? early_readouts : 0, room);
      if (encoding.reference) place(*encoding.reference, 0, room.reference());
    }
  }

  std::optional<io::Frame> last_frame() const override {
    io::KspaceFrame frame = last_encoding(0);
    for (int index = 1; index < encodings_; ++index) frame.further_encodings.push_back(last_encoding(index));
    return frame;
  }

 private:
  std::size_t data_bytes() const { return sizeof(Complex) * shape_.coils * shape_.samples(); }
  std::size_t trajectory_bytes() const { return sizeof(KPoint) * shape_.samples(); }

  DeviceKspace laid_out(const std::byte* memory, int encoding) const {
    DeviceKspace kspace = shape_;
    kspace.data = reinterpret_cast<const Complex*>(memory + encoding * data_bytes());
    kspace.trajectory =
        reinterpret_cast<const KPoint*>(memory + encodings_ * data_bytes() + encoding * trajectory_bytes());
    return kspace;
  }

  /// The data of the first `early_readouts` are on the device already.
  static void place(const Kspace& frame, int early_readouts, const DeviceKspace& room) {
    const int length = frame.samples_per_readout;
    const int pitch = room.samples_per_readout;
    for (int readout = 0; readout < frame.readouts(); ++readout)
      std::copy_n(&frame.position(readout, 0), length,
                  const_cast<KPoint*>(room.trajectory) + readout * pitch);
    for (int line = early_readouts * frame.coils; line < frame.readouts() * frame.coils; ++line)
      std::copy_n(frame.data.data() + line * length, length, const_cast<Complex*>(room.data) + line * pitch);
  }

  io::KspaceFrame last_encoding(int index) const {
    const DeviceKspace room = laid_out(memory_.data(), index).imaging();
    std::vector<KPoint> trajectory = download(stream_, room.trajectory, room.samples());
    // Without the readouts that it lacks, a series does not grow with every set-up.
    const auto last =
        std::find_if(trajectory.rbegin(), trajectory.rend(), [](KPoint k) { return !std::isnan(k.x); });
    const int readouts = divide_up(static_cast<int>(trajectory.rend() - last), room.samples_per_readout);
    trajectory.resize(readouts * room.samples_per_readout);
    std::vector<Complex> data = download(stream_, room.data, room.coils * trajectory.size());
    return {{}, {room.coils, room.samples_per_readout, std::move(trajectory), std::move(data)}};
  }

  Stream& stream_;
  DeviceKspace shape_;  ///< has null pointers
  int encodings_;
  Buffer<std::byte> memory_;
};

}  // namespace

std::unique_ptr<InputBuffer> create_kspace_input(Stream& stream, const io::KspaceFrame& first_frame,
                                                 const io::KspaceFrame* also_fits) {
  return std::make_unique<KspaceInput>(stream, shape_for(first_frame, also_fits), first_frame.encodings());
}

}  // namespace tactus::protocols
