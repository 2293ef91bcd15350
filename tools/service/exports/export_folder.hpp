#pragma once

#include <filesystem>
#include <stop_token>
#include <vector>

#include "io/system/descriptor.hpp"
#include "tools/service/exports/export_record.hpp"

namespace tactus::service {

/// Holds the queue's files. An export has ID.json. Until its DICOM files are made in ID.dcm/, it also has the
/// source ID.mrd, and a volume has ID.mha. A change is on the disk when its call returns.
class ExportFolder {
 public:
  /// Makes the folder, and locks it.
  explicit ExportFolder(std::filesystem::path path);

  /// Returns the records, oldest first. One that cannot be read has no kind.
  std::vector<ExportRecord> load() const;
  void save(const ExportRecord& record) const;
  void remove(const std::string& id) const;
  std::uint64_t size_bytes(const std::string& id) const;

  std::filesystem::path source(const std::string& id) const { return path_ / (id + ".mrd"); }
  /// The `voxels` may be deleted afterwards.
  void add_volume(const std::string& id, const std::filesystem::path& voxels,
                  std::string_view messages) const;

  /// Returns the files in their order, and none until they are made.
  std::vector<std::filesystem::path> dicom_files(const std::string& id) const;
  /// Makes all files or none, so that no UID is sent that could change. Returns false if a scan is cut short.
  bool make_dicom_files(const std::string& id, const std::stop_token& stop) const;

 private:
  ExportRecord read_record(const std::string& id) const;
  void remove_source(const std::string& id) const;

  std::filesystem::path path_;
  io::Descriptor lock_;
};

}  // namespace tactus::service
