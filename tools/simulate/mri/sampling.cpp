#include "tools/simulate/mri/sampling.hpp"

#include <algorithm>
#include <numeric>

#include "recon/mri/phantom/trajectories.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr float kSimultaneousGapMm = 40;

std::vector<KPoint> frame_trajectory(Readouts readouts, const mri::TurningPattern& pattern, int frame,
                                     const GradientDelay& delay) {
  if (readouts == Readouts::kRadial) return mri::radial_trajectory(pattern, frame, delay);
  if (readouts == Readouts::kSpiral) return mri::spiral_trajectory(pattern, frame);
  return mri::cartesian_trajectory(pattern.matrix);
}

/// These lines are measured in all partitions, so that they tell each slice's sensitivities.
bool is_central_line(int line, int matrix) {
  const int reach = std::clamp(matrix / 8, 4, 12);
  return line >= matrix / 2 - reach && line < matrix / 2 + reach;
}

}  // namespace

std::vector<Shot> Sampling::shots(const mri::PhantomOptions& body, int frame) const {
  const bool takes_turns = slicing == Slicing::kSimultaneous;
  const bool is_cartesian = readouts == Readouts::kCartesian;
  const int count = is_cartesian ? body.matrix : body.spokes * (takes_turns ? slices : 1);
  const mri::TurningPattern pattern{body.matrix, count, body.turns};
  const std::vector<KPoint> nominal = frame_trajectory(readouts, pattern, frame, {});
  const std::vector<KPoint> measured = frame_trajectory(readouts, pattern, frame, body.delay);
  std::vector<int> all_partitions(slices);
  std::iota(all_partitions.begin(), all_partitions.end(), 0);

  std::vector<Shot> result;
  const std::ptrdiff_t samples = std::ssize(nominal) / count;
  for (int shot = 0; shot < count; ++shot) {
    const auto part_of = [&](const std::vector<KPoint>& frames) {
      return std::vector(frames.begin() + shot * samples, frames.begin() + (shot + 1) * samples);
    };
    // Neighbouring spokes of successive frames get different partitions, or outer k-space would not separate.
    const bool has_all = !takes_turns || (is_cartesian && is_central_line(shot, body.matrix));
    result.push_back({part_of(nominal), part_of(measured),
                      has_all ? all_partitions : std::vector{(shot + frame) % slices}});
  }
  return result;
}

float Sampling::height_mm(int slice) const {
  const int centre = slices / 2;
  return (slice - centre) * (slicing == Slicing::kStack ? kPhantomSliceMm : kSimultaneousGapMm);
}

std::complex<double> Sampling::encoding(int partition, int slice) const {
  const int centre = slicing == Slicing::kStack ? slices / 2 : 0;
  return mri::exact_phasor(-static_cast<double>((partition - centre) * (slice - centre)) / slices);
}

float Sampling::dwell_time_us(int samples_per_readout) const {
  return readouts == Readouts::kSpiral ? 1000 * kSpiralReadoutMs / samples_per_readout : 2.5;
}

io::mrd::ScanHeader Sampling::header(const mri::PhantomOptions& body) const {
  const io::ScanDescription scan = describe_phantom(body);
  io::mrd::ScanHeader header;
  header.coils = body.coils;
  header.recon = {{scan.matrix_x, scan.matrix_y}, scan.field_of_view_mm};
  header.repetition_time_ms =
      *scan.repetition_time_ms + (readouts == Readouts::kSpiral ? kSpiralReadoutMs : 0);
  header.trajectory = readouts == Readouts::kRadial   ? "radial"
                      : readouts == Readouts::kSpiral ? "spiral"
                                                      : "cartesian";
  header.last_partition = slices - 1;
  if (slicing == Slicing::kSimultaneous) {
    header.simultaneous_slices = slices;
    std::vector<float>& offsets_mm = header.slice_offsets_mm.emplace_back();
    for (int slice = 0; slice < slices; ++slice) offsets_mm.push_back(height_mm(slice));
  } else if (slices > 1) {
    header.center_partition = slices / 2;
    header.recon.partitions = slices;
    header.recon.field_of_view_mm[2] *= slices;
  }
  header.encoded = header.recon;
  if (readouts == Readouts::kCartesian) {
    header.encoded.matrix[0] *= 2;
    header.encoded.field_of_view_mm[0] *= 2;
    header.center_line = body.matrix / 2;
  }
  return header;
}

}  // namespace tactus::tools
