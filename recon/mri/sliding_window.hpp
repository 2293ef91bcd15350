// The non-iterative reconstruction: the samples of the last few frames, density-compensated after Pipe and
// Menon (MRM 41:179, 1999), gridded, and combined by root sum of squares.
#pragma once

#include <memory>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "kernels/mri/adjoint_nufft.hpp"
#include "kernels/mri/coil_map_kernels.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "kernels/mri/sample_kernels.hpp"
#include "recon/mri/image_grid.hpp"

namespace tactus::mri {

class SlidingWindow {
 public:
  SlidingWindow(Stream& stream, const DeviceKspace& input, Extent matrix, int frames);

  void run(const PhaseReference& reference = {});
  ArrayView<const Complex> image() const { return {image_.data(), grid_.matrix}; }
  CoilImages coil_images() const {
    return {coil_images_.data(), input_.coils, grid_.square(), grid_.size / 2, grid_.size / 2};
  }

 private:
  void compensate_density();

  Stream& stream_;
  DeviceKspace input_;
  ImageGrid grid_;
  int frames_;
  int samples_;  ///< counts the whole window's samples
  std::unique_ptr<Spreader> spreader_;
  std::unique_ptr<AdjointNufft> nufft_;
  Buffer<GridPoint> points_;
  Buffer<GridPoint> density_points_;
  Buffer<Complex> values_;
  Buffer<Complex> weights_;
  Buffer<Complex> spread_weights_;
  Buffer<Complex> weighted_;
  Buffer<Complex> coil_images_;
  Buffer<Complex> image_;
};

}  // namespace tactus::mri
