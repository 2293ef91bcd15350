#include "tools/jobs/view_files.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/formats/geometry/geometry_file.hpp"
#include "kernels/error.hpp"
#include "protocols/scan/scan.hpp"

namespace tactus::tools {
namespace {

using registration::View;

/// Reads the first frame, which tells what kind of scan this is.
Extent start_reading(io::FrameSource& source, const std::string& path, io::Frame& first) {
  source.next(first);
  const io::ScanDescription& scan = source.description();
  if (!scan.detector) throw Error(path + ": holds k-space; register takes X-ray images");
  return {scan.matrix_x, scan.matrix_y};
}

struct Images {
  std::vector<View> selected;  ///< as yet without geometry
  int count = 0;
};

Images read_images(const ViewFiles& files, const std::function<void()>& checkpoint,
                   std::vector<std::string>& notes) {
  io::SourceOptions reading = files.correction.source_options();
  reading.has_separate_views = true;
  const auto source = io::open_frame_source(files.frames, reading);
  io::Frame frame;
  const Extent matrix = start_reading(*source, files.frames, frame);
  if (source->description().detector->meaning.is_subtracted &&
      reading.intensity == io::IntensityScale::kAuto) {
    throw Error(files.frames +
                ": the views are subtracted, so they lack the CT's bones; use the unsubtracted run, or set "
                "intensity if the volume holds only vessels too");
  }
  const auto cpu = Stream::open(Device{});
  protocols::Scan scan(*cpu, files.correction, source->description());
  protocols::FrameSlot slot;
  Images images;
  do {
    checkpoint();
    if (!scan.submit(frame, slot)) continue;
    slot.done->wait();
    const int number = images.count++;
    if (files.selection.empty() || std::count(files.selection.begin(), files.selection.end(), number) > 0) {
      images.selected.push_back(registration::view_from_transmission({}, matrix, slot.image.pixels));
      images.selected.back().number = number;
    }
  } while (source->next(frame));
  for (const std::string& note : source->notes()) notes.push_back(note);

  if (images.count == 0) throw Error(files.frames + ": holds only darks and flats");
  for (const int number : files.selection) {
    if (number >= images.count)
      throw Error(
          fmt::format("{}: has no view {}; its views are 0 to {}", files.frames, number, images.count - 1));
  }
  return images;
}

void add_geometry(const ViewFiles& files, Images& images, std::vector<std::string>& notes) {
  const std::vector<ViewGeometry> geometries =
      files.geometry.empty() ? io::read_carm_geometry(files.frames, notes, files.orientation)
                             : io::read_geometry(files.geometry, images.selected.front().matrix);
  if (std::ssize(geometries) != images.count) {
    throw Error(fmt::format("the geometry has {} views, but {} has {}; give one for each image",
                            geometries.size(), files.frames, images.count));
  }
  for (View& view : images.selected) view.geometry = geometries[*view.number];
}

void add_masks(const std::string& path, Images& images) {
  const auto source = io::open_frame_source(
      path, {.trajectory = {}, .intensity = io::IntensityScale::kLinear, .has_separate_views = true});
  io::Frame frame;
  const Extent matrix = start_reading(*source, path, frame);
  if (const Extent wanted = images.selected.front().matrix; matrix != wanted) {
    throw Error(fmt::format("{}: this mask has {} x {} pixels, but the views have {} x {}", path,
                            matrix.width, matrix.height, wanted.width, wanted.height));
  }
  std::vector<io::Counts> masks;
  do {
    masks.push_back(std::get<io::DetectorFrame>(frame).counts);
  } while (source->next(frame));
  if (masks.size() != 1 && std::ssize(masks) != images.count) {
    throw Error(fmt::format("{}: has {} masks for {} views; give one for all, or one for each", path,
                            masks.size(), images.count));
  }
  for (View& view : images.selected) {
    const auto apply = [&](const auto& mask) {
      for (int pixel = 0; pixel < matrix.area(); ++pixel) view.mask[pixel] &= mask[pixel] != 0 ? 1 : 0;
    };
    std::visit(apply, masks[masks.size() == 1 ? 0 : *view.number]);
  }
}

}  // namespace

std::vector<View> read_views(const ViewFiles& files, const std::function<void()>& checkpoint,
                             std::vector<std::string>& notes) {
  Images images = read_images(files, checkpoint, notes);
  add_geometry(files, images, notes);
  if (!files.mask.empty()) add_masks(files.mask, images);
  return std::move(images.selected);
}

}  // namespace tactus::tools
