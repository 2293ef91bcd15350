// CoilOperator on the GPU in three kernels, one for each time that the data has to turn from rows to columns:
//
//   derive_rows      modes → δc;  c·δρ + ρ·δc;  FFT along x
//   convolve_columns FFT along y;  · transfer function;  inverse FFT along y
//   adjoint_rows     inverse FFT along x;  − data;  · conj(c);  · conj(ρ) → modes
//
// Neither the padding, nor δc, nor the two-dimensional spectrum ever reaches memory. All frames share a
// launch. Simultaneous slices are mixed in place before and after the second kernel.
#include "kernels/cuda/map.cuh"
#include "kernels/mri/cuda/hybrid_images.cuh"
#include "kernels/mri/implementations.hpp"
#include "kernels/mri/slice_mixing.hpp"

namespace tactus::cuda {
namespace {

static_assert(kModes == kResidues, "each thread of a row looks after one mode along x");

constexpr int kGroup = 4;

template <int Size>
struct Workspace {
  CoilModel model;
  const float4* grouped_basis_x;  ///< [mode / 4][x]
  const Complex* twiddles;
  float4* transfer;  ///< [frame][block of columns][j / 4][band][column]
  HybridImages<Size> hybrid;
  Complex* mode_parts;  ///< [frame / slices][block of rows][mode]

  /// Returns where this thread's row of its sensitivity begins.
  __device__ int sensitivity_row() const {
    using ThisRow = Row<Size>;
    const int slice = ThisRow::frame() % model.slices;
    return ((slice * model.coils + ThisRow::layer()) * Size + ThisRow::index()) * Size;
  }

  /// Returns the gains of a band's frequencies 4·group to 4·group + 3, in this thread's column.
  __device__ float4& transfer_of(int band, int group) const {
    using ThisColumn = Column<Size>;
    const int block = ThisColumn::frame() * gridDim.x + blockIdx.x;
    float4* own = transfer + (block * (kResidues / kGroup) * ThisColumn::kBands + band) * kLinesPerBlock;
    return (own + ThisColumn::in_block())[group * ThisColumn::kBands * kLinesPerBlock];
  }
};

/// Regroups a basis for loads of 16 bytes.
struct GroupModes {
  int size;
  const float* basis;
  float* groups;

