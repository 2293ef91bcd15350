// ISMRMRD raw data, within a reader's process. All functions here may throw an Hdf5Error.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "io/formats/hdf5/global_heap.hpp"
#include "io/formats/hdf5/ismrmrd/mrd_types.hpp"
#include "io/mrd/acquisition.hpp"

namespace tactus::io::hdf5 {

/// Returns the groups that hold a header and readouts.
std::vector<std::string> kspace_groups(hid_t file);
std::string read_xml(hid_t group);

/// Reads the arrays of one member of the records as floats, whatever their stored type.
class FloatArrays {
 public:
  FloatArrays(hid_t dataset, const char* member);

  bool is_native() const { return is_native_; }
  const void* read(GlobalHeap& heap, HeapReference reference);

 private:
  Handle element_type_;
  std::size_t element_bytes_ = 0;
  bool is_native_ = false;
  std::vector<std::byte> converted_;
};

class StoredReadouts {
 public:
  explicit StoredReadouts(hid_t group);

  hid_t dataset() const { return dataset_; }
  hsize_t size() const { return size_; }
  bool is_at_end() const { return position_ == size_; }
  /// Whether the heap holds the arrays as this machine's floats.
  bool is_native() const { return trajectories_.is_native() && samples_.is_native(); }

  RecordAsStored next();
  /// The arrays last until the next call.
  mrd::Acquisition resolve(const RecordAsStored& record);

 private:
  Handle dataset_;
  hsize_t size_;
  Handle record_type_ = record_as_stored_type();
  GlobalHeap heap_{dataset_};
  FloatArrays trajectories_{dataset_, "traj"};
  FloatArrays samples_{dataset_, "data"};
  hsize_t position_ = 0;
  std::vector<RecordAsStored> batch_;
};

/// Returns the record's header, and throws unless its arrays are as long as that says. This needs no HDF5.
mrd::AcquisitionHeader checked_head(const RecordAsStored& record);

}  // namespace tactus::io::hdf5
