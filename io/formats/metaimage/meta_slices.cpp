#include "io/formats/metaimage/meta_slices.hpp"

#include <algorithm>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

constexpr auto kElementTypes = std::to_array<std::pair<std::string_view, SampleType>>({
    {"MET_CHAR", {SampleKind::kSigned, 8}},
    {"MET_UCHAR", {SampleKind::kUnsigned, 8}},
    {"MET_SHORT", {SampleKind::kSigned, 16}},
    {"MET_USHORT", {SampleKind::kUnsigned, 16}},
    {"MET_INT", {SampleKind::kSigned, 32}},
    {"MET_UINT", {SampleKind::kUnsigned, 32}},
    {"MET_LONG", {SampleKind::kSigned, 32}},
    {"MET_ULONG", {SampleKind::kUnsigned, 32}},
    {"MET_LONG_LONG", {SampleKind::kSigned, 64}},
    {"MET_ULONG_LONG", {SampleKind::kUnsigned, 64}},
    {"MET_FLOAT", {SampleKind::kFloat, 32}},
    {"MET_DOUBLE", {SampleKind::kFloat, 64}},
});

VoxelStorage read_storage(const MetaHeader& header) {
  if (const double channels = header.number("ElementNumberOfChannels", 1); channels != 1) {
    fail_in(header.path(), "has {} values a voxel; export it with one", channels);
  }
  if (header.has("BinaryData") && !header.is_set("BinaryData")) {
    fail_in(header.path(), "holds its values as text; export it with binary data");
  }
  if (header.has("BinaryDataByteOrderMSB") && header.has("ElementByteOrderMSB") &&
      header.is_set("BinaryDataByteOrderMSB") != header.is_set("ElementByteOrderMSB")) {
    fail_in(header.path(), "its BinaryDataByteOrderMSB and ElementByteOrderMSB disagree; keep the right one");
  }
  for (const auto& [name, type] : kElementTypes) {
    if (name != header.text("ElementType")) continue;
    return {type,
            header.is_set(header.any_of({"BinaryDataByteOrderMSB", "ElementByteOrderMSB"})),
            {header.number("ElementToIntensityFunctionSlope", 1),
             header.number("ElementToIntensityFunctionOffset", 0)}};
  }
  fail_in(header.path(), "has the unsupported ElementType {:?}; export it as MET_SHORT or MET_FLOAT",
          header.text("ElementType").substr(0, 32));
}

/// Whether the file could be `count` records that begin with a header, since most of those bytes repeat.
bool has_repeating_header(const InputFile& file, std::uint64_t count, std::uint64_t spare_bytes) {
  constexpr std::uint64_t kLeastBytes = 4;
  if (count < 2 || spare_bytes % count != 0 || spare_bytes / count < kLeastBytes) return false;
  const std::string first = file.read_text(0, spare_bytes / count);
  std::vector<bool> repeats(first.size(), true);
  for (std::uint64_t record = 1; record < count; ++record) {
    const std::string other = file.read_text(record * (file.size_bytes() / count), first.size());
    for (std::size_t at = 0; at < other.size(); ++at) repeats[at] = repeats[at] && other[at] == first[at];
  }
  return 2 * static_cast<std::size_t>(std::count(repeats.begin(), repeats.end(), true)) > first.size();
}

}  // namespace

MetaSlices::MetaSlices(const MetaHeader& header, Extent matrix, std::uint64_t count, Notes& notes)
    : header_(header), notes_(notes), storage_(read_storage(header)), files_(header.data_files()) {
  const bool is_spread = header.text("ElementDataFile") == "LIST" || files_.size() != 1;
  if (is_spread && files_.size() != count) {
    fail_in(header.path(), "names {} data files for {} slices or frames; name one for each", files_.size(),
            count);
  }
  for (const std::filesystem::path& file : files_) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored))
      fail_in(header.path(), "its data file {:?} is missing; copy that too",
              file.filename().string().substr(0, 255));
  }
  slices_in_file_ = count / files_.size();
  raster_.matrix = matrix;
  raster_.bits = storage_.type.bits;
  raster_.kind = storage_.type.kind;
  open(files_.front());
}

