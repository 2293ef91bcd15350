#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/cfl/format.hpp"
#include "io/formats/cfl/trajectory_file.hpp"
#include "io/ingest/slices/partition_axis.hpp"
#include "io/ingest/slices/simultaneous_slices.hpp"
#include "io/limits.hpp"

namespace tactus::io::cfl {
namespace {

int choose_matrix(TrajectoryFile& trajectory, const SourceOptions& options) {
  if (options.matrix != 0) return options.matrix;
  if (options.trajectory_units != TrajectoryUnits::kCyclesPerFieldOfView) {
    fail_in<UsageError>(trajectory.path(),
                        "a trajectory in these units does not tell the image size; set matrix");
  }
  constexpr int kMatrixOfRadians = 8;
  const int matrix = trajectory.fix_matrix();
  if (matrix <= kMatrixOfRadians) {
    fail_in(trajectory.path(), "is too small for cycles per field of view; set trajectory_units and matrix");
  }
  return matrix;
}

/// Hands out the readouts of a block in turn, and the blocks of one time before those of the next.
class KspaceReader : public AcquisitionReader {
 public:
  KspaceReader(const std::filesystem::path& path, const SourceOptions& options) : file_(path) {
    const bool cartesian = options.trajectory.empty();
    if (cartesian) check_cartesian();
    const Dimensions& stored = file_.dimensions();
    if (cartesian || (stored[0] > 1 && stored[1] > 1)) partitions_ = stored[2];
    check_limit(partitions_, kMaxPartitions, "partitions");
    const Dimensions sizes = cartesian ? stored : non_cartesian_dimensions();
    const std::int64_t samples = sizes[cartesian ? 0 : 1];
    const std::int64_t coils = sizes[kCoilDimension];
    readouts_ = sizes[cartesian ? 1 : 2] * partitions_;
    check_limit(samples, kMaxSamplesPerReadout, "samples a readout");
    check_limit(coils, kMaxCoils, "coils");
    check_limit(sizes[kEchoDimension] * sizes[kSliceDimension], kMaxSeries, "slices and echoes");
    if (partitions_ > 1 && coils == 1) refuse_coils_as_partitions();

    if (cartesian) {
      header_.trajectory = "cartesian";
      header_.zeros_are_unsampled = true;
      header_.recon.matrix = {static_cast<int>(samples), static_cast<int>(sizes[1])};
    } else {
      header_.recon.matrix.fill(choose_matrix(trajectory_.emplace(options.trajectory, sizes), options));
    }
    header_.encoded = header_.recon;
    describe_partitions(options.trajectory_units);
    describe_slices(static_cast<int>(sizes[kSliceDimension]), options.readouts);

    common_.version = 1;
    common_.number_of_samples = samples;
    common_.available_channels = common_.active_channels = header_.coils = coils;
    common_.trajectory_dimensions = cartesian ? 0 : trajectory_->axes();
    const SliceGeometry transverse;
    common_.read_dir = transverse.read_direction;
    common_.phase_dir = transverse.phase_direction;
    common_.slice_dir = transverse.slice_direction;
  }

  const mrd::ScanHeader& header() const override { return header_; }
  double progress() const override { return static_cast<double>(position_) / (file_.blocks() * readouts_); }

  bool next(mrd::Acquisition& acquisition) override {
    if (position_ == file_.blocks() * readouts_) return false;
    const std::int64_t readout = position_ % readouts_;
    if (readout == 0) load_block(position_ / readouts_);
    ++position_;

    const std::size_t samples = common_.number_of_samples;
    acquisition.header = common_;
    // The partitions take turns, so that no line waits for long.
    const std::int64_t line = readout / partitions_;
    const std::int64_t partition = readout % partitions_;
    acquisition.header.idx.kspace_encode_step_1 = line;
    acquisition.header.idx.kspace_encode_step_2 += partition;
    acquisition.header.flags = readout + 1 == readouts_ && ends_frame_ ? mrd::kLastInSlice : 0;
    acquisition.trajectory = points_.data() + line * samples * common_.trajectory_dimensions;
    acquisition.data = &block_[(partition * (readouts_ / partitions_) + line) * samples];
    acquisition.coil_stride = readouts_ * samples;
    return true;
  }

 private:
  void check_cartesian() const {
    if (file_.dimensions()[0] == 1) {
      fail_in<UsageError>(
          file_.path(),
          "is [1, samples, readouts, coils], so not Cartesian; pass its trajectory with --trajectory");
    }
  }

  /// Returns one partition's as [1, samples, readouts, coils]. With the samples first, the values lie in the
  /// same order.
  Dimensions non_cartesian_dimensions() const {
    Dimensions sizes = file_.dimensions();
    if (sizes[0] == 1) return sizes;
    sizes[2] *= sizes[1];
    sizes[2] /= partitions_;
    sizes[1] = std::exchange(sizes[0], 1);
    return sizes;
  }

