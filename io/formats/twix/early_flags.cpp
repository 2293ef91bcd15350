#include "io/formats/twix/early_flags.hpp"

#include "io/ingest/cartesian/early_ends.hpp"
#include "io/limits.hpp"

namespace tactus::io::twix {
namespace {

constexpr std::uint64_t kEndsFrame = mrd::kLastInSlice | mrd::kLastInRepetition;

bool is_flagged(const mrd::AcquisitionHeader& readout) {
  return readout.has_any(kEndsFrame) && is_imaging(readout);
}

}  // namespace

EarlyFlags::EarlyFlags(const InputFile& file, const Measurement& measurement, const mrd::ScanHeader& header)
    : ahead_(file, measurement),
      has_separate_reference_(header.has_separate_reference()),
      lines_of_interleaved_frame_(header.calibration_mode == "interleaved"
                                      ? (header.last_line + 1) / header.acceleration
                                      : SIZE_MAX) {}

void EarlyFlags::mark(const RecordHeader& record, mrd::AcquisitionHeader& readout) {
  constexpr std::size_t kMostFlagsAhead = 1 << 20;
  if (!is_flagged(readout_header(record))) return;
  while (!is_over_ && (verdicts_.empty() || verdicts_.front() == Verdict::kOpen) &&
         verdicts_.size() < kMostFlagsAhead)
    look_ahead();
  if (verdicts_.empty()) return;
  if (verdicts_.front() == Verdict::kEarly) readout.flags |= kEndsEarly;
  verdicts_.pop_front();
  ++passed_flags_;
}

void EarlyFlags::look_ahead() {
  const std::optional<mrd::AcquisitionHeader> readout = ahead_.next();
  if (!readout || series_.size() > kMaxSeries) {
    is_over_ = true;
    for (auto& [key, series] : series_) decide(series, series.has_late_reference);
  } else if (is_imaging(*readout)) {
    take_line(*readout);
  } else if (has_separate_reference_ && readout->is_only_calibration() &&
             !readout->has_any(mrd::kNoise | mrd::kNoImage)) {
    take_reference(readout->idx.slice);
  }
}

void EarlyFlags::take_line(const mrd::AcquisitionHeader& readout) {
  const mrd::EncodingCounters& own = readout.idx;
  const std::pair<int, int> line(own.kspace_encode_step_1, own.average);
  Series& series = series_[{own.slice, own.contrast, own.set}];
  const bool has_new_counter =
      !series.lines.empty() && (own.repetition != series.repetition || own.phase != series.phase);
  // Frames that are interleaved in time follow each other with new lines.
  const bool goes_on =
      !has_new_counter && !series.lines.contains(line) && series.lines.size() < lines_of_interleaved_frame_;
  const bool begins_image = has_new_counter || (series.open_flag && !goes_on);
  decide(series, goes_on || (has_new_counter && series.has_late_reference));
  if (begins_image) {
    series.lines.clear();
    series.is_first_image = false;
  }
  series.repetition = own.repetition;
  series.phase = own.phase;
  series.lines.insert(line);
  if (!is_flagged(readout)) return;
  series.open_flag = passed_flags_ + verdicts_.size();
  verdicts_.push_back(Verdict::kOpen);
}

void EarlyFlags::take_reference(int slice) {
  if (!slices_with_reference_.insert(slice).second) return;
  for (auto& [key, series] : series_) {
    if (key.slice == slice && series.open_flag && series.is_first_image) series.has_late_reference = true;
  }
}

void EarlyFlags::decide(Series& series, bool is_early) {
  if (series.open_flag && *series.open_flag >= passed_flags_)
    verdicts_[*series.open_flag - passed_flags_] = is_early ? Verdict::kEarly : Verdict::kTrue;
  series.open_flag.reset();
  series.has_late_reference = false;
}

}  // namespace tactus::io::twix
