// Real-time nonlinear inversion (Uecker et al., MRM 63:1456, 2010), with motion compensation. Each frame's
// image ρ and the coil sensitivities c are estimated together, by Gauss-Newton steps on
//
//   ‖sample(ρ·c) − data‖² + ‖√time · (ρ − the frame before, moved along the flow)‖²
//                         + ‖√edge · grad ρ‖² + ‖√likeness · (ρ − like places of earlier frames)‖².
//
// The flow and the three weights are images, which MoviePrior renews between the steps. A frame's first step
// solves for it and the coils. The later ones hold the coils, and solve a window of frames together.
//
// A SignalModel may stand between the unknown images and the sampling. Each of its maps has the same prior.
//
// A warm frame starts from its prediction. Only the first frame, and one after the scene has jumped, comes
// down from a large Tikhonov weight. Tested by tests/protocols/stages/nlinv_test.cpp.
#pragma once

#include "kernels/mri/image_kernels.hpp"
#include "kernels/mri/newton_kernels.hpp"
#include "recon/conjugate_gradient.hpp"
#include "recon/mri/movie_prior.hpp"
#include "recon/mri/split_coil_operator.hpp"

namespace tactus::mri {

struct NlinvOptions {
  static constexpr float kUsualAlpha = 1.0F / 128;

  int newton_steps = 3;  ///< apply to a warm frame
  int cg_iterations = 2;
  float alpha = kUsualAlpha;  ///< scales the prior's weights
  float damping = 1;          ///< is the share of the earlier frames that a frame is pulled towards
  int cold_newton_steps = 7;  ///< precede those of a warm frame; α halves from 1/16 down to 2⁻¹⁻ⁿ
  int cold_cg_iterations = 6;
  float restart_misfit = 0.4F;
  float edge_smoothing = 4;
  float edge_height = 0.1F;            ///< relative to the slope of the noise; steeper steps are kept
  bool starts_from_reference = false;  ///< whether that shows the same image, as the frames' mean does
};

class Nlinv {
 public:
  /// With the images of a `reference`, of the same grid and coils, the sensitivities are taken from those for
  /// each frame, and only ρ is estimated.
  Nlinv(DeviceGroup& group, const std::vector<GriddedFrame>& input, const ImageGrid& grid,
        const NlinvOptions& options, int window_frames = 1, std::vector<GriddedFrame> reference = {});

  void set_options(const NlinvOptions& options) { options_ = options; }

  /// Queues the solution of one frame.
  void run() { run(options_.newton_steps, options_.cg_iterations); }
  /// Queues half the steps and iterations, but cuts neither below two. A cold start is not cut.
  void run_cut();
  /// Makes the next frame start cold.
  void forget();

  /// Counts the latest frames whose images a run gives.
  int window_frames() const { return window_frames_; }
  const SignalModel& signal() const { return operator_.signal(); }
  /// Returns the image of a slice or set in the frame that `age` others have followed, on the first device's
  /// whole grid.
  ArrayView<const Complex> object(int age = 0, int map = 0) const {
    const Complex* objects = signal().sets > 1 ? set_images_.data() : estimate_[0];
    return {objects + (window_frames_ - 1 - age) * frame_pixels() + map * pixels(), grid_.square()};
  }
  /// Queues `object` times the root sum of squares of a slice's coils, in the units of the data, into `image`
  /// on the first device. If a cold start has come since the frame, its image stays as it is. `references`
  /// has one entry for each device.
  void combine_coils(ArrayView<const Complex> object, int age, const std::vector<PhaseReference>& references,
                     ArrayView<Complex> image, int slice = 0);
  /// Returns the sensitivities of a device's own coils.
  ArrayView<const Complex> sensitivities(int rank, int slice = 0) const {
    const int coils = operator_.model(rank).coils;
    return {operator_.sensitivities(rank) + slice * coils * pixels(), grid_.square(), coils};
  }
  /// Points to the number of frames since the last cold start, on the first device.
  const int* known_frames() const { return &state_[0]->known_frames; }

  /// Waits for the device.
  InversionState state() const;

 private:
  using GradientOn = std::function<PartialSums(int rank)>;

  void run(int newton_steps, int cg_iterations);
  /// Returns the newest frame's maps, with the modes unless a reference gives the coils.
  Unknowns newest() const;
  Unknowns window() const;
  bool has_reference() const { return !reference_images_.empty(); }
  int pixels() const { return grid_.size * grid_.size; }
  /// Counts the pixels of all slices' ρ, with which a frame's maps begin.
  int object_pixels() const { return signal().slices * pixels(); }
  int frame_pixels() const { return signal().maps() * pixels(); }

  int cold_iterations() const { return options_.cold_cg_iterations + 2 * (signal().slices - 1); }

  void take_sensitivities();
  /// Leaves the gradient of the data term at the estimate as the operator's result.
  void find_misfit_gradient(const Unknowns& estimate,
                            float InversionState::*data_scale = &InversionState::data_scale);
  /// Keeps that gradient at the end of a step on the window, before the prior is weighed anew.
  void recover_misfit_gradient();
  void watch_scene();
  void measure_noise();
  void start_over();
  void set_first_guess(float level);
  void solve_from_scratch();
  /// Takes a step under the prior, in which the estimate itself stands for the earlier frames.
  void refine_cold_solution(const PriorWeights& weights, int cg_iterations);
  /// Keeps the sets' images, and readies the newest exponents for the next frame.
  void finish_sets();
  void take_cold_step(float alpha, float damping);
  WarmPenalty penalty(const Unknowns& estimate, int rank) const;
  void take_warm_step(const Unknowns& estimate, const GradientOn& misfit_gradient, int cg_iterations);

  DeviceGroup& group_;
  ImageGrid grid_;
  NlinvOptions options_;
  int window_frames_;
  std::vector<GriddedFrame> reference_images_;  ///< has an entry for each rank, or none
  SplitCoilOperator operator_;
  Segmented<InversionState> state_;
  Segmented<Complex> estimate_;  ///< the frame before the window, the window's frames, and the modes
  MoviePrior prior_;
  ConjugateGradient solver_;
  Segmented<Complex> recovered_gradient_;
  Segmented<float> reference_magnitudes_;
  Segmented<float> set_phases_rad_;
  Buffer<Complex> set_images_;  ///< stays empty for one set
};

}  // namespace tactus::mri
