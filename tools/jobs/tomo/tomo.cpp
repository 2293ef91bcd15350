// tactus tomo: from X-ray views to a volume.
#include <fmt/format.h>

#include "io/formats/file_format.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/volume_file.hpp"
#include "protocols/jobs/tomo_job.hpp"
#include "protocols/jobs/tomo_settings.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/cli/setting_flags.hpp"
#include "tools/jobs/tomo/tomo_files.hpp"
#include "tools/jobs/tomo/tomo_remotely.hpp"
#include "tools/jobs/tomo/tomo_report.hpp"
#include "tools/outputs/output_paths.hpp"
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
    picture = arguments.text("picture", beside(first, "_slices.png"));
    if (fs::path(picture).extension() != ".png") throw UsageError("--picture takes a name that ends in .png");
    report = arguments.text("report");
    if (options.has_features) {
      contrast = beside(first, "_contrast" + format_of(first));
      gradient = beside(first, "_gradient" + format_of(first));
      spots = beside(first, "_spots.csv");
    }
    std::vector<std::string> inputs = arguments.operands;
    for (const char* name : {"geometry", "calibration", "defect-map", "keys"})
      inputs.push_back(arguments.text(name));
    refuse_clashing_paths(inputs, all());
    for (const std::string& volume : with(volumes, {contrast, gradient})) io::check_volume_output(volume);
    for (const std::string& file : with({}, {picture, report, spots})) io::check_writable(file);
  }

  std::vector<std::string> all() const { return with(volumes, {contrast, gradient, spots, picture, report}); }

  std::vector<std::string> volumes;
  std::string picture;
  // Empty where not wanted.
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

struct Reconstructed {
  tomo::Result result;
  std::string place;
};

Reconstructed reconstruct_here(const Arguments& arguments, const tomo::Problem& problem,
                               const tomo::Options& options, const InterruptGuard& interrupts) {
  sched::Scheduler scheduler(select_devices(arguments.text("devices")), {.job_memory_share = 0.95});
  const std::vector<Device>& devices = scheduler.devices();
  const std::string place =
      devices.size() == 1 ? describe(devices.front()) : fmt::format("{} devices", devices.size());
  ProgressBar bar(place);
  const auto report = [&](double share, int /*device*/) {
    interrupts.check();
    bar.update(share);
  };
  return {protocols::reconstruct_volume(scheduler, problem, options, {.report = report}), place};
}

std::string spots_csv(const std::vector<tomo::Spot>& spots) {
  std::string csv = "rank,x_mm,y_mm,z_mm,i,j,k,contrast,score\n";
  for (int rank = 0; const tomo::Spot& spot : spots) {
    csv += fmt::format("{},{:.6g},{:.6g},{:.6g},{},{:.4g},{:.1f}\n", ++rank, spot.position.x, spot.position.y,
                       spot.position.z, fmt::join(spot.voxel, ","), spot.contrast, spot.score);
  }
  return csv;
}

void write_volumes(const VolumeOutputs& outputs, const protocols::Settings& settings, tomo::Result result,
                   const io::Study& study, OutputSet& files) {
  const tomo::Options options = protocols::tomo_options(settings);
  const std::string units = options.water_per_mm ? "HU" : "1/mm";
  for (const std::string& path : outputs.volumes)
    io::write_volume(files.stage(path), result.volume, {units, settings.text("method"), study});
  files.write(outputs.picture, slices_png(tomo::middle_slices(result.volume)));
  if (!outputs.report.empty()) files.write(outputs.report, tomo_json(options, result));
  if (!options.has_features) return;
  io::write_volume(files.stage(outputs.contrast), {result.volume.grid, std::move(result.contrast)},
                   {units, "contrast", study});
  io::write_volume(files.stage(outputs.gradient), {result.volume.grid, std::move(result.gradient)},
                   {units, "gradient per mm", study});
  files.write(outputs.spots, spots_csv(result.spots));
}

int reconstruct(const Arguments& arguments) {
  const protocols::Settings settings = settings_from(arguments, protocols::tomo_settings());
  const tomo::Options options = protocols::tomo_options(settings);
  const VolumeOutputs outputs(arguments, options);
  const InterruptGuard interrupts;
  std::optional<service::JobClient> client;  // the job is deleted only once its result is written
  if (arguments.has("server")) client.emplace(arguments, interrupts);
  std::vector<std::string> notes;
  const TomoScan scan = read_tomo_scan(
      arguments, options, [&] { interrupts.check(); }, notes);
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", note);

  const Stopwatch watch;
  auto [result, place] =
      client ? Reconstructed{reconstruct_remotely(*client, scan.problem, settings, scan.study), client->url()}
             : reconstruct_here(arguments, scan.problem, options, interrupts);
  const double elapsed_ms = watch.elapsed_ms();
  interrupts.check();
  for (const std::string& warning : result.warnings) fmt::print(stderr, "warning: {}\n", warning);
  if (options.finds_axis)
    fmt::print(stderr, "Found the axis: --axis={:.2f},{:.2f}\n", result.axis.pixels,
               result.axis.tilt_degrees);
  const VoxelGrid grid = result.volume.grid;
  OutputSet files(interrupts, data_files(arguments));
  write_volumes(outputs, settings, std::move(result), scan.study, files);
  files.publish();
  fmt::print(stderr, "{} voxels of {:.3g} mm from {} views, in {:.0f} ms on {}\nWrote {}\n",
             fmt::join(grid.size, " x "), length(grid.steps[0]), scan.problem.counts.size(), elapsed_ms,
             place, fmt::join(outputs.all(), ", "));
  return 0;
}

}  // namespace

Command tomo_command() {
  Command command{
      "tomo",
      "VIEWS --geometry G.json -o VOLUME [OPTION]...",
      "Reconstruct a volume: cone-beam, helical or parallel CT, or tomosynthesis.",
      {{"output,o", "VOLUME",
        "A " + io::list_extensions(&io::FileFormat::write_volume) + ". May be given several times.", true}},
      reconstruct};
  for (const Option& option : tomo_input_options()) command.options.push_back(option);
  for (const protocols::Setting& setting : protocols::tomo_settings())
    command.options.push_back(option_for(setting));
  command.options.insert(
      command.options.end(),
      {{"picture", "FILE.png", "Where to draw three slices. Default: VOLUME_slices.png."},
       {"report", "FILE.json", "Also write the grid, the axis, the warnings and the spots."},
       {"devices", "LIST", "A comma list of cpu and CUDA indices. Default: the usable GPUs, else the CPU."}});
  for (const Option& option : service::server_options()) command.options.push_back(option);
  return command;
}

}  // namespace tactus::tools
