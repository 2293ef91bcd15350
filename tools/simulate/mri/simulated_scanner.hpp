// The heart phantom in a scanner that measures any contrast with any sampling, and gives MRD readouts.
// Tested by tests/tools/simulate/test_phantoms.py.
#pragma once

#include "io/mrd/acquisition.hpp"
#include "tools/simulate/mri/contrast.hpp"
#include "tools/simulate/mri/sampling.hpp"

namespace tactus::tools {

struct ScanDesign {
  mri::PhantomOptions body;  ///< Its noise refers to the samples of the first frame.
  Sampling sampling = {};
  std::shared_ptr<const Contrast> contrast = std::make_shared<Contrast>();
};

struct SimulatedReadout {
  io::mrd::AcquisitionHeader header;
  std::vector<float> trajectory;  ///< in cycles per pixel; it is empty for a Cartesian line
  std::vector<Complex> data;

  io::mrd::Acquisition view() const {
    return {header, trajectory.data(), data.data(), header.number_of_samples};
  }
};

/// The sets and echoes of a shot follow each other, each at a time of its own. Within one, the body stands
/// still for all partitions. Every result depends on the design and the arguments alone.
class SimulatedScanner {
 public:
  /// Throws UsageError for a design that makes no sense.
  explicit SimulatedScanner(ScanDesign design);

  const io::mrd::ScanHeader& header() const { return header_; }
  int readouts_per_frame() const { return static_cast<int>(first_frame_.size()); }
  /// It is empty if there is no noise.
  std::vector<SimulatedReadout> noise_scan() const;
  /// It takes all cores.
  std::vector<SimulatedReadout> frame(int index) const;
  /// Sets the counters and times of a frame's readouts, so that it can be played again as a later one.
  void renumber(std::vector<SimulatedReadout>& frame, int index) const;

  /// Describes the true images.
  io::ScanDescription description() const;
  /// Returns a frame's images, slice by slice.
  std::vector<TrueImage> truth(int frame) const;
  /// The pixels stay in `image`.
  io::ImageView view(const TrueImage& image, int frame) const;
  SeenSlice seen(int slice) const;
  /// It is that of the middle slice.
  std::string truth_table(int frames) const;

 private:
  std::vector<SimulatedReadout> noiseless_frame(int index) const;
  SimulatedReadout empty_readout(int samples) const;
  SimulatedReadout empty_readout(const Shot& shot, int step, const io::SeriesKey& series) const;
  float first_frames_noise() const;
  double readout_spacing_ms() const;

  ScanDesign design_;
  io::mrd::ScanHeader header_;
  std::vector<io::SeriesKey> encodings_;
  std::vector<mri::HeartPhantom> slices_;
  std::vector<SimulatedReadout> first_frame_;  ///< has no noise
  float noise_deviation_ = 0;
};

}  // namespace tactus::tools
