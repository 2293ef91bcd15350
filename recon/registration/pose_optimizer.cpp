#include "recon/registration/pose_optimizer.hpp"

#include <algorithm>
#include <utility>

namespace tactus::registration {
namespace {

constexpr double kSurveyPixels = 0.4;
constexpr double kSettledPixels = 0.05;
constexpr double kNearPixels = 0.15;
constexpr double kShortestStepPixels = 0.125;
constexpr double kLongestStepPixels = 4;

/// Returns for each i, and each j up to i, a step forwards and one backwards: along axis i + axis j, or along
/// axis i alone if they are one.
std::vector<Vector6> survey_steps(Survey survey) {
  std::vector<Vector6> steps;
  for (int i = 0; i < kFreedoms; ++i) {
    for (int j = survey == Survey::kFull ? 0 : i; j <= i; ++j) {
      for (const double length : {kSurveyPixels, -kSurveyPixels}) {
        Vector6& step = steps.emplace_back();
        step[i] = step[j] = i == j ? length : length / std::sqrt(2.0);
      }
    }
  }
  return steps;
}

double size_of(const Matrix6& matrix) {
  Vector6 rows{};
  std::transform(matrix.begin(), matrix.end(), rows.begin(), norm);
  return norm(rows);
}

}  // namespace

PoseOptimizer::PoseOptimizer(const PoseSpace& space, double pixel_mm, const Transform& pose,
                             double similarity, Survey survey)
    : space_(space),
      survey_(survey),
      pixel_mm_(pixel_mm),
      pose_(pose),
      similarity_(similarity),
      steps_(survey_steps(survey)),
      best_similarity_(similarity) {}

std::vector<Transform> PoseOptimizer::next_poses() const {
  std::vector<Transform> poses;
  poses.reserve(steps_.size());
  for (const Vector6& step : steps_) poses.push_back(space_.moved(pose_, step, pixel_mm_));
  return poses;
}

void PoseOptimizer::learn(std::span<const double>& similarities) {
  if (has_settled()) return;
  const std::span<const double> own = similarities.first(steps_.size());
  similarities = similarities.subspan(own.size());
  if (const auto best = std::max_element(own.begin(), own.end()); *best > best_similarity_) {
    best_similarity_ = *best;
    best_step_ = steps_[best - own.begin()];
  }
  if (surveys_) {
    fit_model(own);
    steps_ = model_steps();
  } else {
    take_best_step();
  }
  surveys_ = !surveys_;
}

void PoseOptimizer::fit_model(std::span<const double> survey) {
  const bool is_full = survey_ == Survey::kFull;
  const auto pair = [&](int i, int j) { return survey.subspan((is_full ? i * (i + 1) : 0) + 2 * j, 2); };
  const auto bend = [&](int i, int j) {
    return (2 * similarity_ - pair(i, j)[0] - pair(i, j)[1]) / (kSurveyPixels * kSurveyPixels);
  };
  const Vector6 last_slope = slope_;
  const Matrix6 last_curvature = std::exchange(curvature_, {});
  for (int i = 0; i < kFreedoms; ++i) {
    slope_[i] = (pair(i, i)[0] - pair(i, i)[1]) / (2 * kSurveyPixels);
    curvature_[i][i] = bend(i, i);
    for (int j = 0; is_full && j < i; ++j)
      curvature_[i][j] = curvature_[j][i] = bend(i, j) - (bend(i, i) + bend(j, j)) / 2;
  }
  if (!is_full) learn_coupling(last_slope, last_curvature);
}

/// Updates the last curvature by how the slope has changed (BFGS), and scales it to the diagonal just
/// measured.
void PoseOptimizer::learn_coupling(const Vector6& last_slope, const Matrix6& last_curvature) {
  Vector6 fall{};
  Vector6 expected{};
  for (int i = 0; i < kFreedoms; ++i) {
    fall[i] = last_slope[i] - slope_[i];
    expected[i] = dot_of(last_curvature[i], last_step_);
  }
  const double seen_along = dot_of(fall, last_step_);
  const double expected_along = dot_of(expected, last_step_);
  if (!(seen_along > 0 && expected_along > 0)) return;
  const auto updated = [&](int i, int j) {
    return last_curvature[i][j] + fall[i] * fall[j] / seen_along - expected[i] * expected[j] / expected_along;
  };
  const auto scale = [&](int i) {
    return curvature_[i][i] > 0 && updated(i, i) > 0 ? std::sqrt(curvature_[i][i] / updated(i, i)) : 0;
  };
  for (int i = 0; i < kFreedoms; ++i) {
    for (int j = 0; j < i; ++j) curvature_[i][j] = curvature_[j][i] = updated(i, j) * scale(i) * scale(j);
  }
}

/// As the damping falls, the step grows from a short one up the slope to Newton's (Levenberg and Marquardt).
/// The longest is kept below each of a ladder of doubling lengths.
std::vector<Vector6> PoseOptimizer::model_steps() const {
  constexpr int kDampings = 48;
  constexpr double kEasing = 0.8;
  std::vector<Vector6> steps(1);
  double rung = kShortestStepPixels;
  double damping = size_of(curvature_) + norm(slope_) / rung;
  for (int attempt = 0; attempt < kDampings; ++attempt, damping *= kEasing) {
    const auto factors = Cholesky::of(curvature_, damping);
    if (!factors) break;
    const Vector6 step = factors->solve(slope_);
    if (norm(step) > kLongestStepPixels) break;
    if (norm(step) > rung) steps.emplace_back();
    while (norm(step) > rung) rung *= 2;
    steps.back() = step;
  }
  return steps;
}

void PoseOptimizer::take_best_step() {
  pose_ = space_.moved(pose_, best_step_, pixel_mm_);
  similarity_ = best_similarity_;
  const bool has_arrived = norm(best_step_) < (survey_ == Survey::kFull ? kSettledPixels : kNearPixels);
  steps_ = has_arrived ? std::vector<Vector6>{} : survey_steps(survey_);
  last_step_ = std::exchange(best_step_, {});
}

bool PoseOptimizer::is_on_peak(double loss, double distance_mm) const {
  constexpr double kLeastShareOfCurvature = 1e-3;
  const double needed = 2 * loss * (pixel_mm_ * pixel_mm_) / (distance_mm * distance_mm);
  const Matrix6 motion = space_.whole_motion();
  Matrix6 excess = curvature_;
  for (int i = 0; i < kFreedoms; ++i) {
    for (int j = 0; j < kFreedoms; ++j) excess[i][j] -= needed * motion[i][j];
  }
  return Cholesky::of(excess) && Cholesky::of(curvature_, -kLeastShareOfCurvature * size_of(curvature_));
}

}  // namespace tactus::registration
