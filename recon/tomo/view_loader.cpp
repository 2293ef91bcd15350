#include "recon/tomo/view_loader.hpp"

#include "kernels/tomo/integral_kernels.hpp"
#include "kernels/yielding_map.hpp"

namespace tactus::tomo {

ViewLoader::ViewLoader(Stream& stream, const Calibration& calibration, bool has_floats, int most_views)
    : stream_(stream),
      matrix_(calibration.matrix),
      has_floats_(has_floats),
      maps_(stream, matrix_, {0, matrix_.height}),
      noise_(stream, 1),
      inverse_air_(stream, most_views),
      counts_(stream, (has_floats ? sizeof(float) : sizeof(std::uint16_t)) * matrix_.area() * most_views) {
  maps_.load(calibration);
  FrameState noise{};
  noise.quantum = has_floats ? 0 : maps_.usual_gain();  // as if a count were a photon
  stream.copy_in_gaps(noise_.data(), &noise, sizeof(noise));
}

std::size_t ViewLoader::device_bytes(const Calibration& calibration, int most_views) {
  constexpr int kMostMaps = 5;
  return sizeof(float) * calibration.matrix.area() * (kMostMaps + most_views) +
         sizeof(Defect) * calibration.count_defects() + sizeof(FrameState) + sizeof(float) * most_views;
}

void ViewLoader::load(std::span<const View> views, ArrayView<float> integrals) {
  has_floats_ ? load_as<float>(views, integrals) : load_as<std::uint16_t>(views, integrals);
}

template <class Count>
void ViewLoader::load_as(std::span<const View> views, ArrayView<float> integrals) {
  auto* counts = reinterpret_cast<Count*>(counts_.data());
  const int count = static_cast<int>(views.size());
  std::vector<ByteCopy> uploads(count);
  std::vector<float> inverse_air(count);
  for (int view = 0; view < count; ++view) {
    const auto& given = std::get<ArrayView<const Count>>(views[view].counts);
    uploads[view] = {counts + view * matrix_.area(), given.checked("a view", matrix_), given.bytes()};
    inverse_air[view] = 1 / views[view].air;
  }
  uploads.push_back({inverse_air_.data(), inverse_air.data(), sizeof(float) * count});
  stream_.copy_all_in_gaps(uploads);
  const RawFrame<Count> raw = maps_.raw<Count>({counts, matrix_}, noise_.data());
  float* result = integrals.checked("a batch of integrals", matrix_, count);
  yielding_map(stream_, {matrix_.area(), count}, TakeLogarithms<Count>{raw, inverse_air_.data(), result});
  yielding_map(stream_, {maps_.repairs(), count},
               RepairIntegrals<Count>{maps_.repair(raw), inverse_air_.data(), result});
}

}  // namespace tactus::tomo
