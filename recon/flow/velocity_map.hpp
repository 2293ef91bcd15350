// Phase-contrast velocity from the complex images of a frame's sets. See docs/methods/flow.md.
#pragma once

#include <array>
#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/flow/velocity_kernels.hpp"

namespace tactus::flow {

struct VelocityOptions {
  std::array<float, kMostDirections> venc_cm_s;
  bool is_balanced = false;  ///< needs four sets
  bool removes_background = true;
  bool unwraps = true;
  bool has_concomitant_phases = false;
  float period_s = 0.04F;  ///< only paces how soon a wrong unwrapping is given up
};

class VelocityMap {
 public:
  /// What a map has learnt from the frames so far.
  struct State {
    std::vector<PixelHistory> history;
    std::vector<CellMeans> cells;
    std::vector<Background> backgrounds;
  };

  /// There are two to four sets, whose images stay in place from frame to frame.
  VelocityMap(Stream& stream, Extent matrix, const std::vector<const Complex*>& sets,
              const VelocityOptions& options);

  /// They hold for the frames that are run from now on. Do not record this.
  void set_concomitant_phases(const ConcomitantPhases& phases);
  void run();

  int directions() const { return subtract_.directions; }
  /// Has an image in cm/s for each direction.
  const float* velocities() const { return velocities_.data(); }

  // These wait for the device.

  std::vector<Background> backgrounds() const { return download(stream_, backgrounds_); }
  State state() const { return {download(stream_, history_), download(stream_, cells_), backgrounds()}; }
  /// Ignores the state of a map of another size.
  void restore(const State& state);

 private:
  Stream& stream_;
  CellGrid grid_;
  Buffer<Complex> differences_;
  Buffer<PhaseVote> votes_;
  Buffer<PixelHistory> history_;
  Buffer<float> velocities_;
  Buffer<CellMeans> cells_;
  Buffer<Background> backgrounds_;
  Buffer<ConcomitantPhases> concomitant_;
  SubtractPhases subtract_;
  DecodeVelocity decode_;
};

}  // namespace tactus::flow
