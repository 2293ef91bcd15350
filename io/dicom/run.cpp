#include "io/dicom/run.hpp"

#include <algorithm>
#include <map>

#include "io/dicom/parser.hpp"

namespace tactus::io::dicom {

void sort_by_instance(std::span<FrameFile> images, Notes& notes) {
  using Instance = std::pair<double, FrameFile>;
  std::map<std::string, std::size_t> place_of_series;
  std::vector<std::vector<Instance>> series;
  for (const FrameFile& file : images) {
    const dicom::Parser parser(file.path);
    const dicom::DataSet& attributes = parser.attributes();
    const auto [place, is_new] =
        place_of_series.try_emplace(std::string(attributes.text(dicom::kSeriesUid)), series.size());
    if (is_new) series.emplace_back();
    series[place->second].emplace_back(attributes.number(dicom::kInstanceNumber).value_or(0), file);
  }
  auto target = images.begin();
  for (const std::vector<Instance>& by_name : series) {
    std::vector<Instance> by_number = by_name;
    std::ranges::sort(by_number, {}, &Instance::first);
    const bool are_distinct = std::ranges::adjacent_find(by_number, {}, &Instance::first) == by_number.end();
    for (const auto& [number, file] : are_distinct ? by_number : by_name) {
      if (file.path != target->path)
        notes.say("the files are read by series and instance number, which is not the order of their names");
      *target++ = file;
    }
  }
}

}  // namespace tactus::io::dicom
