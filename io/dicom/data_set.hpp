#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/dicom/tags.hpp"

namespace tactus::io::dicom {

/// Attributes as they were read. One that is missing counts as empty.
struct DataSet {
  struct Element {
    std::string value;  ///< little endian
    std::vector<DataSet> items;
  };

  /// Without its padding.
  std::string_view text(Tag tag) const;
  /// Of a tag whose VR is DS, IS, US, SS, FL or FD. None if one is unreadable.
  std::vector<double> numbers(Tag tag) const;
  std::optional<double> number(Tag tag) const;
  std::vector<std::uint16_t> words(Tag tag) const;
  std::span<const DataSet> items(Tag tag) const;

  std::map<std::uint32_t, Element> elements;
};

/// The data set that has `tag` for one frame: a functional group of an enhanced image, else `attributes`.
const DataSet& holder_of(const DataSet& attributes, Tag tag, std::size_t frame = 0);

}  // namespace tactus::io::dicom
