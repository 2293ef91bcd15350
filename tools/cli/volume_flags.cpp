#include "tools/cli/volume_flags.hpp"

#include <algorithm>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "protocols/model/settings.hpp"

namespace tactus::tools {

std::vector<Option> volume_grid_options() {
  return {
      {"volume-spacing", "X,Y,Z",
       "Between columns, rows and slices in mm, or one for all. Default: the file's."},
      {"volume-axes", "LPS|RAS|...",
       "Where columns, rows and slices count towards; for NIfTI also sform or qform. Default: the file's."}};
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

}  // namespace tactus::tools
