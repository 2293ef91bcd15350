#include "protocols/model/protocol.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <string_view>
#include <utility>

#include "kernels/error.hpp"
#include "protocols/stages/xray/stage_kinds.hpp"

namespace tactus::protocols {
namespace {

constexpr std::array<std::pair<const char*, io::TrajectoryUnits>, 5> kTrajectoryUnits{{
    {"auto", io::TrajectoryUnits::kAuto},
    {"cycles-per-pixel", io::TrajectoryUnits::kCyclesPerPixel},
    {"fraction-of-edge", io::TrajectoryUnits::kFractionOfEdge},
    {"radians-per-pixel", io::TrajectoryUnits::kRadiansPerPixel},
    {"cycles-per-fov", io::TrajectoryUnits::kCyclesPerFieldOfView},
}};

io::SpokeOrder spoke_order(const Settings& settings) {
  using Kind = io::SpokeOrder::Kind;
  const std::string& order = settings.text("spoke_order");
  // Wundrak et al., IEEE TMI 34:1262 (2015). The first is the golden angle.
  const double golden_index = order == "tiny-golden" ? *settings.number("tiny_golden_index") : 1;
  return {
      .kind = order == "stored" || order == "none" ? Kind::kStored
              : order == "turns"                   ? Kind::kTurns
                                                   : Kind::kConstantStep,
      .first_degrees = *settings.number("first_spoke"),
      .step_degrees = settings.number("spoke_order").value_or(180 / (std::numbers::phi + golden_index - 1)),
      .arc_degrees = settings.number("spoke_arc").value_or(0),
      .turns = static_cast<int>(*settings.number("spoke_turns")),
      .is_clockwise = settings.text("spokes_clockwise") == "true"};
}

}  // namespace

std::vector<Setting> scan_settings() {
  std::vector<std::string> units(kTrajectoryUnits.size());
  std::transform(kTrajectoryUnits.begin(), kTrajectoryUnits.end(), units.begin(),
                 [](auto unit) { return unit.first; });
  return {
      {"matrix",
       "auto",
       {"auto"},
       Numbers{8, 2048, true}.in("pixels"),
       "Pixels along the longer side of the field of view."},
      {"trajectory_units", "auto", units, Numbers{1e-6, 1e9},
       "What a stored trajectory's numbers mean, or their value at the edge of k-space; auto goes by their "
       "range."},
      {"readout_oversampling",
       "auto",
       {"auto"},
       Numbers{1, 16},
       "Of lines and spokes without a trajectory; auto goes by the header and their length."},
      {"spoke_order",
       "stored",
       {"stored", "turns", "golden", "tiny-golden", "none"},
       Numbers{-360, 360}.in("degrees"),
       "The angles of spokes whose file holds no trajectory. A number is the step between them, and none "
       "says that they are Cartesian lines."},
      {"spoke_turns", "1", {}, Numbers{1, 1000, true}.in("frames"), "After which spokes in turns repeat."},
      {"spoke_arc",
       "auto",
       {"auto", "180", "360"},
       {},
       "The degrees that the angles stay within; auto is 180 for a turn of an even number of spokes, else "
       "360."},
      {"tiny_golden_index", "7", {}, Numbers{1, 100, true}, "Which tiny golden angle; 7 is 23.6 degrees."},
      {"first_spoke",
       "0",
       {},
       Numbers{-360, 360}.in("degrees"),
       "From the image's rows towards its columns."},
      {"spokes_clockwise", "false", {"true", "false"}, {}, "Whether later spokes turn the other way."},
      {"spokes_per_frame",
       "auto",
       {"auto"},
       Numbers{1, 65535, true}.in("readouts"),
       "auto goes by the flags and counters."},
      {"spoke_numbers",
       "lines",
       {"lines", "order"},
       {},
       "Which spoke a readout is: by its line counter, or by its place in the scan."},
      {"centre_line",
       "auto",
       {"auto", "header"},
       {},
       "Of Cartesian lines, and along spokes that state none; auto takes the echo's peak if that is far from "
       "the "
       "header's."},
      {"noisy_coils",
       "auto",
       {"auto", "keep"},
       {},
       "Without noise scans, auto leaves out channels of loud noise and no signal."},
      {"kspace_sign",
       "auto",
       {"auto", "standard", "siemens"},
       {},
       "Siemens data are turned by 180 degrees against their stated directions; auto goes by the vendor, "
       "unless a trajectory is stored."},
      {"cine",
       "auto",
       {"auto", "segmented", "real-time"},
       {},
       "Whether the readouts of a heart phase are merged over the heartbeats, or are a frame in each."},
      {"epi_correction",
       "auto",
       {"auto", "off"},
       {},
       "Of the ghost and the ramp sampling of EPI without a trajectory; off takes the lines as they are."},
      {"repeated_lines",
       "auto",
       {"auto", "average"},
       {},
       "Where all lines of a frame repeat and no counter tells why, auto refuses the scan."},
      {"mixed_planes",
       "auto",
       {"auto", "keep"},
       {},
       "keep takes the readouts of a frame together even if their plane jumps."},
      {"encoding_space",
       "auto",
       {"auto"},
       Numbers{0, 255, true},
       "Which of the header's encodings is reconstructed; auto is the first, if no other has images."},
      {"intensity",
       "auto",
       {"auto", "linear", "log", "attenuation", "picture"},
       {},
       "How stored X-ray pixels relate to the dose; auto goes by the file, attenuation takes line "
       "integrals, and picture takes MR or ultrasound images too."},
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
      {"tick_ms",
       "auto",
       {"auto"},
       Numbers{1e-6, 1000}.in("ms"),
       "The unit of the input's time stamps; auto goes by the vendor, or by the header's timing."},
      {"period_ms",
       "auto",
       {"auto"},
       Numbers{0.001, 1e6}.in("ms"),
       "The time between a paced scan's frames; auto goes by the time stamps and the header."},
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
  const bool is_parameter = std::ranges::any_of(
      stages, [&](const ProtocolStage& stage) { return stage.is_own() && stage.settings.knows(key); });
  bool is_known = settings.knows(key) && !is_parameter;
  if (is_known) settings.set(key, value);
  std::vector<std::string> keys = settings.names();
  const bool names_stage = key.find('.') != std::string::npos;
  for (ProtocolStage& stage : stages) {
    for (const std::string& setting : stage.settings.names()) {
      keys.push_back(names_stage ? stage.name + "." + setting : setting);
      if (keys.back() != key || (is_parameter && !stage.is_own())) continue;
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

bool Protocol::joins_encodings() const { return std::ranges::any_of(stages, &ProtocolStage::is_joint); }

bool Protocol::takes_masks() const {
  return std::ranges::any_of(stages, [](const ProtocolStage& stage) {
    return (stage.kind.name == "subtraction" || stage.kind.name == "roadmap") &&
           takes_named_masks(stage.settings);
  });
}

io::SourceOptions Protocol::source_options() const {
  io::SourceOptions options;
  // Without stages, it stands for a scan's default protocol.
  options.unfolds = stages.empty() || std::ranges::any_of(stages, [](const ProtocolStage& stage) {
                      return stage.kind.unfolds;
                    });
  options.joins_encodings = joins_encodings();
  options.gives_masks = options.needs_masks = takes_masks();
  options.matrix = settings.number("matrix").value_or(0);
  for (const auto& [word, units] : kTrajectoryUnits) {
    if (settings.text("trajectory_units") == word) options.trajectory_units = units;
  }
  if (settings.text("intensity") == "linear") options.intensity = io::IntensityScale::kLinear;
  if (settings.text("intensity") == "log") options.intensity = io::IntensityScale::kLogarithmic;
  if (settings.text("intensity") == "attenuation") options.intensity = io::IntensityScale::kAttenuation;
  if (settings.text("intensity") == "picture") options.intensity = io::IntensityScale::kPicture;
  options.tick_ms = settings.number("tick_ms");
  options.log_decades = *settings.number("log_decades");
  options.has_stated_decades = settings.was_set("log_decades");
  options.readouts = {spoke_order(settings),
                      static_cast<int>(settings.number("spokes_per_frame").value_or(0)),
                      settings.text("centre_line") == "auto", settings.text("noisy_coils") == "auto",
                      settings.text("spoke_numbers") == "lines"};
  options.readouts.oversampling = settings.number("readout_oversampling").value_or(0);
  if (settings.text("kspace_sign") == "standard") options.readouts.sign = io::KspaceSign::kStandard;
  if (settings.text("kspace_sign") == "siemens") options.readouts.sign = io::KspaceSign::kSiemens;
  if (settings.text("cine") == "segmented") options.readouts.cine = io::CineMode::kSegmented;
  if (settings.text("cine") == "real-time") options.readouts.cine = io::CineMode::kRealTime;
  options.readouts.corrects_epi = settings.text("epi_correction") == "auto";
  options.readouts.finds_spokes = settings.text("spoke_order") != "none";
  options.readouts.averages_repeated_lines = settings.text("repeated_lines") == "average";
  options.readouts.keeps_mixed_planes = settings.text("mixed_planes") == "keep";
  if (const std::optional<double> space = settings.number("encoding_space"))
    options.readouts.encoding_space = static_cast<int>(*space);
  if (const std::optional<double> edge = settings.number("trajectory_units")) {
    options.trajectory_units = io::TrajectoryUnits::kFractionOfEdge;
    options.readouts.trajectory_edge = *edge;
  }
  return options;
}

std::string default_protocol(const io::ScanDescription& scan) {
  if (scan.detector) return "fluoro";
  return scan.cartesian ? "cartesian" : "nlinv";
}

}  // namespace tactus::protocols
