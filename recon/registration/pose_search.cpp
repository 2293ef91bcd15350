#include "recon/registration/pose_search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "recon/registration/features.hpp"
#include "recon/registration/global/global_search.hpp"
#include "recon/registration/refiner.hpp"
#include "recon/registration/verdict.hpp"

namespace tactus::registration {
namespace {

using Candidates = std::vector<PoseOptimizer>;  ///< the best come first

constexpr int kRoughSteps = 6;
constexpr double kSamePeakPixels = 1;

std::vector<Transform> poses_of(const Candidates& candidates) {
  std::vector<Transform> poses(candidates.size());
  std::ranges::transform(candidates, poses.begin(), &PoseOptimizer::pose);
  return poses;
}

/// The first view, and the one that is most nearly at right angles to it.
std::vector<View> widest_pair(const std::vector<View>& views) {
  const auto ray = [](const View& view) { return unit(view.geometry.detector - view.geometry.source); };
  if (views.size() <= 2) return views;
  return {views.front(), *std::ranges::min_element(views.begin() + 1, views.end(), {}, [&](const View& view) {
            return std::abs(dot(ray(view), ray(views.front())));
          })};
}

class PoseSearch {
 public:
  PoseSearch(Matcher& matcher, const Problem& problem, const Options& options, Finish finish,
             const Progress& progress)
      : matcher_(matcher),
        problem_(problem),
        options_(options),
        finish_(finish),
        progress_(progress),
        plan_(plan_levels(problem, options)),
        refiner_(refiner_of(problem.views)) {}

  Result run() {
    begin_phase(0.3);
    Candidates candidates = search_near_start();
    std::optional<Evidence> evidence = examine(candidates);
    if (options_.reach == Reach::kGlobal) {
      begin_phase(0.8);
      for (const Search& search : plan_.searches) {
        const Candidates found = search_everywhere(search);
        candidates.insert(candidates.end(), found.begin(), found.end());
        evidence = examine_with_rivals(candidates);
        if (evidence && (evidence->looks_swapped() || objection_to(*evidence, problem_.views, false).empty()))
          break;
      }
    }
    if (!evidence) {
      const Millimetres centre = move_point(problem_.start, centre_of(problem_.ct->finest().grid));
      throw UnusableViews(fmt::format(
          "no ray meets the volume, whose centre starts at ({:.0f}, {:.0f}, {:.0f}) mm; check the "
          "geometry and the start pose",
          centre.x, centre.y, centre.z));
    }
    begin_phase(1);
    conclude(*evidence);
    if (progress_) progress_(1);
    return std::move(result_);
  }

 private:
  const Level& judged() const { return plan_.levels[plan_.judged]; }
  std::span<const Level> levels_to_judged() const { return std::span(plan_.levels).first(plan_.judged + 1); }
  int rough_steps() const { return std::min(kRoughSteps, options_.most_steps); }
  int number_of(int view) const { return problem_.views[view].number.value_or(view); }

  Refiner refiner_of(std::span<const View> views) {
    return {matcher_, views, [this](long drrs) {
              ++result_.rounds;
              result_.drrs += drrs;
              advance();
            }};
  }

  void begin_phase(double end) {
    share_done_ = phase_end_;
    phase_end_ = end;
  }

  /// How many rounds a phase will take is not known.
  void advance() {
    share_done_ += (phase_end_ - share_done_) / 16;
    if (progress_) progress_(share_done_);
  }

  /// Returns the poses of up to `count` candidates that are on different peaks and could still win.
  std::vector<Transform> survivors(const Refiner& refiner, const Candidates& candidates, int count) const {
    constexpr double kLeastShareOfBest = 0.7;
    Candidates kept;
    for (const PoseOptimizer& candidate : candidates) {
      const auto is_same = [&](const PoseOptimizer& other) {
        return refiner.pixels_apart(other, candidate.pose()) < kSamePeakPixels;
      };
      if (std::ssize(kept) < options_.finalists ||
          (std::ssize(kept) < count &&
           candidate.similarity() > kLeastShareOfBest * candidates.front().similarity() &&
           std::ranges::none_of(kept, is_same)))
        kept.push_back(candidate);
    }
    return poses_of(kept);
  }

