// Cases for the signal model in front of the operator, and for the solver's kernels on the maps of flow.
#include "kernels/mri/flow_kernels.hpp"
#include "recon/mri/movie_prior.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

constexpr int kMapSide = 12;
constexpr int kMapPixels = kMapSide * kMapSide;
constexpr int kFlowSets = 3;
constexpr int kMapFrames = 2;
constexpr int kFramePixels = kFlowSets * kMapPixels;

/// Returns a pixel of the sets' images, where both they and the maps are [frame][set][y][x].
Exact set_image(const std::function<Exact(int)>& maps, int i) {
  const double contrasts[kFlowSets][2] = {
      {-std::sqrt(1.5), -std::sqrt(0.5)}, {std::sqrt(1.5), -std::sqrt(0.5)}, {0, std::sqrt(2.0)}};
  const int set = i / kMapPixels % kFlowSets;
  const int object = i - set * kMapPixels;
  const Exact w =
      (contrasts[set][0] * maps(object + kMapPixels) + contrasts[set][1] * maps(object + 2 * kMapPixels)) /
      double{SignalModel::kExponentLevel};
  return maps(object) * std::exp(Exact(SignalModel::kMagnitudeShare * w.real(), w.imag()));
}

/// The derivative's reference is a central difference, and the adjoint's follows from that, element by
/// element.
double flow_with_segments(Stream& stream) {
  constexpr int kSegments = 2;
  constexpr Extent kPhasors{8, 10};
  constexpr int kMapValues = kMapFrames * kFramePixels;
  Random random;
  const Mirrored maps(stream, random.complexes(kMapValues));
  const Mirrored steps(stream, random.complexes(kMapValues));
  const Mirrored phasors(stream, random.complexes(kSegments * kPhasors.area()));
  const Mirrored gradient(stream, random.complexes(kSegments * kMapValues));
  const Buffer<Complex> factors = poisoned<Complex>(stream, kMapValues);
  const Buffer<Complex> encodings = poisoned<Complex>(stream, kSegments * kMapValues);
  const Buffer<Complex> adjoint = poisoned<Complex>(stream, kMapValues);
  const ModelPoint at{
      {.sets = kFlowSets, .segments = {kSegments, nullptr, phasors.device()}, .matrix = kPhasors},
      kMapSide,
      maps.device(),
      factors.data()};

  const auto encoded = [&](const std::function<Exact(int)>& step, int i) {
    const int x = std::clamp(i % kMapSide - 2, 0, kPhasors.width - 1);
    const int y = std::clamp(i / kMapSide % kMapSide - 1, 0, kPhasors.height - 1);
    return phasors[i / kMapPixels % kSegments * kPhasors.area() + y * kPhasors.width + x] *
           set_image([&](int j) { return maps[j] + step(j); },
                     i / (kSegments * kMapPixels) * kMapPixels + i % kMapPixels);
  };
  const auto derivative = [&](const std::function<Exact(int)>& step, int i) {
    constexpr double kStep = 1e-6;
    return (encoded([&](int j) { return kStep * step(j); }, i) -
            encoded([&](int j) { return -kStep * step(j); }, i)) /
           (2 * kStep);
  };
  const Extent stacked{kMapSide, kMapValues / kMapSide};
  map(stream, stacked, EncodeMaps{at, nullptr, encodings.data()});
  double error =
      deviation(download(stream, encodings), [&](int i) { return encoded([](int) { return Exact(); }, i); });
  map(stream, stacked, EncodeMaps{at, steps.device(), encodings.data()});
  error = worse(error, deviation(download(stream, encodings),
                                 [&](int i) { return derivative([&](int j) { return steps[j]; }, i); }));

  map(stream, {kMapSide, kMapFrames * kMapSide},
      AdjoinEncodings{at, {{gradient.device(), 1, kSegments * kMapValues}, {}}, adjoint.data()});
  return worse(error, deviation(download(stream, adjoint), [&](int unknown) {
                 const auto along = [&](Exact direction) {
                   return sum_over(kFlowSets * kSegments, [&](int encoding) {
                     const int i = unknown / kFramePixels * kSegments * kFramePixels + encoding * kMapPixels +
                                   unknown % kMapPixels;
                     return (std::conj(derivative([&](int j) { return j == unknown ? direction : 0; }, i)) *
                             gradient[i])
                         .real();
                   });
                 };
                 return Exact(along({1, 0}), along({0, 1}));
               }));
}

