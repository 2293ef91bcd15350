#include "recon/analysis/random_walker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/analysis/walker_kernels.hpp"
#include "kernels/error.hpp"
#include "kernels/runtime/huge_pages.hpp"
#include "recon/analysis/multigrid.hpp"

namespace tactus::walker {
namespace {

constexpr float kSumTolerance = 0.01F;
constexpr const char* kRemedy = "lower beta, raise least-weight, or add seeds";

enum Array { kValues, kSeeds, kProbability, kDirection, kLabel, kHighest, kTotal, kArrays };

double count_edges(const Box& box) {
  double edges = 0;
  for (const int side : box.side) edges += (side - 1.0) * box.cells() / side;
  return edges;
}

class Solver {
 public:
  Solver(Stream& stream, const Problem& problem, const Options& options)
      : stream_(stream),
        options_(options),
        box_(box_of(problem.image().grid)),
        multigrid_(stream, problem.image().grid),
        arrays_(stream, box_, kArrays),
        scalars_(stream, std::vector<Scalars>(1)),
        iteration_(stream, box_.cells()),
        once_(stream, box_.cells()),
        image_{box_,
               arrays_[kValues],
               arrays_[kSeeds],
               {},
               static_cast<float>(options.beta),
               static_cast<float>(options.least_weight),
               scalars_.data()},
        descent_{multigrid_.finest(), arrays_[kProbability], arrays_[kDirection], scalars_.data()} {
    const std::array<double, 3> sides = relative_sides(problem.image().grid);
    for (int axis = 0; axis < 3; ++axis) image_.conductance[axis] = 1 / (sides[axis] * sides[axis]);
    stream.copy_all_in_gaps(std::array{ByteCopy{arrays_[kValues], problem.image().values.data(), bytes()},
                                       ByteCopy{arrays_[kSeeds], problem.seeds().values.data(), bytes()}});
    build_graph();
    multigrid_.add_cycle(iteration_);
    iteration_.add_sum(box_.cells(), FinishCycle{descent_});
    iteration_.add(box_.cells(), TurnDirection{descent_});
    iteration_.add_sum(box_.cells(), ChooseStep{descent_});
    iteration_.add_sum(box_.cells(), TakeStep{descent_});
  }

  /// Returns the relative residual.
  double solve(int label, double tolerance, const std::function<void(double share)>& report) {
    once_.add(box_.rows(), PoseLabel{image_, descent_, static_cast<float>(label)});
    once_.add_sum(box_.cells(), MeasureInflow{descent_});
    run_once();
    const double inflow_squared = read_scalars().residual_squared;
    double residual = inflow_squared > 0 ? 1 : 0;  // other seeds may wall this label's in
    for (int done = 0; !(residual <= tolerance); ++done, ++iterations) {
      if (done == options_.most_iterations || !std::isfinite(residual)) {
        throw Error(
            fmt::format("label {} did not converge: after {} iterations its residual is {:.2g}, not {:.2g}; "
                        "allow more iterations, {}",
                        label, done, residual, tolerance, kRemedy));
      }
      iteration_.run();
      residual = std::sqrt(read_scalars().residual_squared / inflow_squared);
      report(std::clamp(std::log(residual) / std::log(tolerance), 0.0, 1.0));
    }
    return residual;
  }

  void count(int label, bool is_first) {
    once_.add(box_.cells(), CountLabel{arrays_[kSeeds],
                                       arrays_[kProbability],
                                       {arrays_[kLabel], arrays_[kHighest], arrays_[kTotal]},
                                       static_cast<float>(label),
                                       is_first});
    run_once();
  }

  double doubtful_voxels() {
    once_.add_sum(box_.cells(), CountDoubts{arrays_[kTotal], kSumTolerance, scalars_.data()});
    run_once();
    return read_scalars().doubtful_voxels;
  }

  std::vector<float> download(Array array) {
    std::vector<float> values = zeros_in_huge_pages(box_.cells());
    stream_.copy_in_gaps(values.data(), arrays_[array], bytes());
    return values;
  }

  int iterations = 0;

 private:
  std::size_t bytes() const { return box_.cells() * sizeof(float); }

  void build_graph() {
    const Lattice& lattice = multigrid_.finest().lattice;
    once_.add(box_.rows(), MarkEdges{lattice});
    once_.add_sum(box_.cells(), MeasureSteps{image_, lattice, count_edges(box_)});
    once_.add(box_.rows(), WeighEdges{image_, lattice});
    multigrid_.add_setup(once_);
    run_once();
  }

  void run_once() {
    once_.run();
    once_.clear();
  }

  Scalars read_scalars() {
    Scalars scalars{};
    stream_.copy(&scalars, scalars_.data(), sizeof scalars);
    stream_.synchronize();
    return scalars;
  }

  Stream& stream_;
  Options options_;
  Box box_;
  Multigrid multigrid_;
  CellArrays arrays_;
  JobBuffer<Scalars> scalars_;
  PassChain iteration_;
  PassChain once_;
  SeededImage image_;
  Descent descent_;
};

}  // namespace

std::size_t device_bytes(const VoxelGrid& grid) {
  const Box box = box_of(grid);
  return Multigrid::device_bytes(grid) + CellArrays::device_bytes(box, kArrays) + sizeof(Scalars) +
         2 * PassChain::device_bytes(box.cells());
}

// A region without seeds behind a strong edge adds next to nothing to the residual, however wrong it is. So
// the last label is solved like the others, and not taken as what they leave: their sum is a second
// test, on the probabilities themselves.
Result segment(Stream& stream, const Problem& problem, const Options& options,
               const std::function<void(double share)>& report) {
  constexpr int kRounds = 3;
  constexpr double kTightening = 1e-3;
  constexpr double kShareOfRound = 0.9;  // of the progress that is left
  const std::vector<int>& labels = problem.labels();
  Solver solver(stream, problem, options);
  double progress = 0;
  for (int round = 0;; ++round) {
    const double start = progress;
    Result result{{problem.image().grid, {}}};
    for (std::size_t index = 0; index < labels.size(); ++index) {
      const auto advance = [&](double share) {
        progress = std::max(progress, start + kShareOfRound * (1 - start) * (index + share) / labels.size());
        if (report) report(progress);
      };
      const double tolerance = options.tolerance * std::pow(kTightening, round);
      result.residual = std::max(result.residual, solver.solve(labels[index], tolerance, advance));
      solver.count(labels[index], index == 0);
      if (options.keeps_probabilities) result.probabilities.push_back(solver.download(kProbability));
    }
    const double doubtful_voxels = solver.doubtful_voxels();
    if (doubtful_voxels == 0) {
      result.labels.values = solver.download(kLabel);
      result.iterations = solver.iterations;
      return result;
    }
    if (round + 1 == kRounds) {
      throw Error(
          fmt::format("the probabilities did not converge: at a residual of {:.2g}, those of {} voxels do "
                      "not add up to 1; {}",
                      result.residual, doubtful_voxels, kRemedy));
    }
  }
}

}  // namespace tactus::walker
