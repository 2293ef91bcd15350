// Cases for the flow, the predictions and the weights of a movie's prior.
#include <algorithm>

#include "kernels/map.hpp"
#include "kernels/mri/noise_kernels.hpp"
#include "kernels/mri/prior_kernels.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

constexpr int kMovieSide = 46;  // The last cell of the flow is cut off.
constexpr int kMoviePixels = kMovieSide * kMovieSide;
constexpr int kMovieFrames = 2;
constexpr int kWindowPixels = kMovieFrames * kMoviePixels;
constexpr int kCellsAcross = 12;
constexpr int kMovieCells = kCellsAcross * kCellsAcross;
constexpr float kMovieNoise = 0.8F;

using Scene = std::function<Exact(int frame, double x, double y)>;

InversionState state_after(int known_frames) {
  InversionState state{};
  state.known_frames = known_frames;
  state.noise = kMovieNoise;
  return state;
}

/// A window whose arrays are random, but for the images and the flow. The frame before it is frame −1.
struct RandomWindow {
  RandomWindow(Stream& stream, const std::vector<Complex>& all_images, const std::vector<Shift>& shifts,
               int known_frames = 9)
      : images(stream, all_images),
        predictions(stream, random.complexes(kWindowPixels)),
        surprise(stream, random.reals(kWindowPixels, 0, 1)),
        usual(stream, random.reals(kMoviePixels, 0, 1)),
        energy(stream, random.reals(kMoviePixels, 0.5F, 1)),
        history(stream, random.complexes(FrameHistory::kSlots * kMoviePixels)),
        flow(stream, shifts),
        state(stream, std::vector{state_after(known_frames)}),
        complexes(stream, 2 * kWindowPixels),
        reals(stream, 4 * kWindowPixels) {}

  FrameWindow window() const {
    return {kMovieSide,           kMovieFrames,      images.device() + kMoviePixels,
            predictions.device(), surprise.device(), flow.data(),
            usual.device(),       energy.device(),   state.data()};
  }
  ImagePrior prior() const {
    const auto real = [this](int array) { return reals.data() + array * kWindowPixels; };
    return {complexes.data(), real(0), real(1), real(2), complexes.data() + kWindowPixels, real(3)};
  }
  Exact image(int i) const { return images[kMoviePixels + i]; }

  Random random;
  Mirrored<Complex> images;
  Mirrored<Complex> predictions;
  Mirrored<float> surprise;
  Mirrored<float> usual;
  Mirrored<float> energy;
  Mirrored<Complex> history;
  Buffer<Shift> flow;
  Buffer<InversionState> state;
  Buffer<Complex> complexes;
  Buffer<float> reals;
};

std::vector<Complex> frames_of(const Scene& scene) {
  return tabulate(kMoviePixels + kWindowPixels, [&](int i) {
    const int row = i / kMovieSide;
    return single(scene(row / kMovieSide - 1, i % kMovieSide, row % kMovieSide));
  });
}

std::vector<Complex> random_frames() {
  std::vector<Complex> frames = Random().complexes(kMoviePixels + kWindowPixels);
  std::ranges::reverse(frames);  // The window's other arrays have the same seed.
  return frames;
}

std::vector<Shift> no_flow() { return std::vector<Shift>(kMovieFrames * kMovieCells); }

/// Compares the pixels of the window that lie at least `margin` inside their frame.
template <class T>
double deviation_inside(const std::vector<T>& actual, int margin,
                        const std::function<Exact(int i, int x, int y)>& expected) {
  Deviation result;
  for (int i = 0; i < kWindowPixels; ++i) {
    const int x = i % kMovieSide;
    const int y = i / kMovieSide % kMovieSide;
    if (std::min(x, y) >= margin && std::max(x, y) < kMovieSide - margin)
      result.add(exact(actual[i]), expected(i, x, y));
  }
  return result.relative();
}

