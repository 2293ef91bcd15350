#include "io/formats/hdf5/ismrmrd/mrd_types.hpp"

#include <cstddef>
#include <initializer_list>
#include <type_traits>

#include "io/mrd/image.hpp"

namespace tactus::io::hdf5 {
namespace {

template <class Value>
Handle type_of() {
  if constexpr (std::is_same_v<Value, float>) {
    return make(H5Tcopy, H5T_NATIVE_FLOAT);
  } else if constexpr (std::is_integral_v<Value>) {
    Handle type = make(H5Tcopy, std::is_signed_v<Value> ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64);
    call(H5Tset_size, type, sizeof(Value));
    return type;
  } else if constexpr (std::is_same_v<Value, hvl_t>) {
    return make(H5Tvlen_create, H5T_NATIVE_FLOAT);
  } else if constexpr (std::is_same_v<Value, HeapReference>) {
    return heap_reference_type();
  } else {
    const hsize_t length = std::tuple_size_v<Value>;
    return make(H5Tarray_create2, type_of<typename Value::value_type>(), 1, &length);
  }
}

struct Member {
  const char* name;
  std::size_t offset;
  Handle type;
};

template <class Struct>
Handle compound(std::initializer_list<Member> members) {
  Handle type = make(H5Tcreate, H5T_COMPOUND, sizeof(Struct));
  for (const Member& member : members) call(H5Tinsert, type, member.name, member.offset, member.type);
  return type;
}

// Our members have the standard's names.
#define MEMBER(name) (Member{#name, offsetof(Struct, name), type_of<decltype(Struct::name)>()})

template <>
Handle type_of<mrd::EncodingCounters>() {
  using Struct = mrd::EncodingCounters;
  return compound<Struct>({MEMBER(kspace_encode_step_1), MEMBER(kspace_encode_step_2), MEMBER(average),
                           MEMBER(slice), MEMBER(contrast), MEMBER(phase), MEMBER(repetition), MEMBER(set),
                           MEMBER(segment), MEMBER(user)});
}

template <>
Handle type_of<mrd::AcquisitionHeader>() {
  using Struct = mrd::AcquisitionHeader;
  return compound<Struct>({MEMBER(version),
                           MEMBER(flags),
                           MEMBER(measurement_uid),
                           MEMBER(scan_counter),
                           MEMBER(acquisition_time_stamp),
                           MEMBER(physiology_time_stamp),
                           MEMBER(number_of_samples),
                           MEMBER(available_channels),
                           MEMBER(active_channels),
                           MEMBER(channel_mask),
                           MEMBER(discard_pre),
                           MEMBER(discard_post),
                           MEMBER(center_sample),
                           MEMBER(encoding_space_ref),
                           MEMBER(trajectory_dimensions),
                           MEMBER(sample_time_us),
                           MEMBER(position),
                           MEMBER(read_dir),
                           MEMBER(phase_dir),
                           MEMBER(slice_dir),
                           MEMBER(patient_table_position),
                           MEMBER(idx),
                           MEMBER(user_int),
                           MEMBER(user_float)});
}

template <>
Handle type_of<mrd::WaveformHeader>() {
  using Struct = mrd::WaveformHeader;
  return compound<Struct>({MEMBER(version), MEMBER(flags), MEMBER(measurement_uid), MEMBER(scan_counter),
                           MEMBER(time_stamp), MEMBER(number_of_samples), MEMBER(channels),
                           MEMBER(sample_time_us), MEMBER(waveform_id)});
}

template <class Struct>
Handle record_type() {
  return compound<Struct>({MEMBER(head), MEMBER(traj), MEMBER(data)});
}

}  // namespace

Handle record_to_write_type() { return record_type<RecordToWrite>(); }
Handle record_as_stored_type() { return record_type<RecordAsStored>(); }

Handle image_header_type() {
  using Struct = mrd::ImageHeader;
  return compound<Struct>({MEMBER(version),
                           MEMBER(data_type),
                           MEMBER(flags),
                           MEMBER(measurement_uid),
                           MEMBER(matrix_size),
                           MEMBER(field_of_view),
                           MEMBER(channels),
                           MEMBER(position),
                           MEMBER(read_dir),
                           MEMBER(phase_dir),
                           MEMBER(slice_dir),
                           MEMBER(patient_table_position),
                           MEMBER(average),
                           MEMBER(slice),
                           MEMBER(contrast),
                           MEMBER(phase),
                           MEMBER(repetition),
                           MEMBER(set),
                           MEMBER(acquisition_time_stamp),
                           MEMBER(physiology_time_stamp),
                           MEMBER(image_type),
                           MEMBER(image_index),
                           MEMBER(image_series_index),
                           MEMBER(user_int),
                           MEMBER(user_float),
                           MEMBER(attribute_string_len)});
}

Handle complex_type() {
  return compound<Complex>(
      {{"real", offsetof(Complex, re), type_of<float>()}, {"imag", offsetof(Complex, im), type_of<float>()}});
}

Handle waveform_to_write_type() {
  using Struct = WaveformRecord<hvl_t>;
  return compound<Struct>(
      {MEMBER(head), {"data", offsetof(Struct, data), make(H5Tvlen_create, H5T_NATIVE_UINT32)}});
}

Handle waveform_as_stored_type() {
  using Struct = WaveformRecord<HeapReference>;
  return compound<Struct>({MEMBER(head), MEMBER(data)});
}

Handle archive_entry_type() {
  using Struct = ArchiveEntry;
  return compound<Struct>({MEMBER(id), MEMBER(nuls)});
}

Handle pixel_type(std::uint16_t data_type) {
  using Struct = std::array<double, 2>;
  const std::array reals{H5T_NATIVE_UINT16, H5T_NATIVE_INT16, H5T_NATIVE_UINT32,
                         H5T_NATIVE_INT32,  H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
  if (data_type < mrd::PixelType::kComplexFloat) return make(H5Tcopy, reals.at(data_type - 1));
  if (data_type == mrd::PixelType::kComplexFloat) return complex_type();
  return compound<Struct>({{"real", 0, make(H5Tcopy, H5T_NATIVE_DOUBLE)},
                           {"imag", sizeof(double), make(H5Tcopy, H5T_NATIVE_DOUBLE)}});
}

}  // namespace tactus::io::hdf5
