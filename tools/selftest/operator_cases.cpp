// Cases for AdjointNufft and CoilOperator. The tuned code runs at every size and with every instruction set.
#include <fmt/core.h>

#include "kernels/mri/implementations.hpp"
#include "kernels/mri/slice_mixing.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

struct Implementation {
  std::string name;
  std::function<std::unique_ptr<AdjointNufft>(Stream&, const GriddingShape&)> nufft;
  std::function<std::unique_ptr<CoilOperator>(Stream&, const CoilModel&)> coil_operator;
};

std::vector<Implementation> tuned_implementations(const Device& device) {
  if constexpr (kHasCuda) {
    if (device.is_gpu()) return {{"fused", cuda::fused_adjoint_nufft, cuda::fused_coil_operator}};
  }
  std::vector<Implementation> implementations;
  for (const InstructionSet set : instruction_sets(device)) {
    implementations.push_back(
        {name(set),
         [set](Stream& stream, const auto& shape) { return cpu::simd_adjoint_nufft(stream, shape, set); },
         [set](Stream& stream, const auto& model) { return cpu::simd_coil_operator(stream, model, set); }});
  }
  return implementations;
}

double nufft_error(Stream& stream, const Implementation& implementation, int size) {
  constexpr int kChannels = 2;
  constexpr int kSamples = 41;
  Random random;
  const auto edge = static_cast<float>(size);
  std::vector<GridPoint> positions{{0, 0}, {-edge, edge}, {edge, -0.5F}, {NAN, NAN}};
  while (positions.size() < kSamples)
    positions.push_back({random.real(-edge, edge), random.real(-edge, edge)});
  const Buffer<GridPoint> points(stream, positions);
  const Mirrored values(stream, random.complexes(kChannels * kSamples));
  const Buffer<Complex> images = poisoned<Complex>(stream, kChannels * size * size);
  const auto nufft = implementation.nufft(stream, {size, kChannels, kSamples});
  // It runs twice, since nothing of one frame may remain in the next.
  for (int run = 0; run < 2; ++run) nufft->apply({points.data(), values.device(), kSamples}, images.data());

  Exacts expected(images.size());
  const auto wave_along = [&](float position) {
    return tabulate(size, [&](int pixel) { return wave(position * (pixel - 0.5 * size) / (2 * size)); });
  };
  for (int sample = 0; sample < kSamples; ++sample) {
    if (!positions[sample].exists()) continue;
    const Exacts along_x = wave_along(positions[sample].x);
    const Exacts along_y = wave_along(positions[sample].y);
    for (int row = 0; row < kChannels * size; ++row) {
      const Exact factor = values[row / size * kSamples + sample] * along_y[row % size];
      for (int x = 0; x < size; ++x) expected[row * size + x] += factor * along_x[x];
    }
  }
  return deviation(download(stream, images), expected);
}

constexpr int kOperatorCoils = 3;

/// A point spread function of a few taps keeps the direct convolution quick at every size.
class SparseSpread {
 public:
  SparseSpread(int size, int frame)
      : size_(size),
        taps_{{0, 0, {1, 0}},
              {3, 0, {0.5F, 0.25F}},
              {-3, 0, {0.5F, -0.25F}},
              {-1, 2 + frame, {-0.3F, 0.6F}},
              {size / 2, 1, {0.2F, -0.7F}},
              {1 - size, size - 1, {9, 4}},
              {5, size / 3, {0.4F, 0.1F}}} {}

  std::vector<Complex> quadrants() const {
    std::vector<Complex> values(kQuadrants * size_ * size_);
    for (const Tap& tap : taps_) values[((tap.dx < 0 ? 1 : size_) + tap.dy) * size_ + tap.dx] = tap.value;
    return values;
  }

