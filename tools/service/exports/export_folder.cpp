#include "tools/service/exports/export_folder.hpp"

#include <algorithm>
#include <set>

#include "tools/outputs/hidden_folder.hpp"
#include "tools/service/exports/export_source.hpp"
#include "tools/service/jobs/durable_file.hpp"
#include "tools/service/jobs/job_record.hpp"

namespace tactus::service {

namespace fs = std::filesystem;

ExportFolder::ExportFolder(fs::path path) : path_(std::move(path)) {
  make_private_folder(path_);
  lock_ = lock_folder(path_);
  remove_leftovers(path_);
}

std::vector<ExportRecord> ExportFolder::load() const {
  std::set<std::string> ids;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    if (const std::string id = entry.path().stem(); is_id(id)) ids.insert(id);
  }
  std::vector<ExportRecord> records;
  records.reserve(ids.size());
  for (const std::string& id : ids) {
    if (!dicom_files(id).empty()) remove_source(id);
    records.push_back(read_record(id));
  }
  std::ranges::sort(records, {}, &ExportRecord::created);
  return records;
}

ExportRecord ExportFolder::read_record(const std::string& id) const {
  try {
    // A scan that was running has only its source.
    const fs::path file = path_ / (id + ".json");
    ExportRecord record = fs::exists(file) ? parse_export(read_whole(file)) : first_record(source(id));
    record.id = id;
    return record;
  } catch (const std::exception&) {  // whose text may quote the file
    const std::string now = utc_now();
    return {.id = id,
            .created = now,
            .updated = now,
            .note = "its record is damaged or from a later version, so its destinations are unknown"};
  }
}

void ExportFolder::save(const ExportRecord& record) const {
  write_durably(path_ / (record.id + ".json"), format_export(record));
}

void ExportFolder::remove_source(const std::string& id) const {
  fs::remove(source(id));
  fs::remove(path_ / (id + ".mha"));
}

void ExportFolder::remove(const std::string& id) const {
  remove_source(id);
  // Renamed first, so that no crash leaves a part of a series to be sent.
  const tools::HiddenFolder doomed(path_, path_);
  if (const fs::path folder = path_ / (id + ".dcm"); fs::exists(folder))
    fs::rename(folder, doomed.path() / id);
  fs::remove(path_ / (id + ".json"));
  flush_to_disk(path_);
}

std::uint64_t ExportFolder::size_bytes(const std::string& id) const {
  std::vector<fs::path> files = dicom_files(id);
  files.insert(files.end(), {source(id), path_ / (id + ".mha")});
  std::uint64_t bytes = 0;
  for (const fs::path& file : files) {
    std::error_code missing;
    const std::uint64_t size = fs::file_size(file, missing);
    if (!missing) bytes += size;
  }
  return bytes;
}

void ExportFolder::add_volume(const std::string& id, const fs::path& voxels,
                              std::string_view messages) const {
  const fs::path kept = path_ / (id + ".mha");
  fs::remove(kept);
  std::error_code cannot_link;
  fs::create_hard_link(voxels, kept, cannot_link);
  if (cannot_link) fs::copy_file(voxels, kept);
  flush_to_disk(kept);
  write_durably(source(id), messages);
}

std::vector<fs::path> ExportFolder::dicom_files(const std::string& id) const {
  std::error_code missing;
  std::vector<fs::path> files(fs::directory_iterator(path_ / (id + ".dcm"), missing), {});
  std::ranges::sort(files);
  return files;
}

bool ExportFolder::make_dicom_files(const std::string& id, const std::stop_token& stop) const {
  const tools::HiddenFolder draft(path_, path_);
  const fs::path made = draft.path() / (id + ".dcm");
  bool is_whole = true;
  if (const fs::path voxels = path_ / (id + ".mha"); fs::exists(voxels)) {
    convert_volume(source(id), voxels, made);
  } else {
    fs::create_directory(made);
    is_whole = convert_scan(source(id), made, stop);
  }
  for (const fs::directory_entry& file : fs::directory_iterator(made)) flush_to_disk(file);
  flush_to_disk(made);
  fs::rename(made, path_ / made.filename());
  flush_to_disk(path_);
  remove_source(id);
  return is_whole;
}

}  // namespace tactus::service
