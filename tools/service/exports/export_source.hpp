// Until a result becomes DICOM, it is a source: a file of MRD messages, which is cheap to append to. It holds
// the first record, the facts of the scan or volume, the study, a scan's images, and a close.
#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "io/scan.hpp"
#include "tools/service/exports/export_record.hpp"

namespace tactus::service {

/// `period_ms` times the images of a scan that has no times of its own.
std::string scan_facts(const io::ScanDescription& scan, std::optional<double> period_ms);
/// A volume's `facts` are its `tomo` job's result. `header` is the MRD header of the study.
std::string opening_messages(const ExportRecord& record, const std::string& facts, const std::string& header);

ExportRecord first_record(const std::filesystem::path& source);

/// Writes into the existing `folder`, and holds one image at a time. Returns false if the source is cut
/// short. Throws sched::Cancelled on `stop`.
bool convert_scan(const std::filesystem::path& source, const std::filesystem::path& folder,
                  const std::stop_token& stop);
/// Makes `folder`, whose name ends in .dcm. The `voxels` are a MetaImage file of floats.
void convert_volume(const std::filesystem::path& source, const std::filesystem::path& voxels,
                    const std::filesystem::path& folder);

}  // namespace tactus::service
