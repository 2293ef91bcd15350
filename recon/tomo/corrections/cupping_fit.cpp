#include "recon/tomo/corrections/cupping_fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <bit>

#include "recon/tomo/corrections/slope_cells.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tomo {
namespace {

// The terms are hardening, the three shares of scatter, and two paddings. The paddings stand for what is not
// known of an object that overhangs the detector; they are fitted, and never applied.
constexpr int kCorrections = 4;
constexpr int kTerms = kCorrections + 2;
constexpr int kHardening = 0;
constexpr int kObject = 1;
constexpr int kUniform = 3;
constexpr std::array kOtherPaddings{0.08, 0.5};

using Terms = Eigen::Matrix<double, kTerms, 1>;
using Normal = Eigen::Matrix<double, kTerms, kTerms>;
/// Has a bit for each term.
using TermSet = unsigned;
constexpr TermSet kScatterTerms = 0b1110;
constexpr TermSet kPaddingTerms = 0b110000;

bool has(TermSet set, int term) { return (set >> term & 1U) != 0; }

/// Where cupping cannot tell the terms apart, they take shares like these.
Terms usual_amounts() { return (Terms() << 0.05, 0.08, 0.04, 0.01, 0.5, 0.5).finished(); }

ViewCorrections as_corrections(const Terms& terms) { return {terms[0], {terms[1], terms[2], terms[3]}}; }

/// The slopes as a linear function of the terms.
class SlopeModel {
 public:
  struct Slope {
    double value;  ///< without any of the terms
    Terms change;
    double weight;
  };
  struct Solution {
    Terms terms;
    double cost;  ///< is a chi-square, in which outliers count less
    double deviation;
    Normal normal;  ///< of the slopes alone
  };

  /// Fits by reweighted least squares with Cauchy's loss. Without a deviation, it is estimated too.
  Solution solve(TermSet set, std::optional<double> deviation = {}) const {
    constexpr int kPasses = 10;
    constexpr double kCauchyWidth = 2.4;
    constexpr double kLeastDeviation = 0.004;  // which FDK's own errors reach
    const Terms prior = usual_amounts().cwiseAbs2().cwiseInverse();
    Terms used;
    for (int term = 0; term < kTerms; ++term) used[term] = has(set, term) ? 1 : 0;
    Solution solution{Terms::Zero(), 0, 0, Normal::Zero()};
    std::vector<float> misses(slopes.size());
    for (int pass = 0;; ++pass) {
      for (std::size_t index = 0; index < slopes.size(); ++index) {
        const Slope& slope = slopes[index];
        misses[index] = std::abs(slope.value + slope.change.dot(solution.terms)) * std::sqrt(slope.weight);
      }
      solution.deviation =
          deviation ? *deviation : std::max(1.48 * xray::quantile(misses, 0.5), kLeastDeviation);
      solution.cost = prior.dot(solution.terms.cwiseAbs2());
      solution.normal.setZero();
      Terms pull = Terms::Zero();
      for (std::size_t index = 0; index < slopes.size(); ++index) {
        const double excess = std::pow(misses[index] / (kCauchyWidth * solution.deviation), 2);
        const double weight = slopes[index].weight / ((1 + excess) * solution.deviation * solution.deviation);
        const Terms change = slopes[index].change.cwiseProduct(used);
        solution.cost += kCauchyWidth * kCauchyWidth * std::log1p(excess);
        solution.normal += weight * change * change.transpose();
        pull -= weight * slopes[index].value * change;
      }
      if (pass == kPasses) return solution;
      solution.terms = solved(solution.normal + Normal(prior.asDiagonal()), pull);
    }
  }

  static Terms solved(const Normal& normal, const Terms& pull) { return normal.ldlt().solve(pull); }

  /// Returns the RMS slope that the corrections take away.
  double effect(Terms terms) const {
    terms.tail<kTerms - kCorrections>().setZero();
    double squares = 0;
    double weights = 0;
    for (const Slope& slope : slopes) {
      squares += slope.weight * std::pow(slope.change.dot(terms), 2);
      weights += slope.weight;
    }
    return std::sqrt(squares / weights);
  }

  std::vector<Slope> slopes;
  Terms gains = Terms::Zero();  ///< tell how much each term scales the fine detail
};

class CuppingFit {
 public:
  CuppingFit(Stream& stream, const BinnedScan& scan, const CorrectionOptions& options)
      : stream_(stream),
        scan_(scan),
        grid_(scan.exact_grid()),
        wanted_((options.finds_hardening ? 1U : 0U) | (options.finds_scatter ? kScatterTerms : 0U)),
        // Nearly every beam hardens, and that must not be taken for scatter.
        free_(wanted_ | (options.hardening ? 0U : 1U)),
        paddings_(scan.edge_integral(0.98) > kOverhangingIntegral ? kPaddingTerms : 0U),
        deepest_(std::max(scan.integral(0.98), 0.1F)) {
    const Scatter scatter = options.scatter.value_or(Scatter());
    given_ << options.hardening.value_or(0), scatter.object, scatter.glare, scatter.uniform, 0, 0;
  }

