// tactus register: reads the views and the CT, runs the job, and writes its pose.
#include "tools/jobs/register/register.hpp"

#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/formats/file_format.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/volume_file.hpp"
#include "kernels/math/transform.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/jobs/job_flags.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/outputs/output_set.hpp"

namespace tactus::tools {
namespace {

Json search_options(const Arguments& arguments) {
  const registration::Options usual;
  const std::string measure = arguments.text("measure", "gc");
  if (measure != "gc" && measure != "ncc")
    io::fail<UsageError>("--measure cannot be '{}'; give gc or ncc", measure);
  const std::string search = arguments.text("search", "global");
  if (search != "local" && search != "global")
    io::fail<UsageError>("--search cannot be '{}'; give global or local", search);
  Json options{{"measure", measure},
               {"search_mm", arguments.number("search-mm", usual.search_mm, 0, 1000)},
               {"search_degrees", arguments.number("search-degrees", usual.search_degrees, 0, 180)},
               {"candidates", arguments.whole_number("candidates", usual.candidates, 1, 256)},
               {"resolution", arguments.whole_number("resolution", usual.longest_side, 16, 4096)}};
  if (arguments.has("search")) options["search"] = search;
  if (arguments.has("least-similarity"))
    options["least_similarity"] = arguments.number("least-similarity", 0, -1, 1);
  return options;
}

Transform start_pose(const Arguments& arguments, const VoxelGrid& grid) {
  const std::string start = arguments.text("start", arguments.has("geometry") ? "identity" : "centre");
  if (start == "identity") return kIdentity;
  return start == "centre" || start == "center" ? rigid_motion({}, centre_of(grid) * -1)
                                                : io::read_pose(start);
}

Json register_request(const Arguments& arguments, const InterruptGuard& interrupts, JobRunner& job) {
  std::vector<std::string> notes;
  const io::VolumeOptions stated = volume_options(arguments);
  std::vector<registration::View> views = read_views(arguments, interrupts, notes);
  Volume ct_hu = io::read_volume(arguments.text("volume"), notes, stated);
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", note);
  const Transform start = start_pose(arguments, ct_hu.grid);

  Json request{
      {"kind", "register"}, {"volume", volume_json(std::move(ct_hu), job)}, {"values", "line_integrals"}};
  request["start"]["matrix"] = {start[0], start[1], start[2], {0, 0, 0, 1}};
  for (registration::View& view : views) job.append(std::move(view.mask));
  request["mask"] = job.end_array();
  for (registration::View& view : views) job.append(std::move(view.line_integrals));
  request["views"] = job.end_array();
  request["views"]["matrix"] = {views.front().matrix.width, views.front().matrix.height};
  for (const registration::View& view : views) {
    request["views"]["numbers"].push_back(*view.number);
    request["geometry"]["views"].push_back(view_json(view.geometry));
  }
  return request;
}

int register_ct(const Arguments& arguments) {
  const Json options = search_options(arguments);
  if (arguments.operands.size() != 1 || !arguments.has("volume") || !arguments.has("output")) {
    throw UsageError(
        "register needs views, a volume and an output; write tactus register VIEWS --geometry G.json "
        "--volume CT -o pose.json");
  }
  const std::filesystem::path pose = arguments.text("output");
  const std::string picture = picture_path(arguments, pose.parent_path() / (pose.stem() += "_overlay.png"));
  refuse_clashing_outputs(arguments, {pose, picture});
  io::check_writable(pose);
  io::check_writable(picture);

  const InterruptGuard interrupts;
  const auto job =
      open_job_runner(arguments, interrupts, {.devices = LocalShare::Devices::kFirst, .memory = 1});
  Json request = register_request(arguments, interrupts, *job);
  request["options"] = options;
  const std::string time_and_place = job->run(std::move(request));
  const std::string report = job->result();
  OutputSet files(interrupts, data_files(arguments));
  files.write(pose, report);
  files.write(picture, job->picture());
  files.publish();

  const Json result = Json::parse(report);
  fmt::print(stderr, "Similarity {:.3f} ({}), after {} DRRs in {}\nWrote {} and {}\n",
             result.value("similarity", 0.0), result.value("measure", ""), result.value("drrs", 0L),
             time_and_place, pose.string(), picture);
  if (!result.value("converged", false))
    throw Error("the registration did not converge: " + result.value("reason", ""));
  constexpr double kNotableErrorMm = 2;
  if (const double error_mm = result.value("depth_error_mm", 0.0); error_mm > kNotableErrorMm)
    fmt::print(stderr, "The depth may be {:.0f} mm off; a view from another side would fix it\n", error_mm);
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
       {"search", "global|local", "Look everywhere, the default, or only near a start that you trust."},
       {"search-mm", "N", "How far from the start the local search begins, along each axis. Default: 20."},
       {"search-degrees", "N", "Likewise about each axis. Default: 10."},
       {"candidates", "N",
        "Poses that are refined side by side at first; more also widen a global search. Default: 4."},
       {"resolution", "N", "Bin the views to at most so many pixels a side. Default: 512."},
       {"least-similarity", "N", "What each view needs, besides the other tests of a match. Default: none."},
       {"picture", "FILE.png", "Where to draw the overlay. Default: pose_overlay.png beside the output."},
       {"devices", "LIST",
        "Of cpu and CUDA indices; the first is used. Default: a usable GPU, else the CPU."}},
      register_ct};
  add_volume_flags(command);
  return command;
}

}  // namespace tactus::tools
