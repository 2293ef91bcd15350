#include "io/ingest/cartesian/reference_scans.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/ingest/cartesian/cartesian_lines.hpp"
#include "io/ingest/coils/broken_coils.hpp"
#include "io/ingest/encoding.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

/// Scanners number reference lines like the image's, or from 0. Either way they surround the centre.
int reference_centre(const Kspace& lines, int stated) {
  std::set<int> numbers;
  for (int readout = 0; readout < lines.readouts(); ++readout)
    numbers.insert(static_cast<int>(line_of(lines, readout)));
  const int first = *numbers.begin();
  const int last = *numbers.rbegin();
  int spacing = 1;
  if (numbers.size() > 1) spacing = *std::next(numbers.begin()) - first;
  const int middle = first + (last - first + spacing) / 2;
  if (stated < first || stated > last) return middle;
  if (first > 0) return stated;
  const float peak = strongest_line(lines);
  return std::abs(peak - middle) < std::abs(peak - stated) ? middle : stated;
}

bool is_scan_of_its_own(const std::set<int>& calibration, const std::set<int>& imaging) {
  constexpr int kFewestLines = 8;
  const auto shared = std::ranges::count_if(calibration, [&](int line) { return imaging.contains(line); });
  const int first = *calibration.begin();
  const int last = *calibration.rbegin();
  const bool is_block = std::ssize(calibration) >= kFewestLines && last - first < std::ssize(calibration);
  if (is_block && (imaging.empty() || shared > 0 || first > 0 || last < 0)) return true;
  return 2 * shared > std::ssize(calibration);
}

/// Reference lines that only lie between the frame's own make a block together with those, which are
/// calibration and imaging at once.
void fill_gaps(Kspace& reference, const Kspace& frame, float step) {
  const auto number_of = [&](const Kspace& lines, int readout) {
    return std::lround(line_of(lines, readout) / step);
  };
  std::set<long> numbers;
  for (int readout = 0; readout < reference.readouts(); ++readout)
    numbers.insert(number_of(reference, readout));
  const long first = *numbers.begin();
  const long last = *numbers.rbegin();
  if (last - first < std::ssize(numbers)) return;
  std::vector<int> between;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const long number = number_of(frame, readout);
    if (numbers.contains(number)) return;
    if (number >= first - 1 && number <= last + 1) between.push_back(readout);
  }
  for (const int readout : between)
    append_readout(reference, positions_of(frame, readout), values_of(frame, readout));
}

}  // namespace

void ReferenceScans::add(const Line& line) {
  const Readout& readout = line.readout;
  if (slices_.size() == kMaxSeries && !slices_.contains(readout.label.series.slice))
    fail("the reference scan has more than {} slices; split the scan", kMaxSeries);
  Slice& slice = slices_[readout.label.series.slice];
  Pass& pass = slice.open;
  const std::pair key(line.number, int{readout.average});
  if (!pass.lines.empty()) {
    if (readout.label.series != pass.series) return;  // one echo and set tells the coils
    if (line.partition != pass.partition) {
      fail("the reference scan is 3D-encoded, but the images are 2D; transform it into slices first");
    }
    if (pass.lines.contains(key) || pass.kspace.coils != readout.values.coils ||
        pass.grid.has_value() != line.grid.has_value() || pass.is_stored != line.is_stored ||
        pass.echoes.empty() == line.echo.has_value()) {
      if (!end_if_complete(slice)) pass = {};
    }
  }
  if (pass.lines.empty()) {
    pass.kspace.coils = readout.values.coils;
    pass.series = readout.label.series;
    pass.partition = line.partition;
    pass.first_line = line.number;
    pass.first_readout = readout.number;
    pass.grid = line.grid;
    pass.is_stored = line.is_stored;
  }
  check_size(size_bytes_with(pass.kspace, readout.values.samples) - size_bytes(pass.kspace));
  pass.lines.insert(key);
  if (line.echo) pass.echoes.push_back(*line.echo);
  pass.is_flagged_complete = readout.ends_frame;
  append_readout(pass.kspace, readout.positions, readout.values);
}

/// A pass that began like the last complete one and is still shorter has more lines to come.
bool ReferenceScans::end_if_complete(Slice& slice) {
  const Pass& pass = slice.open;
  if (!pass.is_flagged_complete && pass.first_line == slice.complete_first_line &&
      pass.lines.size() < slice.complete_lines)
    return false;
  slice.complete_first_line = pass.first_line;
  slice.complete_lines = pass.lines.size();
  slice.ended = std::exchange(slice.open, {});
  return true;
}

void ReferenceScans::check_size(std::size_t more_bytes) const {
  std::size_t bytes = more_bytes;
  for (const auto& [number, slice] : slices_) {
    bytes += size_bytes(slice.open.kspace) + size_bytes(slice.ended.kspace);
    bytes += (slice.open.echoes.size() + slice.ended.echoes.size()) * sizeof(ReferenceEcho);
    if (slice.placed) bytes += size_bytes(*slice.placed);
  }
  if (bytes > kMaxKspaceBytes) {
    fail("the reference scans exceed {} MiB; check the readouts' calibration flags",
         kMaxKspaceBytes / kMebibyte);
  }
}

