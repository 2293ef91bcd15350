#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/ingest/readout_options.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/notes.hpp"

namespace tactus::io::pulseq {

struct ScanPlan;
struct PlannedReadout;

/// Turns what a scanner has recorded of a Pulseq sequence into a scan that describes itself. Of the records
/// it trusts only the order, the samples, the geometry, the time stamps and the flag of noise.
class SequenceFilter {
 public:
  /// Reads the sequence. `xml` is the scanner's header.
  SequenceFilter(const std::filesystem::path& path, std::string_view xml, const ReadoutOptions& options,
                 Notes& notes);
  ~SequenceFilter();

  /// Returns the header that is true of the readouts.
  const std::string& xml() const { return xml_; }

  /// Throws an Error if the record does not fit the sequence. It has to last until pop() has returned false.
  void push(const mrd::Acquisition& record);
  /// Call this after each push(), until it returns false. The readout lasts until the next call.
  bool pop(mrd::Acquisition& readout);
  /// Throws an Error if the scan has ended within the sequence.
  void finish() const;

 private:
  /// Moves on to the ADC that a record of so many samples begins.
  void seek_adc(int samples);
  bool is_left_out(std::size_t adc, int samples) const;
  void check_fit(const mrd::AcquisitionHeader& record) const;
  void check_pace() const;
  void correct_phases();
  void place_slice(const PlannedReadout& planned, mrd::AcquisitionHeader& header);
  void attach_trajectory(const PlannedReadout& planned, mrd::Acquisition& readout);
  void put_on_lattice(const PlannedReadout& planned, mrd::Acquisition& readout);

  std::string name_;
  std::unique_ptr<const ScanPlan> plan_;
  std::string xml_;
  bool accepts_part_;
  bool has_stated_frames_;
  bool is_siemens_;

  std::int64_t records_ = 0;  // These two count what belongs to the sequence.
  std::int64_t samples_ = 0;
  int run_ = 0;               // how often the scanner has begun the sequence again
  bool is_last_run_ = false;  // whether it has played an ADC that comes only then
  std::size_t adc_ = 0;
  int filled_ = 0;  // the samples that the ADC has so far
  // These two are the time stamp of the first ADC with a signal, and when the sequence plays that.
  std::optional<std::uint32_t> first_stamp_;
  double first_time_s_ = 0;
  bool follows_noise_ = false;
  std::optional<mrd::Acquisition> passing_;

  mrd::AcquisitionHeader first_record_{};  // of the ADC
  std::vector<Complex> values_;            // the ADC's, as [coil][sample]
  std::size_t next_readout_ = 0;           // These two bound the planned readouts that are due.
  std::size_t end_readout_ = 0;
  std::vector<std::array<double, 3>> k_per_m_;
  std::vector<float> trajectory_;
  std::vector<Complex> regridded_;
  std::optional<std::array<float, 3>> first_position_mm_;
  double first_offset_m_ = 0;
};

}  // namespace tactus::io::pulseq
