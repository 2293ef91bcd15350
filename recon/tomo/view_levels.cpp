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

/// The standard deviation of bright cells, by their second differences.
float noise_of(const std::vector<Profile>& rows, float bright) {
  std::vector<float> bends;
  for (const Profile& row : rows) {
    for (std::size_t x = 2; x < row.size(); ++x) {
      if (std::min({row[x - 2], row[x - 1], row[x]}) > bright / 2)
        bends.push_back(std::abs(row[x - 2] - 2 * row[x - 1] + row[x]));
    }
  }
  constexpr float kMedianBend = 1.65F;  // of normal noise
  return bends.empty() ? 0 : xray::quantile(std::move(bends), 0.5) / kMedianBend;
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

std::optional<float> air_beside_object(Field field, float bright, float noise) {
  if (field.halves.empty()) return std::nullopt;
  keep_brightest(field.halves, noise);
  const float contrast = bright - field.darkest;
  const float margin_noise = noise / std::sqrt(static_cast<float>(field.halves.size()));
  const float drop = std::max(0.15F * contrast, 14 * margin_noise);
  if (drop > 0.6F * contrast) return std::nullopt;
  Profile margin = common_margin(field.halves, drop);
  if (margin.size() < kLeastMarginCells) return std::nullopt;
  margin.pop_back();  // which may touch the object

  // On an even slope, the two parts would differ by half of the drop.
  const std::size_t part = margin.size() / 2;
  const float outer = average(std::span(margin).first(part));
  if (std::abs(outer - average(std::span(margin).last(part))) > drop / 4) return std::nullopt;
  if (outer < 0.8F * bright - 2 * noise) return std::nullopt;
  return xray::quantile(std::move(margin), 0.5);
}

}  // namespace

LevelMeter::LevelMeter(const Calibration& calibration, const RowLayout& layout) {
  constexpr int kMostRows = 17;  // an odd number meets a slit in the middle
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
  levels.is_empty = bright - field.darkest < 7 * noise + 0.005F * bright;
  if (levels.is_empty) {
    levels.air = (bright + field.darkest) / 2;
  } else {
    levels.air = air_beside_object(std::move(field), bright, noise);
  }
  const float air = levels.air.value_or(bright);
  for (const float cell : all) levels.mean_integral -= std::log(std::max(cell / air, 1e-3F)) / all.size();
  return levels;
}

}  // namespace tactus::tomo
