// The one-thread kernels through which a stream reads the clock, branches and loops.
#include "kernels/cuda/launch.cuh"

namespace tactus::cuda {
namespace {

__global__ void stamp(std::uint64_t* time_ns) {
  await_predecessor();
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*time_ns));
}

__global__ void set_condition(cudaGraphConditionalHandle condition, const int* flag) {
  await_predecessor();
  cudaGraphSetConditional(condition, *flag != 0);
}

__global__ void begin_loop(cudaGraphConditionalHandle condition, Repetition loop) {
  await_predecessor();
  *loop.passes = 0;
  cudaGraphSetConditional(condition, 1);
}

__global__ void end_pass(cudaGraphConditionalHandle condition, Repetition loop) {
  await_predecessor();
  const bool is_done = loop.until != nullptr && *loop.until != 0;
  if (++*loop.passes == loop.most_passes || is_done) cudaGraphSetConditional(condition, 0);
}

}  // namespace

cudaError_t probe_kernel_image() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, stamp);
}

void launch_stamp(Stream& stream, std::uint64_t* time_ns) { launch(stream, stamp, {1, 1}, time_ns); }

void launch_set_condition(Stream& stream, cudaGraphConditionalHandle condition, const int* flag) {
  launch(stream, set_condition, {1, 1}, condition, flag);
}

void launch_begin_loop(Stream& stream, cudaGraphConditionalHandle condition, const Repetition& loop) {
  launch(stream, begin_loop, {1, 1}, condition, loop);
}

void launch_end_pass(Stream& stream, cudaGraphConditionalHandle condition, const Repetition& loop) {
  launch(stream, end_pass, {1, 1}, condition, loop);
}

}  // namespace tactus::cuda
