#include "kernels/mri/cpu/simd_kernels.hpp"

#include "kernels/mri/cpu/simd_plane.hpp"

namespace tactus::cpu {
namespace {

/// Sums that advance together: enough to hide the latency of a multiply-add, and few enough for 16 registers.
constexpr int kTogether = 4;

using StripModes = Vector[kModes];

/// Strips cut across rows, which the hardware does not foresee. Loops that only compute fetch ahead instead.
TACTUS_PORTABLE void prefetch_next_strip(const Complex* pixels) {
  constexpr int kPixelsPerCacheLine = 8;
  for (int x = kLanes; x < 2 * kLanes; x += kPixelsPerCacheLine) __builtin_prefetch(pixels + x, 0, 2);
}

/// Hands a strip of basis_yᵀ · modes · basis_x to use(y, values).
template <class Use>
TACTUS_PORTABLE void expand_strip(const CoilModel& model, const Complex* modes, int x, const Use& use) {
  StripModes along_x{};
  for (int mode_x = 0; mode_x < kModes; ++mode_x) {
    const Floats basis = load(model.basis_x + mode_x * model.size + x);
    for (int mode_y = 0; mode_y < kModes; ++mode_y) {
      const Complex amplitude = modes[mode_y * kModes + mode_x];
      along_x[mode_y] += Vector{basis * amplitude.re, basis * amplitude.im};
    }
  }
  for (int y = 0; y < model.size; y += kTogether) {
    Vector rows[kTogether]{};
    for (int mode = 0; mode < kModes; ++mode) {
      const float* basis = model.basis_y + mode * model.size + y;
      unroll<kTogether>([&](auto row) TACTUS_INLINE_LAMBDA { rows[row] += along_x[mode] * basis[row]; });
    }
    unroll<kTogether>([&](auto row) TACTUS_INLINE_LAMBDA { use(y + row, rows[row]); });
  }
}

/// The adjoint of expand_strip, added to `sums`, whose lanes are still to be added up. Each of its passes
/// prefetches one of the `upcoming` images.
void project_strip(const CoilModel& model, const Plane& plane, int x, Vector (&sums)[kModesPerCoil],
                   const Complex* const (&upcoming)[kModes / kTogether]) {
  for (int first = 0; first < kModes; first += kTogether) {
    Vector along_y[kTogether]{};
    for (int y = 0; y < model.size; ++y) {
      const float* basis = model.basis_y + first * model.size + y;
      const Vector values = plane.strip(y);
      prefetch_next_strip(upcoming[first / kTogether] + y * model.size + x);
      unroll<kTogether>([&](auto mode)
                            TACTUS_INLINE_LAMBDA { along_y[mode] += values * basis[mode * model.size]; });
    }
    for (int mode_x = 0; mode_x < kModes; ++mode_x) {
      const Floats basis = load(model.basis_x + mode_x * model.size + x);
      unroll<kTogether>([&](auto mode) TACTUS_INLINE_LAMBDA {
        sums[(first + mode) * kModes + mode_x] += scaled(along_y[mode], basis);
      });
    }
  }
}

void expand(const CoilModel& model, const Complex* modes, Complex* sensitivity) {
  for (int x = 0; x < model.size; x += kLanes) {
    expand_strip(model, modes, x, [&](int y, const Vector& values) TACTUS_INLINE_LAMBDA {
      store(sensitivity + y * model.size + x, values);
    });
  }
}

void derive_strip(const CoilModel& model, const OperatorInput& input, const Plane& plane, int x) {
  for (int y = 0; y < model.size; ++y) {
    const int pixel = y * model.size + x;
    plane.strip(y) = load(input.sensitivities + pixel) * load(input.image_step + pixel);
    if (input.mode_step != nullptr) continue;
    prefetch_next_strip(input.sensitivities + pixel);
    prefetch_next_strip(input.image_step + pixel);
  }
  if (input.mode_step == nullptr) return;
  expand_strip(model, input.mode_step, x, [&](int y, const Vector& values) TACTUS_INLINE_LAMBDA {
    const int pixel = y * model.size + x;
    plane.strip(y) += values * load(input.image + pixel);
    prefetch_next_strip(input.sensitivities + pixel);
    prefetch_next_strip(input.image_step + pixel);
  });
}

void convolve_bundles(const Plane& plane, const float* transfer) {
  const Scratch scratch = plane.scratch();
  for (int bundle = 0; bundle < plane.bundles(); ++bundle) {
    plane.open_bundle(bundle);
    for (int band = 0; band < plane.bands(); ++band, transfer += kResidues * kLanes) {
      Frequencies values;
      scratch.to_frequencies(band, values);
      unroll<kResidues>(
          [&](auto j) TACTUS_INLINE_LAMBDA { values[j] = scaled(values[j], load(transfer + j * kLanes)); });
      scratch.from_frequencies(band, values);
    }
    plane.close_bundle(bundle);
  }
}

void adjoint_strip(int size, const OperatorInput& input, const Plane& plane, int x, Complex* image_part) {
  const float data_scale = input.data != nullptr ? *input.data_scale : 0;
  for (int y = 0; y < size; ++y) {
    const int pixel = y * size + x;
    Vector values = plane.strip(y);
    if (input.data != nullptr) values = values - load(input.data + pixel) * data_scale;
    store(image_part + pixel, conj(load(input.sensitivities + pixel)) * values);
    if (input.image != nullptr) {
      plane.strip(y) = conj(load(input.image + pixel)) * values;
    } else {
      prefetch_next_strip(input.sensitivities + pixel);
      prefetch_next_strip(image_part + pixel);
      if (input.data != nullptr) prefetch_next_strip(input.data + pixel);
    }
  }
}

void derive(const CoilModel& model, const OperatorInput& input, const Plane& plane) {
  for (int x = 0; x < model.size; x += kLanes) {
    derive_strip(model, input, plane, x);
    plane.forward_strip(x);
  }
}

void adjoin(const CoilModel& model, const CoilTask& task, const Plane& plane) {
  const OperatorInput& input = task.input;
  Vector sums[kModesPerCoil]{};
  for (int x = 0; x < model.size; x += kLanes) {
    plane.inverse_strip(x);
    adjoint_strip(model.size, input, plane, x, task.image_part);
    if (input.image == nullptr) continue;
    project_strip(model, plane, x, sums,
                  {input.sensitivities, task.image_part, input.image,
                   input.data != nullptr ? input.data : input.image});
  }
  if (input.image == nullptr) return;
  for (int first = 0; first < kModesPerCoil; first += kLanes) {
    Vector lanes[kLanes];
    transpose(sums + first, lanes);
    for (int lane = 1; lane < kLanes; ++lane) lanes[0] += lanes[lane];
    store(task.modes + first, lanes[0]);
  }
}

void mix_planes(const SimdContext& context, const SliceMatrix& matrix) {
  const Plane first(context);
  const std::size_t stride = Plane::bytes(context.size) / sizeof(Vector);
  for (int i = 0; i < first.bundle_vectors(); ++i) {
    Vector* own = first.bundle(0) + i;
    Vector before[SliceMatrix::kMostSlices];
    for (int slice = 0; slice < matrix.slices; ++slice) before[slice] = own[slice * stride];
    for (int row = 0; row < matrix.slices; ++row) {
      Vector sum{};
      for (int slice = 0; slice < matrix.slices; ++slice) sum += before[slice] * matrix.entries[row][slice];
      own[row * stride] = sum;
    }
  }
}

void apply(const SimdContext& context, const CoilModel& model, const SliceTasks& tasks) {
  for (int slice = 0; slice < model.slices; ++slice)
    derive(model, tasks.of_slice[slice].input, Plane(context, slice));
  if (model.slices > 1) mix_planes(context, tasks.to_partitions);
  for (int partition = 0; partition < model.slices; ++partition)
    convolve_bundles(Plane(context, partition), tasks.of_slice[partition].transfer);
  if (model.slices > 1) mix_planes(context, tasks.to_slices);
  for (int slice = 0; slice < model.slices; ++slice)
    adjoin(model, tasks.of_slice[slice], Plane(context, slice));
}

void transfer_part(const SimdContext& context, const Complex* quadrants, int quadrant, float* part) {
  const Plane plane(context);
  const int size = context.size;
  for (int x = 0; x < size; x += kLanes) {
    for (int y = 0; y < size; ++y) {
      plane.strip(y) = load(quadrants + (quadrant * size + y) * size + x) * point_spread_row_weight(y, size);
    }
    plane.forward_strip(x);
  }
  // The quadrant was transformed about its own centre, half a line from the origin along both axes. Tuned
  // sizes have a multiple of 4 bands, so the phase that moves it is the same for all frequencies of a band.
  for (int bundle = 0; bundle < plane.bundles(); ++bundle) {
    plane.open_bundle(bundle);
    for (int band = 0; band < plane.bands(); ++band, part += kResidues * kLanes) {
      const int quarter_turns = bundle / Plane::kBundlesPerBand + (quadrant == 0 ? -band : band);
      const Complex phase = advance_half_line(Complex{1, 0}, quarter_turns);
      Frequencies values;
      plane.scratch().to_frequencies(band, values);
      unroll<kResidues>([&](auto j)
                            TACTUS_INLINE_LAMBDA { store(part + j * kLanes, (values[j] * phase).re); });
    }
  }
}

/// Sets the scratch line to one bundle of the grid, which is thus never stored as a whole.
void spread_bundle(const Plane& plane, int bundle, const BandedSamples& samples, const Complex* values) {
  const Scratch scratch = plane.scratch();
  __builtin_memset(scratch.values, 0, sizeof(Vector) * plane.bands() * kBandPitch);
  const int band = bundle / Plane::kBundlesPerBand;
  for (int index = samples.band_starts[band]; index < samples.band_starts[band + 1]; ++index) {
    const auto [sample, row] = samples.entries[index];
    const Footprint& footprint = samples.footprints[sample];
    if (footprint.y.cell[row] / kLanes != bundle) continue;
    const int lane = footprint.y.cell[row] % kLanes;
    const Complex value = values[sample] * footprint.y.weight[row];
    for (int column = 0; column < kWindowCells; ++column) {
      // As plain floats: a store to one lane of a vector would rewrite all of it.
      float* cell = reinterpret_cast<float*>(scratch.values + gapped(footprint.x.cell[column])) + lane;
      cell[0] += value.re * footprint.x.weight[column];
      cell[kLanes] += value.im * footprint.x.weight[column];
    }
  }
}

void adjoint_nufft(const SimdContext& context, const BandedSamples& samples, const Complex* values,
                   const float* correction, Complex* image) {
  const Plane plane(context);
  for (int bundle = 0; bundle < plane.bundles(); ++bundle) {
    spread_bundle(plane, bundle, samples, values);
    for (int band = 0; band < plane.bands(); ++band) {
      Frequencies cells;
      unroll<kResidues>([&](auto j) TACTUS_INLINE_LAMBDA { cells[j] = plane.scratch().at(band, j); });
      plane.scratch().from_frequencies(band, cells);
    }
    plane.close_bundle(bundle);
  }
  for (int x = 0; x < context.size; x += kLanes) {
    plane.inverse_strip(x);
    for (int y = 0; y < context.size; ++y) {
      store(image + y * context.size + x, scaled(plane.strip(y), load(correction + x) * correction[y]));
    }
  }
}

}  // namespace

template <>
SimdKernels simd_kernels<InstructionSet::TACTUS_INSTRUCTION_SET>() {
  return {Plane::bytes, adjoint_nufft, expand, transfer_part, apply};
}

}  // namespace tactus::cpu
