#pragma once

#include <filesystem>

#include "io/formats/hdf5/ismrmrd/mrd_types.hpp"
#include "io/formats/hdf5/rows.hpp"
#include "io/stream/message_source.hpp"

namespace tactus::io::hdf5 {

/// The `waveforms` of an ISMRMRD scan, within a reader's process. Throws a Failure.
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

/// Of the scan that is read from this HDF5 file.
bool has_waveforms(const std::filesystem::path& path);

/// Puts each of the file's waveforms before the first of the `data` that is not older.
std::unique_ptr<MessageSource> with_waveforms(const std::filesystem::path& path,
                                              std::unique_ptr<MessageSource> data);

}  // namespace tactus::io::hdf5
