#include "kernels/cuda/cuda_stream.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/buffer.hpp"
#include "kernels/cuda/graph_recording.hpp"
#include "kernels/cuda/host_memory.hpp"
#include "kernels/runtime/scope_exit.hpp"
#include "kernels/sums.hpp"

namespace tactus::cuda {
namespace {

Owned<cudaStream_t, cudaStreamDestroy> create_stream(Urgency urgency) {
  cudaStream_t stream = nullptr;
  if (urgency == Urgency::kUrgent) {
    int highest = 0;
    check(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "reading the stream priorities");
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest), "creating a stream");
  } else {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  }
  return Owned<cudaStream_t, cudaStreamDestroy>(stream);
}

/// By default a pool hands its free memory back at every synchronization.
void keep_memory(cudaMemPool_t pool) {
  std::uint64_t kept_bytes = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes), "sizing a memory pool");
  int never = 0;  // or a scan's allocation could wait for a job's kernel
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &never),
        "setting up a memory pool");
}

cudaMemPool_t open_device_pool(int index) {
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, index), "finding the memory pool");
  keep_memory(pool);
  return pool;
}

/// Page-locked memory that grows without stalling a stream. Null where the driver has none.
cudaMemPool_t open_host_pool(int index) {
  int is_supported = 0;
  check(cudaDeviceGetAttribute(&is_supported, cudaDevAttrHostMemoryPoolsSupported, index),
        "asking for pools of host memory");
  if (is_supported == 0) return nullptr;
  cudaMemLocation host{cudaMemLocationTypeHost, 0};
  cudaMemPool_t pool = nullptr;
  check(cudaMemGetDefaultMemPool(&pool, &host, cudaMemAllocationTypePinned),
        "finding the host's memory pool");
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, index}, cudaMemAccessFlagsProtReadWrite};
  check(cudaMemPoolSetAccess(pool, &access, 1), "opening the host's memory pool");
  keep_memory(pool);
  return pool;
}

bool is_done(cudaError_t query) {
  if (consume(query) == cudaErrorNotReady) return false;
  check(query, "queued work");
  return true;
}

/// What a stream has captured so far.
struct Capture {
  explicit Capture(cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last_nodes, nullptr, &last_node_count),
          "reading a capture");
  }

  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* last_nodes = nullptr;
  std::size_t last_node_count = 0;
};

class EventFence final : public Fence {
 public:
  explicit EventFence(const CudaStream& stream) : stream_(stream) {
    stream.native();
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    event_.reset(event);
  }

  void place() override { check(cudaEventRecord(event_.get(), stream_.native()), "recording an event"); }
  void wait() override { check(cudaEventSynchronize(event_.get()), "queued work"); }
  bool has_passed() override {
    stream_.select_device();
    return is_done(cudaEventQuery(event_.get()));
  }
  void hold(Stream& other) override { as_cuda(other).wait_for(event_.get()); }

 private:
  const CudaStream& stream_;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

}  // namespace

/// Records one graph, whose nodes may be on several devices.
class CudaStream::JointRecorder final : public Recorder {
 public:
  explicit JointRecorder(const std::vector<Stream*>& streams) : Recorder(streams) {
    for (std::size_t index = 0; index < streams_.size(); ++index) {
      member(index).select_device();
      capturing_.push_back(create_stream(member(index).urgency_));
    }
    member(0).select_device();
    member(0).operations_ = {};
    check(cudaStreamBeginCapture(capturing_.front().get(), cudaStreamCaptureModeThreadLocal),
          "starting a capture");
    for (std::size_t index = 0; index < streams_.size(); ++index)
      member(index).target_ = capturing_[index].get();
  }

  ~JointRecorder() override {
    if (!capturing_.empty()) consume(end_capture());
  }

  std::unique_ptr<Recording> finish() override {
    member(0).select_device();
    check(end_capture(), "ending a capture");
    OperationCount operations = member(0).operations_;
    operations.recorded *= static_cast<int>(streams_.size());  // The devices do alike.
    return std::make_unique<GraphRecording>(member(0), std::move(graph_), operations);
  }

 private:
  CudaStream& member(std::size_t index) const { return static_cast<CudaStream&>(*streams_[index]); }

