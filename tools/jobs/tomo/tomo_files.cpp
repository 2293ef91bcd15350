// From files of X-ray frames and geometry to a tomographic scan in memory.
#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "protocols/model/protocol.hpp"
#include "protocols/stages/xray/calibration_source.hpp"
#include "protocols/stages/xray/tomo_settings.hpp"
#include "tools/jobs/job_flags.hpp"
#include "tools/jobs/tomo/tomo.hpp"
#include "tools/jobs/tomo/view_places.hpp"

namespace tactus::tools {
namespace {

/// Makes floats of all views if one has them, and returns whether that is so.
bool unify_types(std::vector<io::Counts>& views) {
  const bool has_floats = std::ranges::any_of(
      views, [](const io::Counts& counts) { return std::holds_alternative<std::vector<float>>(counts); });
  for (io::Counts& view : views) {
    if (const auto* whole = std::get_if<std::vector<std::uint16_t>>(&view); whole != nullptr && has_floats)
      view = std::vector<float>(whole->begin(), whole->end());
  }
  return has_floats;
}

/// Flats that are 1 throughout only fill a place in the file, and tell nothing of the views' scale.
bool has_measured_flats(const Calibration& calibration) {
  return calibration.flats > 0 && std::ranges::any_of(calibration.flat, [](float flat) { return flat != 1; });
}

/// A geometry mostly has its own angles, and then those of the views have no say, whatever is wrong with
/// them.
ScanGeometry read_geometry_file(const Arguments& arguments, Extent matrix, std::vector<std::string>& notes) {
  const std::string file = arguments.text("geometry");
  try {
    return io::read_scan_geometry(file, matrix);
  } catch (const Error&) {
    return io::read_scan_geometry(file, matrix,
                                  io::read_view_angles_degrees(arguments.operands.front(), notes));
  }
}

ScanGeometry read_geometry(const Arguments& arguments, const io::ScanDescription& scan,
                           std::vector<std::string>& notes) {
  const std::string orientation = view_orientation(arguments);
  if (arguments.has("geometry")) return read_geometry_file(arguments, {scan.matrix_x, scan.matrix_y}, notes);
  const std::string& frames = arguments.operands.front();
  const std::vector<double> angles_degrees = io::read_view_angles_degrees(frames, notes);
  if (angles_degrees.empty()) return {io::read_carm_geometry(frames, notes, orientation)};
  const double width_mm = arguments.number("pixel-mm", scan.detector->pixel_spacing_mm[0], 1e-7, 1e3);
  const double height_mm = arguments.number("pixel-mm", scan.detector->pixel_spacing_mm[1], 1e-7, 1e3);
  if (!(width_mm > 0 && height_mm > 0)) {
    io::fail_in(
        frames,
        "does not state the size of a pixel, on which lengths and attenuation depend; give --pixel-mm "
        "for parallel beams, or --geometry");
  }
  notes.emplace_back("without --geometry, the beam is taken as parallel");
  return io::parallel_geometry(angles_degrees, {width_mm, height_mm});
}

}  // namespace

TomoScan read_tomo_scan(const Arguments& arguments, const tomo::Options& options,
                        const InterruptGuard& interrupts) {
  const std::string& path = arguments.operands.front();
  if (arguments.has("geometry") && arguments.has("pixel-mm"))
    throw UsageError("a geometry has its own pixel size; leave out --pixel-mm");
  protocols::Protocol correction = protocols::load_protocol("xray-correct");
  if (arguments.has("intensity")) correction.set("intensity", arguments.text("intensity"));
  if (arguments.has("log-decades")) correction.set("log_decades", arguments.text("log-decades"));
  io::SourceOptions reading = correction.source_options();
  reading.has_separate_views = true;
  const auto source = io::open_frame_source(path, reading);
  io::Frame frame;
  source->next(frame);
  const io::ScanDescription& scan = source->description();
  if (!scan.detector) io::fail_in(path, "holds k-space; tomo takes X-ray images");
  io::on_behalf_of(path, [&] { protocols::check_counts(*scan.detector, options); });

  std::vector<std::string> notes;
  TomoScan read{
      .geometry = read_geometry(arguments, scan, notes), .calibration = {}, .views = {}, .study = scan.study};
  const auto file = [&](const char* name) {
    return arguments.has(name) ? std::optional<std::filesystem::path>(arguments.text(name)) : std::nullopt;
  };
  xray::Calibrator calibrator(protocols::starting_calibration(scan, file("calibration"), file("defect-map")),
                              scan.detector->full_scale);
  std::vector<io::SenderCounters> counters;
  do {
    interrupts.check();
    auto& exposed = std::get<io::DetectorFrame>(frame);
    if (protocols::add_to_calibration(exposed, calibrator)) continue;
    if (exposed.label.is_held) std::visit([](auto& counts) { std::ranges::fill(counts, 0); }, exposed.counts);
    read.views.push_back(std::exchange(exposed.counts, {}));
    counters.push_back(exposed.label.counters);
  } while (source->next(frame));
  for (const std::string& note : source->notes()) notes.push_back(note);

  read.calibration = io::on_behalf_of(path, [&] { return calibrator.update(); });
  const bool has_floats = unify_types(read.views);
  if (!has_measured_flats(read.calibration)) {
    std::ranges::fill(read.calibration.flat, 1);
    read.calibration.flats = scan.detector->meaning.is_transmission && has_floats ? 1 : 0;
  }
  if (const auto places = places_of_views(counters, static_cast<int>(read.geometry.views.size()))) {
    io::Counts blank = read.views.front();
    std::visit([](auto& counts) { std::ranges::fill(counts, 0); }, blank);
    place_views(*places, read.geometry.views.size(), blank, read.views);
  }
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", note);
  return read;
}

}  // namespace tactus::tools
