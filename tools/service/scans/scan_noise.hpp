#pragma once

#include "io/ingest/coils/noise_statistics.hpp"
#include "io/mrd/measurement.hpp"
#include "io/mrd/message.hpp"
#include "io/stream/packet.hpp"
#include "tools/service/scans/noise_store.hpp"

namespace tactus::service {

/// One scan's dealings with the noise store. A scan that begins with noise scans leaves them there under its
/// measurement id. A scan without usable ones gets those of the measurement that it depends on.
class ScanNoise {
 public:
  ScanNoise(NoiseStore& store, const Log& log) : store_(store), log_(log) {}

  /// Takes each of the scan's messages. Returns the stored noise, as a readout, if it has to come before this
  /// one.
  std::optional<io::Packet> take(const io::mrd::Message& message, bool wants_images);
  /// Keeps the scan's noise, unless the scan has broken off within it. Call it once.
  void end(bool has_failed);

  /// These are for the client.
  const std::vector<std::string>& notes() const { return notes_; }
  const std::string& warning() const { return warning_; }

 private:
  std::optional<io::Packet> look_up(const io::mrd::AcquisitionHeader& first_readout);
  void keep();

  NoiseStore& store_;
  const Log& log_;
  io::mrd::Measurement measurement_;
  io::NoiseStatistics statistics_;
  std::vector<float> aligned_samples_;
  bool has_separate_reference_ = false;
  bool has_noise_ = false;
  bool is_past_noise_ = false;
  bool makes_images_ = false;
  std::vector<std::string> notes_;
  std::string warning_;
};

}  // namespace tactus::service
