#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/twix/early_flags.hpp"
#include "io/formats/twix/format.hpp"
#include "io/formats/twix/readout_header.hpp"
#include "io/formats/twix/readout_repairs.hpp"
#include "io/formats/twix/slice_order.hpp"
#include "io/formats/twix/xml_header.hpp"
#include "io/ingest/coils/noise_coil_order.hpp"
#include "io/ingest/companion_files.hpp"
#include "io/ingest/header_checks.hpp"
#include "io/limits.hpp"

namespace tactus::io::twix {
namespace {

bool is_noise(const mrd::AcquisitionHeader& header) { return header.has_any(mrd::kNoise); }

std::optional<RecordHeader> first_readout(const InputFile& file, const Measurement& measurement,
                                          bool (*is_wanted)(const mrd::AcquisitionHeader&)) {
  Records records(file, measurement, Records::Reading::kHeaders);
  while (const RecordHeader* const record = records.next()) {
    if (!record->is_packet() && is_wanted(readout_header(*record))) return *record;
  }
  return std::nullopt;
}

/// The readouts of one measurement, with their dwell times.
class Readouts {
 public:
  Readouts(const InputFile& file, const Measurement& measurement, const Parameters& parameters)
      : records_(file, measurement, Records::Reading::kEverything), is_vb_(measurement.is_vb) {
    if (is_pulseq(parameters)) return;
    for (std::size_t echo = 0; echo < kMaxSeries; ++echo) {
      const double dwell_ns = parameters.protocol_number(fmt::format("sRXSPEC.alDwellTime[{}]", echo));
      if (dwell_ns <= 0) break;
      dwell_us_.push_back(static_cast<float>(dwell_ns / 1000));
    }
    const std::string name = parameters.protocol_text("tProtocolName");
    if (name == "AdjQuietCoilSens") noise_dwell_us_ = 4;
    if (name == "AdjCoilSens" || parameters.xa_version() > 0) noise_dwell_us_ = 5;
  }

  /// Returns the readout's record, or null at the end.
  const RecordHeader* next(mrd::Acquisition& acquisition) {
    const RecordHeader* record = records_.next();
    while (record != nullptr && record->is_packet()) record = records_.next();
    if (record == nullptr) return nullptr;
    acquisition.header = readout_header(*record);
    acquisition.header.sample_time_us = dwell_us_of(acquisition.header);
    records_.read_samples(acquisition);
    return record;
  }

  double progress() const { return records_.progress(); }

 private:
  /// No file states the dwell time of noise scans. These are the values of siemens_to_ismrmrd.
  float dwell_us_of(const mrd::AcquisitionHeader& header) const {
    if (dwell_us_.empty()) return 0;
    if (!is_noise(header)) return dwell_us_[header.idx.contrast < dwell_us_.size() ? header.idx.contrast : 0];
    if (noise_dwell_us_) return *noise_dwell_us_;
    const float samples = std::max<float>(1, header.number_of_samples);
    return is_vb_ ? 1e6F / 130 / samples : std::floor(76'800 / samples) / 10;
  }

  Records records_;
  bool is_vb_;
  std::vector<float> dwell_us_;  ///< by echo
  std::optional<float> noise_dwell_us_;
};

/// The noise scans of an adjustment, with the scan's coils in the scan's order.
struct AdjustmentNoise {
  Readouts readouts;
  int channels;
  NoiseCoilOrder order;

  bool next(mrd::Acquisition& acquisition) {
    while (readouts.next(acquisition) != nullptr) {
      if (!is_noise(acquisition.header) || acquisition.header.active_channels != channels) continue;
      order.apply(acquisition);
      return true;
    }
    return false;
  }
};

/// Without an imaging readout, a noise scan tells the coils.
RecordHeader typical_readout(const InputFile& file, const Measurement& measurement) {
  std::optional<RecordHeader> first = first_readout(file, measurement, is_imaging);
  if (!first) first = first_readout(file, measurement, is_noise);
  return first.value_or(RecordHeader{});
}

class KspaceReader : public AcquisitionReader {
 public:
  KspaceReader(const std::filesystem::path& path, Notes& notes) : file_(path) {
    if (describes_lines(header_) && !is_pulseq(parameters_))
      early_flags_.emplace(file_, measurements_.back(), header_);
    for (std::size_t index = measurements_.size() - 1; index-- > 0;) {
      const Parameters earlier(file_, measurements_[index]);
      const bool gives_noise = !noise_ && find_noise(measurements_[index], earlier);
      notes.say(fmt::format("measurement {} of {}, {:?}, {}; the last one is the scan", index + 1,
                            measurements_.size(), earlier.protocol_text("tProtocolName"),
                            gives_noise ? "gives only its noise scans" : "is skipped"));
    }
  }

  const mrd::ScanHeader& header() const override { return header_; }
  std::string xml() const override { return xml_; }
  double progress() const override { return scan_.progress(); }

  bool next(mrd::Acquisition& acquisition) override {
    if (noise_ && noise_->next(acquisition)) return true;
    noise_ = nullptr;
    const RecordHeader* const record = scan_.next(acquisition);
    if (record == nullptr) return false;
    frame_flags_.repair(acquisition.header);
    if (early_flags_) early_flags_->mark(*record, acquisition.header);
    on_behalf_of(file_.path(), [&] { gain_.repair(*record, acquisition); });
    if (record->slice < slice_numbers_.size()) acquisition.header.idx.slice = slice_numbers_[record->slice];
    return true;
  }

 private:
  /// Returns whether the measurement has noise scans of all the scan's coils.
  bool find_noise(const Measurement& measurement, const Parameters& parameters) {
    const std::optional<RecordHeader> first = first_readout(file_, measurement, is_noise);
    if (!first) return false;
    const std::vector<std::string> names = coil_names(parameters, first->channels);
    const auto is_measured = [&](const std::string& name) { return std::ranges::count(names, name) > 0; };
    const bool are_named = !names.empty() && !header_.coil_names.empty();
    if (are_named ? !std::ranges::all_of(header_.coil_names, is_measured) : first->channels != header_.coils)
      return false;
    noise_ = std::make_unique<AdjustmentNoise>(AdjustmentNoise{
        {file_, measurement, parameters}, first->channels, NoiseCoilOrder(names, header_.coil_names)});
    return true;
  }

  InputFile file_;
  std::vector<Measurement> measurements_ = measurements_of(file_);
  Parameters parameters_{file_, measurements_.back()};
  RecordHeader typical_ = typical_readout(file_, measurements_.back());
  std::string xml_ = xml_header(parameters_, typical_);
  mrd::ScanHeader header_ = on_behalf_of(file_.path(), [this] { return mrd::parse_scan_header(xml_); });
  Readouts scan_{file_, measurements_.back(), parameters_};
  FrameFlags frame_flags_{header_, is_pulseq(parameters_)};
  std::optional<EarlyFlags> early_flags_;
  ReceiverGain gain_{parameters_, typical_};
  std::vector<std::uint16_t> slice_numbers_ =
      anatomical_slice_numbers(file_, measurements_.back(), parameters_);
  std::unique_ptr<AdjustmentNoise> noise_;
};

}  // namespace

KspaceFile open_kspace(const std::filesystem::path& path, const SourceOptions& options) {
  KspaceFile file{.reader = nullptr, .options = options};
  file.reader = std::make_unique<KspaceReader>(path, file.notes);
  if (!options.trajectory.empty())
    file.reader = with_trajectory(std::move(file.reader), options.trajectory, options.readouts);
  return file;
}

}  // namespace tactus::io::twix
