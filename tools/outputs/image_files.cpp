#include "tools/outputs/image_files.hpp"

#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/series_description.hpp"
#include "io/system/numbered_name.hpp"
#include "io/text/text.hpp"
#include "protocols/model/draft.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/volume_names.hpp"

namespace tactus::tools {

namespace fs = std::filesystem;

void check_image_outputs(const Arguments& arguments) {
  const bool has_channels = value_in(given_settings(arguments), "output") == "coils";
  for (const std::string& path : arguments.all("output")) io::check_image_output(path, has_channels);
}

void check_outputs_for(const io::SourceOptions& input, const io::ScanDescription& scan,
                       const std::vector<std::string>& paths) {
  if (!scan.detector || scan.detector->is_mr) return;
  for (const std::string& path : paths) {
    if (input.intensity == io::IntensityScale::kPicture && io::lower_case(path).ends_with(".dcm"))
      io::fail_in<UsageError>(path, "would call these images X-ray frames; write an .h5 or .tif file");
  }
}

ImageFiles::ImageFiles(OutputSet& outputs, std::vector<std::string> paths, io::ScanDescription scan,
                       std::vector<std::string> inputs, std::vector<std::string> other_outputs)
    : outputs_(outputs),
      paths_(std::move(paths)),
      scan_(std::move(scan)),
      inputs_(std::move(inputs)),
      other_outputs_(std::move(other_outputs)) {
  io::complete_uids(scan_.study);
  for (const std::string& path : paths_) sinks_.push_back(io::create_image_sink(outputs_.stage(path), scan_));
}

void ImageFiles::complete_time(std::int64_t frame, io::FrameLabel& label) const {
  if (!label.time_ms && period_ms_) label.time_ms = static_cast<double>(frame) * *period_ms_;
}

void ImageFiles::round_for_console(io::ImageView& image, const std::string& output) {
  if (!scan_.is_for_console) return;
  image = console_.convert(image, output);
  if (image.console != nullptr) io::mrd::restore_values(image, rounded_floats_, rounded_greys_);
}

void ImageFiles::write(std::int64_t frame, io::ImageView image) {
  if (paths_.empty()) return;
  complete_time(frame, image.label);
  round_for_console(image, {});
  for (const auto& sink : sinks_) sink->write(image);
}

void ImageFiles::write_further(const std::string& name, const std::vector<std::string>& columns,
                               std::int64_t frame, io::ImageView image) {
  if (paths_.empty()) return;
  complete_time(frame, image.label);
  round_for_console(image, name);
  if (image.height > 1) {
    if (!further_sinks_.contains(name)) {
      further_sinks_.emplace(name, io::create_image_sink(add_path(name, format_of(paths_.front())),
                                                         io::for_output(scan_, name)));
    }
    return further_sinks_.at(name)->write(image);
  }
  if (!tables_.contains(name)) {
    if (!std::ranges::all_of(columns, protocols::is_column_name))
      io::fail("the output {:?} has a column whose name is no plain word", name);
    tables_.try_emplace(name, add_path(name, ".csv"), columns);
    if (const auto* target = protocols::target_of(columns);
        target != nullptr && columns.size() == image.pixels.size()) {
      tables_.at(name).add_times(period_ms_);
      counts_[name] = {target};
    }
  }
  tables_.at(name).write(frame, image);
  if (counts_.contains(name) && !image.pixels.empty()) counts_.at(name).add(image.pixels.front() == 0);
}

void ImageFiles::append_notes(std::vector<std::string>& notes) const {
  for (const auto& [name, count] : counts_) {
    if (count.misses > 0) notes.push_back(count.note());
  }
}

void ImageFiles::finish() {
  for (const auto& sink : sinks_) sink->finish();
  for (const auto& [name, sink] : further_sinks_) sink->finish();
  for (auto& [name, table] : tables_) table.finish();
}

fs::path ImageFiles::add_path(const std::string& name, const std::string& extension) {
  // The name may come from a service.
  if (!protocols::is_plain_word(name))
    io::fail("an output is named {:?}, which cannot be part of a file's name", name);
  fs::path first = paths_.front();
  if (const auto counter = io::find_counter(first); counter && extension == ".csv")
    first.replace_filename(counter->before + "all" + counter->after);
  paths_.push_back(beside(first, "_" + name + extension));
  std::vector<std::string> outputs = other_outputs_;
  outputs.insert(outputs.end(), paths_.begin(), paths_.end());
  refuse_clashing_paths(inputs_, outputs);
  return outputs_.stage(paths_.back());
}

}  // namespace tactus::tools
