// What the earlier frames of a movie say about the images that are being solved.
#pragma once

#include "kernels/mri/prior_kernels.hpp"
#include "recon/cloned_span.hpp"

namespace tactus::mri {

/// Keeps the flow, the history and the weights of a window of frames. Every device has a clone of them, and
/// does the same work, so nothing passes between the devices.
class MoviePrior {
 public:
  /// `images` has the maps of the frame before the window, and then the window's frames, oldest first.
  MoviePrior(const ClonedSpan& images, int size, const SignalModel& signal,
             const Segmented<InversionState>& state);

  /// Sets the newest image to the one before, moved as that one had moved.
  void predict_newest();
  /// Makes the newest image all that is known.
  void forget_earlier_frames();
  /// Weighs the newest frame before it has seen its data, by the errors of the frame before.
  void weigh_newest(const PriorWeights& weights);
  /// Refines the flow and the predictions from the images as they are now.
  void follow_motion();
  void weigh_window(const PriorWeights& weights);
  /// Moves each image to the place of the one before. The newest also stays in its own.
  void age_frames();

  /// Returns the result of the last weighing.
  ImagePrior prior(int rank) const;
  /// The caller keeps this up to date; see FrameWindow.
  float* coil_energy(int rank) const { return coil_energy_[rank]; }

 private:
  FrameWindow window(int rank) const;

  DeviceGroup& group_;
  ClonedSpan images_;
  const Segmented<InversionState>& state_;
  FrameWindow shape_;  ///< has no arrays
  Segmented<Complex> predictions_;
  Segmented<float> surprise_;
  Segmented<float> usual_surprise_;
  Segmented<float> coil_energy_;
  Segmented<Shift> flow_;
  Segmented<FlowMoments> moments_;
  Segmented<Complex> history_;
  Segmented<Complex> pull_;
  Segmented<float> weight_;
  Segmented<float> edge_;
  Segmented<float> preconditioner_;
  Segmented<Complex> recalled_pull_;
  Segmented<float> recalled_weight_;
};

}  // namespace tactus::mri
