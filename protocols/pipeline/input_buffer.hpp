#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/buffer.hpp"
#include "protocols/pipeline/early_upload.hpp"
#include "protocols/pipeline/ports.hpp"

namespace tactus::protocols {

/// Where a series' frames lie on the device, and in which layout. One copy brings a whole frame.
class InputBuffer {
 public:
  virtual ~InputBuffer() = default;

  virtual const Buffer<std::byte>& memory() const = 0;
  /// One for each encoding.
  virtual std::vector<Port> ports() const = 0;
  /// If not, the series is set up anew.
  virtual bool accepts(const io::Frame& frame) const = 0;
  /// Leaves out what `early` holds, which is the start of the memory. Clears it if it is of no use.
  virtual void pack(const io::Frame& frame, EarlyUpload& early, std::byte* upload) const = 0;
  /// A frame for the series' next pipeline to start from. Waits for the device.
  virtual std::optional<io::Frame> last_frame() const { return std::nullopt; }
};

/// Has room for both frames, of which `also_fits` may be null.
std::unique_ptr<InputBuffer> create_kspace_input(Stream& stream, const io::KspaceFrame& first_frame,
                                                 const io::KspaceFrame* also_fits);

std::unique_ptr<InputBuffer> create_detector_input(Stream& stream, Extent matrix,
                                                   const io::DetectorFrame& first_frame);

}  // namespace tactus::protocols
