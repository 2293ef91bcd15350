// What is measured once, when a machine joins. See docs/cluster.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace tactus::tools {

/// Says what a machine offers, or the least that a job needs.
struct Capability {
  std::string gpu_model = {};  ///< a `model_word`, and "cpu" without a GPU
  int gpu_gib = 0;
  int score = 0;  ///< frames a second

  /// The model has to hold the need's words, so that "a100" is met by "nvidia-a100-pcie" and "a10" is not.
  bool meets(const Capability& need) const;

  /// Slurm compares no numbers, so one feature names it all: tactus_MODEL_80gib_4700.
  std::string feature() const;
  static std::optional<Capability> of_feature(std::string_view feature);
};

/// Returns the name in lower case, with hyphens for all but letters and digits.
std::string model_word(std::string_view name);

/// Measures the default device, which takes a few seconds.
Capability measure_capability();

/// Says what an idle GPU holds, such as the desktop.
struct GpuBaseline {
  std::uint64_t used_bytes = 0;
  std::set<std::string> programs = {};
};

struct MachineProfile {
  Capability capability;
  std::map<std::string, GpuBaseline> baselines;  ///< by the GPUs' UUIDs
};

void write_profile(const std::filesystem::path& path, const MachineProfile& profile);
MachineProfile read_profile(const std::filesystem::path& path);

}  // namespace tactus::tools
