#pragma once

#include <dcmtk/dcmdata/dcistrmf.h>

#include <filesystem>
#include <memory>
#include <span>

#include "io/formats/dicom/data_set.hpp"

namespace tactus::io::dicom {

/// The group of the tags that hold an enhanced image's functional groups.
inline constexpr int kFunctionalGroups = 0x5200;

/// Reads the attributes at once, and then the pixel data piece by piece. DcmFileFormat would hold all
/// fragments or inflated frames in memory.
class File {
 public:
  explicit File(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  /// Returns the attributes before the pixel data. In an enhanced image, the frame's functional groups come
  /// first.
  DataSet attributes(std::size_t frame = 0) const;
  /// Returns the functional groups that are the frame's alone.
  DataSet own_attributes(std::size_t frame) const;
  int frames_with_groups() const { return static_cast<int>(groups_.size()); }
  /// Only the meta information of a DICOMDIR is read.
  bool is_directory() const { return common_.text(DCM_MediaStorageSOPClassUID) == "1.2.840.10008.1.3.10"; }
  bool has_pixels() const { return tag_ == DCM_PixelData; }
  bool is_encapsulated() const { return length_ == DCM_UndefinedLength; }

  /// This applies to pixel data that is not encapsulated.
  std::uint32_t unread_pixel_bytes() const { return length_; }
  /// Reads the next stretch of such pixel data, in this machine's byte order.
  void read_pixels(std::span<std::byte> bytes, std::size_t sample_bytes);
  /// Returns the first bytes of the next fragment, or nothing after the last.
  std::string peek_fragment();
  /// Appends the next fragment, unless `bytes` would grow beyond `most_bytes`.
  void read_fragment(std::string& bytes, std::size_t most_bytes);

 private:
  struct Elements : DcmDataset {
    using DcmItem::checkTransferSyntax, DcmItem::readSubElement, DcmItem::readTagAndLength;
  };

  void read_attributes();
  void read(std::span<std::byte> bytes);
  void check(const OFCondition& result) const;

  std::filesystem::path path_;
  std::unique_ptr<DcmInputStream> stream_;
  E_TransferSyntax syntax_ = EXS_Unknown;
  DcmMetaInfo meta_;
  Elements elements_;
  DataSet common_{{&elements_, &meta_}};
  std::vector<DataSet> groups_;
  DcmTag tag_;                // the tag of the last element
  std::uint32_t length_ = 0;  // the bytes that are left of the current element
};

/// Reads what `encode` gave. It may have come from a client.
void decode(std::string_view bytes, DcmDataset& target);

}  // namespace tactus::io::dicom
