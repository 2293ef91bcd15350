#include "kernels/runtime/gpu_monitor.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "kernels/cuda/gpus.hpp"
#include "kernels/error.hpp"

namespace tactus {
namespace {

// What is needed of nvml.h, which builds without CUDA lack. The versions in the functions' names fix these
// layouts.
enum Status { kSuccess = 0, kNotSupported = 3, kInsufficientSize = 7, kNoFunction = 13 };
using Handle = void*;
struct MemoryInfo {
  std::uint64_t total, free, used;
};
struct ProcessInfo {
  unsigned pid;
  std::uint64_t bytes;
  unsigned gpu_instance, compute_instance;
};
constexpr std::uint64_t kUnknownBytes = ~std::uint64_t{0};

void check(int status, const char* function) {
  if (status != kSuccess)
    throw Error(
        fmt::format("a GPU does not answer ({} gives {}); see what nvidia-smi says", function, status));
}

}  // namespace

class GpuMonitor::Nvml {
 public:
  explicit Nvml(const char* library) : library_(dlopen(library, RTLD_NOW), dlclose) {
    is_ready_ = library_ && call("nvmlInit_v2") == kSuccess;
  }
  ~Nvml() {
    if (is_ready_) call("nvmlShutdown");
  }

  bool is_ready() const { return is_ready_; }

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_.get(), name));
    return function != nullptr ? function(arguments...) : kNoFunction;
  }

  template <class Value, class... Arguments>
  Value get(const char* name, Arguments... arguments) const {
    Value value{};
    check(call(name, arguments..., &value), name);
    return value;
  }

  template <class... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, 96> letters{};
    check(call(name, arguments..., letters.data(), unsigned{letters.size()}), name);
    return letters.data();
  }

  /// A process that both computes and draws is listed once.
  void add_processes(Handle gpu, bool computes, std::vector<GpuProcess>& processes) const {
    const char* name =
        computes ? "nvmlDeviceGetComputeRunningProcesses_v3" : "nvmlDeviceGetGraphicsRunningProcesses_v3";
    std::vector<ProcessInfo> listed;
    unsigned count = 0;
    int status = kInsufficientSize;
    while (status == kInsufficientSize) {
      listed.resize(count += 32);  // more may have started meanwhile
      status = call(name, gpu, &count, listed.data());
    }
    if (status == kNotSupported) return;
    check(status, name);
    listed.resize(count);
    for (const ProcessInfo& process : listed) {
      const int pid = static_cast<int>(process.pid);
      if (computes || std::ranges::count(processes, pid, &GpuProcess::pid) == 0)
        processes.push_back({pid, process.bytes == kUnknownBytes ? 0 : process.bytes, computes});
    }
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_;
  bool is_ready_ = false;
};

std::optional<Device> GpuUse::device() const {
  if constexpr (kHasCuda) {
    for (int index = 0; index < cuda::gpu_count(); ++index) {
      if (cuda::uuid(index) == uuid) return Device{index};
    }
  }
  return std::nullopt;
}

std::string uuid_of(const Device& device) {
  if constexpr (kHasCuda) {
    if (device.is_gpu()) return cuda::uuid(*device.cuda_index);
  }
  return {};
}

GpuMonitor::GpuMonitor(const char* library) : nvml_(std::make_unique<Nvml>(library)) {}

GpuMonitor::~GpuMonitor() = default;

std::string GpuMonitor::driver_version() const {
  return nvml_->is_ready() ? nvml_->text("nvmlSystemGetDriverVersion") : "";
}

std::vector<GpuUse> GpuMonitor::look() const {
  std::vector<GpuUse> gpus(nvml_->is_ready() ? nvml_->get<unsigned>("nvmlDeviceGetCount_v2") : 0);
  for (unsigned index = 0; index < gpus.size(); ++index) {
    const auto gpu = nvml_->get<Handle>("nvmlDeviceGetHandleByIndex_v2", index);
    // These two stay zero where a GPU does not tell, as one that shares the CPU's memory.
    MemoryInfo memory{};
    int persistence = 0;
    nvml_->call("nvmlDeviceGetMemoryInfo", gpu, &memory);
    nvml_->call("nvmlDeviceGetPersistenceMode", gpu, &persistence);
    gpus[index] = {nvml_->text("nvmlDeviceGetUUID", gpu), nvml_->text("nvmlDeviceGetName", gpu), memory.total,
                   memory.used, persistence != 0};
    for (const bool computes : {true, false}) nvml_->add_processes(gpu, computes, gpus[index].processes);
  }
  return gpus;
}

std::optional<std::uint64_t> GpuMonitor::energy_mj(const std::string& uuid) const {
  Handle gpu = nullptr;
  std::uint64_t energy = 0;
  if (!nvml_->is_ready() || nvml_->call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &gpu) != kSuccess ||
      nvml_->call("nvmlDeviceGetTotalEnergyConsumption", gpu, &energy) != kSuccess)
    return std::nullopt;
  return energy;
}

}  // namespace tactus
