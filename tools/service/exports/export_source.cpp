#include "tools/service/exports/export_source.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/study_header.hpp"
#include "io/series_description.hpp"
#include "io/stream/received_image.hpp"
#include "io/system/input_file.hpp"
#include "io/volume/slabs.hpp"
#include "io/volume/volume_file.hpp"
#include "sched/job.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/service/http/json_input.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;
using io::mrd::MessageId;

class SourceReader {
 public:
  explicit SourceReader(const fs::path& path) : file_(path) {
    record = next_text();
    facts = next_text();
    study = io::mrd::parse_study(next_text()).value_or(io::Study{});
  }

  /// Returns nothing where the file ends, even if that is within a message.
  std::optional<io::mrd::Message> next() {
    position_ += message_.size();
    message_.clear();
    for (std::size_t size = 0; (size = io::mrd::message_size(message_, {})) > message_.size();) {
      if (size > file_.size_bytes() - position_) return std::nullopt;
      const std::size_t known = message_.size();
      message_.resize(size);
      file_.read(position_ + known, std::as_writable_bytes(std::span(message_).subspan(known)));
    }
    return io::mrd::Message(message_);
  }

  std::string record;
  std::string facts;
  io::Study study;

 private:
  std::string next_text() {
    const std::optional<io::mrd::Message> message = next();
    if (!message || message->id() != MessageId::kText) io::fail_in(file_.path(), "is damaged");
    return std::string(message->text());
  }

  io::InputFile file_;
  std::uint64_t position_ = 0;
  std::string message_;
};

/// Visits all that a writer of images reads of a scan, each with its place in the JSON.
void for_each_fact(auto& scan, const auto& visit) {
  visit("/matrix/0", scan.matrix_x);
  visit("/matrix/1", scan.matrix_y);
  visit("/slices", scan.slices);
  visit("/slices_in_volume", scan.slices_in_volume);
  visit("/simultaneous_slices_mm", scan.simultaneous_slices_mm);
  visit("/sets", scan.sets);
  visit("/field_of_view_mm", scan.field_of_view_mm);
  visit("/repetition_time_ms", scan.repetition_time_ms);
  visit("/protocol", scan.protocol);
  visit("/is_segmented_cine", scan.is_segmented_cine);
  if (!scan.detector) return;
  auto& detector = *scan.detector;
  visit("/detector/full_scale", detector.full_scale);
  visit("/detector/shown_inverted", detector.shown_inverted);
  visit("/detector/pixel_spacing_mm", detector.pixel_spacing_mm);
  visit("/detector/frame_time_ms", detector.frame_time_ms);
  visit("/detector/once_lossy", detector.once_lossy);
  visit("/detector/is_mr", detector.is_mr);
  visit("/detector/slice_thickness_mm", detector.slice_thickness_mm);
  visit("/detector/values", detector.meaning.values);
  visit("/detector/is_subtracted", detector.meaning.is_subtracted);
  visit("/detector/has_assumed_decades", detector.meaning.has_assumed_decades);
}

Json json_of_fact(const auto& fact) { return fact; }
Json json_of_fact(const std::optional<double>& fact) { return fact ? Json(*fact) : Json(); }
Json json_of_fact(io::PixelValues fact) { return io::name_of(fact); }

void read_fact(const Json& json, auto& fact) { json.get_to(fact); }
void read_fact(const Json& json, io::PixelValues& fact) {
  fact = io::pixel_values_named(json.get<std::string>());
}
void read_fact(const Json& json, std::optional<double>& fact) {
  if (!json.is_null()) fact = json.get<double>();
}

/// Returns what one DICOM file says of all its frames.
auto file_wide_facts(const io::ImageView& image) {
  return std::tuple(image.width, image.height, image.kind, image.pixel_spacing_mm, image.derivation);
}

struct OpenFile {
  std::unique_ptr<io::ImageSink> sink;
  decltype(file_wide_facts({})) facts;
  std::size_t pixels = 0;
};

}  // namespace

std::string scan_facts(const io::ScanDescription& scan, std::optional<double> period_ms) {
  Json facts;
  for_each_fact(scan, [&](const char* place, const auto& fact) {
    facts[Json::json_pointer(place)] = json_of_fact(fact);
  });
  facts["period_ms"] = json_of_fact(period_ms);
  return format_json(facts);
}

std::string opening_messages(const ExportRecord& record, const std::string& facts,
                             const std::string& header) {
  std::string bytes;
  for (const std::string& text : {format_export(record), facts, header})
    io::mrd::append_text(bytes, MessageId::kText, text);
  return bytes;
}

ExportRecord first_record(const fs::path& source) { return parse_export(SourceReader(source).record); }

bool convert_scan(const fs::path& source, const fs::path& folder, const std::stop_token& stop) {
  constexpr std::size_t kMostFilePixels = 512 * io::kMebibyte;  // of 2 bytes each
  SourceReader reader(source);
  const Json facts = Json::parse(reader.facts);
  std::optional<double> period_ms;
  read_fact(facts.at("period_ms"), period_ms);
  io::ScanDescription scan;
  if (facts.contains("detector")) scan.detector = io::DetectorDescription{};
  for_each_fact(scan, [&](const char* place, auto& fact) {
    if (const Json::json_pointer pointer(place); facts.contains(pointer)) read_fact(facts.at(pointer), fact);
  });
  scan.study = reader.study;
  io::complete_uids(scan.study);

  io::ReceivedImage received;
  std::map<std::pair<std::string, bool>, OpenFile> open_files;  // by output and plane
  int files = 0;
  std::optional<io::mrd::Message> message;
  while ((message = reader.next()) && message->id() == MessageId::kImage) {
    if (stop.stop_requested()) throw sched::Cancelled();
    io::ImageView image = received.view(*message, scan);
    const io::mrd::ReplyAttributes reply = io::mrd::parse_reply_attributes(message->image_attributes());
    if (!image.label.time_ms && period_ms && reply.frame_number)
      image.label.time_ms = static_cast<double>(*reply.frame_number) * *period_ms;
    OpenFile& file = open_files[{reply.output, image.label.carm.is_second_plane}];
    const bool begins_slab = image.label.series.slice % io::slices_in_slab(scan) == 0;
    if (!file.sink || file_wide_facts(image) != file.facts ||
        (file.pixels >= kMostFilePixels && begins_slab)) {
      if (file.sink) file.sink->finish();
      file = {io::create_image_sink(folder / fmt::format("run_{:04}.dcm", ++files),
                                    io::for_output(scan, reply.output)),
              file_wide_facts(image)};
    }
    file.sink->write(image);
    file.pixels += image.width * image.height;
  }
  if (open_files.empty()) io::fail("none of its images had reached the disk");
  for (const auto& [output, file] : open_files) file.sink->finish();
  return message.has_value();
}

void convert_volume(const fs::path& source, const fs::path& voxels, const fs::path& folder) {
  const SourceReader reader(source);
  Volume volume{tools::grid_of_result(reader.facts), {}};
  const io::InputFile file(voxels);
  const std::uint64_t size_bytes = volume.grid.voxels() * sizeof(float);
  if (file.size_bytes() < size_bytes) io::fail_in(voxels, "is cut short; reconstruct the volume again");
  volume.values.resize(volume.grid.voxels());
  file.read(file.size_bytes() - size_bytes, std::as_writable_bytes(std::span(volume.values)));
  io::write_volume(folder, volume, {Fields(reader.facts).text("units"), "Tactus tomo", reader.study});
}

}  // namespace tactus::service