void ReferenceScans::take_from(KspaceFrame& frame, FrameHistory& history, const LineGrid& grid) {
  const auto is_calibration = [](const ReadoutKind& kind) { return kind.may_be_reference; };
  if (std::ranges::none_of(history.kinds, is_calibration)) return;
  Kspace& kspace = frame.kspace;
  const auto from_centre = [&](int readout) {
    return static_cast<int>(std::lround(line_of(kspace, readout) / grid.step.y));
  };
  std::set<int> calibration;
  std::set<int> imaging;
  for (int readout = 0; readout < kspace.readouts(); ++readout)
    (is_calibration(history.kinds[readout]) ? calibration : imaging).insert(from_centre(readout));
  if (!is_scan_of_its_own(calibration, imaging)) return;

  std::vector<bool> is_imaging(kspace.readouts(), true);
  std::map<int, std::uint16_t> averages;
  const bool precedes_navigators = std::ranges::any_of(history.kinds, [](const ReadoutKind& kind) {
    return kind.may_be_reference && kind.is_reversed_uncorrected;
  });
  for (int readout = 0; readout < kspace.readouts(); ++readout) {
    if (!is_calibration(history.kinds[readout])) continue;
    is_imaging[readout] = false;
    const int number = from_centre(readout) + *grid.centre_line;
    const std::span<const KPoint> given = positions_of(kspace, readout);
    std::vector<KPoint> positions(given.begin(), given.end());
    // The line was padded to the frame's longer lines.
    while (std::isnan(positions.back().x)) positions.pop_back();
    CoilSamples values = values_of(kspace, readout);
    values.samples = static_cast<int>(positions.size());
    for (KPoint& k : positions) {
      if (!std::isnan(k.x)) k = {std::round(k.x / grid.step.x), static_cast<float>(number)};
    }
    std::optional<ReferenceEcho> echo;
    if (precedes_navigators) {
      echo = {.header = {}, .samples = values.samples, .keeps_positions = true};
      echo->header.idx.slice = frame.label.series.slice;
      if (history.kinds[readout].is_reversed_uncorrected) echo->header.flags = mrd::kReverse;
    }
    add({.readout =
             {.label = frame.label, .positions = positions, .values = values, .average = averages[number]++},
         .number = number,
         .echo = echo});
  }
  keep_readouts(kspace, is_imaging);
  std::erase_if(history.kinds, is_calibration);
  history.is_edited = true;
}

std::shared_ptr<const Kspace> ReferenceScans::reference_of(const KspaceFrame& frame,
                                                           const FrameHistory& history, const LineGrid& grid,
                                                           const std::vector<int>& silenced_coils) {
  const auto found = slices_.find(frame.label.series.slice);
  if (found == slices_.end()) return nullptr;
  Slice& slice = found->second;
  // Lines that began after the frame's last readout belong to the next frame, unless this one has no others.
  const auto is_due = [&](const Pass& pass) {
    return !pass.lines.empty() && (pass.first_readout <= history.last_readout || !slice.placed);
  };
  if (is_due(slice.open)) end_if_complete(slice);
  if (is_due(slice.ended)) {
    Pass pass = std::exchange(slice.ended, {});
    // A stored trajectory has its own signs and units, so it fits only another.
    if (pass.kspace.coils == frame.kspace.coils && pass.is_stored == !grid.centre_line) {
      slice.placed = std::make_shared<const Kspace>(place(std::move(pass), grid, frame.kspace));
      slice.silenced = nullptr;
    } else {
      notes_.count("reference scans of other coils or another kind of trajectory skipped");
    }
  }
  if (!slice.placed || silenced_coils.empty()) return slice.placed;
  if (!slice.silenced || slice.silenced_coils != silenced_coils) {
    Kspace copy = *slice.placed;
    for (const int coil : silenced_coils) silence_coil(copy, coil);
    slice.silenced = std::make_shared<const Kspace>(std::move(copy));
    slice.silenced_coils = silenced_coils;
  }
  return slice.silenced;
}

Kspace ReferenceScans::place(Pass pass, const LineGrid& image_grid, const Kspace& frame) {
  const LineGrid grid = pass.grid.value_or(image_grid);
  Kspace& lines = pass.kspace;
  epi_.correct_reference(lines, pass.echoes);
  silence_broken_coils(lines, notes_);
  if (grid.centre_line) {
    average_repeated_lines(lines, {});
    const int centre = reference_centre(lines, *grid.centre_line);
    for (KPoint& k : lines.trajectory) k.y -= centre;
    const float error = finds_centre_line_ ? find_misplaced_centre(lines, 4) : 0;
    for (KPoint& k : lines.trajectory) k.y -= error;
  }
  for (KPoint& k : lines.trajectory) k = {k.x * grid.step.x, k.y * grid.step.y};
  if (grid.centre_line && !pass.grid) fill_gaps(lines, frame, grid.step.y);
  return std::move(lines);
}

LineGrid grid_of(const mrd::EncodingHeader& other, const mrd::ScanHeader& scan, int samples) {
  mrd::EncodingHeader spaces;
  spaces.encoded = other.encoded.matrix[0] > 0 ? other.encoded : scan.encoded;
  spaces.recon = scan.recon.matrix[0] > 0 ? scan.recon : scan.encoded;
  spaces.center_line = other.center_line;
  Notes said_of_the_images;
  const Encoding encoding = resolve_encoding(spaces, said_of_the_images);
  // Such a header leaves the scanner's twofold oversampling out.
  const bool is_oversampled = encoding.step[0] > 0.75F && samples > 1.5F * spaces.encoded.matrix[0];
  return {{encoding.step[0] / (is_oversampled ? 2 : 1), encoding.step[1]}, encoding.center_line};
}

}  // namespace tactus::io
