// Temperature by the proton resonance shift, against the movie that the coil images were made from.
#include "recon/mri/thermometry/thermometer.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

/// One place is heated through a wrap and cools again, while the drift leaps. The first columns are air.
class HeatedMovie {
 public:
  static constexpr int kFrames = 14;
  static constexpr int kBaselineFrames = 4;
  static constexpr int kHotX = 27;
  static constexpr int kHotY = 9;
  static constexpr double kBodyCelsius = 30;
  static constexpr double kTurnsPerKelvin = -1.25 * 0.03;

  HeatedMovie(Stream& stream, Extent matrix, int coils, float noise)
      : stream_(stream),
        matrix_(matrix),
        thermometer_(stream, matrix, coils, {0.03F, -1.25F, kBaselineFrames, kBodyCelsius, 0.05F}) {
    Random random;
    const Buffer<thermometry::FrameTime> time(stream, 1);
    for (int frame = 0; frame < kFrames; ++frame) {
      // A solver may move any phase from the coils to the image.
      const std::vector<float> moved_turns = random.reals(matrix.area());
      const Mirrored image(stream,
                           tabulate(matrix.area(), [&](int i) { return single(wave(moved_turns[i])); }));
      const Mirrored maps(stream, tabulate(coils * matrix.area(), [&](int index) {
                            const int i = index % matrix.area();
                            const Exact coil = wave(index * 0.013) / std::sqrt(coils);
                            const Exact error{noise * random.real(), noise * random.real()};
                            return single((signal(frame, i) * coil + error) * wave(-moved_turns[i]));
                          }));
      thermometry::set_frame_time(stream, {static_cast<float>(seconds(frame)), 1, 1}, time.data());
      thermometer_.run({matrix, coils, image.device(), maps.device()}, time.data());
      stream.synchronize();
    }
  }

  static double seconds(double frame) { return frame * (1 + frame / 4); }
  bool is_air(int i) const { return i % matrix_.width < 3; }
  double kelvin(int frame, int i) const {
    const double peak = std::clamp(std::min(7.0 * (frame - kBaselineFrames), 80.0 - 4 * frame), 0.0, 40.0);
    const int y = i / matrix_.width;
    return peak * std::exp(-(std::pow(i % matrix_.width - kHotX, 2) + std::pow(y - kHotY, 2)) / 14);
  }
  double dose_minutes(int i) const {
    constexpr int kParts = 400;
    return sum_over((kFrames - kBaselineFrames) * kParts, [&](int part) {
      const int frame = kBaselineFrames - 1 + part / kParts;
      const double excess = kBodyCelsius - 43 +
                            std::lerp(kelvin(frame, i), kelvin(frame + 1, i), (part % kParts + 0.5) / kParts);
      return std::pow(excess > 0 ? 0.5 : 0.25, -excess) * (seconds(frame + 1) - seconds(frame)) / 60 / kParts;
    });
  }
  static double drift_turns(int frame) { return 0.31 * frame; }

  const thermometry::Thermometer& thermometer() const { return thermometer_; }
  std::vector<float> pixels(const float* image) const { return download(stream_, image, matrix_.area()); }

 private:
  Exact signal(int frame, int i) const {
    const int x = i % matrix_.width - matrix_.width / 2;
    const int y = i / matrix_.width - matrix_.height / 2;
    const double drift = drift_turns(frame) + frame % 3 * (0.9 * x - 0.4 * y) / matrix_.width;
    return (is_air(i) ? 0 : 1 + 0.4 * std::sin(i)) * wave(drift + kTurnsPerKelvin * kelvin(frame, i));
  }

  Stream& stream_;
  Extent matrix_;
  thermometry::Thermometer thermometer_;
};

double temperature_and_dose(Stream& stream, Extent matrix, int coils) {
  const HeatedMovie movie(stream, matrix, coils, 0);
  const std::vector<float> kelvin = movie.pixels(movie.thermometer().images().kelvin);
  const std::vector<float> dose = movie.pixels(movie.thermometer().images().dose_minutes);
  double worst = 0;
  for (int i = 0; i < matrix.area(); ++i) {
    if (movie.is_air(i)) {
      worst = worse(worst, std::isnan(kelvin[i]) && std::isnan(dose[i]) ? 0 : 1);
    } else {
      worst = worse(worst, std::abs(kelvin[i] - movie.kelvin(HeatedMovie::kFrames - 1, i)));
      if (i % 7 == 0) worst = worse(worst, std::abs(dose[i] / movie.dose_minutes(i) - 1));
    }
  }
  return worst;
}

