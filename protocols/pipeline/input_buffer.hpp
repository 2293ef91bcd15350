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
  /// Returns a port for each encoding.
  virtual std::vector<Port> ports() const = 0;
  /// Whether the frame fits. If not, the series is set up anew.
  virtual bool accepts(const io::Frame& frame) const = 0;
  /// Lays the frame out in `upload`, less the start that `early` holds. Clears `early` if it is of no use.
  virtual void pack(const io::Frame& frame, EarlyUpload& early, std::byte* upload) const = 0;
  /// Downloads a frame for the series' next pipeline to start from.
  virtual std::optional<io::Frame> last_frame() const { return std::nullopt; }
};

/// The buffer has room for both frames, of which `also_fits` may be null.
std::unique_ptr<InputBuffer> create_kspace_input(Stream& stream, const io::KspaceFrame& first_frame,
                                                 const io::KspaceFrame* also_fits);

std::unique_ptr<InputBuffer> create_detector_input(Stream& stream, Extent matrix,
                                                   const io::DetectorFrame& first_frame);

}  // namespace tactus::protocols
