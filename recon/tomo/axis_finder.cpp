// Whatever stands still before the detector, such as a marker or the rim of a round field, matches its own
// mirror image. It cancels in the difference of two views, so what changes between views has the last word.
#include "recon/tomo/axis_finder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <random>
#include <span>

#include "kernels/cpu/host_rows.hpp"
#include "kernels/error.hpp"
#include "kernels/tomo/integral_kernels.hpp"
#include "recon/tomo/levels/shutters.hpp"
#include "recon/tomo/orbit.hpp"
#include "recon/tomo/survey.hpp"

namespace tactus::tomo {
namespace {

using std::numbers::pi;

/// Where the geometry has a ray, in pixels from the middle of a view.
struct Sample {
  int view;
  float x;
  float y;
};

/// The way back along a ray lies between two views, or just beyond them.
struct RayPair {
  Sample there;
  Sample back[2];
  float share_of_second;
};

/// Two pairs through the same pixel of different views.
using Trial = std::array<RayPair, 2>;

enum class Evidence { kViews, kChanges };

class PairDrawer {
 public:
  PairDrawer(const RowViews& views, const Orbit& orbit) : views_(views), orbit_(orbit), stops_(orbit.stops) {
    for (int view = 0; view < views.count(); ++view) to_pixels_.push_back(views.to_pixels(view));
    if (orbit.is_closed) stops_.push_back({stops_.front().view, stops_.front().angle_rad + 2 * pi, 0});
    for (const Orbit::Stop& stop : orbit.stops) {
      const auto has_way_back = [&](double side) {
        const ViewGeometry& view = views.views[stop.view];
        return way_back_rad(stop, view.detector + view.u * (side * views.layout.size.width)).has_value();
      };
      if (has_way_back(-0.5) || has_way_back(0.5)) opposed_.push_back(stop);
    }
  }

  /// Draws trials at random places, since interpolation smooths noise more in some than in others.
  std::vector<Trial> draw(int count) {
    constexpr int kPartnerAttempts = 8;
    std::vector<Trial> trials;
    std::uniform_real_distribution<float> anywhere(-0.5F, 0.5F);
    for (int attempts = 20 * count; attempts > 0 && !opposed_.empty() && std::ssize(trials) < count;
         --attempts) {
      const float x = anywhere(random_) * (views_.layout.size.width - 1);
      const float y = anywhere(random_) * (views_.layout.size.height - 1);
      const auto any_pair = [&] {
        const Orbit::Stop& stop = opposed_[random_() % opposed_.size()];
        return pair_for(stop, {stop.view, x, y});
      };
      const std::optional<RayPair> pair = any_pair();
      if (!pair) continue;
      Trial& trial = trials.emplace_back(Trial{*pair, *pair});
      for (int tried = 0; tried < kPartnerAttempts && trial[1].there.view == pair->there.view; ++tried)
        trial[1] = any_pair().value_or(*pair);
    }
    return trials;
  }

 private:
  std::optional<double> way_back_rad(const Orbit::Stop& stop, const Millimetres& pixel) const {
    const double ahead_rad = stop.angle_rad + pi + 2 * orbit_.fan_rad(views_.views[stop.view], pixel);
    if (orbit_.is_closed) return ahead_rad < stops_.back().angle_rad ? ahead_rad : ahead_rad - 2 * pi;
    // Half a turn of parallel beams has only its two ends, a step short of facing each other.
    const double slack_rad = stops_.front().share_rad + stops_.back().share_rad;
    for (const double angle_rad : {ahead_rad, ahead_rad - 2 * pi}) {
      if (angle_rad > -slack_rad / 2 && angle_rad < orbit_.arc_rad + slack_rad / 2) return angle_rad;
    }
    return std::nullopt;
  }