  FoundCupping run() {
    constexpr int kMostSteps = 6;
    constexpr double kSettledSlope = 0.004;
    const Volume plain = reconstruct(Terms::Zero());
    Terms terms = has(wanted_, kUniform) ? first_guess(plain) : Terms::Zero();
    for (int step = 0; step < kMostSteps; ++step) {
      const std::optional<SlopeModel> model = linearize(terms, terms.isZero(0) ? plain : reconstruct(terms));
      if (!model) return {as_corrections(given_), true};
      const Terms best = choose(*model);
      if (best.isZero(0)) return {as_corrections(given_), !would_stand_out(*model)};
      if (!explains(*model, best)) return {as_corrections(given_), true};
      // The model's slopes are relative to the detail, which the terms scale too.
      const Terms change = (best - terms) / std::max(1 - model->gains.dot(best - terms), 0.7);
      terms = (best.array() > 0).select((terms + change).cwiseMax(0), 0);
      if (model->effect(change) < kSettledSlope) break;
    }
    // The cupping of an object that overhangs is partly from that, so it proves nothing.
    if (paddings_ == 0 && !is_flatter(reconstruct(terms), plain)) return {as_corrections(given_), true};
    // Rounded, the numbers that are reported give the same volume again.
    for (int term = 0; term < kTerms; ++term)
      terms[term] = has(wanted_, term) ? std::round(terms[term] * 1e5) / 1e5 : 0;
    return {as_corrections(given_ + terms)};
  }

 private:
  static constexpr float kOverhangingIntegral = 0.2F;
  /// A correction has to lower the chi-square by this much, as five standard deviations would.
  static constexpr double kLeastEvidence = 25;

  Volume reconstruct(const Terms& terms, double padding = Options().padding) const {
    return scan_.reconstruct(stream_, grid_, {as_corrections(given_ + terms), Filter::kHann, padding});
  }

  static double roughness(const SlopeCells& cells, const Volume& volume) {
    const std::vector<double> slopes = cells.slopes(volume);
    double sum = 0;
    double weights = 0;
    for (std::size_t index = 0; index < slopes.size(); ++index) {
      sum += cells.weights()[index] * std::abs(slopes[index]);
      weights += cells.weights()[index];
    }
    return weights > 0 ? sum / weights : HUGE_VAL;
  }

  bool is_flatter(const Volume& corrected, const Volume& plain) const {
    const SlopeCells cells(stream_, scan_, corrected);
    return roughness(cells, corrected) * cells.gain(plain) < roughness(cells, plain);
  }

  /// Heavy scatter is far from linear, so the search starts from the best of a few uniform levels.
  Terms first_guess(const Volume& plain) const {
    Terms best = Terms::Zero();
    double least = roughness(SlopeCells(stream_, scan_, plain), plain);
    for (const double share : {0.4, 0.7, 0.85}) {
      const Terms terms = Terms::Unit(kUniform) * (share * std::exp(-deepest_));
      const Volume volume = reconstruct(terms);
      const double rough = roughness(SlopeCells(stream_, scan_, volume), volume);
      if (!(rough < least)) break;
      least = rough;
      best = terms;
    }
    return best;
  }

  std::optional<SlopeModel> linearize(const Terms& terms, const Volume& volume) const {
    constexpr std::size_t kLeastSlopes = 24;
    const SlopeCells cells(stream_, scan_, volume);
    if (cells.weights().size() < kLeastSlopes) return std::nullopt;
    const std::vector<double> slopes = cells.slopes(volume);
    SlopeModel model;
    for (std::size_t index = 0; index < slopes.size(); ++index)
      model.slopes.push_back({slopes[index], Terms::Zero(), cells.weights()[index]});
    const double darkest = std::exp(-deepest_);
    const Terms steps =
        (Terms() << 0.02 / deepest_, 0.1 * darkest, 0.05 * darkest, 0.02 * darkest, 1, 1).finished();
    for (int term = 0; term < kTerms; ++term) {
      if (!has(free_ | paddings_, term)) continue;
      const Volume other = term < kCorrections ? reconstruct(terms + Terms::Unit(term) * steps[term])
                                               : reconstruct(terms, kOtherPaddings[term - kCorrections]);
      // Without the gain, a fit could flatten the volume by taking away its noise and texture.
      const double gain = term < kCorrections ? cells.gain(other) : 1;
      const std::vector<double> changed = cells.slopes(other);
      model.gains[term] = (gain - 1) / steps[term];
      for (std::size_t index = 0; index < slopes.size(); ++index) {
        SlopeModel::Slope& slope = model.slopes[index];
        slope.change[term] = (changed[index] - gain * slopes[index]) / steps[term];
        slope.value -= slope.change[term] * terms[term];
      }
    }
    return model;
  }

