// AdjointNufft and CoilOperator as textbooks have them, for any even size on any device.
#include <fmt/core.h>

#include <limits>

#include "kernels/error.hpp"
#include "kernels/map.hpp"
#include "kernels/mri/general_kernels.hpp"
#include "kernels/mri/implementations.hpp"
#include "kernels/mri/slice_mixing.hpp"

namespace tactus {
namespace {

class GeneralAdjointNufft final : public AdjointNufft {
 public:
  GeneralAdjointNufft(Stream& stream, const GriddingShape& shape)
      : stream_(stream),
        shape_(shape),
        spreader_(Spreader::create(stream, shape)),
        fft_(stream.plan_fft(shape.cells(), shape.cells(), shape.channels)),
        grids_(stream, shape.grid_elements()),
        correction_(window_correction(stream, shape.size)) {}

  void apply(const GridSamples& samples, Complex* images) override {
    spreader_->spread(samples, grids_.data());
    fft_->transform(grids_.data(), FftSign::kInverse);
    map(stream_, {shape_.size, shape_.size * shape_.channels},
        CropAndCorrect{shape_.size, grids_.data(), correction_.data(), images});
  }

 private:
  Stream& stream_;
  GriddingShape shape_;
  std::unique_ptr<Spreader> spreader_;
  std::unique_ptr<Fft> fft_;
  Buffer<Complex> grids_;
  Buffer<float> correction_;
};

/// One axis of the coil basis, in the forms that a complex GEMM takes.
class BasisMatrices {
 public:
  BasisMatrices(Stream& stream, const float* basis, int size) : matrices_(stream, 2 * kModes * size) {
    map(stream, {size, kModes}, BasisAsMatrices{size, basis, matrices_.data()});
  }
  const Complex* modes_by_pixels() const { return matrices_.data(); }
  const Complex* pixels_by_modes() const { return matrices_.data() + matrices_.size() / 2; }

 private:
  Buffer<Complex> matrices_;
};

class GeneralCoilOperator final : public CoilOperator {
 public:
  GeneralCoilOperator(Stream& stream, const CoilModel& model)
      : stream_(stream),
        model_(model),
        gemm_(stream.plan_gemm()),
        coil_fft_(stream.plan_fft(2 * model.size, 2 * model.size, images())),
        transfer_fft_(stream.plan_fft(2 * model.size, 2 * model.size, model.frames)),
        basis_x_(stream, model.basis_x, model.size),
        basis_y_(stream, model.basis_y, model.size),
        transfer_(stream, cells() * model.frames),
        grids_(stream, cells() * images()),
        coil_images_(stream, model.pixels() * images()),
        mode_rows_(stream, kModes * model.size * images()),
        image_parts_(stream, model.pixels() * images()),
        modes_(stream, kModesPerCoil * images()),
        modes_by_coil_(stream, model.slices > 1 ? modes_.size() : 0) {}

  void expand(const Complex* modes, Complex* sensitivities) override {
    const int size = model_.size;
    for (int slice = 0; slice < model_.slices; ++slice) {
      gemm_->multiply({kModes, kModes, size, model_.coils, modes + model_.first_mode(0, slice),
                       model_.slices * kModesPerCoil, basis_x_.modes_by_pixels(), 0,
                       mode_rows_.data() + slice * model_.coils * kModes * size});
    }
    gemm_->multiply({size, kModes, size, model_.slices * model_.coils, basis_y_.pixels_by_modes(), 0,
                     mode_rows_.data(), kModes * size, sensitivities});
  }

  void set_point_spread(const Complex* quadrants) override {
    map(stream_, {2 * model_.size, 2 * model_.size * model_.frames},
        PlacePointSpread{model_.size, quadrants, transfer_.data()});
    transfer_fft_->transform(transfer_.data(), FftSign::kForward);
  }

  PartialSums apply(const OperatorInput& input) override {
    const Extent stacked{model_.size, model_.size * images()};
    if (input.mode_step != nullptr) expand(input.mode_step, coil_images_.data());
    stream_.fill(grids_.data(), 0, grids_.bytes());
    map(stream_, stacked, PadDerivative{model_, input, coil_images_.data(), grids_.data()});
    if (model_.slices > 1) mix(SliceMatrix::to_partitions(model_.slices));
    coil_fft_->transform(grids_.data(), FftSign::kForward);
    map(stream_, {cells(), images()},
        MultiplyByTransfer{cells(), model_.coils, transfer_.data(), grids_.data()});
    coil_fft_->transform(grids_.data(), FftSign::kInverse);
    if (model_.slices > 1) mix(SliceMatrix::to_slices(model_.slices));
    map(stream_, stacked,
        CropAdjointDerivative{model_, input, grids_.data(), image_parts_.data(), coil_images_.data()});
    const Complex* modes = input.image != nullptr ? project(coil_images_.data()) : modes_.data();
    return {{image_parts_.data(), model_.coils, model_.frames * model_.pixels()},
            {modes, model_.frames / model_.slices, model_.modes()}};
  }

 private:
  int cells() const { return 4 * model_.pixels(); }
  int images() const { return model_.frames * model_.coils; }

  void mix(const SliceMatrix& matrix) {
    const int elements = model_.coils * cells();
    map(stream_, {elements, model_.frames / model_.slices}, MixSlices{matrix, elements, grids_.data()});
  }

  /// The adjoint of `expand`.
  const Complex* project(const Complex* coil_images) {
    const int size = model_.size;
    gemm_->multiply({kModes, size, size, images(), basis_y_.modes_by_pixels(), 0, coil_images,
                     model_.pixels(), mode_rows_.data()});
    gemm_->multiply({kModes, size, kModes, images(), mode_rows_.data(), kModes * size,
                     basis_x_.pixels_by_modes(), 0, modes_.data()});
    if (model_.slices == 1) return modes_.data();
    map(stream_, {kModesPerCoil, images()}, SortModesByCoil{model_, modes_.data(), modes_by_coil_.data()});
    return modes_by_coil_.data();
  }

  Stream& stream_;
  CoilModel model_;
  std::unique_ptr<Gemm> gemm_;
  std::unique_ptr<Fft> coil_fft_;
  std::unique_ptr<Fft> transfer_fft_;
  BasisMatrices basis_x_;
  BasisMatrices basis_y_;
  Buffer<Complex> transfer_;
  Buffer<Complex> grids_;
  Buffer<Complex> coil_images_;
  Buffer<Complex> mode_rows_;
  Buffer<Complex> image_parts_;
  Buffer<Complex> modes_;
  Buffer<Complex> modes_by_coil_;
};

}  // namespace

std::unique_ptr<AdjointNufft> general_adjoint_nufft(Stream& stream, const GriddingShape& shape) {
  return std::make_unique<GeneralAdjointNufft>(stream, shape);
}

std::unique_ptr<CoilOperator> general_coil_operator(Stream& stream, const CoilModel& model) {
  // The kernels index the padded grids with int.
  if (std::int64_t{4} * model.pixels() * model.coils * model.frames > std::numeric_limits<int>::max()) {
    throw Error(
        fmt::format("{} frames of {} coils at {} pixels a side are too many to solve together; lower the "
                    "setting window_frames, lookahead_frames, virtual_coils or matrix",
                    model.frames, model.coils, model.size));
  }
  return std::make_unique<GeneralCoilOperator>(stream, model);
}

}  // namespace tactus
