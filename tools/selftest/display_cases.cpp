// Cases for the histogram, windows and greys, and subtraction.
#include "kernels/image/histogram.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

/// Counts the votes in wrong bins. The first image has more in one bin than a 16-bit counter holds.
double histogram_counts(Stream& stream) {
  using Levels = FollowLevels::Levels;
  constexpr Extent kLarge{397, 401};
  const Buffer<std::uint64_t> open_cell(stream, std::vector<std::uint64_t>{1});
  FrameState state{};
  state.level = 1;
  const Buffer<FrameState> frame(stream, std::vector{state});
  const Buffer<float> last_levels(stream, kLarge.area());
  const Buffer<DisplayWindow> window(stream, 1);
  const Buffer<Histogram> result(stream, 1);
  Random random;
  double misplaced = 0;
  for (const int used_bins : {1, Levels::kEndBin}) {
    const std::vector<int> bins = tabulate(kLarge.area(), [&](int) { return random.below(used_bins); });
    const auto middle_of_bin = [&](int i) -> float { return std::exp2(-16 + (bins[i] + 0.5) / 24); };
    const Buffer<float> image(stream, tabulate(kLarge.area(), middle_of_bin));
    const FollowLevels votes{.field = {SampleGrid::over(kLarge, 1), open_cell.data()},
                             .grid = SampleGrid::over(kLarge, kLarge.height),
                             .image = {image.data(), kLarge.width},
                             .frame = frame.data(),
                             .last_levels = last_levels.data(),
                             .clipped_share = 0.1F,
                             .least_rate = 1,
                             .is_fixed = true,
                             .window = window.data(),
                             .file = {}};
    histogram(stream, kLarge.area(), votes, result.data());
    std::vector<int> expected(Levels::kEndBin);
    for (const int bin : bins) ++expected[bin];
    const Histogram counted = download(stream, result).front();
    for (int bin = 0; bin < Levels::kEndBin; ++bin)
      misplaced += std::abs(1.0 * counted.below[bin + 1] - counted.below[bin] - expected[bin]);
  }
  return misplaced;
}

constexpr Extent kDisplay{211, 189};

XrayRun unfiltered(Stream& stream, const std::string& protocol, Assignments settings) {
  settings.insert(settings.end(), {{"average_frames", "1"}, {"smoothing_sigmas", "0"}, {"enhancement", "0"}});
  return {stream, kDisplay, protocol, settings};
}

double greys(Stream& stream) {
  const ExactImage image(kDisplay, Random().reals(kDisplay.area(), -0.1, 1));
  const ExactImage expected(kDisplay, [&](int x, int y) {
    const double grey = std::pow(std::clamp((image(x, y) - 0.2) / 0.6, 0.0, 1.0), 1 / 0.8);
    return 1 - (grey < 0.5 ? 0.1 + 1.4 * grey : 0.6 + 0.4 * grey);
  });
  const Assignments settings{{"window", "0.2,0.8"},
                             {"response", "linear"},
                             {"gamma", "0.8"},
                             {"lut", "0.1,0.8,1"},
                             {"invert", "true"}};
  return expected.deviation_of(unfiltered(stream, "fluoro", settings).add(image));
}

double attenuation(Stream& stream) {
  const ExactImage image(kDisplay, Random().reals(kDisplay.area(), -0.01, 2));
  const ExactImage expected(kDisplay, [&](int x, int y) { return -std::log(std::max(image(x, y), 1e-6)); });
  XrayRun run(stream, kDisplay, "xray-correct", {{"output", "attenuation"}});
  return expected.deviation_of(run.add(image));
}

/// The open field holds waves from 0.1 to 0.4.
double waves(int x, int y) { return 0.2 * std::exp2(std::sin(0.2 * x + 0.13 * y)); }

/// The error is in octaves. Black lies a tenth of the waves' range below the darkest one.
double window_error(Stream& stream, const std::function<double(int, int)>& scene) {
  XrayRun run = unfiltered(stream, "fluoro", {});
  run.add(ExactImage(kDisplay, scene));
  const auto window = run.finding<std::vector<double>>("window");
  return worse(std::abs(std::log2(window[0] / 0.1) + 0.2), std::abs(std::log2(window[1] / 0.4)));
}

double round_field(int x, int y) { return std::hypot(x - 100, y - 90) < 70 ? waves(x, y) : 0.003 + 1e-6 * x; }

/// A turned collimator leaks a quarter of the darkest wave, and there is noise all over.
double window_within_grey(Stream& stream) {
  Random random;
  return window_error(stream, [&](int x, int y) {
    const bool is_open = std::abs(x - 100 + 0.4 * (y - 90)) < 70 && std::abs(y - 90 - 0.4 * (x - 100)) < 60;
    return (is_open ? waves(x, y) : 0.025) * random.real(0.99, 1.01);
  });
}

/// Behind a straight edge, the waves go on 5 octaves darker. The error is that of black, in octaves.
double window_of_dark_anatomy(Stream& stream) {
  XrayRun run = unfiltered(stream, "fluoro", {});
  run.add(ExactImage(kDisplay, [](int x, int y) { return waves(x, y) / (y > 120 ? 32 : 1); }));
  return std::abs(std::log2(run.finding<std::vector<double>>("window")[0] / (0.1 / 32)) + 0.7);
}

