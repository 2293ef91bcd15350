// Cases for the X-ray filters, as their stages run them.
#include <fmt/format.h>

#include "tools/selftest/cases.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

using Sizes = std::span<const Extent>;

/// These are smaller than any filter, within one tile, and across the tiles of both back ends.
constexpr Extent kSizes[] = {{1, 1}, {3, 2}, {37, 29}, {531, 67}};
constexpr Extent kAcrossFftTiles[] = {{233, 467}};

/// Runs one filter on random images. reference(image, x, y) is what it has to give.
double filter_error(Stream& stream, Assignments settings, const auto& reference, Sizes sizes = kSizes) {
  settings.insert(settings.begin(), {{"average_frames", "1"}, {"smoothing_sigmas", "0"}});
  double error = 0;
  for (const Extent matrix : sizes) {
    const ExactImage image(matrix, Random().reals(matrix.area()));
    const ExactImage expected(matrix, [&](int x, int y) { return reference(image, x, y); });
    error = worse(error, expected.deviation_of(XrayRun(stream, matrix, "xray-denoise", settings).add(image)));
  }
  return error;
}

/// Makes the reference for a convolution with that kernel.
auto convolution_with(const ExactImage& kernel) {
  return [kernel, size = kernel.matrix()](const ExactImage& image, int x, int y) {
    return sum_over(size, [&](int column, int row) {
      return kernel(column, row) * image(x + size.width / 2 - column, y + size.height / 2 - row);
    });
  };
}

auto blur_by(double sigma_px, int reach) {
  const auto bell = [&](int tap) { return std::exp(-std::pow((tap - reach) / sigma_px, 2) / 2); };
  const int side = 2 * reach + 1;
  const double sum = sum_over(side, bell);
  return convolution_with({{side, side}, [&](int x, int y) { return bell(x) * bell(y) / sum / sum; }});
}

std::string listed(const std::vector<float>& numbers) { return fmt::format("{}", fmt::join(numbers, ",")); }

double separable_convolution(Stream& stream, Extent size) {
  Random random;
  const std::vector<float> row = random.reals(size.width);
  const std::vector<float> column = random.reals(size.height);
  return filter_error(stream, {{"row_kernel", listed(row)}, {"column_kernel", listed(column)}},
                      convolution_with({size, [&](int x, int y) { return 1.0 * row[x] * column[y]; }}));
}

double general_convolution(Stream& stream, Extent size, Sizes sizes) {
  const std::vector<float> weights = Random().reals(size.area());
  return filter_error(stream, {{"kernel", listed(weights)}, {"kernel_width", std::to_string(size.width)}},
                      convolution_with({size, weights}), sizes);
}

double gaussian_blur(Stream& stream) { return filter_error(stream, {{"blur_px", "1.5"}}, blur_by(1.5, 5)); }

double median(Stream& stream, int side) {
  return filter_error(stream, {{"median_px", std::to_string(side)}}, [&](const auto& image, int x, int y) {
    const auto neighbour = [&](int i) { return image(x + i % side - side / 2, y + i / side - side / 2); };
    std::vector<double> square = tabulate(side * side, neighbour);
    std::ranges::sort(square);
    return square[square.size() / 2];
  });
}

constexpr double kSceneNoise = 0.02;

/// The filters measure the floor of this model, so it is only known here to within a few percent.
double noise_variance(double transmission) {
  return kSceneNoise * kSceneNoise * (transmission + 0.02 * 0.52);
}

/// The recursive average, which gives way where the scene moves.
class ExactAverage {
 public:
  ExactAverage(const ExactImage& first, double frames, double motion_sigmas)
      : means_(first),
        variances_(first.matrix(), [](int, int) { return 1; }),
        local_means_(local_means_of(first)),
        least_gain_(2 / (frames + 1)),
        motion_sigmas_(motion_sigmas) {}

  void add(const ExactImage& frame) {
    const ExactImage locals = local_means_of(frame);
    const auto each = [&](const auto& formula) { return ExactImage(frame.matrix(), formula); };
    const ExactImage gains = each([&](int x, int y) {
      const double sigma =
          std::sqrt(noise_variance(std::max(locals(x, y), local_means_(x, y))) * (1 + variances_(x, y)));
      const double change = std::max(3 * std::abs(locals(x, y) - local_means_(x, y)),
                                     std::abs(frame(x, y) - means_(x, y)) / std::sqrt(2));
      const double motion = std::clamp((std::pow(change / sigma / motion_sigmas_, 2) - 1) / 1.5, 0.0, 1.0);
      return std::lerp(std::max(least_gain_, variances_(x, y) / (1 + variances_(x, y))), 1, motion);
    });
    means_ = each([&](int x, int y) { return std::lerp(means_(x, y), frame(x, y), gains(x, y)); });
    local_means_ =
        each([&](int x, int y) { return std::lerp(local_means_(x, y), locals(x, y), gains(x, y)); });
    variances_ = each([&](int x, int y) {
      return std::pow(1 - gains(x, y), 2) * variances_(x, y) + std::pow(gains(x, y), 2);
    });
  }

  /// Returns a pixel of the average, after edge-preserving smoothing unless `edge_sigmas` is 0.
  double smoothed(int x, int y, double edge_sigmas) const {
    if (edge_sigmas == 0) return means_(x, y);
    const double edge = edge_sigmas * std::sqrt(noise_variance(means_(x, y)) * variances_(x, y));
    double sum = 0;
    double weights = 0;
    for (int dy = -2; dy <= 2; ++dy) {
      for (int dx = -2; dx <= 2; ++dx) {
        const double difference = (means_(x + dx, y + dy) - means_(x, y)) / edge;
        if (std::hypot(dx, dy) > 2 || std::abs(difference) > 1) continue;
        const double weight = std::exp(-(dx * dx + dy * dy) / 4.5) * std::pow(1 - difference * difference, 2);
        sum += weight * means_(x + dx, y + dy);
        weights += weight;
      }
    }
    return sum / weights;
  }

