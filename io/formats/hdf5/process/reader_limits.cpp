#include "io/formats/hdf5/process/reader_limits.hpp"

#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <fstream>

#include "io/limits.hpp"

namespace tactus::io::hdf5 {
namespace {

constexpr int kTicksPerSecond = 4;
constexpr double kLeastCallSeconds = 3;
constexpr double kMostCallSeconds = 600;
constexpr double kLeastReaderBytes = 1024 * kMebibyte;
/// This is far slower than any filter or conversion.
constexpr double kUnpackedBytesPerSecond = 5e6;

/// Counts ticks of CPU time. A signal handler can be given nothing, so there is one clock for the process.
struct CallClock {
  std::atomic<int> spent = 0;
  std::atomic<int> allowed = 0;
};

CallClock& call_clock() {
  static constinit CallClock clock;
  return clock;
}

void count_tick(int /*signal*/) {
  if (++call_clock().spent > call_clock().allowed) _exit(kStuckStatus);
}

void allow_seconds(double more) {
  const int ticks = kTicksPerSecond * std::min(kLeastCallSeconds + more, kMostCallSeconds);
  if (ticks > call_clock().allowed) call_clock().allowed = ticks;
}

/// Returns the memory of the kind that RLIMIT_DATA counts. A sanitizer begins with terabytes.
double data_bytes_in_use() {
  std::array<double, 6> pages{};
  std::ifstream status("/proc/self/statm");
  for (double& count : pages) status >> count;
  return pages.back() * getpagesize();
}

void set_data_limit(double bytes) {
  constexpr double kBeyondAnyMachine = 1e18;
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  const auto wanted = static_cast<rlim_t>(std::min(bytes, kBeyondAnyMachine));
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(RLIMIT_DATA, &limit);
}

void allow_bytes(double more) {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  set_data_limit(limit.rlim_cur + more);
}

}  // namespace

void limit_reader() {
  set_data_limit(data_bytes_in_use() + kLeastReaderBytes);
  call_clock().allowed = kTicksPerSecond * kLeastCallSeconds;
  struct sigaction action {};
  action.sa_handler = count_tick;
  action.sa_flags = SA_RESTART;
  sigaction(SIGPROF, &action, nullptr);
  sigset_t tick_signal;
  sigemptyset(&tick_signal);
  sigaddset(&tick_signal, SIGPROF);
  sigprocmask(SIG_UNBLOCK, &tick_signal, nullptr);
  constexpr timeval kTick{0, 1'000'000 / kTicksPerSecond};
  const itimerval timer{kTick, kTick};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void note_progress() { call_clock().spent.store(0, std::memory_order_relaxed); }

void allow_for_file(double size_bytes) {
  constexpr double kFileBytesPerSecond = 20e6;
  constexpr double kLongestIndexSeconds = 10;
  allow_seconds(std::min(size_bytes / kFileBytesPerSecond, kLongestIndexSeconds));
}

void allow_for_part(hid_t dataset, std::span<const hsize_t> part) {
  constexpr double kCopies = 4;  // packed, unpacked in a buffer that doubles, and shuffled
  constexpr double kSecondsPerChunk = 50e-6;
  constexpr double kSecondsPerSource = 10e-3;
  constexpr double kBytesPerChunk = 8192;
  constexpr double kBytesPerSource = 4 * kMebibyte;
  constexpr double kLikelySourceChunkBytes = 256 * kMebibyte;

  const Handle properties = make(H5Dget_create_plist, dataset);
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  const bool is_chunked = H5Pget_layout(properties) == H5D_CHUNKED;
  if (is_chunked) call(H5Pget_chunk, properties, chunk.size(), chunk.data());
  const double value_bytes = H5Tget_size(make(H5Dget_type, dataset));
  double bytes = value_bytes;
  double chunks = 1;
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    const double step = std::max<double>(1, is_chunked ? chunk[axis] : part[axis]);
    chunks *= std::ceil(part[axis] / step);
    bytes *= std::ceil(part[axis] / step) * step;
  }
  std::size_t sources = 0;
  if (H5Pget_layout(properties) == H5D_VIRTUAL) {
    // How its sources are chunked is not known here.
    call(H5Pget_virtual_count, properties, &sources);
    const double whole_bytes = value_bytes * call(H5Sget_simple_extent_npoints, make(H5Dget_space, dataset));
    bytes += std::min(whole_bytes, kLikelySourceChunkBytes);
    allow_bytes(kCopies * whole_bytes);
  }
  allow_seconds(bytes / kUnpackedBytesPerSecond + chunks * kSecondsPerChunk + sources * kSecondsPerSource);
  allow_bytes(kCopies * bytes + chunks * kBytesPerChunk + sources * kBytesPerSource);
}

}  // namespace tactus::io::hdf5
