#include "tools/simulate/mri/simulated_scanner.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/mrd/readout_header.hpp"
#include "io/time/stamp_clock.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

void refuse_large_frames(const ScanDesign& design, std::size_t encodings) {
  // The size follows from that of one spoke or arm, before memory is taken for all.
  mri::PhantomOptions one = design.body;
  one.spokes = 1;
  std::size_t samples = 0;
  for (const Shot& shot : design.sampling.shots(one, 0))
    samples += shot.nominal.size() * design.sampling.slices;
  if (design.sampling.readouts != Readouts::kCartesian) samples *= design.body.spokes;
  if (samples * encodings * design.body.coils * sizeof(Complex) > io::kMaxKspaceBytes) {
    io::fail<UsageError>("the slices of a frame would take more than {} MiB; ask for a smaller scan",
                         io::kMaxKspaceBytes / io::kMebibyte);
  }
}

void add_noise_to(std::vector<SimulatedReadout>& readouts, float deviation, std::uint32_t seed,
                  std::int64_t stream) {
  std::vector<Complex> noise(readouts.size() * readouts.front().data.size());
  mri::add_phantom_noise(noise, deviation, seed, stream);
  auto next = noise.begin();
  for (SimulatedReadout& readout : readouts) {
    for (Complex& value : readout.data) value += *next++;
  }
}

}  // namespace

SimulatedScanner::SimulatedScanner(ScanDesign design)
    : design_(std::move(design)), header_(design_.sampling.header(design_.body)) {
  design_.contrast->describe(header_);
  for (int set = 0; set <= header_.last_set; ++set) {
    for (int echo = 0; echo <= header_.last_contrast; ++echo)
      encodings_.push_back(
          {.contrast = static_cast<std::uint16_t>(echo), .set = static_cast<std::uint16_t>(set)});
  }
  refuse_large_frames(design_, encodings_.size());
  mri::PhantomOptions body = design_.body;
  body.anatomy = design_.contrast->anatomy();
  for (int slice = 0; slice < design_.sampling.slices; ++slice) {
    body.anatomy.height_fovs = design_.sampling.height_mm(slice) / kPhantomFieldOfViewMm;
    slices_.emplace_back(body);
  }
  first_frame_ = noiseless_frame(0);
  noise_deviation_ = first_frames_noise();
}

float SimulatedScanner::first_frames_noise() const {
  double energy = 0;
  float largest = 0;
  for (const SimulatedReadout& readout : first_frame_) {
    for (const Complex& value : readout.data) {
      energy += norm(value) / static_cast<double>(readout.data.size());
      largest = std::max(largest, abs(value));
    }
  }
  if (design_.body.noise) return *design_.body.noise * largest;
  return design_.body.rms_noise.value_or(mri::kDefaultRmsNoise) *
         std::sqrt(energy / (2.0 * first_frame_.size()));
}

std::vector<SimulatedReadout> SimulatedScanner::noise_scan() const {
  if (noise_deviation_ == 0) return {};
  std::vector scan(kPhantomNoiseReadouts, empty_readout(first_frame_.front().header.number_of_samples));
  for (SimulatedReadout& readout : scan) readout.header.flags = io::mrd::kNoise;
  add_noise_to(scan, noise_deviation_, design_.body.seed, mri::kStreamOfNoFrame);
  return scan;
}

std::vector<SimulatedReadout> SimulatedScanner::frame(int index) const {
  std::vector<SimulatedReadout> readouts = index == 0 ? first_frame_ : noiseless_frame(index);
  add_noise_to(readouts, noise_deviation_, design_.body.seed, index);
  renumber(readouts, index);
  return readouts;
}

std::vector<SimulatedReadout> SimulatedScanner::noiseless_frame(int index) const {
  const std::vector<Shot> shots = design_.sampling.shots(design_.body, index);
  const int slices = design_.sampling.slices;
  const int encodings = static_cast<int>(encodings_.size());
  const int excitations = static_cast<int>(shots.size()) * encodings;
  std::vector<std::vector<Complex>> signals(excitations * slices);  // [shot][encoding][slice]
#pragma omp parallel for schedule(dynamic)
  for (int task = 0; task < excitations * slices; ++task) {
    const int excitation = task / slices;
    const std::vector<KPoint>& positions = shots[excitation / encodings].measured;
    const mri::HeartPhantom& phantom = slices_[task % slices];
    const double time_frames = index - 0.5 + (excitation + 0.5) / excitations;
    const mri::BodyState state = phantom.true_state(time_frames);
    mri::AddedPhase phase = design_.contrast->phase(encodings_[excitation % encodings], time_frames, state);
    phase.dwell_time_s = 1e-6 * design_.sampling.dwell_time_us(positions.size());
    signals[task] = phantom.readout(positions, state, phase);
  }

  std::vector<SimulatedReadout> readouts;
  for (int excitation = 0; excitation < excitations; ++excitation) {
    const int step = excitation / encodings;
    for (const int partition : shots[step].partitions) {
      SimulatedReadout& readout =
          readouts.emplace_back(empty_readout(shots[step], step, encodings_[excitation % encodings]));
      readout.header.idx.kspace_encode_step_2 = partition;
      for (int slice = 0; slice < slices; ++slice) {
        const Complex factor = mri::to_single(design_.sampling.encoding(partition, slice));
        const std::vector<Complex>& signal = signals[excitation * slices + slice];
        for (std::size_t i = 0; i < signal.size(); ++i) readout.data[i] += signal[i] * factor;
      }
    }
    if (step + 1 == std::ssize(shots)) readouts.back().header.flags |= io::mrd::kLastInSlice;
  }
  readouts.front().header.flags |= io::mrd::kFirstInSlice | io::mrd::kFirstInRepetition;
  readouts.back().header.flags |= io::mrd::kLastInRepetition;
  return readouts;
}

