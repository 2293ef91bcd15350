#pragma once

#include <vector>

#include "kernels/stream.hpp"

namespace tactus {

/// Runs work at once, on the calling thread and its OpenMP team. A recording is a list of closures.
class CpuStream : public Stream {
 public:
  CpuStream() : Stream(Device{}) {}

  /// Runs `work`, or keeps it while a recording is being made.
  virtual void run(Work work);

  void copy(void* to, const void* from, std::size_t bytes) override;
  void fill(void* memory, std::uint8_t value, std::size_t bytes) override;
  void clear_fresh(void* memory, std::size_t bytes) override;
  void stamp(std::uint64_t* time_ns) override;
  void when(const int* flag, const Work& body) override;
  void repeat(const Repetition& loop, const Work& body) override;
  void call_host(const Work* work) override;
  std::unique_ptr<Fence> create_fence() override;
  bool is_idle() override { return true; }

 private:
  class JointRecorder;

  std::unique_ptr<Recording> do_record(const Work& body) override;
  std::unique_ptr<Recorder> do_record_together(const std::vector<Stream*>& streams) override;
  Memory do_allocate(std::size_t bytes, Residence residence) override;
  std::unique_ptr<Fft> do_plan_fft(int width, int height, int batch) override;
  std::unique_ptr<Gemm> do_plan_gemm() override;
  void do_synchronize() override {}

  void execute(const Work& work);
  /// The work that `body` puts on this stream, as one closure.
  Work collect(const Work& body);

  std::vector<Work>* collected_ = nullptr;
};

inline CpuStream& as_cpu(Stream& stream) { return dynamic_cast<CpuStream&>(stream); }

std::unique_ptr<Fft> plan_fftw(CpuStream& stream, int width, int height, int batch);
std::unique_ptr<Gemm> plan_eigen_gemm(CpuStream& stream);

}  // namespace tactus
