#include "kernels/cuda/gpus.hpp"

#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>

#include "kernels/cuda/cuda_stream.hpp"

namespace tactus::cuda {

int gpu_count() {
  int count = 0;
  return consume(cudaGetDeviceCount(&count)) == cudaSuccess ? count : 0;
}

std::string name(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading a GPU's name");
  return properties.name;
}

std::string uuid(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading a GPU's UUID");
  std::string text = "GPU";
  for (int byte = 0; byte < std::ssize(properties.uuid.bytes); ++byte) {
    const bool begins_group = byte % 2 == 0 && byte != 2 && byte <= 10;
    text += fmt::format("{}{:02x}", begins_group ? "-" : "",
                        static_cast<unsigned char>(properties.uuid.bytes[byte]));
  }
  return text;
}

std::optional<std::string> why_unusable(int index) {
  int count = 0;
  cudaError_t status = consume(cudaGetDeviceCount(&count));
  if (status == cudaErrorInsufficientDriver) return "there is no NVIDIA driver, or it is too old";
  if (status == cudaSuccess && index >= count) return fmt::format("this machine has {} GPU(s)", count);
  if (status == cudaSuccess) status = consume(cudaSetDevice(index));
  if (status == cudaSuccess) status = consume(probe_kernel_image());
  if (status == cudaSuccess) return std::nullopt;
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    return "this build has no code for it (see CMAKE_CUDA_ARCHITECTURES)";
  }
  return cudaGetErrorString(status);
}

std::size_t free_bytes(int index) {
  check(cudaSetDevice(index), "selecting the device");
  std::size_t available = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&available, &total), "reading the free memory");
  return available;
}

bool grant_access(int reader, int owner) {
  int can_access = 0;
  check(cudaDeviceCanAccessPeer(&can_access, reader, owner), "looking for a link");
  if (can_access == 0) return false;
  check(cudaSetDevice(reader), "selecting the device");
  const cudaError_t status = consume(cudaDeviceEnablePeerAccess(owner, 0));
  if (status == cudaErrorTooManyPeers) return false;
  if (status != cudaErrorPeerAccessAlreadyEnabled) check(status, "opening a link");

  // Pooled memory has rights of its own.
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, owner), "finding the memory pool");
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, reader}, cudaMemAccessFlagsProtReadWrite};
  check(cudaMemPoolSetAccess(pool, &access, 1), "sharing the memory pool");
  return true;
}

std::unique_ptr<Stream> open_stream(int index, Urgency urgency) {
  return std::make_unique<CudaStream>(index, urgency);
}

void push_range(const std::string& name) { nvtxRangePushA(name.c_str()); }

void pop_range() { nvtxRangePop(); }

}  // namespace tactus::cuda
