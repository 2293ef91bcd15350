// The seam between algorithms and back ends. Algorithms put work on a Stream and never learn where it runs;
// `map` and `reduce` in map.hpp complete the set of operations.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "kernels/complex.hpp"
#include "kernels/device.hpp"
#include "kernels/gate.hpp"

namespace tactus {

using Memory = std::unique_ptr<void, std::function<void(void*)>>;

/// Except on a normal stream, memory comes from pools, since cudaMalloc, cudaFree and locking pages stall
/// every stream.
enum class Urgency {
  kNormal,
  kUrgent,  ///< its kernels get free multiprocessors first
  kBackground,
};

enum class Residence {
  kDevice,
  kHost,  ///< page-locked, so that copies to and from the device need not wait
};

struct ByteCopy {
  void* to;
  const void* from;
  std::size_t bytes;
};

std::vector<ByteCopy> in_slices(std::span<const ByteCopy> copies, std::size_t most_bytes);

/// The passes of a loop. The pointers are to device memory.
struct Repetition {
  int most_passes;   ///< at least 1
  const int* until;  ///< the loop ends after a pass that leaves it non-zero; may be null
  int* passes;       ///< counts them
};

/// The sign of a Fourier transform's exponent. Neither direction is normalized.
enum class FftSign { kForward = -1, kInverse = 1 };

/// In-place transforms of a batch of images, on the stream that planned them.
class Fft {
 public:
  virtual ~Fft() = default;
  virtual void transform(Complex* images, FftSign sign) = 0;
};

/// result[b] = left[b] · right[b], on dense row-major matrices. A stride of 0 shares a factor among the
/// batch.
struct MatrixProduct {
  int rows;
  int inner;
  int columns;
  int batch;
  const Complex* left;
  int left_stride;
  const Complex* right;
  int right_stride;
  Complex* result;
};

class Gemm {
 public:
  virtual ~Gemm() = default;
  virtual void multiply(const MatrixProduct& product) = 0;
};

/// Work that was recorded once and can be put on its stream again and again.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay() = 0;
  /// How many times longer than a usual replay one can take, with all its conditional work and passes.
  /// Infinite if that is not known.
  virtual double worst_case_ratio() const { return std::numeric_limits<double>::infinity(); }
  /// Whether it has so many operations that a device should not be given them all at once.
  virtual bool is_huge() const { return false; }
};

class Stream;

/// Collects the work of several streams, with the fences between them, for as long as it lives. Their work
/// has to begin after a fence of the first, and to end before one that the first waits for.
class Recorder {
 public:
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder();
  /// The result is replayed on the first stream.
  virtual std::unique_ptr<Recording> finish() = 0;

 protected:
  explicit Recorder(std::vector<Stream*> streams);

  const std::vector<Stream*> streams_;
};

/// A point in a stream's work that a thread or another stream can wait for.
class Fence {
 public:
  virtual ~Fence() = default;
  virtual void place() = 0;
  virtual void wait() = 0;
  /// Any thread may ask.
  virtual bool has_passed() = 0;
  /// Later work on `other`, a stream of the same back end, waits for this point.
  virtual void hold(Stream& other) = 0;
};

/// An ordered queue of work on one device, fed by one thread at a time. It must outlive what it creates.
class Stream {
 public:
  using Work = std::function<void()>;

  static std::unique_ptr<Stream> open(const Device& device, Urgency urgency = Urgency::kNormal);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  const Device& device() const { return device_; }

  // Work, which can be recorded.

  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(void* memory, std::uint8_t value, std::size_t bytes) = 0;
  /// Writes the device's clock to device memory.
  virtual void stamp(std::uint64_t* time_ns) = 0;
  /// The work that `body` puts on this stream runs only if `*flag`, in device memory, is non-zero by then.
  virtual void when(const int* flag, const Work& body) = 0;
  virtual void repeat(const Repetition& loop, const Work& body);
  /// Calls `work` on some thread of the host when its turn comes. It must neither throw nor use the device,
  /// and has to outlive that. A GPU refuses it inside a recorded `when` or `repeat`.
  virtual void call_host(const Work* work);

  // Set-up and waiting, which a recording refuses: a frame must never stall on them.

