// Cases for filtering and backprojection, and for whole reconstructions of an analytic phantom.
#include <algorithm>

#include "recon/tomo/backprojector.hpp"
#include "recon/tomo/filter_response.hpp"
#include "tools/jobs/tomo/reconstruction.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/fickle_gate.hpp"
#include "tools/selftest/reference.hpp"
#include "tools/simulate/simulated_spin.hpp"

namespace tactus::tools {
namespace {

using CreateStack = std::function<std::unique_ptr<ViewStack>(Stream&, const StackShape&)>;
constexpr int kViews = 3;

/// Passes random views, unweighted, through a filter into a stack.
struct FilledStack {
  FilledStack(Stream& stream, const CreateStack& create, const StackShape& stack_shape, Extent detector,
              tomo::Filter filter)
      : shape(stack_shape),
        matrix(detector),
        pixels(stream, Random().reals(kViews * matrix.area(), 0, 1)),
        stack(create(stream, shape)) {
    LineFilter line = LineFilter::at_least(2 * shape.size.width);
    const tomo::FilterTables tables(line, filter, 1);
    const Buffer<Complex> roots(stream, tables.roots);
    const Buffer<float> response(stream, tables.response);
    const Buffer<ViewFan> fans(stream, std::vector(kViews, kUnweighted));
    const Buffer<float> weights(stream, std::vector<float>(kViews * matrix.width, 1));
    const Buffer<Range> lit(stream, std::vector(matrix.height, Range{0, matrix.width}));
    line.roots = roots.data();
    line.response = response.data();
    const RowLayout layout{matrix, 1, matrix.width};
    const ViewRows rows{layout, matrix.area(), pixels.device(), fans.data(), weights.data(), lit.data(), 0};
    stack->filter(rows, line, {0, kViews});
  }

  double pixel(int view, int x, int y) const {
    if (shape.extrapolates) y = std::clamp(y, 0, matrix.height - 1);
    const bool exists = x >= 0 && x < matrix.width && y >= 0 && y < matrix.height;
    return exists ? pixels.host[(view * matrix.height + y) * matrix.width + x] : 0;
  }

  double interpolated(int view, double x, double y) const {
    const int left = static_cast<int>(std::floor(x));
    const int top = static_cast<int>(std::floor(y));
    const auto in_row = [&](int row) {
      return std::lerp(pixel(view, left, row), pixel(view, left + 1, row), x - left);
    };
    return std::lerp(in_row(top), in_row(top + 1), y - top);
  }

