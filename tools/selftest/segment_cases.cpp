// Cases for the random walker. Its references are Gaussian elimination in doubles, and resistors in series.
#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/runtime/scope_exit.hpp"
#include "recon/analysis/random_walker.hpp"
#include "recon/analysis/seeded_phantom.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/fickle_gate.hpp"

namespace tactus::tools {
namespace {

using Matrix = std::vector<std::vector<double>>;

struct Edge {
  int from;
  int to;
  double weight;
};

/// The weights are those of docs/segmentation.md.
std::vector<Edge> list_edges(const Volume& image, const walker::Options& options) {
  const auto square_step = [&](int from, int to) {
    return std::pow(1.0 * image.values[from] - image.values[to], 2);
  };
  std::vector<Edge> edges;
  double squares = 0;
  for (int axis = 0, stride = 1; axis < 3; stride *= image.grid.size[axis++]) {
    for (int voxel = 0; voxel < std::ssize(image.values); ++voxel) {
      if (voxel / stride % image.grid.size[axis] + 1 == image.grid.size[axis]) continue;
      edges.push_back({voxel, voxel + stride, std::pow(length(image.grid.steps[axis]), -2)});
      squares += square_step(voxel, voxel + stride);
    }
  }
  for (Edge& edge : edges)
    edge.weight *= std::exp(-options.beta * square_step(edge.from, edge.to) * edges.size() / squares) +
                   options.least_weight;
  return edges;
}

/// Returns the probabilities as [voxel][label]. A seed's equation just states its own.
Matrix solve_directly(const walker::Problem& problem, const walker::Options& options) {
  const std::vector<float>& seeds = problem.seeds().values;
  const int count = static_cast<int>(seeds.size());
  Matrix rows(count, std::vector<double>(count));
  for (const auto& [from, to, weight] : list_edges(problem.image(), options)) {
    for (const auto& [own, other] : {std::pair(from, to), {to, from}}) {
      rows[own][own] = seeds[own] == 0 ? rows[own][own] + weight : 1;
      if (seeds[own] == 0) rows[own][other] = -weight;
    }
  }
  for (int voxel = 0; voxel < count; ++voxel) {
    for (const int label : problem.labels()) rows[voxel].push_back(seeds[voxel] == label ? 1 : 0);
  }
  for (int pivot = 0; pivot < count; ++pivot) {
    const double diagonal = rows[pivot][pivot];
    for (double& entry : rows[pivot]) entry /= diagonal;
    for (int row = 0; row < count; ++row) {
      const double factor = rows[row][pivot];
      if (row == pivot || factor == 0) continue;
      for (std::size_t column = pivot; column < rows[row].size(); ++column)
        rows[row][column] -= factor * rows[pivot][column];
    }
  }
  for (std::vector<double>& row : rows) row.erase(row.begin(), row.begin() + count);
  return rows;
}

/// Returns the largest error of a probability, or by how much a chosen label falls short of the likeliest.
double direct_error(Stream& stream, std::array<int, 3> size, const Millimetres& sides_mm) {
  Volume image = walker::SeededPhantom(size).image;
  image.grid.steps = {{{sides_mm.x, 0, 0}, {0, sides_mm.y, 0}, {0, 0, sides_mm.z}}};
  Volume seeds{image.grid, std::vector<float>(image.values.size())};
  std::mt19937 random(2);
  for (const float label : {3, 3, 3, 70'000, 70'000, 12, 12, 500})
    seeds.values[random() % seeds.values.size()] = label;
  const walker::Problem problem(image, seeds);
  const walker::Options options{.beta = 1.5, .keeps_probabilities = true};
  const walker::Result result = segment(stream, problem, options);
  const Matrix exact = solve_directly(problem, options);
  double error = 0;
  for (std::size_t voxel = 0; voxel < exact.size(); ++voxel) {
    double of_chosen = -1;
    for (std::size_t index = 0; index < problem.labels().size(); ++index) {
      error = std::max(error, std::abs(result.probabilities[index][voxel] - exact[voxel][index]));
      if (result.labels.values[voxel] == problem.labels()[index]) of_chosen = exact[voxel][index];
    }
    error = std::max(error, std::ranges::max(exact[voxel]) - of_chosen);
  }
  return error;
}

/// Between seeds at its two ends, the probability falls in proportion to the resistance.
double resistor_chain(Stream& stream) {
  constexpr int kLength = 3001;
  Volume image{{{1, kLength, 1}, {}, {{{1, 0, 0}, {0, 2, 0}, {0, 0, 1}}}}, {}};
  for (int voxel = 0; voxel < kLength; ++voxel) image.values.push_back(std::sin(1e-4 * voxel * voxel));
  Volume seeds{image.grid, std::vector<float>(kLength)};
  seeds.values.front() = 1;
  seeds.values.back() = 2;
  const walker::Options options{.keeps_probabilities = true};
  const walker::Result result = segment(stream, walker::Problem(image, seeds), options);
  std::vector<double> resistance{0};
  for (const Edge& edge : list_edges(image, options))
    resistance.push_back(resistance.back() + 1 / edge.weight);
  double error = 0;
  for (int voxel = 0; voxel < kLength; ++voxel)
    error = std::max(error, std::abs(result.probabilities[1][voxel] - resistance[voxel] / resistance.back()));
  return error;
}

/// Returns the share of wrong labels, or 1 if preemption changes a bit. On a GPU, the volume is large enough
/// for passes with long items and with short ones.
double preemption_error(Stream& stream) {
  const walker::SeededPhantom phantom(stream.device().is_gpu() ? std::array{101, 90, 70}
                                                               : std::array{45, 40, 30});
  const walker::Problem problem(phantom.image, phantom.seeds);
  const walker::Result calm = segment(stream, problem, {.keeps_probabilities = true});
  FickleGate gate(stream.device());
  stream.set_gate(&gate);
  const ScopeExit ungate([&] { stream.set_gate(nullptr); });
  // Set-up would use up all of the gate's revocations.
  int reports = 0;
  const auto go_on_revoking = [&](double /*share*/) {
    if (++reports < 40) gate.turns = 1;
  };
  const walker::Result preempted = segment(stream, problem, {.keeps_probabilities = true}, go_on_revoking);
  return preempted.probabilities == calm.probabilities ? phantom.wrong_share(preempted.labels.values) : 1;
}

}  // namespace

SelftestCases segment_cases() {
  return {{"random walk in a volume", 1e-4, direct_error, {11, 9, 6}, {0.7, 1, 2.5}},
          {"random walk in an image", 1e-4, direct_error, {21, 26, 1}, {3, 1, 0.1}},
          {"random walk on a chain", 1e-4, resistor_chain},
          {"preempted random walk", 1e-3, preemption_error}};
}

}  // namespace tactus::tools