SimulatedReadout SimulatedScanner::empty_readout(int samples) const {
  const int coils = design_.body.coils;
  io::mrd::AcquisitionHeader header = io::mrd::readout_header_for({}, samples, coils);
  header.sample_time_us = design_.sampling.dwell_time_us(samples);
  return {header, {}, std::vector<Complex>(samples * coils)};
}

SimulatedReadout SimulatedScanner::empty_readout(const Shot& shot, int step,
                                                 const io::SeriesKey& series) const {
  SimulatedReadout readout = empty_readout(shot.nominal.size());
  io::mrd::AcquisitionHeader& header = readout.header;
  header.idx.kspace_encode_step_1 = step;
  header.idx.contrast = series.contrast;
  header.idx.set = series.set;
  header.center_sample = design_.sampling.readouts == Readouts::kSpiral ? 0 : header.number_of_samples / 2;
  if (design_.sampling.readouts == Readouts::kCartesian) return readout;
  header.trajectory_dimensions = 2;
  const auto matrix = static_cast<float>(design_.body.matrix);
  for (const KPoint& k : shot.nominal)
    readout.trajectory.insert(readout.trajectory.end(), {k.x / matrix, k.y / matrix});
  return readout;
}

double SimulatedScanner::readout_spacing_ms() const {
  return *header_.repetition_time_ms / (header_.last_contrast + 1);
}

void SimulatedScanner::renumber(std::vector<SimulatedReadout>& frame, int index) const {
  std::int64_t number = index * std::ssize(frame);
  for (SimulatedReadout& readout : frame) {
    readout.header.idx.repetition = static_cast<std::uint16_t>(index);
    readout.header.acquisition_time_stamp = std::llround(number * readout_spacing_ms() / io::kUsualTickMs);
    readout.header.scan_counter = static_cast<std::uint32_t>(number++);
  }
}

SeenSlice SimulatedScanner::seen(int slice) const {
  return {slices_[slice], design_.body.matrix,
          design_.sampling.readouts == Readouts::kCartesian ? mri::Band::kSquare : mri::Band::kDisc,
          readout_spacing_ms() * readouts_per_frame()};
}

io::ScanDescription SimulatedScanner::description() const {
  io::ScanDescription scan = describe_phantom(design_.body);
  scan.repetition_time_ms = header_.repetition_time_ms;
  scan.sequence = header_.sequence;
  scan.slices = design_.sampling.slices;
  if (design_.sampling.slicing == Slicing::kStack) {
    scan.slices_in_volume = scan.slices;
  } else {
    scan.simultaneous_slices_mm = header_.slice_offsets_mm.front();
  }
  return scan;
}

std::vector<TrueImage> SimulatedScanner::truth(int frame) const {
  std::vector<std::vector<TrueImage>> of_slices(slices_.size());
#pragma omp parallel for schedule(dynamic)
  for (int slice = 0; slice < design_.sampling.slices; ++slice)
    of_slices[slice] = design_.contrast->truth(seen(slice), frame);
  std::vector<TrueImage> images;
  for (int slice = 0; slice < design_.sampling.slices; ++slice) {
    for (TrueImage& image : of_slices[slice]) images.emplace_back(std::move(image)).series.slice = slice;
  }
  return images;
}

io::ImageView SimulatedScanner::view(const TrueImage& image, int frame) const {
  io::FrameLabel label{
      .series = image.series, .geometry = {}, .repetition = static_cast<std::uint16_t>(frame)};
  label.geometry.position_mm[2] = design_.sampling.height_mm(image.series.slice);
  label.time_ms = frame * seen(0).period_ms;
  label.acquisition_time_stamp = std::llround(*label.time_ms / io::kUsualTickMs);
  return {label, design_.body.matrix, design_.body.matrix, image.kind, image.pixels};
}

std::string SimulatedScanner::truth_table(int frames) const {
  return design_.contrast->truth_table(seen(design_.sampling.slices / 2), frames);
}

}  // namespace tactus::tools
