// tactus calibrate: from darks and flats to a calibration file.
#include <fmt/format.h>

#include <algorithm>

#include "io/detector/calibration_file.hpp"
#include "io/frame_source.hpp"
#include "io/image_sink.hpp"
#include "io/system/pending_file.hpp"
#include "kernels/error.hpp"
#include "protocols/stages/xray/calibration_source.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/output_set.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

class Collector {
 public:
  Collector(const Arguments& arguments, const InterruptGuard& interrupts) : interrupts_(interrupts) {
    if (arguments.has("defect-map")) defect_map_ = arguments.text("defect-map");
  }

  /// The file's images are taken for `images_are`.
  void read(const std::string& path, io::Exposure images_are) {
    const auto source = io::open_frame_source(path);
    for (io::Frame any_frame; source->next(any_frame);) {
      interrupts_.check();
      check_detector(path, source->description());
      auto& frame = std::get<io::DetectorFrame>(any_frame);
      if (frame.exposure == io::Exposure::kImage) frame.exposure = images_are;
      protocols::add_to_calibration(frame, *calibrator_);
    }
    for (const std::string& note : source->notes()) fmt::print(stderr, "note: {}\n", note);
  }

  const Calibration& finish() {
    if (!calibrator_->has_new_frames()) {
      throw Error("the input marks no frame as a dark or a flat; name their files with --dark and --flat");
    }
    const Calibration& calibration = calibrator_->update();
    if (calibrator_->dropped_frames() > 0) {
      fmt::print(stderr, "note: darks or flats left out, as far brighter or darker than the others: {}\n",
                 calibrator_->dropped_frames());
    }
    return calibration;
  }

  const io::ScanDescription& scan() const { return scan_; }

 private:
  void check_detector(const std::string& path, const io::ScanDescription& scan) {
    if (!scan.detector)
      throw Error(path + ": holds k-space; calibrate takes the frames of an X-ray detector");
    if (!calibrator_) {
      scan_ = scan;
      calibrator_.emplace(protocols::starting_calibration(scan, std::nullopt, defect_map_),
                          scan.detector->full_scale);
    }
    if (scan.matrix_x != scan_.matrix_x || scan.matrix_y != scan_.matrix_y) {
      throw Error(fmt::format(
          "{}: has frames of {} x {}, but those before it have {} x {}; calibrate each size on its own", path,
          scan.matrix_x, scan.matrix_y, scan_.matrix_x, scan_.matrix_y));
    }
  }

  const InterruptGuard& interrupts_;
  std::optional<fs::path> defect_map_;
  io::ScanDescription scan_;
  std::optional<xray::Calibrator> calibrator_;
};

void draw_defects(const Calibration& calibration, io::ImageSink& picture) {
  std::vector<std::uint16_t> greys(calibration.defects.size());
  std::transform(calibration.defects.begin(), calibration.defects.end(), greys.begin(),
                 [](std::uint8_t is_defect) { return is_defect != 0 ? UINT16_MAX : 0; });
  picture.write(
      {{}, calibration.matrix.width, calibration.matrix.height, io::ImageKind::kDisplay, {}, greys});
}

int calibrate(const Arguments& arguments) {
  std::vector<std::pair<std::string, io::Exposure>> inputs;
  inputs.reserve(arguments.operands.size());
  for (const std::string& path : arguments.operands) inputs.emplace_back(path, io::Exposure::kImage);
  for (const std::string& path : arguments.all("dark")) inputs.emplace_back(path, io::Exposure::kDark);
  for (const std::string& path : arguments.all("flat")) inputs.emplace_back(path, io::Exposure::kFlat);
  if (inputs.empty() || !arguments.has("output")) {
    throw UsageError("calibrate needs darks or flats and an output; write tactus calibrate INPUT -o FILE.h5");
  }
  const fs::path output = arguments.text("output");
  const std::string picture_path =
      arguments.text("picture", output.parent_path() / (output.stem() += "_defects.png"));
  std::vector<std::string> read{arguments.text("defect-map")};
  for (const auto& [path, exposure] : inputs) read.push_back(path);
  refuse_clashing_paths(read, {output, picture_path});
  io::check_writable(output);
  io::check_image_output(picture_path);

  const InterruptGuard interrupts;
  Collector collector(arguments, interrupts);
  for (const auto& [path, exposure] : inputs) collector.read(path, exposure);
  const Calibration& calibration = collector.finish();
  OutputSet outputs(interrupts, data_files(arguments));
  const auto picture = io::create_image_sink(outputs.stage(picture_path), collector.scan());
  draw_defects(calibration, *picture);
  io::write_calibration(outputs.stage(output), calibration);
  picture->finish();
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
       {"flat", "INPUT", "Likewise for flats.", true},
       {"defect-map", "FILE", "A vendor's picture or list of defects, to add to those that are found."},
       {"picture", "FILE.png", "Where to draw the defects. Default: FILE_defects.png beside the output."}},
      calibrate};
}

}  // namespace tactus::tools