  cudaError_t end_capture() {
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(capturing_.front().get(), &graph);
    graph_.reset(graph);
    for (std::size_t index = 0; index < streams_.size(); ++index)
      member(index).target_ = member(index).stream_.get();
    capturing_.clear();
    return status;
  }

  std::vector<Owned<cudaStream_t, cudaStreamDestroy>> capturing_;
  Owned<cudaGraph_t, cudaGraphDestroy> graph_;
};

CudaStream::CudaStream(int index, Urgency urgency) : Stream(Device{index}), urgency_(urgency) {
  check(cudaSetDevice(index), "selecting the device");
  stream_ = create_stream(urgency);
  target_ = stream_.get();
  if (urgency != Urgency::kNormal) {
    device_pool_ = open_device_pool(index);
    host_pool_ = open_host_pool(index);
  }
  constexpr std::size_t kScratchBytes = sizeof(Sums<kMostSums>) * (1 + kMostReductionBlocks);
  reduction_scratch_ = allocate(kScratchBytes, Residence::kDevice);
  fill(reduction_scratch_.get(), 0, kScratchBytes);
  if (urgency == Urgency::kBackground) {  // they must not count as a job's memory
    item_counter();
    staging();
  }
}

CudaStream::~CudaStream() { consume(cudaStreamSynchronize(stream_.get())); }

void CudaStream::select_device() const { check(cudaSetDevice(*device().cuda_index), "selecting the device"); }

cudaStream_t CudaStream::native() const {
  select_device();
  return target_;
}

cudaStream_t CudaStream::next_operation() {
  give_way();
  if (recording()) {
    ++operations_.recorded;
    ++operations_.usual;
    ++operations_.most;
  }
  return native();
}

void CudaStream::wait_for(cudaEvent_t event) {
  check(cudaStreamWaitEvent(native(), event), "ordering two streams");
  has_waited_ = true;
}

const ItemCounter& CudaStream::item_counter() {
  if (!item_counter_) {
    int multiprocessors = 0;
    check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, *device().cuda_index),
          "counting multiprocessors");
    item_counter_ = {Buffer<int>(*this, 1), HostBuffer<int>(*this, 1), multiprocessors};
  }
  return *item_counter_;
}

const HostBuffer<std::byte>& CudaStream::staging() {
  // Two would stay in the cores' caches, and the bus is half as fast then.
  constexpr std::size_t kBuffers = 8;
  constexpr std::size_t kBufferBytes = 4 << 20;
  while (staging_.size() < kBuffers) staging_.emplace_back(*this, kBufferBytes);
  return staging_.front();
}

void CudaStream::copy(void* to, const void* from, std::size_t bytes) {
  // Other streams' copies wait for one that is under way, and from pageable memory their launches do too.
  constexpr std::size_t kPieceBytes = 1 << 20;
  const std::size_t step = is_in_pieces() && !recording() ? kPieceBytes : bytes;
  for (std::size_t first = 0; first < bytes; first += step) {
    check(cudaMemcpyAsync(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                          std::min(step, bytes - first), cudaMemcpyDefault, next_operation()),
          "a copy");
  }
}

void CudaStream::copy_all_in_gaps(std::span<const ByteCopy> copies) {
  if (staging_.empty()) return Stream::copy_all_in_gaps(copies);
  select_device();
  copy_staged(*this, copies, staging_);
}

void CudaStream::fill(void* memory, std::uint8_t value, std::size_t bytes) {
  if (bytes > 0) check(cudaMemsetAsync(memory, value, bytes, next_operation()), "filling memory");
}

void CudaStream::stamp(std::uint64_t* time_ns) { launch_stamp(*this, time_ns); }

void CudaStream::when(const int* flag, const Work& body) {
  if (!recording()) {
    if (download(*this, flag, 1).front() != 0) body();
    return;
  }
  const cudaGraphConditionalHandle condition = create_condition();
  launch_set_condition(*this, condition, flag);
  add_conditional_node(condition, cudaGraphCondTypeIf, 1, body);
}

void CudaStream::repeat(const Repetition& loop, const Work& body) {
  if (!recording()) return Stream::repeat(loop, body);
  const cudaGraphConditionalHandle condition = create_condition();
  launch_begin_loop(*this, condition, loop);
  add_conditional_node(condition, cudaGraphCondTypeWhile, loop.most_passes, [&] {
    body();
    launch_end_pass(*this, condition, loop);
  });
}

