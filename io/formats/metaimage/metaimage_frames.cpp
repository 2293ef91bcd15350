// X-ray frames that a MetaImage header describes, such as a detector's raw dump.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/formats/metaimage/format.hpp"
#include "io/formats/metaimage/meta_slices.hpp"
#include "io/limits.hpp"
#include "io/volume/value_units.hpp"

namespace tactus::io {
namespace {

/// Returns the width, the height and the number of frames.
std::array<std::uint64_t, 3> read_frame_sides(const MetaHeader& header) {
  constexpr double kLongestSide = 1e9;
  std::vector<double> sides = header.sides();
  const auto is_side = [](double side) {
    return side >= 1 && side <= kLongestSide && side == std::floor(side);
  };
  const auto is_long = [](double side) { return side > 1; };
  if (sides.size() < 2 || !std::ranges::all_of(sides, is_side) ||
      std::count_if(sides.begin() + 2, sides.end(), is_long) > 1) {
    fail_in(header.path(), "has the DimSize {}; give the width, the height and the number of frames",
            fmt::join(sides, " "));
  }
  sides.push_back(1);
  return {static_cast<std::uint64_t>(sides[0]), static_cast<std::uint64_t>(sides[1]),
          static_cast<std::uint64_t>(*std::max_element(sides.begin() + 2, sides.end()))};
}

class MetaFrameReader : public DetectorReader {
 public:
  MetaFrameReader(const std::filesystem::path& path, Notes& notes)
      : notes_(notes),
        meta_(InputFile(path)),
        sides_(read_frame_sides(meta_)),
        frames_(meta_, checked_matrix(path, sides_[0], sides_[1]), sides_[2], notes) {
    const Raster& raster = frames_.raster();
    header_.first = {path, "the first frame", raster.matrix, {.highest = raster.highest()}};
    header_.first.coding.slope = frames_.rescale().slope;
    header_.first.coding.intercept = frames_.rescale().intercept;
    header_.floats = raster.needs_floats() || header_.first.coding.rescales();
    header_.is_stack = sides_[2] > 1;
    header_.detector.full_scale = raster.full_scale();
    if (const std::vector<double> spacing = meta_.spacing(); !spacing.empty()) {
      const double x_mm = spacing[0] * meta_.unit_mm();
      const double y_mm = spacing[1] * meta_.unit_mm();
      if (std::min(x_mm, y_mm) > 0 && std::max(x_mm, y_mm) <= kMaxDistanceMm)
        header_.detector.pixel_spacing_mm = {static_cast<float>(x_mm), static_cast<float>(y_mm)};
    }
    if (meta_.has("ValueUnits") && is_known_unit(meta_.text("ValueUnits"))) header_.finished_modality = "CT";
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override { return static_cast<double>(frames_.slices_read()) / sides_[2]; }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    if (frames_.slices_read() == sides_[2]) return false;
    frames_.next().to_greys(frame.counts, notes_);
    storage = header_.first;
    return true;
  }

 private:
  Notes& notes_;
  MetaHeader meta_;
  std::array<std::uint64_t, 3> sides_;
  MetaSlices frames_;
  DetectorHeader header_;
};

}  // namespace

std::unique_ptr<DetectorReader> open_metaimage(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<MetaFrameReader>(path, notes);
}

}  // namespace tactus::io
