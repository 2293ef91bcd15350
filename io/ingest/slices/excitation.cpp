#include "io/ingest/slices/excitation.hpp"

#include <algorithm>
#include <optional>

#include "io/fail.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/ingest/slices/simultaneous_slices.hpp"
#include "io/ingest/slices/slice_references.hpp"

namespace tactus::io {
namespace {

class SingleSliceExcitation final : public Excitation {
 public:
  explicit SingleSliceExcitation(ReferenceScans& references) : references_(references) {}

  ReadoutRole role_of_calibration_line(bool /*is_within_frame*/) const override {
    return ReadoutRole::kMaybeReference;
  }
  void add_reference(const ReferenceScans::Line& line) override { references_.add(line); }

  void check_partition(const mrd::EncodingCounters& counters) override {
    if (!partition_) partition_ = counters.kspace_encode_step_2;
    if (counters.kspace_encode_step_2 == *partition_) return;
    fail(
        "the scan is 3D-encoded (it has several partitions), but its header's matrix along z or its first "
        "frame has only one; correct the header, or set simultaneous_slices if the partitions encode those");
  }
  float plane_kz(float first_kz) override {
    if (!plane_kz_) plane_kz_ = std::min(0.0F, first_kz);
    return *plane_kz_;
  }
  void mark(Readout& /*readout*/, const mrd::EncodingCounters& /*counters*/, int /*line*/) override {}
  bool repeats_spokes() const override { return false; }

  Kspace single_slice_part(const Kspace& frame, const FrameHistory& /*history*/,
                           const Kspace* typical) const override {
    return typical != nullptr ? *typical : frame;
  }
  bool complete(KspaceFrame& frame, const FrameHistory& history, const LineGrid& grid,
                const std::vector<int>& silenced_coils,
                const std::function<bool(Kspace&)>& merge_lines) override {
    const bool is_edited = merge_lines(frame.kspace);
    frame.further_encodings.clear();
    frame.reference = references_.reference_of(frame, history, grid, silenced_coils);
    return is_edited;
  }

 private:
  ReferenceScans& references_;
  std::optional<int> partition_;  // these two are those of the first imaging readout
  std::optional<float> plane_kz_;
};

class MultibandExcitation final : public Excitation {
 public:
  MultibandExcitation(const mrd::ScanHeader& header, const SourceOptions& options,
                      ScanDescription& description, ReferenceScans& references, Notes& notes)
      : slices_(header, options),
        references_(references, header.multiband_calibration == "separable2d"),
        description_(description),
        notes_(notes),
        reads_flags_(options.readouts.per_frame == 0) {
    description.simultaneous_slices_mm = slices_.offsets_mm(0);
    description.slices *= slices_.count();
  }

  /// A reference may have other slice counters and positions than the frames, so it cannot wait in one.
  ReadoutRole role_of_calibration_line(bool is_within_frame) const override {
    return is_within_frame && !references_.is_separable() ? ReadoutRole::kImaging : ReadoutRole::kReference;
  }
  void add_reference(const ReferenceScans::Line& line) override {
    references_.add(line, description_.field_of_view_mm[2]);
  }

  void check_partition(const mrd::EncodingCounters& /*counters*/) override {}
  float plane_kz(float first_kz) override { return std::min(0.0F, first_kz); }
  void mark(Readout& readout, const mrd::EncodingCounters& counters, int line) override {
    readout.kind.partition = slices_.partition_of(counters);
    if (reads_flags_) slices_.mark_frames(readout, line);
    if (readout.is_late)
      notes_.count("readouts left out of the first frame, which started at the flag of its first partition");
  }
  bool repeats_spokes() const override { return true; }

  Kspace single_slice_part(const Kspace& frame, const FrameHistory& history,
                           const Kspace* /*typical*/) const override {
    return slices_.lowest_partition(frame, history);
  }
  bool complete(KspaceFrame& frame, const FrameHistory& history, const LineGrid& grid,
                const std::vector<int>& silenced_coils,
                const std::function<bool(Kspace&)>& merge_lines) override {
    slices_.split(frame, history);
    for (KspaceFrame* partition : encodings_of(frame)) merge_lines(partition->kspace);
    if (description_.cartesian) references_.attach(frame, slices_, history, grid, silenced_coils);
    return true;
  }

 private:
  SimultaneousSlices slices_;
  SliceReferences references_;
  const ScanDescription& description_;
  Notes& notes_;
  bool reads_flags_;
};

}  // namespace

std::unique_ptr<Excitation> Excitation::create(const mrd::ScanHeader& header, const SourceOptions& options,
                                               ScanDescription& description, ReferenceScans& references,
                                               Notes& notes) {
  if (simultaneous_slices_of(header, options.readouts) > 1)
    return std::make_unique<MultibandExcitation>(header, options, description, references, notes);
  return std::make_unique<SingleSliceExcitation>(references);
}

}  // namespace tactus::io
