#include "io/formats/dicom/mr/frame_index.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "io/volume/slabs.hpp"

namespace tactus::io::dicom {

void FrameIndex::add(const FrameLabel& label) {
  series_.push_back(label.series);
  geometries_.try_emplace(label.series.slice, label.geometry);
  repetitions_.add(label);
}

std::optional<float> FrameIndex::stack_up(const std::vector<std::uint16_t>& slices,
                                          SlicePlaces& places) const {
  std::vector<SliceGeometry> geometries(slices.size());
  std::ranges::transform(slices, geometries.begin(),
                         [&](std::uint16_t slice) { return geometries_.at(slice); });
  const SliceOrder order(geometries);
  for (std::uint32_t position = 0; const int index : order.indices)
    places[slices[index]] = {slices.front(), ++position};
  return order.spacing_mm;
}

std::optional<float> FrameIndex::place_slices(SlicePlaces& places) const {
  std::vector<std::uint16_t> all;
  std::map<int, std::vector<std::uint16_t>> slabs;
  for (const auto& [slice, geometry] : geometries_) {
    all.push_back(slice);
    slabs[slice / slices_in_slab_].push_back(slice);
    places[slice] = {0, static_cast<std::uint32_t>(all.size())};
  }
  if (slices_in_slab_ == 1) return std::nullopt;
  if (const std::optional<float> spacing_mm = stack_up(all, places)) return spacing_mm;

  // Slabs that overlap, cross or lie apart are volumes of their own.
  std::optional<float> common_mm = stack_up(slabs.begin()->second, places);
  for (const auto& [slab, slices] : slabs) {
    const std::optional<float> spacing_mm = stack_up(slices, places);
    if (!spacing_mm || !common_mm || std::abs(*spacing_mm - *common_mm) > 1e-3F * *common_mm)
      common_mm.reset();
  }
  return common_mm;
}

FrameLayout FrameIndex::lay_out() const {
  SlicePlaces places;
  FrameLayout layout{{}, place_slices(places)};
  const auto stack_of = [&](const SeriesKey& series) {
    return std::tuple(series.contrast, series.set, places.at(series.slice).slab);
  };
  std::map<std::tuple<std::uint16_t, std::uint16_t, int>, std::uint32_t> stacks;
  for (const SeriesKey& series : series_) stacks.try_emplace(stack_of(series));
  for (std::uint32_t count = 0; auto& [key, number] : stacks) number = ++count;

  const std::vector<std::int64_t> shared = repetitions_.shared();
  std::map<SeriesKey, std::uint32_t> images_so_far;
  for (std::uint32_t image = 0; const SeriesKey& series : series_) {
    std::uint32_t time = images_so_far[series]++;
    if (!shared.empty())
      time = std::ranges::lower_bound(shared, repetitions_.of(series)[time]) - shared.begin();
    layout.frames.push_back(
        {image++, stacks.at(stack_of(series)), places.at(series.slice).position, time + 1});
  }
  if (slices_in_slab_ > 1) {
    std::ranges::sort(layout.frames, {}, [](const IndexedFrame& frame) {
      return std::tuple(frame.stack, frame.time, frame.position);
    });
  }
  return layout;
}

}  // namespace tactus::io::dicom
