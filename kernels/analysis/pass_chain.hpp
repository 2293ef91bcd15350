// Background work of many short passes. A `yielding_map` waits for the device after each, which takes longer
// than most passes of a multigrid cycle; a chain waits once, and still gives way between items.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "kernels/analysis/pass_shape.hpp"
#include "kernels/cpu/cpu_work_items.hpp"
#include "kernels/cpu/vectorized.hpp"
#include "kernels/runtime/job_buffer.hpp"

namespace tactus {
namespace cpu {

template <class Kernel>
TACTUS_WIDELY_VECTORIZED void pass_item(const Kernel kernel, int width, int begin, int end) {
  for (int y = begin / width; y * width < end; ++y) {
    const int stop = std::min(end - y * width, width);
#pragma omp simd
    for (int x = std::max(begin - y * width, 0); x < stop; ++x) call_at(kernel, x, y);
  }
}

template <class Kernel>
TACTUS_WIDELY_VECTORIZED double sum_item(const Kernel kernel, int begin, int end) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int index = begin; index < end; ++index) sum += kernel(index);
  return sum;
}

}  // namespace cpu

/// Passes that run one after the other, as often as wanted. Kernels are those of map.hpp, except that sums
/// are single doubles. For the GPU, one .cu file has to instantiate each with the macros of pass_chain.cuh.
class PassChain {
 public:
  /// `most_terms` is the length of the longest sum.
  PassChain(Stream& stream, int most_terms);
  static std::size_t device_bytes(int most_terms);

  template <class Kernel>
  void add(Extent extent, const Kernel& kernel) {
    const PassShape shape = shape_of(extent);
    if constexpr (kHasCuda) {
      if (stream_.device().is_gpu()) {
        return add_launch(shape.items(), [=](Stream& stream, int* drawn, Permit permit) {
          cuda::launch_pass(stream, shape, kernel, drawn, permit);
        });
      }
    }
    add_items(shape.items(),
              [=](int item) { cpu::pass_item(kernel, extent.width, shape.begin(item), shape.end(item)); });
  }

  template <class Kernel>
  void add(int count, const Kernel& kernel) {
    add(Extent{count, 1}, kernel);
  }

  /// kernel.finish(Σ kernel(i)), added in an order that neither threads nor preemption change.
  template <class Kernel>
  void add_sum(int count, const Kernel& kernel) {
    const PassShape shape = shape_of({count, 1});
    double* const parts = parts_.data();
    if constexpr (kHasCuda) {
      if (stream_.device().is_gpu()) {
        add_launch(shape.items(), [=](Stream& stream, int* drawn, Permit permit) {
          cuda::launch_parts(stream, shape, kernel, parts, drawn, permit);
        });
        return add_launch(1, [=](Stream& stream, int* drawn, Permit permit) {
          cuda::launch_total(stream, shape.items(), kernel, parts, drawn, permit);
        });
      }
    }
    add_items(shape.items(),
              [=](int item) { parts[item] = cpu::sum_item(kernel, shape.begin(item), shape.end(item)); });
    add_items(1, [=](int /*item*/) { kernel.finish(total(parts, shape.items())); });
  }

  /// Returns when all passes are done.
  void run();
  void clear() { passes_.clear(); }

 private:
  using Launch = std::function<void(Stream&, int* drawn, Permit)>;
  struct Pass {
    int items;
    Launch on_gpu;
    std::function<void(int item)> on_cpu;
  };

  static double total(const double* parts, int count);
  PassShape shape_of(Extent extent) const;
  void add_launch(int items, Launch launch);
  void add_items(int items, std::function<void(int)> work);
  void run_on_cpu();
  void run_on_gpu();

  Stream& stream_;
  JobBuffer<double> parts_;
  JobBuffer<int> drawn_;  // by each pass
  std::vector<Pass> passes_;
};

}  // namespace tactus
