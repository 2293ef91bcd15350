// tactus segment: reads the image and its seeds, runs the job, and writes its labels.
#include "tools/jobs/segment/segment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/formats/file_format.hpp"
#include "io/system/numbered_name.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/image_file.hpp"
#include "io/volume/voxel_order.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/jobs/job_flags.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/outputs/output_set.hpp"
#include "tools/outputs/volume_names.hpp"

namespace tactus::tools {
namespace {

/// A shell completes the name of a DICOM folder with a slash.
std::string without_slash(std::string path) { return path.erase(path.find_last_not_of('/') + 1); }

struct LabelOutputs {
  /// Throws unless all can be written. `known` are the labels.
  LabelOutputs(const Arguments& arguments, const io::ImageFile& image, const std::vector<int>& known)
      : labels(without_slash(arguments.text("output"))),
        picture(picture_path(arguments, beside(labels, "_overlay.png"))),
        report(arguments.text("report")) {
    if (arguments.has("probabilities")) {
      const std::string name = without_slash(arguments.text("probabilities"));
      for (const int label : known)
        probabilities.push_back(beside(name, fmt::format("_{}{}", label, format_of(name))));
      const std::filesystem::path start = beside(name, "_");
      older_probabilities = io::numbered_entries(start.parent_path(), {start.filename(), 1, format_of(name)});
    }
    refuse_clashing_outputs(arguments, all());
    io::check_label_output(labels, image, known.back());
    for (const std::string& volume : probabilities) io::check_output_on_grid(volume, image);
    io::check_writable(picture);
    if (!report.empty()) io::check_writable(report);
  }

  std::vector<std::string> all() const {
    std::vector<std::string> names{labels, picture};
    names.insert(names.end(), probabilities.begin(), probabilities.end());
    if (!report.empty()) names.push_back(report);
    return names;
  }

  void write(JobRunner& job, const io::ImageFile& image, const std::vector<int>& known,
             OutputSet& files) const {
    io::write_labels(files.stage(labels), *job.volume("volume"), image);
    for (std::size_t index = 0; index < probabilities.size(); ++index) {
      io::write_probabilities(files.stage(probabilities[index]),
                              *job.volume(fmt::format("probability_{}", known[index])), image);
    }
    for (const std::filesystem::path& older : older_probabilities) {
      if (std::ranges::count(probabilities, older.string()) == 0 && io::holds_probabilities(older))
        files.remove(older);
    }
    files.write(picture, job.picture());
    if (report.empty()) return;
    Json json = Json::parse(job.result());
    for (Json& label : json.at("labels")) {
      if (!image.has_spacing) label["volume_mm3"] = nullptr;
    }
    files.write(report, json.dump(2) + "\n");
  }

