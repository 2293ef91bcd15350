// A protocol's outputs after its first.
#pragma once

#include <span>

#include "kernels/buffer.hpp"
#include "protocols/pipeline/measurements.hpp"
#include "protocols/pipeline/port_table.hpp"

namespace tactus::protocols {

/// What a frame has given besides its image, in host memory.
struct FurtherOutput {
  std::string name;
  NamedArray array;
  io::ImageKind kind;
  std::array<float, 2> pixel_spacing_mm;
  io::Derivation derivation = {};
  std::shared_ptr<const RowLayout> layout = {};  ///< null unless it is a row with named columns
  int channels = 1;
  float full_scale = 0;
  std::size_t index = 0;  ///< is its place among the protocol's further outputs

  /// Views the output as an image. Slices that are no channels lie below each other. Numbers of other types
  /// become floats, in `scratch`.
  io::ImageView view(const io::FrameLabel& label, std::vector<float>& scratch) const;
};

/// Reads the curves and contours of those outputs that are rows with named columns.
std::vector<Measurements> measurements_of(std::span<const FurtherOutput> outputs);

/// Brings a frame's further outputs from the device.
class FurtherOutputs {
 public:
  FurtherOutputs() = default;
  /// Takes the outputs that go with one of the first output's images; see OutputImage::images. An output of
  /// which there is only one goes with the first.
  FurtherOutputs(std::span<const Entry> names, const PortTable& ports, const io::ScanDescription& scan,
                 int image_index);

  std::size_t bytes() const { return bytes_; }
  /// Describes the outputs as they will lie in `memory`.
  void lay_out(std::byte* memory, std::vector<FurtherOutput>& outputs) const;
  std::vector<ByteCopy> downloads(const std::vector<FurtherOutput>& outputs) const;

 private:
  std::vector<FurtherOutput> on_device_;
  std::vector<std::size_t> offsets_;
  std::size_t bytes_ = 0;
};

}  // namespace tactus::protocols
