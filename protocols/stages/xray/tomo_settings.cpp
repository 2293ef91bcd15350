#include "protocols/stages/xray/tomo_settings.hpp"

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

tomo::CorrectionOptions correction_options(const Settings& settings) {
  tomo::CorrectionOptions options{.reduces_metal = settings.text("metal") == "reduce",
                                  .metal_per_mm = settings.number("metal_threshold"),
                                  .finds_hardening = settings.text("hardening") == "auto",
                                  .hardening = settings.number("hardening"),
                                  .finds_scatter = settings.text("scatter") == "auto"};
  if (const std::vector<double> shares = settings.numbers("scatter"); !shares.empty())
    options.scatter = {shares[0], shares[1], shares[2]};
  if (options.metal_per_mm && !options.reduces_metal)
    throw UsageError("metal_threshold has no effect unless metal is set to reduce");
  return options;
}

}  // namespace

std::vector<Setting> tomo_settings() {
  return {
      Setting::choice("method", methods(),
                      "Use fdk for circles, helices and parallel beams, sirt for few views, and "
                      "tomosynthesis for a narrow arc."),
      Setting::number(
          "size", "auto", Numbers::integers(1, 8192).list(3).in("voxels"),
          "The volume has this many voxels along x, y and z. With auto, it holds the field of view."),
      Setting::number("voxel", "auto", Numbers{1e-6, 1e3}.list().in("mm"),
                      "A voxel has this side in mm, or these three sides. With auto, the field of view fits "
                      "the size, or else a voxel is as large as a pixel at the axis."),
      Setting::number("centre", "0,0,0", Numbers{-1e6, 1e6}.list(3).in("mm"),
                      "The volume's centre lies here, in mm."),
      Setting::number("air", "auto", {1e-9, 1e12},
                      "A pixel that sees air has this count, or with flats this share of them. With auto, "
                      "the level is found in each view."),
      Setting::choice(
          "coverage", {"full", "partial"},
          "With partial, a scan that misses many rays is reconstructed, although its values are wrong."),
      {.name = "filter",
       .default_value = "auto",
       .words = filters(),
       .meaning = "The filters run from sharp to smooth. With auto it is shepp-logan, or hann for "
                  "tomosynthesis, which can also do with none."},
      Setting::number("cutoff", "1", {0.01, 1},
                      "The filter ends at this share of the detector's highest frequency."),
      Setting::number("padding", "0.25", {0, 0.5},
                      "Rows are faded out over this share of their length, which takes the bright rim off an "
                      "object that overhangs the detector."),
      Setting::number(
          "rings", "off", Numbers::integers(1, 64).in("pixels"),
          "Rings up to this many pixels wide are suppressed. A thin object on the axis fades too."),
      {.name = "axis",
       .default_value = "0",
       .words = {"auto"},
       .numbers = Numbers{-8192, 8192}.list().in("pixels"),
       .meaning = "The axis is seen this many pixels to the right of where the geometry has it; a second "
                  "number is its tilt in degrees. With auto, both are found."},
      Setting::choice("outside", {"clear", "keep"},
                      "FDK's values outside the field of view are cleared, or kept although they are wrong."),
      Setting::choice(
          "metal", {"off", "reduce"},
          "With reduce, the rays through metal are replaced, which takes away most of its streaks."),
      Setting::number(
          "metal_threshold", "auto", Numbers{1e-6, 1e6}.in("1/mm"),
          "Metal has more than this attenuation per mm. With auto, that is seven times the object's "
          "main material, and at least 0.1."),
      Setting::choice("hardening", {"off", "auto"}, Numbers{0, 2},
                      "Against beam hardening, a line integral p gains this share of p² / (1 + p / 10). With "
                      "auto, the share is found that makes the object's main material even."),
      Setting::choice(
          "scatter", {"off", "auto"}, Numbers{0, 1}.list(3),
          "Scatter is subtracted with these three shares: the object's, the detector's glare, and a "
          "uniform one. With auto, they are found like the hardening."),
      Setting::number("iterations", "10", Numbers::integers(1, 10'000),
                      "SIRT passes over all views this many times."),
      Setting::number("subsets", "auto", Numbers::integers(1, 10'000),
                      "SIRT updates the volume this many times in each pass. With auto, that is once for "
                      "five views, up to 20 times."),
      Setting::choice("features", {"auto", "true", "false"},
                      "If true, volumes of contrast and gradient and a list of bright spots are made too. "
                      "With auto, they are made for tomosynthesis."),
      Setting::number("spots", "50", Numbers::integers(0, 10'000),
                      "At most this many bright spots are listed."),
      Setting::choice("units", {"attenuation", "hu"},
                      "The voxels hold attenuation per mm, or Hounsfield units."),
      Setting::number("water", "0.02", Numbers{1e-6, 1e3}.in("1/mm"),
                      "For Hounsfield units, water has this attenuation per mm."),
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
  options.corrections = correction_options(settings);
  if (is_tomosynthesis && options.corrections.has_any())
    throw UsageError(
        "metal, hardening and scatter need true attenuation, which tomosynthesis does not give; leave them "
        "out, or use fdk or sirt");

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
  if (const tomo::CorrectionOptions& wanted = options.corrections;
      detector.meaning.is_subtracted &&
      (wanted.finds_hardening || wanted.hardening || wanted.finds_scatter || wanted.scatter)) {
    throw Error(
        "the views are subtracted, so they lack the body that hardens and scatters the beam; leave out "
        "hardening and scatter");
  }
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
