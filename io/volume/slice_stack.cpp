#include "io/volume/slice_stack.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// Some scanners round positions to a tenth of a millimetre.
constexpr double kRoundingMm = 0.1;

struct PlacedSlice {
  std::size_t slice;
  double height_mm;  ///< along the normal
};

std::string name_of(const DicomSlice& slice) {
  const std::string name = fmt::format("{:?}", slice.file.filename().string());
  return slice.frame == 0 ? name : fmt::format("frame {} of {}", slice.frame, name);
}

/// Sorts the slices from the lowest up, and drops copies.
std::vector<PlacedSlice> sort_slices(const fs::path& path, const DicomSeries& series, Notes& notes) {
  const Millimetres normal = cross(series.to_next_column, series.to_next_row);
  std::vector<PlacedSlice> levels;
  for (const DicomSlice& slice : series.slices) {
    const double height_mm = dot(slice.position, normal) / length(normal);
    if (!(std::abs(height_mm) <= kMaxDistanceMm))
      fail_as_damaged(slice.file, "its position or spacing is absurd");
    levels.push_back({levels.size(), height_mm});
  }
  std::stable_sort(levels.begin(), levels.end(),
                   [](const PlacedSlice& a, const PlacedSlice& b) { return a.height_mm < b.height_mm; });

  const double same_mm = 0.01 * length(series.to_next_column);
  const auto is_copy = [&](const PlacedSlice& below, const PlacedSlice& above) {
    if (above.height_mm - below.height_mm > same_mm) return false;
    const DicomSlice& a = series.slices[below.slice];
    const DicomSlice& b = series.slices[above.slice];
    if (a.instance_uid.empty() || a.instance_uid != b.instance_uid || a.frame != b.frame) {
      fail_in(path, "has different slices at one position, {} and {}; export one phase or acquisition",
              name_of(a), name_of(b));
    }
    notes.count("copies of slices, which are ignored");
    return true;
  };
  levels.erase(std::unique(levels.begin(), levels.end(), is_copy), levels.end());
  if (levels.size() < 2)
    fail_in(path, "is a single slice, not a volume; put the others of its series into the same folder");
  return levels;
}

/// A tilted gantry shears the stack, but its slices still follow one line.
void check_alignment(const fs::path& path, const DicomSeries& series, std::span<const PlacedSlice> levels,
                     const Millimetres& per_height_mm) {
  const double tolerance_mm = std::max(kRoundingMm, 0.5 * length(series.to_next_column));
  const Millimetres& first = series.slices[levels.front().slice].position;
  for (const PlacedSlice& level : levels) {
    const DicomSlice& slice = series.slices[level.slice];
    const double aside_mm =
        length(slice.position - first - per_height_mm * (level.height_mm - levels.front().height_mm));
    if (aside_mm > tolerance_mm) {
      fail_in(path, "has slices that are not in line: {} lies {:.3g} mm aside; export one acquisition",
              name_of(slice), aside_mm);
    }
  }
}

bool is_even(std::span<const PlacedSlice> levels) {
  const double step_mm = (levels.back().height_mm - levels.front().height_mm) / (levels.size() - 1);
  for (std::size_t k = 0; k < levels.size(); ++k) {
    const double error_mm = levels[k].height_mm - levels.front().height_mm - k * step_mm;
    if (std::abs(error_mm) > std::min(kRoundingMm, 0.2 * step_mm)) return false;
  }
  return true;
}

/// The lower quartile of the gaps keeps a block of thin slices sharp, and overlooks a lone close pair.
double count_resampled_layers(const fs::path& path, const DicomSeries& series,
                              std::span<const PlacedSlice> levels, Notes& notes) {
  constexpr double kWidestGapMm = 15;
  std::vector<double> gaps_mm;
  for (std::size_t k = 1; k < levels.size(); ++k) {
    gaps_mm.push_back(levels[k].height_mm - levels[k - 1].height_mm);
    if (gaps_mm.back() > kWidestGapMm) {
      fail_in(path, "lacks slices in the {:.4g} mm between {} and {}; copy or export the whole series",
              gaps_mm.back(), name_of(series.slices[levels[k - 1].slice]),
              name_of(series.slices[levels[k].slice]));
    }
  }
  std::sort(gaps_mm.begin(), gaps_mm.end());
  const double span_mm = levels.back().height_mm - levels.front().height_mm;
  const double steps = std::round(span_mm / gaps_mm[gaps_mm.size() / 4]);
  notes.say(fmt::format(
      "slices are missing or unevenly spaced, {:.3g} to {:.3g} mm apart; they are interpolated to {:.3g} mm",
      gaps_mm.front(), gaps_mm.back(), span_mm / steps));
  return steps + 1;
}

}  // namespace

SliceStack::SliceStack(const fs::path& path, const DicomSeries& series, Notes& notes)
    : shares_(series.slices.size()) {
  const std::vector<PlacedSlice> levels = sort_slices(path, series, notes);
  const double span_mm = levels.back().height_mm - levels.front().height_mm;
  grid_.origin = series.slices[levels.front().slice].position;
  const Millimetres to_last = series.slices[levels.back().slice].position - grid_.origin;
  check_alignment(path, series, levels, to_last * (1 / span_mm));

  const bool even = is_even(levels);
  const double layers = even ? levels.size() : count_resampled_layers(path, series, levels, notes);
  grid_.size = checked_size(path, std::array{1.0 * series.matrix.width, 1.0 * series.matrix.height, layers});
  grid_.steps = {series.to_next_column, series.to_next_row, to_last * (1 / (layers - 1))};
  check_placement(path, grid_);

  auto below = levels.begin();
  for (int layer = 0; layer < grid_.size[2]; ++layer) {
    const double height_mm =
        even ? levels[layer].height_mm : levels.front().height_mm + span_mm * layer / (layers - 1);
    while (below + 2 != levels.end() && below[1].height_mm <= height_mm) ++below;
    const float upper = (height_mm - below[0].height_mm) / (below[1].height_mm - below[0].height_mm);
    if (upper < 1) shares_[below[0].slice].push_back({layer, 1 - upper});
    if (upper > 0) shares_[below[1].slice].push_back({layer, upper});
  }
}

void SliceStack::add(std::size_t slice, std::span<const float> pixels, std::span<float> values) const {
  for (const auto& [layer, weight] : shares_[slice]) {
    const std::span<float> target = values.subspan(layer * pixels.size(), pixels.size());
    for (std::size_t i = 0; i < pixels.size(); ++i) target[i] += weight * pixels[i];
  }
}

}  // namespace tactus::io