  __device__ void operator()(int x, int mode) const {
    groups[(mode / kGroup * size + x) * kGroup + mode % kGroup] = basis[mode * size + x];
  }
};

/// Calls use(i, mode, basis_x[mode][x]) for this thread's pixels and one group of modes.
template <int Size, class Use>
__device__ void for_basis_x(const Workspace<Size>& work, int group, const Use& use) {
  Row<Size>::for_pixels([&](int i, int x) {
    const float4 basis = __ldg(work.grouped_basis_x + group * Size + x);
    use(i, 0, basis.x);
    use(i, 1, basis.y);
    use(i, 2, basis.z);
    use(i, 3, basis.w);
  });
}

/// Adds this thread's pixels of basis_yᵀ · modes · basis_x.
template <int Size>
__device__ void expand_row(const Workspace<Size>& work, const Complex* modes,
                           typename Row<Size>::Pixels& pixels) {
  using ThisRow = Row<Size>;
  const Complex* own_modes =
      modes + work.model.first_mode(ThisRow::layer(), ThisRow::frame()) + ThisRow::residue();
  Complex own{};
  unroll<kModes>([&](auto mode) {
    own += own_modes[mode * kModes] * __ldg(work.model.basis_y + mode * Size + ThisRow::index());
  });
  unroll<kModes / kGroup>([&](auto group) {
    Complex amplitudes[kGroup];
    unroll<kGroup>([&](auto mode) {
      const int owner = group * kGroup + mode;
      amplitudes[mode] = {__shfl_sync(kWholeWarp, own.re, owner, kModes),
                          __shfl_sync(kWholeWarp, own.im, owner, kModes)};
    });
    for_basis_x<Size>(work, group,
                      [&](int i, int mode, float basis) { pixels[i] += amplitudes[mode] * basis; });
  });
}

/// The adjoint of expand_row, summed over the block's rows.
template <int Size>
__device__ void project_rows(const Workspace<Size>& work, const typename Row<Size>::Pixels& pixels) {
  using ThisRow = Row<Size>;
  const CoilModel& model = work.model;
  const int own_mode = ThisRow::residue();

  ThisRow::synchronize();
  unroll<kModes / kGroup>([&](auto group) {
    Complex sums[kGroup]{};
    for_basis_x<Size>(work, group, [&](int i, int mode, float basis) { sums[mode] += pixels[i] * basis; });
    unroll<kGroup>(
        [&](auto mode) { ThisRow::scratch().at(group * kGroup + mode, ThisRow::residue()) = sums[mode]; });
  });
  ThisRow::synchronize();
  Complex row_sum{};
  unroll<kResidues>([&](auto residue) { row_sum += ThisRow::scratch().at(own_mode, residue); });
  ThisRow::scratch().at(own_mode, 0) = row_sum;
  __syncthreads();

  const int block = ThisRow::frame() / model.slices * gridDim.x + blockIdx.x;
  Complex* part =
      work.mode_parts + block * model.modes() + model.first_mode(ThisRow::layer(), ThisRow::frame());
#pragma unroll
  for (int first = 0; first < kModes; first += kLinesPerBlock) {
    const int mode_y = first + ThisRow::in_block();
    const float* basis = model.basis_y + mode_y * Size + blockIdx.x * kLinesPerBlock;
    Complex sum{};
    unroll<kLinesPerBlock>(
        [&](auto row) { sum += ThisRow::scratch(row).at(own_mode, 0) * __ldg(basis + row); });
    part[mode_y * kModes + own_mode] = sum;
  }
}

template <int Size>
TACTUS_LINE_KERNEL void expand_rows(Workspace<Size> work, const Complex* modes, Complex* sensitivities) {
  using ThisRow = Row<Size>;
  await_predecessor();
  typename ThisRow::Pixels pixels{};
  expand_row<Size>(work, modes, pixels);
  Complex* result = sensitivities + (ThisRow::image() * Size + ThisRow::index()) * Size;
  ThisRow::for_pixels([&](int i, int x) { result[x] = pixels[i]; });
}

template <int Size>
TACTUS_LINE_KERNEL void derive_rows(Workspace<Size> work, OperatorInput input) {
  await_predecessor();
  const Row<Size> row(work.twiddles);
  const int start = (row.frame() * Size + row.index()) * Size;
  const int coil_start = work.sensitivity_row();
  typename Row<Size>::Pixels pixels{};
  if (input.mode_step != nullptr) {
    expand_row<Size>(work, input.mode_step, pixels);
    row.for_pixels([&](int i, int x) { pixels[i] = pixels[i] * input.image[start + x]; });
  }
  row.for_pixels(
      [&](int i, int x) { pixels[i] += input.sensitivities[coil_start + x] * input.image_step[start + x]; });
  row.forward(pixels, [&](int band, const auto& values) { work.hybrid.store_row(band, values); });
}

template <int Size>
TACTUS_LINE_KERNEL void convolve_columns(Workspace<Size> work) {
  await_predecessor();
  const Column<Size> column(work.twiddles);
  typename Column<Size>::Pixels pixels;
  column.for_pixels([&](int i, int /*y*/) { pixels[i] = work.hybrid.of_column(column.layer(), i); });
  column.filter(pixels, [&](int band, auto& values) {
    unroll<kResidues / kGroup>([&](auto group) {
      const float4 four = work.transfer_of(band, group);
      const float gains[] = {four.x, four.y, four.z, four.w};
      unroll<kGroup>([&](auto j) { values[group * kGroup + j] = values[group * kGroup + j] * gains[j]; });
    });
  });
  column.for_pixels([&](int i, int /*y*/) { work.hybrid.of_column(column.layer(), i) = pixels[i]; });
}

template <int Size, bool HasModes>
TACTUS_LINE_KERNEL void adjoint_rows(Workspace<Size> work, OperatorInput input) {
  await_predecessor();
  const Row<Size> row(work.twiddles);
  const int start = (row.frame() * Size + row.index()) * Size;
  const int coil_start = work.sensitivity_row();
  typename Row<Size>::Pixels pixels;
  row.inverse([&](int band, auto& values) { work.hybrid.load_row(band, values); }, pixels);
  if (input.data != nullptr) {
    const float scale = *input.data_scale;
    const Complex* data = input.data + (row.image() * Size + row.index()) * Size;
    row.for_pixels([&](int i, int x) { pixels[i] = pixels[i] - data[x] * scale; });
  }
  // All loads come before the first store, which they could not overtake.
  typename Row<Size>::Pixels parts;
  row.for_pixels([&](int i, int x) {
    parts[i] = conj(input.sensitivities[coil_start + x]) * pixels[i];
    if constexpr (HasModes) pixels[i] = conj(input.image[start + x]) * pixels[i];
  });
  Complex* image_part = work.hybrid.values + row.layer() * work.model.frames * Size * Size + start;
  row.for_pixels([&](int i, int x) { image_part[x] = parts[i]; });
  if constexpr (HasModes) project_rows<Size>(work, pixels);
}

template <int Size>
TACTUS_LINE_KERNEL void point_spread_rows(Workspace<Size> work, const Complex* quadrants) {
  await_predecessor();
  const Row<Size> row(work.twiddles);
  const Complex* source = quadrants + (row.image() * Size + row.index()) * Size;
  const float weight = point_spread_row_weight(row.index(), Size);
  typename Row<Size>::Pixels pixels;
  row.for_pixels([&](int i, int x) { pixels[i] = source[x] * weight; });
  row.forward(pixels, [&](int band, const auto& values) { work.hybrid.store_row(band, values); });
}

/// Each quadrant was transformed about its own centre, half a line from the origin along both axes.
template <int Size>
TACTUS_LINE_KERNEL void point_spread_columns(Workspace<Size> work) {
  await_predecessor();
  const Column<Size> column(work.twiddles);
  const int kx = work.hybrid.column_kx();
  typename Column<Size>::Pixels pixels;
  column.for_pixels([&](int i, int /*y*/) {
    pixels[i] = advance_half_line(work.hybrid.of_column(0, i), -kx) +
                advance_half_line(work.hybrid.of_column(1, i), kx);
  });
  column.forward(pixels, [&](int band, const auto& values) {
    const auto gain = [&](int j) { return advance_half_line(values[j], band + column.kBands * j).re; };
    unroll<kResidues / kGroup>([&](auto group) {
      const int first = group * kGroup;
      work.transfer_of(band, group) = {gain(first), gain(first + 1), gain(first + 2), gain(first + 3)};
    });
  });
}

template <int Size>
class FusedCoilOperator final : public CoilOperator {
 public:
  FusedCoilOperator(Stream& stream, const CoilModel& model)
      : stream_(stream),
        grouped_basis_x_(stream, kModes / kGroup * Size),
        twiddles_(padded_fft_twiddles(stream, Size)),
        transfer_(stream, model.frames * model.pixels()),
        hybrid_(stream, model.frames * 2 * model.pixels() * std::max(model.coils, kQuadrants)),
        mode_parts_(stream, model.frames / model.slices * kRowBlocks * model.modes()),
        work_{.model = model,
              .grouped_basis_x = grouped_basis_x_.data(),
              .twiddles = twiddles_.data(),
              .transfer = transfer_.data(),
              .hybrid = {hybrid_.data(), static_cast<int>(hybrid_.size() / 2), model.frames},
              .mode_parts = mode_parts_.data()} {
    map(stream, {Size, kModes}, GroupModes{Size, model.basis_x, &grouped_basis_x_.data()->x});
    stream.synchronize();
  }

