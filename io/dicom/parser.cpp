#include "io/dicom/parser.hpp"

#include "io/detector/raster.hpp"
#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io::dicom {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kPreambleBytes = 128;
constexpr std::string_view kMagic = "DICM";
constexpr std::string_view kMetaGroup = "\x02\0"sv;
constexpr std::string_view kItemBytes = "\xFE\xFF\0\xE0"sv;
constexpr std::size_t kShortHeaderBytes = 8;
constexpr std::size_t kFirstItems = 8;

/// How many bytes lie before the first attribute.
std::size_t prefix_bytes(std::string_view start) {
  if (start.size() >= kPreambleBytes && start.substr(kPreambleBytes).starts_with(kMagic)) {
    return kPreambleBytes + kMagic.size();
  }
  return start.starts_with(kMagic) ? kMagic.size() : 0;
}

bool has_vr(std::string_view header) {
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  return header.size() >= kShortHeaderBytes && is_capital(header[4]) && is_capital(header[5]);
}

std::uint32_t number_in(std::string_view bytes, bool big_endian) {
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    number = number << 8 | static_cast<std::uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return number;
}

}  // namespace

bool has_signature(const InputFile& file) {
  const std::string start = file.read_text(0, kPreambleBytes + kMagic.size());
  if (prefix_bytes(start) > 0) return true;
  if (start.size() < kShortHeaderBytes) return false;
  // Else it begins with one of the first elements of group 2 or 8, which are all short.
  const std::string_view header = start;
  const bool big_endian = header[0] == 0;
  const std::uint32_t group = number_in(header.substr(0, 2), big_endian);
  return (group == 2 || group == 8) && number_in(header.substr(2, 2), big_endian) <= 0x20 &&
         (has_vr(header) || number_in(header.substr(4, 4), big_endian) <= 0xFF);
}

Parser::Parser(const std::filesystem::path& path, Items items)
    : stream_(path), most_kept_items_(items == Items::kAll ? SIZE_MAX : kFirstItems) {
  read_meta_information();
  if (is_directory()) return;
  while (!stream_.peek(1).empty()) {
    pixel_data_ = read_header(syntax_);
    if (has_pixels()) {
      if (is_encapsulated()) stream_.skip(read_header(syntax_).length);  // the table of offsets
      return;
    }
    // A file that was given its size but never filled reads as zeros, without end.
    if (pixel_data_.id == 0 && pixel_data_.length == 0) fail_as_damaged(path, "it has a stretch of zeros");
    read_value(pixel_data_, syntax_, &attributes_, 0);
  }
}

void Parser::read_pixels(std::span<std::byte> bytes, std::size_t sample_bytes) {
  if (bytes.size() > pixel_data_.length)
    fail_as_damaged(stream_.path(), "it has fewer frames than it states");
  pixel_data_.length -= bytes.size();
  stream_.read(bytes);
  if (!syntax_.big_endian) return;
  const bool bytes_in_words = sample_bytes == 1 && pixel_data_.vr == "OW";
  if (bytes_in_words && bytes.size() % 2 != 0) {
    fail_in(stream_.path(),
            "packs an odd number of bytes into big-endian words; convert it to little endian");
  }
  swap_byte_order(bytes, bytes_in_words ? 2 : sample_bytes);
}

std::string_view Parser::peek_fragment() {
  const std::string_view start = stream_.peek(2 * kShortHeaderBytes);
  return start.starts_with(kItemBytes) && start.size() > kShortHeaderBytes ? start.substr(kShortHeaderBytes)
                                                                           : "";
}

void Parser::read_fragment(std::vector<std::byte>& bytes, std::size_t most_bytes) {
  const Header header = read_header(syntax_);
  if (header.id != kItem) fail_as_damaged(stream_.path(), "it has fewer frames than it states");
  if (bytes.size() + header.length > most_bytes)
    fail_as_damaged(stream_.path(), "a frame is implausibly long");
  bytes.resize(bytes.size() + header.length);
  stream_.read(std::span(bytes).last(header.length));
}

void Parser::read_meta_information() {
  stream_.skip(prefix_bytes(stream_.peek(kPreambleBytes + kMagic.size())));
  while (stream_.peek(2) == kMetaGroup) read_value(read_header({}), {}, &attributes_, 0);
  if (attributes_.text(kTransferSyntaxUid) == "1.2.840.10008.1.2.1.99")
    stream_.start_inflating(ByteStream::Wrapper::kNone);
  // The first attribute tells the rest more reliably than the transfer syntax, which may be missing or wrong.
  const std::string_view first = stream_.peek(kShortHeaderBytes);
  syntax_ = {has_vr(first), first.size() > 1 && first[0] == 0 && first[1] != 0};
}

