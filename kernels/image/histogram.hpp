// A histogram whose time does not depend on the data: votes that are counted at once never share a counter.
// For the GPU, one .cu file has to instantiate each kernel with the macro of cuda/histogram.cuh.
#pragma once

#include "kernels/cpu/cpu_histogram.hpp"
#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/cuda/declarations.hpp"

namespace tactus {

/// Counts the Votes of kernel(0) to kernel(count − 1), and then calls kernel.finish(result->below).
template <class Kernel>
void histogram(Stream& stream, int count, const Kernel& kernel, Histogram* result) {
  if constexpr (kHasCuda) {
    if (stream.device().is_gpu()) return cuda::histogram(stream, count, kernel, result);
  }
  as_cpu(stream).run([=] { cpu::histogram(count, kernel, *result); });
}

}  // namespace tactus
