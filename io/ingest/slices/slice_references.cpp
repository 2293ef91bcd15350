#include "io/ingest/slices/slice_references.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "io/ingest/cartesian/cartesian_lines.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/ingest/slice_geometry.hpp"

namespace tactus::io {
namespace {

/// Returns the readout of `lines` that has the line of `like`, with as many samples.
std::optional<int> same_line(const Kspace& lines, const Kspace& like, int readout) {
  if (lines.samples_per_readout != like.samples_per_readout) return std::nullopt;
  for (int other = 0; other < lines.readouts(); ++other) {
    if (line_of(lines, other) == line_of(like, readout)) return other;
  }
  return std::nullopt;
}

}  // namespace

void separate_references(KspaceFrame& frame) {
  const int count = frame.encodings();
  const Kspace& first = *frame.reference;
  const int samples = first.samples_per_readout;
  std::vector<Kspace> slices(count, {first.coils, samples, {}, {}});
  for (int readout = 0; readout < first.readouts(); ++readout) {
    std::vector<KPoint> positions(&first.position(readout, 0), &first.position(readout, 0) + samples);
    std::vector<const Complex*> partitions;
    for (int partition = 0; partition < count; ++partition) {
      const Kspace& lines = *frame.encoding(partition).reference;
      const std::optional<int> found = same_line(lines, first, readout);
      if (!found) break;
      partitions.push_back(&lines.value(*found, 0, 0));
      for (int sample = 0; sample < samples; ++sample) {
        if (lines.position(*found, sample).x != positions[sample].x) positions[sample] = kNoPosition;
      }
    }
    if (std::ssize(partitions) < count ||
        std::ranges::all_of(positions, [](KPoint k) { return std::isnan(k.x); }))
      continue;
    for (int slice = 0; slice < count; ++slice) {
      std::vector<Complex> values(samples * first.coils);
      for (int partition = 0; partition < count; ++partition) {
        const Complex weight = phasor(static_cast<float>(partition * slice) / count) * (1.0F / count);
        for (std::size_t i = 0; i < values.size(); ++i) values[i] += partitions[partition][i] * weight;
      }
      append_readout(slices[slice], positions, {values.data(), first.coils, samples, positions.size()});
    }
  }
  const bool has_lines = slices[0].readouts() > 0;
  for (int slice = 0; KspaceFrame * encoding : encodings_of(frame))
    encoding->reference = has_lines ? std::make_shared<const Kspace>(std::move(slices[slice++])) : nullptr;
}

void SliceReferences::add(ReferenceScans::Line line, float thickness_mm) {
  thickness_mm_ = thickness_mm;
  FrameLabel& label = line.readout.label;
  auto source = std::ranges::find_if(sources_, [&](const Source& known) {
    return known.slice == label.series.slice && known.partition == line.partition &&
           !is_another_plane(known.place, label.geometry, thickness_mm);
  });
  if (source == sources_.end())
    source = sources_.insert(source, {label.series.slice, line.partition, label.geometry});
  label.series.slice = source - sources_.begin();
  scans_.add(line);
}

template <class Fits>
std::vector<int> SliceReferences::sources_of(int slices, Fits fits) const {
  std::vector<int> found;
  for (int slice = 0; slice < slices; ++slice) {
    int index = static_cast<int>(sources_.size()) - 1;
    while (index >= 0 && !fits(sources_[index], slice)) --index;
    if (index < 0 || std::ranges::count(found, index) > 0) return {};
    found.push_back(index);
  }
  return found;
}

void SliceReferences::attach(KspaceFrame& frame, const SimultaneousSlices& slices,
                             const FrameHistory& history, const LineGrid& grid,
                             const std::vector<int>& silenced_coils) {
  const int count = slices.count();
  const int first_slice = frame.label.series.slice;
  const int group = first_slice / count;
  std::vector<int> found = sources_of(count, [&](const Source& source, int slice) {
    return !is_another_plane(source.place, frame.encoding(slice).label.geometry, thickness_mm_);
  });
  bool is_encoded = false;
  if (found.empty()) {
    found = sources_of(count, [&](const Source& source, int index) {
      return source.slice == group &&
             (is_separable_ ? source.partition : slices.partition_of(source.partition)) == index;
    });
    is_encoded = !found.empty() && !is_separable_;
  }
  if (found.empty()) {
    // Counters tell the slices only where positions do not. With several groups, they might count those.
    const SliceGeometry place = moved_along_normal(frame.label.geometry, -slices.offsets_mm(group)[0]);
    found = sources_of(count, [&](const Source& source, int slice) {
      return source.slice == first_slice + slice && !is_another_plane(source.place, place, thickness_mm_);
    });
  }
  References references;
  for (const int source : found) {
    // It has no lines, since those of a frame hold all slices and cannot complete a reference.
    KspaceFrame stand_in{.label = {}, .kspace = {frame.kspace.coils, 0, {}, {}}};
    stand_in.label.series.slice = source;
    references.push_back(scans_.reference_of(stand_in, history, grid, silenced_coils));
  }
  if (references.empty() || std::ranges::count(references, nullptr) > 0) return;

  const auto hand_out = [&](const References& given) {
    for (int slice = 0; KspaceFrame * encoding : encodings_of(frame)) encoding->reference = given[slice++];
  };
  hand_out(references);
  if (!is_encoded) return;
  Separated& separated = separated_[first_slice];
  if (separated.partitions == references) return hand_out(separated.slices);
  separate_references(frame);
  separated = {std::move(references), {}};
  for (const KspaceFrame* encoding : encodings_of(frame)) separated.slices.push_back(encoding->reference);
}

}  // namespace tactus::io
