// DRRs from a 3D texture, whose units interpolate and are the limit: all else hides behind them.
#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <optional>

#include "kernels/cuda/texture.hpp"
#include "kernels/cuda/work_items.cuh"
#include "kernels/registration/ray_caster.hpp"

namespace tactus::cuda {
namespace {

using Voxel = DensityVolume::Voxel;

/// An item is a tile of one DRR. The deeper the volume, the fewer rays a tile has and the more threads share
/// each, so that no item takes more than kMostSamples.
struct CastTile {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerMultiprocessor = 4;
  /// A multiprocessor of an H100 filters about 3,000 samples a microsecond, for all its blocks together.
  static constexpr int kMostSamples = 36'000;
  static constexpr int kWidth = 8;  ///< makes a warp's rays a compact bundle of 8 × 4
  static constexpr int kFetchesInFlight = 4;
  static_assert(kWidth * DensityVolume::kLongestSide <= kMostSamples);

  cudaTextureObject_t texture;
  RayBox box;
  int height;  ///< a power of two
  DrrBatch batch;

  static int height_for(int most_planes) {
    return std::bit_floor<unsigned>(std::min(kMostSamples / most_planes, int{kThreads}) / kWidth);
  }
  __host__ __device__ int tiles_across() const { return divide_up(batch.matrix.width, kWidth); }
  int items() const { return tiles_across() * divide_up(batch.matrix.height, height) * batch.count; }

  __device__ void operator()(int item) const {
    const int drr = item % batch.count;  // items that run together read the same part of the volume
    const int tile = item / batch.count;
    const int rays = kWidth * height;
    const int thread = threadIdx.x;
    const int x = tile % tiles_across() * kWidth + thread % kWidth;
    const int y = tile / tiles_across() * height + thread % rays / kWidth;
    const bool exists = x < batch.matrix.width && y < batch.matrix.height;
    const Ray ray = box.trace(batch.cones[drr], x, y);

    __shared__ float shares[kThreads];
    shares[thread] = exists ? sum_share(ray, thread / rays, kThreads / rays) : 0;
    __syncthreads();
    if (thread >= rays || !exists) return;
    float sum = 0;
    for (int sharer = thread; sharer < kThreads; sharer += rays) sum += shares[sharer];
    constexpr float kFullScale = UINT16_MAX / DensityVolume::kWater;  // the texture reads from 0 to 1
    batch.pixels[(drr * batch.matrix.height + y) * batch.matrix.width + x] = sum * kFullScale * ray.step_mm;
  }

  /// A ray's threads take groups of planes in turn. All count from plane 1, wherever their rays enter, which
  /// keeps a warp's fetches side by side.
  __device__ float sum_share(const Ray& ray, int share, int sharers) const {
    const Vec3<float> origin = ray.origin + Vec3<float>{0.5F, 0.5F, 0.5F};  // texel i is centred on i + ½
    float sum = 0;
    for (int first = 1 + share * kFetchesInFlight; first < ray.end_plane;
         first += sharers * kFetchesInFlight) {
      if (first + kFetchesInFlight <= ray.first_plane) continue;
      float samples[kFetchesInFlight];
#pragma unroll
      for (int i = 0; i < kFetchesInFlight; ++i) {
        const Vec3<float> at = origin + ray.step * static_cast<float>(first + i);
        samples[i] = tex3D<float>(texture, at.x, at.y, at.z);
      }
#pragma unroll
      for (int i = 0; i < kFetchesInFlight; ++i) {
        if (first + i >= ray.first_plane && first + i < ray.end_plane) sum += samples[i];
      }
    }
    return sum;
  }
};

class TextureRayCaster final : public RayCaster {
 public:
  TextureRayCaster(Stream& stream, const DensityVolume& volume)
      : stream_(as_cuda(stream)), grid_(volume.grid), claim_(stream.claim(device_bytes(grid_))) {
    stream_.in_gap(kTextureAllocationTime, [&] { allocate(); });
    if (volume.voxels) upload(volume);
  }

