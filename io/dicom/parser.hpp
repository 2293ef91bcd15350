// The structure of a DICOM file, as PS3.5 and PS3.10 define it.
//
// GDCM's own reader is not used: it aborts on files that are cut short, and holds all frames in memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "io/byte_stream.hpp"
#include "io/dicom/data_set.hpp"
#include "io/dicom/signature.hpp"

namespace tactus::io::dicom {

/// Reads the attributes at once, and then the pixel data piece by piece.
class Parser {
 public:
  /// Which items of a long sequence are kept.
  enum class Items { kFirst, kAll };

  explicit Parser(const std::filesystem::path& path, Items items = Items::kFirst);

  /// The public ones before the pixel data.
  const DataSet& attributes() const { return attributes_; }
  /// Of a DICOMDIR, only the meta information is read.
  bool is_directory() const { return attributes_.text(kMediaStorageClassUid) == "1.2.840.10008.1.3.10"; }
  bool has_pixels() const { return pixel_data_.id == kPixelData.id; }
  bool is_encapsulated() const { return pixel_data_.length == kUndefinedLength; }

  /// Of pixel data that is not encapsulated.
  std::uint32_t unread_pixel_bytes() const { return pixel_data_.length; }
  /// The next stretch of those, in this machine's byte order.
  void read_pixels(std::span<std::byte> bytes, std::size_t sample_bytes);
  /// The first bytes of the next fragment; empty after the last.
  std::string_view peek_fragment();
  /// Appends the next fragment, unless `bytes` would grow beyond `most_bytes`.
  void read_fragment(std::vector<std::byte>& bytes, std::size_t most_bytes);

 private:
  struct Syntax {
    bool explicit_vr = true;
    bool big_endian = false;
  };
  struct Header {
    std::uint32_t id = 0;
    std::string vr;  // empty if implicit
    std::uint32_t length = 0;
  };

  void read_meta_information();
  Header read_header(Syntax syntax);
  /// Keeps it in `parent`, unless that is null.
  void read_value(const Header& header, Syntax syntax, DataSet* parent, int depth);
  void read_items(std::uint32_t length, Syntax syntax, std::vector<DataSet>* items, int depth);
  void count_as_kept(std::size_t bytes);
  void advance(std::uint64_t count);

  ByteStream stream_;
  std::size_t most_kept_items_;
  std::uint64_t position_ = 0;  // counts the bytes of attributes
  std::size_t kept_bytes_ = 0;
  Syntax syntax_;
  DataSet attributes_;
  Header pixel_data_;  // if it has a length, what is left of it
};

}  // namespace tactus::io::dicom
