#include "io/formats/npy/npy_array.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "io/fail.hpp"
#include "io/system/input_file.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

/// Returns what follows a key of the header's Python dictionary, between the brackets or quotes.
std::string_view npy_field(std::string_view header, std::string_view key, std::string_view openers,
                           std::string_view closers) {
  const std::size_t opener = header.find_first_of(openers, header.find(':', header.find(key)));
  if (opener == std::string_view::npos) return {};
  header.remove_prefix(opener + 1);
  return trimmed(header.substr(0, header.find_first_of(closers)));
}

std::uint64_t npy_bits(std::string_view bytes, bool is_big_endian) {
  std::uint64_t bits = 0;
  for (std::size_t index = 0; index < bytes.size(); ++index)
    bits = bits << 8U | static_cast<std::uint8_t>(bytes[is_big_endian ? index : bytes.size() - 1 - index]);
  return bits;
}

double half_float(std::uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  if (exponent == 31) return NAN;
  const double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15U == 0 ? size : -size;
}

double npy_number(char kind, std::string_view bytes, bool is_big_endian) {
  const std::uint64_t bits = npy_bits(bytes, is_big_endian);
  if (kind == 'u') return static_cast<double>(bits);
  const std::size_t unused_bits = 64 - 8 * bytes.size();
  if (kind == 'i') return static_cast<double>(static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
  if (bytes.size() == 2) return half_float(bits);
  if (bytes.size() == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

/// Returns where an element lies if the first axis is the contiguous one.
std::size_t fortran_index(std::size_t index, const std::vector<std::size_t>& shape) {
  std::size_t place = 0;
  for (auto length = shape.rbegin(); length != shape.rend(); index /= *length++)
    place = place * *length + index % *length;
  return place;
}

}  // namespace

std::string NpyArray::shape_text() const {
  return shape.empty() ? "a single number" : fmt::to_string(fmt::join(shape, " x "));
}

NpyArray read_npy(const std::filesystem::path& path) {
  constexpr std::size_t kMostHeaderBytes = 1 << 16;
  constexpr std::size_t kMostAxes = 8;
  const InputFile file(path);
  const std::string start = file.read_text(0, 12);
  if (!start.starts_with("\x93NUMPY") || start.size() < 12)
    fail_in(path, "is no .npy file; write the array with numpy.save");
  const std::size_t length_bytes = start[6] == 1 ? 2 : 4;
  const std::size_t header_bytes = npy_bits(std::string_view(start).substr(8, length_bytes), false);
  if (header_bytes > kMostHeaderBytes) fail_as_damaged(path, "its header is too long");
  const std::string header = file.read_text(8 + length_bytes, header_bytes);
  if (header.size() < header_bytes) fail_as_damaged(path, "its header breaks off");

  const std::string_view type = npy_field(header, "descr", "'\"", "'\"");
  if (type.size() < 3 || !is_among(type.substr(1), "f2 f4 f8 c8 c16 i1 i2 i4 i8 u1 u2 u4 u8"))
    fail_in(path, "holds no plain numbers; convert the array with astype('float32')");
  const bool is_complex = type[1] == 'c';
  const auto value_bytes = static_cast<std::size_t>(*parse_number(type.substr(2)));

  NpyArray array;
  double count = 1;
  // Python 2 has put an L after long integers.
  for (const std::string_view text : split(npy_field(header, "shape", "(", ")"), ",L")) {
    const double length = parse_number(text).value_or(-1);
    if (length < 0 || array.shape.size() == kMostAxes) fail_as_damaged(path, "its shape is not valid");
    if (length < 1) fail_in(path, "is an empty array; save it again");
    count *= std::floor(length);
    if (count > NpyArray::kMostValues)
      fail_in(path, "has more than the {} values that can be read; reduce it", NpyArray::kMostValues);
    array.shape.push_back(static_cast<std::size_t>(length));
  }
  const auto values = static_cast<std::size_t>(count);
  const std::string data = file.read_text(8 + length_bytes + header_bytes, values * value_bytes);
  if (data.size() < values * value_bytes) fail_as_damaged(path, "it has fewer values than its shape");

  const bool is_fortran = npy_field(header, "fortran_order", ":", ",}") == "True";
  const std::size_t part_bytes = is_complex ? value_bytes / 2 : value_bytes;
  const auto number_at = [&](std::size_t offset) {
    const double number =
        npy_number(type[1], std::string_view(data).substr(offset, part_bytes), type[0] == '>');
    return std::abs(number) <= std::numeric_limits<float>::max() ? static_cast<float>(number) : NAN;
  };
  for (std::size_t index = 0; index < values; ++index) {
    const std::size_t offset = value_bytes * (is_fortran ? fortran_index(index, array.shape) : index);
    array.real.push_back(number_at(offset));
    if (is_complex) array.imaginary.push_back(number_at(offset + part_bytes));
  }
  return array;
}

}  // namespace tactus::io
