// The request of a `segment` job, its run and its result. See docs/api.md.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/volume/stored_voxels.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/jobs/segment/segment.hpp"
#include "tools/jobs/typed_array.hpp"

namespace tactus::tools {
namespace {

struct SegmentRequest {
  walker::Options options;
  VoxelGrid grid;
  TypedArray image;
  TypedArray seeds;
  std::uint64_t most_voxels;
};

struct SeededImage {
  Volume image;
  Volume seeds;
  std::optional<walker::Problem> problem;  ///< refers to both
};

/// Counts the voxels of each of the problem's labels.
std::vector<std::size_t> count_labels(const walker::Problem& problem, const Volume& labels) {
  const std::vector<int>& known = problem.labels();
  std::vector<std::size_t> counts(known.size());
  for (const float label : labels.values)
    ++counts.at(std::ranges::lower_bound(known, static_cast<int>(label)) - known.begin());
  return counts;
}

JobOutput segment_output(const std::shared_ptr<const SeededImage>& input, walker::Result result) {
  const VoxelGrid& grid = input->image.grid;
  const std::vector<int>& known = input->problem->labels();
  const std::vector<std::size_t> counts = count_labels(*input->problem, result.labels);
  const double voxel_mm3 = std::abs(dot(cross(grid.steps[0], grid.steps[1]), grid.steps[2]));
  Json json{{"version", 1}};
  json.update(grid_json(grid));
  json["iterations"] = result.iterations;
  json["residual"] = result.residual;
  json["device_bytes"] = walker::device_bytes(grid);
  for (std::size_t index = 0; index < known.size(); ++index) {
    json["labels"].push_back(
        {{"label", known[index]}, {"voxels", counts[index]}, {"volume_mm3", counts[index] * voxel_mm3}});
  }

  // The middle slices may miss a small region altogether.
  const int smallest = known[std::ranges::min_element(counts) - counts.begin()];
  const auto labels = std::make_shared<const Volume>(std::move(result.labels));
  JobOutput output{.json = json.dump(2) + "\n",
                   .draw = [=] { return labels_png(*input->problem, *labels, smallest); },
                   .volumes = {{"volume", {labels, io::kLabelUnits}}}};
  for (std::size_t index = 0; index < result.probabilities.size(); ++index) {
    output.volumes[fmt::format("probability_{}", known[index])] = {
        std::make_shared<const Volume>(Volume{grid, std::move(result.probabilities[index])}),
        io::kProbabilityUnits};
  }
  return output;
}

void run_segment(const SegmentRequest& request, JobContext& context) {
  const auto input = std::make_shared<SeededImage>();
  context.run_on_host([&] {
    input->image = {request.grid, request.image.take(0, request.grid.voxels(), context)};
    input->seeds = {request.grid, request.seeds.take(0, request.grid.voxels(), context)};
    input->problem.emplace(input->image, input->seeds);
  });
  if (request.options.keeps_probabilities) {
    // Only the seeds tell how many there are. They are all in memory at once.
    const std::size_t labels = input->problem->labels().size();
    const std::uint64_t voxels = labels * request.grid.voxels();
    if (voxels > request.most_voxels) {
      io::fail("the probabilities of {} labels have {} voxels, and the limit `voxels` is {}; do without them",
               labels, voxels, request.most_voxels);
    }
    context.reserve_storage(voxels * sizeof(float));
  }
  walker::Result result =
      segment_image(context.scheduler(), *input->problem, request.options, context.watch());
  context.run_on_host([&] { context.publish(segment_output(input, std::move(result))); });
}

JobPlan plan_segment(Fields& fields, const JobSources& sources) {
  walker::Options options = segmentation_options(read_settings(fields, segmentation_settings()));
  options.keeps_probabilities = fields.has("probabilities") && fields.flag("probabilities");
  Fields image = fields.object("image");
  const VoxelGrid grid = read_grid("image", image);
  if (grid.voxels() > sources.limits.voxels) {
    refuse(service::Status::kTooLarge,
           "the image has {} voxels, and the limit `voxels` is {}; crop or bin it", grid.voxels(),
           sources.limits.voxels);
  }
  const SegmentRequest request{.options = options,
                               .grid = grid,
                               .image = TypedArray("image", image, sources),
                               .seeds = TypedArray("seeds", fields.object("seeds"), sources),
                               .most_voxels = sources.limits.voxels};
  request.image.require_shape({grid.size.begin(), grid.size.end()});
  request.seeds.require_shape({grid.size.begin(), grid.size.end()});
  return {.run = std::bind_front(run_segment, request), .file_bytes = grid.voxels() * sizeof(std::uint32_t)};
}

JobSummary summarize_labels(const Json& result) {
  return {.brief = fmt::format("{} · {} labels", describe_grid(result), result.at("labels").size())};
}

}  // namespace

std::vector<protocols::Setting> segmentation_settings() {
  const walker::Options defaults;
  const auto setting = [](const char* name, double value, protocols::Numbers numbers, const char* meaning) {
    return protocols::Setting{name, fmt::format("{}", value), {}, numbers, meaning};
  };
  return {setting("beta", defaults.beta, {0, 1e4},
                  "Contours hold the random walker back this strongly. At 0, only distance counts."),
          setting("least-weight", defaults.least_weight, {1e-10, 1},
                  "The strongest contour still lets this much through. Less leaks less, but takes longer."),
          setting("tolerance", defaults.tolerance, {1e-10, 0.1}, "A solve ends at this relative residual."),
          setting("iterations", defaults.most_iterations, {1, 1e6, true},
                  "Each label gets at most this many iterations.")};
}

walker::Options segmentation_options(const protocols::Settings& settings) {
  return {.beta = *settings.number("beta"),
          .least_weight = *settings.number("least-weight"),
          .tolerance = *settings.number("tolerance"),
          .most_iterations = static_cast<int>(*settings.number("iterations"))};
}

sched::TaskGraph segmentation_job(const walker::Problem& problem, const walker::Options& options,
                                  std::function<void(walker::Result)> take_result) {
  const VoxelGrid& grid = problem.image().grid;
  const auto walk = [problem, options, take = std::move(take_result)](sched::TaskContext& context) {
    take(segment(context.stream(), problem, options, [&](double share) { context.report_progress(share); }));
  };
  sched::TaskGraph graph{.name = "segmentation", .memory_bytes = walker::device_bytes(grid)};
  graph.add({.name = "walk",
             .run = walk,
             .kind = sched::TaskKind::kYielding,
             .work = 1.0 * grid.voxels() * problem.labels().size()});
  return graph;
}

walker::Result segment_image(sched::Scheduler& scheduler, const walker::Problem& problem,
                             const walker::Options& options, const JobWatch& watch) {
  walker::Result result;
  run_all(scheduler,
          {segmentation_job(problem, options, [&](walker::Result done) { result = std::move(done); })},
          watch);
  return result;
}

JobKind segment_kind() {
  return {.command = segment_command(),
          .plan = plan_segment,
          .settings = segmentation_settings(),
          .volume_options = {"seeds"},
          .is_operand_a_volume = true,
          .warm_up = warm_up_segment,
          .summarize = summarize_labels,
          .downloads = {"volume"},
          .picture_key = {{"Each label has a colour, and its seeds are paler."}},
          .benchmark = segment_benchmark(),
          .background_load = segment_load};
}

}  // namespace tactus::tools
