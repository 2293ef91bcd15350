// The DICOM files that make up one run of frames.
#pragma once

#include <span>

#include "io/detector/folder_listing.hpp"

namespace tactus::io::dicom {

class File;

/// Archives name DICOM files by UID, or in the order in which they arrived. Series keep the order of their
/// first files.
void sort_by_instance(std::span<FrameFile> images, Notes& notes);

struct RunSummary {
  /// Implements DetectorReader::describe_run().
  const std::string& describe(bool has_separate_views) const;

  std::string attributes;        ///< what holds for all frames, encoded as if they were one file
  std::string refusal;           ///< why they are no single movie; empty if they are
  std::vector<double> times_ms;  ///< each frame's time since the first, or none
  std::vector<NamedMask> masks;
  bool changes_spacing = false;  ///< whether the frames' pixel spacings differ
};

RunSummary read_run(const File& file);
/// Reads a folder whose images are DICOM. Throws an Error if they are of several patients, or if a dark or
/// flat is not theirs.
RunSummary read_run(std::span<const FrameFile> files);

}  // namespace tactus::io::dicom
