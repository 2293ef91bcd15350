// The random walker's graph, its conjugate gradients, and the choice among the labels.
#pragma once

#include <cmath>

#include "kernels/analysis/multigrid_kernels.hpp"

namespace tactus::walker {

/// The solver's numbers, on the device.
struct Scalars {
  double mean_square_step;  ///< between the values of neighbours
  double residual_squared;
  double residual_dot_answer;
  double doubtful_voxels;
  float step;
  float momentum;
};

struct SeededImage {
  Box box;
  const float* values;
  const float* seeds;
  float conductance[3];  ///< (the shortest side of a voxel / its side along the axis)²
  float beta;
  float least_weight;
  Scalars* scalars;

  /// Computes in doubles, so that any finite values will do.
  TACTUS_PORTABLE double square_step(int voxel, int other) const {
    const double step = static_cast<double>(values[voxel]) - values[other];
    return step * step;
  }

  TACTUS_PORTABLE float weight(int voxel, int other, int axis) const {
    constexpr double kLargestExponent = 80;  // beyond it lie denormal numbers, which are slow
    const double mean = scalars->mean_square_step;
    const double exponent = mean > 0 ? beta * square_step(voxel, other) / mean : 0;
    return conductance[axis] *
           (expf(-static_cast<float>(smaller(exponent, kLargestExponent))) + least_weight);
  }

  /// Calls visit(neighbour, axis) for each one inside the box.
  template <class Visit>
  TACTUS_PORTABLE void for_each_neighbour(const Cell& cell, const Visit& visit) const {
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      if (cell.at[axis] > 0) visit(cell.index - box.stride(axis), axis);
      if (cell.at[axis] + 1 < box.side[axis]) visit(cell.index + box.stride(axis), axis);
    }
  }
};

/// The lattice's weights are 1 for each edge that exists.
struct MarkEdges {
  Lattice lattice;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const Cell cell = cell_at(lattice.box, x, row);
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      lattice.weight[axis][cell.index] = cell.at[axis] + 1 < lattice.box.side[axis] ? 1 : 0;
  }
};

/// Measures the image's steps along the edges. It runs after MarkEdges.
struct MeasureSteps {
  SeededImage image;
  Lattice lattice;
  double edges;

  TACTUS_PORTABLE double operator()(int voxel) const {
    double sum = 0;
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      sum += lattice.weight[axis][voxel] * image.square_step(voxel, voxel + lattice.stride[axis]);
    return sum;
  }
  TACTUS_PORTABLE void finish(double sum) const { image.scalars->mean_square_step = sum / edges; }
};

struct WeighEdges {
  SeededImage image;
  Lattice lattice;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const Cell cell = cell_at(image.box, x, row);
    float weights[3] = {};
    float ground = 0;
    if (image.seeds[cell.index] == 0) {
      image.for_each_neighbour(cell, [&](int other, int axis) TACTUS_INLINE_LAMBDA {
        if (image.seeds[other] != 0) {
          ground += image.weight(cell.index, other, axis);
        } else if (other > cell.index) {
          weights[axis] = image.weight(cell.index, other, axis);
        }
      });
    }
    lattice.ground[cell.index] = ground;
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis) lattice.weight[axis][cell.index] = weights[axis];
  }
};

/// Conjugate gradients, whose residual is the finest level's source.
struct Descent {
  Level level;
  float* probability;
  float* direction;
  Scalars* scalars;
};

/// Starts from a probability of 0.
struct PoseLabel {
  SeededImage image;
  Descent descent;
  float label;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const int voxel = row * image.box.side[0] + x;
    float inflow = 0;
    if (descent.level.lattice.ground[voxel] > 0) {
      image.for_each_neighbour(cell_at(image.box, x, row), [&](int other, int axis) TACTUS_INLINE_LAMBDA {
        if (image.seeds[other] == label) inflow += image.weight(voxel, other, axis);
      });
    }
    descent.level.pose(voxel, inflow);
    descent.probability[voxel] = descent.direction[voxel] = 0;
  }
};

struct MeasureInflow : Descent {
  TACTUS_PORTABLE double operator()(int voxel) const {
    return static_cast<double>(level.source[voxel]) * level.source[voxel];
  }
  TACTUS_PORTABLE void finish(double sum) const {
    scalars->residual_squared = sum;
    scalars->residual_dot_answer = 0;
  }
};

/// The last pass of the cycle.
struct FinishCycle : Descent {
  TACTUS_PORTABLE double operator()(int voxel) const {
    const float answer = level.relaxed(voxel);
    level.answer[voxel] = answer;
    return static_cast<double>(answer) * level.source[voxel];
  }
  TACTUS_PORTABLE void finish(double sum) const {
    const double last = scalars->residual_dot_answer;
    scalars->momentum = last > 0 ? static_cast<float>(sum / last) : 0;
    scalars->residual_dot_answer = sum;
  }
};

struct TurnDirection : Descent {
  TACTUS_PORTABLE void operator()(int voxel) const {
    direction[voxel] = level.answer[voxel] + scalars->momentum * direction[voxel];
  }
};

/// Leaves the Laplacian of the direction in place of the answer.
struct ChooseStep : Descent {
  TACTUS_PORTABLE double operator()(int voxel) const {
    const float flow = level.lattice.apply(direction, voxel);
    level.answer[voxel] = flow;
    return static_cast<double>(flow) * direction[voxel];
  }
  TACTUS_PORTABLE void finish(double sum) const {
    scalars->step = sum > 0 ? static_cast<float>(scalars->residual_dot_answer / sum) : 0;
  }
};

struct TakeStep : Descent {
  TACTUS_PORTABLE double operator()(int voxel) const {
    const float step = scalars->step;
    const float residual = level.source[voxel] - step * level.answer[voxel];
    probability[voxel] += step * direction[voxel];
    level.pose(voxel, residual);
    return static_cast<double>(residual) * residual;
  }
  TACTUS_PORTABLE void finish(double sum) const { scalars->residual_squared = sum; }
};

/// The likeliest of the labels so far.
struct Tally {
  float* label;
  float* highest;
  float* total;  ///< is the sum of the labels' probabilities
};

/// Adds one label to the tally, and completes `probability` at the seeds.
struct CountLabel {
  const float* seeds;
  float* probability;
  Tally tally;
  float label;
  bool is_first;

  TACTUS_PORTABLE void operator()(int voxel) const {
    const float seed = seeds[voxel];
    const float solved = probability[voxel];
    const float own = seed == 0 ? solved : seed == label ? 1.0F : 0.0F;
    const float highest = tally.highest[voxel];
    const float likeliest = tally.label[voxel];
    const float total = tally.total[voxel];
    const bool leads = is_first || own > highest;
    tally.label[voxel] = leads ? label : likeliest;
    tally.highest[voxel] = leads ? own : highest;
    tally.total[voxel] = is_first ? own : total + own;
    probability[voxel] = clamped(own, 0.0F, 1.0F);
  }
};

/// Counts the voxels whose probabilities do not add up to 1.
struct CountDoubts {
  const float* total;
  float tolerance;
  Scalars* scalars;

  TACTUS_PORTABLE double operator()(int voxel) const { return fabsf(total[voxel] - 1) <= tolerance ? 0 : 1; }
  TACTUS_PORTABLE void finish(double sum) const { scalars->doubtful_voxels = sum; }
};

}  // namespace tactus::walker
