#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/ismrmrd/mrd_types.hpp"
#include "io/formats/hdf5/output_file.hpp"
#include "io/limits.hpp"
#include "io/mrd/readout_header.hpp"
#include "io/mrd/scan_header.hpp"

namespace tactus::io {
namespace {

/// Frames do not know their dwell time. It matters only that noise and imaging agree.
constexpr float kDwellTimeUs = 2.5F;

mrd::ScanHeader header_for(const ScanDescription& scan, int coils) {
  mrd::ScanHeader header;
  header.recon = {{scan.matrix_x, scan.matrix_y}, scan.field_of_view_mm};
  header.encoded = header.recon;
  header.coils = coils;
  header.repetition_time_ms = scan.repetition_time_ms;
  header.trajectory = scan.cartesian ? "cartesian" : "radial";
  if (!scan.cartesian) return header;
  const std::array spacing{scan.cartesian->x, scan.cartesian->y};
  for (const int axis : {0, 1}) {
    header.encoded.matrix[axis] = std::lround(header.recon.matrix[axis] / spacing[axis]);
    header.encoded.field_of_view_mm[axis] /= spacing[axis];
  }
  header.center_line = header.encoded.matrix[1] / 2;
  return header;
}

bool is_spoke(std::span<const KPoint> readout) {
  const KPoint end = readout.back();
  const float tolerance = 1e-3F * (end.x * end.x + end.y * end.y);
  return std::all_of(readout.begin(), readout.end(),
                     [&](const KPoint& k) { return std::abs(k.x * end.y - k.y * end.x) <= tolerance; });
}

class Hdf5RawWriter : public RawWriter {
 public:
  Hdf5RawWriter(const std::filesystem::path& path, const ScanDescription& scan, int coils)
      : file_(path),
        list_(file_, "dataset/data", hdf5::record_to_write_type(), {kRecordsInChunk}),
        header_(header_for(scan, coils)),
        cartesian_(scan.cartesian) {}

  void write_noise(const Kspace& noise) override {
    begin_records({}, noise);
    for (hdf5::RecordToWrite& record : records_) record.head.flags = mrd::kNoise;
    write_records();
  }

  void write(const KspaceFrame& frame) override {
    const Kspace& kspace = frame.kspace;
    begin_records(frame.label, kspace);
    if (records_.empty()) return;
    records_.front().head.flags |= mrd::kFirstInSlice | mrd::kFirstInRepetition;
    records_.back().head.flags |= mrd::kLastInSlice | mrd::kLastInRepetition;
    trajectory_ = kspace.trajectory;
    for (int readout = 0; readout < kspace.readouts(); ++readout) {
      const std::span positions =
          std::span(trajectory_).subspan(readout * kspace.samples_per_readout, kspace.samples_per_readout);
      if (cartesian_) {
        number_line(records_[readout].head, positions, *cartesian_);
      } else {
        records_[readout].head.idx.kspace_encode_step_1 = readout;
        attach_trajectory(records_[readout], positions);
      }
    }
    write_records();
  }

  void finish() override {
    const std::string xml = mrd::format_scan_header(header_);
    hdf5::writing_to(file_.path(), [&] {
      const hsize_t one = 1;
      const char* text = xml.c_str();
      const hdf5::Handle type = hdf5::text_type();
      hdf5::Handle dataset =
          file_.create_dataset("dataset/xml", type, hdf5::make(H5Screate_simple, 1, &one, nullptr));
      hdf5::call(H5Dwrite, dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &text);
      dataset.close();
      list_.close();
      file_.commit();
    });
  }

 private:
  static constexpr hsize_t kRecordsInChunk = 128;

  void begin_records(const FrameLabel& label, const Kspace& kspace) {
    if (kspace.coils != header_.coils || kspace.samples_per_readout < 1 ||
        kspace.samples_per_readout > kMaxSamplesPerReadout) {
      fail_in(file_.path(),
              "cannot hold readouts of {} samples and {} coils; it takes 1 to {} samples and {} coils",
              kspace.samples_per_readout, kspace.coils, kMaxSamplesPerReadout, header_.coils);
    }
    const std::size_t values = kspace.coils * kspace.samples_per_readout;
    mrd::AcquisitionHeader header = mrd::readout_header_for(label, kspace.samples_per_readout, kspace.coils);
    header.sample_time_us = kDwellTimeUs;
    records_.assign(kspace.data.size() / values, {header, {}, {}});
    for (std::size_t i = 0; i < records_.size(); ++i) {
      records_[i].head.scan_counter = scan_counter_++;
      // HDF5 only reads the data.
      records_[i].data = {2 * values, const_cast<Complex*>(&kspace.data[i * values])};
    }
  }

  void number_line(mrd::AcquisitionHeader& header, std::span<const KPoint> positions,
                   CartesianSpacing spacing) const {
    const auto exists = [](const KPoint& k) { return !std::isnan(k.x); };
    const auto first = std::find_if(positions.begin(), positions.end(), exists);
    header.discard_pre = first - positions.begin();
    if (first == positions.end()) return;
    header.discard_post = std::find_if(positions.rbegin(), positions.rend(), exists) - positions.rbegin();
    header.center_sample = header.discard_pre - std::lround(first->x / spacing.x);
    header.idx.kspace_encode_step_1 = header_.center_line.value_or(0) + std::lround(first->y / spacing.y);
  }

  /// Turns `positions` into cycles per pixel, as most readers of the format expect.
  void attach_trajectory(hdf5::RecordToWrite& record, std::span<KPoint> positions) {
    if (!is_spoke(positions)) header_.trajectory = "other";
    const auto is_nearer = [](const KPoint& a, const KPoint& b) {
      return a.x * a.x + a.y * a.y < b.x * b.x + b.y * b.y;
    };
    record.head.center_sample =
        std::min_element(positions.begin(), positions.end(), is_nearer) - positions.begin();
    for (KPoint& k : positions) k = {k.x / header_.recon.matrix[0], k.y / header_.recon.matrix[1]};
    record.head.trajectory_dimensions = 2;
    record.traj = {2 * positions.size(), positions.data()};
  }

  void write_records() {
    hdf5::writing_to(file_.path(), [&] { list_.append(records_.data(), records_.size()); });
  }

  hdf5::OutputFile file_;
  hdf5::List list_;
  mrd::ScanHeader header_;
  std::optional<CartesianSpacing> cartesian_;
  std::vector<hdf5::RecordToWrite> records_;
  std::vector<KPoint> trajectory_;
  std::uint32_t scan_counter_ = 0;
};

}  // namespace

std::unique_ptr<RawWriter> create_hdf5_raw_writer(const std::filesystem::path& path,
                                                  const ScanDescription& scan, int coils) {
  return hdf5::writing_to(path, [&] { return std::make_unique<Hdf5RawWriter>(path, scan, coils); });
}

}  // namespace tactus::io