double hottest_place(Stream& stream, Extent matrix) {
  const HeatedMovie movie(stream, matrix, 2, 0);
  const thermometry::HottestPlace row = download(stream, movie.thermometer().hottest_place(), 1).front();
  const int hot = HeatedMovie::kHotY * matrix.width + HeatedMovie::kHotX;
  const double kelvin = movie.kelvin(HeatedMovie::kFrames - 1, hot);
  const std::vector found{row.change_kelvin, row.coldest_change_kelvin,
                          row.celsius,       std::log2(row.dose_minutes),
                          row.drift_hz,      row.x_px,
                          row.y_px};
  return deviation(found, std::vector<double>{kelvin, 0, kelvin + HeatedMovie::kBodyCelsius,
                                              std::log2(movie.dose_minutes(hot)),
                                              HeatedMovie::drift_turns(HeatedMovie::kFrames - 1) / 0.03,
                                              HeatedMovie::kHotX, HeatedMovie::kHotY});
}

/// The errors over their stated uncertainties have a root mean square of 1.
double temperature_uncertainty(Stream& stream, Extent matrix) {
  const HeatedMovie movie(stream, matrix, 6, 0.05F);
  const std::vector<float> kelvin = movie.pixels(movie.thermometer().images().kelvin);
  const std::vector<float> stated = movie.pixels(movie.thermometer().images().uncertainty_kelvin);
  const double squares = sum_over(matrix.area(), [&](int i) {
    return movie.is_air(i) ? 0
                           : std::pow((kelvin[i] - movie.kelvin(HeatedMovie::kFrames - 1, i)) / stated[i], 2);
  });
  return std::abs(std::sqrt(squares / (matrix.area() - 3 * matrix.height)) - 1);
}

/// After the baseline, all but the first columns warm alike. Their heating is then taken for drift, so the
/// uncertainty has to be as large as it. With a heated region, the temperature has to be right.
double wide_heating(Stream& stream, bool has_region) {
  constexpr Extent kHeatedImage{48, 40};
  constexpr double kKelvin = 4;
  constexpr double kTurnsPerKelvin = -1.25 * 0.03;
  const thermometry::HeatedRegion region{.x = 1000, .y = 20, .radius = has_region ? 992.0F : -1};
  thermometry::Thermometer thermometer(stream, kHeatedImage, 1, {0.03F, -1.25F, 4, 37, 0.05F, region});
  const Buffer<thermometry::FrameTime> time(stream, 1);
  Random random;
  for (int frame = 0; frame < 6; ++frame) {
    const Mirrored image(
        stream, tabulate(kHeatedImage.area(), [&](int i) {
          const bool is_unheated = i % kHeatedImage.width < (has_region ? 8 : 4);
          const double kelvin = frame < 4 || is_unheated ? 0 : kKelvin * (frame - 3) / 2;
          return single(wave(0.05 * frame + kTurnsPerKelvin * kelvin + 1e-4 * random.real()));
        }));
    thermometry::set_frame_time(stream, {static_cast<float>(frame), 1, 1}, time.data());
    thermometer.run({kHeatedImage, 1, image.device(), nullptr}, time.data());
    stream.synchronize();
  }
  const int middle = kHeatedImage.area() / 2 + kHeatedImage.width / 2;
  const float kelvin = download(stream, thermometer.images().kelvin + middle, 1).front();
  const float stated = download(stream, thermometer.images().uncertainty_kelvin + middle, 1).front();
  return std::abs((has_region ? kelvin : kelvin + stated) / kKelvin - 1);
}

}  // namespace

SelftestCases thermometry_cases() {
  return {{"temperature and dose of 1 coil", 5e-3, temperature_and_dose, {45, 38}, 1},
          {"temperature and dose of 13 coils", 5e-3, temperature_and_dose, {130, 50}, 13},
          {"hottest place", 1e-4, hottest_place, {45, 38}},
          {"temperature uncertainty", 0.1, temperature_uncertainty, {64, 60}},
          {"heating that may be drift", 0.03, wide_heating, false},
          {"heating in a given region", 0.03, wide_heating, true}};
}

}  // namespace tactus::tools
