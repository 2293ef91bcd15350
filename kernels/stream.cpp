#include "kernels/stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/cuda/gpus.hpp"
#include "kernels/error.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus {
namespace {

/// Adds `bytes` to the total until the result is destroyed.
std::shared_ptr<void> count_in(const std::shared_ptr<std::atomic<std::size_t>>& total, std::size_t bytes) {
  *total += bytes;
  return {nullptr, [total, bytes](void* /*nothing*/) { *total -= bytes; }};
}

}  // namespace

std::vector<ByteCopy> in_slices(std::span<const ByteCopy> copies, std::size_t most_bytes) {
  std::vector<ByteCopy> slices;
  for (const auto& [to, from, bytes] : copies) {
    for (std::size_t first = 0; first < bytes; first += most_bytes) {
      slices.push_back({static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                        std::min(most_bytes, bytes - first)});
    }
  }
  return slices;
}

Recorder::Recorder(std::vector<Stream*> streams) : streams_(std::move(streams)) {
  for (const Stream* stream : streams_) stream->refuse_while_recording("recording");
  for (Stream* stream : streams_) stream->recording_ = true;
}

Recorder::~Recorder() {
  for (Stream* stream : streams_) stream->recording_ = false;
}

std::unique_ptr<Stream> Stream::open(const Device& device, Urgency urgency) {
  if (!device.is_gpu()) return std::make_unique<CpuStream>();
  if constexpr (kHasCuda) return cuda::open_stream(*device.cuda_index, urgency);
  throw Error("this program was built without CUDA; use the CPU");
}

std::unique_ptr<Recording> Stream::record(const Work& body) {
  refuse_while_recording("recording");
  recording_ = true;
  const ScopeExit done([this] { recording_ = false; });
  return do_record(body);
}

std::unique_ptr<Recorder> Stream::record_with(std::vector<Stream*> others) {
  others.insert(others.begin(), this);
  return do_record_together(others);
}

std::unique_ptr<Recorder> Stream::do_record_together(const std::vector<Stream*>& /*streams*/) {
  throw std::logic_error("this kind of stream cannot record together with others");
}

Memory Stream::allocate(std::size_t bytes, Residence residence) {
  refuse_while_recording("allocation");
  if (residence == Residence::kHost && memory_check_) memory_check_(bytes);
  std::shared_ptr<void> counted =
      residence == Residence::kHost ? count_in(held_host_bytes_, bytes) : claim(bytes);
  Memory memory = do_allocate(bytes, residence);
  if (!memory && bytes > 0) {
    throw Error(fmt::format("{} has no room for another {:.0f} MiB; use a smaller matrix or fewer coils",
                            describe(device_), static_cast<double>(bytes) / (1 << 20)));
  }
  return {memory.release(),
          [release = memory.get_deleter(), counted = std::move(counted)](void* pointer) mutable {
            release(pointer);
            counted = nullptr;
          }};
}

std::shared_ptr<void> Stream::claim(std::size_t bytes) {
  if (gate_ != nullptr) gate_->check_memory(held_bytes() + bytes);
  if (memory_check_) memory_check_(bytes);
  return count_in(held_bytes_, bytes);
}

Permit Stream::await_turn() {
  refuse_while_recording("work that yields");
  return gate_ != nullptr ? gate_->await_turn() : Permit{};
}

void Stream::in_gap(std::chrono::nanoseconds length, const Work& body) {
  refuse_while_recording("waiting for a gap");
  if (gate_ != nullptr) gate_->await_gap(length);
  body();
  synchronize();
}

void Stream::in_pieces(const Work& body) {
  if (gate_ != nullptr) permit_ = gate_->await_turn();
  const ScopeExit restore(
      [this, outer = std::exchange(is_in_pieces_, gate_ != nullptr)] { is_in_pieces_ = outer; });
  body();
}

void Stream::await_next_piece() {
  if (!device_.is_gpu() && !permit_.is_revoked()) return;
  // Nothing may queue up on a GPU, or it would still be running when a frame has taken the turn.
  if (!recording_) synchronize();
  permit_ = gate_->await_turn();
}

bool Stream::may_stall(std::chrono::nanoseconds length) const {
  return !is_in_pieces_ || length <= gate_->longest_gap();
}

void Stream::precompile(const Work& call) {
  constexpr std::chrono::milliseconds kCompilationTime{500};
  if (!may_stall(kCompilationTime)) gate_->run_in_separate_context(call);
}

void Stream::await_stall(std::chrono::nanoseconds length) {
  if (is_in_pieces_) gate_->await_gap(std::min(length, gate_->longest_gap()));
}

void Stream::copy_in_gaps(void* to, const void* from, std::size_t bytes) {
  copy_all_in_gaps(std::array{ByteCopy{to, from, bytes}});
}

void Stream::copy_all_in_gaps(std::span<const ByteCopy> copies) {
  constexpr std::size_t kSliceBytes = 1 << 20;
  constexpr std::size_t kPageableBytesPerNs = 5;
  for (const ByteCopy& slice : in_slices(copies, kSliceBytes))
    in_gap(std::chrono::nanoseconds(slice.bytes / kPageableBytesPerNs),
           [&] { copy(slice.to, slice.from, slice.bytes); });
}

void Stream::repeat(const Repetition& loop, const Work& body) {
  int passes = 0;
  for (int is_done = 0; is_done == 0 && passes < loop.most_passes; ++passes) {
    body();
    if (loop.until == nullptr) continue;
    copy(&is_done, loop.until, sizeof(int));
    synchronize();
  }
  copy(loop.passes, &passes, sizeof(int));
  synchronize();
}

void Stream::call_host(const Work* work) {
  synchronize();
  (*work)();
}

std::unique_ptr<Fft> Stream::plan_fft(int width, int height, int batch) {
  refuse_while_recording("FFT planning");
  return do_plan_fft(width, height, batch);
}

std::unique_ptr<Gemm> Stream::plan_gemm() {
  refuse_while_recording("GEMM planning");
  return do_plan_gemm();
}

void Stream::synchronize() {
  refuse_while_recording("waiting for the device");
  note_waiting(true);
  const ScopeExit done([this] { note_waiting(false); });
  do_synchronize();
}

void Stream::note_waiting(bool is_waiting) {
  using Clock = std::chrono::steady_clock;
  waits_since_.store(is_waiting ? Clock::now() : Clock::time_point::max(), std::memory_order_relaxed);
}

std::chrono::nanoseconds Stream::time_in_wait() const {
  const auto now = std::chrono::steady_clock::now();
  return now - std::min(now, waits_since_.load());
}

void Stream::refuse_while_recording(const char* action) const {
  if (recording_) throw std::logic_error(fmt::format("{} is not allowed inside a recording", action));
}

}  // namespace tactus
