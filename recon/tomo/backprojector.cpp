#include "recon/tomo/backprojector.hpp"

#include "kernels/yielding_map.hpp"
#include "recon/tomo/filter_response.hpp"

namespace tactus::tomo {
namespace {

/// The filter's line is twice a row, so that the row's ends do not meet.
LineFilter line_for(const ReconstructionPlan& plan) {
  return LineFilter::at_least(2 * plan.stack.size.width);
}

}  // namespace

Backprojector::Backprojector(Stream& stream, const ReconstructionPlan& plan)
    : stream_(stream),
      plan_(plan),
      line_(line_for(plan)),
      roots_(stream, line_.length()),
      response_(stream, line_.length()),
      lit_(stream, plan.lit),
      fans_(stream, plan.batch_views()),
      weights_(stream, plan.batch_views() * plan.views.layout.size.width),
      stack_(ViewStack::create(stream, plan.stack)) {
  line_.roots = roots_.data();
  line_.response = response_.data();
  if (plan.options.method != Method::kFdk) {
    // The weights are all 1 here, and also serve as every row of the layer of ones.
    choose_filter(Filter::kNone);
    fill({{plan.views.layout.size, 1, 0}, 0, weights_.data(), fans_.data(), weights_.data(), lit_.data(), 0},
         {kUnweighted}, plan.batch_views());
  }
  choose_filter(plan.options.filter);
}

std::size_t Backprojector::device_bytes(const ReconstructionPlan& plan) {
  return ViewStack::device_bytes(plan.stack) + (sizeof(Complex) + sizeof(float)) * line_for(plan).length() +
         sizeof(Range) * plan.lit.size() +
         (sizeof(ViewFan) + sizeof(float) * plan.stack.size.width) * plan.stack.layers;
}

void Backprojector::filter(std::span<const int> views, ArrayView<const float> integrals) {
  std::vector<ViewFan> fans;
  for (const int view : views) fans.push_back(plan_.fans[view]);
  const float* batch =
      integrals.checked("a batch of integrals", plan_.matrix, static_cast<int>(views.size()));
  fill({plan_.views.layout, plan_.matrix.area(), batch, fans_.data(), weights_.data(), lit_.data(),
        plan_.padding},
       fans, 0);
}

void Backprojector::add(std::span<const int> views, const Slab& slab) { backproject(views, slab, 0, 1); }

void Backprojector::add_coverage(std::span<const int> views, const Slab& slab) {
  backproject(views, slab, plan_.batch_views(), 0);
}

void Backprojector::release() {
  stream_.in_gap(kTextureAllocationTime, [this] { stack_ = nullptr; });
}

void Backprojector::backproject(std::span<const int> views, const Slab& slab, int first_layer,
                                int layer_step) {
  Backprojection pass{slab, plan_.window, static_cast<int>(views.size()), {}};
  for (int index = 0; index < pass.count; ++index) {
    pass.views[index] = plan_.projections[views[index]];
    pass.views[index].layer = first_layer + index * layer_step;
  }
  stack_->backproject(pass);
}

void Backprojector::fill(const ViewRows& rows, const std::vector<ViewFan>& fans, int first_layer) {
  const int count = static_cast<int>(fans.size());
  stream_.copy_in_gaps(fans_.data(), fans.data(), sizeof(ViewFan) * count);
  yielding_map(stream_, {rows.layout.size.width, count},
               WeighColumns{plan_.redundancy, rows.layout.size, fans_.data(), weights_.data()});
  stack_->filter(rows, line_, {first_layer, first_layer + count});
}

void Backprojector::choose_filter(Filter filter) {
  const FilterTables tables(line_, filter, plan_.options.cutoff);
  stream_.copy_in_gaps(roots_.data(), tables.roots.data(), sizeof(Complex) * line_.length());
  stream_.copy_in_gaps(response_.data(), tables.response.data(), sizeof(float) * line_.length());
}

}  // namespace tactus::tomo