  /// Coils that were put into dimension 2 look like the partitions of a single coil, but have no central
  /// peak.
  void refuse_coils_as_partitions() {
    constexpr double kClearPeak = 4;
    file_.read_block(0, block_);
    std::vector<double> energies(partitions_);
    for (std::size_t i = 0; i < block_.size(); ++i) {
      if (const float power = norm(block_[i]); std::isfinite(power))
        energies[i * partitions_ / block_.size()] += power;
    }
    double outer = 0;
    for (std::int64_t partition = 0; partition < partitions_; ++partition) {
      if (std::abs(partition - partitions_ / 2) > partitions_ / 4)
        outer = std::max(outer, energies[partition]);
    }
    if (std::ranges::max(energies) > kClearPeak * outer) return;
    fail_in(
        file_.path(),
        "has one coil, and its dimension 2 lacks the central peak of 3D k-space; move coils to dimension {}, "
        "frames to {} and slices to {} (bart transpose)",
        kCoilDimension, kTimeDimension, kSliceDimension);
  }

  void describe_partitions(TrajectoryUnits units) {
    int& encoded = header_.encoded.partitions = header_.recon.partitions = static_cast<int>(partitions_);
    if (trajectory_ && !trajectory_->planes().empty()) {
      const std::vector<float>& planes = trajectory_->planes();
      check_limit(std::ssize(planes), kMaxPartitions, "planes of kz");
      if (partitions_ > 1)
        fail_in(file_.path(),
                "has partitions both in dimension 2 and in its 3D trajectory; give it a 2D trajectory");
      header_.recon.partitions = encoded = static_cast<int>(planes.size());
      if (units == TrajectoryUnits::kCyclesPerFieldOfView) {
        // Planes that are closer than 1 oversample the slab, and those further apart leave some out.
        const float step = (planes.back() - planes.front()) / static_cast<float>(encoded - 1);
        if (step > 1.01F)
          fail_in(
              trajectory_->path(),
              "has planes of kz that are {:.3g} apart instead of 1, so partitions of the 3D scan are missing",
              step);
        header_.recon.partitions = std::max(2, static_cast<int>(std::lround(step * encoded)));
      }
    }
    header_.last_partition = encoded - 1;
    header_.center_partition = encoded / 2;
  }

  /// The file does not tell whether its slice dimension holds slices, or partitions of simultaneous ones.
  void describe_slices(int count, const ReadoutOptions& options) {
    if (options.simultaneous_slices <= 1) {
      header_.last_slice = count - 1;
      return;
    }
    if (count != options.simultaneous_slices) {
      fail_in<UsageError>(file_.path(), "has {} partitions in dimension {}, but simultaneous_slices is {}",
                          count, kSliceDimension, options.simultaneous_slices);
    }
    if (header_.encoded.partitions > 1)
      fail_in<UsageError>(file_.path(),
                          "is 3D k-space, and simultaneous slices must be 2D; leave out simultaneous_slices");
    header_.simultaneous_slices = count;
    header_.slice_offsets_mm = {evenly_spaced_mm(count, options.slice_spacing_mm.value_or(0))};
  }

  void check_limit(std::int64_t count, std::int64_t limit, const char* what) const {
    if (count <= limit) return;
    fail_in(file_.path(), "has {} {}, above the limit of {}; check the order of its dimensions", count, what,
            limit);
  }

  void load_block(std::int64_t turn) {
    const std::int64_t echoes = file_.dimensions()[kEchoDimension];
    const std::int64_t slices = file_.dimensions()[kSliceDimension];
    const BlockIndex index{
        .echo = turn % echoes, .frame = turn / (echoes * slices), .slice = turn / echoes % slices};
    if (trajectory_) points_ = trajectory_->frame(index);
    file_.read_block(file_.block_at(index), block_);
    common_.idx.contrast = index.echo;
    // The counter wraps, as a scanner's does.
    common_.idx.repetition = static_cast<std::uint16_t>(index.frame);
    if (header_.simultaneous_slices > 1) {
      common_.idx.kspace_encode_step_2 = index.slice;
      ends_frame_ = index.slice + 1 == slices;
    } else {
      common_.idx.slice = index.slice;
    }
  }

  Reader file_;
  std::optional<TrajectoryFile> trajectory_;
  mrd::ScanHeader header_;
  mrd::AcquisitionHeader common_{};  // what the readouts of the current block share
  std::int64_t readouts_ = 0;        // the readouts of one block
  std::int64_t partitions_ = 1;      // along dimension 2
  std::int64_t position_ = 0;        // readouts handed out
  std::vector<Complex> block_;       // [coil][partition][line][sample]
  std::span<const float> points_;
  bool ends_frame_ = true;  // whether the current block does
};

}  // namespace

KspaceFile open_kspace(const std::filesystem::path& path, const SourceOptions& options) {
  KspaceFile file{.reader = nullptr, .options = options};
  if (options.trajectory_units == TrajectoryUnits::kAuto) {
    file.options.trajectory_units = TrajectoryUnits::kCyclesPerFieldOfView;
    file.settings = {{"trajectory_units", "cycles-per-fov"}};
  }
  file.reader = std::make_unique<KspaceReader>(path, file.options);
  return file;
}

}  // namespace tactus::io::cfl
