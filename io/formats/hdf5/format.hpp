// HDF5 files: ISMRMRD, converted recordings, stacks of X-ray frames, and volumes.
#pragma once

#include "io/formats/file_format.hpp"

namespace tactus::io {

namespace hdf5 {

HasSignature has_signature;
OpenKspace open_kspace;
/// Returns null unless the HDF5 file holds ISMRMRD raw data. `notes` is used during this call only.
std::unique_ptr<AcquisitionReader> open_readouts(const std::filesystem::path& path, Notes& notes);
TestPath is_archive, has_waveforms;
OpenRecording open_archive;
MergeWaveforms merge_waveforms;
CreateMessageSink create_archive;

}  // namespace hdf5

OpenDetectorReader open_hdf5_frames;
ReadVolume read_hdf5_volume;
CreateImageSink create_hdf5_sink;
CreateRawWriter create_hdf5_raw_writer;
CreateDetectorWriter create_exchange_writer;
WriteVolume write_hdf5_volume;

}  // namespace tactus::io
