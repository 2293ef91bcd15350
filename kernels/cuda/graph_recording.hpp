#pragma once

#include <chrono>
#include <limits>
#include <utility>

#include "kernels/cuda/cuda_stream.hpp"

namespace tactus::cuda {

/// A CUDA graph. No kernel can be launched while one is instantiated, uploaded or destroyed. If the frames of
/// other scans leave no gap for that, it is put off until the first replay.
class GraphRecording final : public Recording {
 public:
  GraphRecording(CudaStream& stream, Owned<cudaGraph_t, cudaGraphDestroy> graph,
                 const OperationCount& operations)
      : stream_(stream), graph_(std::move(graph)), operations_(operations) {
    if (operations_.recorded <= kMostRecorded && stream_.may_stall(stall())) instantiate();
  }

  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;
  ~GraphRecording() override {
    try {
      if (executable_) stream_.await_stall(stall());
    } catch (const std::exception&) {
      // A cancelled task cannot wait any more.
    }
  }

  void replay() override {
    if (!executable_) instantiate();
    check(cudaGraphLaunch(executable_.get(), stream_.native()), "launching a graph");
  }

  double worst_case_ratio() const override {
    if (!executable_) return std::numeric_limits<double>::infinity();
    return operations_.usual > 0 ? operations_.most / operations_.usual : 1;
  }

  bool is_huge() const override { return !executable_ || operations_.most > kMostExecuted; }

 private:
  static constexpr int kMostRecorded = 5000;
  static constexpr double kMostExecuted = 200'000;  // about a second of short kernels

  /// Returns how long each of those calls stalls the device, as measured on an H200.
  std::chrono::nanoseconds stall() const { return std::chrono::microseconds(200 + 3 * operations_.recorded); }

  void instantiate() {
    stream_.select_device();
    stream_.await_stall(2 * stall());  // The call begins with work that stalls nothing.
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph_.get(), 0), "instantiating a graph");
    executable_.reset(executable);
    stream_.await_stall(stall());
    check(cudaGraphUpload(executable, stream_.native()), "uploading a graph");
  }

  CudaStream& stream_;
  Owned<cudaGraph_t, cudaGraphDestroy> graph_;
  OperationCount operations_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace tactus::cuda
