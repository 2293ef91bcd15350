#include "recon/registration/global/global_search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/cpu/host_rows.hpp"
#include "kernels/runtime/job_buffer.hpp"
#include "recon/registration/global/response_map.hpp"
#include "recon/registration/pose_space.hpp"

namespace tactus::registration {
namespace {

constexpr int kTurns = 30;
constexpr double kScaleStep = 1.13;

struct Proposal {
  double score;
  Transform pose;
  Millimetres anchor;  ///< in the room
};

double turn_of(int placement) { return 2 * std::numbers::pi * (placement % kTurns) / kTurns; }

/// The placements have `scales` sizes around 1.
double scale_of(int placement, int scales) {
  const int from_middle = placement / kTurns - scales / 2;
  return std::pow(kScaleStep, from_middle);
}

/// Returns the `count` best fits of the templates in one view.
std::vector<Proposal> best_fits(Stream& stream, const EdgeTemplates& templates, const ResponseMap& map,
                                int scales, int count) {
  std::vector<TemplatePlacement> placements(kTurns * scales);
  for (int index = 0; index < std::ssize(placements); ++index)
    placements[index] = map.placement(turn_of(index), scale_of(index, scales));
  TemplateSweep sweep = map.layout();
  sweep.templates = EdgeTemplates::kCount;
  sweep.placement_count = std::ssize(placements);
  const JobBuffer points_on_device(stream, templates.points);
  const JobBuffer placements_on_device(stream, placements);
  const JobBuffer responses_on_device(stream, map.responses());
  const JobBuffer<TemplatePeak> peaks_on_device(stream, sweep.items());
  sweep.points = points_on_device.data();
  sweep.placements = placements_on_device.data();
  sweep.responses = responses_on_device.data();
  sweep.peaks = peaks_on_device.data();
  sweep_templates(stream, sweep);
  std::vector<TemplatePeak> peaks(sweep.items());
  stream.copy_in_gaps(peaks.data(), sweep.peaks, peaks.size() * sizeof(TemplatePeak));

  std::vector<std::pair<double, int>> ranks(peaks.size());
  for (int item = 0; item < std::ssize(peaks); ++item)
    ranks[item] = {peaks[item].sum * templates.norms[sweep.template_of(item)], item};
  const auto last = ranks.begin() + std::min<std::ptrdiff_t>(count, std::ssize(ranks));
  std::partial_sort(ranks.begin(), last, ranks.end(), std::greater());
  std::vector<Proposal> fits;
  for (const auto& [score, item] : std::span(ranks.begin(), last)) {
    const int placement = sweep.placement_of(item);
    const Millimetres anchor =
        map.point_at(peaks[item].position, map.distance_mm() / scale_of(placement, scales));
    const Transform turned =
        compose(rigid_motion({0, 0, turn_of(placement)}, {}), templates.frames[sweep.template_of(item)]);
    fits.push_back({score, compose(map.frame_at(anchor), turned), anchor});
  }
  return fits;
}

/// Slides a fit along its ray from `source` to where the other view agrees best, and adds that view's score.
void find_depth(Proposal& fit, const Millimetres& source, const EdgeTemplates& templates,
                const ResponseMap& other, double step_mm) {
  const Transform to_axes = compose(inverse(other.frame_at(fit.anchor)), fit.pose);
  const int index = templates.nearest_to({to_axes[2][0], to_axes[2][1], to_axes[2][2]});
  const Transform turn = compose(to_axes, inverse(templates.frames[index]));
  const TemplatePlacement placement =
      other.placement(std::atan2(turn[1][0] - turn[0][1], turn[0][0] + turn[1][1]),
                      other.distance_mm() / length(fit.anchor - other.source()));
  std::array<int, kTemplatePoints> offsets{};
  for (int point = 0; point < kTemplatePoints; ++point)
    offsets[point] =
        placement.offset_of(templates.points[index * kTemplatePoints + point], other.layout().map());

  constexpr double kMostSteps = 64;
  const int steps = std::min(kMostSteps, std::ceil((kScaleStep - 1) * length(fit.anchor - source) / step_mm));
  const Millimetres step = unit(fit.anchor - source) * step_mm;
  int best_sum = 0;
  Millimetres best_shift{};
  for (int along = -steps; along <= steps; ++along) {
    const std::optional<int> position = other.position_of(fit.anchor + step * along);
    if (!position) continue;
    int sum = 0;
    for (const int offset : offsets) sum += other.responses()[*position + offset];
    if (sum <= best_sum) continue;
    best_sum = sum;
    best_shift = step * along;
  }
  fit = {fit.score + best_sum * templates.norms[index], compose(rigid_motion({}, best_shift), fit.pose),
         fit.anchor + best_shift};
}

}  // namespace

std::vector<Transform> propose_poses(Matcher& matcher, const LevelPlan& plan, const Search& search,
                                     std::span<const View> views, const std::function<void()>& after_step) {
  constexpr int kFitsPerPose = 24;
  constexpr double kLeastPixelsApart = 2.5;
  constexpr double kRadiusInPixels = 10;
  Stream& stream = matcher.stream();
  const Level& level = search.level;
  std::vector<ResponseMap> maps;
  double distance_mm = 0;
  for (const View& view : views)
    distance_mm += maps.emplace_back(stream, view, plan.middle, level.pixel_mm).distance_mm() / views.size();

  std::vector<Proposal> proposals;
  const std::vector<Millimetres> anchors = choose_anchors(*level.volume, plan.field_mm, search.most_anchors);
  for (const Millimetres& anchor : anchors) {
    const EdgeTemplates templates(matcher, search, anchor, distance_mm);
    for (std::size_t view = 0; view < maps.size(); ++view) {
      std::vector<Proposal> fits = best_fits(stream, templates, maps[view], plan.has_depth ? 3 : 5,
                                             divide_up(kFitsPerPose * search.proposals, std::ssize(anchors)));
      if (maps.size() == 2) {
        cpu::for_each_row(stream, fits.size(), 64 * kTemplatePoints, [&](int fit) {
          find_depth(fits[fit], maps[view].source(), templates, maps[1 - view], level.pixel_mm);
        });
      }
      proposals.insert(proposals.end(), fits.begin(), fits.end());
      after_step();
    }
  }

  std::ranges::stable_sort(proposals, std::greater(), &Proposal::score);
  std::vector<Transform> poses;
  for (const Proposal& proposal : proposals) {
    const auto is_near = [&](const Transform& pose) {
      return distance_in_views_mm(proposal.pose, pose, proposal.anchor, kRadiusInPixels * level.pixel_mm,
                                  views) < kLeastPixelsApart * level.pixel_mm;
    };
    if (std::ranges::none_of(poses, is_near)) poses.push_back(proposal.pose);
    if (std::ssize(poses) == search.proposals) break;
  }
  return poses;
}

}  // namespace tactus::registration
