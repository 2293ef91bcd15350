#include "io/formats/dicom/file.hpp"

#include <dcmtk/dcmdata/dcistrmb.h>

#include <utility>

#include "io/detector/raster.hpp"
#include "io/fail.hpp"
#include "io/formats/dicom/signature.hpp"
#include "io/formats/dicom/toolkit.hpp"
#include "io/limits.hpp"

namespace tactus::io::dicom {
namespace {

/// A stream that ends once the attributes take too much memory or are nested too deeply. DCMTK limits
/// neither.
template <class Stream>
class Limited : public Stream {
 public:
  using Stream::Stream;

  /// DCMTK asks this before each element.
  offile_off_t avail() override {
    constexpr std::intptr_t kMostStackBytes = 256 << 10;
    constexpr int kBytesPerQuestion = 64;
    held_bytes_ += kBytesPerQuestion;
    const bool is_deep =
        first_frame_ - reinterpret_cast<std::intptr_t>(__builtin_frame_address(0)) > kMostStackBytes;
    return is_limited && (is_deep || held_bytes_ > kMaxDicomAttributeBytes) ? 0 : Stream::avail();
  }
  offile_off_t read(void* target, offile_off_t count) override {
    held_bytes_ += count;
    return Stream::read(target, count);
  }
  /// With this, DCMTK skips long values in a deflated stream too. They are never loaded.
  DcmInputStreamFactory* newFactory() const override { return new DcmInputFileStreamFactory("", 0); }

  bool is_limited = true;