  std::string labels;
  std::string picture;
  // The others are empty where they are not wanted.
  std::string report;
  std::vector<std::string> probabilities;
  std::vector<std::filesystem::path> older_probabilities;  ///< by their names
};

void print_notes(const std::string& path, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) fmt::print(stderr, "note: {}: {}\n", path, note);
}

/// Seeds that another program has saved with an axis reversed would mark the wrong places.
bool have_same_axes(const VoxelGrid& a, const VoxelGrid& b) {
  const int axes = a.size[2] > 1 ? 3 : 2;
  return std::equal(
      a.steps.begin(), a.steps.begin() + axes, b.steps.begin(),
      [](const Millimetres& p, const Millimetres& q) { return dot(p, q) > 0.99 * length(p) * length(q); });
}

/// Returns the seeds in the order of the image's voxels.
Volume read_matched_seeds(const Arguments& arguments, const VoxelGrid& grid, bool is_placed) {
  const std::string path = arguments.text("seeds");
  const std::string matching = arguments.text("match-seeds", "place");
  if (matching != "place" && matching != "index")
    throw UsageError(fmt::format("--match-seeds cannot be '{}'; give place or index", matching));
  std::vector<std::string> notes;
  io::ImageFile seeds = io::read_seeds(path, notes);
  print_notes(path, notes);
  if (matching == "index" || !is_placed || !seeds.is_placed) return std::move(seeds.volume);
  if (io::reorder_voxels_like(grid, seeds.volume)) {
    fmt::print(stderr, "note: the seeds' axes are swapped or reversed; they are matched by their place\n");
  } else if (seeds.volume.grid.size == grid.size && !have_same_axes(grid, seeds.volume.grid)) {
    throw Error(
        path +
        ": its axes point elsewhere than the image's, so left and right may be swapped; save the seeds "
        "on the image's grid, or give --match-seeds index if their voxels are in the image's order");
  }
  return std::move(seeds.volume);
}

int segment(const Arguments& arguments) {
  if (arguments.operands.size() != 1 || !arguments.has("seeds") || !arguments.has("output"))
    throw UsageError(
        "segment needs an image, seeds and an output; write tactus segment IMAGE --seeds SEEDS -o "
        "labels.mha");
  const protocols::Settings settings = settings_from(arguments, segmentation_settings());
  const InterruptGuard interrupts;
  const auto job = open_job_runner(arguments, interrupts, {.devices = LocalShare::Devices::kFirstGpu});
  std::vector<std::string> notes;
  io::ImageFile image = io::read_image(arguments.operands.front(), notes, volume_options(arguments));
  print_notes(arguments.operands.front(), notes);
  const VoxelGrid& grid = image.volume.grid;
  Volume seeds = read_matched_seeds(arguments, grid, image.is_placed);
  const std::vector<int> labels = walker::Problem(image.volume, seeds).labels();
  if (std::ranges::find(seeds.values, 0.0F) == seeds.values.end())
    fmt::print(stderr,
               "warning: every voxel is a seed; the seeds' background has to be 0, and not transparent\n");
  const LabelOutputs outputs(arguments, image, labels);

  const std::string time_and_place =
      job->run({{"kind", "segment"},
                {"image", volume_json({grid, std::move(image.volume.values)}, *job)},
                {"seeds", job->add_array(std::move(seeds.values))},
                {"probabilities", arguments.has("probabilities")},
                {"options", given_settings(settings)}});
  const int iterations = Json::parse(job->result()).at("iterations");
  OutputSet files(interrupts, data_files(arguments));
  outputs.write(*job, image, labels, files);
  files.publish();
  fmt::print(stderr, "{} labels for {} voxels, in {} iterations and {}\nWrote {}\n", labels.size(),
             fmt::join(grid.size, " x "), iterations, time_and_place, fmt::join(outputs.all(), ", "));
  return 0;
}

}  // namespace

Command segment_command() {
  Command command{
      "segment",
      "IMAGE --seeds SEEDS -o LABELS [OPTION]...",
      "Label every voxel of an image or a volume from a few seeds, by the random walker.",
      {{"seeds", "SEEDS", "An image of the same size: 0, and in each region some voxels with its label."},
       {"match-seeds", "place|index",
        "How seeds find their voxels if both files say where they lie. Default: place."},
       {"output,o", "LABELS",
        "A " + io::list_extensions(&io::FileFormat::write_volume) + ", or for one slice a " +
            io::list_extensions(&io::FileFormat::write_label_slice) + "."},
       {"probabilities", "NAME.mha",
        "Also write each label's probability, as NAME_LABEL.mha or in another format of volumes."},
       {"picture", "FILE.png", "Where to draw the labels over the image. Default: LABELS_overlay.png."},
       {"report", "FILE.json", "Also write the grid, each label's size, and the solver's figures."},
       {"devices", "LIST",
        "A comma list of cpu and CUDA indices, of which the first GPU is taken. Default: a usable GPU, else "
        "the CPU."}},
      segment};
  add_setting_flags(segmentation_settings(), command);
  add_volume_flags(command);
  return command;
}

}  // namespace tactus::tools
