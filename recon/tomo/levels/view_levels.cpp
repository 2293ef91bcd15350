// Air is told from a thin part of an object by the way that rows begin. Beside an object they stay level,
// and then drop. Where the object overhangs the detector, they fall from the first pixel on.
#include "recon/tomo/levels/view_levels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "recon/tomo/orbit.hpp"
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

/// Compares the ends of rows with their cells at the axis. The short side of an offset detector hardly
/// counts.
class SideBalance {
 public:
  explicit SideBalance(float axis_share)
      : axis_share_(axis_share),
        front_weight_(squared(axis_share) / (squared(axis_share) + squared(1 - axis_share))) {}

  float at_axis(const Profile& row) const { return row[std::lround(axis_share_ * (row.size() - 1))]; }
  void add(const Profile& row, float cell_at_axis) {
    sides_ += std::lerp(row.back(), row.front(), front_weight_);
    middles_ += cell_at_axis;
  }
  bool has_dark_sides() const { return sides_ < 0.9F * middles_; }

 private:
  float axis_share_;
  float front_weight_;
  float sides_ = 0;
  float middles_ = 0;
};

/// Takes what a collimator covers off the ends of `rows`. Returns each lit one twice, from either end inward.
std::vector<Profile> lit_rows(std::vector<Profile>& rows, float noise, float axis_share, ViewLevels& levels) {
  std::vector<Profile> lit;
  SideBalance whole(axis_share);
  SideBalance trimmed(axis_share);
  for (Profile& row : rows) {
    const float at_axis = whole.at_axis(row);
    whole.add(row, at_axis);
    if (std::ranges::max(row) < kCoveredShare * levels.bright) continue;
    const int most_penumbra = 1 + static_cast<int>(row.size()) / 48;
    for (int side = 0; side < 2; ++side) {
      trim_front(row, levels.bright, noise, most_penumbra);
      std::ranges::reverse(row);
    }
    if (std::ssize(row) < 2 * kLeastMarginCells) continue;
    trimmed.add(row, at_axis);
    lit.push_back(row);
    lit.emplace_back(row.rbegin(), row.rend());
  }
  levels.has_dark_sides = whole.has_dark_sides();
  levels.has_dark_lit_sides = trimmed.has_dark_sides();
  return lit;
}

/// Takes two neighbouring cells together, so that one bad cell does not count. Shuttered rows are skipped.
float darkest_of(const std::vector<Profile>& rows, float bright) {
  float darkest = bright;
  for (const Profile& row : rows) {
    if (std::ranges::all_of(row, [](float cell) { return cell == 0; })) continue;
    for (std::size_t x = 1; x < row.size(); ++x) darkest = std::min(darkest, std::max(row[x - 1], row[x]));
  }
  return darkest;
}

void keep_brightest(std::vector<Profile>& rows, float noise) {
  const auto start = [](const Profile& row) { return average({row.data(), kLeastMarginCells}); };
  std::ranges::sort(rows, std::greater(), start);
  const float top = start(rows[rows.size() > 4 ? 1 : 0]);  // one may hold a hot pixel
  const float least = top - std::max(0.04F * top, 2.5F * noise);
  std::erase_if(rows, [&](const Profile& row) { return start(row) < least; });
}

/// The median of the rows up to their middle, for as long as it stays within `drop` of its beginning.
Profile common_margin(const std::vector<Profile>& rows, float drop) {
  Profile margin;
  std::vector<float> cells;
  for (std::size_t depth = 0;; ++depth) {
    cells.clear();
    for (const Profile& row : rows) {
      if (depth < row.size() / 2) cells.push_back(row[depth]);
    }
    if (2 * cells.size() < rows.size()) return margin;
    const float median = xray::quantile(cells, 0.5);
    if (depth > 0 && std::abs(median - margin.front()) > drop) return margin;
    margin.push_back(median);
  }
}

/// Returns an empty margin unless it is level.
Profile level_margin(const std::vector<Profile>& rows, float drop) {
  Profile margin = common_margin(rows, drop);
  if (margin.size() < kLeastMarginCells) return {};
  margin.pop_back();  // which may touch the object
  // On an even slope, the two parts would differ by half of the drop.
  const std::size_t part = margin.size() / 2;
  if (std::abs(average(std::span(margin).first(part)) - average(std::span(margin).last(part))) > drop / 4)
    return {};
  return margin;
}

