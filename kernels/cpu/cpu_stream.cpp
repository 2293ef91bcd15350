#include "kernels/cpu/cpu_stream.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "kernels/runtime/scope_exit.hpp"

namespace tactus {
namespace {

/// A larger buffer is left to the system's pages of zeros. So a scan that proves too large has used none of
/// it. A smaller one is filled at once, which spares its first frame the page faults.
constexpr std::size_t kMostFilledBytes = std::size_t{64} << 20;
/// A larger buffer gets pages of its own. The heap would keep them from the system after the scan has ended.
constexpr std::size_t kMostHeapBytes = std::size_t{1} << 20;

class ClosureRecording final : public Recording {
 public:
  explicit ClosureRecording(Stream::Work work) : work_(std::move(work)) {}
  void replay() override { work_(); }

 private:
  Stream::Work work_;
};

/// Work is done by the time that a fence can be placed behind it.
class PassedFence final : public Fence {
 public:
  void place() override {}
  void wait() override {}
  bool has_passed() override { return true; }
  void hold(Stream& /*other*/) override {}
};

Stream::Work in_order(std::vector<Stream::Work> steps) {
  return [steps = std::move(steps)] {
    for (const Stream::Work& step : steps) step();
  };
}

}  // namespace

/// Records all streams into one list, since the order of the calls meets every fence.
class CpuStream::JointRecorder final : public Recorder {
 public:
  explicit JointRecorder(const std::vector<Stream*>& streams) : Recorder(streams) { collect_into(&steps_); }
  ~JointRecorder() override { collect_into(nullptr); }

  std::unique_ptr<Recording> finish() override {
    return std::make_unique<ClosureRecording>(in_order(std::move(steps_)));
  }

 private:
  void collect_into(std::vector<Work>* steps) {
    for (Stream* stream : streams_) static_cast<CpuStream*>(stream)->collected_ = steps;
  }

  std::vector<Work> steps_;
};

void CpuStream::run(Work work) {
  if (collected_ != nullptr) {
    collected_->emplace_back([this, work = std::move(work)] { execute(work); });
  } else {
    execute(work);
  }
}

void CpuStream::execute(const Work& work) {
  give_way();
  note_waiting(true);
  const ScopeExit done([this] { note_waiting(false); });
  work();
}

void CpuStream::copy(void* to, const void* from, std::size_t bytes) {
  run([=] {
    constexpr std::size_t kPieceBytes = 1 << 18;
#pragma omp parallel for if (bytes > 2 * kPieceBytes)
    for (std::size_t first = 0; first < bytes; first += kPieceBytes) {
      std::copy_n(static_cast<const std::uint8_t*>(from) + first, std::min(kPieceBytes, bytes - first),
                  static_cast<std::uint8_t*>(to) + first);
    }
  });
}

void CpuStream::fill(void* memory, std::uint8_t value, std::size_t bytes) {
  run([=] { std::fill_n(static_cast<std::uint8_t*>(memory), bytes, value); });
}

void CpuStream::clear_fresh(void* memory, std::size_t bytes) {
  if (bytes <= kMostFilledBytes) fill(memory, 0, bytes);
}

void CpuStream::stamp(std::uint64_t* time_ns) {
  run([=] {
    *time_ns = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  });
}

void CpuStream::when(const int* flag, const Work& body) {
  run([flag, work = collect(body)] {
    if (*flag != 0) work();
  });
}

void CpuStream::repeat(const Repetition& loop, const Work& body) {
  run([loop, work = collect(body)] {
    *loop.passes = 0;
    do {
      work();
    } while (++*loop.passes < loop.most_passes && (loop.until == nullptr || *loop.until == 0));
  });
}

void CpuStream::call_host(const Work* work) {
  run([this, work] {
    note_waiting(false);  // The time is the host function's, and says nothing of the device.
    (*work)();
  });
}

std::unique_ptr<Fence> CpuStream::create_fence() { return std::make_unique<PassedFence>(); }

std::unique_ptr<Recording> CpuStream::do_record(const Work& body) {
  return std::make_unique<ClosureRecording>(collect(body));
}

std::unique_ptr<Recorder> CpuStream::do_record_together(const std::vector<Stream*>& streams) {
  return std::make_unique<JointRecorder>(streams);
}

Memory CpuStream::do_allocate(std::size_t bytes, Residence /*residence*/) {
  if (bytes > kMostHeapBytes) {
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return {pages == MAP_FAILED ? nullptr : pages, [bytes](void* memory) { munmap(memory, bytes); }};
  }
  constexpr std::size_t kCacheLine = 64;
  return {std::aligned_alloc(kCacheLine, (bytes + kCacheLine - 1) / kCacheLine * kCacheLine),
          [](void* memory) { std::free(memory); }};
}

std::unique_ptr<Fft> CpuStream::do_plan_fft(int width, int height, int batch) {
  return plan_fftw(*this, width, height, batch);
}

std::unique_ptr<Gemm> CpuStream::do_plan_gemm() { return plan_eigen_gemm(*this); }

Stream::Work CpuStream::collect(const Work& body) {
  std::vector<Work> steps;
  const ScopeExit restore([this, outer = std::exchange(collected_, &steps)] { collected_ = outer; });
  body();
  return in_order(std::move(steps));
}

}  // namespace tactus
