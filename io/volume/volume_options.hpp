// What a user says of a volume, in place of its file. See docs/formats/volumes.md.
#pragma once

#include <array>
#include <optional>
#include <string>

namespace tactus::io {

/// An option that is empty is left to the file.
struct VolumeOptions {
  std::string units = {};  ///< such as "hu+1024" or "1/cm"
  std::optional<std::array<double, 3>> spacing_mm = {};
  /// This says where columns, rows and slices count towards, such as "LPS", or which of NIfTI's forms holds.
  std::string axes = {};

  /// Throws UsageError for a value that is not allowed.
  void check() const;
  bool names_form() const { return axes == "sform" || axes == "qform"; }
};

}  // namespace tactus::io
