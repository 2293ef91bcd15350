// tactus tomo: reads the views, runs the job, and writes its volumes.
#include "tools/jobs/tomo/tomo.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "io/formats/file_format.hpp"
#include "io/mrd/study_header.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/volume_file.hpp"
#include "protocols/stages/xray/tomo_settings.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/jobs/job_flags.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/outputs/output_set.hpp"
#include "tools/outputs/volume_names.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

struct VolumeOutputs {
  VolumeOutputs(const Arguments& arguments, const tomo::Options& options) : volumes(arguments.all("output")) {
    if (arguments.operands.size() != 1 || volumes.empty())
      throw UsageError(
          "tomo needs views and an output; write tactus tomo VIEWS --geometry G.json -o volume.mha");
    // A shell completes the name of a DICOM folder with a slash.
    for (std::string& volume : volumes) volume.erase(volume.find_last_not_of('/') + 1);
    const fs::path first = volumes.front();
    picture = picture_path(arguments, beside(first, "_slices.png"));
    report = arguments.text("report");
    if (options.has_features) {
      contrast = beside(first, "_contrast" + format_of(first));
      gradient = beside(first, "_gradient" + format_of(first));
      spots = beside(first, "_spots.csv");
    }
    refuse_clashing_outputs(arguments, all());
    for (const std::string& volume : with(volumes, {contrast, gradient})) io::check_volume_output(volume);
    for (const std::string& file : with({}, {picture, report, spots})) io::check_writable(file);
  }

  std::vector<std::string> all() const { return with(volumes, {contrast, gradient, spots, picture, report}); }

  std::vector<std::string> volumes;
  std::string picture;
  // The others are empty where they are not wanted.
  std::string report;
  std::string contrast;
  std::string gradient;
  std::string spots;

 private:
  static std::vector<std::string> with(std::vector<std::string> names,
                                       std::initializer_list<std::string> more) {
    names.insert(names.end(), more);
    std::erase(names, "");
    return names;
  }
};

Json tomo_request(TomoScan scan, const protocols::Settings& settings, JobRunner& job) {
  Calibration& calibration = scan.calibration;
  for (io::Counts& view : scan.views) std::visit([&](auto& counts) { job.append(std::move(counts)); }, view);
  Json request{{"kind", "tomo"}, {"views", job.end_array()}, {"options", given_settings(settings)}};
  request["views"]["matrix"] = {calibration.matrix.width, calibration.matrix.height};
  request["calibration"]["offset"] = job.add_array(std::move(calibration.offset));
  request["calibration"]["defects"] = job.add_array(std::move(calibration.defects));
  if (calibration.flats > 0) request["calibration"]["flat"] = job.add_array(std::move(calibration.flat));
  request["geometry"]["parallel"] = scan.geometry.is_parallel;
  for (const ViewGeometry& view : scan.geometry.views)
    request["geometry"]["views"].push_back(view_json(view));
  return request;
}

std::string spots_csv(const Json& spots) {
  std::string csv = "rank,x_mm,y_mm,z_mm,i,j,k,contrast,score\n";
  for (int rank = 0; const Json& spot : spots) {
    const std::vector<double> position = spot.at("position");
    const std::vector<int> voxel = spot.at("voxel");
    const Json& score = spot.at("score");  // null in a volume without noise, since JSON has no infinity
    csv +=
        fmt::format("{},{:.6g},{},{:.4g},{:.1f}\n", ++rank, fmt::join(position, ","), fmt::join(voxel, ","),
                    spot.value("contrast", 0.0), score.is_null() ? HUGE_VAL : score.get<double>());
  }
  return csv;
}

void print_corrections(const tomo::CorrectionOptions& options, const Json& found) {
  if (options.reduces_metal) {
    const Json& metal = found.at("metal");
    const double volume_mm3 = metal.at("volume_mm3");
    fmt::print(stderr, "Found {} above {:.3g} per mm; the densest voxel has {:.3g}\n",
               volume_mm3 > 0 ? fmt::format("{:.4g} cubic mm of metal", volume_mm3) : "no metal",
               metal.value("threshold_per_mm", 0.0), metal.value("densest_per_mm", 0.0));
  }
  const auto print = [&](const char* name, const std::vector<double>& shares) {
    found.at(name).value("applied", false)
        ? fmt::print(stderr, "Found {0}: --{0}={1:g}\n", name, fmt::join(shares, ","))
        : fmt::print(stderr, "Found no {}\n", name);
  };
  if (options.finds_hardening) print("hardening", {found.at("hardening").value("share", 0.0)});
  if (options.finds_scatter) print("scatter", found.at("scatter").at("shares").get<std::vector<double>>());
}

