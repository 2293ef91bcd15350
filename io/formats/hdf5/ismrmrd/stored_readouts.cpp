#include "io/formats/hdf5/ismrmrd/stored_readouts.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "io/formats/hdf5/input.hpp"
#include "io/limits.hpp"

namespace tactus::io::hdf5 {
namespace {

hsize_t count_records(hid_t dataset) {
  const Handle space = make(H5Dget_space, dataset);
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  call(H5Sget_simple_extent_dims, space, sizes.data(), nullptr);
  if (static_cast<hsize_t>(call(H5Sget_simple_extent_npoints, space)) != sizes[0]) {
    throw Hdf5Error("'data' is not a list");
  }
  return sizes[0];
}

}  // namespace

/// The standard suggests the name `dataset`; servers name the group after the time of the scan.
std::vector<std::string> kspace_groups(hid_t file) {
  std::vector<std::string> groups = children(file);
  std::erase_if(groups, [&](const std::string& group) {
    return !exists(file, group + "/xml") || !exists(file, group + "/data");
  });
  return groups;
}

std::string read_xml(hid_t group) {
  constexpr const char* kTooLong = "the XML header is implausibly long";
  const Handle dataset = open_dataset(group, "xml");
  const Handle type = make(H5Dget_type, dataset);
  if (H5Tget_class(type) != H5T_STRING ||
      call(H5Sget_simple_extent_npoints, make(H5Dget_space, dataset)) != 1) {
    throw Hdf5Error("the XML header is not one string");
  }
  if (call(H5Tis_variable_str, type) > 0) {
    HeapReference reference{};
    call(H5Dread, dataset, heap_reference_type(), H5S_ALL, H5S_ALL, H5P_DEFAULT, &reference);
    if (reference.elements > kMaxHeaderBytes) throw Hdf5Error(kTooLong);
    GlobalHeap heap(dataset);
    const std::span<const std::byte> bytes = heap.read(reference, 1);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  if (H5Tget_size(type) > kMaxHeaderBytes) throw Hdf5Error(kTooLong);
  std::string text(H5Tget_size(type), '\0');
  call(H5Dread, dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data());
  return text.substr(0, text.find('\0'));
}

FloatArrays::FloatArrays(hid_t dataset, const char* member) {
  const Handle record = make(H5Dget_type, dataset);
  const int index = H5Tget_member_index(record, member);
  if (index < 0 || H5Tget_member_class(record, index) != H5T_VLEN)
    throw Hdf5Error("'data' does not hold acquisitions");
  element_type_ = make(H5Tget_super, make(H5Tget_member_type, record, index));
  element_bytes_ = H5Tget_size(element_type_);
  is_native_ = call(H5Tequal, element_type_, H5T_NATIVE_FLOAT) > 0;
  if (H5Tget_class(element_type_) != H5T_FLOAT) throw Hdf5Error("its samples are not floating-point numbers");
}

const void* FloatArrays::read(GlobalHeap& heap, HeapReference reference) {
  const std::span<const std::byte> stored = heap.read(reference, element_bytes_);
  if (is_native_ || stored.empty()) return stored.data();
  converted_.assign(stored.begin(), stored.end());
  converted_.resize(std::max(stored.size(), reference.elements * sizeof(float)));
  call(H5Tconvert, element_type_, H5T_NATIVE_FLOAT, +reference.elements, converted_.data(), nullptr,
       H5P_DEFAULT);
  return converted_.data();
}

StoredReadouts::StoredReadouts(hid_t group)
    : dataset_(open_dataset(group, "data")), size_(count_records(dataset_)) {
  check_members_fit(make(H5Dget_type, dataset_));
}

RecordAsStored StoredReadouts::next() {
  constexpr hsize_t kRecordsInBatch = 512;
  if (position_ % kRecordsInBatch == 0) {
    batch_.assign(std::min(kRecordsInBatch, size_ - position_), {});
    const RowSelection rows(dataset_, position_, batch_.size());
    call(H5Dread, dataset_, record_type_, rows.in_memory, rows.in_file, H5P_DEFAULT, batch_.data());
  }
  return batch_[position_++ % kRecordsInBatch];
}

mrd::Acquisition StoredReadouts::resolve(const RecordAsStored& record) {
  return {checked_head(record), static_cast<const float*>(trajectories_.read(heap_, record.traj)),
          static_cast<const Complex*>(samples_.read(heap_, record.data)), record.head.number_of_samples};
}

mrd::AcquisitionHeader checked_head(const RecordAsStored& record) {
  mrd::AcquisitionHeader head = record.head;
  // Some writers state dimensions without a trajectory.
  if (record.traj.elements == 0) head.trajectory_dimensions = 0;
  const std::size_t samples = head.number_of_samples;
  // What a file claims but never wrote reads as zeros, without end.
  if (head.version == 0 && head.flags == 0 && samples == 0) throw Hdf5Error("it was never written");
  if (record.traj.elements != samples * head.trajectory_dimensions ||
      record.data.elements != 2 * samples * head.active_channels)
    throw Hdf5Error("a readout is not as long as its header says");
  return head;
}

}  // namespace tactus::io::hdf5
