// tactus register: from X-ray views and a CT to the CT's pose.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/formats/file_format.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/volume_file.hpp"
#include "kernels/error.hpp"
#include "kernels/math/transform.hpp"
#include "protocols/jobs/registration_job.hpp"
#include "sched/scheduler.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/cli/orientation_flag.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/cli/volume_flags.hpp"
#include "tools/jobs/register/overlay.hpp"
#include "tools/jobs/register/pose_report.hpp"
#include "tools/jobs/register/register_remotely.hpp"
#include "tools/jobs/view_files.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/output_set.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;
using registration::Options;
using registration::Problem;
using registration::Result;

struct PoseOutputs {
  fs::path pose;
  fs::path picture;
};

PoseOutputs registration_outputs(const Arguments& arguments) {
  if (arguments.operands.size() != 1 || !arguments.has("volume") || !arguments.has("output")) {
    throw UsageError(
        "register needs views, a volume and an output; write tactus register VIEWS --geometry G.json "
        "--volume CT -o pose.json");
  }
  const fs::path pose = arguments.text("output");
  const fs::path picture = arguments.text("picture", pose.parent_path() / (pose.stem() += "_overlay.png"));
  if (picture.extension() != ".png") throw UsageError("--picture takes a name that ends in .png");
  std::vector<std::string> inputs = arguments.operands;
  for (const char* name : {"volume", "geometry", "start", "mask", "calibration", "keys"})
    inputs.push_back(arguments.text(name));
  refuse_clashing_paths(inputs, {pose, picture});
  io::check_writable(pose);
  io::check_writable(picture);
  return {pose, picture};
}

Options search_options(const Arguments& arguments) {
  Options options;
  if (const std::string measure = arguments.text("measure", "gc");
      measure == name_of(Measure::kCrossCorrelation)) {
    options.measure = Measure::kCrossCorrelation;
  } else if (measure != name_of(Measure::kGradientCorrelation)) {
    throw UsageError(fmt::format("--measure cannot be '{}'; give gc or ncc", measure));
  }
  options.search_mm = arguments.number("search-mm", options.search_mm, 0, 1000);
  options.search_degrees = arguments.number("search-degrees", options.search_degrees, 0, 180);
  options.candidates = arguments.whole_number("candidates", options.candidates, 1, 256);
  options.longest_side = arguments.whole_number("resolution", options.longest_side, 16, 4096);
  if (arguments.has("least-similarity"))
    options.least_similarity = arguments.number("least-similarity", 0, -1, 1);
  options.keeps_drrs = true;
  return options;
}

ViewFiles view_files(const Arguments& arguments) {
  ViewFiles files{arguments.operands.front(), arguments.text("geometry"), arguments.text("mask"), {}};
  files.orientation = view_orientation(arguments);
  for (const char* name : {"calibration", "intensity"}) {
    if (arguments.has(name)) files.correction.set(name, arguments.text(name));
  }
  if (!arguments.has("views")) return files;
  const std::vector<double> numbers = protocols::parse_numbers(arguments.text("views"));
  const auto is_index = [](double number) {
    return number >= 0 && number < 1e9 && number == std::floor(number);
  };
  if (numbers.empty() || !std::all_of(numbers.begin(), numbers.end(), is_index))
    throw UsageError(
        fmt::format("--views cannot be '{}'; give numbers from 0, such as 0,5,10", arguments.text("views")));
  files.selection.assign(numbers.begin(), numbers.end());
  return files;
}

Transform start_pose(const Arguments& arguments, const VoxelGrid& grid) {
  const std::string start = arguments.text("start", arguments.has("geometry") ? "identity" : "centre");
  if (start == "identity") return kIdentity;
  return start == "centre" || start == "center" ? rigid_motion({}, centre_of(grid) * -1)
                                                : io::read_pose(start);
}

struct Inputs {
  std::vector<registration::View> views;
  Volume ct_hu;
  Transform start;
};

Inputs read_inputs(const Arguments& arguments, const InterruptGuard& interrupts) {
  std::vector<std::string> notes;
  const io::VolumeOptions stated = volume_options(arguments);
  Inputs inputs{};
  inputs.views = read_views(
      view_files(arguments), [&] { interrupts.check(); }, notes);
  inputs.ct_hu = io::read_volume(arguments.text("volume"), notes, stated);
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", note);
  inputs.start = start_pose(arguments, inputs.ct_hu.grid);
  return inputs;
}

Problem prepare(Inputs inputs) {
  return {std::make_shared<registration::PreparedCt>(*Stream::open(Device{}), inputs.ct_hu),
          std::move(inputs.views), inputs.start};
}