  StackShape shape;
  Extent matrix;
  Mirrored<float> pixels;
  std::unique_ptr<ViewStack> stack;
};

/// The widths give each first pass of the FFT, and a line of 64 KiB. The stack reaches beyond the views on
/// the left.
double ramp_error(Stream& stream, const CreateStack& create) {
  constexpr int kOverhang = 7;
  Deviation deviation;
  for (const int width : {50, 90, 128, 150, 190, 250, 1248, 3600}) {
    const Extent size{width, 5};
    const FilledStack filled(stream, create, {size, kViews, -kOverhang, true},
                             {width - kOverhang, size.height}, tomo::Filter::kRamp);
    const Buffer<float> voxels(stream, size.area());
    filled.stack->backproject(
        {{voxels.data(), size, {0, 1}}, {}, 1, {{{{1, 0, 0}, 0}, {{0, 1, 0}, 0}, {{}, 1}, 2, 0}}});
    deviation.add(download(stream, voxels), [&](int index) {
      const auto at = [&](int tap) {
        return filled.pixel(2, index % width - kOverhang + tap, index / width);
      };
      double sum = at(0) / 4;
      for (int tap = 1; tap < width; tap += 2)
        sum -= (at(tap) + at(-tap)) / std::pow(std::numbers::pi * tap, 2);
      return sum;
    });
  }
  return deviation.relative();
}

/// The views are upright, slightly slanted, and on their side. The slab overhangs them and reaches the
/// source.
double backprojection_error(Stream& stream, const CreateStack& create, bool is_helical) {
  constexpr Extent kViewMatrix{45, 150};
  constexpr Extent kPlane{21, 11};
  constexpr Range kSlices{3, 140};
  const FilledStack filled(stream, create, {kViewMatrix, kViews, 0, is_helical}, kViewMatrix,
                           tomo::Filter::kNone);
  const Mirrored<float> voxels(stream, Random().reals(kPlane.area() * kSlices.size()));
  const Backprojection pass{
      {voxels.device(), kPlane, kSlices},
      {is_helical, {{0.1F, 0, 1}, 0}, 20, 120, 35, 0.1F},
      4,
      {{{{2.1F, 0.4F, 0}, -3}, {{0.2F, 0.1F, -1.3F}, 160}, {{0.01F, -0.03F, 0}, 0.8F}, 0, 30},
       {{{0.3F, 3, 0.04F}, 1}, {{0, 0.3F, 1.1F}, -5}, {{-0.01F, 0, 0.001F}, 0.9F}, 1, 70},
       {{{0, 0.2F, 0.5F}, -9}, {{7, 0.1F, 0}, 2}, {{0, -0.25F, 0}, 1.9F}, 2, 100},
       {{{1, 1, 0}, 4}, {{0, 0, 11}, -700}, {{}, 1}, 0, 70}}};
  filled.stack->backproject(pass);

  return deviation(download(stream, voxels.buffer), [&](int index) {
    const auto value = [&](const Affine& function) {
      const int j = index / kPlane.width % kPlane.height;
      const int k = kSlices.begin + index / kPlane.area();
      return 1.0 * function.slope.x * (index % kPlane.width) + 1.0 * function.slope.y * j +
             1.0 * function.slope.z * k + function.offset;
    };
    double sum = voxels.host[index];
    for (const Projection& view : std::span(pass.views, pass.count)) {
      const double depth = value(view.depth);
      const double distance_mm =
          std::abs(std::clamp(value(pass.window.height_mm), 20.0, 120.0) - view.height_mm);
      const double weight = is_helical ? std::clamp((35 - distance_mm) / 10, 0.0, 1.0) : 1;
      if (depth > 0)
        sum += weight / (depth * depth) *
               filled.interpolated(view.layer, value(view.column) / depth, value(view.row) / depth);
    }
    return sum;
  });
}

double phantom_error(Stream& stream, tomo::Method method, int views) {
  SimulatedSpin spin({views, {96, 72}, {64, 64, 48}});
  spin.options.method = method;
  sched::Scheduler scheduler({stream.device()});
  const tomo::Result result = reconstruct_volume(scheduler, spin.problem, spin.options);
  return spin.error(result.volume.grid, result.volume.values.data());
}

/// Counts the voxels that differ from an undisturbed run's.
double preempted_differences(Stream& stream) {
  const SimulatedSpin spin({32, {200, 150}, {128, 128, 128}});
  const tomo::ReconstructionPlan plan(spin.problem.geometry, spin.problem.calibration.matrix, spin.options);
  const std::vector<int> views = tabulate(plan.batch_views(), [](int view) { return view; });
  const auto reconstruct = [&](Gate* gate) {
    const auto background = Stream::open(stream.device(), Urgency::kBackground);
    tomo::Backprojector backprojector(*background, plan);
    const Buffer<float> integrals(*background, Random().reals(plan.matrix.area() * plan.batch_views()));
    const Buffer<float> voxels(*background, plan.grid.voxels());
    backprojector.filter(views, {integrals.data(), plan.matrix, plan.batch_views()});
    background->set_gate(gate);
    backprojector.add(views, {voxels.data(), plan.plane(), {0, plan.grid.size[2]}});
    return download(*background, voxels);
  };
  FickleGate gate(stream.device());
  const std::vector<float> disturbed = reconstruct(&gate);
  const std::vector<float> calm = reconstruct(nullptr);
  if (gate.turns < 2) return NAN;
  return sum_over(calm.size(), [&](int voxel) { return disturbed[voxel] != calm[voxel] ? 1 : 0; });
}

}  // namespace

SelftestCases tomo_cases(const Device& device) {
  SelftestCases cases;
  const auto add = [&](const std::string& kind, double interpolation, const CreateStack& create) {
    cases.emplace_back("ramp filter, " + kind, 1e-5, ramp_error, create);
    cases.emplace_back("backprojection, " + kind, interpolation, backprojection_error, create, false);
    cases.emplace_back("helical backprojection, " + kind, interpolation, backprojection_error, create, true);
  };
  if (device.is_gpu()) add("texture", 3e-3, ViewStack::create);  // A texture unit's weights have 8 bits.
  for (const InstructionSet set : instruction_sets(device))
    add(name(set), 3e-5,
        [=](Stream& stream, const auto& shape) { return cpu::view_stack(stream, shape, set); });
  cases.emplace_back("preempted backprojection", 0, preempted_differences);
  cases.emplace_back("FDK of a phantom", 0.02, phantom_error, tomo::Method::kFdk, 100);
  cases.emplace_back("SIRT of a phantom", 0.05, phantom_error, tomo::Method::kSirt, 30);
  std::ranges::move(tomo_correction_cases(), std::back_inserter(cases));
  return cases;
}

}  // namespace tactus::tools
