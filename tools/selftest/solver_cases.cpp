// Conjugate gradients and the kernels of the Gauss-Newton method.
#include "kernels/mri/newton_kernels.hpp"
#include "kernels/mri/reference_kernels.hpp"
#include "kernels/segmented/collectives.hpp"
#include "recon/conjugate_gradient.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

constexpr int kSize = 12;
constexpr int kModelPixels = kSize * kSize;
constexpr int kModelCoils = 2;
constexpr CoilModel kModel{kSize, kModelCoils, nullptr, nullptr};
constexpr int kUnknowns = kModelPixels + kModelCoils * kModesPerCoil;
constexpr float kAlpha = 0.5F;

/// Half the gradient of Σ edge · |differences to the right and down|², edge by edge.
Exacts edge_smoothing(const Exacts& v, const Mirrored<float>& edges) {
  Exacts result(v.size());
  for (int i = 0; i < kModelPixels; ++i) {
    for (const int neighbour : {(i + 1) % kModelPixels, (i + kSize) % kModelPixels}) {
      result[i] += edges[i] * (v[i] - v[neighbour]);
      result[neighbour] -= edges[i] * (v[i] - v[neighbour]);
    }
  }
  return result;
}

Exacts exacts(const std::vector<Complex>& values) {
  Exacts result(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) result[i] = exact(values[i]);
  return result;
}

/// Solves α·(x + edge_smoothing(x)) = b for a known x. With far more iterations than needed it must stay
/// there.
double conjugate_gradients(Stream& stream, int iterations, float level) {
  Random random;
  const Mirrored edges(stream, random.reals(kModelPixels, 0, 1));
  Exacts solution = exacts(random.complexes(kUnknowns));
  for (Exact& value : solution) value *= level;
  const Exacts smoothed = edge_smoothing(solution, edges);
  std::vector<Complex> right_hand_side(kUnknowns);
  for (int i = 0; i < kUnknowns; ++i) {
    const Exact value = double{kAlpha} * (solution[i] + smoothed[i]);
    right_hand_side[i] = {static_cast<float>(value.real()), static_cast<float>(value.imag())};
  }
  const Mirrored target(stream, random.complexes(kUnknowns));
  const Buffer<Complex> unused(stream, kUnknowns);
  const PartialSums no_data_term{{unused.data(), 0, kModelPixels}, {unused.data(), 0, kModel.modes()}};

  const Buffer<float> mobility(stream, std::vector{0.25F});

  DeviceGroup group(stream);
  ConjugateGradient solver(group, kUnknowns);
  scatter(solver.right_hand_side(), {kHost, right_hand_side.data()});
  const Segmented<Complex> result(group, download(stream, target.buffer));
  solver.solve(
      [&](const Segmented<Complex>& vector) {
        return [&](int rank) {
          return NewtonProduct{no_data_term, {kSize, kAlpha, edges.device(), mobility.data()}, vector[rank]};
        };
      },
      iterations, result);
  for (int i = 0; i < kUnknowns; ++i) solution[i] += target[i];
  return deviation(download(result), solution);
}

/// A vector of unknowns in two parts for the image and three for the modes.
struct RandomParts {
  RandomParts(Stream& stream, Random& random)
      : image(stream, random.complexes(2 * kModelPixels)),
        modes(stream, random.complexes(3 * kModel.modes())) {}

  PartialSums sums() const {
    return {{image.device(), 2, kModelPixels}, {modes.device(), 3, kModel.modes()}};
  }
  Exact operator[](int i) const {
    if (i < kModelPixels) return image[i] + image[kModelPixels + i];
    return modes[i - kModelPixels] + modes[i - kModelPixels + kModel.modes()] +
           modes[i - kModelPixels + 2 * kModel.modes()];
  }

  Mirrored<Complex> image;
  Mirrored<Complex> modes;
};

double newton_residual(Stream& stream) {
  Random random;
  const RandomParts gradient(stream, random);
  const Mirrored edges(stream, random.reals(kModelPixels, 0, 1));
  const Buffer<Complex> reference = poisoned<Complex>(stream, kUnknowns);
  const Buffer<Complex> residual = poisoned<Complex>(stream, kUnknowns);
  const Buffer<float> mobility(stream, std::vector{0.25F});
  Exacts pull;
  Deviation result;
  for (const bool sets_reference : {true, false}) {
    const Mirrored estimate(stream, random.complexes(kUnknowns));
    map(stream, kUnknowns,
        NewtonResidual{gradient.sums(),
                       {kSize, kAlpha, edges.device(), mobility.data()},
                       estimate.device(),
                       reference.data(),
                       sets_reference,
                       0.75F,
                       residual.data()});
    if (sets_reference) pull = exacts(estimate.host);
    Exacts expected = edge_smoothing(exacts(estimate.host), edges);
    for (int i = 0; i < kUnknowns; ++i) {
      const auto [share, damping] = i < kModelPixels ? std::pair(1.0, 0.75) : std::pair(0.25, 0.9375);
      expected[i] = double{kAlpha} * (damping * pull[i] - estimate[i] - expected[i]) - share * gradient[i];
    }
    result.add(download(stream, residual), expected);
  }
  return result.relative();
}

