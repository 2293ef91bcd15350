#include "protocols/model/general_settings.hpp"

#include <numbers>

#include "kernels/segmented/operation.hpp"

namespace tactus::protocols {
namespace {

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
      .is_clockwise = settings.flag("spokes_clockwise")};
}

}  // namespace

std::vector<Setting> kspace_settings() {
  return {
      Setting::number(
          "matrix", "auto", Numbers::integers(8, 2048).in("pixels"),
          "The image has this many pixels along its longer side. With auto, it has the header's matrix."),
      {.name = "trajectory",
       .default_value = "none",
       .words = {"none"},
       .meaning = "The scan was made with this Pulseq sequence, which places its samples. A client names one "
                  "in the service's folder `sequences/`.",
       .takes_file = true},
      Setting::flag("stopped_early", "false", "If true, the scan may end before its Pulseq sequence does."),
      Setting::choice("trajectory_units",
                      {"auto", "cycles-per-pixel", "fraction-of-edge", "radians-per-pixel", "cycles-per-fov"},
                      {1e-6, 1e9},
                      "A stored trajectory is in these units; a number is its value at the edge of k-space. "
                      "With auto, the range of its values decides."),
      Setting::number("readout_oversampling", "auto", {1, 16},
                      "Lines and spokes without a trajectory are oversampled by this factor. With auto, the "
                      "header and their length decide."),
      Setting::choice(
          "spoke_order", {"stored", "turns", "golden", "tiny-golden", "none"},
          Numbers{-360, 360}.in("degrees"),
          "If the file holds no trajectory, the spokes' angles follow this scheme, or advance by this step. "
          "With none, the readouts are Cartesian lines even if they look like spokes."),
      Setting::number("spoke_turns", "1", Numbers::integers(1, 1000).in("frames"),
                      "With spoke_order=turns, the angles repeat after this many frames."),
      Setting::choice("spoke_arc", {"auto", "180", "360"},
                      "The spokes' angles stay within this many degrees. With auto, that is 180 for turns of "
                      "an even number of spokes, and otherwise 360."),
      Setting::number("tiny_golden_index", "7", Numbers::integers(1, 100),
                      "With spoke_order=tiny-golden, this is N in the step of 180 / (N + 0.618) degrees."),
      Setting::number("first_spoke", "0", Numbers{-360, 360}.in("degrees"),
                      "The first spoke has this angle, measured from the image's rows towards its columns."),
      Setting::flag("spokes_clockwise", "false",
                    "If true, later spokes turn the other way. A wrong choice mirrors the image."),
      Setting::number("spokes_per_frame", "auto", Numbers::integers(1, 65535).in("readouts"),
                      "A frame has this many readouts. With auto, the flags and counters mark the frames."),
      Setting::choice("spoke_numbers", {"lines", "order"},
                      "A spoke's number is its line counter, or its place in the order of the scan."),
      Setting::choice("centre_line", {"auto", "header"},
                      "With auto, the echo's peak is the centre of k-space if it lies far from the header's "
                      "centre. This applies to Cartesian lines, and along spokes that state no centre."),
      Setting::choice(
          "noisy_coils", {"auto", "keep"},
          "With auto, a scan without noise scans leaves out channels of loud noise and no signal."),
      Setting::choice("kspace_sign", {"auto", "standard", "siemens"},
                      "Siemens data are turned by 180 degrees against their stated directions. With auto, "
                      "that is corrected if the header names this vendor and no trajectory is stored."),
      Setting::choice("cine", {"auto", "segmented", "real-time"},
                      "A segmented cine merges the readouts of a heart phase over the heartbeats. In real "
                      "time, they are a frame of their own in each heartbeat."),
      Setting::choice(
          "epi_correction", {"auto", "off"},
          "With auto, EPI without a trajectory is corrected for its ghost and its ramp sampling."),
      Setting::choice("repeated_lines", {"auto", "average"},
                      "If all lines of a frame repeat and no counter tells why, auto refuses the scan, and "
                      "average takes their mean."),
      Setting::choice("zeros_are_unsampled", {"auto", "true", "false"},
                      "If true, Cartesian points that are zero in every coil are gaps, and otherwise values. "
                      "With auto, they are gaps only in arrays from BART or Python."),
      Setting::choice("mixed_planes", {"auto", "keep"},
                      "With keep, a frame keeps all its readouts even if the plane jumps between them."),
      Setting::number("simultaneous_slices", "auto", Numbers::integers(1, 5),
                      "So many slices are excited at once, and encoded in as many partitions. In a BART "
                      "array, those lie in dimension 13. With auto, the header's multiband tells it."),
      Setting::number("slice_spacing_mm", "auto", Numbers{-1000, 1000}.in("mm"),
                      "Each simultaneous slice lies this far beyond the one before, and the first at the "
                      "readouts' position. With auto, the header's dZ place them."),
      Setting::choice("missing_partitions", {"refuse", "zero-fill"},
                      "With zero-fill, a 3D scan may have partial Fourier across its partitions, or "
                      "elliptical sampling. Its slices then blur into each other."),
      Setting::number("encoding_space", "auto", Numbers::integers(0, 255),
                      "This encoding of the header is reconstructed. With auto it is the first, and a scan "
                      "with images in another is refused.")};
}