  /// Collects the work that `body` puts on this stream without running it.
  std::unique_ptr<Recording> record(const Work& body);
  /// Records this stream together with `others`, which may be on other devices; see DeviceGroup.
  std::unique_ptr<Recorder> record_with(std::vector<Stream*> others);
  Memory allocate(std::size_t bytes, Residence residence);
  /// Sets fresh device memory to zero.
  virtual void clear_fresh(void* memory, std::size_t bytes) { fill(memory, 0, bytes); }
  std::unique_ptr<Fft> plan_fft(int width, int height, int batch);
  std::unique_ptr<Gemm> plan_gemm();
  void synchronize();
  virtual std::unique_ptr<Fence> create_fence() = 0;
  /// Whether all work so far is done.
  virtual bool is_idle() = 0;
  /// Returns how long the stream's thread has been waiting for the device, or on the CPU been in one
  /// operation. Any thread may ask.
  std::chrono::nanoseconds time_in_wait() const;

  /// Counts device memory that does not come from `allocate`, such as a texture's, until the result is gone.
  std::shared_ptr<void> claim(std::size_t bytes);
  /// The device memory that is allocated or claimed through this stream.
  std::size_t held_bytes() const { return *held_bytes_; }
  std::size_t held_host_bytes() const { return *held_host_bytes_; }
  /// `check` is told the size of each further allocation or claim before that is made, and may throw.
  void set_memory_check(std::function<void(std::size_t)> check) { memory_check_ = std::move(check); }

  // Giving way to urgent work. Without a gate, nothing waits. A recording refuses these too.

  void set_gate(Gate* gate) { gate_ = gate; }
  /// Returns the permit that work items look at; see cpu_work_items.hpp and cuda/work_items.cuh.
  Permit await_turn();
  /// Runs work that cannot yield and takes about `length`, when no frame is due, and waits for it.
  void in_gap(std::chrono::nanoseconds length, const Work& body);
  /// A copy of any size between the host and the device, as slices in gaps.
  void copy_in_gaps(void* to, const void* from, std::size_t bytes);
  /// Faster than one by one. None may read what another writes.
  virtual void copy_all_in_gaps(std::span<const ByteCopy> copies);

  // Ordinary work can give way too, between its operations. A GPU cannot do that within a recording.

  /// Each operation that `body` puts on this stream waits for its turn, and for the one before it.
  void in_pieces(const Work& body);
  bool is_in_pieces() const { return is_in_pieces_; }
  /// Whether a call that holds up the whole device for so long would find a gap.
  bool may_stall(std::chrono::nanoseconds length) const;
  /// If the stream is in pieces, this waits for the gap that suits such a call best.
  void await_stall(std::chrono::nanoseconds length);
  /// Prepares a call that stalls the device while it fills the driver's cache of compiled kernels. Beside
  /// live scans, it is made in a SeparateContext first. Otherwise nothing happens.
  void precompile(const Work& call);

 protected:
  explicit Stream(const Device& device) : device_(device) {}
  bool recording() const { return recording_; }
  void note_waiting(bool is_waiting);
  /// A back end calls it before each operation.
  void give_way() {
    if (is_in_pieces_) await_next_piece();
  }

 private:
  friend class Recorder;

  virtual std::unique_ptr<Recording> do_record(const Work& body) = 0;
  virtual std::unique_ptr<Recorder> do_record_together(const std::vector<Stream*>& streams);
  /// Returns null if there is not enough memory.
  virtual Memory do_allocate(std::size_t bytes, Residence residence) = 0;
  virtual std::unique_ptr<Fft> do_plan_fft(int width, int height, int batch) = 0;
  virtual std::unique_ptr<Gemm> do_plan_gemm() = 0;
  virtual void do_synchronize() = 0;

  void refuse_while_recording(const char* action) const;
  void await_next_piece();

  Device device_;
  bool recording_ = false;
  Gate* gate_ = nullptr;
  bool is_in_pieces_ = false;
  Permit permit_;
  std::function<void(std::size_t)> memory_check_;
  std::shared_ptr<std::atomic<std::size_t>> held_bytes_ = std::make_shared<std::atomic<std::size_t>>(0);
  std::shared_ptr<std::atomic<std::size_t>> held_host_bytes_ = std::make_shared<std::atomic<std::size_t>>(0);
  std::atomic<std::chrono::steady_clock::time_point> waits_since_ =
      std::chrono::steady_clock::time_point::max();
};

}  // namespace tactus
