#include <algorithm>
#include <cmath>

#include "io/detector/calibration_file.hpp"
#include "io/detector/defect_list.hpp"
#include "io/fail.hpp"
#include "io/formats/picture/format.hpp"

namespace tactus::io {
namespace {

float commonest(std::vector<float> values) {
  // The commonest value usually fills most pixels, which one pass confirms.
  for (const float guess : {values.front(), values[values.size() / 3]}) {
    if (2 * static_cast<std::size_t>(std::count(values.begin(), values.end(), guess)) > values.size())
      return guess;
  }
  std::sort(values.begin(), values.end());
  float best = 0;
  std::ptrdiff_t most = 0;
  for (auto run = values.begin(); run != values.end();) {
    const auto end = std::upper_bound(run, values.end(), *run);
    if (end - run > most) best = *run;
    most = std::max(most, end - run);
    run = end;
  }
  return best;
}

DefectMap read_picture(const std::filesystem::path& path, OpenDetectorReader* open) {
  Notes unheard;
  DetectorFrame frame;
  FrameStorage storage;
  if (!open(path, unheard)->next(frame, storage)) fail_in(path, "holds no picture; export it again");
  std::vector<float> values;
  std::visit([&](const auto& stored) { values.assign(stored.begin(), stored.end()); }, frame.counts);
  std::replace_if(
      values.begin(), values.end(), [](float value) { return std::isnan(value); }, INFINITY);
  const float good = commonest(values);
  DefectMap map{storage.matrix, std::vector<std::uint8_t>(values.size())};
  std::transform(values.begin(), values.end(), map.defects.begin(),
                 [&](float value) { return value != good; });
  return map;
}

}  // namespace

DefectMap read_defect_map(const std::filesystem::path& path, Extent matrix) {
  const InputFile file(path);
  OpenDetectorReader* const open = picture_reader_for(file);
  if (open == open_jpeg) fail_in(path, "is a JPEG, which blurs single pixels; use the map as PNG or TIFF");
  return open != nullptr ? read_picture(path, open) : read_defect_list(file, matrix);
}

}  // namespace tactus::io
