#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/ismrmrd/stored_readouts.hpp"
#include "io/formats/hdf5/process/receiver.hpp"
#include "io/ingest/companion_files.hpp"

namespace tactus::io::hdf5 {
namespace {

[[noreturn]] void fail_at_readout(const std::filesystem::path& path, hsize_t index, hsize_t count,
                                  const Hdf5Error& failure) {
  fail_as_damaged(path, fmt::format("at readout {} of {}: {}", index, count, failure.what()));
}

/// Sends the arrays only if they have to be converted. The program reads others from the heap, with no copy.
void produce_kspace(const Input& input, ItemSender& out) {
  const std::vector<std::string> groups = kspace_groups(input.file);
  out.put(!groups.empty());
  if (groups.empty()) return;
  Notes notes;
  const Handle scan = open_one_scan(input.file, groups, notes);
  out.put_lines(notes.lines());
  out.put_text(read_xml(scan));
  StoredReadouts readouts(scan);
  out.put(readouts.size());
  out.put(readouts.is_native());
  if (readouts.is_native()) {
    const GlobalHeap::Location heap = GlobalHeap::location_of(readouts.dataset());
    out.put(heap.base_address);
    out.put_text(heap.file.native());
  }
  out.flush();

  for (hsize_t index = 0; index < readouts.size(); ++index) {
    try {
      const RecordAsStored record = readouts.next();
      out.put(record);
      if (readouts.is_native()) continue;
      const mrd::Acquisition converted = readouts.resolve(record);
      out.put_bytes(std::as_bytes(std::span(converted.trajectory, record.traj.elements)));
      out.put_bytes(std::as_bytes(std::span(converted.data, record.data.elements / 2)));
    } catch (const Hdf5Error& failure) {
      fail_at_readout(input.path, index, readouts.size(), failure);
    }
  }
}

class KspaceReader : public AcquisitionReader {
 public:
  explicit KspaceReader(ItemReceiver in)
      : in_(std::move(in)),
        xml_(in_.take_text()),
        header_(on_behalf_of(in_.path(), [&] { return mrd::parse_scan_header(xml_); })),
        records_(in_.take<hsize_t>()) {
    if (!in_.take<bool>()) return;
    const auto base_address = in_.take<std::uint64_t>();
    heap_.emplace(GlobalHeap::Location{in_.take_text(), base_address});
  }

  const mrd::ScanHeader& header() const override { return header_; }
  std::string xml() const override { return xml_; }
  double progress() const override { return records_ == 0 ? 1 : static_cast<double>(position_) / records_; }

  bool next(mrd::Acquisition& acquisition) override {
    if (position_ == records_) return false;
    try {
      const auto record = in_.take<RecordAsStored>();
      acquisition.header = checked_head(record);
      acquisition.coil_stride = record.head.number_of_samples;
      heap_ ? read_arrays(record, acquisition) : take_arrays(record, acquisition);
    } catch (const Hdf5Error& failure) {
      fail_at_readout(in_.path(), position_, records_, failure);
    }
    ++position_;
    return true;
  }

 private:
  void read_arrays(const RecordAsStored& record, mrd::Acquisition& acquisition) {
    acquisition.trajectory = reinterpret_cast<const float*>(heap_->read(record.traj, sizeof(float)).data());
    acquisition.data = reinterpret_cast<const Complex*>(heap_->read(record.data, sizeof(float)).data());
  }

  void take_arrays(const RecordAsStored& record, mrd::Acquisition& acquisition) {
    const std::span<const float> trajectory = in_.take_array<float>(record.traj.elements);
    trajectory_.assign(trajectory.begin(), trajectory.end());
    acquisition.trajectory = trajectory.empty() ? nullptr : trajectory_.data();
    acquisition.data = in_.take_array<Complex>(record.data.elements / 2).data();
  }

  ItemReceiver in_;
  std::string xml_;
  mrd::ScanHeader header_;
  hsize_t records_;
  hsize_t position_ = 0;
  std::optional<GlobalHeap> heap_;
  std::vector<float> trajectory_;
};

}  // namespace

std::unique_ptr<AcquisitionReader> open_readouts(const std::filesystem::path& path, Notes& notes) {
  ItemReceiver in(path, produce_kspace);
  if (!in.take<bool>()) return nullptr;
  for (const std::string& line : in.take_lines()) notes.say(line);
  return std::make_unique<KspaceReader>(std::move(in));
}

KspaceFile open_kspace(const std::filesystem::path& path, const SourceOptions& options) {
  KspaceFile file{.reader = nullptr, .options = options};
  file.reader = open_readouts(path, file.notes);
  if (file.reader && !options.trajectory.empty())
    file.reader = with_trajectory(std::move(file.reader), options.trajectory, options.readouts);
  return file;
}

}  // namespace tactus::io::hdf5
