#pragma once

#include <cuda.h>

#include <string>

#include "kernels/cuda/check.hpp"

namespace tactus::cuda {

/// While it lives, the calling thread's CUDA calls go to a context of its own, whose locks hold up no stream.
class SeparateContext {
 public:
  explicit SeparateContext(int index) {
    CUdevice device = 0;
    check_driver(find<decltype(cuDeviceGet)>("cuDeviceGet")(&device, index));
    check_driver(find<decltype(cuCtxCreate)>("cuCtxCreate")(&context_, nullptr, 0, device));
  }
  SeparateContext(const SeparateContext&) = delete;
  SeparateContext& operator=(const SeparateContext&) = delete;
  ~SeparateContext() { destroy_(context_); }  // That makes the earlier context current again.

 private:
  /// Linking the driver would keep the program from starting on a machine without one.
  template <class Function>
  static Function* find(const char* name) {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault),
          "finding a function of the driver");
    if (function == nullptr) throw Error(std::string("the GPU's driver lacks ") + name);
    return reinterpret_cast<Function*>(function);
  }

  static void check_driver(CUresult status) {
    if (status != CUDA_SUCCESS)
      throw Error("the GPU failed in creating a context, with code " + std::to_string(status));
  }

  decltype(cuCtxDestroy)* destroy_ = find<decltype(cuCtxDestroy)>("cuCtxDestroy");
  CUcontext context_ = nullptr;
};

}  // namespace tactus::cuda