std::vector<Setting> image_settings() {
  return {
      Setting::choice(
          "intensity", {"auto", "linear", "log", "attenuation", "picture"},
          "This says how stored pixels relate to the dose; auto goes by the file. Use attenuation for line "
          "integrals, and picture for finished images, such as MR or ultrasound."),
      Setting::number("log_decades", "2", Numbers{0.1, 4}.in("decades"),
                      "Logarithmic pixels span this range of dose, unless the file has a table for them.")};
}

std::vector<Setting> common_settings() {
  return {
      {.name = "overrun",
       .default_value = "wait",
       .words = {"drop", "wait"},
       .meaning = "When a live or paced scan falls behind, drop cuts iterations and then drops frames, and "
                  "wait slows the sender. Over ZeroMQ, the default is drop."},
      Setting::number("tick_ms", "auto", Numbers{1e-6, 1000}.in("ms"),
                      "The input's time stamps count in this unit. With auto, the vendor or the header's "
                      "timing decides."),
      Setting::number(
          "period_ms", "auto", Numbers{0.001, 1e6}.in("ms"),
          "Frames follow each other at this interval. With auto, the time stamps and the header tell it."),
      Setting::number("deadline_ms", "auto", Numbers{0.001, 1e6}.in("ms"),
                      "A frame is late if its image takes longer than this. With auto, that is one period."),
      Setting::number(
          "delay_ms", "off", Numbers{0.001, 1e4}.in("ms"),
          "Each image is released this long after its frame arrived, for a display without jitter."),
      Setting::number(
          "split", "auto", Numbers::integers(1, kMostDevices).in("devices"),
          "Each frame is spread over this many devices. With auto, timings of the first frame decide."),
      Setting::choice("links", {"auto", "staged"},
                      "With auto, the devices of a split frame exchange data peer-to-peer where they can. "
                      "With staged, they always go through host memory."),
      Setting::choice("pixels", {"native", "int16"},
                      "With int16, images are integers of 12 bits, with the attributes and the series that a "
                      "scanner's console expects.")};
}

std::vector<Setting> scan_settings() {
  std::vector<Setting> all;
  for (const auto& list : {kspace_settings(), image_settings(), common_settings()})
    all.insert(all.end(), list.begin(), list.end());
  return all;
}

io::SourceOptions source_options_of(const Settings& settings) {
  // The words of these settings are in the order of their enumerations.
  const auto choose = [&]<class Enumeration>(const char* name, Enumeration& option) {
    option = static_cast<Enumeration>(settings.word_index(name));
  };
  io::SourceOptions options;
  io::ReadoutOptions& readouts = options.readouts;
  choose("intensity", options.intensity);
  choose("kspace_sign", readouts.sign);
  choose("cine", readouts.cine);
  if (const std::optional<double> edge = settings.number("trajectory_units")) {
    options.trajectory_units = io::TrajectoryUnits::kFractionOfEdge;
    readouts.trajectory_edge = *edge;
  } else {
    choose("trajectory_units", options.trajectory_units);
  }
  options.sequence = settings.file("trajectory").value_or("");
  readouts.accepts_part_of_sequence = settings.flag("stopped_early");
  options.matrix = settings.number("matrix").value_or(0);
  options.tick_ms = settings.number("tick_ms");
  options.log_decades = *settings.number("log_decades");
  options.has_stated_decades = settings.was_set("log_decades");
  readouts.spokes = spoke_order(settings);
  readouts.per_frame = settings.number("spokes_per_frame").value_or(0);
  readouts.finds_centre_line = settings.text("centre_line") == "auto";
  readouts.finds_noisy_coils = settings.text("noisy_coils") == "auto";
  readouts.numbers_spokes_by_line = settings.text("spoke_numbers") == "lines";
  readouts.oversampling = settings.number("readout_oversampling").value_or(0);
  readouts.corrects_epi = settings.text("epi_correction") == "auto";
  readouts.finds_spokes = settings.text("spoke_order") != "none";
  readouts.averages_repeated_lines = settings.text("repeated_lines") == "average";
  if (settings.text("zeros_are_unsampled") != "auto")
    readouts.zeros_are_unsampled = settings.text("zeros_are_unsampled") == "true";
  readouts.keeps_mixed_planes = settings.text("mixed_planes") == "keep";
  readouts.encoding_space = settings.number("encoding_space");
  readouts.simultaneous_slices = settings.number("simultaneous_slices").value_or(0);
  readouts.slice_spacing_mm = settings.number("slice_spacing_mm");
  readouts.fills_missing_partitions = settings.text("missing_partitions") == "zero-fill";
  return options;
}

}  // namespace tactus::protocols