int reconstruct(const Arguments& arguments) {
  const protocols::Settings settings = settings_from(arguments, protocols::tomo_settings());
  const tomo::Options options = protocols::tomo_options(settings);
  const VolumeOutputs outputs(arguments, options);
  const InterruptGuard interrupts;
  const auto job = open_job_runner(arguments, interrupts);
  TomoScan scan = read_tomo_scan(arguments, options, interrupts);
  const io::Study study = scan.study;
  const int views = static_cast<int>(scan.views.size());
  // An upload may take long, so the scan is checked before it.
  const VoxelGrid grid = tomo::check_problem(scan.geometry, scan.calibration.matrix, views, options);

  Json request = tomo_request(std::move(scan), settings, *job);
  if (const std::string header = io::mrd::format_study_header(study);
      !header.empty() && arguments.has("server"))
    request["header"] = header;  // for the service's PACS
  const std::string time_and_place = job->run(std::move(request));
  const std::string report = job->result();
  const Json result = Json::parse(report);
  for (const Json& warning : result.at("warnings"))
    fmt::print(stderr, "warning: {}\n", warning.get<std::string>());
  if (const Json& axis = result.at("axis"); options.finds_axis) {
    fmt::print(stderr, "Found the axis: --axis={:.2f},{:.2f}\n", axis.value("pixels", 0.0),
               axis.value("tilt_degrees", 0.0));
  }
  if (result.contains("corrections")) print_corrections(options.corrections, result.at("corrections"));

  OutputSet files(interrupts, data_files(arguments));
  const std::string units = result.at("units");
  const std::shared_ptr<const Volume> volume = job->volume("volume");
  for (const std::string& path : outputs.volumes)
    io::write_volume(files.stage(path), *volume, {units, settings.text("method"), study});
  files.write(outputs.picture, job->picture());
  if (!outputs.report.empty()) files.write(outputs.report, report);
  if (options.has_features) {
    io::write_volume(files.stage(outputs.contrast), *job->volume("contrast"), {units, "contrast", study});
    io::write_volume(files.stage(outputs.gradient), *job->volume("gradient"),
                     {units, "gradient per mm", study});
    files.write(outputs.spots, spots_csv(result.at("spots")));
  }
  files.publish();
  fmt::print(stderr, "{} voxels of {:.3g} mm from {} views, in {}\nWrote {}\n", fmt::join(grid.size, " x "),
             length(grid.steps[0]), views, time_and_place, fmt::join(outputs.all(), ", "));
  return 0;
}

}  // namespace

Command tomo_command() {
  Command command{
      "tomo",
      "VIEWS --geometry G.json -o VOLUME [OPTION]...",
      "Reconstruct a volume: cone-beam, helical or parallel CT, or tomosynthesis.",
      {{"output,o", "VOLUME",
        "A " + io::list_extensions(&io::FileFormat::write_volume) + ". May be given several times.", true},
       {"geometry", "G.json",
        "An orbit, or source and detector of each view. Default: DICOM's C-arm angles, or parallel beams "
        "at the file's angles."},
       orientation_option(),
       {"pixel-mm", "N", "Of parallel beams without --geometry. Default: the file's."},
       {"calibration", "FILE.h5", "The detector's, for views that bring no darks and flats."},
       {"defect-map", "FILE", "A picture or list of further defects."},
       {"intensity", "NAME",
        "auto|linear|log|attenuation. How the stored pixels relate to the dose; attenuation takes line "
        "integrals. Default: auto."},
       {"log-decades", "N", "Of dose, that logarithmic pixels without a table span."}},
      reconstruct};
  add_setting_flags(protocols::tomo_settings(), command);
  command.options.insert(
      command.options.end(),
      {{"picture", "FILE.png", "Where to draw three slices. Default: VOLUME_slices.png."},
       {"report", "FILE.json", "Also write the grid, the axis, the corrections, the warnings and the spots."},
       {"devices", "LIST", "A comma list of cpu and CUDA indices. Default: the usable GPUs, else the CPU."}});
  return command;
}

}  // namespace tactus::tools
