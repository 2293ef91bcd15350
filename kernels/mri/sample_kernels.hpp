// Portable kernels on a frame's samples, before they meet a grid.
#pragma once

#include "kernels/extent.hpp"
#include "kernels/mri/gridding_window.hpp"
#include "kernels/mri/kpoint.hpp"
#include "kernels/range.hpp"

namespace tactus {

/// Off-resonance as a sum of a few products (Fessler et al., IEEE TSP 53:3393, 2005). Where f is a pixel's
/// frequency, or the difference of two, exp(2πi f t) ≈ Σ weight(t) · exp(2πi f τ) over the segments' times τ.
struct TimeSegments {
  int count = 0;                     ///< is 0 if off-resonance is not corrected
  const float* weights = nullptr;    ///< [segment][sample of a readout]
  const Complex* phasors = nullptr;  ///< exp(−2πi f τ), [segment][y][x] of the scan's matrix
};

/// A frame on the device, laid out like Kspace. Readouts that the frame lacks have NaN positions.
struct DeviceKspace {
  int coils;
  int readouts;
  int samples_per_readout;
  const KPoint* trajectory;
  const Complex* data;
  int reference_readouts = 0;  ///< so many last readouts tell the sensitivities, and stay out of the image
  TimeSegments segments = {};

  TACTUS_PORTABLE int samples() const { return readouts * samples_per_readout; }

  DeviceKspace imaging() const {
    return {coils, readouts - reference_readouts, samples_per_readout, trajectory, data, 0, segments};
  }
  DeviceKspace reference() const {
    const int first = imaging().samples();
    return {coils, reference_readouts, samples_per_readout, trajectory + first, data + first * coils};
  }

  /// The first coil's value of a sample; the others follow `samples_per_readout` apart.
  TACTUS_PORTABLE const Complex* values_of(int sample) const {
    return data + sample / samples_per_readout * (coils - 1) * samples_per_readout + sample;
  }

  /// Whether a sample lies in the band of an image of `matrix` pixels and is a number in every coil.
  TACTUS_PORTABLE bool is_usable(int sample, Extent matrix) const {
    const Complex* values = values_of(sample);
    const float energy = sum_of(coils, [&](int coil) { return norm(values[coil * samples_per_readout]); });
    const KPoint k = trajectory[sample];
    return std::isfinite(energy) && fabsf(k.x) <= 0.5F * matrix.width + 0.25F &&
           fabsf(k.y) <= 0.5F * matrix.height + 0.25F;
  }

  /// Where a sample lies on the gridding grid of images of `size`², whose pixels are those of `matrix`.
  TACTUS_PORTABLE GridPoint grid_point(int sample, Extent matrix, int size) const {
    if (!is_usable(sample, matrix)) return {NAN, NAN};
    const KPoint k = trajectory[sample];
    return {k.x * (2.0F * size / matrix.width), k.y * (2.0F * size / matrix.height)};
  }
};

/// Mixes the channels into virtual coils. It runs over {samples_per_readout, readouts · virtual_coils}.
struct MixCoils {
  DeviceKspace input;
  int virtual_coils;
  const Complex* matrix;  ///< [virtual][physical]
  Complex* mixed;

  TACTUS_PORTABLE void operator()(int sample, int line) const {
    const int length = input.samples_per_readout;
    const Complex* values = input.data + line / virtual_coils * input.coils * length + sample;
    const Complex* weights = matrix + line % virtual_coils * input.coils;
    mixed[line * length + sample] =
        sum_of(input.coils, [&](int coil) { return weights[coil] * values[coil * length]; });
  }
};

/// Stores new delays as one work item. Unlike a copy from the host, it never waits for the stream.
struct SetDelay {
  GradientDelay value;
  GradientDelay* delay;

  TACTUS_PORTABLE void operator()(int /*i*/) const { *delay = value; }
};

/// Shifts the trajectory by the gradients' delays. It runs over {samples_per_readout, readouts}.
struct DelayTrajectory {
  DeviceKspace input;
  const GradientDelay* delay;
  KPoint* delayed;

  TACTUS_PORTABLE void operator()(int sample, int readout) const {
    const auto [x, y, xy] = *delay;
    const KPoint* line = input.trajectory + readout * input.samples_per_readout;
    const bool has_next = sample + 1 < input.samples_per_readout && !std::isnan(line[sample + 1].x);
    const KPoint from = line[has_next || sample == 0 ? sample : sample - 1];
    const KPoint to = line[has_next ? sample + 1 : sample];
    const KPoint step{to.x - from.x, to.y - from.y};
    delayed[readout * input.samples_per_readout + sample] = {line[sample].x + x * step.x + xy * step.y,
                                                             line[sample].y + xy * step.x + y * step.y};
  }
};

/// Prepares the channels whose adjoint NUFFT is a frame's weighted data, followed by the two quadrants of its
/// point spread function. With time segments, the data of all segments come first.
struct WeighSamples {
  DeviceKspace input;
  Extent matrix;
  int size;
  const float* ring_weights;  ///< has a weight for each whole radius, out beyond the band's corners
  Range coils;                ///< are the coils to grid
  GridPoint* points;
  Complex* values;