const Raster& MetaSlices::next() {
  if (!stream_) open(files_.at(read_ / slices_in_file_));
  raster_.bytes.resize(raster_.size_bytes());
  stream_->read(raster_.bytes);
  if (storage_.big_endian) swap_byte_order(raster_.bytes, raster_.bits / 8);
  if (++read_ % slices_in_file_ == 0) {
    if (header_.is_set("CompressedData")) check_rest(stream_->skip_to_end());
    stream_.reset();
  }
  return raster_;
}

/// A HeaderSize counts from the start of each data file, and -1 says that the values end that file.
std::uint64_t MetaSlices::find_start_bytes(const InputFile& data) const {
  const double earliest = data.path() == header_.path() ? header_.size_bytes() : 0;
  double start = header_.number("HeaderSize", 0);
  if (start == 0) return earliest;
  const bool is_from_end = start == -1;
  if (is_from_end) {
    start = data.size_bytes() - (header_.is_set("CompressedData")
                                     ? header_.number("CompressedDataSize", data.size_bytes() - earliest)
                                     : bytes_in_file());
  }
  if (start < earliest || start > data.size_bytes())
    fail_as_damaged(data.path(), "by its HeaderSize, the values do not fit into it");
  const std::uint64_t skipped_bytes = start - earliest;
  if (is_from_end && !header_.is_set("CompressedData") &&
      (skipped_bytes >= raster_.size_bytes() || has_repeating_header(data, slices_in_file_, skipped_bytes))) {
    fail_in(data.path(),
            "has {} bytes more than its header describes, which may be values, or lie between the frames; "
            "correct DimSize or ElementType, or write 'HeaderSize = {}' if all come before the values",
            skipped_bytes, static_cast<std::uint64_t>(start));
  }
  return start;
}

void MetaSlices::open(const std::filesystem::path& file) {
  const bool is_compressed = header_.is_set("CompressedData");
  stream_.emplace(file, find_start_bytes(InputFile(file)));
  if (is_compressed) stream_->start_inflating(ByteStream::Wrapper::kZlibOrGzip);
  if (bytes_in_file() > stream_->most_bytes_left()) {
    fail_as_damaged(file,
                    fmt::format("it is too short for {} x {} x {} values of {} bits", raster_.matrix.width,
                                raster_.matrix.height, slices_in_file_, raster_.bits));
  }
  if (!is_compressed) check_rest(stream_->most_bytes_left() - bytes_in_file());
}

/// Spare bytes may be a detector's own header, which would shift all values, or mean a wrong size or type.
void MetaSlices::check_rest(std::uint64_t spare_bytes) const {
  const bool knows_start = header_.has("HeaderSize") || stream_->path() == header_.path();
  constexpr std::uint64_t kLineEndBytes = 2;
  if (spare_bytes <= kLineEndBytes) return;
  if (!knows_start || spare_bytes >= raster_.size_bytes()) {
    fail_in(stream_->path(),
            "has {} bytes more than its header describes; correct DimSize or ElementType, or state as "
            "HeaderSize how many bytes come before the values",
            spare_bytes);
  }
  // A header with each frame or between them, a longer row and a further row all leave such a rest.
  const std::uint64_t column_bytes = raster_.size_bytes() / raster_.matrix.width;
  const bool is_shared_out =
      slices_in_file_ > 1 ? spare_bytes % slices_in_file_ == 0 || spare_bytes % (slices_in_file_ - 1) == 0
                          : spare_bytes % column_bytes == 0 || spare_bytes % raster_.row_bytes() == 0;
  if (is_shared_out) {
    fail_in(
        stream_->path(),
        "has {} bytes more than its header describes, as if each frame were larger or had a header of its "
        "own; correct DimSize or HeaderSize, or save the values without those bytes",
        spare_bytes);
  }
  notes_.say(fmt::format("{} bytes follow the last value, and are ignored", spare_bytes));
}

}  // namespace tactus::io
