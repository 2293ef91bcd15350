// Completes k-space that was measured further on one side, by projection onto convex sets (Haacke, Lindskog
// and Lin, J Magn Reson 92:126, 1991): the image is taken to have the smooth phase that the symmetric centre
// shows. Tested by the self-test's "partial Fourier" case.
#pragma once

#include <memory>
#include <optional>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "kernels/mri/kspace.hpp"
#include "kernels/mri/partial_fourier_kernels.hpp"

namespace tactus::mri {

/// The rectangle that a Cartesian frame's samples span, in cycles per field of view.
struct KspaceSpan {
  KPoint lowest;
  KPoint highest;
  float line_gap;  ///< the widest between two lines

  /// Whether `other` reaches no further, apart from lines that take turns.
  bool covers(const KspaceSpan& other) const;
};

/// Returns nothing for a frame without a sample.
std::optional<KspaceSpan> span_of(const Kspace& frame);

/// The span if it is clearly one-sided within the band of `matrix`, and has a centre that tells the phase. An
/// axis that is not one-sided comes out symmetric.
std::optional<KspaceSpan> one_sided_span(const Kspace& frame, Extent matrix);

class PartialFourier {
 public:
  /// Works on `images` periodic grids, whose spectra have cells of `spacing` cycles per field of view.
  PartialFourier(Stream& stream, const KspaceSpan& span, Extent grid, KPoint spacing, int images);

  /// Fills the missing side of spectra in place, and multiplies them by `scale`.
  void complete_spectra(ArrayView<Complex> spectra, float scale = 1);
  /// Fills the missing side of the images' spectra, and gives images again.
  void complete_images(ArrayView<const Complex> images, ArrayView<Complex> completed);

 private:
  Stream& stream_;
  MeasuredSpectrum measured_;
  int images_;
  Extent cells_;  ///< has all grids, one below the other
  Buffer<Complex> estimate_;
  Buffer<Complex> smooth_;
  std::unique_ptr<Fft> fft_;
};

}  // namespace tactus::mri
