// A `segment` job of an uploaded image and its seeds. See docs/api.md.
#include "tools/jobs/segment/segment_job.hpp"

#include "io/fail.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume/volume_file.hpp"
#include "protocols/jobs/segmentation_job.hpp"
#include "tools/jobs/joined_bytes.hpp"
#include "tools/jobs/quietly.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/jobs/segment/segment_report.hpp"
#include "tools/jobs/typed_array.hpp"

namespace tactus::service {
namespace {

Outcome outcome_of(const walker::Problem& problem, walker::Result result) {
  // Drawn now, so that the image need not be kept.
  Outcome outcome{tools::segment_json(problem, result),
                  [png = tools::labels_png(problem, result.labels)] { return png; }, std::nullopt};
  const VoxelGrid& grid = problem.image().grid;
  const auto labels = std::make_shared<const io::StoredVoxels>(result.labels.values, io::kLabelUnits);
  outcome.files["volume.mha"] = joined_bytes(
      io::metaimage_header(grid, {io::kLabelUnits}, labels->integer_bits()), labels->bytes(), labels);
  for (std::size_t index = 0; index < result.probabilities.size(); ++index) {
    const auto values = std::make_shared<const std::vector<float>>(std::move(result.probabilities[index]));
    outcome.files[fmt::format("probability_{}.mha", problem.labels()[index])] = joined_bytes(
        io::metaimage_header(grid, {io::kProbabilityUnits}), std::as_bytes(std::span(*values)), values);
  }
  return outcome;
}

class SegmentPlan final : public JobPlan {
 public:
  SegmentPlan(Fields& request, const JobSources& sources)
      : options_(protocols::segmentation_options(read_settings(request, protocols::segmentation_settings()))),
        most_voxels_(sources.limits.voxels) {
    options_.keeps_probabilities = request.has("probabilities") && request.flag("probabilities");
    Fields image = request.object("image");
    Fields seeds = request.object("seeds");
    grid_ = read_grid("image", image);
    if (grid_.voxels() > most_voxels_) {
      refuse(Status::kTooLarge, "the image has {} voxels, and the limit `voxels` is {}; crop or bin it",
             grid_.voxels(), most_voxels_);
    }
    const std::vector<int> shape(grid_.size.begin(), grid_.size.end());
    values_.emplace("image", image, sources.arrays).require_shape(shape);
    seeds_.emplace("seeds", seeds, sources.arrays).require_shape(shape);
    image.refuse_others();
    seeds.refuse_others();
  }

  std::optional<ScanId> scan() const override { return std::nullopt; }
  bool follows() const override { return false; }
  std::uint64_t file_bytes() const override { return grid_.voxels() * sizeof(std::uint32_t); }

  void run(JobContext& context) const override {
    const Volume image{grid_, quietly([&] { return values_->read(0, grid_.voxels(), context); })};
    const Volume seeds{grid_, quietly([&] { return seeds_->read(0, grid_.voxels(), context); })};
    const walker::Problem problem = quietly([&] { return walker::Problem(image, seeds); });
    if (options_.keeps_probabilities) reserve_probabilities(context, problem.labels().size());
    const auto report = [&](double share, int device) { context.note_progress(share, device); };
    walker::Result result =
        protocols::segment_image(context.scheduler(), problem, options_, {context.stop(), report});
    context.publish(quietly([&] { return outcome_of(problem, std::move(result)); }));
  }

 private:
  /// Only the seeds tell how many there are. They are all in memory at once.
  void reserve_probabilities(JobContext& context, std::size_t labels) const {
    const std::uint64_t voxels = labels * grid_.voxels();
    if (voxels > most_voxels_) {
      io::fail("the probabilities of {} labels have {} voxels, and the limit `voxels` is {}; do without them",
               labels, voxels, most_voxels_);
    }
    context.reserve_storage(voxels * sizeof(float));
  }

  walker::Options options_;
  std::uint64_t most_voxels_;
  VoxelGrid grid_;
  std::optional<TypedArray> values_;
  std::optional<TypedArray> seeds_;
};

}  // namespace

std::unique_ptr<JobPlan> plan_segmentation(Fields& request, const JobSources& sources) {
  return std::make_unique<SegmentPlan>(request, sources);
}

}  // namespace tactus::service
