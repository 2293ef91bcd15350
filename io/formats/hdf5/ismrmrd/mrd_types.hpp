// The compound types of ISMRMRD files. HDF5 matches members by name, so a file may pad or order them
// otherwise.
#pragma once

#include "io/formats/hdf5/global_heap.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/mrd/waveform.hpp"

namespace tactus::io::hdf5 {

/// One element of a raw file's `data`. Both arrays count floats.
template <class Array>
struct AcquisitionRecord {
  mrd::AcquisitionHeader head;
  Array traj;
  Array data;
};
using RecordToWrite = AcquisitionRecord<hvl_t>;
using RecordAsStored = AcquisitionRecord<HeapReference>;

/// One element of `waveforms`.
template <class Array>
struct WaveformRecord {
  mrd::WaveformHeader head;
  Array data;
};

/// One message of a recording that has been converted.
struct ArchiveEntry {
  std::uint32_t id;
  /// HDF5's strings cannot hold the NULs behind a text or the attributes, so they are counted.
  std::uint32_t nuls;
};

Handle record_to_write_type();
Handle record_as_stored_type();
Handle image_header_type();
Handle complex_type();
Handle waveform_to_write_type();
Handle waveform_as_stored_type();
Handle archive_entry_type();
/// `data_type` comes from an image header, and has to be a known one.
Handle pixel_type(std::uint16_t data_type);

}  // namespace tactus::io::hdf5
