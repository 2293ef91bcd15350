#include "protocols/stages/mri/spiral/given_field.hpp"

#include <cmath>

#include "io/fail.hpp"
#include "io/formats/npy/npy_array.hpp"

namespace tactus::protocols {
namespace {

bool has_proportions_of(Extent size, const io::ScanDescription& scan) {
  const auto is_like = [&](double width, double height) {
    constexpr double kMostLogRatio = 0.1;
    return std::abs(std::log(size.width * height / (size.height * width))) < kMostLogRatio;
  };
  return is_like(scan.matrix_x, scan.matrix_y) || is_like(scan.field_of_view_mm[0], scan.field_of_view_mm[1]);
}

mri::FieldMap read_field_map(const std::filesystem::path& path, const io::ScanDescription& scan, int slice) {
  const io::NpyArray array = io::read_npy(path);
  if (!array.imaginary.empty()) io::fail_in(path, "is complex, but field_map needs real numbers, in Hz");
  std::vector<std::size_t> shape = array.shape;
  std::erase(shape, 1);
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  const auto refuse_shape = [&] {
    io::fail_in(path,
                "is {}, but field_map needs [y, x] or [slice, y, x] over the image's field of view, such as "
                "{} x {}",
                array.shape_text(), scan.matrix_y, scan.matrix_x);
  };
  if (shape.size() != 3) refuse_shape();
  const Extent size{static_cast<int>(shape[2]), static_cast<int>(shape[1])};
  if (!has_proportions_of(size, scan)) refuse_shape();
  const int maps = static_cast<int>(shape[0]);
  if (slice >= maps || maps != scan.slices) {
    io::fail_in(path,
                "has field maps for {} slice{}, but the scan has {} by its header; give one for each, as "
                "[slice, y, x], and state the limits of the slice counter",
                maps, maps == 1 ? "" : "s", std::max(scan.slices, slice + 1));
  }
  if (std::ranges::all_of(array.real, [](float value) { return std::isnan(value); }))
    io::fail_in(path, "holds nothing but NaN; give a field_map in Hz");
  const auto first = array.real.begin() + slice * size.area();
  return {size, {first, first + size.area()}};
}

}  // namespace

GivenField::GivenField(const Settings& settings, const io::ScanDescription& scan, const io::FrameLabel& label,
                       const PlaneCalibration& calibration)
    : plane_(label.geometry),
      matrix_{scan.matrix_x, scan.matrix_y},
      most_range_hz_(settings.number("field_range_hz")) {
  if (const auto earlier = calibration.earlier_part<GivenField>(kName)) {
    *this = *earlier;
    return;
  }
  given_ = read_field_map(*settings.file("field_map"), scan, label.series.slice);
  has_unclear_zeros_ = mri::may_be_masked(given_);
  derive_offsets(has_unclear_zeros_);
}

void GivenField::settle_zeros(bool are_mask) {
  has_unclear_zeros_ = false;
  derive_offsets(are_mask);
}

void GivenField::derive_offsets(bool is_masked) {
  offsets_ = mri::resampled(mri::without_wild_values(given_, is_masked), matrix_);
  auto [lowest, highest] = std::ranges::minmax(offsets_.hertz);
  if (most_range_hz_) {
    std::vector<float> ordered = offsets_.hertz;
    const auto median = ordered.begin() + std::ssize(ordered) / 2;
    std::ranges::nth_element(ordered, median);
    lowest = std::max<float>(lowest, *median - *most_range_hz_);
    highest = std::min<float>(highest, *median + *most_range_hz_);
  }
  centre_hz_ = (lowest + highest) / 2;
  range_hz_ = (highest - lowest) / 2;
  for (float& hertz : offsets_.hertz) hertz = std::clamp(hertz, lowest, highest) - centre_hz_;
}

void GivenField::check(const io::FrameLabel& label) const {
  constexpr io::PlaneDistance kMostDrift{.mm = 5, .degrees = 3};
  const io::PlaneDistance moved = io::distance_between(plane_, label.geometry);
  if (moved.over(kMostDrift) <= 1) return;
  io::fail(
      "slice {} has moved by {:.3g} mm and {:.3g} degrees, and its field_map holds only within {} mm and {} "
      "degrees; use field_map=echoes, or field_map=none",
      label.series.slice, moved.mm, moved.degrees, kMostDrift.mm, kMostDrift.degrees);
}

}  // namespace tactus::protocols
