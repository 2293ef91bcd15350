#include "io/volume/meta_slices.hpp"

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
  if (start == -1) {
    start = data.size_bytes() - (header_.is_set("CompressedData")
                                     ? header_.number("CompressedDataSize", data.size_bytes() - earliest)
                                     : bytes_in_file());
  }
  if (start < earliest || start > data.size_bytes())
    fail_as_damaged(data.path(), "by its HeaderSize, the values do not fit into it");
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
  notes_.say(fmt::format("{} bytes follow the last value, and are ignored", spare_bytes));
}

}  // namespace tactus::io
