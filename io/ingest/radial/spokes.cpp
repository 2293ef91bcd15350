#include "io/ingest/radial/spokes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

constexpr int kMostLostAtEnd = 2;

}  // namespace

SpokeCounter::SpokeCounter(const mrd::ScanHeader& header, const ReadoutOptions& options)
    : follows_lines_(options.numbers_spokes_by_line),
      first_line_(std::clamp<int>(header.first_line, 0, UINT16_MAX)),
      stated_lines_(options.per_frame > 0
                        ? options.per_frame
                        : 1 + std::clamp<int>(header.last_line, 0, UINT16_MAX) - first_line_),
      may_be_segmented_(options.cine == CineMode::kAuto && options.per_frame == 0 && header.last_phase > 0 &&
                        header.last_segment > 0),
      is_segmented_(options.cine == CineMode::kSegmented && options.per_frame == 0 && follows_lines_) {}

std::int64_t SpokeCounter::number_of(const mrd::EncodingCounters& counters) {
  const int line = follows_lines_ ? std::max(0, counters.kspace_encode_step_1 - first_line_) : 0;
  const auto [found, is_new] = series_.try_emplace({counters.slice, counters.contrast, counters.set},
                                                   Series{.first_of_round = 0,
                                                          .line = line,
                                                          .repetition = counters.repetition,
                                                          .lines_in_round = 0,
                                                          .first_line_of_round = line,
                                                          .phase = counters.phase});
  if (series_.size() > kMaxSeries)
    fail("the scan has more than {} slices, contrasts and sets; split it", kMaxSeries);
  Series& series = found->second;
  const auto frames_on = static_cast<std::uint16_t>(counters.repetition - series.repetition);
  // The second heart phase repeats the spokes of the first, which were only some of the header's.
  if (std::exchange(series.phase, counters.phase) != counters.phase &&
      std::exchange(may_be_segmented_, false)) {
    is_segmented_ = series.has_varied && frames_on == 0 && line == series.first_line_of_round &&
                    4 * series.readouts < 3 * stated_lines_;
  }
  if (is_segmented_) return line;
  ++series.readouts;
  series.has_varied |= line != series.line;
  const bool is_average = line == series.line && series.has_varied && frames_on == 0;
  const int partition = follows_lines_ ? counters.kspace_encode_step_2 : 0;
  const auto own = series.line_of_partition.find(partition);
  const bool is_further_partition =
      frames_on == 0 && (own == series.line_of_partition.end() || own->second < line);
  if (!is_new && line <= series.line && !is_average && !is_further_partition) {
    begin_round(series, line, frames_on);
    series.line_of_partition.clear();
  }
  series.line_of_partition[partition] = line;
  series.line = line;
  series.repetition = counters.repetition;
  series.lines_in_round = std::max(series.lines_in_round, line + 1);
  return series.first_of_round + line;
}

void SpokeCounter::begin_round(Series& series, int line, int frames_on) const {
  // A frame's first spokes may have been lost, but only once.
  if (line > 0 && (frames_on == 0 || line == series.first_line_of_round)) {
    fail(
        "kspace_encode_step_1 goes from {} to {}, so it does not count the spokes in their order; set "
        "spoke_numbers=order, or cine=segmented if several heartbeats make a frame",
        series.line + first_line_, line + first_line_);
  }
  series.first_line_of_round = line;
  int& lines = series.lines_in_round;
  if (series.has_varied && stated_lines_ > lines && stated_lines_ <= lines + kMostLostAtEnd)
    lines = stated_lines_;
  const bool may_skip_frames = series.has_varied && lines <= UINT16_MAX && frames_on <= INT16_MAX;
  series.first_of_round += std::int64_t{lines} * (may_skip_frames ? std::max(frames_on, 1) : 1);
}

void FirstTurn::watch(const mrd::AcquisitionHeader& spoke, std::int64_t number) {
  const mrd::EncodingCounters& own = spoke.idx;
  if (!first_) {
    first_ = own;
    first_number_ = last_number_ = number;
    highest_line_ = own.kspace_encode_step_1;
  }
  if (own.slice != first_->slice || own.contrast != first_->contrast || own.set != first_->set) return;
  highest_of_scan_ = std::max(highest_of_scan_, number);
  has_ended_ = has_ended_ || own.repetition != first_->repetition || own.phase != first_->phase;
  if (has_ended_) return;
  // A line counter that starts over within the frame has counted a whole turn.
  const bool counts_lines = highest_line_ > first_->kspace_encode_step_1;
  if (!counts_lines || own.kspace_encode_step_1 > highest_line_) last_number_ = number;
  highest_line_ = std::max<int>(highest_line_, own.kspace_encode_step_1);
  has_ended_ = is_flagged_ = spoke.has_any(mrd::kLastInSlice | mrd::kLastInRepetition);
}

void FirstTurn::require_spokes(int stated, bool is_segmented_cine) const {
  const std::int64_t spokes =
      1 + (is_segmented_cine ? highest_of_scan_ : last_number_ - first_number_ / stated * stated);
  // A cine's phases may have a turn each, and a frame without its flag may have lost its last spokes.
  if (is_segmented_cine ? spokes % stated == 0
                        : spokes <= stated && stated - spokes <= (is_flagged_ ? 0 : kMostLostAtEnd))
    return;
  fail("the first frame has {} spokes, but the header states {}, so their angles are unclear; {}", spokes,
       stated,
       is_segmented_cine
           ? "set spoke_order to the degrees between two spokes, since spokes_per_frame would split the cine"
           : "set spokes_per_frame to the spokes of a turn");
}

double spoke_angle_rad(const SpokeOrder& order, std::int64_t number, int per_turn) {
  double degrees = order.step_degrees * static_cast<double>(number);
  if (order.kind == SpokeOrder::Kind::kTurns) {
    const double arc_degrees = order.arc_degrees > 0 ? order.arc_degrees : per_turn % 2 == 1 ? 360 : 180;
    const std::int64_t turn = number / per_turn % order.turns;
    degrees = arc_degrees *
              (static_cast<double>(number % per_turn) + static_cast<double>(turn) / order.turns) / per_turn;
  }
  degrees = order.first_degrees + (order.is_clockwise ? -degrees : degrees);
  if (order.kind == SpokeOrder::Kind::kConstantStep && order.arc_degrees > 0)
    degrees -= order.arc_degrees * std::floor(degrees / order.arc_degrees);
  return degrees * std::numbers::pi / 180;
}

}  // namespace tactus::io
