// `tactus serve` with short limits, on a CPU that fails as a GPU can. A file in the folder $FAULTS makes it
// fail for the rest of the program:
//
//     fault    the device reports an illegal access
//     silence  its driver does not answer
//     hang     its kernels do not end
//
// The next start removes the file, unless it is not empty. Any file whose name begins with "stuck" is on a
// disk that hangs.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>

#include "kernels/error.hpp"
#include "kernels/stream.hpp"
#include "tools/command.hpp"
#include "tools/serve.hpp"
#include "tools/service/supervisor.hpp"

namespace tactus {
namespace {

using namespace std::chrono_literals;

std::filesystem::path faults() { return std::getenv("FAULTS"); }

bool has(const char* fault) { return access((faults() / fault).c_str(), F_OK) == 0; }

void hang_if(bool is_stuck) {
  if (!is_stuck) return;
  for (;;) pause();
}

class FaultyProbe final : public Stream {
 public:
  explicit FaultyProbe(bool is_affected) : Stream(Device{}), is_affected_(is_affected) {}

  bool is_idle() override {
    hang_if(is_affected_ && has("silence"));
    if (is_affected_ && has("fault")) throw Error("an illegal memory access");
    return true;
  }

  void copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  void fill(void* /*memory*/, std::uint8_t /*value*/, std::size_t /*bytes*/) override {}
  void stamp(std::uint64_t* /*time_ns*/) override {}
  void when(const int* /*flag*/, const Work& /*body*/) override {}
  std::unique_ptr<Fence> create_fence() override { return nullptr; }

 private:
  std::unique_ptr<Recording> do_record(const Work& /*body*/) override { return nullptr; }
  Memory do_allocate(std::size_t /*bytes*/, Residence /*residence*/) override { return nullptr; }
  std::unique_ptr<Fft> do_plan_fft(int /*width*/, int /*height*/, int /*batch*/) override { return nullptr; }
  std::unique_ptr<Gemm> do_plan_gemm() override { return nullptr; }
  void do_synchronize() override {}

  bool is_affected_;
};

int serve_with_faults(const tools::Arguments& arguments) {
  int probes = 0;
  const auto open = [&](const Device& device, Urgency urgency) -> std::unique_ptr<Stream> {
    if (urgency != Urgency::kNormal) return Stream::open(device, urgency);
    return std::make_unique<FaultyProbe>(probes++ == 0);
  };
  return service::supervise(tools::configure_service(arguments), {.open_stream = open},
                            {.device_stall = 1500ms, .scan_stall = 1s, .scan_loss = 3s, .stopping = 1s});
}

}  // namespace
}  // namespace tactus

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

/// The CPU's kernels begin here.
extern "C" void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags) {
  tactus::hang_if(tactus::has("hang"));
  static const auto real = reinterpret_cast<decltype(&GOMP_parallel)>(dlsym(RTLD_NEXT, "GOMP_parallel"));
  real(body, data, threads, flags);
}

extern "C" int stat(const char* path, struct stat* status) noexcept {
  tactus::hang_if(std::strstr(path, "/stuck") != nullptr);
  return fstatat(AT_FDCWD, path, status, 0);
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the test then shows the message
  for (const auto& file : std::filesystem::directory_iterator(tactus::faults())) {
    if (file.file_size() == 0) std::filesystem::remove(file);
  }
  tactus::tools::Command command = tactus::tools::serve_command();
  command.run = tactus::serve_with_faults;
  return tactus::tools::execute(command, {argv + 2, argv + argc});
}
