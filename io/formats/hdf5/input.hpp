// Finding one's way in an HDF5 file that others wrote.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/hdf5/hdf5.hpp"
#include "io/notes.hpp"

namespace tactus::io::hdf5 {

/// `name` may be a path, of which any part may be missing.
bool exists(hid_t group, const std::string& name);
/// Whether it exists, and is no link that dangles.
bool resolves(hid_t group, const std::string& name);
/// Throws an Error that names `path` and the link's target if `name` is a link that dangles.
void refuse_if_dangling(const std::filesystem::path& path, hid_t group, const std::string& name);
/// Returns the names in the group `name` in natural order, or none if it is no group.
std::vector<std::string> children(hid_t group, const std::string& name = ".");
/// Returns the group `dataset` if it is among `groups`, and otherwise the first.
const std::string& chosen_scan(const std::vector<std::string>& groups);
/// Opens the chosen scan's group, with a note if there was a choice.
Handle open_one_scan(hid_t file, const std::vector<std::string>& groups, Notes& notes);

/// Also grants the reader's process the time and memory that it takes to read one of the rows.
Handle open_dataset(hid_t group, const std::string& name);
std::vector<hsize_t> dimensions(hid_t dataset);
/// Returns an empty text unless the attribute is one string.
std::string text_attribute(hid_t object, const char* name);

/// HDF5 trusts the offsets of a stored compound type, and would take what lies beyond a record for data.
void check_members_fit(hid_t type);

/// A dataset of one number, or a list of them, read in blocks.
class Column {
 public:
  Column(hid_t group, const std::string& name);

  /// The size is 0 if the dataset is anything else.
  hsize_t size() const { return size_; }
  /// Returns the units in lower case, or nothing if the file does not say.
  std::string units() const;
  double at(hsize_t index);

 private:
  Handle dataset_;
  hsize_t size_;
  hsize_t block_start_ = 0;
  std::vector<double> block_;
};

}  // namespace tactus::io::hdf5
