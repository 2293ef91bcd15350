#include "recon/mri/coil_maps.hpp"

#include "kernels/map.hpp"
#include "kernels/segmented/exchanges.hpp"
#include "recon/mri/nlinv.hpp"

namespace tactus::mri {

ArrayView<const Complex> CoilMaps::request() {
  Stream& stream = group_.stream(0);
  if (!maps_) {
    maps_.emplace(stream, Extent{matrix_.width, coils_ * matrix_.height}, lookahead_frames_);
    if (solver_grid_) combined_ = Buffer<Complex>(stream, matrix_.area());
    if (solver_grid_ && group_.size() > 1)
      gathered_ = Buffer<Complex>(stream, std::size_t{1} * coils_ * solver_grid_->area());
  }
  return {maps_->output().data, matrix_, coils_};
}

void CoilMaps::take_frame(const CoilImages& coil_images, ArrayView<const Complex> image) {
  if (!maps_) return;
  maps_->shift();
  map(group_.stream(0), matrix_,
      NormalizeCoils{coil_images, matrix_, image.checked("the image", matrix_), maps_->entry(0).data});
}

void CoilMaps::take_frame(Nlinv& solver, const std::vector<PhaseReference>& references, int slice) {
  if (!maps_) return;
  maps_->shift();
  const Extent grid = *solver_grid_;
  // Without an object, what is left is the phase that the images have from the coils.
  solver.combine_coils({nullptr, grid}, 0, references, {combined_.data(), matrix_}, slice);
  const CoilImages sensitivities{gather_sensitivities(solver, slice), coils_, grid, grid.width / 2,
                                 grid.height / 2};
  for (int age = 0; age <= lookahead_frames_; ++age) {
    map(group_.stream(0), matrix_,
        NormalizeCoils{sensitivities, matrix_, combined_.data(), maps_->entry(age).data, age,
                       solver.known_frames()});
  }
}

const Complex* CoilMaps::gather_sensitivities(const Nlinv& solver, int slice) {
  if (group_.size() == 1)
    return solver.sensitivities(0, slice).checked("the sensitivities", *solver_grid_, coils_);
  std::vector<Transfer> transfers;
  Complex* place = gathered_.data();
  for (const int rank : group_.ranks()) {
    const ArrayView<const Complex> own = solver.sensitivities(rank, slice);
    if (own.layers > 0) transfers.push_back({0, place, rank, own.data, own.bytes()});
    place += own.size();
  }
  transfer(group_, transfers);
  return gathered_.data();
}

}  // namespace tactus::mri
