#include "recon/flow/velocity_map.hpp"

#include <algorithm>

#include "kernels/map.hpp"

namespace tactus::flow {

VelocityMap::VelocityMap(Stream& stream, Extent matrix, const std::vector<const Complex*>& sets,
                         const VelocityOptions& options)
    : stream_(stream),
      grid_{matrix},
      differences_(stream, (sets.size() - 1) * matrix.area()),
      votes_(stream, differences_.size()),
      history_(stream, differences_.size()),
      velocities_(stream, differences_.size()),
      cells_(stream, (sets.size() - 1) * grid_.cells().area()),
      backgrounds_(stream, sets.size() - 1),
      concomitant_(stream, 1),
      subtract_{.matrix = matrix,
                .directions = static_cast<int>(sets.size()) - 1,
                .sets = {},
                .concomitant = options.has_concomitant_phases ? concomitant_.data() : nullptr,
                .history = history_.data(),
                .differences = differences_.data(),
                .votes = votes_.data()},
      decode_{.matrix = matrix,
              .directions = subtract_.directions,
              .venc_cm_s = {},
              .is_balanced = options.is_balanced,
              .removes_background = options.removes_background,
              .unwraps = options.unwraps,
              .period_s = options.period_s,
              .differences = differences_.data(),
              .votes = votes_.data(),
              .backgrounds = backgrounds_.data(),
              .history = history_.data(),
              .velocities = velocities_.data()} {
  std::ranges::copy(sets, subtract_.sets);
  std::ranges::copy(options.venc_cm_s, decode_.venc_cm_s);
}

void VelocityMap::set_concomitant_phases(const ConcomitantPhases& phases) {
  map(stream_, 1, Store<ConcomitantPhases>{phases, concomitant_.data()});
}

void VelocityMap::run() {
  map(stream_, grid_.matrix, subtract_);
  map(stream_, Extent{grid_.cells().area(), directions()},
      AverageCells{grid_, differences_.data(), backgrounds_.data(), cells_.data()});
  team_map(stream_, directions(), FitBackground{grid_, cells_.data(), backgrounds_.data()});
  map(stream_, grid_.matrix, decode_);
}

void VelocityMap::restore(const State& state) {
  if (state.history.size() != history_.size() || state.cells.size() != cells_.size()) return;
  stream_.copy(history_.data(), state.history.data(), history_.bytes());
  stream_.copy(cells_.data(), state.cells.data(), cells_.bytes());
  stream_.copy(backgrounds_.data(), state.backgrounds.data(), backgrounds_.bytes());
  stream_.synchronize();
}

}  // namespace tactus::flow
