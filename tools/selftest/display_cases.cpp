// The histogram, windows and greys, and subtraction.
#include "kernels/image/histogram.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/exact_image.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

/// How many votes are in the wrong bin, of more than a 16-bit counter holds, and then of a second image.
double histogram_counts(Stream& stream) {
  using Levels = FollowLevels::Levels;
  constexpr Extent kLarge{397, 401};
  const SampleGrid every_pixel = SampleGrid::over(kLarge, kLarge.height);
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
    std::vector<float> pixels;
    std::vector<int> expected(Levels::kEndBin);
    while (std::ssize(pixels) < kLarge.area()) {
      const int bin = random.below(used_bins);
      ++expected[bin];
      pixels.push_back(std::exp2(-16 + (bin + 0.5) / 24));
    }
    const Buffer<float> image(stream, pixels);
    histogram(stream, kLarge.area(),
              FollowLevels{{SampleGrid::over(kLarge, 1), open_cell.data()},
                           every_pixel,
                           {image.data(), kLarge.width},
                           frame.data(),
                           last_levels.data(),
                           0.1F,
                           1,
                           true,
                           window.data(),
                           {}},
              result.data());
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
  const ExactImage expected = ExactImage::of(kDisplay, [&](int x, int y) {
    const double grey = std::pow(std::clamp((image(x, y) - 0.2) / 0.6, 0.0, 1.0), 1 / 0.8);
    return 1 - (grey < 0.5 ? 0.1 + 1.4 * grey : 0.6 + 0.4 * grey);
  });
  const Assignments settings{{"window", "0.2,0.8"},
                             {"response", "linear"},
                             {"gamma", "0.8"},
                             {"lut", "0.1,0.8,1"},
                             {"invert", "true"}};
  return expected.deviation_of(unfiltered(stream, "fluoro", settings).add(image.floats()));
}

double attenuation(Stream& stream) {
  const ExactImage image(kDisplay, Random().reals(kDisplay.area(), -0.01, 2));
  const ExactImage expected =
      ExactImage::of(kDisplay, [&](int x, int y) { return -std::log(std::max(image(x, y), 1e-6)); });
  return expected.deviation_of(
      XrayRun(stream, kDisplay, "xray-correct", {{"output", "attenuation"}}).add(image.floats()));
}

/// In octaves, of a round field with waves from 0.1 to 0.4. Black lies a tenth of their range lower.
double automatic_window(Stream& stream) {
  const ExactImage image = ExactImage::of(kDisplay, [](int x, int y) {
    return std::hypot(x - 100, y - 90) < 70 ? 0.2 * std::exp2(std::sin(0.2 * x + 0.13 * y))
                                            : 0.003 + 1e-6 * x;
  });
  XrayRun run = unfiltered(stream, "fluoro", {});
  run.add(image.floats());
  const auto window = run.finding<std::vector<double>>("window");
  return worse(std::abs(std::log2(window[0] / 0.1) + 0.2), std::abs(std::log2(window[1] / 0.4)));
}

/// The same within a turned collimator that leaks a quarter of the darkest wave, and with noise all over.
double window_within_grey(Stream& stream) {
  const std::vector<float> noise = Random().reals(kDisplay.area(), 0.99, 1.01);
  const ExactImage image = ExactImage::of(kDisplay, [&](int x, int y) {
    const bool is_open = std::abs(x - 100 + 0.4 * (y - 90)) < 70 && std::abs(y - 90 - 0.4 * (x - 100)) < 60;
    return (is_open ? 0.2 * std::exp2(std::sin(0.2 * x + 0.13 * y)) : 0.025) * noise[y * kDisplay.width + x];
  });
  XrayRun run = unfiltered(stream, "fluoro", {});
  run.add(image.floats());
  const auto window = run.finding<std::vector<double>>("window");
  return worse(std::abs(std::log2(window[0] / 0.1) + 0.2), std::abs(std::log2(window[1] / 0.4)));
}

/// Of a ramp, whatever its shape, the equalized grey is the share of the field to the left.
double equalization(Stream& stream) {
  const auto share = [](int x, int) { return (x + 0.5) / kDisplay.width; };
  const ExactImage image = ExactImage::of(
      kDisplay, [&](int x, int y) { return 0.1 + 0.5 * share(x, y) + 2 * std::pow(share(x, y), 4); });
  const Assignments settings{{"equalization", "1"}, {"collimated_below", "0"}};
  const auto of_field = [&](int x, int y) { return std::clamp((64 * share(x, y) - 1) / 62, 0.0, 1.0); };
  return ExactImage::of(kDisplay, of_field)
      .deviation_of(unfiltered(stream, "fluoro", settings).add(image.floats()));
}

double anatomy(double x, double y) {
  return 0.3 *
         std::exp(0.3 * std::sin(0.11 * x + 2 * std::sin(0.05 * y)) + 0.25 * std::cos(0.13 * y - 0.03 * x));
}

double vessel(int x, int y) { return std::abs(x - 60 - y / 3) < 5 ? 0.7 : 1; }