 private:
  std::intptr_t first_frame_ = reinterpret_cast<std::intptr_t>(__builtin_frame_address(0));
  std::size_t held_bytes_ = 0;
};

/// Returns the group, and before it the one item of each public macro that describes this image.
DataSet with_macros(const DataSet& group) {
  DataSet view;
  for (DcmElement* macro : children_of(*group.layers[0])) {
    if (macro->ident() == EVR_SQ && macro->getNumberOfValues() == 1 && !macro->getTag().isPrivate() &&
        macro->getTag() != DCM_ReferencedImageSequence)
      view.layers.push_back(children_of<DcmItem>(*macro)[0]);
  }
  view.layers.push_back(group.layers[0]);
  return view;
}

}  // namespace

File::File(const std::filesystem::path& path) : path_(path) {
  prepare_toolkit();
  const std::string start = InputFile(path).read_text(0, DCM_PreambleLen + DCM_MagicLen);
  const bool lacks_preamble = start.starts_with(DCM_Magic) && !start.ends_with(DCM_Magic);
  auto* stream = new Limited<DcmInputFileStream>(path.c_str(), lacks_preamble ? DCM_MagicLen : 0);
  stream_.reset(stream);
  meta_.transferInit();
  check(meta_.read(*stream, EXS_Unknown, EGL_noChange, kLongestValueBytes));
  if (common_.text(DCM_TransferSyntaxUID) == UID_DeflatedExplicitVRLittleEndianTransferSyntax)
    check(stream->installCompressionFilter(ESC_zlib));
  // The first attribute tells the encoding more reliably than the transfer syntax, which may be missing or
  // wrong.
  syntax_ = elements_.checkTransferSyntax(*stream);
  if (!is_directory()) read_attributes();
  stream->is_limited = false;
  if (std::string offsets; has_pixels() && is_encapsulated()) read_fragment(offsets, kMaxHeaderBytes);
  groups_ = common_.items(DCM_PerFrameFunctionalGroupsSequence);
  if (const std::vector<DataSet> shared = common_.items(DCM_SharedFunctionalGroupsSequence);
      !shared.empty()) {
    const DataSet view = with_macros(shared[0]);
    common_.layers.insert(common_.layers.begin(), view.layers.begin(), view.layers.end());
  }
}

void File::read_attributes() {
  for (std::uint32_t header_bytes = 0; !stream_->eos();) {
    check(elements_.readTagAndLength(*stream_, syntax_, tag_, length_, header_bytes));
    // A file that was given its size but never filled reads as zeros, without end.
    if (tag_ == DCM_CommandGroupLength && length_ == 0) fail_as_damaged(path_, "it has a stretch of zeros");
    // What is no image, such as a set of contours, may be very long.
    if (has_pixels() || (tag_.getGroup() == DCM_ROIContourSequence.getGroup() && !common_.find(DCM_Rows)))
      return;
    const bool is_delimited = length_ == DCM_UndefinedLength;
    const offile_off_t end = stream_->tell() + (is_delimited ? 0 : length_);
    const OFCondition result =
        tag_.getGroup() == DCM_Item.getGroup()
            ? EC_InvalidTag
            : elements_.readSubElement(*stream_, tag_, length_, syntax_, EGL_noChange, kLongestValueBytes);
    if ((result.good() || result == EC_EndOfStream) && (is_delimited || stream_->tell() >= end)) continue;
    // A stray item or a broken sequence is left out, unless the pixels' meaning depends on it.
    const bool is_needed = tag_.getGroup() == DCM_Rows.getGroup() || tag_.getGroup() == kFunctionalGroups;
    if (is_needed || stream_->tell() > end) check(result);
    if (result.bad()) elements_.findAndDeleteElement(tag_);
    stream_->skip(end - stream_->tell());
    if (stream_->tell() < end) check(EC_StreamNotifyClient);
  }
}

DataSet File::own_attributes(std::size_t frame) const {
  return frame < groups_.size() ? with_macros(groups_[frame]) : DataSet{};
}

DataSet File::attributes(std::size_t frame) const {
  DataSet view = own_attributes(frame);
  view.layers.insert(view.layers.end(), common_.layers.begin(), common_.layers.end());
  return view;
}

void File::read_pixels(std::span<std::byte> bytes, std::size_t sample_bytes) {
  if (bytes.size() > length_) fail_as_damaged(path_, "it has fewer frames than it states");
  length_ -= bytes.size();
  read(bytes);
  if (DcmXfer(syntax_).getByteOrder() != EBO_BigEndian) return;
  const bool bytes_in_words = sample_bytes == 1 && tag_.getEVR() == EVR_OW;
  if (bytes_in_words && bytes.size() % 2 != 0)
    fail_in(path_, "packs an odd number of bytes into big-endian words; convert it to little endian");
  swap_byte_order(bytes, bytes_in_words ? 2 : sample_bytes);
}

std::string File::peek_fragment() {
  constexpr std::size_t kHeaderBytes = 8;
  std::string start(2 * kHeaderBytes, '\0');
  stream_->mark();
  start.resize(stream_->read(start.data(), start.size()));
  stream_->putback();
  return start.starts_with("\xFE\xFF") && start.size() > kHeaderBytes && start[2] == 0
             ? start.substr(kHeaderBytes)
             : "";
}

void File::read_fragment(std::string& bytes, std::size_t most_bytes) {
  DcmTag tag;
  std::uint32_t length = 0;
  std::uint32_t header_bytes = 0;
  check(elements_.readTagAndLength(*stream_, syntax_, tag, length, header_bytes));
  if (tag != DCM_Item) fail_as_damaged(path_, "it has fewer frames than it states");
  if (bytes.size() + length > most_bytes) fail_as_damaged(path_, "a frame is implausibly long");
  bytes.resize(bytes.size() + length);
  read(std::as_writable_bytes(std::span(bytes).last(length)));
}

void File::read(std::span<std::byte> bytes) {
  if (std::cmp_less(stream_->read(bytes.data(), bytes.size()), bytes.size())) check(EC_EndOfStream);
}

void File::check(const OFCondition& result) const {
  if (result == EC_StreamNotifyClient)
    fail_as_damaged(path_, "its attributes end too early, or are too long");
  if (result.bad()) fail_as_damaged(path_, result == EC_EndOfStream ? "it ends too early" : result.text());
}

void decode(std::string_view bytes, DcmDataset& target) {
  prepare_toolkit();
  if (bytes.empty()) return;
  Limited<DcmInputBufferStream> stream;
  stream.setBuffer(bytes.data(), bytes.size());
  stream.setEos();
  target.transferInit();
  const OFCondition result = target.read(stream, EXS_LittleEndianExplicit, EGL_noChange, kLongestValueBytes);
  target.transferEnd();
  if (result.bad()) fail("the scan's DICOM attributes are damaged ({}); send it again", result.text());
}

bool has_signature(const InputFile& file) {
  const std::string start = file.read_text(0, DCM_PreambleLen + DCM_MagicLen);
  if (start.starts_with(DCM_Magic) || start.find(DCM_Magic, DCM_PreambleLen) != std::string::npos)
    return true;
  if (start.size() < 8) return false;
  // Else it begins with one of the first elements of group 2 or 8, which are all short.
  const bool is_big_endian = start[0] == 0;
  const auto word = [&](int at) {
    return static_cast<std::uint8_t>(start[at + is_big_endian]) |
           static_cast<std::uint8_t>(start[at + !is_big_endian]) << 8;
  };
  const bool is_short = word(is_big_endian ? 4 : 6) == 0 && word(is_big_endian ? 6 : 4) <= 0xFF;
  return (word(0) == 2 || word(0) == 8) && word(2) <= 0x20 &&
         (is_short || DcmVR(start.substr(4, 2).c_str()).isStandard());
}

}  // namespace tactus::io::dicom