  std::optional<RayPair> pair_for(const Orbit::Stop& stop, const Sample& there) const {
    const ViewGeometry& view = views_.views[stop.view];
    const Millimetres pixel = view.detector + view.u * there.x + view.v * there.y;
    const std::optional<double> angle_rad = way_back_rad(stop, pixel);
    if (!angle_rad) return std::nullopt;
    const auto second = std::ranges::lower_bound(stops_.begin() + 1, stops_.end() - 1, *angle_rad, {},
                                                 &Orbit::Stop::angle_rad);
    const auto sample_in = [&](const Orbit::Stop& other) {
      const Transform turn = rigid_motion(orbit_.axis * (other.angle_rad - *angle_rad), {}, orbit_.centre);
      const Millimetres seen =
          move_point(to_pixels_[other.view], move_point(turn, orbit_.nearest_on_ray(view, pixel)));
      const Extent size = views_.layout.size;
      return Sample{other.view, static_cast<float>(seen.x / seen.z - (size.width - 1) / 2.0),
                    static_cast<float>(seen.y / seen.z - (size.height - 1) / 2.0)};
    };
    const double gap_rad = second->angle_rad - second[-1].angle_rad;
    return RayPair{there,
                   {sample_in(second[-1]), sample_in(*second)},
                   gap_rad > 0 ? static_cast<float>((*angle_rad - second[-1].angle_rad) / gap_rad) : 0};
  }

  const RowViews& views_;
  const Orbit& orbit_;
  std::vector<Orbit::Stop> stops_;
  std::vector<Orbit::Stop> opposed_;
  std::vector<Transform> to_pixels_;
  std::mt19937 random_{1};
};

class Judge {
 public:
  Judge(Stream& stream, const Problem& problem, const RowViews& views, std::span<const float> air)
      : stream_(stream),
        problem_(problem),
        air_(air),
        clear_(find_clear_columns(problem, views)),
        layout_(views.layout),
        aspect_(length(views.views[0].u) / length(views.views[0].v)) {}

  /// The variance of the pairs' differences over that of their values: 0 if they agree, 1 if they are
  /// unrelated.
  double mismatch(std::span<const Trial> trials, const AxisShift& shift, Evidence evidence) const {
    constexpr int kRun = 512;
    const auto tilt = static_cast<float>(std::tan(shift.tilt_degrees * pi / 180));
    const auto value = [&](const Sample& at) {
      return integral(at.view, at.x + shift.pixels + tilt * at.y / aspect_, at.y - tilt * at.x * aspect_);
    };
    const auto value_back = [&](const RayPair& pair) {
      return std::lerp(value(pair.back[0]), value(pair.back[1]), pair.share_of_second);
    };
    std::vector<Sums<6>> runs(divide_up(static_cast<int>(trials.size()), kRun));
    stream_.await_turn();  // where a GPU's job notices that it is cancelled
    cpu::for_each_row(stream_, static_cast<int>(runs.size()), 64 * kRun, [&](int run) {
      for (const auto& [pair, other] :
           trials.subspan(run * kRun, std::min<std::size_t>(kRun, trials.size() - run * kRun))) {
        float there = value(pair.there);
        float back = value_back(pair);
        float weight = 1;
        if (evidence == Evidence::kChanges) {
          const float other_there = value(other.there);
          const float other_back = value_back(other);
          // Behind lead there is little but noise.
          weight = std::exp(-std::max({there, back, other_there, other_back}));
          there -= other_there;
          back -= other_back;
        }
        if (std::isnan(there + back)) continue;
        runs[run] += Sums<6>{{1, weight, weight * (there - back), weight * squared(there - back),
                              weight * (there + back), weight * (squared(there) + squared(back))}};
      }
    });
    double sums[6]{};
    for (const Sums<6>& run : runs) std::transform(sums, sums + 6, run.value, sums, std::plus());
    const auto [count, weights, difference, difference_squares, total, squares] = sums;
    const double variation = squares - total * total / (2 * weights);
    const bool can_tell = count > 0.05 * trials.size() && variation > 1e-5 * squares + 1e-7 * weights;
    return can_tell ? (difference_squares - difference * difference / weights) / variation : 1;
  }

 private:
  /// Returns NaN off the detector, at a defect, and behind a shutter.
  float integral(int view, float from_middle_x, float from_middle_y) const {
    const auto [width, height] = layout_.size;
    const float x = from_middle_x + (width - 1) / 2.0F;
    const float y = from_middle_y + (height - 1) / 2.0F;
    if (!(x >= 0 && x < width - 1 && y > -0.5F && y < height - 0.5F)) return NAN;
    const int left = static_cast<int>(x);
    const int top = static_cast<int>(y);
    if (!clear_[top].contains(left) || !clear_[top].contains(left + 1)) return NAN;
    const auto in_row = [&](int row) {
      const float first = transmission_at(problem_, view, layout_.pixel(left, row));
      return first + (x - left) * (transmission_at(problem_, view, layout_.pixel(left + 1, row)) - first);
    };
    const float above = in_row(top);
    const float transmission =
        above + std::max(y - top, 0.0F) * (in_row(std::min(top + 1, height - 1)) - above);
    return transmission > 0 ? line_integral(transmission / air_[view]) : NAN;
  }