Result run_on(const Device& device, const Problem& problem, const Options& options,
              const InterruptGuard& interrupts) {
  Result result;
  sched::Scheduler scheduler({device}, {.job_memory_share = 1});
  const sched::Job job = scheduler.submit(
      protocols::registration_job(problem, options, [&](Result found) { result = std::move(found); }));
  ProgressBar bar(describe(device));
  while (!job.wait_for(std::chrono::milliseconds(50))) {
    interrupts.check();
    bar.update(job.status().progress);
  }
  job.get();
  return result;
}

Registered register_here(const Arguments& arguments, const Options& options,
                         const InterruptGuard& interrupts) {
  const Device device = select_devices(arguments.text("devices")).front();
  const Problem problem = prepare(read_inputs(arguments, interrupts));
  const Stopwatch watch;
  const Result result = run_on(device, problem, options, interrupts);
  const double elapsed_ms = watch.elapsed_ms();
  const ColourPicture overlay = draw_overlay(problem.views, result.pictures);
  return {pose_json(problem, options, result), io::encode_rgb_png("the overlay", overlay.size, overlay.rgb),
          result, elapsed_ms, describe(device)};
}

int register_ct(const Arguments& arguments) {
  const Options options = search_options(arguments);
  const PoseOutputs outputs = registration_outputs(arguments);
  const InterruptGuard interrupts;
  std::optional<service::JobClient> client;  // the job is deleted only once its result is written
  Registered registered;
  if (arguments.has("server")) {
    client.emplace(arguments, interrupts);
    const Inputs inputs = read_inputs(arguments, interrupts);
    registered = register_remotely(*client, inputs.ct_hu, inputs.views, inputs.start, options);
  } else {
    registered = register_here(arguments, options, interrupts);
  }
  OutputSet files(interrupts, data_files(arguments));
  files.write(outputs.pose, registered.pose_json);
  files.write(outputs.picture, registered.overlay_png);
  files.publish();

  const Result& result = registered.result;
  fmt::print(stderr, "Similarity {:.3f} ({}), after {} DRRs in {:.0f} ms on {}\nWrote {} and {}\n",
             result.similarity, name_of(options.measure), result.drrs, registered.elapsed_ms,
             registered.place, outputs.pose.string(), outputs.picture.string());
  if (!result.converged) throw Error("the registration did not converge: " + result.reason);
  return 0;
}

}  // namespace

Command register_command() {
  Command command{
      "register",
      "VIEWS --geometry G.json --volume CT -o pose.json [OPTION]...",
      "Find the pose of a CT in X-ray views.",
      {{"output,o", "pose.json", "The pose, its similarity, and whether it converged."},
       {"volume", "CT", io::list_format_names(&io::FileFormat::read_volume) + "."},
       {"volume-units", "NAME",
        "hu|hu+1000|hu+1024|1/mm|1/cm. Default: the file's, else HU if the values show it."},
       {"geometry", "G.json", "Source and detector of each view. Default: from DICOM's C-arm angles."},
       orientation_option(),
       {"start", "POSE.json|identity|centre",
        "centre puts the volume's centre at the origin, a C-arm's isocentre. Default: identity with "
        "--geometry, else centre."},
       {"views", "LIST", "Only these views, counted from 0, such as 0,5,10."},
       {"mask", "FILE", "A picture for all views, or one for each, that is 0 where they are to be ignored."},
       {"calibration", "FILE.h5", "The detector's, for views that bring no darks and flats."},
       {"intensity", "NAME",
        "auto|linear|log|attenuation. How the stored pixels relate to the dose; attenuation takes line "
        "integrals. Default: auto."},
       {"measure", "gc|ncc", "Gradient correlation, the default, or normalized cross-correlation."},
       {"search-mm", "N", "How far from the start the search begins, along each axis. Default: 20."},
       {"search-degrees", "N", "Likewise about each axis. Default: 10."},
       {"candidates", "N", "Poses that are refined side by side at first. Default: 4."},
       {"resolution", "N", "Bin the views to at most so many pixels a side. Default: 512."},
       {"least-similarity", "N", "What each view needs for a match. Default: 0.3 for gc, 0.8 for ncc."},
       {"picture", "FILE.png", "Where to draw the overlay. Default: pose_overlay.png beside the output."},
       {"devices", "LIST",
        "Of cpu and CUDA indices; the first is used. Default: a usable GPU, else the CPU."}},
      register_ct};
  for (const Option& option : volume_grid_options()) command.options.push_back(option);
  for (const Option& option : service::server_options()) command.options.push_back(option);
  return command;
}

}  // namespace tactus::tools
