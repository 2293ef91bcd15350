#include "recon/mri/cartesian_fft.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>

#include "kernels/error.hpp"
#include "kernels/map.hpp"
#include "kernels/mri/line_gaps.hpp"

namespace tactus::mri {
namespace {

Extent lattice_of(Extent matrix, KPoint spacing, int coils) {
  const double width = std::round(matrix.width / spacing.x);
  const double height = std::round(matrix.height / spacing.y);
  // Cropping wraps around the lattice once at most.
  if (!(2 * width >= matrix.width && 2 * height >= matrix.height && width * height * coils <= INT_MAX)) {
    throw Error("the encoded field of view is far from the image's; check encodedSpace and reconSpace");
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace

bool is_fully_sampled(const Kspace& frame, float line_spacing) {
  std::set<long> lines;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const KPoint* first = &frame.position(readout, 0);
    const KPoint* last = first + frame.samples_per_readout;
    const KPoint* found = std::find_if(first, last, [](KPoint k) { return std::isfinite(k.y); });
    if (found != last) lines.insert(std::lround(found->y / line_spacing));
  }
  return lines.empty() ||
         (*lines.rbegin() - *lines.begin() + 1 == std::ssize(lines) && !has_gaps_in_lines(frame));
}

CartesianFft::CartesianFft(Stream& stream, const DeviceKspace& input, Extent matrix, KPoint spacing,
                           const std::optional<KspaceSpan>& one_sided)
    : stream_(stream),
      input_(input),
      matrix_(matrix),
      spacing_(spacing),
      lattice_(lattice_of(matrix, spacing, input.coils)),
      grids_(stream, lattice_.area() * input.coils),
      fft_(stream.plan_fft(lattice_.width, lattice_.height, input.coils)),
      image_(stream, matrix.area()) {
  if (one_sided) partial_fourier_.emplace(stream, *one_sided, lattice_, spacing, input.coils);
}

void CartesianFft::run(const PhaseReference& reference) {
  stream_.fill(grids_.data(), 0, grids_.bytes());
  map(stream_, input_.samples(), PlaceOnLattice{input_, matrix_, spacing_, lattice_, grids_.data()});
  if (partial_fourier_) partial_fourier_->complete_spectra({grids_.data(), lattice_, input_.coils});
  fft_->transform(grids_.data(), FftSign::kInverse);
  map(stream_, matrix_,
      CombineCoils{lattice_, 0, 0, input_.coils, grids_.data(), nullptr, nullptr, matrix_, reference,
                   image_.data()});
}

}  // namespace tactus::mri
