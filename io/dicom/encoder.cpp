#include "io/dicom/encoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "io/little_endian.hpp"

namespace tactus::io::dicom {
namespace {

std::string encode_id(std::uint32_t id) { return little_endian(id >> 16, 2) + little_endian(id, 2); }

std::string encode_numbers(std::string_view vr, std::initializer_list<double> numbers) {
  std::string value;
  for (const double number : numbers) {
    if (vr == "DS" || vr == "IS") {
      if (!value.empty()) value += '\\';
      // Nine digits hold any float, within the 16 characters allowed.
      value += vr == "DS" ? fmt::format("{:.9g}", number) : std::to_string(std::llround(number));
    } else if (vr == "FD") {
      value += little_endian(std::bit_cast<std::uint64_t>(number), 8);
    } else {
      value += little_endian(std::llround(number), vr == "UL" ? 4 : 2);
    }
  }
  return value;
}

}  // namespace

Attribute::Attribute(Tag tag) : Attribute(tag, "") {}

Attribute::Attribute(Tag tag, std::string_view text)
    : id(tag.id), bytes(encode_header(tag, text.size() + text.size() % 2).append(text)) {
  if (text.size() % 2 != 0) bytes += tag.vr == "UI" ? '\0' : ' ';
}

Attribute::Attribute(Tag tag, std::initializer_list<double> numbers)
    : Attribute(tag, encode_numbers(tag.vr, numbers)) {}

Attribute::Attribute(Tag tag, Tag pointed_at) : Attribute(tag, encode_id(pointed_at.id)) {}

Attribute sequence(Tag tag, const std::vector<Attributes>& items) {
  std::string value;
  for (const Attributes& item : items) value += encode_item(item);
  return {tag, value};
}

Attribute nested(Tag tag, const Attributes& item) { return {tag, encode_item(item)}; }

std::string encode(Attributes attributes) {
  std::sort(attributes.begin(), attributes.end(),
            [](const Attribute& a, const Attribute& b) { return a.id < b.id; });
  std::string bytes;
  for (const Attribute& attribute : attributes) bytes += attribute.bytes;
  return bytes;
}

std::string encode_item(const Attributes& item) {
  const std::string bytes = encode(item);
  return encode_header({kItem, ""}, bytes.size()) + bytes;
}

std::string encode_header(Tag tag, std::uint32_t length) {
  const std::string start = encode_id(tag.id).append(tag.vr);
  if (has_long_length(tag.vr)) return start + little_endian(0, 2) + little_endian(length, 4);
  return start + little_endian(length, tag.vr.empty() ? 4 : 2);
}

std::string new_uid() {
  // A random UUID as one number (PS3.5, B.2), with the bits of its version and variant.
  std::random_device random;
  __uint128_t uuid = random();
  uuid = uuid << 32 | (random() & 0xFFFF'0FFF) | 0x4000;
  uuid = uuid << 32 | (random() & 0x3FFF'FFFF) | 0x8000'0000;
  uuid = uuid << 32 | random();
  return fmt::format("2.25.{}", uuid);
}

}  // namespace tactus::io::dicom