  Stream& stream_;
  const Problem& problem_;
  std::span<const float> air_;
  std::vector<Range> clear_;
  RowLayout layout_;
  float aspect_;
};

constexpr std::size_t kCoarseTrials = 4'000;

struct Fit {
  AxisShift best;
  double mismatch;
  std::optional<double> rival_pixels = {};  ///< far from the best, and about as good
};

Fit fit_axis_to(const Judge& judge, std::span<const Trial> trials, Extent size, Evidence evidence) {
  constexpr int kCoarseSteps = 100;
  const double coarse_pixels = 0.45 * size.width / kCoarseSteps;
  std::vector<std::pair<double, double>> coarse;  // mismatch and shift
  for (int step = -kCoarseSteps; step <= kCoarseSteps; ++step)
    coarse.emplace_back(judge.mismatch(trials.first(kCoarseTrials), {step * coarse_pixels, 0}, evidence),
                        step * coarse_pixels);
  std::ranges::sort(coarse);

  Fit fit{{coarse.front().second, 0}, judge.mismatch(trials, {coarse.front().second, 0}, evidence)};
  const auto moves = [&](double pixels, double degrees) {
    const AxisShift shift{fit.best.pixels + pixels, fit.best.tilt_degrees + degrees};
    if (std::abs(shift.tilt_degrees) >= 10) return false;
    const double mismatch = judge.mismatch(trials, shift, evidence);
    if (!(mismatch < fit.mismatch)) return false;
    fit = {shift, mismatch};
    return true;
  };
  const bool shows_tilt = size.height >= 16;
  for (double pixels = std::max(coarse_pixels, 1.0); pixels > 0.02;) {
    const double degrees = std::min(1.0, pixels / (size.height / 2.0) * 180 / pi);
    if (!(moves(pixels, 0) || moves(-pixels, 0) || (shows_tilt && (moves(0, degrees) || moves(0, -degrees)))))
      pixels /= 2;
  }
  const auto rival = std::ranges::find_if(
      coarse, [&](const auto& one) { return std::abs(one.second - fit.best.pixels) > 0.04 * size.width; });
  if (judge.mismatch(trials, {rival->second, fit.best.tilt_degrees}, evidence) < 1.25 * fit.mismatch + 1e-4)
    fit.rival_pixels = rival->second;
  return fit;
}

}  // namespace

AxisShift find_axis(Stream& stream, const Problem& problem, const RowViews& views,
                    std::span<const float> air) {
  constexpr int kTrials = 40'000;
  const std::optional<Orbit> orbit = Orbit::fit(views);
  const std::vector<Trial> trials = orbit ? PairDrawer(views, *orbit).draw(kTrials) : std::vector<Trial>();
  if (trials.size() < kCoarseTrials)
    throw Error("the axis can only be found from views that face each other; give it as a number");

  const Judge judge(stream, problem, views, air);
  const Fit of_views = fit_axis_to(judge, trials, views.layout.size, Evidence::kViews);
  const Fit of_changes = fit_axis_to(judge, trials, views.layout.size, Evidence::kChanges);
  // The views as a whole are less noisy, and are all that a round object on the axis gives.
  const bool has_changes = of_changes.mismatch < 0.9;
  const double slack = std::min(0.25 * of_changes.mismatch, 0.05 * (1 - of_changes.mismatch)) + 1e-4;
  const bool is_contradicted =
      has_changes && judge.mismatch(trials, of_views.best, Evidence::kChanges) > of_changes.mismatch + slack;
  const double most_of_views = has_changes ? 0.5 : 0.2;
  if (!is_contradicted && of_views.mismatch < most_of_views && !of_views.rival_pixels) return of_views.best;
  if (of_changes.mismatch < 0.7 && !of_changes.rival_pixels) return of_changes.best;
  if (const Fit& fit = has_changes ? of_changes : of_views; fit.rival_pixels && fit.mismatch < 0.5) {
    throw Error(fmt::format(
        "the views cannot tell the axis, as {:.1f} and {:.1f} pixels fit about as well; give it as a number",
        fit.best.pixels, *fit.rival_pixels));
  }
  throw Error("no axis makes opposite views agree; check the geometry, or give the axis as a number");
}

}  // namespace tactus::tomo
