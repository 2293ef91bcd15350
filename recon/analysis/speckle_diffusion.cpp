#include "recon/analysis/speckle_diffusion.hpp"

#include "kernels/analysis/diffusion_kernels.hpp"
#include "kernels/map.hpp"

namespace tactus::analysis {

SpeckleDiffusion::SpeckleDiffusion(Stream& stream, ArrayView<const float> image,
                                   const DiffusionOptions& options)
    : stream_(stream),
      matrix_(image.matrix),
      input_(image.data),
      options_(options),
      speckle_variance_(stream, std::vector{squared(options.speckle.value_or(0))}),
      images_{Buffer<float>(stream, image.size()), Buffer<float>(stream, image.size())} {}

void SpeckleDiffusion::run() {
  if (!options_.speckle) {
    const MeasureSpeckle measure{{matrix_, input_}, speckle_variance_.data()};
    reduce(stream_, measure.count(), measure);
  }
  const float* from = input_;
  for (int step = 0; step < options_.steps; ++step) {
    // q₀ falls as the speckle fades.
    constexpr float kDecayPerTime = 1.0F / 24;
    const float decay = std::exp(-2 * kDecayPerTime * step * DiffuseSpeckle<true>::kTimeStep);
    float* to = images_[(options_.steps - 1 - step) % 2].data();
    diffuse(from, decay, to);
    from = to;
  }
}

void SpeckleDiffusion::diffuse(const float* from, float decay, float* to) {
  const auto near_border = [&](int left, int top, Extent part) {
    map(stream_, part, DiffuseSpeckle<true>{{matrix_, from}, speckle_variance_.data(), decay, left, top, to});
  };
  constexpr int kReach = DiffuseSpeckle<true>::kReach;
  const Extent inside{matrix_.width - 2 * kReach, matrix_.height - 2 * kReach};
  if (stream_.device().is_gpu() || inside.width <= 0 || inside.height <= 0) return near_border(0, 0, matrix_);

  // Mirrored indices would turn the CPU's loads into gathers.
  const DiffuseSpeckle<false> kernel{{matrix_, from}, speckle_variance_.data(), decay, kReach, kReach, to};
  as_cpu(stream_).run([=] { cpu::map(inside, kernel); });
  near_border(0, 0, {matrix_.width, kReach});
  near_border(0, kReach + inside.height, {matrix_.width, kReach});
  near_border(0, kReach, {kReach, inside.height});
  near_border(kReach + inside.width, kReach, {kReach, inside.height});
}

}  // namespace tactus::analysis