  void load(const Voxel* voxels) override {
    constexpr std::size_t kPieceBytes = 8 << 20;
    constexpr std::size_t kBytesPerNs = 200;
    const auto [width, height, depth] = grid_.size;
    const std::size_t slice_bytes = sizeof(Voxel) * width * height;
    const int slices = std::max<int>(1, kPieceBytes / slice_bytes);
    for (int k = 0; k < depth; k += slices) {
      copy(voxels + std::size_t{1} * k * width * height, make_cudaPos(0, 0, k),
           make_cudaExtent(width, height, std::min(slices, depth - k)),
           std::chrono::nanoseconds(slices * slice_bytes / kBytesPerNs));
    }
  }

  void cast(const DrrBatch& batch) override {
    const int most_planes = *std::max_element(grid_.size.begin(), grid_.size.end());
    const CastTile kernel{texture_->handle(), RayBox::of(grid_), CastTile::height_for(most_planes), batch};
    work_through(stream_, kernel.items(), kernel);
  }

 private:
  void allocate() {
    stream_.native();  // selects the GPU
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<Voxel>();
    cudaArray_t array = nullptr;
    check(cudaMalloc3DArray(&array, &format, make_cudaExtent(grid_.size[0], grid_.size[1], grid_.size[2])),
          "allocating a volume");
    array_.reset(array);
    cudaTextureDesc reading{};
    std::fill_n(reading.addressMode, 3, cudaAddressModeClamp);  // to the outermost voxels, which are empty
    reading.filterMode = cudaFilterModeLinear;
    reading.readMode = cudaReadModeNormalizedFloat;
    texture_.emplace(array, reading);
  }

  /// Uploads the volume in slabs of whole slices, or in bands of one slice.
  void upload(const DensityVolume& volume) {
    const auto [width, height, depth] = grid_.size;
    constexpr std::size_t kPieceBytes = 1 << 20;
    const int most_rows = std::min(kPieceBytes, stream_.staging().bytes()) / (width * sizeof(Voxel));
    const int slices = std::max(1, most_rows / height);
    for (int k = 0; k < depth; k += slices) {
      for (int j = 0; j < height; j += most_rows) {
        upload(volume.row(j, k), make_cudaPos(0, j, k),
               make_cudaExtent(width, std::min(most_rows, height - j), std::min(slices, depth - k)));
      }
    }
  }

  void upload(const Voxel* voxels, cudaPos position, cudaExtent extent) {
    constexpr std::size_t kUploadBytesPerNs = 5;
    const std::size_t bytes = sizeof(Voxel) * extent.width * extent.height * extent.depth;
    std::memcpy(stream_.staging().data(), voxels, bytes);
    copy(stream_.staging().data(), position, extent, std::chrono::nanoseconds(bytes / kUploadBytesPerNs));
  }

  /// Extents and positions in an array count voxels; only the pitch is in bytes.
  void copy(const void* voxels, cudaPos position, cudaExtent extent, std::chrono::nanoseconds time) {
    cudaMemcpy3DParms piece{};
    piece.srcPtr = make_cudaPitchedPtr(const_cast<void*>(voxels), extent.width * sizeof(Voxel), extent.width,
                                       extent.height);
    piece.dstArray = array_.get();
    piece.dstPos = position;
    piece.extent = extent;
    piece.kind = cudaMemcpyDefault;
    stream_.in_gap(time, [&] { check(cudaMemcpy3DAsync(&piece, stream_.native()), "filling a texture"); });
  }

  CudaStream& stream_;
  VoxelGrid grid_;
  std::shared_ptr<void> claim_;
  Owned<cudaArray_t, cudaFreeArray> array_;
  std::optional<Texture> texture_;
};

}  // namespace

std::unique_ptr<RayCaster> ray_caster(Stream& stream, const DensityVolume& volume) {
  return std::make_unique<TextureRayCaster>(stream, volume);
}

}  // namespace tactus::cuda
