// What flows between stages: device memory that stays in place from frame to frame.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "io/image_sink.hpp"
#include "kernels/array_view.hpp"
#include "kernels/mri/sample_kernels.hpp"
#include "kernels/user/device_array.hpp"
#include "kernels/xray/detector_kernels.hpp"
#include "kernels/xray/display_kernels.hpp"
#include "kernels/xray/filters.hpp"

namespace tactus {
struct NoiseSpectrum;
namespace mri {
class CoilMaps;
}
}  // namespace tactus

namespace tactus::protocols {

struct ComplexImage {
  ArrayView<const Complex> pixels;
  /// These belong to the stage that has reconstructed the image. It is null once a user's code has had it.
  mri::CoilMaps* coil_maps = nullptr;
};

/// An X-ray image that is in memory, or the way to compute it. A stage that can take the latter into a pass
/// of its own saves the image's trip through memory; these are the expressions for which that is compiled.
using LazyImage = std::variant<Plane, Corrected<std::uint16_t>, Corrected<float>, Filtered<Plane, Sharpen>>;

/// The last edge enhancement, which a display's compression treats apart from the image below it.
struct Enhancement {
  const float* input = nullptr;
  const float* output = nullptr;  ///< is null while the enhancement is an expression
  const float* amount = nullptr;  ///< points to the current value on the host
};

/// An image of transmission, with what earlier stages have found out about it.
struct XrayImage {
  Extent matrix{};
  std::array<float, 2> pixel_spacing_mm{};
  io::Derivation derivation;
  LazyImage pixels;
  std::string pending_steps;  ///< the names of what `pixels` has yet to compute
  /// This points to the current parameters of the filter in `pixels`, which its stage owns.
  const Sharpen* sharpen = nullptr;
  const RoadmapStatus* roadmap = nullptr;
  bool fuses = true;
  bool holds = false;  ///< whether void frames leave all images as they are
  FrameState* frame = nullptr;
  float noise_scale = 1;
  const float* variances = nullptr;         ///< has each pixel's variance, as a share of the noise model's
  const NoiseSpectrum* spectrum = nullptr;  ///< is set once a stage has measured it
  const DisplayWindow* window = nullptr;
  const float* equalizer = nullptr;
  /// This points to whether the window's current settings leave the grey scale to the display.
  const bool* is_tone_automatic = nullptr;
  Enhancement enhancement = {};

  NoiseModel noise() const { return {frame, noise_scale}; }
  const int* is_held() const { return holds ? &frame->is_held : nullptr; }
};

/// An image as it leaves the device.
struct OutputImage {
  Extent matrix;
  io::ImageKind kind;
  const void* pixels;
  std::array<float, 2> pixel_spacing_mm = {};
  const int* is_held = nullptr;  ///< flags pixels that are still an earlier frame's; it may be null
  io::Derivation derivation = {};
  int channels = 1;
  float full_scale = 0;  ///< of a quantity, such as the VENC; 0 takes the usual one
  /// A joint stage may put several images one after another. They go out under the labels of the frame's last
  /// encodings, so three images of four sets are the sets 1, 2 and 3.
  int images = 1;
  const RoadmapStatus* roadmap = nullptr;  ///< is on the device; it may be null

  OutputImage image(int index) const {
    OutputImage one = *this;
    one.pixels = static_cast<const std::byte*>(pixels) + index * bytes();
    one.images = 1;
    return one;
  }
  /// Returns the size of one image.
  std::size_t bytes() const {
    if (kind == io::ImageKind::kDisplay) return matrix.area() * sizeof(std::uint16_t);
    return (kind == io::ImageKind::kComplex ? sizeof(Complex) : sizeof(float)) * matrix.area() * channels;
  }
};

/// Any array, such as a protocol's buffer.
struct NamedArray : DeviceArray {
  std::vector<std::string> columns = {};  ///< names each element for a table, or is empty
};

using Port = std::variant<DeviceKspace, ComplexImage, CountsView, XrayImage, OutputImage, NamedArray>;
enum class PortType { kKspace, kComplexImage, kDetectorCounts, kXrayImage, kOutputImage, kArray };

inline const char* name_of(PortType type) {
  constexpr const char* kNames[] = {"k-space",        "a complex image", "a detector's counts",
                                    "an X-ray image", "an output image", "an array"};
  return kNames[static_cast<int>(type)];
}

}  // namespace tactus::protocols
