// tactus calibrate: from darks and flats to a calibration file.
#include "io/detector/calibration_file.hpp"
#include "io/fail.hpp"
#include "io/frame_source.hpp"
#include "io/image_sink.hpp"
#include "io/system/pending_file.hpp"
#include "protocols/stages/xray/calibration_source.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/output_set.hpp"
#include "tools/outputs/volume_names.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// Each file comes with what its images are taken for.
using Inputs = std::vector<std::pair<std::string, io::Exposure>>;

/// Sets `scan` to the description of the first file.
Calibration average_frames(const Inputs& inputs, const std::optional<fs::path>& defect_map,
                           const InterruptGuard& interrupts, io::ScanDescription& scan) {
  std::optional<xray::Calibrator> calibrator;
  for (const auto& [path, exposure] : inputs) {
    const auto source = io::open_frame_source(path);
    for (io::Frame any_frame; source->next(any_frame);) {
      interrupts.check();
      const io::ScanDescription& own = source->description();
      if (!own.detector) io::fail_in(path, "holds k-space; calibrate takes the frames of an X-ray detector");
      if (!calibrator) {
        scan = own;
        calibrator.emplace(protocols::starting_calibration(own, {}, defect_map), own.detector->full_scale);
      }
      if (own.matrix_x != scan.matrix_x || own.matrix_y != scan.matrix_y) {
        io::fail_in(path,
                    "has frames of {} x {}, but those before it have {} x {}; calibrate each size on its own",
                    own.matrix_x, own.matrix_y, scan.matrix_x, scan.matrix_y);
      }
      auto& frame = std::get<io::DetectorFrame>(any_frame);
      if (frame.exposure == io::Exposure::kImage) frame.exposure = exposure;
      protocols::add_to_calibration(frame, *calibrator);
    }
    for (const std::string& note : source->notes()) fmt::print(stderr, "note: {}\n", note);
  }
  if (!calibrator->has_new_frames())
    throw Error("the input marks no frame as a dark or a flat; name their files with --dark and --flat");
  const Calibration& calibration = calibrator->update();
  if (const auto dropped = calibrator->dropped_frames(); dropped > 0)
    fmt::print(stderr, "note: darks or flats left out, as far brighter or darker than the others: {}\n",
               dropped);
  return calibration;
}

void draw_defects(const Calibration& calibration, io::ImageSink& picture) {
  std::vector<std::uint16_t> greys(calibration.defects.begin(), calibration.defects.end());
  for (std::uint16_t& grey : greys) grey = grey != 0 ? UINT16_MAX : 0;
  picture.write(
      {{}, calibration.matrix.width, calibration.matrix.height, io::ImageKind::kDisplay, {}, greys});
  picture.finish();
}

int calibrate(const Arguments& arguments) {
  Inputs inputs;
  inputs.reserve(arguments.operands.size());
  for (const std::string& path : arguments.operands) inputs.emplace_back(path, io::Exposure::kImage);
  for (const std::string& path : arguments.all("dark")) inputs.emplace_back(path, io::Exposure::kDark);
  for (const std::string& path : arguments.all("flat")) inputs.emplace_back(path, io::Exposure::kFlat);
  if (inputs.empty() || !arguments.has("output"))
    throw UsageError("calibrate needs darks or flats and an output; write tactus calibrate INPUT -o FILE.h5");
  const fs::path output = arguments.text("output");
  const std::string picture_path = arguments.text("picture", beside(output, "_defects.png"));
  std::optional<fs::path> defect_map;
  if (arguments.has("defect-map")) defect_map = arguments.text("defect-map");
  std::vector<std::string> read{defect_map.value_or("")};
  for (const auto& [path, exposure] : inputs) read.push_back(path);
  refuse_clashing_paths(read, {output, picture_path});
  io::check_writable(output);
  io::check_image_output(picture_path);

  const InterruptGuard interrupts;
  io::ScanDescription scan;
  const Calibration calibration = average_frames(inputs, defect_map, interrupts, scan);
  OutputSet outputs(interrupts, data_files(arguments));
  draw_defects(calibration, *io::create_image_sink(outputs.stage(picture_path), scan));
  io::write_calibration(outputs.stage(output), calibration);
  outputs.publish();

  fmt::print(stderr, "{} darks and {} flats of {} x {}: {} defects ({:.3g}%){}\nWrote {} and {}\n",
             calibration.darks, calibration.flats, calibration.matrix.width, calibration.matrix.height,
             calibration.count_defects(), 100.0 * calibration.count_defects() / calibration.matrix.area(),
             calibration.offset_per_kelvin.empty() ? "" : ", and an offset that follows the temperature",
             output.string(), picture_path);
  return 0;
}

}  // namespace

Command calibrate_command() {
  return {
      "calibrate",
      "[INPUT]... -o FILE.h5 [OPTION]...",
      "Make an X-ray detector's calibration from darks and flats.",
      {{"output,o", "FILE.h5", "The calibration, for --set calibration=FILE.h5."},
       {"dark", "INPUT", "A file or folder whose images are all darks. May be repeated.", true},
       {"flat", "INPUT", "A file or folder whose images are all flats. May be repeated.", true},
       {"defect-map", "FILE", "A vendor's picture or list of defects, to add to those that are found."},
       {"picture", "FILE.png", "Where to draw the defects. Default: FILE_defects.png beside the output."}},
      calibrate};
}

}  // namespace tactus::tools
