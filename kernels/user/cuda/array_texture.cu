#include <algorithm>
#include <optional>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/texture.hpp"
#include "kernels/user/user_kernel.hpp"

namespace tactus::cuda {
namespace {

/// A conditional node may hold no copy to a CUDA array.
template <class Element>
__global__ void fill_surface(const void* elements, int3 size, cudaSurfaceObject_t surface) {
  await_predecessor();
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= size.x * size.y * size.z) return;
  const Element value = static_cast<const Element*>(elements)[index];
  const int x_bytes = index % size.x * sizeof(Element);
  const int row = index / size.x;
  if (size.z > 1) {
    surf3Dwrite(value, surface, x_bytes, row % size.y, row / size.y);
  } else if (size.y > 1) {
    surf2Dwrite(value, surface, x_bytes, row);
  } else {
    surf1Dwrite(value, surface, x_bytes);
  }
}

cudaChannelFormatDesc format_of(ElementType type) {
  const int bits = 8 * static_cast<int>(bytes_of(type));
  if (type == ElementType::kComplex) return {bits / 2, bits / 2, 0, 0, cudaChannelFormatKindFloat};
  if (type == ElementType::kFloat) return {bits, 0, 0, 0, cudaChannelFormatKindFloat};
  return {bits, 0, 0, 0,
          type == ElementType::kInt ? cudaChannelFormatKindSigned : cudaChannelFormatKindUnsigned};
}

cudaTextureDesc reading_of(const Sampling& sampling, const Shape& shape) {
  constexpr std::array kModes{cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror,
                              cudaAddressModeBorder};
  cudaTextureDesc reading{};
  std::ranges::fill(reading.addressMode, kModes[static_cast<int>(sampling.edge)]);
  // The hardware filters a line as an image, and would mix in the border above it.
  if (shape[1] * shape[2] == 1) reading.addressMode[1] = cudaAddressModeClamp;
  reading.filterMode = sampling.is_linear ? cudaFilterModeLinear : cudaFilterModePoint;
  reading.normalizedCoords = sampling.is_normalized ? 1 : 0;
  return reading;
}

/// Reads an image where it lies if its rows are aligned, and anything else through a copy.
class TextureOfArray final : public ArrayTexture {
 public:
  TextureOfArray(Stream& stream, const DeviceArray& array, const Sampling& sampling)
      : stream_(as_cuda(stream)), source_(array), row_bytes_(array.shape[0] * bytes_of(array.type)) {
    stream_.select_device();
    const auto [width, height, depth] = array.shape;
    const cudaChannelFormatDesc format = format_of(array.type);
    if (height > 1 && depth == 1 && is_aligned(row_bytes_, cudaDevAttrTexturePitchAlignment) &&
        is_aligned(reinterpret_cast<std::size_t>(array.data), cudaDevAttrTextureAlignment)) {
      cudaResourceDesc rows{};
      rows.resType = cudaResourceTypePitch2D;
      rows.res.pitch2D = {array.data, format, std::size_t{1} * width, std::size_t{1} * height, row_bytes_};
      texture_.emplace(rows, reading_of(sampling, array.shape));
      return;
    }
    claim_ = stream.claim(array.bytes());
    cudaArray_t copy = nullptr;
    check(cudaMalloc3DArray(&copy, &format,
                            make_cudaExtent(width, height * depth > 1 ? height : 0, depth > 1 ? depth : 0),
                            cudaArraySurfaceLoadStore),
          "allocating a texture");
    copy_.reset(copy);
    texture_.emplace(copy, reading_of(sampling, array.shape));
    surface_.emplace(copy);
  }

  std::uint64_t handle() const override { return texture_->handle(); }

  void refresh() override {
    if (!copy_) return;
    const auto [width, height, depth] = source_.shape;
    constexpr int kThreads = 256;
    const std::size_t bytes = bytes_of(source_.type);
    const auto kernel = bytes == 1   ? fill_surface<unsigned char>
                        : bytes == 2 ? fill_surface<unsigned short>
                        : bytes == 4 ? fill_surface<int>
                                     : fill_surface<int2>;
    launch(stream_, kernel, {divide_up(source_.size(), kThreads), kThreads}, source_.data,
           int3{width, height, depth}, surface_->handle());
  }

 private:
  bool is_aligned(std::size_t bytes, cudaDeviceAttr rule) const {
    int alignment = 0;
    check(cudaDeviceGetAttribute(&alignment, rule, *stream_.device().cuda_index), "reading an alignment");
    return bytes % alignment == 0;
  }

  CudaStream& stream_;
  DeviceArray source_;
  std::size_t row_bytes_;
  std::shared_ptr<void> claim_;
  Owned<cudaArray_t, cudaFreeArray> copy_;
  std::optional<Texture> texture_;
  std::optional<Surface> surface_;
};

}  // namespace

std::unique_ptr<ArrayTexture> create_texture(Stream& stream, const DeviceArray& array,
                                             const Sampling& sampling) {
  return std::make_unique<TextureOfArray>(stream, array, sampling);
}

}  // namespace tactus::cuda