/// On a ramp of any shape, the equalized grey is the share of the field that lies to the left.
double equalization(Stream& stream) {
  const auto share = [](int x) { return (x + 0.5) / kDisplay.width; };
  const ExactImage ramp(kDisplay,
                        [&](int x, int) { return 0.1 + 0.5 * share(x) + 2 * std::pow(share(x), 4); });
  const ExactImage even(kDisplay, [&](int x, int) { return std::clamp((64 * share(x) - 1) / 62, 0.0, 1.0); });
  XrayRun run = unfiltered(stream, "fluoro", {{"equalization", "1"}, {"collimated_below", "0"}});
  return even.deviation_of(run.add(ramp));
}

double anatomy(double x, double y) {
  return 0.3 *
         std::exp(0.3 * std::sin(0.11 * x + 2 * std::sin(0.05 * y)) + 0.25 * std::cos(0.13 * y - 0.03 * x));
}

double vessel(int x, int y) { return std::abs(x - 60 - y / 3) < 5 ? 0.7 : 1; }
double no_vessel(int /*x*/, int /*y*/) { return 1; }
double subtracted_grey(int x, int y) { return std::log(vessel(x, y) / 0.55) / std::log(1.25 / 0.55); }

/// Shows the anatomy at some dose, behind a shadow that stays in place when the anatomy is shifted.
ExactImage angiogram(double dose, double (*shadow)(int, int), double shift_x = 0, double shift_y = 0) {
  return {kDisplay, [=](int x, int y) { return dose * anatomy(x - shift_x, y - shift_y) * shadow(x, y); }};
}

/// The error is the greatest one in greys. The border is left out, since the mask has nothing to show there.
double subtraction(Stream& stream, const std::string& mask_shift) {
  XrayRun run =
      unfiltered(stream, "dsa", {{"mask_frames", "2"}, {"mask_start", "1"}, {"mask_shift", mask_shift}});
  for (const double dose : {3.0, 0.9, 1.1}) run.add(angiogram(dose, no_vessel));
  return ExactImage(kDisplay, subtracted_grey)
      .greatest_error_of(run.add(angiogram(1.4, vessel, 6.3, -2.6)), 10);
}

/// Each of two masks that the input names takes its own anatomy out.
double named_masks(Stream& stream) {
  XrayRun run = unfiltered(stream, "dsa", {{"mask_shift", "off"}});
  const ExactImage expected(kDisplay, subtracted_grey);
  double error = 0;
  for (const int shift : {0, -40}) {
    for (const double dose : {0.9, 1.1})
      run.add(angiogram(dose, no_vessel, shift).floats(), io::Exposure::kMask);
    error = worse(error, expected.deviation_of(run.add(angiogram(1, vessel, shift))));
  }
  return error;
}

/// Counts the misjudged frames, as the dose falls to a fiftieth and the pedal is released twice.
double void_frames(Stream& stream) {
  XrayRun run = unfiltered(stream, "fluoro", {});
  Random random;
  const auto add = [&](double photons, double afterglow) {
    const int held = run.finding<int>("held_frames");
    run.add(ExactImage(kDisplay, [&](int x, int y) {
      const double mean = photons * anatomy(x, y);
      const double noise = std::sqrt(mean + 1) * random.real(-std::sqrt(3), std::sqrt(3));
      return 5 + mean + afterglow * anatomy(x, y) + noise;
    }));
    return (run.finding<int>("held_frames") > held) == (photons == 0) ? 0 : 1;
  };
  run.add(angiogram(0, no_vessel));
  int misjudged = add(20000, 0);
  for (const double afterglow : {600, 200, 60, 20, 6, 2, 0, 0}) misjudged += add(0, afterglow);
  for (const double photons : {20000, 400, 400, 0, 0, 400}) misjudged += add(photons, 0);
  return misjudged;
}

/// The agent passes the upper half, then the lower; a wire that comes after it stays out of the map.
double roadmap(Stream& stream) {
  XrayRun run = unfiltered(
      stream, "roadmap",
      {{"mask_frames", "1"}, {"vessel_brightness", "1"}, {"window", "0,1"}, {"response", "linear"}});
  const auto upper = +[](int x, int y) { return y < 100 ? vessel(x, y) : 1; };
  const auto lower = +[](int x, int y) { return y > 90 ? vessel(x, y) : 1; };
  const auto wire = +[](int, int y) { return y > 50 && y < 55 ? 0.5 : 1; };
  for (const auto shadow : {no_vessel, no_vessel, upper, lower, no_vessel, wire})
    run.add(angiogram(1, shadow));
  const std::vector<float> image = run.add(angiogram(1, no_vessel));
  Deviation result;
  for (int pixel = 0; pixel < kDisplay.area(); ++pixel) {
    const int x = pixel % kDisplay.width;
    const int y = pixel / kDisplay.width;
    const bool is_edge = vessel(x - 2, y) != vessel(x + 2, y);  // The map softens those.
    if (!is_edge) result.add(image[pixel], anatomy(x, y) / vessel(x, y));
  }
  return result.relative();
}

}  // namespace

SelftestCases display_cases() {
  return {{"histogram", 0, histogram_counts},
          {"window, gamma and look-up table", 1e-4, greys},
          {"attenuation", 1e-5, attenuation},
          {"automatic window within a collimator", 0.05, window_error, round_field},
          {"automatic window within a grey surround", 0.05, window_within_grey},
          {"automatic window with dark anatomy at the border", 0.05, window_of_dark_anatomy},
          {"void frames", 0, void_frames},
          {"equalization", 0.01, equalization},
          {"subtraction with a given shift", 5e-3, subtraction, "6.3,-2.6"},
          {"subtraction with an automatic shift", 5e-3, subtraction, "auto"},
          {"subtraction of named masks", 5e-3, named_masks},
          {"roadmap", 1e-3, roadmap}};
}

}  // namespace tactus::tools
