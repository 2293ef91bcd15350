#include "recon/mri/spiral/field_map.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

namespace tactus::mri {
namespace {

/// Values of one tissue nearby differ by less than this, while those of a map's air do by far more.
constexpr float kRoughHz = 30;
/// Roughness is judged over the pixels within this distance.
constexpr int kRoughnessRadius = 2;
constexpr std::array<std::array<int, 2>, 4> kNeighbourSteps{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};

/// A field bends by less than this from pixel to pixel. Its bends grow with the square of a pixel's size.
float most_bend_hz(const FieldMap& map) {
  constexpr float kUsualPixels = 64 * 64;
  return kRoughHz * std::max(1.0F, kUsualPixels / map.size.area());
}

/// Returns NaN beyond the map.
float hertz_at(const FieldMap& map, int x, int y) {
  const bool is_inside = x >= 0 && x < map.size.width && y >= 0 && y < map.size.height;
  return is_inside ? map.hertz[y * map.size.width + x] : NAN;
}

FieldMap tabulated(Extent size, const auto& formula) {
  FieldMap map{size, std::vector<float>(size.area())};
  for (int pixel = 0; pixel < size.area(); ++pixel)
    map.hertz[pixel] = formula(pixel % size.width, pixel / size.width);
  return map;
}

/// Returns the value that fills the map around the body, as seen in three corners, or else NaN.
float air_constant(const FieldMap& map) {
  const std::array corners{map.hertz.front(), map.hertz[map.size.width - 1],
                           map.hertz[map.size.area() - map.size.width], map.hertz.back()};
  for (const float corner : corners) {
    if (std::ranges::count(corners, corner) >= 3)
      return std::ranges::count(map.hertz, corner) < map.size.area() ? corner : NAN;
  }
  return NAN;
}

/// Whether the values apart from the zeros are a body's measured field. A map of a few constant regions, such
/// as fat and water, means its zeros, and so does that of a small disturbance.
bool varies_like_a_body(const FieldMap& map) {
  constexpr int kPixelsPerVaryingOne = 16;
  int varying = 0;
  for (std::size_t pixel = 1; pixel < map.hertz.size(); ++pixel) {
    const float before = map.hertz[pixel - 1];
    varying += std::abs(before * map.hertz[pixel]) > 0 && before != map.hertz[pixel] ? 1 : 0;
  }
  return kPixelsPerVaryingOne * varying > map.size.area();
}

/// Returns the values around which the map is mostly straight, and NaN elsewhere. A step or a thin layer of
/// fat bends too few of the lines near it to count as noise.
FieldMap smooth_values(const FieldMap& map) {
  const FieldMap balance = tabulated(map.size, [&](int x, int y) {
    const auto vote = [&](float before, float after) {
      const float bend = std::abs(before + after - 2 * hertz_at(map, x, y));
      return std::isnan(bend) ? 0 : bend < most_bend_hz(map) ? 1 : -1;
    };
    return vote(hertz_at(map, x - 1, y), hertz_at(map, x + 1, y)) +
           vote(hertz_at(map, x, y - 1), hertz_at(map, x, y + 1));
  });
  return tabulated(map.size, [&](int x, int y) {
    float votes = 0;
    int like_values = 0;
    for (int v = y - kRoughnessRadius; v <= y + kRoughnessRadius; ++v) {
      for (int u = x - kRoughnessRadius; u <= x + kRoughnessRadius; ++u) {
        if (const float vote = hertz_at(balance, u, v); !std::isnan(vote)) votes += vote;
        like_values += std::abs(hertz_at(map, u, v) - hertz_at(map, x, y)) < kRoughHz ? 1 : 0;
      }
    }
    // A wild pixel amid or beside smooth tissue has hardly any like it. A layer of fat beside noisy air has
    // many, though it loses the vote.
    const int least_like_values = votes > 0 ? 4 : 10;
    return like_values >= least_like_values ? hertz_at(map, x, y) : NAN;
  });
}

/// Adds the values that carry on the slope of those known, as at the body's rim and on steep peaks.
FieldMap grown(const FieldMap& known, const FieldMap& map) {
  return tabulated(map.size, [&](int x, int y) {
    const float value = hertz_at(map, x, y);
    const bool fits = std::ranges::any_of(kNeighbourSteps, [&](const auto& step) {
      const float next = hertz_at(known, x + step[0], y + step[1]);
      const float beyond = hertz_at(known, x + 2 * step[0], y + 2 * step[1]);
      return std::abs(2 * next - beyond - value) < most_bend_hz(map);
    });
    return fits ? value : hertz_at(known, x, y);
  });
}

/// Fills the gaps from their edges inwards, each pixel with the mean of its known neighbours.
void fill_gaps(FieldMap& map) {
  std::vector<int> queue;
  std::vector<bool> is_queued(map.hertz.size());
  for (int pixel = 0; pixel < map.size.area(); ++pixel) {
    if (std::isnan(map.hertz[pixel])) continue;
    queue.push_back(pixel);
    is_queued[pixel] = true;
  }
  if (queue.empty()) std::ranges::fill(map.hertz, 0);
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const auto [y, x] = std::div(queue[next], map.size.width);
    float sum = 0;
    int known = 0;
    for (const auto& [right, down] : kNeighbourSteps) {
      const int column = std::clamp(x + right, 0, map.size.width - 1);
      const int neighbour = std::clamp(y + down, 0, map.size.height - 1) * map.size.width + column;
      if (!is_queued[neighbour]) queue.push_back(neighbour);
      is_queued[neighbour] = true;
      if (std::isnan(map.hertz[neighbour])) continue;
      sum += map.hertz[neighbour];
      ++known;
    }
    if (float& value = map.hertz[queue[next]]; std::isnan(value)) value = sum / known;
  }
}

void forget_noise(FieldMap& map) {
  FieldMap tissue = smooth_values(map);
  for (int round = 0; round <= kRoughnessRadius; ++round) tissue = grown(tissue, map);
  // A map that is rough nearly everywhere is coarse or noisy in the body too, and does not tell its air.
  constexpr int kPixelsPerSmoothOne = 20;
  const auto known = [](const FieldMap& some) {
    return std::ranges::count_if(some.hertz, [](float value) { return std::abs(value) > 0; });
  };
  if (kPixelsPerSmoothOne * known(tissue) <= known(map)) return;
  fill_gaps(tissue);
  constexpr float kMostDeviationHz = 100;
  const auto [lowest, highest] = std::ranges::minmax(tissue.hertz);
  for (int pixel = 0; float& value : map.hertz) {
    const float expected = tissue.hertz[pixel++];
    if (value < lowest || value > highest || std::abs(value - expected) > kMostDeviationHz) value = NAN;
  }
}

/// Returns the noise's standard deviation, by a median of Immerkær's differences (CVIU 64:300, 1996). A
/// field's slopes and bends hardly show in them.
float noise_hz(const FieldMap& map) {
  FieldMap differences = tabulated(map.size, [&](int x, int y) {
    const auto bend = [&](int row) {
      return hertz_at(map, x - 1, row) + hertz_at(map, x + 1, row) - 2 * hertz_at(map, x, row);
    };
    return std::abs(bend(y - 1) + bend(y + 1) - 2 * bend(y));
  });
  std::erase_if(differences.hertz, [](float value) { return std::isnan(value); });
  if (differences.hertz.empty()) return 0;
  const auto median = differences.hertz.begin() + std::ssize(differences.hertz) / 2;
  std::ranges::nth_element(differences.hertz, median);
  constexpr float kMedianOfUnitNoise = 6 * 0.6745F;
  return *median / kMedianOfUnitNoise;
}

/// Averages each value with the pairs of opposite neighbours that agree with it, which keeps slopes and
/// steps.
FieldMap smoothed(FieldMap map, float tolerance_hz) {
  constexpr int kRounds = 2;
  for (int round = 0; round < kRounds; ++round) {
    map = tabulated(map.size, [&](int x, int y) {
      const float value = hertz_at(map, x, y);
      float sum = value;
      int count = 1;
      for (const auto& [right, down] : {std::array{1, 0}, {0, 1}, {1, 1}, {1, -1}}) {
        const float pair = hertz_at(map, x + right, y + down) + hertz_at(map, x - right, y - down);
        if (!(std::abs(pair / 2 - value) < tolerance_hz)) continue;
        sum += pair;
        count += 2;
      }
      return sum / count;
    });
  }
  return map;
}

/// A few Hz of noise in the tissue would speckle the image. A map that has none stays as it is.
FieldMap denoised(const FieldMap& map) {
  const float tolerance_hz = 4 * noise_hz(map);
  const FieldMap smooth = smoothed(map, tolerance_hz);
  // What the smoothing has taken from the field's bends is put back (Tukey's twicing).
  const FieldMap rest = smoothed(
      tabulated(map.size, [&](int x, int y) { return hertz_at(map, x, y) - hertz_at(smooth, x, y); }),
      tolerance_hz);
  return tabulated(map.size, [&](int x, int y) { return hertz_at(smooth, x, y) + hertz_at(rest, x, y); });
}

}  // namespace

