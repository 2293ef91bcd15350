#pragma once

#include <filesystem>
#include <string>

namespace tactus::io {

/// The files that a recording's settings name. They lie beside a message stream, and inside its HDF5 form.
/// A name that is not plain is an Error, so a recording cannot have any other file read.
class SideFiles {
 public:
  explicit SideFiles(std::filesystem::path recording) : recording_(std::move(recording)) {}
  SideFiles(const SideFiles&) = delete;
  SideFiles& operator=(const SideFiles&) = delete;
  ~SideFiles();

  std::string read(const std::string& name) const;
  /// The file lasts as long as this object.
  std::filesystem::path path_of(const std::string& name);

 private:
  void check_plain(const std::string& name) const;
  bool is_archive() const;
  std::filesystem::path beside(const std::string& name) const;

  std::filesystem::path recording_;
  std::filesystem::path unpacked_;  ///< a temporary folder, once one is needed
};

}  // namespace tactus::io
