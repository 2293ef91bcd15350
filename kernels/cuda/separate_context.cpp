#include <cuda.h>

#include <string>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/gpus.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus::cuda {
namespace {

/// Linking the driver would keep the program from starting on a machine without one.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault),
        "finding a function of the driver");
  if (function == nullptr) throw Error(std::string("the GPU's driver lacks ") + name);
  return reinterpret_cast<Function*>(function);
}

void check_context(CUresult status) {
  if (status != CUDA_SUCCESS)
    throw Error("the GPU failed in using a second context, with code " + std::to_string(status));
}

}  // namespace

SeparateContext open_separate_context(int index) {
  const auto push = driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent");
  const auto pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent");
  const auto destroy = driver_function<decltype(cuCtxDestroy)>("cuCtxDestroy");
  CUdevice device = 0;
  check_context(driver_function<decltype(cuDeviceGet)>("cuDeviceGet")(&device, index));
  CUcontext created = nullptr;
  check_context(driver_function<decltype(cuCtxCreate)>("cuCtxCreate")(&created, nullptr, 0, device));
  const std::shared_ptr<CUctx_st> context(created, destroy);
  check_context(pop(&created));
  return [=](const std::function<void()>& work) {
    check_context(push(context.get()));
    const ScopeExit leave([pop] {
      CUcontext left = nullptr;
      pop(&left);
    });
    work();
  };
}

}  // namespace tactus::cuda
