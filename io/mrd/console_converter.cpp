#include "io/mrd/console_converter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/fail.hpp"
#include "io/formats/picture/window.hpp"
#include "io/image_kinds.hpp"

namespace tactus::io::mrd {
namespace {

constexpr int kHighest = ConsolePixels::kHighest;
constexpr int kSignedZero = 2048;
/// The brightest pixel starts this far up its range, which leaves room for a bolus.
constexpr double kShareOfRange = 1280.0 / (kHighest + 1);
/// Weaker images count as blank, since their steps would be no normal floats.
constexpr float kLeastPeak = 1e-30F;

/// Returns the least and the greatest of the finite values and 0.
std::pair<float, float> finite_range(std::span<const float> values) {
  float lowest = 0;
  float highest = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
  for (std::size_t index = 0; index < values.size(); ++index) {  // NOLINT(modernize-loop-convert): for OpenMP
    const float finite = std::isfinite(values[index]) ? values[index] : 0;
    lowest = finite < lowest ? finite : lowest;
    highest = finite > highest ? finite : highest;
  }
  return {lowest, highest};
}

/// Some thousand pixels tell it well enough, and are cheap enough for every image.
float white_of(std::span<const float> values) {
  std::vector<float> some;
  for (std::size_t index = 0; index < values.size(); index += values.size() / 4096 | 1)
    some.push_back(std::abs(values[index]));
  return choose_window(ImageKind::kMagnitude, some).white;
}

void store_steps(std::span<const float> values, double step, int zero, std::vector<std::int16_t>& stored) {
  const auto steps_in_one = static_cast<float>(1 / step);
  stored.resize(values.size());
  std::ranges::transform(values, stored.begin(), [&](float value) {
    const float steps = std::isnan(value) ? 0 : value * steps_in_one;
    return static_cast<std::int16_t>(std::clamp<float>(steps + (zero + 0.5F), 0, kHighest));
  });
}

/// Whether a window of whole numbers is fine enough for a peak in that unit, and its values easy to read.
bool suits(double unit, double peak) { return peak >= 20 * unit && peak <= 1e6 * unit; }

double decimal_unit(double peak) {
  return suits(1, peak) ? 1 : std::pow(10, std::floor(std::log10(peak)) - 2);
}

/// A quantity has a fixed step, which leaves room for four times its full scale.
void store_quantity(const ImageView& image, const Quantity& quantity, ConsolePixels& pixels) {
  constexpr float kStepsInFullScale = 500;
  const Window window = choose_window(image.kind, {}, image.full_scale);
  const PaddedSteps steps{window.white / kStepsInFullScale, quantity.is_signed ? kSignedZero : 1, kHighest};
  pixels.stored.resize(image.pixels.size());
  std::ranges::transform(image.pixels, pixels.stored.begin(), steps);
  pixels.slope = steps.step;
  pixels.intercept = steps.intercept();
  pixels.unit = 1;
  pixels.window_center = std::lround(window.center());
  pixels.window_width = std::lround(std::ceil(window.width()));
  pixels.has_padding = true;
}

}  // namespace

ConsoleConverter::Movie::Movie() : white({.early = 2, .dimmer = 3, .brighter = 4}) {}

ConsoleConverter::Scale::Scale() : peak({.early = 3, .dimmer = 8, .brighter = 16}) {}

ConsoleConverter::Series& ConsoleConverter::series_of(const std::string& output, std::uint16_t set) {
  return series_.try_emplace({output, set}, Series{static_cast<std::uint16_t>(series_.size())}).first->second;
}

ImageView ConsoleConverter::convert(ImageView image, const std::string& output) {
  Series& series = series_of(output, image.label.series.set);
  if (!output.empty() && image.height == 1) return image;
  pixels_ = {.stored = std::move(pixels_.stored),
             .series = series.index,
             .index = ++series.images,
             .output = output};
  switch (image.kind) {
    case ImageKind::kComplex:
      fail<UsageError>("pixels=int16 cannot hold {}; ask for a magnitude or a phase, or set pixels=native",
                       output.empty() ? "complex images" : "the complex output " + output);
    case ImageKind::kDisplay:
      pixels_.stored.resize(image.greys.size());
      std::ranges::transform(image.greys, pixels_.stored.begin(),
                             [](unsigned grey) { return (grey * kHighest + UINT16_MAX / 2) / UINT16_MAX; });
      break;
    case ImageKind::kPhase:
      // Siemens' own phase images run from −4096 to 4096, in steps of 2.
      store_steps(image.pixels, std::numbers::pi / kSignedZero, kSignedZero, pixels_.stored);
      pixels_.slope = 2;
      pixels_.intercept = -2 * kSignedZero;
      pixels_.unit = std::numbers::pi / (2 * kSignedZero);
      pixels_.window_center = 0;
      pixels_.window_width = 4 * kSignedZero;
      break;
    default:
      if (const Quantity* quantity = quantity_of(image.kind)) {
        store_quantity(image, *quantity, pixels_);
      } else {
        convert_values(image, scales_[output]);
      }
  }
  image.console = &pixels_;
  return image;
}

void ConsoleConverter::convert_values(const ImageView& image, Scale& scale) {
  const auto [lowest, highest] = finite_range(image.pixels);
  const float peak = std::max(-lowest, highest) < kLeastPeak ? 0 : std::max(-lowest, highest);
  const double held_peak = scale.peak.follow(image.label.series, peak);
  if (held_peak == 0) {
    pixels_.stored.assign(image.pixels.size(), 0);
    pixels_.unit = 1;
    return;
  }
  scale.is_signed |= -lowest > held_peak / (2 * kShareOfRange * kHighest);  // by half a step
  scale.shows_negatives |= -lowest > held_peak / 10;
  const int zero = scale.is_signed ? kSignedZero : 0;
  const double usual_step = held_peak / (kShareOfRange * (kHighest + 1 - zero));

  // The steps get finer again only with some room to spare, or a peak near the limit would toggle them.
  Movie& movie = scale.movies[image.label.series];
  const double share = peak / (usual_step * (kHighest - zero));
  while (share > movie.coarsening) movie.coarsening *= 2;
  while (movie.coarsening > 1 && 3 * share < movie.coarsening) movie.coarsening /= 2;
  const double step = usual_step * movie.coarsening;
  store_steps(image.pixels, step, zero, pixels_.stored);

  // Finer or coarser steps go into the slope, so that the values on the console stay comparable.
  std::vector<double>& units = scale.is_signed ? scale.signed_units : scale.units;
  const auto earliest = std::ranges::find_if(units, [&](double unit) { return suits(unit, held_peak); });
  const double unit = earliest != units.end()
                          ? *earliest
                          : units.emplace_back(scale.is_signed ? decimal_unit(held_peak) : usual_step);
  pixels_.unit = unit;
  pixels_.slope = step / unit;
  pixels_.intercept = -zero * pixels_.slope;

  const float white = movie.white.follow(image.label.series, white_of(image.pixels));
  const double shown = (white > 0 ? white : held_peak) / unit;
  const auto half_width =
      static_cast<std::int32_t>(std::clamp(std::ceil(scale.shows_negatives ? shown : shown / 2), 1.0, 1e9));
  pixels_.window_center = scale.shows_negatives ? 0 : half_width;
  pixels_.window_width = 2 * half_width;
}

}  // namespace tactus::io::mrd