  TACTUS_PORTABLE void operator()(int sample) const {
    const GridPoint point = input.grid_point(sample, matrix, size);
    points[sample] = point;
    if (!point.exists()) return;

    const KPoint k = input.trajectory[sample];
    const float radius = sqrtf(k.x * k.x + k.y * k.y);
    const int ring = static_cast<int>(radius);
    const float weight = ring_weights[ring] + (radius - ring) * (ring_weights[ring + 1] - ring_weights[ring]);
    const int count = input.samples();
    const int length = input.samples_per_readout;
    const Complex* measured = input.values_of(sample) + coils.begin * length;
    // A phase ramp of a quarter turn a cell moves the image by half its size, onto a quadrant.
    const Complex ramps[] = {phasor(0.25F * (point.y - point.x)), phasor(0.25F * (point.y + point.x))};
    const bool has_segments = input.segments.count > 0;
    const int segments = has_segments ? input.segments.count : 1;
    for (int segment = 0; segment < segments; ++segment) {
      const float own =
          has_segments ? weight * input.segments.weights[segment * length + sample % length] : weight;
      for (int coil = 0; coil < coils.size(); ++coil)
        values[(segment * coils.size() + coil) * count + sample] = measured[coil * length] * own;
      Complex* quadrants = values + (segments * coils.size() + 2 * segment) * count + sample;
      quadrants[0] = ramps[0] * (own / static_cast<float>(matrix.area()));
      quadrants[count] = ramps[1] * (own / static_cast<float>(matrix.area()));
    }
  }
};

/// Puts a frame at the front of a window of frames, and drops the oldest.
struct SlideWindow {
  /// Density is measured on a grid of its own, so that it does not depend on how far the image is padded.
  static constexpr float kDensityCellsPerCycle = 2;

  DeviceKspace input;
  Extent matrix;
  int size;
  int frames;
  GridPoint* points;          ///< [frame][sample]
  GridPoint* density_points;  ///< has those points on the density grid
  Complex* values;            ///< [coil][frame][sample]

  template <class T>
  TACTUS_PORTABLE void push(T* history, const T& newest) const {
    const int count = input.samples();
    for (int frame = frames - 1; frame > 0; --frame) history[frame * count] = history[(frame - 1) * count];
    history[0] = newest;
  }

  /// The kernel runs over {samples, coils}.
  TACTUS_PORTABLE void operator()(int sample, int coil) const {
    if (coil == 0) {
      const GridPoint point = input.grid_point(sample, matrix, size);
      push(points + sample, point);
      const KPoint k = input.trajectory[sample];
      push(density_points + sample,
           point.exists() ? GridPoint{k.x * kDensityCellsPerCycle, k.y * kDensityCellsPerCycle} : point);
    }
    push(values + coil * frames * input.samples() + sample,
         input.values_of(sample)[coil * input.samples_per_readout]);
  }
};

/// One step of Pipe and Menon's iteration (1999): divides each weight by the density of weights around it.
struct RefineDensityWeights {
  int cells;
  const GridPoint* points;
  const Complex* spread_weights;
  Complex* weights;

  TACTUS_PORTABLE void operator()(int sample) const {
    const GridPoint point = points[sample];
    if (!point.exists()) return;
    const AxisFootprint x = axis_footprint(point.x, cells);
    const AxisFootprint y = axis_footprint(point.y, cells);
    float density = 0;
    for (int row = 0; row < kWindowCells; ++row) {
      for (int column = 0; column < kWindowCells; ++column) {
        density += spread_weights[y.cell[row] * cells + x.cell[column]].re * y.weight[row] * x.weight[column];
      }
    }
    weights[sample].re = density > 0 ? weights[sample].re / density : 0;
  }
};

/// Multiplies the samples by their density weights. It runs over {samples, coils}.
struct ApplyDensityWeights {
  int count;
  const Complex* weights;
  float scale;
  const Complex* values;
  Complex* weighted;

  TACTUS_PORTABLE void operator()(int sample, int coil) const {
    weighted[coil * count + sample] = values[coil * count + sample] * (weights[sample].re * scale);
  }
};

/// Puts samples that lie on a lattice into cleared grids, with k = 0 at cell 0.
struct PlaceOnLattice {
  DeviceKspace input;
  Extent matrix;
  KPoint spacing;
  Extent lattice;
  Complex* grids;

  TACTUS_PORTABLE void operator()(int sample) const {
    if (!input.is_usable(sample, matrix)) return;
    const int x = static_cast<int>(rintf(input.trajectory[sample].x / spacing.x)) + lattice.width / 2;
    const int y = static_cast<int>(rintf(input.trajectory[sample].y / spacing.y)) + lattice.height / 2;
    if (x < 0 || x >= lattice.width || y < 0 || y >= lattice.height) return;
    const int cell = wrap(y - lattice.height / 2, lattice.height) * lattice.width +
                     wrap(x - lattice.width / 2, lattice.width);
    const Complex* measured = input.values_of(sample);
    for (int coil = 0; coil < input.coils; ++coil) {
      grids[coil * lattice.area() + cell] =
          measured[coil * input.samples_per_readout] * (spacing.x * spacing.y);
    }
  }
};

}  // namespace tactus
