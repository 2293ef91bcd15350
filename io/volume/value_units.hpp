// From the units of a CT's values to Hounsfield units.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "io/notes.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {

/// Whether it is HU, HU with an offset, or an attenuation coefficient, in any usual spelling.
bool is_known_unit(std::string_view units);

/// Changes nothing for units that are not known.
Rescale to_hounsfield(std::string_view units);

/// Padding, which the readers have made air, stays air.
void convert_to_hounsfield(std::string_view units, std::vector<float>& values, Notes& notes);

/// Throws an Error that names `path` and the setting, unless `units` are known, or are empty and the values
/// are HU.
void require_known_unit(const std::filesystem::path& path, std::string_view units,
                        const std::vector<float>& values);

}  // namespace tactus::io
