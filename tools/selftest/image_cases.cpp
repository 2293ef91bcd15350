// Cases for kernels on MR images, and for whole reconstructions of the heart phantom.
#include <algorithm>

#include "kernels/map.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "protocols/scan/scan.hpp"
#include "recon/mri/nlinv.hpp"
#include "recon/mri/ring_weights.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kPixels = 301;

double temporal_median(Stream& stream) {
  constexpr int kLength = 5;
  Random random;
  const Buffer<Complex> history = poisoned<Complex>(stream, kLength * kPixels);
  const Buffer<Complex> median = poisoned<Complex>(stream, kPixels);
  std::vector<Exacts> series(kPixels);
  Deviation result;
  for (int frame = 0; frame < 2 * kLength; ++frame) {
    const Mirrored image(stream, random.complexes(kPixels));
    map(stream, kPixels, TemporalMedian{kPixels, kLength, image.device(), history.data(), median.data()});
    result.add(download(stream, median), [&](int pixel) {
      series[pixel].push_back(image[pixel]);
      Exacts recent(series[pixel].end() - std::min(frame + 1, kLength), series[pixel].end());
      std::ranges::sort(recent, {}, [](Exact value) { return std::abs(value); });
      return recent[(recent.size() - 1) / 2];
    });
  }
  return result.relative();
}

double magnitude_and_phase(Stream& stream) {
  const Mirrored image(stream, Random().complexes(kPixels));
  const Buffer<float> parts = poisoned<float>(stream, 2 * kPixels);
  map(stream, kPixels, TakeMagnitude{image.device(), parts.data()});
  map(stream, kPixels, TakePhase{image.device(), parts.data() + kPixels});
  return deviation(download(stream, parts),
                   [&](int i) { return i < kPixels ? std::abs(image[i]) : std::arg(image[i - kPixels]); });
}

constexpr int kFrames = 6;
constexpr mri::PhantomOptions kPhantom{
    .matrix = 64, .coils = 4, .spokes = 21, .frames_per_beat = 100, .plain = true};

/// Returns the last frame's error in shape or in brightness, whichever is worse.
double error_against_truth(std::span<const float> image) {
  ImageError error;
  error.add(image, mri::HeartPhantom(kPhantom).true_image(kFrames - 1));
  return worse(error.error(), std::abs(error.gain() - 1));
}

/// This is launched kernel by kernel, since compute-sanitizer's racecheck (2025.3) crashes on the graph with
/// its cold start.
double nonlinear_inversion(Stream& stream, int window_frames) {
  const mri::HeartPhantom phantom(kPhantom);
  const mri::ImageGrid grid = mri::ImageGrid::around({kPhantom.matrix, kPhantom.matrix});
  const Kspace first = phantom.radial_frame(0);
  const Buffer<KPoint> trajectory(stream, first.trajectory.size());
  const Buffer<Complex> data(stream, first.data.size());
  DeviceGroup group(stream);
  const DeviceKspace input{first.coils, first.readouts(), first.samples_per_readout, trajectory.data(),
                           data.data()};
  mri::ToeplitzGridding gridding(group, {{input, mri::ring_weights(first, grid.matrix)}}, grid);
  mri::Nlinv nlinv(group, gridding.output(), grid, {}, window_frames);
  for (int index = 0; index < kFrames; ++index) {
    const Kspace frame = phantom.radial_frame(index);
    stream.copy(trajectory.data(), frame.trajectory.data(), trajectory.bytes());
    stream.copy(data.data(), frame.data.data(), data.bytes());
    gridding.run();
    nlinv.run();
    stream.synchronize();
  }
  const Buffer<Complex> image(stream, grid.matrix.area());
  nlinv.combine_coils(nlinv.object(), 0, {PhaseReference{}}, {image.data(), grid.matrix});
  const Buffer<float> magnitude(stream, grid.matrix.area());
  map(stream, grid.matrix.area(), TakeMagnitude{image.data(), magnitude.data()});
  return error_against_truth(download(stream, magnitude));
}

double recorded_pipeline(Stream& stream) {
  mri::PhantomOptions options = kPhantom;
  options.delay = {0.5F, -0.3F, 0.1F};
  const mri::HeartPhantom phantom(options);
  protocols::Scan scan(stream, protocols::load_protocol("gridding"), describe_phantom(options));
  protocols::FrameSlot slot;
  for (int index = 0; index < kFrames; ++index) {
    scan.submit(phantom_frame(phantom, index), slot);
    slot.done->wait();
  }
  return error_against_truth(slot.image.pixels);
}

}  // namespace

SelftestCases image_cases() {
  return {{"temporal median", 0, temporal_median},
          {"magnitude and phase", 1e-6, magnitude_and_phase},
          {"recorded pipeline", 5e-2, recorded_pipeline},
          {"nonlinear inversion", 5e-2, nonlinear_inversion, 1},
          {"nonlinear inversion of a window", 5e-2, nonlinear_inversion, 3}};
}

}  // namespace tactus::tools
