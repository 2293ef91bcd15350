#include "protocols/protocol.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "kernels/error.hpp"

namespace tactus::protocols {
namespace {

constexpr std::array<std::pair<const char*, io::TrajectoryUnits>, 5> kTrajectoryUnits{{
    {"auto", io::TrajectoryUnits::kAuto},
    {"cycles-per-pixel", io::TrajectoryUnits::kCyclesPerPixel},
    {"fraction-of-edge", io::TrajectoryUnits::kFractionOfEdge},
    {"radians-per-pixel", io::TrajectoryUnits::kRadiansPerPixel},
    {"cycles-per-fov", io::TrajectoryUnits::kCyclesPerFieldOfView},
}};

}  // namespace

std::vector<Setting> scan_settings() {
  std::vector<std::string> units(kTrajectoryUnits.size());
  std::transform(kTrajectoryUnits.begin(), kTrajectoryUnits.end(), units.begin(),
                 [](auto unit) { return unit.first; });
  return {{"matrix",
           "auto",
           {"auto"},
           Numbers{8, 2048, true}.in("pixels"),
           "Pixels along the longer side of the field of view."},
          {"trajectory_units",
           "auto",
           units,
           {},
           "What a stored trajectory's numbers mean; auto goes by their range."},
          {"intensity",
           "auto",
           {"auto", "linear", "log", "picture"},
           {},
           "How stored X-ray pixels relate to the dose; auto goes by the file, and picture takes MR or "
           "ultrasound images too."},
          {"log_decades",
           "2",
           {},
           Numbers{0.1, 4}.in("decades"),
           "The range of dose that logarithmic pixels span, if the file has no table for them."},
          {"overrun",
           "wait",
           {"drop", "wait"},
           {},
           "What a paced scan does when it falls behind: cut iterations and then drop frames, or wait."},
          {"period_ms",
           "auto",
           {"auto"},
           Numbers{0.001, 1e6}.in("ms"),
           "The time between a paced scan's frames; auto goes by the header."},
          {"deadline_ms",
           "auto",
           {"auto"},
           Numbers{0.001, 1e6}.in("ms"),
           "The time that a paced frame may take; auto is one period."},
          {"delay_ms",
           "off",
           {"off"},
           Numbers{0.001, 1e4}.in("ms"),
           "Release each paced image this long after its frame's arrival, for a display without jitter."},
          {"split",
           "auto",
           {"auto"},
           Numbers{1, kMostDevices, true}.in("devices"),
           "Over how many devices a frame is spread; auto goes by the cost model."},
          {"links",
           "auto",
           {"auto", "staged"},
           {},
           "How those exchange data: peer-to-peer where they can, or always through host memory."}};
}

void Protocol::set(const std::string& key, const std::string& value, const std::filesystem::path& folder) {
  bool is_known = settings.knows(key);
  if (is_known) settings.set(key, value);
  std::vector<std::string> keys = settings.names();
  const bool names_stage = key.find('.') != std::string::npos;
  for (ProtocolStage& stage : stages) {
    for (const std::string& setting : stage.settings.names()) {
      keys.push_back(names_stage ? stage.name + "." + setting : setting);
      if (keys.back() != key) continue;
      stage.settings.set(setting, value, folder);
      is_known = true;
    }
  }
  if (!is_known) throw UsageError("protocol " + name + ": " + unknown_name_message("setting", key, keys));
}

std::vector<std::string> Protocol::files() const {
  std::vector<std::string> paths = sources.paths();
  for (const ProtocolStage& stage : stages) {
    for (const std::string& setting : stage.settings.names()) {
      if (const auto path = stage.settings.file(setting)) paths.push_back(*path);
    }
  }
  return paths;
}

const Settings* Protocol::volume_settings() const {
  for (const ProtocolStage& stage : stages) {
    if (stage.kind.name == "tomo" && stage.name == outputs.front().text) return &stage.settings;
  }
  return nullptr;
}

const ProtocolStage* Protocol::first_kernel() const {
  const auto found =
      std::ranges::find(stages, "kernel", [](const ProtocolStage& stage) { return stage.kind.name; });
  return found == stages.end() ? nullptr : &*found;
}

bool Protocol::splits_rows() const {
  return outputs.size() == 1 && std::ranges::all_of(stages, [](const ProtocolStage& stage) {
           return stage.kind.input == PortType::kXrayImage || stage.kind.output == PortType::kXrayImage;
         });
}

io::SourceOptions Protocol::source_options() const {
  io::SourceOptions options;
  options.matrix = settings.number("matrix").value_or(0);
  for (const auto& [word, units] : kTrajectoryUnits) {
    if (settings.text("trajectory_units") == word) options.trajectory_units = units;
  }
  if (settings.text("intensity") == "linear") options.intensity = io::IntensityScale::kLinear;
  if (settings.text("intensity") == "log") options.intensity = io::IntensityScale::kLogarithmic;
  if (settings.text("intensity") == "picture") options.intensity = io::IntensityScale::kPicture;
  options.log_decades = *settings.number("log_decades");
  return options;
}

std::string default_protocol(const io::ScanDescription& scan) {
  if (scan.detector) return "fluoro";
  return scan.cartesian ? "cartesian" : "nlinv";
}

}  // namespace tactus::protocols
