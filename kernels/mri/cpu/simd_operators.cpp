// The tuned AdjointNufft and CoilOperator of the CPU: threads share out the coils, and simd_kernels.hpp does
// each.
#include <omp.h>

#include <algorithm>
#include <numeric>

#include "kernels/cpu/cpu_map.hpp"
#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/mri/cpu/simd_kernels.hpp"
#include "kernels/mri/implementations.hpp"
#include "kernels/mri/padded_fft.hpp"

namespace tactus::cpu {
namespace {

SimdKernels kernels_for([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  if (set == InstructionSet::kAvx512) return simd_kernels<InstructionSet::kAvx512>();
  if (set == InstructionSet::kAvx2) return simd_kernels<InstructionSet::kAvx2>();
#endif
  return simd_kernels<InstructionSet::kBaseline>();
}

/// Threads that each have the memory for the transforms of one image, or of its simultaneous slices.
class Team {
 public:
  Team(Stream& stream, int size, InstructionSet set, int slices = 1)
      : stream_(as_cpu(stream)),
        kernels_(kernels_for(set)),
        size_(size),
        threads_(omp_get_max_threads()),
        twiddles_(padded_fft_twiddles(stream, size)),
        memory_(stream, kernels_.memory_bytes(size) * slices * threads_) {}

  /// Puts body(kernels, context, task) on the stream, for every task.
  template <class Body>
  void run(int tasks, const Body& body) {
    stream_.run([this, tasks, body] {
#pragma omp parallel for schedule(dynamic) num_threads(threads_)
      for (int task = 0; task < tasks; ++task) {
        body(kernels_,
             SimdContext{size_, twiddles_.data(),
                         memory_.data() + omp_get_thread_num() * (memory_.size() / threads_)},
             task);
      }
    });
  }

 private:
  CpuStream& stream_;
  SimdKernels kernels_;
  int size_;
  int threads_;
  Buffer<Complex> twiddles_;
  Buffer<std::byte> memory_;
};

/// Adds all of [part][element] to the first part, in order, in runs that stay in the cache.
void add_parts(Stream& stream, float* parts, int part_count, int elements) {
  as_cpu(stream).run([=] {
#pragma omp parallel for
    for (int begin = 0; begin < elements; begin += kRunLength) {
      for (int part = 1; part < part_count; ++part) {
        map_run([parts, other = parts + part * elements](int i) { parts[i] += other[i]; }, begin,
                std::min(begin + kRunLength, elements), 0);
      }
    }
  });
}

struct FindFootprints {
  int cells;
  const GridPoint* points;
  Footprint* footprints;

  AxisFootprint banded(float position) const {
    const int bands = cells / kResidues;
    AxisFootprint footprint = axis_footprint(position, cells);
    for (int& cell : footprint.cell) cell = cell % bands * kResidues + cell / bands;
    return footprint;
  }

  void operator()(int sample) const {
    const GridPoint point = points[sample];
    footprints[sample] = point.exists() ? Footprint{banded(point.x), banded(point.y), true} : Footprint{};
  }
};

class SimdAdjointNufft final : public AdjointNufft {
 public:
  SimdAdjointNufft(Stream& stream, const GriddingShape& shape, InstructionSet set)
      : stream_(stream),
        shape_(shape),
        team_(stream, shape.size, set),
        correction_(window_correction(stream, shape.size)),
        footprints_(stream, shape.most_samples),
        entries_(stream, kWindowCells * shape.most_samples),
        band_starts_(stream, shape.cells() / kResidues + 1) {}

  void apply(const GridSamples& samples, Complex* images) override {
    as_cpu(stream_).run([this, samples] {
      map({samples.count, 1}, FindFootprints{shape_.cells(), samples.points, footprints_.data()});
      sort_by_band(samples.count);
    });
    team_.run(shape_.channels,
              [this, samples, images](const SimdKernels& kernels, const SimdContext& context, int channel) {
                kernels.adjoint_nufft(context, {footprints_.data(), entries_.data(), band_starts_.data()},
                                      samples.values + channel * samples.count, correction_.data(),
                                      images + channel * shape_.size * shape_.size);
              });
  }

 private:
  /// A counting sort that fills each band from its end, which leaves the cursors at the starts.
  void sort_by_band(int samples) {
    int* cursors = band_starts_.data();
    const auto for_rows = [&](const auto& body) {
      for (int sample = 0; sample < samples; ++sample) {
        const Footprint& footprint = footprints_.data()[sample];
        for (int row = 0; footprint.exists && row < kWindowCells; ++row) {
          body(cursors[footprint.y.cell[row] / kResidues], BandedSamples::Entry{sample, row});
        }
      }
    };
    std::fill_n(cursors, band_starts_.size(), 0);
    for_rows([](int& count, BandedSamples::Entry /*entry*/) { ++count; });
    std::partial_sum(cursors, cursors + band_starts_.size(), cursors);
    for_rows([this](int& cursor, BandedSamples::Entry entry) { entries_.data()[--cursor] = entry; });
  }

  Stream& stream_;
  GriddingShape shape_;
  Team team_;
  Buffer<float> correction_;
  Buffer<Footprint> footprints_;
  Buffer<BandedSamples::Entry> entries_;
  Buffer<int> band_starts_;
};

class SimdCoilOperator final : public CoilOperator {
 public:
  SimdCoilOperator(Stream& stream, const CoilModel& model, InstructionSet set)
      : stream_(stream),
        model_(model),
        team_(stream, model.size, set, model.slices),
        transfer_(stream, kQuadrants * model.frames * cells()),
        image_parts_(stream, model.coils * model.frames * model.pixels()),
        modes_(stream, model.frames / model.slices * model.modes()) {}

  void expand(const Complex* modes, Complex* sensitivities) override {
    team_.run(model_.slices * model_.coils,
              [=, this](const SimdKernels& kernels, const SimdContext& /*context*/, int image) {
                kernels.expand(model_, modes + model_.first_mode(image % model_.coils, image / model_.coils),
                               sensitivities + image * model_.pixels());
              });
  }

  void set_point_spread(const Complex* quadrants) override {
    const int frames = model_.frames;
    team_.run(kQuadrants * frames,
              [=, this](const SimdKernels& kernels, const SimdContext& context, int task) {
                kernels.transfer_part(context, quadrants + task % frames * kQuadrants * model_.pixels(),
                                      task / frames, transfer_.data() + task * cells());
              });
    add_parts(stream_, transfer_.data(), kQuadrants, frames * cells());
  }

  PartialSums apply(const OperatorInput& input) override {
    const int all_pixels = model_.frames * model_.pixels();
    const int excitations = model_.frames / model_.slices;
    const SliceTasks blank{
        SliceMatrix::to_partitions(model_.slices), SliceMatrix::to_slices(model_.slices), {}};
    team_.run(excitations * model_.coils,
              [=, this](const SimdKernels& kernels, const SimdContext& context, int task) {
                SliceTasks tasks = blank;
                for (int slice = 0; slice < model_.slices; ++slice)
                  tasks.of_slice[slice] =
                      task_of(input, task / model_.coils * model_.slices + slice, task % model_.coils);
                kernels.apply(context, model_, tasks);
              });
    add_parts(stream_, reinterpret_cast<float*>(image_parts_.data()), model_.coils, 2 * all_pixels);
    return {{image_parts_.data(), 1, all_pixels}, {modes_.data(), excitations, model_.modes()}};
  }

 private:
  int cells() const { return 4 * model_.pixels(); }

  CoilTask task_of(OperatorInput input, int frame, int coil) const {
    const int pixels = model_.pixels();
    const int first_mode = model_.first_mode(coil, frame);
    input.sensitivities += (frame % model_.slices * model_.coils + coil) * pixels;
    input.image_step += frame * pixels;
    if (input.image != nullptr) input.image += frame * pixels;
    if (input.data != nullptr) input.data += (frame * model_.coils + coil) * pixels;
    if (input.mode_step != nullptr) input.mode_step += first_mode;
    return {input, transfer_.data() + frame * cells(),
            image_parts_.data() + (coil * model_.frames + frame) * pixels,
            modes_.data() + frame / model_.slices * model_.modes() + first_mode};
  }

  Stream& stream_;
  CoilModel model_;
  Team team_;
  Buffer<float> transfer_;
  Buffer<Complex> image_parts_;
  Buffer<Complex> modes_;
};

}  // namespace

std::unique_ptr<AdjointNufft> simd_adjoint_nufft(Stream& stream, const GriddingShape& shape,
                                                 InstructionSet set) {
  return std::make_unique<SimdAdjointNufft>(stream, shape, set);
}

std::unique_ptr<CoilOperator> simd_coil_operator(Stream& stream, const CoilModel& model, InstructionSet set) {
  return std::make_unique<SimdCoilOperator>(stream, model, set);
}

}  // namespace tactus::cpu
