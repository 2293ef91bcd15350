#include "io/ingest/companion_files.hpp"

#include <algorithm>
#include <utility>

#include "io/fail.hpp"
#include "io/formats/cfl/cfl_file.hpp"
#include "io/ingest/coils/noise_coil_order.hpp"
#include "io/ingest/radial/spokes.hpp"
#include "io/ingest/slices/simultaneous_slices.hpp"

namespace tactus::io {
namespace {

class WrappedReader : public AcquisitionReader {
 public:
  explicit WrappedReader(std::unique_ptr<AcquisitionReader> scan) : scan_(std::move(scan)) {}

  const mrd::ScanHeader& header() const override { return scan_->header(); }
  std::string xml() const override { return scan_->xml(); }
  double progress() const override { return scan_->progress(); }

 protected:
  std::unique_ptr<AcquisitionReader> scan_;
};

class WithTrajectory final : public WrappedReader {
 public:
  WithTrajectory(std::unique_ptr<AcquisitionReader> scan, const std::filesystem::path& path,
                 const ReadoutOptions& options)
      : WrappedReader(std::move(scan)),
        file_(path),
        xml_(scan_->header().trajectory == "cartesian" ? mrd::relabel_as_radial(scan_->xml()) : scan_->xml()),
        header_(mrd::parse_scan_header(xml_)),
        counter_(header_, options),
        has_simultaneous_slices_(simultaneous_slices_of(header_, options) > 1) {
    if (const cfl::Dimensions& sizes = file_.dimensions(); sizes[0] != 3 || sizes[cfl::kCoilDimension] != 1)
      fail_in(file_.path(), "is no trajectory, which is [3, samples, readouts, 1]");
  }

  const mrd::ScanHeader& header() const override { return header_; }
  std::string xml() const override { return xml_; }

  bool next(mrd::Acquisition& acquisition) override {
    if (!scan_->next(acquisition)) return false;
    mrd::AcquisitionHeader& header = acquisition.header;
    if (header.has_any(mrd::kNoise | mrd::kNoImage) || header.is_only_calibration() ||
        header.number_of_samples < 2 || header.encoding_space_ref != 0)
      return true;
    const std::int64_t samples = file_.dimensions()[1];
    const std::int64_t readouts = file_.dimensions()[2];
    if (header.number_of_samples != samples)
      fail_in(file_.path(), "has {} samples a readout, but the scan has {}; pass the one that belongs to it",
              samples, +header.number_of_samples);
    const std::int64_t number = counter_.number_of(header.idx);
    check_cycle(header.idx, number);
    const int slice = has_simultaneous_slices_ ? header.idx.kspace_encode_step_2 : header.idx.slice;
    const std::int64_t block = file_.block_at({header.idx.contrast, number / readouts, slice});
    if (block != block_) file_.read_block(block_ = block, stored_);
    positions_.resize(3 * samples);
    std::ranges::transform(
        std::span(stored_).subspan(number % readouts * positions_.size(), positions_.size()),
        positions_.begin(), &Complex::re);
    header.trajectory_dimensions = 3;
    acquisition.trajectory = positions_.data();
    return true;
  }

 private:
  /// Starting over within a frame is right only if no counter marks the frames.
  void check_cycle(const mrd::EncodingCounters& counters, std::int64_t number) {
    if (counters.slice != 0 || counters.contrast != 0 || counters.set != 0) return;
    if (number < last_number_) last_number_ = number;  // A further partition goes through the same spokes.
    const std::int64_t readouts = file_.dimensions()[2] * file_.dimensions()[cfl::kTimeDimension];
    const bool begins_frame = std::exchange(repetition_, counters.repetition) != counters.repetition;
    if (begins_frame && has_cut_a_frame_)
      fail_in(file_.path(),
              "has {} readouts, which end within a frame; pass the one that belongs to the scan", readouts);
    has_cut_a_frame_ |= !begins_frame && number != last_number_ && number % readouts == 0;
    last_number_ = number;
  }

  cfl::Reader file_;
  std::string xml_;
  mrd::ScanHeader header_;
  SpokeCounter counter_;
  bool has_simultaneous_slices_;
  int repetition_ = -1;
  std::int64_t last_number_ = -1;
  bool has_cut_a_frame_ = false;
  std::int64_t block_ = -1;
  std::vector<Complex> stored_;
  std::vector<float> positions_;
};

class WithNoise final : public WrappedReader {
 public:
  WithNoise(std::unique_ptr<AcquisitionReader> scan, std::unique_ptr<AcquisitionReader> noise,
            std::filesystem::path path)
      : WrappedReader(std::move(scan)),
        noise_(std::move(noise)),
        path_(std::move(path)),
        order_(on_behalf_of(path_, [this] {
          return NoiseCoilOrder(noise_->header().coil_names, scan_->header().coil_names);
        })) {}

  bool next(mrd::Acquisition& acquisition) override {
    while (noise_ && noise_->next(acquisition)) {
      if (!acquisition.header.has_any(mrd::kNoise)) continue;
      has_noise_ = true;
      on_behalf_of(path_, [&] { order_.apply(acquisition); });
      return true;
    }
    if (!has_noise_) fail_in(path_, "holds no noise scans");
    noise_ = nullptr;
    return scan_->next(acquisition);
  }

 private:
  std::unique_ptr<AcquisitionReader> noise_;
  std::filesystem::path path_;
  NoiseCoilOrder order_;
  bool has_noise_ = false;
};

}  // namespace

std::unique_ptr<AcquisitionReader> with_trajectory(std::unique_ptr<AcquisitionReader> scan,
                                                   const std::filesystem::path& trajectory,
                                                   const ReadoutOptions& options) {
  return std::make_unique<WithTrajectory>(std::move(scan), trajectory, options);
}

std::unique_ptr<AcquisitionReader> with_noise(std::unique_ptr<AcquisitionReader> scan,
                                              std::unique_ptr<AcquisitionReader> noise,
                                              const std::filesystem::path& noise_path) {
  return std::make_unique<WithNoise>(std::move(scan), std::move(noise), noise_path);
}

}  // namespace tactus::io
