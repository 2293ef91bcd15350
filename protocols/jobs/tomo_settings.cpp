#include "protocols/jobs/tomo_settings.hpp"

#include <algorithm>

#include "kernels/error.hpp"

namespace tactus::protocols {
namespace {

// In the order of their enumerations.
std::vector<std::string> methods() { return {"fdk", "sirt", "tomosynthesis"}; }
std::vector<std::string> filters() {
  return {"ramp", "shepp-logan", "cosine", "hamming", "hann", "none", "auto"};
}

template <class Enumeration>
Enumeration chosen(const std::vector<std::string>& names, const std::string& name) {
  return static_cast<Enumeration>(std::ranges::find(names, name) - names.begin());
}

}  // namespace

std::vector<Setting> tomo_settings() {
  return {
      {"method",
       "fdk",
       methods(),
       {},
       "FDK for circles, helices and parallel beams, SIRT for few views, tomosynthesis for a narrow arc."},
      {"size",
       "auto",
       {"auto"},
       Numbers{1, 8192, true, 3}.in("voxels"),
       "Voxels along x, y and z; auto holds the field of view."},
      {"voxel",
       "auto",
       {"auto"},
       Numbers{1e-6, 1e3, false, Numbers::kAnyCount}.in("mm"),
       "A voxel's side in mm, or its three sides; auto fits the field of view to the size, or else is a "
       "pixel at the axis."},
      {"centre", "0,0,0", {}, Numbers{-1e6, 1e6, false, 3}.in("mm"), "Of the volume, in mm."},
      {"air",
       "auto",
       {"auto"},
       Numbers{1e-9, 1e12},
       "What a pixel that sees air counts, or with flats its share of them; auto finds it in each view."},
      {"coverage",
       "full",
       {"full", "partial"},
       {},
       "With partial, a scan that misses many rays is reconstructed, although its values are wrong."},
      {"filter",
       "auto",
       filters(),
       {},
       "From sharp to smooth; auto is shepp-logan, and hann for tomosynthesis."},
      {"cutoff", "1", {}, Numbers{0.01, 1}, "Of the filter, as a share of the detector's highest frequency."},
      {"padding",
       "0.25",
       {},
       Numbers{0, 0.5},
       "How far the rows of an object that overhangs the detector are continued, as a share of their "
       "length."},
      {"rings",
       "off",
       {"off"},
       Numbers{1, 64, true}.in("pixels"),
       "Suppress rings up to so many pixels wide."},
      {"axis",
       "0",
       {"auto"},
       Numbers{-8192, 8192, false, Numbers::kAnyCount}.in("pixels"),
       "Pixels by which the axis is seen right of where the geometry has it, and optionally its tilt in "
       "degrees; auto finds both."},
      {"outside", "clear", {"clear", "keep"}, {}, "What FDK does with voxels outside the field of view."},
      {"iterations", "10", {}, Numbers{1, 10'000, true}, "SIRT's passes over all views."},
      {"subsets",
       "auto",
       {"auto"},
       Numbers{1, 10'000, true},
       "SIRT's updates in a pass; auto is one for five views, up to 20."},
      {"features",
       "auto",
       {"auto", "true", "false"},
       {},
       "Also give contrast and gradient volumes and the bright spots; auto does for tomosynthesis."},
      {"spots", "50", {}, Numbers{0, 10'000, true}, "The most spots to list."},
      {"units", "attenuation", {"attenuation", "hu"}, {}, "Attenuation is per mm."},
      {"water", "0.02", {}, Numbers{1e-6, 1e3}.in("1/mm"), "Its attenuation per mm, for HU."},
  };
}

tomo::Options tomo_options(const Settings& settings) {
  tomo::Options options;
  options.method = chosen<tomo::Method>(methods(), settings.text("method"));
  const bool is_tomosynthesis = options.method == tomo::Method::kTomosynthesis;
  if (const std::vector<double> size = settings.numbers("size"); !size.empty())
    options.size = {static_cast<int>(size[0]), static_cast<int>(size[1]), static_cast<int>(size[2])};
  const std::vector<double> voxel = settings.numbers("voxel");
  if (voxel.size() == 2 || voxel.size() > 3)
    throw UsageError("voxel takes one side or three, such as 0.5 or 0.1,0.1,1");
  if (!voxel.empty()) options.voxel_mm = {voxel.front(), voxel[voxel.size() / 2], voxel.back()};
  const std::vector<double> centre = settings.numbers("centre");
  options.centre = {centre[0], centre[1], centre[2]};

  options.air = settings.number("air");
  options.allows_partial = settings.text("coverage") == "partial";

  const std::string& filter = settings.text("filter");
  options.filter = chosen<tomo::Filter>(filters(), filter != "auto"   ? filter
                                                   : is_tomosynthesis ? "hann"
                                                                      : "shepp-logan");
  if (options.filter == tomo::Filter::kNone && options.method == tomo::Method::kFdk)
    throw UsageError("FDK needs a filter; the method tomosynthesis can do without");
  options.cutoff = *settings.number("cutoff");
  options.padding = *settings.number("padding");
  options.ring_pixels = static_cast<int>(settings.number("rings").value_or(0));
  const std::vector<double> axis = settings.numbers("axis");
  if (axis.size() > 2 || (axis.size() == 2 && std::abs(axis[1]) > 30))
    throw UsageError(
        "axis takes auto, or pixels and optionally a tilt of up to 30 degrees, such as -1.5,0.8");
  options.finds_axis = axis.empty();
  if (!axis.empty()) options.axis = {axis[0], axis.size() == 2 ? axis[1] : 0};
  options.clears_outside = settings.text("outside") == "clear";

  options.iterations = static_cast<int>(*settings.number("iterations"));
  if (const auto subsets = settings.number("subsets")) options.subsets = static_cast<int>(*subsets);
  options.has_features =
      settings.text("features") == "true" || (settings.text("features") == "auto" && is_tomosynthesis);
  options.most_spots = static_cast<int>(*settings.number("spots"));
  if (settings.text("units") == "hu") options.water_per_mm = settings.number("water");
  return options;
}

void check_counts(const io::DetectorDescription& detector, const tomo::Options& options) {
  if (options.method == tomo::Method::kTomosynthesis) return;  // which only shows contrast
  if (detector.meaning.values == io::PixelValues::kDisplay) {
    throw Error(
        "the pixels were processed for display (DISP), so they give no true attenuation; use the unprocessed "
        "views, or set intensity to linear or log to take them as such");
  }
  if (detector.meaning.has_assumed_decades) {
    throw Error(
        "the pixels are logarithmic on an unknown scale, which all attenuation would share; set log_decades "
        "(--log-decades), or intensity to linear if they have been made linear already");
  }
}

}  // namespace tactus::protocols
