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

#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/error.hpp"
#include "tools/cli/command.hpp"
#include "tools/commands/serve.hpp"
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

class FaultyProbe final : public CpuStream {
 public:
  explicit FaultyProbe(bool is_affected) : is_affected_(is_affected) {}

  bool is_idle() override {
    hang_if(is_affected_ && has("silence"));
    if (is_affected_ && has("fault")) throw Error("an illegal memory access");
    return true;
  }

 private:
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

/// With GCC, the CPU's kernels begin here.
extern "C" void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags) {
  tactus::hang_if(tactus::has("hang"));
  static const auto real = reinterpret_cast<decltype(&GOMP_parallel)>(dlsym(RTLD_NEXT, "GOMP_parallel"));
  real(body, data, threads, flags);
}

/// With Clang, their loops end here.
extern "C" void __kmpc_for_static_fini(void* place, int thread) {  // NOLINT(bugprone-reserved-identifier)
  tactus::hang_if(tactus::has("hang"));
  static const auto real =
      reinterpret_cast<decltype(&__kmpc_for_static_fini)>(dlsym(RTLD_NEXT, "__kmpc_for_static_fini"));
  real(place, thread);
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
