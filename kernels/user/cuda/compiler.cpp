#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "kernels/cuda/check.hpp"
#include "kernels/runtime/cache_folder.hpp"
#include "kernels/user/user_kernel.hpp"

namespace tactus::cuda {
namespace {

namespace fs = std::filesystem;

/// The name of its instance spells out the type of any kernel, even of one with a C symbol.
constexpr const char* kProbe = "\ntemplate <class Kernel> __global__ void tactus_signature() {}\n";

struct Compiled {
  std::string symbol;
  std::string probe_symbol;
  std::string cubin;
};

void check_compiler(nvrtcResult status) {
  if (status != NVRTC_SUCCESS)
    throw Error(std::string("the CUDA compiler failed: ") + nvrtcGetErrorString(status));
}

void destroy_program(nvrtcProgram program) { nvrtcDestroyProgram(&program); }

std::vector<std::string> options_for(std::optional<int> gpu) {
  int major = 9;
  int minor = 0;
  if (gpu) {
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, *gpu), "reading its generation");
    check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, *gpu), "reading its generation");
  }
  std::vector<std::string> options{fmt::format("-arch=sm_{}{}", major, minor), "-std=c++20", "-lineinfo"};
  // The toolkit's headers lie beside its libraries.
  if (Dl_info library{}; dladdr(dlsym(RTLD_NEXT, "nvrtcVersion"), &library) != 0) {
    const fs::path headers = fs::path(library.dli_fname).parent_path().parent_path() / "include";
    options.insert(options.end(), {"-I" + headers.string(), "-I" + (headers / "cccl").string()});
  }
  return options;
}

/// Returns the log's first errors, without the warnings and the lines that repeat the source.
std::string first_errors(nvrtcProgram program) {
  constexpr std::size_t kMostErrors = 5;
  std::size_t bytes = 0;
  check_compiler(nvrtcGetProgramLogSize(program, &bytes));
  std::string log(bytes, '\0');
  check_compiler(nvrtcGetProgramLog(program, log.data()));
  log.pop_back();
  std::vector<std::string> errors;
  std::istringstream lines(log);
  for (std::string line; errors.size() < kMostErrors && std::getline(lines, line);) {
    if (line.find("error:") != std::string::npos || line.starts_with("ptxas")) errors.push_back(line);
  }
  return errors.empty() ? log : fmt::format("{}", fmt::join(errors, "; "));
}

Compiled compile(const KernelSource& source, const std::string& function,
                 const std::vector<std::string>& options) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : source.headers) {
    names.push_back(name.c_str());
    texts.push_back(text.c_str());
  }
  nvrtcProgram program = nullptr;
  check_compiler(nvrtcCreateProgram(&program, (source.text + kProbe).c_str(), source.file.c_str(),
                                    static_cast<int>(names.size()), texts.data(), names.data()));
  const Owned<nvrtcProgram, destroy_program> owner(program);
  const std::string probe = fmt::format("tactus_signature<decltype(&{})>", function);
  for (const std::string& name : {function, probe})
    check_compiler(nvrtcAddNameExpression(program, name.c_str()));
  std::vector<const char*> words{"--no-source-include"};
  for (const std::string& option : options) words.push_back(option.c_str());
  if (nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data()) != NVRTC_SUCCESS) {
    const std::string errors = first_errors(program);
    if (!errors.starts_with("__nv_name_map")) throw Error(errors);
    throw Error(fmt::format("{} has no single __global__ function '{}'; name one with `function`",
                            source.file, function));
  }

  const auto symbol_of = [&](const std::string& name) {
    const char* symbol = nullptr;
    check_compiler(nvrtcGetLoweredName(program, name.c_str(), &symbol));
    return symbol;
  };
  std::size_t bytes = 0;
  check_compiler(nvrtcGetCUBINSize(program, &bytes));
  Compiled compiled{symbol_of(function), symbol_of(probe), std::string(bytes, '\0')};
  check_compiler(nvrtcGetCUBIN(program, compiled.cubin.data()));
  return compiled;
}

/// A file holds all that went into it, so neither a clash of names nor damage can pass for a hit.
class CacheEntry {
 public:
  explicit CacheEntry(std::string inputs) : inputs_(std::move(inputs)) {
    if (const fs::path folder = cache_folder(); !folder.empty())
      path_ = folder / "kernels" / fmt::format("{:016x}", std::hash<std::string>()(inputs_));
  }

  std::optional<Compiled> read() const {
    std::ifstream file(path_, std::ios::binary);
    Compiled compiled;
    std::size_t checksum = 0;
    std::ostringstream rest;
    if (!(file >> checksum >> compiled.symbol >> compiled.probe_symbol).ignore() || !(rest << file.rdbuf()) ||
        !rest.view().starts_with(inputs_))
      return std::nullopt;
    compiled.cubin = rest.view().substr(inputs_.size());
    return checksum == checksum_of(compiled) ? std::optional(std::move(compiled)) : std::nullopt;
  }

  /// A failure only costs time.
  void write(const Compiled& compiled) const {
    if (path_.empty()) return;
    std::error_code ignored;
    fs::create_directories(path_.parent_path(), ignored);
    const fs::path draft = fmt::format("{}.{}", path_.string(), gettid());
    std::ofstream(draft, std::ios::binary)
        << checksum_of(compiled) << ' ' << compiled.symbol << ' ' << compiled.probe_symbol << '\n'
        << inputs_ << compiled.cubin;
    fs::rename(draft, path_, ignored);
  }

 private:
  static std::size_t checksum_of(const Compiled& compiled) {
    return std::hash<std::string>()(compiled.symbol + compiled.probe_symbol + compiled.cubin);
  }

  std::string inputs_;
  fs::path path_;
};

}  // namespace

KernelImage compile_kernel(const KernelSource& source, const std::string& function, std::optional<int> gpu) {
  const std::vector<std::string> options = options_for(gpu);
  int major = 0;
  int minor = 0;
  check_compiler(nvrtcVersion(&major, &minor));
  std::string inputs = fmt::format("{}.{} {} {} {}\n{}", major, minor, fmt::join(options, " "), function,
                                   source.file, source.text);
  for (const auto& [name, text] : source.headers)
    inputs += fmt::format("\n{} {}\n{}", name, text.size(), text);
  const CacheEntry cache(inputs);
  std::optional<Compiled> compiled = cache.read();
  if (!compiled) cache.write(compiled.emplace(compile(source, function, options)));
  // "void tactus_signature<void (*)(float*, int)>()"
  const std::string probe = demangled(compiled->probe_symbol);
  return {std::move(compiled->cubin), compiled->symbol, parameters_of(probe.substr(0, probe.rfind('>')))};
}

}  // namespace tactus::cuda