  /// Tries every set of terms, since none may be negative and each has to earn its place.
  Terms choose(const SlopeModel& model) const {
    constexpr double kCostOfTerm = 4;
    constexpr double kLeastEffect = 0.02;
    constexpr double kUnwantedShare = 0.03;
    const double deviation = model.solve(free_ | paddings_).deviation;
    const double plain_cost = model.solve(paddings_, deviation).cost;
    Terms best = Terms::Zero();
    double least_cost = plain_cost - kLeastEvidence;
    for (TermSet set = 1; set < 1U << kCorrections; ++set) {
      if ((set & ~free_) != 0) continue;
      const SlopeModel::Solution solution = model.solve(set | paddings_, deviation);
      if (solution.terms.head<kCorrections>().minCoeff() < 0 || model.effect(solution.terms) < kLeastEffect)
        continue;
      const double cost = solution.cost + kCostOfTerm * (std::popcount(set) - 1) +
                          ((set & ~wanted_) != 0 ? kUnwantedShare * (plain_cost - solution.cost) : 0);
      if (cost >= least_cost) continue;
      least_cost = cost;
      best.head<kCorrections>() = solution.terms.head<kCorrections>();
    }
    return best;
  }

  /// Whether the terms flatten the object as a whole. Otherwise they only answer to a few cells, which hold a
  /// faint edge or an artefact of the orbit.
  bool explains(const SlopeModel& model, const Terms& terms) const {
    constexpr double kClearGain = 1.6;
    constexpr double kLeastGain = 1.1;
    constexpr double kMostCostOfNoise = 1.5;  // for each slope
    TermSet set = paddings_;
    for (int term = 0; term < kCorrections; ++term) set |= terms[term] > 0 ? 1U << term : 0U;
    const SlopeModel::Solution solution = model.solve(set);
    const double gain = model.solve(paddings_).deviation / solution.deviation;
    return gain > kClearGain || (gain > kLeastGain && solution.cost < kMostCostOfNoise * model.slopes.size());
  }

  /// Whether mild hardening, or else mild scatter from the object, would have been found. An object
  /// that grows denser inwards could hide it.
  bool would_stand_out(const SlopeModel& model) const {
    const int term = has(wanted_, kHardening) ? kHardening : kObject;
    const double mild = usual_amounts()[term] / 2;
    Terms prior = usual_amounts().cwiseAbs2().cwiseInverse();
    prior[term] *= 1e-6;
    const SlopeModel::Solution solution = model.solve(1U << term | paddings_);
    const Normal normal = solution.normal + Normal(prior.asDiagonal());
    return solution.terms[term] > -mild / 2 &&
           mild * mild > kLeastEvidence * SlopeModel::solved(normal, Terms::Unit(term))[term];
  }

  Stream& stream_;
  const BinnedScan& scan_;
  VoxelGrid grid_;
  TermSet wanted_;
  TermSet free_;
  TermSet paddings_;
  double deepest_;  ///< is the line integral of the object's thickest part
  Terms given_;
};

/// Estimates scatter's share of the signal behind the object's thickest part.
double share_behind_object(const Scatter& scatter, const BinnedScan& scan) {
  // The blurred sources of both kinds are about this large, if the object fills most of the detector.
  constexpr double kUsualSource = 0.3;
  return (kUsualSource * (scatter.object + scatter.glare) + scatter.uniform) * std::exp(scan.integral(0.98));
}

}  // namespace

FoundCupping fit_cupping(Stream& stream, const BinnedScan& scan, const CorrectionOptions& options) {
  // Heavy scatter that is not modelled is fitted as hardening, which would raise all values. A usual beam's
  // hardening is then the better guess.
  constexpr double kUsualHardening = 0.03;
  constexpr double kHeavyShare = 1.0 / 3;
  const auto fit = [&](const CorrectionOptions& wanted) { return CuppingFit(stream, scan, wanted).run(); };
  FoundCupping found = fit(options);
  if (!options.finds_hardening || options.scatter || found.corrections.hardening < 2 * kUsualHardening)
    return found;
  const FoundCupping both =
      options.finds_scatter ? found : fit({.finds_hardening = true, .finds_scatter = true});
  if (share_behind_object(both.corrections.scatter, scan) < kHeavyShare) return found;
  found = options.finds_scatter ? fit({.hardening = kUsualHardening, .finds_scatter = true})
                                : FoundCupping{{kUsualHardening, {}}};
  if (found.is_inconclusive) return {{}, true};
  found.is_hardening_assumed = true;
  return found;
}

}  // namespace tactus::tomo
