#include "io/stream/volume_assembler.hpp"

#include <algorithm>
#include <utility>

#include "io/mrd/message.hpp"
#include "io/volume/slabs.hpp"

namespace tactus::io {

VolumeAssembler::VolumeAssembler(const ScanDescription& scan, float missing, Take take)
    : slices_(slices_in_slab(scan)),
      is_3d_(scan.slices_in_volume > 1),
      thickness_mm_(scan.field_of_view_mm[2]),
      missing_(missing),
      take_(std::move(take)) {}

void VolumeAssembler::push(const SharedBytes& image) {
  const auto header = mrd::Message(*image).header<mrd::ImageHeader>();
  if (slices_ == 1 || header.channels > 1) return take_(image);
  const FrameLabel label{.series = {header.slice, header.contrast, header.set},
                         .geometry = mrd::geometry_of(header),
                         .repetition = header.repetition,
                         .phase = header.phase,
                         .acquisition_time_stamp = header.acquisition_time_stamp};
  Slab& slab = slabs_.try_emplace(slab_of(label.series, slices_), slices_).first->second;
  Slice& slice = slab[header.slice % slices_];
  const auto waiting = std::ranges::find_if(slab, &Slice::is_new);
  if (slice.is_new || (waiting != slab.end() && !are_simultaneous(waiting->label, label))) hand_out(slab);
  // The message may be a loan of the scan's, which needs it back for the next frames.
  slice = {share(std::string(*image)), label, true};
  if (std::ranges::all_of(slab, &Slice::is_new)) hand_out(slab);
}

void VolumeAssembler::flush() {
  for (auto& [key, slab] : slabs_) hand_out(slab);
}

void VolumeAssembler::hand_out(Slab& slab) {
  const auto newest = std::ranges::find_if(slab, &Slice::is_new);
  if (newest == slab.end()) return;
  std::optional<std::string> volume = join(slab, *newest);
  for (Slice& slice : slab) {
    if (std::exchange(slice.is_new, false) && !volume) take_(slice.image);
  }
  if (volume) take_(share(std::move(*volume)));
}

std::optional<std::string> VolumeAssembler::join(const Slab& slab, const Slice& newest) const {
  constexpr PlaneDistance kSamePlace{.mm = 0.5F, .degrees = 0.5F};
  if (!is_3d_ && !std::ranges::all_of(slab, &Slice::is_new)) return std::nullopt;
  const int first = slab_of(newest.label.series, slices_).slice;
  const auto expected = [&](int place, float step_mm) {
    return label_of_slice(newest.label, first + place, step_mm).geometry;
  };
  std::vector<SliceGeometry> geometries(slices_);
  for (int place = 0; place < slices_; ++place)
    geometries[place] =
        is_3d_ ? expected(place, thickness_mm_ > 0 ? thickness_mm_ : 1) : slab[place].label.geometry;
  const SliceOrder order(geometries);
  // A viewer would fill wide gaps with tissue that was never measured.
  if (!order.spacing_mm || (!is_3d_ && *order.spacing_mm > 2.01F * thickness_mm_)) return std::nullopt;

  const mrd::Message model(*newest.image);
  auto header = model.header<mrd::ImageHeader>();
  const auto [width, height, depth] = header.matrix_size;
  const std::array<float, 3> plane_mm = header.field_of_view;
  header.matrix_size = {width, height, static_cast<std::uint16_t>(slices_)};
  header.field_of_view = {plane_mm[0], plane_mm[1], *order.spacing_mm * slices_};
  header.position = geometries[order.indices[slices_ / 2]].position_mm;
  header.slice_dir = order.normal;
  header.slice = first;

  const std::size_t slice_bytes = model.values().size();
  const std::vector<float> blank(slice_bytes / sizeof(float) + 1, missing_);
  std::string volume;
  mrd::append_image(volume, header, model.image_attributes(), {});
  volume.reserve(volume.size() + slices_ * slice_bytes);
  for (const int place : order.indices) {
    const Slice& slice = slab[place];
    const bool is_shown =
        slice.is_new ||
        (slice.image &&
         distance_between(slice.label.geometry, expected(place, thickness_mm_)).over(kSamePlace) < 1);
    volume += is_shown ? mrd::Message(*slice.image).values()
                       : std::string_view(reinterpret_cast<const char*>(blank.data()), slice_bytes);
  }
  return volume;
}

}  // namespace tactus::io