  Candidates search_near_start() {
    constexpr int kScatteredPerCandidate = 64;
    const Level& coarsest = plan_.levels.front();
    refiner_.load(coarsest);
    for (int view = 0; view < std::ssize(problem_.views); ++view) {
      if (matcher_.is_blank(view))
        throw UnusableViews(
            fmt::format("view {} is blank where it is not masked; leave it out", number_of(view)));
    }
    const auto space = PoseSpace::at(problem_.ct->finest().grid, problem_.start, refiner_.views_at(coarsest));
    if (!space) return {};
    int count = std::max(options_.candidates, options_.finalists);
    const std::vector<Transform> starts = space->scatter(kScatteredPerCandidate * count, options_.search_mm,
                                                         options_.search_degrees * std::numbers::pi / 180);
    const std::vector<double> at_starts = refiner_.rate(starts);
    const auto [worst, best] = std::ranges::minmax(at_starts);
    looks_inverted_ = -worst > 2 * std::max(best, 0.0);
    Candidates candidates = refiner_.refine(starts, at_starts, count, Survey::kAxes,
                                            std::min(2 * kRoughSteps, options_.most_steps));
    for (const Level& level : levels_to_judged().subspan(1)) {
      count = std::max(1, count / 4);
      std::vector<Transform> poses = survivors(refiner_, candidates, count);
      refiner_.load(level);
      // Coarse pixels blend a small bone with its neighbours, and may lead away from a good start.
      poses.push_back(problem_.start);
      poses = survivors(refiner_, refiner_.refine(poses, Survey::kAxes, 0), count + 1);
      candidates = refiner_.refine(poses, Survey::kAxes, rough_steps());
    }
    if (problem_.ct->is_cut_out() && options_.candidates > 1) {
      // Until the pixels are fine, its neighbours may also outdo the bone itself.
      std::vector own{problem_.start};
      Candidates peak;
      for (const Level& level : levels_to_judged()) {
        refiner_.load(level);
        peak = refiner_.refine(own, Survey::kAxes, 2 * rough_steps());
        own = poses_of(peak);
      }
      candidates.insert(candidates.end(), peak.begin(), peak.end());
      std::ranges::stable_sort(candidates, std::greater(), &PoseOptimizer::similarity);
    }
    return candidates;
  }

  /// Takes the best of the candidates to its peak at the level that is judged, which has to be loaded.
  std::optional<Evidence> examine(Candidates& candidates) {
    if (candidates.empty()) return std::nullopt;
    const Candidates peaks =
        refiner_.refine(survivors(refiner_, candidates, 1), Survey::kFull, options_.most_steps);
    if (peaks.empty()) return std::nullopt;
    candidates.front() = peaks.front();
    Evidence evidence{
        .best = peaks.front(), .fits = {}, .looks_inverted = looks_inverted_, .has_depth = plan_.has_depth};
    const DrrStack drrs = matcher_.drrs(evidence.best.pose());
    for (const View& view : refiner_.views_at(judged()))
      evidence.fits.push_back(
          measure_edge_fit(matcher_.stream(), view, drrs.of_view(evidence.fits.size()), judged()));
    return evidence;
  }

  /// Refines poses at ever finer levels down to the judged one, and keeps fewer at each.
  Candidates descend(Refiner& refiner, const Level& from, std::vector<Transform> poses, int finalists) {
    Candidates candidates;
    for (const Level& level : levels_to_judged()) {
      const bool is_last = &level == &judged();
      if (!is_last && level.pixel_mm > 0.8 * from.pixel_mm) continue;
      if (!candidates.empty())
        poses = survivors(refiner, candidates,
                          is_last ? finalists : std::max<int>(finalists, std::ssize(poses) / 3));
      refiner.load(level);
      candidates = refiner.refine(poses, refiner.rate(poses), is_last ? finalists : std::ssize(poses),
                                  Survey::kAxes, rough_steps());
    }
    return candidates;
  }

  /// Ends at the level that is judged.
  Candidates search_everywhere(const Search& search) {
    constexpr int kFinalists = 5;
    constexpr int kFirstSteps = 4;
    std::vector<View> pair = widest_pair(refiner_.views_at(search.level));
    if (search.uses_details) std::ranges::transform(pair, pair.begin(), details_of);
    const std::vector<Transform> poses = propose_poses(matcher_, plan_, search, pair, [this] { advance(); });
    Refiner rough = refiner_of(pair);
    Level as_binned = search.level;
    as_binned.binning = 1;
    rough.load(as_binned);
    const Candidates first = rough.refine(poses, Survey::kAxes, std::min(kFirstSteps, options_.most_steps));
    return descend(refiner_, search.level, survivors(rough, first, search.refined), kFinalists);
  }

