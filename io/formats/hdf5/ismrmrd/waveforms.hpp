#pragma once

#include <string>

#include "io/formats/hdf5/ismrmrd/mrd_types.hpp"
#include "io/formats/hdf5/rows.hpp"

namespace tactus::io::hdf5 {

/// Reads the `waveforms` of an ISMRMRD scan, within a reader's process. Throws an Hdf5Error.
class WaveformRows {
 public:
  using Record = WaveformRecord<HeapReference>;

  explicit WaveformRows(hid_t scan);

  bool is_at_end() const { return rows_.is_at_end(); }
  Record next();
  void append_message(std::string& out, const Record& record);

 private:
  Rows<Record> rows_;
  GlobalHeap heap_;
};

}  // namespace tactus::io::hdf5