Parser::Header Parser::read_header(Syntax syntax) {
  const std::string start(stream_.peek(kShortHeaderBytes + 4));
  advance(kShortHeaderBytes);
  const auto number = [&](std::size_t offset, std::size_t count) {
    return number_in(std::string_view(start).substr(offset, count), syntax.big_endian);
  };
  const std::uint32_t id = number(0, 2) << 16 | number(2, 2);
  // Items have no VR, and some writers leave it out within sequences.
  if (!syntax.explicit_vr || id >= kItem || !has_vr(start)) return {id, "", number(4, 4)};
  const std::string vr = start.substr(4, 2);
  if (!has_long_length(vr)) return {id, vr, number(6, 2)};
  advance(4);
  return {id, vr, number(8, 4)};
}

void Parser::read_value(const Header& header, Syntax syntax, DataSet* parent, int depth) {
  constexpr std::size_t kLongestKeptBytes = kMebibyte;
  const bool is_private = (header.id >> 16) % 2 == 1;
  const bool keeps = parent != nullptr && !is_private;
  const bool is_delimited = header.length == kUndefinedLength;
  if (!keeps && !is_delimited) return advance(header.length);

  const bool is_unknown = header.vr.empty() || header.vr == "UN";
  const bool is_sequence =
      is_delimited || header.vr == "SQ" ||
      (is_unknown && header.length >= kShortHeaderBytes && stream_.peek(4) == kItemBytes);
  if (!is_sequence && header.length > kLongestKeptBytes) return advance(header.length);
  if (keeps) count_as_kept(sizeof(DataSet::Element) + (is_sequence ? 0 : header.length));

  if (is_sequence) {
    // An icon's fragments look like items, but hold no attributes.
    const bool keeps_items = keeps && header.id != kPixelData.id;
    return read_items(header.length, header.vr == "UN" ? Syntax{false, false} : syntax,
                      keeps_items ? &parent->elements[header.id].items : nullptr, depth + 1);
  }
  std::string& value = parent->elements[header.id].value;
  value.resize(header.length);
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(value));
  stream_.read(bytes);
  position_ += bytes.size();
  if (syntax.big_endian && (header.vr == "US" || header.vr == "SS" || header.vr == "OW"))
    swap_byte_order(bytes, 2);
  if (syntax.big_endian && header.vr == "FL") swap_byte_order(bytes, 4);
  if (syntax.big_endian && header.vr == "FD") swap_byte_order(bytes, 8);
}

void Parser::read_items(std::uint32_t length, Syntax syntax, std::vector<DataSet>* items, int depth) {
  constexpr int kDeepest = 32;
  if (depth > kDeepest) fail_as_damaged(stream_.path(), "its sequences are nested without end");
  const auto end_of = [&](std::uint32_t bytes) {
    return bytes == kUndefinedLength ? UINT64_MAX : position_ + bytes;
  };
  for (const std::uint64_t end = end_of(length); position_ < end;) {
    const Header item = read_header(syntax);
    if (item.id == kSequenceEnd) return;
    if (item.id != kItem) fail_as_damaged(stream_.path(), "a sequence holds something other than items");
    DataSet* const kept =
        items != nullptr && items->size() < most_kept_items_ ? &items->emplace_back() : nullptr;
    if (kept != nullptr) count_as_kept(sizeof(DataSet));
    if (kept == nullptr && item.length != kUndefinedLength) {
      advance(item.length);
      continue;
    }
    for (const std::uint64_t item_end = end_of(item.length); position_ < item_end;) {
      const Header header = read_header(syntax);
      if (header.id == kItemEnd) break;
      read_value(header, syntax, kept, depth);
    }
  }
}

void Parser::count_as_kept(std::size_t bytes) {
  kept_bytes_ += bytes;
  if (kept_bytes_ > kMaxHeaderBytes) fail_as_damaged(stream_.path(), "its attributes are implausibly long");
}

void Parser::advance(std::uint64_t count) {
  stream_.skip(count);
  position_ += count;
}

}  // namespace tactus::io::dicom
