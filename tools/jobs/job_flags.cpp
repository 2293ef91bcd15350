#include "tools/jobs/job_flags.hpp"

#include <algorithm>
#include <cctype>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/text/text.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/outputs/output_paths.hpp"

namespace tactus::tools {

namespace {

std::string flag_of(std::string setting) {
  std::ranges::replace(setting, '_', '-');
  return setting;
}

}  // namespace

void add_setting_flags(const std::vector<protocols::Setting>& settings, Command& command) {
  for (const protocols::Setting& setting : settings) {
    std::vector<std::string> values = setting.words;
    if (setting.numbers) values.emplace_back(setting.numbers->count == 3 ? "X,Y,Z" : "N");
    const std::string list = fmt::format("{}", fmt::join(values, "|"));
    const bool is_short = list.size() < 24;
    command.options.push_back({flag_of(setting.name), is_short ? list : "NAME",
                               fmt::format("{}{} Default: {}.", is_short ? "" : list + ". ", setting.meaning,
                                           setting.default_value)});
  }
}

protocols::Settings settings_from(const Arguments& arguments, std::vector<protocols::Setting> known) {
  protocols::Settings settings(std::move(known));
  for (const std::string& name : settings.names()) {
    if (const std::string flag = flag_of(name); arguments.has(flag)) settings.set(name, arguments.text(flag));
  }
  return settings;
}

std::map<std::string, std::string> given_settings(const protocols::Settings& settings) {
  std::map<std::string, std::string> given;
  for (const std::string& name : settings.names()) {
    if (settings.was_set(name)) given[name] = settings.text(name);
  }
  return given;
}

void add_volume_flags(Command& command) {
  command.options.insert(command.options.end(),
                         {{"volume-spacing", "X,Y,Z",
                           "Between columns, rows and slices in mm, or one for all. Default: the file's."},
                          {"volume-axes", "LPS|RAS|...",
                           "Where columns, rows and slices count towards; for NIfTI also sform or qform. "
                           "Default: the file's."}});
}

io::VolumeOptions volume_options(const Arguments& arguments) {
  io::VolumeOptions options{.units = arguments.text("volume-units"), .axes = arguments.text("volume-axes")};
  options.check();
  if (!arguments.has("volume-spacing")) return options;
  std::vector<double> mm = protocols::parse_numbers(arguments.text("volume-spacing"));
  if (mm.size() == 1) mm = {mm[0], mm[0], mm[0]};
  if (mm.size() != 3 ||
      !std::ranges::all_of(mm, [](double one) { return one > 0 && one <= io::kMaxDistanceMm; })) {
    io::fail<UsageError>(
        "--volume-spacing cannot be '{}'; give one or three lengths in mm, such as 0.5,0.5,2",
        arguments.text("volume-spacing"));
  }
  options.spacing_mm = {mm[0], mm[1], mm[2]};
  return options;
}

Option orientation_option() {
  return {"orientation", "upright|R,F|...",
          "Of DICOM views without --geometry: seen from the detector with the head up, or where the first "
          "frame's rows and columns point in the patient. Default: their Patient Orientation."};
}

std::string view_orientation(const Arguments& arguments) {
  if (!arguments.has("orientation")) return {};
  if (arguments.has("geometry"))
    throw UsageError("a geometry has its own orientation; leave out --orientation");
  std::string letters = arguments.text("orientation");
  if (letters == "upright") return letters;
  std::ranges::transform(letters, letters.begin(), [](unsigned char letter) { return std::toupper(letter); });
  if (io::split(letters, "\\,").size() != 2 || letters.find_first_not_of("LRAPHF\\,") != std::string::npos) {
    io::fail<UsageError>("--orientation cannot be '{}'; give upright, or two of L, R, A, P, H and F, as R,F",
                         arguments.text("orientation"));
  }
  return letters;
}

std::string picture_path(const Arguments& arguments, const std::string& otherwise) {
  std::string path = arguments.text("picture", otherwise);
  if (std::filesystem::path(path).extension() != ".png")
    throw UsageError("--picture takes a name that ends in .png");
  return path;
}

void refuse_clashing_outputs(const Arguments& arguments, const std::vector<std::string>& outputs) {
  std::vector<std::string> inputs = arguments.all("keys");
  for (const std::filesystem::path& name : data_names(arguments)) inputs.push_back(name);
  refuse_clashing_paths(inputs, outputs);
}

}  // namespace tactus::tools
