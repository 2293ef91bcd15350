#include "tools/cli/orientation_flag.hpp"

#include <algorithm>
#include <cctype>

#include "io/fail.hpp"
#include "io/text/text.hpp"

namespace tactus::tools {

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

}  // namespace tactus::tools