void find_air_beside_object(std::vector<Profile> rows, float noise, int row_cells, ViewLevels& levels) {
  if (rows.empty()) return;
  keep_brightest(rows, noise);
  const float darkest = darkest_of(rows, levels.bright);
  const float contrast = levels.bright - 2 * noise - darkest;
  const float least_drop = 14 * noise / std::sqrt(static_cast<float>(rows.size()));
  if (!(least_drop < 0.6F * contrast)) return;
  // The small drop finds a faint edge, and the large one looks past an uneven field.
  Profile margin = level_margin(rows, std::max(0.15F * contrast, least_drop));
  if (margin.empty()) margin = level_margin(rows, std::max(0.35F * contrast, least_drop));
  if (margin.empty()) return;
  const float air = xray::quantile(margin, 0.5);
  if (air < 0.8F * levels.bright - 2 * noise) return;
  levels.air = air;
  levels.depth = 1 - darkest / air;
  // The last quarter may be in the object's glare.
  const std::size_t quarter = margin.size() / 4;
  if (quarter < 2) return;
  const auto level_of = [&](int part) { return average(std::span(margin).subspan(part * quarter, quarter)); };
  const float scale = row_cells / (2 * air * quarter);
  levels.outer_slope = (level_of(0) - level_of(1)) * scale;
  levels.inner_slope = (level_of(1) - level_of(2)) * scale;
}

/// A simulation's air is as even as saturated air, but then its object is smooth too. Noise bends a row to
/// and fro from pixel to pixel, by more than rounding does.
bool shows_saturation(const std::vector<float>& counts) {
  const float top = std::ranges::max(counts);
  const auto at_top = std::ranges::count(counts, top);
  if (at_top <= 0.02 * counts.size()) return false;
  const float rounding = std::max(top > 100 ? 2.5F : 0, 1e-4F * top);
  int staying = 0;
  int below = 0;
  int zigzags = 0;
  for (std::size_t x = 3; x < counts.size(); ++x) {
    const auto [least, most] = std::minmax({counts[x - 3], counts[x - 2], counts[x - 1], counts[x]});
    if (counts[x] == top && counts[x - 1] == top) ++staying;
    if (most == top || least == most) continue;
    ++below;
    const float one = counts[x - 3] - 2 * counts[x - 2] + counts[x - 1];
    const float next = counts[x - 2] - 2 * counts[x - 1] + counts[x];
    if (one * next < 0 && std::abs(one - next) > 2 * rounding) ++zigzags;
  }
  return staying > 0.7 * at_top && zigzags > 0.5 * below;
}

}  // namespace

LevelMeter::LevelMeter(const Calibration& calibration, const RowViews& views) : matrix_(calibration.matrix) {
  constexpr int kMostRows = 15;  // an odd number meets a slit in the middle
  constexpr int kMostCells = 128;
  constexpr int kMostCellPixels = 6;
  const RowLayout& layout = views.layout;
  const auto [width, height] = layout.size;
  if (const std::optional<Orbit> orbit = Orbit::fit(views); orbit && width > 1)
    axis_share_ = static_cast<float>(std::fmin(std::fmax(orbit->column_of_axis(views) / (width - 1), 0), 1));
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

ViewLevels LevelMeter::measure(const CountsView& counts) const {
  std::vector<Profile> rows;
  std::vector<float> all;
  std::vector<float> sampled(pixels_.size());
  const auto read = [&](const auto& view) {
    const auto* values = view.checked("a view", matrix_);
    std::ranges::transform(pixels_, sampled.begin(), [&](int pixel) { return values[pixel]; });
    for (const std::vector<Cell>& cells : rows_) {
      for (const Cell& cell : cells) {
        float sum = 0;
        for (int index = cell.pixels.begin; index < cell.pixels.end; ++index) sum += sampled[index];
        const float level = (sum - cell.offset) / cell.flat;
        all.push_back(std::isfinite(level) ? level : 0);
      }
      rows.emplace_back(all.end() - std::ssize(cells), all.end());
    }
  };
  std::visit(read, counts);
  const float bright = all.empty() ? 0 : xray::quantile(all, 0.98);
  if (!(bright > 0)) return {.is_empty = true};

  ViewLevels levels{.bright = bright, .is_saturated = shows_saturation(sampled)};
  const float noise = noise_of(rows, bright);
  const int row_cells = static_cast<int>(rows_[rows_.size() / 2].size());
  std::vector<Profile> lit = lit_rows(rows, noise, axis_share_, levels);
  const float darkest = darkest_of(rows, bright);
  levels.is_empty = bright - darkest < std::min(7 * noise + 0.005F * bright, 0.4F * bright);
  if (levels.is_empty) {
    levels.air = (bright + darkest) / 2;
  } else if (darkest > -2 * bright) {  // Counts are negative only by noise.
    find_air_beside_object(std::move(lit), noise, row_cells, levels);
  }
  const float air = levels.air.value_or(bright);
  for (const float cell : all) levels.mean_integral -= std::log(std::max(cell / air, 1e-3F)) / all.size();
  return levels;
}

}  // namespace tactus::tomo
