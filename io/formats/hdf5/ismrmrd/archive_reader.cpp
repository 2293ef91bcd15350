#include <utility>

#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/ismrmrd/archive.hpp"
#include "io/formats/hdf5/ismrmrd/stored_readouts.hpp"
#include "io/formats/hdf5/ismrmrd/waveforms.hpp"
#include "io/formats/hdf5/output_file.hpp"
#include "io/formats/hdf5/unwritten.hpp"
#include "io/formats/hdf5/whole_dataset.hpp"

namespace tactus::io::hdf5 {
namespace {

using mrd::MessageId;

std::string padded(std::string_view text, const ArchiveEntry& entry) {
  if (text.size() + entry.nuls > kMaxHeaderBytes) throw Hdf5Error("a text is implausibly long");
  return std::string(text).append(entry.nuls, '\0');
}

class SeriesReader {
 public:
  SeriesReader(hid_t file, const std::string& name)
      : headers_(file, name + "/header", image_header_type()),
        attributes_(file, name + "/attributes"),
        data_(open_dataset(file, name + "/data")),
        sizes_(dimensions(data_)) {
    check_members_fit(make(H5Dget_type, data_));
    refuse_if_unwritten(data_);
  }

  bool is_at_end() const { return headers_.is_at_end(); }

  void append_message(std::string& out, const ArchiveEntry& entry) {
    const hsize_t index = headers_.position();
    const mrd::ImageHeader header = headers_.next();
    const auto [width, height, depth] = header.matrix_size;
    if (sizes_ != std::vector<hsize_t>{headers_.size(), header.channels, depth, height, width})
      throw Hdf5Error("an image is not as large as its header says");
    mrd::append_image(out, header, padded(attributes_.next(), entry), {});
    const std::size_t pixels_start = out.size();
    try {
      out.resize(mrd::message_size(out, {}));
    } catch (const Error& error) {
      throw Hdf5Error(error.what());
    }
    const RowSelection row(data_, index, 1);
    call(H5Dread, data_, pixel_type(header.data_type), row.in_memory, row.in_file, H5P_DEFAULT,
         out.data() + pixels_start);
  }

 private:
  Rows<mrd::ImageHeader> headers_;
  TextRows attributes_;
  Handle data_;
  std::vector<hsize_t> sizes_;
};

class StoredMessages {
 public:
  explicit StoredMessages(const Input& input)
      : path_(input.path),
        file_(input.file),
        order_(file_, kArchiveOrder, archive_entry_type()),
        texts_(file_, kArchiveTexts) {
    const Handle attribute = make(H5Aopen, file_, kVersionAttribute, H5P_DEFAULT);
    int version = 0;
    if (call(H5Sget_simple_extent_npoints, make(H5Aget_space, attribute)) == 1)
      call(H5Aread, attribute, H5T_NATIVE_INT, &version);
    if (version != kFormatVersion)
      fail_in(path_, "has version {}, and this program knows {}; use a newer one", version, kFormatVersion);
  }

  void put_all(ItemSender& out) {
    out.put(order_.size());
    out.flush();
    while (!order_.is_at_end()) {
      bytes_.clear();
      append_message(order_.next());
      if (order_.is_at_end()) check_all_is_read();
      out.put_text(bytes_);
    }
  }

 private:
  Handle scan() const { return make(H5Gopen2, file_, "dataset", H5P_DEFAULT); }

  void append_message(const ArchiveEntry& entry) {
    switch (const auto id = static_cast<MessageId>(entry.id)) {
      case MessageId::kConfigurationName:
        return mrd::append_name(bytes_, texts_.next());
      case MessageId::kHeader:
        if (!std::exchange(has_header_, true))
          return mrd::append_text(bytes_, id, padded(read_xml(scan()), entry));
        [[fallthrough]];
      case MessageId::kConfigurationText:
      case MessageId::kText:
        return mrd::append_text(bytes_, id, padded(texts_.next(), entry));
      case MessageId::kClose:
        return mrd::append_close(bytes_);
      case MessageId::kAcquisition:
        return append_readout();
      case MessageId::kImage:
        if (!images_ || images_->is_at_end())
          images_.emplace(file_, fmt::format("dataset/image_{}", series_++));
        return images_->append_message(bytes_, entry);
      case MessageId::kWaveform:
        if (!waveforms_) waveforms_.emplace(scan());
        return waveforms_->append_message(bytes_, waveforms_->next());
      default:
        throw Hdf5Error(fmt::format("{:?} has the unknown id {}", kArchiveOrder, entry.id));
    }
  }

  void append_readout() {
    if (!readouts_) readouts_.emplace(scan());
    if (readouts_->is_at_end()) fail_as_edited();
    mrd::append_acquisition(bytes_, readouts_->resolve(readouts_->next()));
  }

  void check_all_is_read() const {
    if ((readouts_ && !readouts_->is_at_end()) || (images_ && !images_->is_at_end()) ||
        (waveforms_ && !waveforms_->is_at_end()))
      fail_as_edited();
  }

  [[noreturn]] void fail_as_edited() const {
    fail_in(path_, "has gained or lost data since it was converted; delete its group 'recording'");
  }

  std::filesystem::path path_;
  hid_t file_;
  Rows<ArchiveEntry> order_;
  TextRows texts_;
  bool has_header_ = false;
  std::optional<StoredReadouts> readouts_;
  std::optional<SeriesReader> images_;
  int series_ = 0;
  std::optional<WaveformRows> waveforms_;
  std::string bytes_;
};

class ArchiveReader : public MessageSource {
 public:
  explicit ArchiveReader(const std::filesystem::path& path)
      : in_(path, [](const Input& input, ItemSender& out) { StoredMessages(input).put_all(out); }),
        messages_(in_.take<hsize_t>()) {}

  std::optional<mrd::Message> next() override {
    if (position_ == messages_) return std::nullopt;
    ++position_;
    return in_.take_message();
  }

  double progress() const override { return messages_ == 0 ? 1 : static_cast<double>(position_) / messages_; }
  std::vector<std::string> notes() const override { return {}; }

 private:
  ItemReceiver in_;
  hsize_t messages_;
  hsize_t position_ = 0;
};

void produce_archived_file(const Input& input, ItemSender& out) {
  const auto& [path, file, name] = input;
  const std::string place = kArchiveFiles + name;
  if (!exists(file, place)) fail_in(path, "does not hold the file {:?}; convert the recording again", name);
  const Handle dataset = open_dataset(file, place);
  const std::uint64_t size = call(H5Sget_simple_extent_npoints, make(H5Dget_space, dataset));
  if (size > kMaxSideFileBytes) throw Hdf5Error("a file in it is implausibly long");
  refuse_if_unwritten(dataset);
  out.put(size);
  put_dataset(out, dataset, H5T_NATIVE_UINT8);
}

}  // namespace

bool is_archive(const std::filesystem::path& path) {
  const auto produce = [](const Input& input, ItemSender& out) {
    out.put(exists(input.file, kArchiveOrder));
  };
  return ItemReceiver(path, produce).take<bool>();
}

std::unique_ptr<MessageSource> open_archive(const std::filesystem::path& path) {
  return std::make_unique<ArchiveReader>(path);
}

std::string read_archived_file(const std::filesystem::path& path, const std::string& name) {
  ItemReceiver in(path, produce_archived_file, name);
  const auto size = in.take<std::uint64_t>();
  in.require(size <= kMaxSideFileBytes);
  std::string bytes;
  take_dataset(in, size, bytes);
  return bytes;
}

}  // namespace tactus::io::hdf5
