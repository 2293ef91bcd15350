// Ways to read and write a CUDA array. Their handles are numbers, which Owned cannot hold.
#pragma once

#include "kernels/cuda/check.hpp"

namespace tactus::cuda {

template <auto Destroy>
class ArrayAccess {
 public:
  ArrayAccess(const ArrayAccess&) = delete;
  ArrayAccess& operator=(const ArrayAccess&) = delete;
  ~ArrayAccess() { consume(Destroy(handle_)); }

  unsigned long long handle() const { return handle_; }

 protected:
  explicit ArrayAccess(const cudaResourceDesc& resource) : resource_(resource) {}
  explicit ArrayAccess(cudaArray_t array) {
    resource_.resType = cudaResourceTypeArray;
    resource_.res.array.array = array;
  }

  cudaResourceDesc resource_{};
  unsigned long long handle_ = 0;
};

struct Texture : ArrayAccess<cudaDestroyTextureObject> {
  template <class ArrayOrResource>
  Texture(const ArrayOrResource& source, const cudaTextureDesc& reading) : ArrayAccess(source) {
    check(cudaCreateTextureObject(&handle_, &resource_, &reading, nullptr), "creating a texture");
  }
};

struct Surface : ArrayAccess<cudaDestroySurfaceObject> {
  explicit Surface(cudaArray_t array) : ArrayAccess(array) {
    check(cudaCreateSurfaceObject(&handle_, &resource_), "creating a surface");
  }
};

}  // namespace tactus::cuda
