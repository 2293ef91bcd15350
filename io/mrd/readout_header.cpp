#include "io/mrd/readout_header.hpp"

namespace tactus::io::mrd {

AcquisitionHeader readout_header_for(const FrameLabel& label, int samples, int coils) {
  AcquisitionHeader header{};
  header.version = 1;
  header.measurement_uid = label.measurement_uid;
  header.acquisition_time_stamp = label.acquisition_time_stamp;
  header.physiology_time_stamp = label.physiology_time_stamp;
  header.number_of_samples = samples;
  header.available_channels = header.active_channels = coils;
  std::array<std::uint64_t, 16> mask{};
  for (int coil = 0; coil < coils; ++coil) mask[coil / 64] |= std::uint64_t{1} << (coil % 64);
  header.channel_mask = mask;
  header.position = label.geometry.position_mm;
  header.read_dir = label.geometry.read_direction;
  header.phase_dir = label.geometry.phase_direction;
  header.slice_dir = label.geometry.slice_direction;
  header.patient_table_position = label.geometry.table_position_mm;
  header.idx.slice = label.series.slice;
  header.idx.contrast = label.series.contrast;
  header.idx.set = label.series.set;
  header.idx.repetition = label.repetition;
  header.idx.phase = label.phase;
  return header;
}

}  // namespace tactus::io::mrd