bool may_be_masked(const FieldMap& map) { return air_constant(map) == 0 && varies_like_a_body(map); }

FieldMap without_wild_values(FieldMap map, bool is_masked) {
  constexpr float kMostHz = 1e6;
  std::ranges::replace_if(
      map.hertz, [](float value) { return std::abs(value) >= kMostHz; }, NAN);
  // Programs mark the air by 0, or by a number such as −9999. Their masks also cut off the body's rim.
  constexpr float kLeastMarkHz = 900;
  const float air = air_constant(map);
  if (std::abs(air) >= kLeastMarkHz || (air == 0 && is_masked)) std::ranges::replace(map.hertz, air, NAN);
  forget_noise(map);
  map = denoised(map);
  fill_gaps(map);
  return map;
}

FieldMap resampled(const FieldMap& map, Extent size) {
  const auto place = [](int pixel, int pixels, int given) {
    const int from_centre = pixel - pixels / 2;
    const int centre = given / 2;
    return std::clamp(centre + 1.0F * from_centre * given / pixels, 0.0F, given - 1.0F);
  };
  return tabulated(size, [&](int x, int y) {
    const float u = place(x, size.width, map.size.width);
    const float v = place(y, size.height, map.size.height);
    const auto along_row = [&](int row) {
      return std::lerp(hertz_at(map, std::floor(u), row), hertz_at(map, std::ceil(u), row),
                       u - std::floor(u));
    };
    return std::lerp(along_row(std::floor(v)), along_row(std::ceil(v)), v - std::floor(v));
  });
}

}  // namespace tactus::mri