/// The interpolation is exact for a polynomial of the fifth degree, and that of the flow for a linear one.
double prediction_along_a_flow(Stream& stream) {
  const Scene scene = [](int frame, double x, double y) {
    return Exact(std::pow(x / 23 - 1, 5) + frame, std::pow(y / 23 - 1, 4) * x / 23);
  };
  const auto shift_at = [](int frame, double x, double y) {
    return Exact(0.06 * y - 1.3, 0.9 * frame - 0.04 * x);
  };
  const RandomWindow movie(
      stream, frames_of(scene), tabulate(kMovieFrames * kMovieCells, [&](int cell) {
        const int row = cell / kCellsAcross;
        const Complex shift =
            single(shift_at(row / kCellsAcross, cell % kCellsAcross * 4 + 1.5, row % kCellsAcross * 4 + 1.5));
        return Shift{shift.re, shift.im};
      }));
  map(stream, movie.window().stacked(), PredictFrames{movie.window(), false});
  const auto expected = [&](int i, int x, int y) {
    const Exact source = Exact(x, y) - shift_at(i / kMoviePixels, x, y);
    return scene(i / kMoviePixels - 1, source.real(), source.imag());
  };
  const auto surprise = [&](int i, int x, int y) {
    return 0.7 * std::norm(movie.image(i) - expected(i, x, y)) + 0.3 * movie.usual[i % kMoviePixels];
  };
  return worse(deviation_inside(download(stream, movie.predictions.buffer), 5, expected),
               deviation_inside(download(stream, movie.surprise.buffer), 5, surprise));
}

/// Three refinements find the shifts of a pattern of waves.
double flow_of_waves(Stream& stream) {
  const Exacts places{{0, 0}, {0.6, -0.35}, {-0.6, 0.45}};
  const Scene scene = [&](int frame, double x, double y) {
    const Exact at = Exact(x, y) - places[frame + 1];
    return 100.0 *
           (wave(0.07 * at.real()) + wave(0.05 * at.imag()) + wave(0.04 * at.real() - 0.09 * at.imag()));
  };
  const RandomWindow movie(stream, frames_of(scene), no_flow());
  const FrameWindow window = movie.window();
  const Buffer<FlowMoments> moments = poisoned<FlowMoments>(stream, kMovieFrames * kMovieCells);
  for (int round = 0; round < 3; ++round) {
    map(stream, window.stacked(), PredictFrames{window, false});
    map(stream, window.stacked_cells(), SumFlowMoments{window, moments.data()});
    map(stream, window.stacked_cells(), SolveFlow{window, moments.data()});
  }
  const std::vector<Shift> flow = download(stream, movie.flow);
  Deviation result;
  for (int frame = 0; frame < kMovieFrames; ++frame) {
    for (const int cell : {4 * kCellsAcross + 5, 6 * kCellsAcross + 4, 6 * kCellsAcross + 6}) {
      const Shift shift = flow[frame * kMovieCells + cell];
      result.add({shift.x, shift.y}, places[frame + 1] - places[frame]);
    }
  }
  return result.relative();
}

double recalled_places(Stream& stream) {
  constexpr float kStrength = 0.4F;
  const RandomWindow movie(stream, random_frames(), no_flow());
  const RecallLikePlaces recall{movie.window(), {movie.history.device()}, kStrength, movie.prior()};
  map(stream, recall.extent(), recall);
  const auto weighted_sum = [&](int i, const auto& term) {
    const int pixel = i % kMoviePixels;
    const double energy = movie.energy[pixel].real();
    const auto earlier = [&](int slot, int offset) {
      return movie.history[slot * kMoviePixels + pixel + offset];
    };
    const auto likeness = [&](int slot) {
      double distance = 0;
      for (const int offset : {0, -1, 1, -kMovieSide, kMovieSide})
        distance += (offset == 0 ? 0.66 : 0.085) * std::norm(earlier(slot, offset) - movie.image(i + offset));
      return std::pow(
          std::max(1 - distance * energy / std::pow(RecallLikePlaces::kHeight * kMovieNoise, 2), 0.0), 4);
    };
    const Exact sum =
        sum_over(FrameHistory::kSlots, [&](int slot) { return likeness(slot) * term(earlier(slot, 0)); });
    return sum * (kStrength * energy / (1 + sum_over(FrameHistory::kSlots, likeness)));
  };
  const auto weight = [&](int i, int, int) { return weighted_sum(i, [](Exact) { return Exact(1); }); };
  const auto pull = [&](int i, int, int) {
    return weighted_sum(i, [&](Exact earlier) { return earlier - movie.image(i); });
  };
  return worse(deviation_inside(download(stream, movie.prior().recalled_weight, kWindowPixels), 1, weight),
               deviation_inside(download(stream, movie.prior().recalled_pull, kWindowPixels), 1, pull));
}