/// The greatest error in greys away from the border, where the mask has nothing to show.
double subtraction(Stream& stream, const std::string& mask_shift) {
  XrayRun run =
      unfiltered(stream, "dsa", {{"mask_frames", "2"}, {"mask_start", "1"}, {"mask_shift", mask_shift}});
  for (const double dose : {3.0, 0.9, 1.1}) {
    run.add(ExactImage::of(kDisplay, [&](int x, int y) { return dose * anatomy(x, y); }).floats());
  }
  const std::vector<float> image = run.add(ExactImage::of(kDisplay, [](int x, int y) {
                                             return 1.4 * anatomy(x - 6.3, y + 2.6) * vessel(x, y);
                                           }).floats());
  double error = 0;
  for (int y = 10; y < kDisplay.height - 10; ++y) {
    for (int x = 10; x < kDisplay.width - 10; ++x) {
      error = worse(error, std::abs(image[y * kDisplay.width + x] -
                                    std::log(vessel(x, y) / 0.55) / std::log(1.25 / 0.55)));
    }
  }
  return error;
}

/// Each of two masks that the input names takes its own anatomy out, in the greys of `subtraction`.
double named_masks(Stream& stream) {
  XrayRun run = unfiltered(stream, "dsa", {{"mask_shift", "off"}});
  double error = 0;
  for (const int place : {0, 40}) {
    const auto frame = [&](double dose, bool has_agent) {
      return ExactImage::of(
                 kDisplay,
                 [&](int x, int y) { return dose * anatomy(x + place, y) * (has_agent ? vessel(x, y) : 1); })
          .floats();
    };
    for (const double dose : {0.9, 1.1}) run.add(frame(dose, false), io::Exposure::kMask);
    const ExactImage expected = ExactImage::of(
        kDisplay, [](int x, int y) { return std::log(vessel(x, y) / 0.55) / std::log(1.25 / 0.55); });
    error = worse(error, expected.deviation_of(run.add(frame(1, true))));
  }
  return error;
}

/// How many frames are misjudged, as the dose falls to a fiftieth and the pedal is released twice.
double void_frames(Stream& stream) {
  XrayRun run = unfiltered(stream, "fluoro", {});
  Random random;
  const auto add = [&](double photons, double afterglow) {
    const std::vector<float> noise = random.reals(kDisplay.area(), -std::sqrt(3), std::sqrt(3));
    const int held = run.finding<int>("held_frames");
    run.add(ExactImage::of(kDisplay, [&](int x, int y) {
              const double mean = photons * anatomy(x, y);
              return 5 + mean + afterglow * anatomy(x, y) +
                     std::sqrt(mean + 1) * noise[y * kDisplay.width + x];
            }).floats());
    return (run.finding<int>("held_frames") > held) == (photons == 0) ? 0 : 1;
  };
  run.add(ExactImage::of(kDisplay, [](int, int) { return 0; }).floats());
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
  const auto add = [&](const std::function<double(int, int)>& shadow) {
    return run.add(
        ExactImage::of(kDisplay, [&](int x, int y) { return anatomy(x, y) * shadow(x, y); }).floats());
  };
  const auto nothing = [](int, int) { return 1; };
  add(nothing);
  add(nothing);
  add([](int x, int y) { return y < 100 ? vessel(x, y) : 1; });
  add([](int x, int y) { return y > 90 ? vessel(x, y) : 1; });
  add(nothing);
  add([](int, int y) { return y > 50 && y < 55 ? 0.5 : 1; });
  const std::vector<float> image = add(nothing);
  Deviation result;
  for (int pixel = 0; pixel < kDisplay.area(); ++pixel) {
    const int x = pixel % kDisplay.width;
    const int y = pixel / kDisplay.width;
    const bool is_edge = vessel(x - 2, y) != vessel(x + 2, y);  // which the map softens
    if (!is_edge) result.add(image[pixel], anatomy(x, y) / vessel(x, y));
  }
  return result.relative();
}

}  // namespace

void add_display_cases(SelftestCases& cases) {
  cases.push_back({"histogram", 0, histogram_counts});
  cases.push_back({"window, gamma and look-up table", 1e-4, greys});
  cases.push_back({"attenuation", 1e-5, attenuation});
  cases.push_back({"automatic window within a collimator", 0.05, automatic_window});
  cases.push_back({"automatic window within a grey surround", 0.05, window_within_grey});
  cases.push_back({"void frames", 0, void_frames});
  cases.push_back({"equalization", 0.01, equalization});
  cases.push_back({"subtraction with a given shift", 5e-3,
                   [](Stream& stream) { return subtraction(stream, "6.3,-2.6"); }});
  cases.push_back({"subtraction with an automatic shift", 5e-3,
                   [](Stream& stream) { return subtraction(stream, "auto"); }});
  cases.push_back({"subtraction of named masks", 5e-3, named_masks});
  cases.push_back({"roadmap", 1e-3, roadmap});
}

}  // namespace tactus::tools
