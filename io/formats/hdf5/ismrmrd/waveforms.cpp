#include "io/formats/hdf5/ismrmrd/waveforms.hpp"

#include <algorithm>
#include <utility>

#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/ismrmrd/stored_readouts.hpp"
#include "io/formats/hdf5/process/receiver.hpp"

namespace tactus::io::hdf5 {
namespace {

using mrd::MessageId;

/// The handle is invalid unless the scan has waveforms.
Handle open_scan_with_waveforms(hid_t file) {
  std::vector<std::string> groups = kspace_groups(file);
  if (groups.empty()) groups = children(file);
  if (groups.empty()) return {};
  const std::string& scan = chosen_scan(groups);
  return exists(file, scan + "/waveforms") ? make(H5Gopen2, file, scan.c_str(), H5P_DEFAULT) : Handle();
}

/// Returns nothing for a message that has no time. A close is after everything.
std::optional<std::uint32_t> time_stamp_of(const mrd::Message& message) {
  if (message.id() == MessageId::kClose) return UINT32_MAX;
  if (message.id() == MessageId::kImage) return {+message.header<mrd::ImageHeader>().acquisition_time_stamp};
  if (message.id() != MessageId::kAcquisition) return std::nullopt;
  return {+message.header<mrd::AcquisitionHeader>().acquisition_time_stamp};
}

void produce_waveforms(const Input& input, ItemSender& out) {
  WaveformRows rows(open_scan_with_waveforms(input.file));
  std::vector<WaveformRows::Record> records;
  // A file may hold all of one signal before the next.
  while (!rows.is_at_end()) records.push_back(rows.next());
  std::stable_sort(records.begin(), records.end(),
                   [](const auto& a, const auto& b) { return a.head.time_stamp < b.head.time_stamp; });
  std::string bytes;
  for (const WaveformRows::Record& record : records) {
    rows.append_message(bytes, record);
    out.put_text(std::exchange(bytes, {}));
  }
  out.put_text({});
}

class MergedSource : public MessageSource {
 public:
  MergedSource(const std::filesystem::path& path, std::unique_ptr<MessageSource> data)
      : data_(std::move(data)), in_(path, produce_waveforms), waveform_(in_.take_message()) {}

  std::optional<mrd::Message> next() override {
    if (std::exchange(is_waveform_given_, false)) waveform_ = in_.take_message();
    if (!waiting_) waiting_ = data_->next();
    const std::optional<std::uint32_t> now = waiting_ ? time_stamp_of(*waiting_) : std::nullopt;
    if (!now || !waveform_ || waveform_->header<mrd::WaveformHeader>().time_stamp > *now)
      return std::exchange(waiting_, std::nullopt);
    is_waveform_given_ = true;
    return waveform_;
  }

  double progress() const override { return data_->progress(); }
  std::vector<std::string> notes() const override { return data_->notes(); }

 private:
  std::unique_ptr<MessageSource> data_;
  std::optional<mrd::Message> waiting_;
  ItemReceiver in_;
  std::optional<mrd::Message> waveform_;
  bool is_waveform_given_ = false;
};

}  // namespace

WaveformRows::WaveformRows(hid_t scan)
    : rows_(scan, "waveforms", waveform_as_stored_type()), heap_(rows_.dataset()) {
  const Handle record = make(H5Dget_type, rows_.dataset());
  const Handle array = make(H5Tget_member_type, record, call(H5Tget_member_index, record, "data"));
  const Handle sample = make(H5Tget_super, array);
  if (H5Tget_class(array) != H5T_VLEN ||
      (call(H5Tequal, sample, H5T_STD_U32LE) == 0 && call(H5Tequal, sample, H5T_STD_I32LE) == 0))
    throw Hdf5Error("its waveforms are not lists of 32-bit integers");
}

WaveformRows::Record WaveformRows::next() {
  const Record record = rows_.next();
  const mrd::WaveformHeader& head = record.head;
  // What a file claims but never wrote reads as zeros, without end.
  if (head.version == 0 && head.channels == 0 && head.time_stamp == 0)
    throw Hdf5Error("a waveform was never written");
  if (record.data.elements != std::size_t{head.channels} * head.number_of_samples)
    throw Hdf5Error("a waveform is not as long as its header says");
  return record;
}

void WaveformRows::append_message(std::string& out, const Record& record) {
  const std::span<const std::byte> samples = heap_.read(record.data, sizeof(std::uint32_t));
  mrd::append_waveform(out, record.head,
                       {reinterpret_cast<const std::uint32_t*>(samples.data()), record.data.elements});
}

bool has_waveforms(const std::filesystem::path& path) {
  const auto produce = [](const Input& input, ItemSender& out) {
    out.put(open_scan_with_waveforms(input.file) != H5I_INVALID_HID);
  };
  return ItemReceiver(path, produce).take<bool>();
}

std::unique_ptr<MessageSource> merge_waveforms(const std::filesystem::path& path,
                                               std::unique_ptr<MessageSource> data) {
  return std::make_unique<MergedSource>(path, std::move(data));
}

}  // namespace tactus::io::hdf5
