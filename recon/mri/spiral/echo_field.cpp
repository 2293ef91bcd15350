#include "recon/mri/spiral/echo_field.hpp"

#include <algorithm>
#include <numbers>

#include "kernels/map.hpp"

namespace tactus::mri {
namespace {

Buffer<float> square_table(Stream& stream, int side, const auto& formula) {
  std::vector<float> values(side * side);
  for (int index = 0; index < side * side; ++index) values[index] = formula(index / side, index % side);
  return {stream, values};
}

}  // namespace

EchoField::EchoField(Stream& stream, Extent matrix)
    : stream_(stream),
      matrix_(matrix),
      cell_pixels_(divide_up(std::max(matrix.width, matrix.height), kMostCells)),
      side_(divide_up(std::max(matrix.width, matrix.height), cell_pixels_)),
      first_echo_(stream, matrix.area()),
      pooled_(stream, cells().area()),
      products_(stream, cells().area()),
      state_(stream, 1),
      work_(stream, 2 * cells().area()),
      unwrapped_(stream, cells().area()),
      turns_(stream, cells().area()) {
  // The cosines are the eigenvectors of the Laplacian on a grid whose edges reflect.
  const double angle = std::numbers::pi / side_;
  const auto cosine = [&](int cell, int mode) {
    return std::sqrt((mode == 0 ? 1.0 : 2.0) / side_) * std::cos(angle * mode * (cell + 0.5));
  };
  cosines_ = square_table(stream, side_, cosine);
  inverse_cosines_ = square_table(stream, side_, [&](int mode, int cell) { return cosine(cell, mode); });
  inverse_laplacian_ = square_table(stream, side_, [&](int u, int v) {
    return u + v == 0 ? 0 : 0.5 / (std::cos(angle * u) + std::cos(angle * v) - 2);
  });
}

void EchoField::take_first_echo(const Complex* image) const {
  stream_.copy(first_echo_.data(), image, first_echo_.bytes());
}

void EchoField::take_second_echo(const Complex* image) const {
  // Each step about halves the error, and the next frame goes on from the last.
  constexpr int kUnwrappingSteps = 4;
  constexpr float kFollowRate = 0.1F;
  map(stream_, cells(),
      PoolEchoProducts{matrix_, cell_pixels_, side_, first_echo_.data(), image, pooled_.data()});
  map(stream_, cells(), SmoothEchoProducts{side_, pooled_.data(), products_.data()});
  reduce(stream_, cells().area(), MeasureEchoField{products_.data(), unwrapped_.data(), state_.data()});
  for (int step = 0; step < kUnwrappingSteps; ++step) refine_unwrapping();
  complete(kFollowRate);
}

void EchoField::forget_echoes() const { stream_.fill(pooled_.data(), 0, pooled_.bytes()); }

void EchoField::expect_mean(double turns) const {
  const EchoFieldState state{.faint_signal = 0, .offset_turns = 0, .mean_turns = static_cast<float>(turns)};
  stream_.copy(state_.data(), &state, sizeof state);
  stream_.synchronize();
  complete(0);
}

void EchoField::complete(float follow_rate) const {
  reduce(stream_, cells().area(),
         MeasureEchoField{products_.data(), unwrapped_.data(), state_.data(), follow_rate});
  map(stream_, cells().area(),
      CompleteEchoField{products_.data(), state_.data(), unwrapped_.data(), turns_.data()});
}

void EchoField::refine_unwrapping() const {
  float* grid = work_.data();
  float* half_done = grid + cells().area();
  map(stream_, cells(), UnwrappingResidual{side_, products_.data(), state_.data(), unwrapped_.data(), grid});
  for (const TransformRows& pass :
       {TransformRows{side_, grid, cosines_.data(), half_done},
        TransformRows{side_, half_done, cosines_.data(), grid, inverse_laplacian_.data()},
        TransformRows{side_, grid, inverse_cosines_.data(), half_done},
        TransformRows{side_, half_done, inverse_cosines_.data(), unwrapped_.data(), nullptr, true}})
    map(stream_, cells(), pass);
}

DeviceFieldMap EchoField::on_device(double spacing_s) const {
  return {turns_.data(), cells(), cell_pixels_, static_cast<float>(-1 / spacing_s)};
}

std::vector<FieldSample> EchoField::samples(double spacing_s) const {
  const std::vector<Complex> products = download(stream_, products_);
  const std::vector<float> turns = download(stream_, turns_);
  std::vector<FieldSample> all(turns.size());
  std::ranges::transform(turns, products, all.begin(), [&](float own, Complex product) {
    return FieldSample{static_cast<float>(-own / spacing_s), abs(product)};
  });
  return all;
}

}  // namespace tactus::mri