void CudaStream::call_host(const Work* work) {
  const auto call = [](void* function) { (*static_cast<const Work*>(function))(); };
  check(cudaLaunchHostFunc(native(), call, const_cast<Work*>(work)), "calling the host");
}

cudaGraphConditionalHandle CudaStream::create_condition() const {
  cudaGraphConditionalHandle condition = 0;
  check(cudaGraphConditionalHandleCreate(&condition, Capture(native()).graph), "creating a condition");
  return condition;
}

void CudaStream::add_conditional_node(cudaGraphConditionalHandle condition, cudaGraphConditionalNodeType type,
                                      int most_runs, const Work& body) {
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeConditional;
  parameters.conditional.handle = condition;
  parameters.conditional.type = type;
  parameters.conditional.size = 1;
  const Capture so_far(native());
  cudaGraphNode_t node = nullptr;
  check(
      cudaGraphAddNode(&node, so_far.graph, so_far.last_nodes, nullptr, so_far.last_node_count, &parameters),
      "adding a conditional node");
  check(cudaStreamUpdateCaptureDependencies(native(), &node, nullptr, 1, cudaStreamSetCaptureDependencies),
        "continuing after a conditional node");
  const OperationCount before = operations_;
  capture(parameters.conditional.phGraph_out[0], body);
  if (type == cudaGraphCondTypeIf) operations_.usual = before.usual;
  operations_.most = before.most + most_runs * (operations_.most - before.most);
}

std::unique_ptr<Fence> CudaStream::create_fence() { return std::make_unique<EventFence>(*this); }

bool CudaStream::is_idle() { return is_done(cudaStreamQuery(native())); }

std::unique_ptr<Recording> CudaStream::do_record(const Work& body) {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0), "creating a graph");
  Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
  operations_ = {};
  capture(graph, body);
  return std::make_unique<GraphRecording>(*this, std::move(owner), operations_);
}

std::unique_ptr<Recorder> CudaStream::do_record_together(const std::vector<Stream*>& streams) {
  return std::make_unique<JointRecorder>(streams);
}

void CudaStream::capture(cudaGraph_t graph, const Work& body) {
  native();
  const auto capturing = create_stream(urgency_);
  const ScopeExit restore([this, outer = std::exchange(target_, capturing.get())] { target_ = outer; });
  check(cudaStreamBeginCaptureToGraph(target_, graph, nullptr, nullptr, 0, cudaStreamCaptureModeThreadLocal),
        "starting a capture");
  try {
    body();
  } catch (...) {
    consume(cudaStreamEndCapture(target_, &graph));
    throw;
  }
  check(cudaStreamEndCapture(target_, &graph), "ending a capture");
}

Memory CudaStream::do_allocate(std::size_t bytes, Residence residence) {
  native();
  const bool is_on_host = residence == Residence::kHost;
  cudaMemPool_t pool = is_on_host ? host_pool_ : device_pool_;
  const bool is_pooled = pool != nullptr && bytes > 0;
  if (is_on_host && !is_pooled) return allocate_locked(bytes);
  void* pointer = nullptr;
  const cudaError_t status =
      is_pooled ? cudaMallocFromPoolAsync(&pointer, bytes, pool, stream_.get()) : cudaMalloc(&pointer, bytes);
  if (consume(status) == cudaErrorMemoryAllocation) return {nullptr, nullptr};
  check(status, "allocating memory");
  if (!is_pooled) return {pointer, Release<cudaFree>()};
  Memory memory(pointer, [stream = stream_](void* freed) { consume(cudaFreeAsync(freed, stream.get())); });
  if (is_on_host) synchronize();  // The host may use it only once the stream has come this far.
  return memory;
}

std::unique_ptr<Fft> CudaStream::do_plan_fft(int width, int height, int batch) {
  return plan_cufft(*this, width, height, batch);
}

std::unique_ptr<Gemm> CudaStream::do_plan_gemm() { return plan_cublas_gemm(*this); }

void CudaStream::do_synchronize() {
  if (!is_in_pieces()) return check(cudaStreamSynchronize(native()), "queued work");
  // That call would also wait while another thread makes a memory pool grow, which takes 10 ms.
  EventFence end(*this);
  end.place();
  end.wait();
}

}  // namespace tactus::cuda
