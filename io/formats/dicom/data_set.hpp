// Reading and writing the attributes that DCMTK holds.
#pragma once

#include <dcmtk/dcmdata/dctk.h>
#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tactus::io::dicom {

using Tag = const DcmTagKey&;

/// Longer values are left in their file, and count as missing.
inline constexpr std::uint32_t kLongestValueBytes = 1 << 20;

/// Returns the elements of an item, or the items of a sequence. DCMTK's own access by index takes linear
/// time.
template <class Child = DcmElement>
std::vector<Child*> children_of(DcmObject& parent) {
  std::vector<Child*> children;
  for (DcmObject* child = nullptr; (child = parent.nextInContainer(child)) != nullptr;)
    children.push_back(static_cast<Child*>(child));
  return children;
}

/// A view of attributes. One that is missing counts as empty.
struct DataSet {
  DcmElement* find(Tag tag) const;
  /// The text has no padding. Several values are separated by backslashes.
  std::string text(Tag tag) const;
  /// Returns no numbers if one of them is unreadable.
  std::vector<double> numbers(Tag tag) const;
  std::optional<double> number(Tag tag) const;
  std::vector<std::uint16_t> words(Tag tag) const;
  std::vector<DataSet> items(Tag tag) const;

  std::vector<DcmItem*> layers;  ///< the first one that has an attribute gives it
};

struct Attribute;
using Attributes = std::vector<Attribute>;

struct Attribute {
  /// DICOM wants an empty value for what is required but unknown.
  Attribute(Tag key, std::string_view value = "") : tag(key), text(value) {}
  /// Nine digits hold any float, within the 16 characters allowed.
  Attribute(Tag key, const std::vector<double>& numbers)
      : tag(key), text(fmt::format("{:.9g}", fmt::join(numbers, "\\"))) {}
  Attribute(Tag key, std::initializer_list<double> numbers) : Attribute(key, std::vector(numbers)) {}

  DcmTagKey tag;
  std::string text;
  Attributes item = {};
};

/// Makes an item that is appended to the sequence `tag`.
Attribute nested(Tag tag, Attributes item);
Attribute coded(Tag tag, std::string_view value, std::string_view scheme, std::string_view meaning);

void put(DcmItem& target, const Attributes& attributes);
/// Leaves the attributes that have a value as they are.
void put_missing(DcmItem& target, const Attributes& attributes);

/// The encoding is explicit VR little endian.
std::string encode(DcmItem& item);

}  // namespace tactus::io::dicom
