// Air is told from a thin part of an object by the way that rows begin. Beside an object they stay level,
// and then drop. Where the object overhangs the detector, they fall from the first pixel on.
#include "recon/tomo/view_levels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "recon/xray/quantile.hpp"

namespace tactus::tomo {
namespace {

using Profile = std::vector<float>;

constexpr int kLeastMarginCells = 3;
constexpr float kCoveredShare = 0.3F;  // of the bright level; darker ends of a row may be a collimator's

float average(std::span<const float> values) {
  return std::accumulate(values.begin(), values.end(), 0.0F) / values.size();
}

/// The standard deviation of bright cells, by their second differences. If only an object's rim is bright,
/// those are large without noise, and the darker cells set a limit.
float noise_of(const std::vector<Profile>& rows, float bright) {
  std::vector<float> of_bright;
  std::vector<float> of_all;
  for (const Profile& row : rows) {
    for (std::size_t x = 2; x < row.size(); x += 2) {
      const float least = std::min({row[x - 2], row[x - 1], row[x]});
      const float bend = std::abs(row[x - 2] - 2 * row[x - 1] + row[x]);
      if (least > bright / 2) of_bright.push_back(bend);
      if (least > 0) of_all.push_back(bend * std::sqrt(bright / row[x - 1]));
    }
  }
  if (of_all.empty()) return 0;
  const float limit = 1.5F * xray::quantile(std::move(of_all), 0.5);
  constexpr float kMedianBend = 1.65F;  // of normal noise
  return (of_bright.empty() ? limit : std::min(xray::quantile(std::move(of_bright), 0.5), limit)) /
         kMedianBend;
}

/// Takes a collimator and its penumbra off the beginning.
void trim_front(Profile& row, float bright, float noise, int most_penumbra) {
  auto first = std::ranges::find_if(row, [&](float cell) { return cell >= kCoveredShare * bright; });
  if (first != row.begin() && first != row.end()) ++first;
  const auto rises = [&] {
    return row.end() - first > 1 && first[1] - first[0] > 0.02F * bright + 3 * noise;
  };
  for (int step = 0; step < most_penumbra && rises(); ++step) ++first;
  row.erase(row.begin(), first);
}

struct Field {
  std::vector<Profile> halves;  ///< of the rows, each from its end inward
  float darkest = 0;
};

Field lit_field(std::vector<Profile> rows, float bright, float noise) {
  Field field;
  std::vector<float> cells;
  for (Profile& row : rows) {
    if (std::ranges::max(row) >= kCoveredShare * bright) {
      const int most_penumbra = 1 + static_cast<int>(row.size()) / 48;
      for (int side = 0; side < 2; ++side) {
        trim_front(row, bright, noise, most_penumbra);
        std::ranges::reverse(row);
      }
      if (const auto half = std::ssize(row) / 2; half >= kLeastMarginCells) {
        field.halves.emplace_back(row.begin(), row.begin() + half);
        field.halves.emplace_back(row.rbegin(), row.rbegin() + half);
      }
    }
    std::ranges::copy_if(row, std::back_inserter(cells), [](float cell) { return cell > 0; });
  }
  field.darkest = cells.empty() ? bright : xray::quantile(std::move(cells), 0.01);
  return field;
}

void keep_brightest(std::vector<Profile>& halves, float noise) {
  const auto start = [](const Profile& half) { return average({half.data(), kLeastMarginCells}); };
  std::ranges::sort(halves, std::greater(), start);
  const float top = start(halves[halves.size() > 4 ? 1 : 0]);  // one may hold a hot pixel
  const float least = top - std::max(0.04F * top, 2.5F * noise);
  std::erase_if(halves, [&](const Profile& half) { return start(half) < least; });
}

/// The median of the halves, for as long as it stays within `drop` of its beginning.
Profile common_margin(const std::vector<Profile>& halves, float drop) {
  Profile margin;
  std::vector<float> cells;
  for (std::size_t depth = 0;; ++depth) {
    cells.clear();
    for (const Profile& half : halves) {
      if (depth < half.size()) cells.push_back(half[depth]);
    }
    if (2 * cells.size() < halves.size()) return margin;
    const float median = xray::quantile(cells, 0.5);
    if (depth > 0 && std::abs(median - margin.front()) > drop) return margin;
    margin.push_back(median);
  }
}

std::optional<float> level_of_margin(const std::vector<Profile>& halves, float drop) {
  Profile margin = common_margin(halves, drop);
  if (margin.size() < kLeastMarginCells) return std::nullopt;
  margin.pop_back();  // which may touch the object
  // On an even slope, the two parts would differ by half of the drop.
  const std::size_t part = margin.size() / 2;
  if (std::abs(average(std::span(margin).first(part)) - average(std::span(margin).last(part))) > drop / 4)
    return std::nullopt;
  return xray::quantile(std::move(margin), 0.5);
}

void find_air_beside_object(std::vector<Profile> halves, float noise, ViewLevels& levels) {
  if (halves.empty()) return;
  keep_brightest(halves, noise);
  float darkest = levels.bright;
  for (const Profile& half : halves) {
    for (std::size_t x = 1; x < half.size(); ++x) darkest = std::min(darkest, std::max(half[x - 1], half[x]));
  }
  const float contrast = levels.bright - 2 * noise - darkest;
  const float least_drop = 14 * noise / std::sqrt(static_cast<float>(halves.size()));
  if (!(least_drop < 0.6F * contrast)) return;
  // The small drop finds a faint edge, and the large one looks past an uneven field.
  std::optional<float> air = level_of_margin(halves, std::max(0.15F * contrast, least_drop));
  if (!air) air = level_of_margin(halves, std::max(0.35F * contrast, least_drop));
  if (!air || *air < 0.8F * levels.bright - 2 * noise) return;
  levels.air = air;
  levels.depth = 1 - darkest / *air;
}

}  // namespace

LevelMeter::LevelMeter(const Calibration& calibration, const RowLayout& layout) {
  constexpr int kMostRows = 15;  // an odd number meets a slit in the middle
  constexpr int kMostCells = 128;
  constexpr int kMostCellPixels = 6;
  const auto [width, height] = layout.size;
  const int rows = std::min(height, kMostRows);
  const int cells = std::min(width, kMostCells);
  // Where a collimator has covered the flats too, transmission is mostly noise.
  const float least_flat = std::max(0.1F * xray::sampled_quantile(calibration.flat, 0.9), 0.0F);
  for (int row = 0; row < rows; ++row) {
    std::vector<Cell> sampled;
    for (int index = 0; index < cells; ++index) {
      const Range columns = share_of(width, index, cells);
      Cell cell{{sampled_pixels(), 0}, 0, 0};
      for (int x = columns.begin; x < std::min(columns.end, columns.begin + kMostCellPixels); ++x) {
        const int pixel = layout.pixel(x, (2 * row + 1) * height / (2 * rows));
        if (calibration.defects[pixel] != 0 || !(calibration.flat[pixel] > least_flat)) continue;
        pixels_.push_back(pixel);
        cell.offset += calibration.offset[pixel];
        cell.flat += calibration.flat[pixel];
      }
      cell.pixels.end = sampled_pixels();
      if (!cell.pixels.empty()) sampled.push_back(cell);
    }
    if (!sampled.empty()) rows_.push_back(std::move(sampled));
  }
}

ViewLevels LevelMeter::measure(const void* counts, bool has_floats) const {
  std::vector<Profile> rows;
  std::vector<float> all;
  const auto read = [&](const auto* values) {
    for (const std::vector<Cell>& cells : rows_) {
      for (const Cell& cell : cells) {
        float sum = 0;
        for (int index = cell.pixels.begin; index < cell.pixels.end; ++index) sum += values[pixels_[index]];
        const float level = (sum - cell.offset) / cell.flat;
        all.push_back(std::isfinite(level) ? level : 0);
      }
      rows.emplace_back(all.end() - std::ssize(cells), all.end());
    }
  };
  has_floats ? read(static_cast<const float*>(counts)) : read(static_cast<const std::uint16_t*>(counts));
  const float bright = all.empty() ? 0 : xray::quantile(all, 0.98);
  if (!(bright > 0)) return {.is_empty = true};

  ViewLevels levels{.bright = bright};
  float sides = 0;
  float middles = 0;
  for (const Profile& row : rows) {
    sides += (row.front() + row.back()) / 2;
    middles += row[row.size() / 2];
  }
  levels.has_dark_sides = sides < 0.9F * middles;

  const float noise = noise_of(rows, bright);
  Field field = lit_field(std::move(rows), bright, noise);
  levels.is_empty = bright - field.darkest < std::min(7 * noise + 0.005F * bright, 0.4F * bright);
  if (levels.is_empty) {
    levels.air = (bright + field.darkest) / 2;
  } else {
    find_air_beside_object(std::move(field.halves), noise, levels);
  }
  const float air = levels.air.value_or(bright);
  for (const float cell : all) levels.mean_integral -= std::log(std::max(cell / air, 1e-3F)) / all.size();
  return levels;
}

}  // namespace tactus::tomo