 private:
  static ExactImage local_means_of(const ExactImage& image) {
    const auto box = convolution_with({{3, 3}, [](int, int) { return 1 / 9.0; }});
    return {image.matrix(), std::bind_front(box, std::cref(image))};
  }

  ExactImage means_;
  ExactImage variances_;
  ExactImage local_means_;
  double least_gain_;
  double motion_sigmas_;
};

/// Runs six frames of noisy stripes that move. The last image has to be finish(image, x, y) of their
/// smoothed average.
double chain_error(Stream& stream, const std::string& protocol, Assignments settings, double motion_sigmas,
                   double edge_sigmas, const auto& finish) {
  settings.insert(settings.end(),
                  {{"noise", std::to_string(kSceneNoise)},
                   {"average_frames", "4"},
                   {"motion_sigmas", std::isinf(motion_sigmas) ? "off" : std::to_string(motion_sigmas)},
                   {"smoothing_sigmas", std::to_string(edge_sigmas)}});
  double error = 0;
  for (const Extent matrix : std::span(kSizes).subspan(1)) {
    XrayRun run(stream, matrix, protocol, settings);
    Random random;
    std::optional<ExactAverage> average;
    std::vector<float> actual;
    for (int index = 0; index < 6; ++index) {
      const ExactImage frame(matrix, [&](int x, int y) -> float {
        return ((x + 2 * y + 3 * index) % 17 < 3 ? 0.44 : 0.5) + 0.02 * random.real();
      });
      if (average) {
        average->add(frame);
      } else {
        average.emplace(frame, 4, motion_sigmas);
      }
      actual = run.add(frame);
    }
    const ExactImage smooth(matrix, [&](int x, int y) { return average->smoothed(x, y, edge_sigmas); });
    const ExactImage expected(matrix, [&](int x, int y) { return finish(smooth, x, y); });
    error = worse(error, expected.deviation_of(actual));
  }
  return error;
}

double denoising(Stream& stream, double motion_sigmas, double edge_sigmas) {
  const auto unchanged = [](const ExactImage& image, int x, int y) { return image(x, y); };
  return chain_error(stream, "xray-denoise", {}, motion_sigmas, edge_sigmas, unchanged);
}

/// The filters that can share the pass of the greys. A strength of 0 leaves one out.
struct DisplayFilters {
  double edge_sigmas = 0;
  double enhancement = 0;
  double sigma_px = 1;
  bool fuses = true;
};

double display_chains(Stream& stream, const std::vector<DisplayFilters>& variants) {
  double error = 0;
  for (const DisplayFilters& filters : variants) {
    const Assignments settings{{"enhancement", std::to_string(filters.enhancement)},
                               {"enhancement_px", std::to_string(filters.sigma_px)},
                               {"window", "0.3,0.7"},
                               {"fuse", filters.fuses ? "true" : "false"}};
    const auto blur =
        blur_by(filters.sigma_px, filters.sigma_px <= 1.25 ? 2 : std::ceil(3 * filters.sigma_px));
    const auto grey = [&](const ExactImage& image, int x, int y) {
      const double enhanced = image(x, y) + filters.enhancement * (image(x, y) - blur(image, x, y));
      return std::log(std::clamp(enhanced, 0.3, 0.7) / 0.3) / std::log(0.7 / 0.3);
    };
    error = worse(error, chain_error(stream, "fluoro", settings, 2.5, filters.edge_sigmas, grey));
  }
  return error;
}

}  // namespace

SelftestCases filter_cases() {
  const DisplayFilters narrow{.enhancement = 2};
  const DisplayFilters wide{.enhancement = 2, .sigma_px = 2};
  const DisplayFilters fused{.edge_sigmas = 5, .enhancement = 1, .sigma_px = 1.25};
  const DisplayFilters unfused{.edge_sigmas = 5, .enhancement = 1, .sigma_px = 1.25, .fuses = false};
  return {{"separable convolution 7 x 3", 2e-6, separable_convolution, {7, 3}},
          {"separable convolution 1 x 15", 2e-6, separable_convolution, {1, 15}},
          {"separable convolution 31 x 31", 2e-6, separable_convolution, {31, 31}},
          {"general convolution 5 x 3", 5e-6, general_convolution, {5, 3}, kSizes},
          {"general convolution 9 x 9", 5e-6, general_convolution, {9, 9}, kSizes},
          {"general convolution 31 x 31", 5e-6, general_convolution, {31, 31}, kSizes},
          {"general convolution across FFT tiles", 2e-6, general_convolution, {3, 31}, kAcrossFftTiles},
          {"Gaussian blur", 2e-6, gaussian_blur},
          {"median 3 x 3", 0, median, 3},
          {"median 5 x 5", 0, median, 5},
          {"recursive average", 1e-6, denoising, INFINITY, 0},
          {"recursive average with motion", 1e-4, denoising, 2.5, 0},
          {"edge-preserving smoothing", 1e-4, denoising, 2.5, 5},
          {"narrow and wide enhancement", 3e-4, display_chains, {narrow, wide}},
          {"fused chain", 3e-4, display_chains, {fused, {.edge_sigmas = 5}}},
          {"unfused chain", 3e-4, display_chains, {unfused}}};
}

}  // namespace tactus::tools