double edge_weights(Stream& stream) {
  const Mirrored image(stream, Random().complexes(kModelPixels));
  const Buffer<InversionState> state(stream, 1);
  const Buffer<float> weights = poisoned<float>(stream, kModelPixels);
  reduce(stream, kModelPixels, MeasureTypicalSlope{kSize, image.device(), state.data()});
  map(stream, kModelPixels, WeighEdges{kSize, image.device(), state.data(), 3, 0.5F, weights.data()});
  const auto slope = [&](int i) {
    return std::norm(image[(i + 1) % kModelPixels] - image[i]) +
           std::norm(image[(i + kSize) % kModelPixels] - image[i]);
  };
  double energy = 0;
  double logarithms = 0;
  for (int i = 0; i < kModelPixels; ++i) {
    energy += std::norm(image[i]);
    logarithms += std::norm(image[i]) * std::log(slope(i));
  }
  Exacts expected(kModelPixels);
  for (int i = 0; i < kModelPixels; ++i)
    expected[i] = 3 / std::sqrt(1 + slope(i) / (0.25 * std::exp(logarithms / energy)));
  return deviation(download(stream, weights), expected);
}

double scale_and_scene_watch(Stream& stream) {
  Random random;
  const RandomParts gradient(stream, random);
  const Mirrored sensitivities(stream, random.complexes(kModelCoils * kModelPixels));
  const Mirrored data(stream, random.complexes(kModelCoils * kModelPixels));
  const Buffer<InversionState> state(stream, 1);
  reduce(stream, kModelPixels, ChooseDataScale{kModel, {kSize, kSize}, data.device(), state.data()});
  const WatchScene watch{kModel,        kModelPixels, gradient.sums(), sensitivities.device(),
                         data.device(), 1000,         state.data()};
  reduce(stream, watch.count(), watch);

  double energy = 0;
  double energy_of_rows = 0;
  double unexplained = 0;
  double combined = 0;
  for (int i = 0; i < kModelPixels; ++i) {
    energy += std::norm(data[i]) + std::norm(data[kModelPixels + i]);
    if (i / kSize % WatchScene::kRowStep != 0) continue;
    energy_of_rows += std::norm(data[i]) + std::norm(data[kModelPixels + i]);
    unexplained += std::norm(gradient[i]);
    combined += std::norm(std::conj(sensitivities[i]) * data[i] +
                          std::conj(sensitivities[kModelPixels + i]) * data[kModelPixels + i]);
  }
  const double scale = kDataLevel / std::sqrt(energy / kModelPixels);
  const InversionState actual = download(stream, state).front();
  // The usual misfit has gone half the way from 0 to this frame's, and the energy a fifth from 1.
  const double usual_energy = 0.8 + 0.2 * WatchScene::kRowStep * energy_of_rows / energy;
  const double misfit = std::sqrt(unexplained / combined) / scale;
  return worse(
      worse(std::abs(actual.data_scale / scale - 1), std::abs(actual.usual_energy / usual_energy - 1)),
      std::abs(2 * actual.usual_misfit / misfit - 1));
}

/// Inside the support, the sensitivities times the reference's object are its images again.
double reference_sensitivities(Stream& stream) {
  constexpr Extent kSupport{kSize, kSize - 4};
  const Mirrored images(stream, Random().complexes(kModelCoils * kModelPixels));
  const Buffer<InversionState> state(stream, std::vector{InversionState{}});
  const Buffer<float> magnitudes = poisoned<float>(stream, kModelPixels);
  const Buffer<Complex> sensitivities = poisoned<Complex>(stream, kModelCoils * kModelPixels);
  const Buffer<Complex> object = poisoned<Complex>(stream, kModelPixels);
  reduce(stream, kModelPixels, ChooseDataScale{kModel, {kSize, kSize}, images.device(), state.data()});
  reduce(stream, kModelPixels, MeasureReference{kModel, images.device(), magnitudes.data(), state.data()});
  map(stream, kModelPixels,
      DivideReference{kModel, kSupport, images.device(), magnitudes.data(), state.data(),
                      sensitivities.data()});
  map(stream, kModelPixels, TakeReferenceObject{magnitudes.data(), state.data(), object.data()});

  const auto magnitude = [&](int i) {
    return std::hypot(std::abs(images[i]), std::abs(images[kModelPixels + i]));
  };
  double mean = 0;
  for (int i = 0; i < kModelPixels; ++i) mean += magnitude(i) / kModelPixels;
  Exacts divisors(kModelPixels);
  for (int i = 0; i < kModelPixels; ++i) divisors[i] = (magnitude(i) + 0.1 * mean) / std::sqrt(kDataLevel);
  Exacts expected(kModelCoils * kModelPixels);
  for (int i = 0; i < std::ssize(expected); ++i) {
    const int row = i % kModelPixels / kSize;
    if (row >= 2 && row < kSize - 2) expected[i] = images[i] / divisors[i % kModelPixels];
  }
  const double scale = download(stream, state).front().data_scale;
  for (Exact& divisor : divisors) divisor *= scale;
  return worse(deviation(download(stream, sensitivities), expected),
               deviation(download(stream, object), divisors));
}

}  // namespace

void add_solver_cases(SelftestCases& cases) {
  cases.push_back(
      {"conjugate gradients", 1e-5, [](Stream& stream) { return conjugate_gradients(stream, 18, 1); }});
  cases.push_back({"conjugate gradients past convergence", 1e-5,
                   [](Stream& stream) { return conjugate_gradients(stream, 150, 1); }});
  cases.push_back(
      {"conjugate gradients on zeros", 0, [](Stream& stream) { return conjugate_gradients(stream, 3, 0); }});
  cases.push_back({"Newton residual", 1e-6, newton_residual});
  cases.push_back({"sensitivities of a reference", 1e-5, reference_sensitivities});
  cases.push_back({"edge weights", 1e-6, edge_weights});
  cases.push_back({"data scale and scene watch", 1e-5, scale_and_scene_watch});
}

}  // namespace tactus::tools