/// The first guess gives the sets the phases that their data have, and the weights follow the object.
double first_phases_of_sets(Stream& stream) {
  constexpr CoilModel kOneCoil{.size = kMapSide, .coils = 1, .basis_x = nullptr, .basis_y = nullptr};
  const Exacts phases{1, wave(0.45), wave(-0.2)};
  Random random;
  const Mirrored maps(stream, random.complexes(kFramePixels));
  const Mirrored data(stream, tabulate(kFramePixels, [&](int i) {
                        return single(maps[i % kMapPixels] * phases[i / kMapPixels]);
                      }));
  const Mirrored energy(stream, random.reals(kFramePixels, 0.5F, 1));
  InversionState values{};
  values.data_scale = values.noise = 0.5F;
  const Buffer<InversionState> state(stream, std::vector{values});
  const Buffer<float> phases_rad(stream, kFlowSets);
  for (int set = 1; set < kFlowSets; ++set) {
    reduce(stream, kMapPixels,
           CompareSets{kOneCoil, data.device(), data.device() + set * kMapPixels, state.data(),
                       phases_rad.data() + set});
  }
  map(stream, {kMapPixels, kFlowSets - 1},
      SetUniformPhases{{.sets = kFlowSets}, kMapPixels, phases_rad.data(), maps.device()});
  map(stream, {kMapPixels, kFlowSets - 1},
      WeighExponents{kMapPixels, maps.device(), state.data(), energy.device()});

  const std::vector<Complex> guess = download(stream, maps.buffer);
  const auto image = [&](int i) { return set_image([&](int j) { return exact(guess[j]); }, i); };
  Deviation result;
  for (int i = 0; i < kFramePixels; ++i) result.add(image(i) / image(i % kMapPixels), phases[i / kMapPixels]);
  return worse(result.relative(), deviation(download(stream, energy.buffer), [&](int i) {
                 const int pixel = i % kMapPixels;
                 return i == pixel ? energy[i]
                                   : (energy[pixel] * std::norm(maps[pixel]) + 0.25) /
                                         std::pow(SignalModel::kExponentLevel, 2);
               }));
}

/// The images stay as they are, while no set's phase stays a whole turn from the first set's.
double rewrapped_exponents(Stream& stream) {
  const Mirrored maps(stream, Random().complexes(kFramePixels));
  const Buffer<float> no_phases(stream, kFlowSets);
  map(stream, kMapPixels, RewrapExponents{{.sets = kFlowSets}, kMapPixels, no_phases.data(), maps.device()});
  const std::vector<Complex> after = download(stream, maps.buffer);
  Deviation result;
  for (int i = 0; i < kFramePixels; ++i)
    result.add(set_image([&](int j) { return exact(after[j]); }, i),
               set_image([&](int j) { return maps[j]; }, i));
  const int strays = sum_over(kMapPixels, [&](int i) {
    const double turns =
        std::sqrt(6.0) * after[kMapPixels + i].im / SignalModel::kExponentLevel / (2 * std::numbers::pi);
    return std::abs(turns) > RewrapExponents::kMostTurns + 1e-5 ? 1 : 0;
  });
  return result.relative() + strays;
}

/// Returns the pull on a window of two frames, after it has aged once. The slices' images depend on their
/// number.
Exacts pull_on_slices(Stream& stream, Range slices) {
  const int frame_pixels = slices.size() * kMapPixels;
  const std::vector<Complex> all = Random().complexes((kMapFrames + 2) * kFramePixels);
  const auto own = [&](int i) {
    return all[i / frame_pixels * kFramePixels + slices.begin * kMapPixels + i % frame_pixels];
  };
  InversionState values{};
  values.known_frames = 9;
  values.noise = 1;
  DeviceGroup group(stream);
  const Segmented<InversionState> state(group, std::vector{values});
  const Segmented<Complex> images(group, tabulate((kMapFrames + 1) * frame_pixels, own));
  mri::MoviePrior prior({images, 0, images.size()}, kMapSide, {.slices = slices.size()}, state);
  const Buffer<float> energy(stream,
                             tabulate(frame_pixels, [&](int i) { return norm(own(images.size() + i)); }));
  stream.copy(prior.coil_energy(0), energy.data(), energy.bytes());
  prior.follow_motion();
  prior.age_frames();
  prior.predict_newest();
  prior.follow_motion();
  prior.weigh_window({0.3F, 0.1F, 0.2F, 0.6F, 0.05F, 0.4F});
  return Mirrored(stream, download(stream, prior.prior(0).pull, kMapFrames * frame_pixels)).exacts();
}

/// The other cases test the prior of a single map.
double prior_of_slices(Stream& stream) {
  const Exacts together = pull_on_slices(stream, {0, kFlowSets});
  Deviation result;
  for (int slice = 0; slice < kFlowSets; ++slice) {
    const Exacts alone = pull_on_slices(stream, {slice, slice + 1});
    for (int i = 0; i < std::ssize(alone); ++i)
      result.add(together[i / kMapPixels * kFramePixels + slice * kMapPixels + i % kMapPixels], alone[i]);
  }
  return result.relative();
}

}  // namespace

SelftestCases signal_model_cases() {
  return {{"signal model of flow with time segments", 1e-5, flow_with_segments},
          {"first phases of sets", 1e-5, first_phases_of_sets},
          {"rewrapping of phases", 1e-5, rewrapped_exponents},
          {"prior of simultaneous slices", 1e-5, prior_of_slices}};
}

}  // namespace tactus::tools
