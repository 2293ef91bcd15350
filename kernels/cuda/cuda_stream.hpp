#pragma once

#include <optional>
#include <utility>

#include "kernels/buffer.hpp"
#include "kernels/cuda/check.hpp"
#include "kernels/stream.hpp"

namespace tactus::cuda {

inline constexpr int kMostReductionBlocks = 1024;

/// What work_items.cuh keeps with a stream.
struct ItemCounter {
  Buffer<int> on_device;
  HostBuffer<int> on_host;
  int multiprocessors;
};

/// The operations of a recording.
struct OperationCount {
  int recorded = 0;
  double usual = 0;  ///< counts no conditional work, and one pass of each loop
  double most = 0;
};

/// A CUDA stream. A recording is a CUDA graph, in which `when` and `repeat` are conditional nodes.
class CudaStream final : public Stream {
 public:
  CudaStream(int index, Urgency urgency);
  ~CudaStream() override;

  /// Makes its GPU the calling thread's current one.
  void select_device() const;
  /// The stream that takes work now. Also selects the device.
  cudaStream_t native() const;
  /// Returns that stream for one more operation, once the operation may start.
  cudaStream_t next_operation();
  /// Orders this stream behind an event.
  void wait_for(cudaEvent_t event);
  /// Whether the next kernel follows only this stream's own work, and so may start as that drains.
  bool may_launch_early() { return !std::exchange(has_waited_, false); }
  /// Shared by this stream's reductions, which run one after another: a zeroed counter, then the blocks'
  /// sums.
  void* reduction_scratch() const { return reduction_scratch_.get(); }
  const ItemCounter& item_counter();
  /// Page-locked memory for a job's copies. A pitched copy from other memory keeps the driver busy for a
  /// millisecond a MiB, and no frame can be launched meanwhile.
  const HostBuffer<std::byte>& staging();

  void copy(void* to, const void* from, std::size_t bytes) override;
  void copy_all_in_gaps(std::span<const ByteCopy> copies) override;
  void fill(void* memory, std::uint8_t value, std::size_t bytes) override;
  void stamp(std::uint64_t* time_ns) override;
  void when(const int* flag, const Work& body) override;
  void repeat(const Repetition& loop, const Work& body) override;
  void call_host(const Work* work) override;
  std::unique_ptr<Fence> create_fence() override;
  bool is_idle() override;

 private:
  class JointRecorder;

  std::unique_ptr<Recording> do_record(const Work& body) override;
  std::unique_ptr<Recorder> do_record_together(const std::vector<Stream*>& streams) override;
  Memory do_allocate(std::size_t bytes, Residence residence) override;
  std::unique_ptr<Fft> do_plan_fft(int width, int height, int batch) override;
  std::unique_ptr<Gemm> do_plan_gemm() override;
  void do_synchronize() override;

  /// Adds the work that `body` puts on this stream to `graph`.
  void capture(cudaGraph_t graph, const Work& body);
  cudaGraphConditionalHandle create_condition() const;
  void add_conditional_node(cudaGraphConditionalHandle condition, cudaGraphConditionalNodeType type,
                            int most_runs, const Work& body);

  Urgency urgency_;
  std::shared_ptr<CUstream_st> stream_;  ///< pooled memory is released on it, and keeps it alive
  cudaStream_t target_ = nullptr;        ///< stream_, or the stream that is capturing
  cudaMemPool_t device_pool_ = nullptr;
  cudaMemPool_t host_pool_ = nullptr;
  bool has_waited_ = false;
  OperationCount operations_;  ///< since the latest recording began
  Memory reduction_scratch_;
  std::optional<ItemCounter> item_counter_;
  std::vector<HostBuffer<std::byte>> staging_;
};

inline CudaStream& as_cuda(Stream& stream) { return dynamic_cast<CudaStream&>(stream); }

// libraries.cpp
std::unique_ptr<Fft> plan_cufft(CudaStream& stream, int width, int height, int batch);
std::unique_ptr<Gemm> plan_cublas_gemm(CudaStream& stream);

// control.cu
/// Succeeds if the current GPU can run this build's kernels.
cudaError_t probe_kernel_image();
void launch_stamp(Stream& stream, std::uint64_t* time_ns);
void launch_set_condition(Stream& stream, cudaGraphConditionalHandle condition, const int* flag);
void launch_begin_loop(Stream& stream, cudaGraphConditionalHandle condition, const Repetition& loop);
void launch_end_pass(Stream& stream, cudaGraphConditionalHandle condition, const Repetition& loop);

}  // namespace tactus::cuda
