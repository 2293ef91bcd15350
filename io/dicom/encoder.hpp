// Attributes as bytes, in explicit VR little endian.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "io/dicom/tags.hpp"

namespace tactus::io::dicom {

struct Attribute;
using Attributes = std::vector<Attribute>;

struct Attribute {
  /// With no value, as DICOM wants it for what is required but unknown.
  Attribute(Tag tag);
  /// Several values are separated by backslashes.
  Attribute(Tag tag, std::string_view text);
  /// Of a tag whose VR is DS, IS, US, SS, UL or FD.
  Attribute(Tag tag, std::initializer_list<double> numbers);
  Attribute(Tag tag, Tag pointed_at);

  std::uint32_t id;
  std::string bytes;
};

Attribute sequence(Tag tag, const std::vector<Attributes>& items);
/// A sequence of one item, as most are.
Attribute nested(Tag tag, const Attributes& item);

/// In the order of their tags.
std::string encode(Attributes attributes);
std::string encode_item(const Attributes& item);
/// For values that are written piece by piece. Items and delimiters have no VR.
std::string encode_header(Tag tag, std::uint32_t length);

/// Unique in the world.
std::string new_uid();

}  // namespace tactus::io::dicom