  /// Returns element i of the images after the convolution.
  Exact convolved(const Exacts& images, int i) const {
    const auto shifted = [&](int dx, int dy) {
      const int x = i % size_ - dx;
      const int y = i / size_ % size_ - dy;
      return x >= 0 && x < size_ && y >= 0 && y < size_ ? images[i - dy * size_ - dx] : 0;
    };
    Exact sum;
    for (const Tap& tap : taps_) {
      sum += exact(tap.value) * shifted(tap.dx, tap.dy);
      if (tap.dy > 0) sum += std::conj(exact(tap.value)) * shifted(-tap.dx, -tap.dy);
    }
    return sum;
  }

 private:
  struct Tap {
    int dx;
    int dy;  ///< Taps with dy < 0 are the mirror images of the others.
    Complex value;
  };

  int size_;
  std::vector<Tap> taps_;
};

/// Takes each coil's square of side `from` to one of side `to`, by factor(basis, old index, new index) along
/// x and then along y. Each pass transposes.
Exacts change_basis(Exacts values, int from, int to, const std::array<Mirrored<float>, 2>& bases,
                    const auto& factor) {
  const int squares = static_cast<int>(values.size()) / (from * from);
  for (int axis = 0; axis < 2; ++axis) {
    const int rows = axis == 0 ? from : to;
    values = tabulate(squares * to * rows, [&](int i) {
      const Exact* line = &values[(i / (to * rows) * rows + i % rows) * from];
      const int column = i / rows % to;
      return sum_over(from,
                      [&](int old) { return line[old] * double{factor(bases[axis].host, old, column)}; });
    });
  }
  return values;
}

std::vector<Complex> total(Stream& stream, const PartialSums::Section& section) {
  const std::vector<Complex> parts = download(stream, section.parts, section.part_count * section.elements);
  return tabulate(section.elements, [&](int i) {
    return sum_over(section.part_count, [&](int part) { return parts[part * section.elements + i]; });
  });
}

/// Takes squares of `area` elements from the order [row][column] to [column][row].
Exacts transposed(const Exacts& squares, int area, int rows) {
  const int columns = static_cast<int>(squares.size()) / (area * rows);
  return tabulate(rows * columns * area, [&](int i) {
    return squares[(i / area % rows * columns + i / area / rows) * area + i % area];
  });
}

/// Samples the coil images [slice][coil] of one excitation in its partitions, and applies the adjoint.
Exacts convolve_slices(const Exacts& images, int size, int first_frame, int slices) {
  const int count = static_cast<int>(images.size()) / slices;
  Exacts result(images.size());
  for (int partition = 0; partition < slices; ++partition) {
    const Exacts phases =
        tabulate(slices, [&](int slice) { return wave(-1.0 * partition * slice / slices); });
    const Exacts mixed = tabulate(count, [&](int i) {
      return sum_over(slices, [&](int slice) { return phases[slice] * images[slice * count + i]; });
    });
    const SparseSpread spread(size, first_frame + partition);
    for (int i = 0; i < count; ++i) {
      const Exact value = spread.convolved(mixed, i) / (1.0 * slices);
      for (int slice = 0; slice < slices; ++slice)
        result[slice * count + i] += std::conj(phases[slice]) * value;
    }
  }
  return result;
}