  std::optional<Evidence> examine_with_rivals(Candidates& candidates) {
    constexpr double kRivalPixels = 2;
    constexpr double kNearMm = 15;
    std::ranges::stable_sort(candidates, std::greater(), &PoseOptimizer::similarity);
    std::optional<Evidence> evidence = examine(candidates);
    if (!evidence) return evidence;
    const PoseOptimizer& best = evidence->best;
    evidence->is_near_start = refiner_.pixels_apart(best, problem_.start) * judged().pixel_mm < kNearMm;
    evidence->rival = 0;
    for (const PoseOptimizer& other : std::span(candidates).subspan(1)) {
      const double pixels = refiner_.pixels_apart(best, other.pose());
      if (pixels < kRivalPixels || refiner_.leads_to(other, best)) continue;
      evidence->rival = other.similarity() / best.similarity();
      evidence->rival_mm = pixels * judged().pixel_mm;
      break;
    }
    if (problem_.views.size() == 2)
      evidence->swapped = similarity_if_swapped(best.pose()) / best.similarity();
    return evidence;
  }

  /// A nearly symmetric body fits swapped views quite well, if it is turned to suit one of them. So the pose
  /// is carried from each beam over to the other, and refined there.
  double similarity_if_swapped(const Transform& pose) {
    std::vector<View> views = problem_.views;
    std::swap(views[0].geometry, views[1].geometry);
    const auto frame = [&](int view) {
      const ViewGeometry& geometry = problem_.views[view].geometry;
      const Millimetres way = geometry.detector - geometry.source;
      return frame_along(way, geometry.u,
                         geometry.source + unit(way) * length(plan_.middle - geometry.source));
    };
    const Transform across = compose(frame(1), inverse(frame(0)));
    Refiner refiner = refiner_of(views);
    const Level& coarsest = plan_.levels.front();
    refiner.load(coarsest);
    Candidates candidates = refiner.refine(std::array{compose(across, pose), compose(inverse(across), pose)},
                                           Survey::kAxes, 2 * kRoughSteps);
    candidates = descend(refiner, coarsest, poses_of(candidates), 1);
    return candidates.empty() ? 0 : candidates.front().similarity();
  }

  void conclude(const Evidence& evidence) {
    result_.pose = evidence.best.pose();
    result_.agreement = evidence.least_agreement();
    result_.alignment = evidence.least_alignment();
    result_.rival = evidence.rival;
    result_.reason = objection_to(evidence, problem_.views, options_.needs_depth);
    result_.visible_centre = evidence.best.space().pivot();
    if (objection_to(evidence, problem_.views, false).empty())
      result_.depth_error_mm = depth_error_mm(evidence, problem_.views);
    const Level& finest = finish_ == Finish::kPolished ? plan_.levels.back() : judged();
    for (const Level* level = &judged() + 1; level <= &finest; ++level) {
      refiner_.load(*level);
      polish();
    }
    refiner_.load(finest, options_.measure);
    // Saturation costs some precision, which the plain measure regains if the views hold little but the CT.
    constexpr double kCleanSimilarity = 0.7;
    if (options_.measure == Measure::kCrossCorrelation ||
        (finish_ == Finish::kPolished &&
         std::ranges::min(matcher_.similarities({&result_.pose, 1}).front()) > kCleanSimilarity))
      polish();

    const std::vector<double> similarities = matcher_.similarities({&result_.pose, 1}).front();
    result_.view_similarities = similarities;
    result_.similarity = std::accumulate(similarities.begin(), similarities.end(), 0.0) / similarities.size();
    if (const auto worst = std::ranges::min_element(similarities);
        *worst < options_.least_similarity.value_or(-1)) {
      result_.reason =
          fmt::format("the match is poor: view {} has a similarity of {:.2f}, and needs {:.2f}",
                      number_of(worst - similarities.begin()), *worst, *options_.least_similarity);
    }
    result_.converged = result_.reason.empty();
    if (options_.keeps_drrs)
      result_.pictures = {finest.binning, matcher_.drrs(problem_.start), matcher_.drrs(result_.pose)};
  }

  void polish() {
    const Candidates peaks =
        refiner_.refine(std::vector(options_.finalists, result_.pose), Survey::kFull, rough_steps());
    if (!peaks.empty()) result_.pose = peaks.front().pose();
  }

  Matcher& matcher_;
  const Problem& problem_;
  const Options& options_;
  Finish finish_;
  const Progress& progress_;
  LevelPlan plan_;
  Refiner refiner_;
  double share_done_ = 0;
  double phase_end_ = 0;
  bool looks_inverted_ = false;
  Result result_;
};

}  // namespace

Result search_pose(Matcher& matcher, const Problem& problem, const Options& options, Finish finish,
                   const Progress& progress) {
  return PoseSearch(matcher, problem, options, finish, progress).run();
}

}  // namespace tactus::registration
