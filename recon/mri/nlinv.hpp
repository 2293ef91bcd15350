// Real-time nonlinear inversion (Uecker et al., MRM 63:1456, 2010): each frame's image ρ and coil
// sensitivities c are estimated together, as x = (ρ, modes of c), by Gauss-Newton steps on
//
//   ‖sample(ρ·c) − data‖² + α ‖x − damping · x of the frame before‖² + α ‖√edge · grad ρ‖².
//
// A warm frame starts from the one before, at the final α. Only the first frame, and one after the scene has
// jumped, comes down from a large α. Tested by tests/protocols/stages/nlinv_test.cpp.
#pragma once

#include <optional>

#include "kernels/mri/image_kernels.hpp"
#include "kernels/mri/newton_kernels.hpp"
#include "recon/conjugate_gradient.hpp"
#include "recon/mri/split_coil_operator.hpp"

namespace tactus::mri {

struct NlinvOptions {
  int newton_steps = 1;  ///< apply to a warm frame; α halves from one to the next
  int cg_iterations = 4;
  float alpha = 1.0F / 128;
  float damping = 0.9F;
  int cold_newton_steps = 7;  ///< precede those of a warm frame; α halves from 1/16 down to 2⁻¹⁻ⁿ
  int cold_cg_iterations = 6;
  float restart_misfit = 0.4F;
  float edge_smoothing = 0;
  float edge_height = 0.1F;            ///< relative to the image's typical slope; steeper steps are kept
  bool starts_from_reference = false;  ///< whether that shows the same image, as the frames' mean does
};

class Nlinv {
 public:
  /// With the images of a `reference`, of the same grid and coils, the sensitivities are taken from those for
  /// each frame, and only ρ is estimated.
  Nlinv(DeviceGroup& group, const std::vector<GriddedFrame>& input, const ImageGrid& grid,
        const NlinvOptions& options, std::vector<GriddedFrame> reference = {});

  void set_options(const NlinvOptions& options) { options_ = options; }

  /// Queues the solution of one frame.
  void run() { run(options_.newton_steps, options_.cg_iterations); }
  /// Queues half the steps and iterations, rounded up. A cold start is not cut.
  void run_cut() { run(divide_up(options_.newton_steps, 2), divide_up(options_.cg_iterations, 2)); }
  /// Makes the next frame start cold.
  void forget();

  /// Returns ρ on the first device's whole grid.
  ArrayView<const Complex> object() const { return {estimate_[0], grid_.square()}; }
  /// Queues `object` times the coils' root sum of squares, in the units of the data, into `image` on the
  /// first device. `references` has one entry for each device.
  void combine_coils(ArrayView<const Complex> object, const std::vector<PhaseReference>& references,
                     ArrayView<Complex> image);

  /// Waits for the device.
  int cold_starts() const;

 private:
  struct NewtonStep {
    float alpha;
    int cg_iterations;
    std::optional<float> new_prior;  ///< is a share of the estimate
    bool is_warm;
  };

  void run(int newton_steps, int cg_iterations);
  void fill_object(std::uint8_t byte);
  bool has_reference() const { return !reference_images_.empty(); }
  void take_sensitivities();
  void watch_scene();
  /// Leaves the gradient of the data term at the estimate as the operator's result.
  void find_misfit_gradient(float InversionState::*data_scale = &InversionState::data_scale);
  void start_over();
  void solve_from_scratch();
  void take(const NewtonStep& step);
  void weigh_edges();
  int pixels() const { return grid_.size * grid_.size; }

  DeviceGroup& group_;
  ImageGrid grid_;
  NlinvOptions options_;
  std::vector<GriddedFrame> reference_images_;  ///< has an entry for each rank, or none
  SplitCoilOperator operator_;
  Segmented<InversionState> state_;
  Segmented<Complex> estimate_;
  Segmented<Complex> prior_;  ///< covers the unknowns that are estimated
  ConjugateGradient solver_;
  Segmented<float> edge_weights_;
  Segmented<float> reference_magnitudes_;
};

}  // namespace tactus::mri