double coil_operator_error(Stream& stream, const Implementation& implementation, int size, int frames,
                           int slices) {
  const int pixels = size * size;
  const int count = slices * kOperatorCoils * pixels;
  Random random;
  const std::array bases{Mirrored(stream, random.reals(kModes * size, -0.3F, 0.3F)),
                         Mirrored(stream, random.reals(kModes * size, -0.3F, 0.3F))};
  const Mirrored image(stream, random.complexes(frames * pixels));
  const Mirrored image_step(stream, random.complexes(frames * pixels));
  const Mirrored modes(stream, random.complexes(slices * kOperatorCoils * kModesPerCoil));
  const Mirrored sensitivities(stream, random.complexes(count));
  const Mirrored data(stream, random.complexes(frames / slices * count));
  const Mirrored<float> data_scale(stream, {0.7F});
  std::vector<Complex> all_quadrants;
  for (int frame = 0; frame < frames; ++frame)
    std::ranges::copy(SparseSpread(size, frame).quadrants(), std::back_inserter(all_quadrants));
  const Buffer<Complex> quadrants(stream, all_quadrants);
  const auto expanding = [=](const auto& basis, int mode, int pixel) { return basis[mode * size + pixel]; };
  const auto projecting = [=](const auto& basis, int pixel, int mode) { return basis[mode * size + pixel]; };

  const auto coil_operator = implementation.coil_operator(
      stream, {size, kOperatorCoils, bases[0].device(), bases[1].device(), frames, slices});
  const Buffer<Complex> expanded = poisoned<Complex>(stream, count);
  coil_operator->expand(modes.device(), expanded.data());
  const Exacts sensitivity_step =
      change_basis(transposed(modes.exacts(), kModesPerCoil, kOperatorCoils), kModes, size, bases, expanding);
  double error = deviation(download(stream, expanded), sensitivity_step);

  coil_operator->set_point_spread(quadrants.data());
  for (const bool is_misfit : {false, true}) {
    Exacts image_part(frames * pixels);
    Exacts coil_part(count);
    for (int frame = 0; frame < frames; frame += slices) {
      const auto pixel_of = [&](int i) {
        return (frame + i / (kOperatorCoils * pixels)) * pixels + i % pixels;
      };
      const Exacts forward = tabulate(count, [&](int i) {
        return sensitivities[i] * image_step[pixel_of(i)] +
               (is_misfit ? 0 : image[pixel_of(i)] * sensitivity_step[i]);
      });
      const Exacts convolved = convolve_slices(forward, size, frame, slices);
      for (int i = 0; i < count; ++i) {
        const Exact residual =
            convolved[i] - (is_misfit ? data[frame / slices * count + i] * data_scale[0] : 0);
        image_part[pixel_of(i)] += std::conj(sensitivities[i]) * residual;
        coil_part[i] += std::conj(image[pixel_of(i)]) * residual;
      }
    }
    OperatorInput input{.image = nullptr,
                        .sensitivities = sensitivities.device(),
                        .image_step = image_step.device(),
                        .mode_step = is_misfit ? nullptr : modes.device(),
                        .data = is_misfit ? data.device() : nullptr,
                        .data_scale = data_scale.device()};
    if (is_misfit)
      error = worse(error, deviation(total(stream, coil_operator->apply(input).image), image_part));
    input.image = image.device();
    const PartialSums result = coil_operator->apply(input);
    error = worse(error, deviation(total(stream, result.image), image_part));
    error = worse(error, deviation(total(stream, result.modes),
                                   transposed(change_basis(coil_part, size, kModes, bases, projecting),
                                              kModesPerCoil, slices)));
  }
  return error;
}

}  // namespace

SelftestCases operator_cases(const Device& device) {
  SelftestCases cases;
  const auto add = [&](const Implementation& implementation, int size) {
    const std::string variant = fmt::format("{}, size {}", implementation.name, size);
    cases.emplace_back("adjoint NUFFT, " + variant, 2e-3, nufft_error, implementation, size);
    cases.emplace_back("coil operator, " + variant, 5e-6, coil_operator_error, implementation, size, 1, 1);
    if (size > 96) return;
    cases.emplace_back("coil operator on three frames, " + variant, 5e-6, coil_operator_error, implementation,
                       size, 3, 1);
    const int slices = size == 64 ? SliceMatrix::kMostSlices : 3;
    cases.emplace_back(fmt::format("coil operator on two frames of {} slices, {}", slices, variant), 5e-6,
                       coil_operator_error, implementation, size, 2 * slices, slices);
  };
  const Implementation general{"general", general_adjoint_nufft, general_coil_operator};
  for (const int size : {30, 64}) add(general, size);
  for (const Implementation& implementation : tuned_implementations(device)) {
    for (int size = TunedSizes::at_least(1); size != 0; size = TunedSizes::at_least(size + 1))
      add(is_tuned(device, size) ? implementation : general, size);
  }
  return cases;
}

}  // namespace tactus::tools