double prior_weights(Stream& stream) {
  const RandomWindow movie(stream, random_frames(),
                           std::vector(kMovieFrames * kMovieCells, Shift{0.25F, -1}));
  const ImagePrior prior = movie.prior();
  stream.copy(prior.recalled_weight, movie.surprise.device(), movie.surprise.buffer.bytes());
  stream.copy(prior.recalled_pull, movie.history.device(), kWindowPixels * sizeof(Complex));
  constexpr PriorWeights kWeights{
      .in_time = 0.3F, .least_in_time = 0.1F, .in_space = 0.2F, .edge_height = 0.6F, .towards_zero = 0.05F};
  map(stream, movie.window().stacked(), WeighPrior{movie.window(), kWeights, true, prior});

  const auto energy = [&](int i) { return movie.energy[i % kMoviePixels].real(); };
  const auto in_noise = [&](int i, double square) {
    return square * energy(i) / (kMovieNoise * kMovieNoise);
  };
  const auto in_time = [&](int i) {
    const double surprise = sum_over(Extent{3, 3}, [&](int x, int y) {
      return movie.surprise[i + (y - 1) * kMovieSide + x - 1].real() * (x == 1 ? 0.5 : 0.25) *
             (y == 1 ? 0.5 : 0.25);
    });
    return energy(i) *
           (0.1 + 0.3 * std::pow(in_noise(i, surprise) + std::pow(WeighPrior::kTimeHeight, 2), -0.75));
  };
  const auto error = [&](int i) { return movie.image(i) - movie.predictions[i]; };
  const auto of_next = [&](int i) {
    return i < kMoviePixels ? WeighPrior::kNextFrameFactor * in_time(i + kMoviePixels) : 0;
  };
  const auto weight = [&](int i, int, int) {
    return in_time(i) + of_next(i) + 0.05 * energy(i) + movie.surprise[i];
  };
  const auto pull = [&](int i, int, int) {
    const int moved = i % kMoviePixels + kMoviePixels - kMovieSide;
    return of_next(i) * (0.75 * error(moved) + 0.25 * error(moved + 1)) - in_time(i) * error(i) -
           0.05 * energy(i) * movie.image(i) + movie.history[i];
  };
  const auto edge = [&](int i, int, int) {
    double slope = 0;
    for (const int at : {i, i, i - 1, i + 1, i - kMovieSide, i + kMovieSide})
      slope += (std::norm(movie.image(at + 1) - movie.image(at)) +
                std::norm(movie.image(at + kMovieSide) - movie.image(at))) /
               6;
    return 0.2 * std::min({energy(i), energy(i + 1), energy(i + kMovieSide)}) /
           std::sqrt(in_noise(i, slope) + 0.36);
  };
  return worse(worse(deviation_inside(download(stream, prior.weight, kWindowPixels), 2, weight),
                     deviation_inside(download(stream, prior.pull, kWindowPixels), 2, pull)),
               deviation_inside(download(stream, prior.edge, kWindowPixels), 2, edge));
}

