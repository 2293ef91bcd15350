// The patient and the study in an MRD XML header. See docs/pacs.md.
#pragma once

#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "io/notes.hpp"
#include "io/scan.hpp"

namespace tactus::io::mrd {

/// `root` is an ismrmrdHeader element.
Study study_in(const pugi::xml_node& root);

/// Returns nothing if the text is no such header. The header needs no encoding.
std::optional<Study> parse_study(std::string_view xml);

/// Returns a header for a scan of images, from which `parse_study` gets its study back. Returns an empty text
/// if the scan has no study.
std::string format_study_header(const ScanDescription& scan, Notes& notes);
/// Returns a header for a study without a scan.
std::string format_study_header(const Study& study);

}  // namespace tactus::io::mrd
