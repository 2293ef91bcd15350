// The tuned CPU kernels. Each call handles one coil or channel on one thread. simd_kernels.cpp is compiled
// once for each instruction set, and offers this table.
#pragma once

#include <cstddef>

#include "kernels/cpu/instruction_set.hpp"
#include "kernels/mri/coil_model.hpp"
#include "kernels/mri/gridding_window.hpp"
#include "kernels/mri/slice_mixing.hpp"

namespace tactus::cpu {

struct SimdContext {
  int size;
  const Complex* twiddles;
  void* memory;  ///< the calling thread's own, of `memory_bytes` for each slice
};

/// Where a sample lands, with both axes in the order of padded_fft.hpp: cell = band · 16 + j.
struct Footprint {
  AxisFootprint x;
  AxisFootprint y;
  bool exists;
};

/// Samples sorted by the bands of ky that they touch.
struct BandedSamples {
  struct Entry {
    int sample;
    int row;  ///< is a row of that sample's footprint
  };
  const Footprint* footprints;
  const Entry* entries;
  const int* band_starts;  ///< into `entries`, with one more for the end
};

/// What the operator works on in one coil and frame.
struct CoilTask {
  OperatorInput input;
  const float* transfer;
  Complex* image_part;
  Complex* modes;
};

/// One coil's frames that were excited together.
struct SliceTasks {
  SliceMatrix to_partitions;
  SliceMatrix to_slices;
  CoilTask of_slice[SliceMatrix::kMostSlices];
};

struct SimdKernels {
  std::size_t (*memory_bytes)(int size);
  void (*adjoint_nufft)(const SimdContext&, const BandedSamples&, const Complex* values,
                        const float* correction, Complex* image);
  void (*expand)(const CoilModel&, const Complex* modes, Complex* sensitivity);
  /// Computes one quadrant's share of the transfer function, in the order that `apply` reads it.
  void (*transfer_part)(const SimdContext&, const Complex* quadrants, int quadrant, float* part);
  void (*apply)(const SimdContext&, const CoilModel&, const SliceTasks& tasks);
};

template <InstructionSet Set>
SimdKernels simd_kernels();

}  // namespace tactus::cpu
