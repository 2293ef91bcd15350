#include "recon/analysis/wall_search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "kernels/analysis/team_map.hpp"
#include "kernels/analysis/wall_search_kernels.hpp"
#include "kernels/buffer.hpp"
#include "kernels/error.hpp"
#include "kernels/map.hpp"

namespace tactus::analysis {
namespace {

WallDemands demands_of(const WallImage& image, const WallSearchOptions& options) {
  const Extent matrix = image.matrix;
  const auto side_px = static_cast<float>(std::min(matrix.width, matrix.height));
  const auto [least_px, most_px] =
      options.cavity_radius_px.value_or(std::array{std::max(0.02F * side_px, 5.0F), 0.25F * side_px});
  if (options.cavity_radius_px && !(least_px >= 1 && least_px < most_px && 2 * least_px < side_px)) {
    throw UsageError(fmt::format(
        "the cavity's radius needs a least and a larger value that fit an image of {} x {} pixels, not {},{}",
        matrix.width, matrix.height, least_px, most_px));
  }
  const Point point = options.cavity_point_px.value_or(Point{});
  if (!image.contains(point)) {
    throw UsageError(fmt::format("the cavity's centre {},{} lies outside the image of {} x {} pixels",
                                 point.x, point.y, matrix.width, matrix.height));
  }
  return {options.least_quality, least_px, most_px, options.cavity_point_px.has_value(), point};
}

struct Lattice {
  std::vector<CirclePatch> patches;
  int seeds = 0;

  /// Circles with their centres in the box from `first` to `last`.
  void add(float radius_px, Point first, Point last) {
    if (last.x < first.x || last.y < first.y) return;
    constexpr int kSide = CirclePatch::kMostSide;
    const float spacing_px = CirclePatch::kSpacingRadii * radius_px;
    const int columns = static_cast<int>((last.x - first.x) / spacing_px) + 1;
    const int rows = static_cast<int>((last.y - first.y) / spacing_px) + 1;
    const auto first_peer = static_cast<int>(patches.size());
    const int peers = divide_up(columns, kSide) * divide_up(rows, kSide);
    for (int row = 0; row < rows; row += kSide) {
      for (int column = 0; column < columns; column += kSide) {
        patches.push_back({first + Point{column * spacing_px, row * spacing_px},
                           {std::min(kSide, columns - column), std::min(kSide, rows - row)},
                           radius_px,
                           first_peer,
                           peers,
                           seeds});
      }
    }
    seeds += std::min(peers, CirclePatch::kSeedsPerRadius);
  }
};

Lattice lattice_for(Extent matrix, const WallDemands& demands) {
  constexpr float kRadiusRatio = 1.2F;
  Lattice lattice;
  float radius_px = demands.least_radius_px;
  while (radius_px <= demands.most_radius_px) {
    Point first{radius_px, radius_px};
    Point last{matrix.width - 1 - radius_px, matrix.height - 1 - radius_px};
    if (demands.has_inner_point) {
      const Point hint = demands.inner_point;
      first = {std::max(first.x, hint.x - radius_px), std::max(first.y, hint.y - radius_px)};
      last = {std::min(last.x, hint.x + radius_px), std::min(last.y, hint.y + radius_px)};
    }
    lattice.add(radius_px, first, last);
    radius_px *= kRadiusRatio;
  }
  return lattice;
}

}  // namespace

struct WallSearch::Parts {
  WallImage image;
  WallDemands demands;
  Buffer<WallSearchState> state;
  Buffer<CirclePatch> patches;
  Buffer<ScoredCircle> winners;
  Buffer<ScoredCircle> seeds;
  Buffer<WallEllipses> candidates;
};

WallSearch::WallSearch(Stream& stream, const WallImage& image, const WallSearchOptions& options)
    : stream_(stream) {
  auto parts = std::make_unique<Parts>();
  parts->image = image;
  parts->demands = demands_of(image, options);
  parts->state = Buffer<WallSearchState>(stream, 1);
  // An image may be too small for any circle.
  if (const Lattice lattice = lattice_for(image.matrix, parts->demands); lattice.seeds > 0) {
    parts->patches = Buffer<CirclePatch>(stream, lattice.patches);
    parts->winners = Buffer<ScoredCircle>(stream, lattice.patches.size());
    parts->seeds = Buffer<ScoredCircle>(stream, lattice.seeds);
    parts->candidates = Buffer<WallEllipses>(stream, lattice.seeds);
  }
  parts_ = std::move(parts);
}

WallSearch::~WallSearch() = default;

void WallSearch::run() {
  const Parts& parts = *parts_;
  WallSearchState* state = parts.state.data();
  const auto patches = static_cast<int>(parts.patches.size());
  const auto seeds = static_cast<int>(parts.seeds.size());
  team_map(stream_, 1, FollowWalls{parts.image, parts.demands, state});
  stream_.when(has_searched(), [&] {
    reduce(stream_, parts.image.matrix.area(), MeanIntensity{parts.image, state});
    team_map(stream_, patches, ScoreCircles{parts.image, state, parts.patches.data(), parts.winners.data()});
    map(stream_, patches, ShortlistCircles{parts.patches.data(), parts.winners.data(), parts.seeds.data()});
    team_map(stream_, seeds, FitSeeds{parts.image, state, parts.seeds.data(), parts.candidates.data()});
    map(stream_, 1, ChooseWalls{parts.demands, parts.candidates.data(), seeds, state});
  });
}

const WallEllipses* WallSearch::ellipses() const { return &parts_->state.data()->walls; }

const int* WallSearch::has_searched() const { return &parts_->state.data()->must_search; }

}  // namespace tactus::analysis
