#include "tools/commands/phantom_methods.hpp"

#include <fmt/format.h>

#include "io/fail.hpp"
#include "protocols/model/settings.hpp"

namespace tactus::tools {
namespace {

constexpr int kSimultaneousSlices = 3;
constexpr int kStackSlices = 8;

Readouts chosen_readouts(const Arguments& arguments, const std::string& otherwise = "radial") {
  const std::string name = arguments.text("readouts", otherwise);
  const auto refuse = [&](const char* option) {
    if (arguments.has(option)) io::fail<UsageError>("--{} does not apply to {} readouts", option, name);
  };
  if (name == "radial") return Readouts::kRadial;
  if (name != "spiral" && name != "cartesian")
    throw UsageError(protocols::unknown_name_message("readouts", name, {"radial", "spiral", "cartesian"}));
  refuse("delay");
  if (name == "spiral") return Readouts::kSpiral;
  refuse("spokes");
  refuse("turns");
  return Readouts::kCartesian;
}

}  // namespace

ScanDesign flow_design(const Arguments& arguments, const mri::PhantomOptions& body) {
  FlowOptions flow;
  flow.sets = arguments.whole_number("sets", flow.sets, 2, 4);
  if (flow.sets == 3) throw UsageError("--sets takes 2 for one direction, or 4 for three");
  flow.venc_cm_s = arguments.number("venc", flow.venc_cm_s, 1, 1000);
  flow.peak_cm_s = arguments.number("velocity", flow.peak_cm_s, -1000, 1000);
  flow.vessel_radius_mm = arguments.number("vessel-radius", flow.vessel_radius_mm, 1, 12);
  return {body, {chosen_readouts(arguments)}, flow_contrast(flow)};
}

ScanDesign thermometry_design(const Arguments& arguments, const mri::PhantomOptions& body) {
  HeatingOptions heating;
  heating.peak_k = arguments.number("heating", heating.peak_k, -60, 60);
  heating.echo_time_ms = arguments.number("echo-time", heating.echo_time_ms, 1, 50);
  return {body, {chosen_readouts(arguments)}, heating_contrast(heating)};
}

ScanDesign multiband_design(const Arguments& arguments, const mri::PhantomOptions& body) {
  const int slices = arguments.whole_number("slices", kSimultaneousSlices, 2, 5);
  return {body, {chosen_readouts(arguments), Slicing::kSimultaneous, slices}};
}

ScanDesign stack_design(const Arguments& arguments, const mri::PhantomOptions& body) {
  const int slices = arguments.whole_number("slices", kStackSlices, 2, 32);
  return {body, {chosen_readouts(arguments), Slicing::kStack, slices}};
}

OffResonanceOptions off_resonance_options(const Arguments& arguments) {
  OffResonanceOptions field;
  field.reach_hz = arguments.number("off-resonance", field.reach_hz, -400, 400);
  field.echoes = arguments.whole_number("echoes", field.echoes, 1, 4);
  return field;
}

ScanDesign spiral_design(const Arguments& arguments, const mri::PhantomOptions& body) {
  return {
      body, {chosen_readouts(arguments, "spiral")}, off_resonance_contrast(off_resonance_options(arguments))};
}

std::vector<Option> method_options() {
  const FlowOptions flow;
  const HeatingOptions heating;
  const OffResonanceOptions field;
  const auto option = [](const char* name, const char* unit, const char* meaning, auto value) {
    return Option{name, unit, fmt::format("{} Default: {}.", meaning, value)};
  };
  return {option("readouts", "KIND", "Flow, thermometry, multiband and stack: radial, spiral or cartesian.",
                 "radial"),
          option("slices", "N", "Multiband and stack: slices.",
                 fmt::format("{} for multiband, {} for a stack", kSimultaneousSlices, kStackSlices)),
          option("sets", "2|4", "Flow: sets, for one direction or three.", flow.sets),
          option("venc", "CM_S", "Flow: the velocity that turns the phase by half a cycle.", flow.venc_cm_s),
          option("velocity", "CM_S", "Flow: the peak velocity through the plane.", flow.peak_cm_s),
          option("vessel-radius", "MM", "Flow: the vessel's radius in diastole.", flow.vessel_radius_mm),
          option("heating", "K", "Thermometry: the hot spot's peak.", heating.peak_k),
          option("echo-time", "MS", "Thermometry: the echo time.", heating.echo_time_ms),
          option("off-resonance", "HZ", "Spiral: how far the field reaches within the body.", field.reach_hz),
          option("echoes", "N", "Spiral: echoes, 1 ms apart.", field.echoes)};
}

}  // namespace tactus::tools
