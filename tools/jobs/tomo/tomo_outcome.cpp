#include "tools/jobs/tomo/tomo_outcome.hpp"

#include "io/fail.hpp"
#include "io/volume/value_units.hpp"
#include "io/volume/volume_file.hpp"
#include "io/volume/voxels.hpp"
#include "tools/jobs/joined_bytes.hpp"
#include "tools/jobs/tomo/tomo_report.hpp"
#include "tools/service/jobs/stored_job.hpp"

namespace tactus::service {
namespace {

constexpr const char* kVolumeFile = "volume.mha";

/// `values` are a part of `result`.
LongBytes as_metaimage(const std::shared_ptr<const tomo::Result>& result, std::span<const float> values,
                       const std::string& units = {}) {
  return joined_bytes(io::metaimage_header(result->volume.grid, {units}), std::as_bytes(values), result);
}

}  // namespace

VoxelGrid checked_grid(const ScanGeometry& geometry, Extent matrix, const tomo::Options& options,
                       const Limits& limits) {
  const VoxelGrid grid =
      tomo::check_problem(geometry, matrix, static_cast<int>(geometry.views.size()), options);
  if (grid.voxels() > static_cast<std::size_t>(limits.voxels)) {
    io::fail("a volume of {} has {} voxels, and the limit `voxels` is {}; give a smaller size",
             fmt::join(grid.size, " x "), grid.voxels(), limits.voxels);
  }
  return grid;
}

std::uint64_t volume_file_bytes(const VoxelGrid& grid, const tomo::Options& options) {
  return (options.has_features ? 3 : 1) * grid.voxels() * sizeof(float);
}

Outcome tomo_outcome(const tomo::Options& options, tomo::Result result) {
  const auto kept = std::make_shared<const tomo::Result>(std::move(result));
  Outcome outcome{
      tools::tomo_json(options, *kept),
      [kept] { return tools::slices_png(tomo::middle_slices(kept->volume)); },
      std::nullopt,
      {{kVolumeFile, as_metaimage(kept, kept->volume.values, options.water_per_mm ? "HU" : "1/mm")}}};
  if (options.has_features) {
    outcome.files["contrast.mha"] = as_metaimage(kept, kept->contrast);
    outcome.files["gradient.mha"] = as_metaimage(kept, kept->gradient);
  }
  return outcome;
}

ReconstructedCt::ReconstructedCt(const StoredJob& job) : file_(job.file(kVolumeFile)) {
  const std::string json = job.result();
  grid_ = tools::parse_tomo_json(json).volume.grid;
  units_ = Fields(json).text("units");
  if (file_.size_bytes < grid_.voxels() * sizeof(float))
    io::fail("the volume of job {} is cut short; reconstruct it again", job.id());
}

std::vector<float> ReconstructedCt::read_hu() const {
  std::vector<float> values(grid_.voxels());
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(values));
  file_.read(file_.size_bytes - bytes.size(), bytes);
  const io::Rescale to_hu = io::to_hounsfield(units_);
  for (float& value : values) value = static_cast<float>(to_hu.slope * value + to_hu.intercept);
  return values;
}

}  // namespace tactus::service
