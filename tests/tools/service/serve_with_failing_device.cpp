// Takes the words of `tactus serve` that the tests use. SIGUSR1 makes the devices fail, as a GPU does after a
// fault.
#include <atomic>
#include <csignal>
#include <map>
#include <memory>
#include <string>

#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/error.hpp"
#include "tools/service/config.hpp"
#include "tools/service/service.hpp"

namespace tactus {
namespace {

class FailingStream final : public CpuStream {
 public:
  explicit FailingStream(const std::atomic<bool>& has_failed) : has_failed_(has_failed) {}

  bool is_idle() override { return has_failed_ ? throw Error("an illegal memory access") : true; }

 private:
  const std::atomic<bool>& has_failed_;
};

void serve(const std::map<std::string, std::string>& flags) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  service::Config config;
  config.devices = "cpu";
  config.ingest = flags.at("--ingest");
  config.publish = flags.at("--publish");
  config.mrd_port = std::stoi(flags.at("--mrd-port"));
  config.http_port = std::stoi(flags.at("--http-port"));
  config.folder = flags.at("--folder");
  std::atomic<bool> has_failed = false;
  const auto open = [&](const Device& device, Urgency urgency) -> std::unique_ptr<Stream> {
    // The service probes a device with a stream of this urgency.
    if (urgency == Urgency::kNormal) return std::make_unique<FailingStream>(has_failed);
    return Stream::open(device, urgency);
  };
  const service::Service service(config, {.open_stream = open});
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGUSR1;) has_failed = true;
}

}  // namespace
}  // namespace tactus

int main(int count, char** words) {
  std::map<std::string, std::string> flags;
  for (int word = 2; word + 1 < count; word += 2) flags[words[word]] = words[word + 1];
  tactus::serve(flags);
}
