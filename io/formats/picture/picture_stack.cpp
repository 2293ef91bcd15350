// Volumes of TIFF, PNG and JPEG pictures, in one file or a folder.
#include <algorithm>

#include "io/detector/folder_listing.hpp"
#include "io/detector/orientation.hpp"
#include "io/fail.hpp"
#include "io/formats/dicom/signature.hpp"
#include "io/formats/picture/format.hpp"
#include "io/formats/tiff/description.hpp"
#include "io/formats/tiff/format.hpp"
#include "io/limits.hpp"
#include "io/volume/value_units.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// A bare resolution is often that of a print, so only ImageJ and OME tell a spacing.
TiffStack describe_pictures(const FrameFile& file, const DetectorHeader& header) {
  if (header.interleaved_series > 1) {
    fail_in(file.path,
            "has {} channels or slices that take turns, and so several volumes; save each on its own",
            header.interleaved_series);
  }
  TiffStack stack = file.open == open_tiff ? describe_stack(TiffFile(file.path)) : TiffStack{};
  // The header's spacing is that of the upright picture.
  std::ranges::copy(stack.has_length_unit ? header.detector.pixel_spacing_mm : std::array<float, 2>{},
                    stack.spacing_mm.begin());
  return stack;
}

StoredVolume read_slices(const fs::path& path, const std::vector<FrameFile>& files, Notes& notes) {
  StoredVolume stored;
  std::vector<float>& values = stored.volume.values;
  DetectorHeader first;
  TiffStack stack;
  for (const FrameFile& file : files) {
    const auto reader = file.open(file.path, notes);
    const TiffStack own = describe_pictures(file, reader->header());
    if (values.empty()) {
      first = reader->header();
      stack = own;
    }
    stored.once_lossy = stored.once_lossy || reader->header().detector.once_lossy;
    DetectorFrame frame;
    for (FrameStorage storage; reader->next(frame, storage);) {
      if (storage.matrix != first.first.matrix || storage.coding.highest != first.first.coding.highest)
        fail_in(file.path, "{} has another size or bit depth than the first; export all alike",
                storage.place);
      if (values.size() + storage.matrix.area() > kMaxVoxels)
        fail_in(path, "has more than {} pixels; crop or bin it", kMaxVoxels);
      std::visit(
          [&](const auto& greys) {
            for (const double grey : greys) values.push_back(own.slope * grey + own.intercept);
          },
          frame.counts);
    }
  }
  const Extent matrix = first.first.matrix;
  const std::size_t count = values.size() / matrix.area();
  auto [x_mm, y_mm, z_mm] = stack.spacing_mm;
  stored.has_pixel_spacing = x_mm > 0;
  if (x_mm == 0) {
    stored.spacing_doubt = "states no spacing";
    x_mm = y_mm = 1;
  } else if (z_mm == 0 && count > 1) {
    stored.spacing_doubt = "does not state how far its slices lie apart";
  }
  stored.volume.grid = {checked_size(path, std::array{1.0 * matrix.width, 1.0 * matrix.height, 1.0 * count}),
                        {},
                        {{{x_mm, 0, 0}, {0, y_mm, 0}, {0, 0, z_mm > 0 && count > 1 ? z_mm : 1}}}};
  check_placement(path, stored.volume.grid);
  if (is_known_unit(stack.units)) stored.units = stack.units;
  if (stack.has_curve) stored.units = "of a calibration curve";
  stored.axes_doubt = "is a stack of pictures, which does not tell left from right";
  stored.is_placed = false;
  stored.is_picture = true;
  return stored;
}

bool holds_dicom(const fs::path& folder) {
  constexpr int kDeepest = 4;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (entry.depth() >= kDeepest) entry.disable_recursion_pending();
    if (std::error_code ignored;
        entry->is_regular_file(ignored) && dicom::has_signature(InputFile(entry->path())))
      return true;
  }
  return false;
}

}  // namespace

StoredVolume read_picture_stack(const fs::path& path, const VolumeRequest& /*request*/, Notes& notes) {
  return read_slices(path, {{path, Exposure::kImage, picture_reader_for(InputFile(path))}}, notes);
}

std::optional<StoredVolume> read_picture_folder(const fs::path& folder, Notes& notes) {
  if (holds_dicom(folder)) return std::nullopt;
  const std::vector<FrameFile> files = list_slice_files(folder, notes);
  if (files.empty()) return std::nullopt;
  return read_slices(folder, files, notes);
}

}  // namespace tactus::io