double aging_and_forgetting(Stream& stream) {
  constexpr int kKnownFrames = FrameHistory::kSlots + 3;
  const std::vector shifts = tabulate(kMovieFrames * kMovieCells, [](int cell) {
    return Shift{static_cast<float>(cell), 0};
  });
  const RandomWindow movie(stream, random_frames(), shifts, kKnownFrames);
  const auto flow_x = [&] {
    const std::vector<Shift> flow = download(stream, movie.flow);
    return tabulate(kMovieFrames * kMovieCells, [&](int cell) { return flow[cell].x + 1; });
  };
  Deviation result;
  map(stream, kMoviePixels, AgeFrames{movie.window(), {movie.history.device()}});
  result.add(download(stream, movie.images.buffer),
             [&](int i) { return movie.images[i < kWindowPixels ? i + kMoviePixels : i]; });
  result.add(download(stream, movie.history.buffer), [&](int i) {
    return i / kMoviePixels == 3 ? movie.images[i % kMoviePixels] : movie.history[i];
  });
  result.add(download(stream, movie.usual.buffer),
             [&](int i) { return 0.94 * movie.usual[i] + 0.06 * movie.surprise[i]; });
  result.add(download(stream, movie.predictions.buffer),
             [&](int i) { return movie.predictions[kMoviePixels + i % kMoviePixels]; });
  const double flow_error =
      deviation(flow_x(), [](int cell) { return cell % kMovieCells + kMovieCells + 1.0; });

  map(stream, kMoviePixels, ForgetEarlierFrames{movie.window(), {movie.history.device()}});
  const auto newest = [&](int i) { return movie.images[kWindowPixels + i % kMoviePixels]; };
  result.add(download(stream, movie.images.buffer), newest)
      .add(download(stream, movie.predictions.buffer), newest);
  const double history_error =
      deviation(download(stream, movie.history.buffer), [](int) { return FrameHistory::kEmpty; });
  return worse(worse(result.relative(), flow_error),
               worse(history_error, deviation(flow_x(), [](int) { return 1.0; })));
}

/// Full sampling has a point spread function of one tap, and leaves white noise in the misfit.
double noise_of_a_misfit(Stream& stream) {
  constexpr int kSide = 256;
  constexpr int kArea = kSide * kSide;
  constexpr double kDeviation = 0.02;
  constexpr CoilModel kTwoCoils{.size = kSide, .coils = 2, .basis_x = nullptr, .basis_y = nullptr};
  Random random;
  const Mirrored coils(
      stream, tabulate(2 * kArea, [](int i) { return single(wave(i * 0.001) * (1 + 2.0 * i / kArea)); }));
  const auto energy = [&](int i) { return std::norm(coils[i]) + std::norm(coils[kArea + i]); };
  const Mirrored misfit(stream, tabulate(kArea, [&](int i) {
                          const double magnitude =
                              kDeviation * std::sqrt(-std::log(random.real(1e-6F, 1)) * energy(i));
                          return single(magnitude * wave(random.real()));
                        }));
  const Buffer<Complex> image(stream, tabulate(kArea, [&](int i) { return single(-misfit[i] / energy(i)); }));
  const Buffer<Complex> point_spread(
      stream, tabulate(kQuadrants * kArea, [](int i) { return single(i == kArea ? 1 : 0); }));
  const Buffer<float> energies = poisoned<float>(stream, kArea);
  const auto measure = [&](int known_frames) {
    InversionState before{};
    before.known_frames = known_frames;
    const Buffer<InversionState> state(stream, std::vector{before});
    reduce(stream, kArea,
           MeasureNoise{kTwoCoils,
                        {{misfit.device(), 1, kArea}, {}},
                        image.data(),
                        point_spread.data(),
                        coils.device(),
                        energies.data(),
                        state.data()});
    return download(stream, state).front().noise / kDeviation;
  };
  // The image has as much noise again, which only a cold frame counts.
  const double noise_error = worse(std::abs(measure(2) - 1), std::abs(measure(1) / 2 - 1));
  return worse(noise_error, 1e4 * deviation(download(stream, energies), energy));
}

}  // namespace

SelftestCases prior_cases() {
  return {{"prediction along a flow", 1e-6, prediction_along_a_flow},
          {"optical flow", 1e-2, flow_of_waves},
          {"like places of earlier frames", 1e-5, recalled_places},
          {"weights in time and space", 1e-6, prior_weights},
          {"aging and forgetting of frames", 1e-6, aging_and_forgetting},
          {"noise of a misfit", 3e-2, noise_of_a_misfit}};
}

}  // namespace tactus::tools