  void expand(const Complex* modes, Complex* sensitivities) override {
    const LaunchShape shape{Row<Size>::shape(work_.model.coils, work_.model.slices).blocks, kLineThreads};
    launch(stream_, expand_rows<Size>, shape, work_, modes, sensitivities);
  }

  void set_point_spread(const Complex* quadrants) override {
    launch(stream_, point_spread_rows<Size>, Row<Size>::shape(kQuadrants, work_.model.frames), work_,
           quadrants);
    launch(stream_, point_spread_columns<Size>, Column<Size>::shape(1, work_.model.frames), work_);
  }

  PartialSums apply(const OperatorInput& input) override {
    const CoilModel& model = work_.model;
    const LaunchShape rows = Row<Size>::shape(model.coils, model.frames);
    launch(stream_, derive_rows<Size>, rows, work_, input);
    if (model.slices > 1) mix(SliceMatrix::to_partitions(model.slices));
    launch(stream_, convolve_columns<Size>, Column<Size>::shape(model.coils, model.frames), work_);
    if (model.slices > 1) mix(SliceMatrix::to_slices(model.slices));
    launch(stream_, input.image != nullptr ? adjoint_rows<Size, true> : adjoint_rows<Size, false>, rows,
           work_, input);
    return {{hybrid_.data(), model.coils, model.frames * model.pixels()},
            {work_.mode_parts, model.frames / model.slices * kRowBlocks, model.modes()}};
  }

 private:
  static constexpr int kRowBlocks = Size / kLinesPerBlock;

  void mix(const SliceMatrix& matrix) {
    const int groups = static_cast<int>(hybrid_.size()) / (matrix.slices * Size * Size);
    map(stream_, {Size * Size, groups}, MixSlices{matrix, Size * Size, hybrid_.data()});
  }

  Stream& stream_;
  Buffer<float4> grouped_basis_x_;
  Buffer<Complex> twiddles_;
  Buffer<float4> transfer_;
  Buffer<Complex> hybrid_;
  Buffer<Complex> mode_parts_;
  Workspace<Size> work_;
};

}  // namespace

std::unique_ptr<CoilOperator> fused_coil_operator(Stream& stream, const CoilModel& model) {
  std::unique_ptr<CoilOperator> result;
  TunedSizes::dispatch(model.size, [&](auto size) {
    result = std::make_unique<FusedCoilOperator<decltype(size)::value>>(stream, model);
  });
  return result;
}

}  // namespace tactus::cuda
