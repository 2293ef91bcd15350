// The flags that the commands of several kinds share. A value that is not allowed is a UsageError.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/volume/volume_options.hpp"
#include "protocols/model/settings.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools {

/// Gives the command a flag for each of its job's settings.
void add_setting_flags(const std::vector<protocols::Setting>& settings, Command& command);
protocols::Settings settings_from(const Arguments& arguments, std::vector<protocols::Setting> known);
/// Returns those that are not left at their defaults, as a request takes them.
std::map<std::string, std::string> given_settings(const protocols::Settings& settings);

/// Gives the command --volume-spacing and --volume-axes, which say what a volume's file leaves open.
void add_volume_flags(Command& command);
/// Reads those two and --volume-units.
io::VolumeOptions volume_options(const Arguments& arguments);

/// --orientation tells left from right in C-arm views whose DICOM does not.
Option orientation_option();
/// Reads it for io::read_carm_geometry().
std::string view_orientation(const Arguments& arguments);

/// Returns --picture, or else `otherwise`.
std::string picture_path(const Arguments& arguments, const std::string& otherwise);
/// Throws if an output would replace another, or a file that the command reads.
void refuse_clashing_outputs(const Arguments& arguments, const std::vector<std::string>& outputs);

}  // namespace tactus::tools
