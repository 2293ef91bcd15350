#include "io/net/igtl_image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/crc.hpp>

#include "io/system/little_endian.hpp"

namespace tactus::io {
namespace {

using Vector = std::array<float, 3>;
using Crc64 = boost::crc_optimal<64, 0x42F0E1EBA9EA3693>;  // ECMA-182

void append_big_endian(std::string& out, std::uint64_t value, std::size_t bytes) {
  const std::string reversed = little_endian(value, bytes);
  out.append(reversed.rbegin(), reversed.rend());
}

void append_as_ras(std::string& out, const Vector& lps, float scale) {
  for (const float value : {-lps[0], -lps[1], lps[2]})
    append_big_endian(out, std::bit_cast<std::uint32_t>(scale * value), sizeof(float));
}

void append_padded(std::string& out, std::string_view text, std::size_t bytes) {
  out.append(text).append(bytes - text.size(), '\0');
}

/// Appends the steps along the three axes, and the middle of the image.
void append_placement(std::string& out, const mrd::ImageHeader& header) {
  const std::array<Vector, 3> directions{header.read_dir, header.phase_dir, header.slice_dir};
  const Vector field_of_view_mm = header.field_of_view;
  Vector middle_mm = header.position;
  for (int axis = 0; axis < 3; ++axis) {
    const int pixels = header.matrix_size[axis];
    const float step_mm = field_of_view_mm[axis] > 0 ? field_of_view_mm[axis] / pixels : 1;
    append_as_ras(out, directions[axis], step_mm);
    // The position is that of pixel N/2, which for an even N is half a pixel past the middle.
    for (int i = 0; i < 3 && pixels % 2 == 0; ++i) middle_mm[i] -= 0.5F * step_mm * directions[axis][i];
  }
  append_as_ras(out, middle_mm, 1);
}

std::string image_header(const mrd::ImageHeader& header) {
  constexpr char kUnsignedShort = 5;
  constexpr char kFloat = 10;
  constexpr char kLittleEndian = 2;
  constexpr char kRas = 1;
  const auto components =
      static_cast<char>(header.data_type == mrd::PixelType::kComplexFloat ? 2 * header.channels : 1);
  const char type = header.data_type == mrd::PixelType::kUnsignedShort ? kUnsignedShort : kFloat;
  std::string size;
  for (const std::uint16_t pixels : header.matrix_size) append_big_endian(size, pixels, sizeof(pixels));

  std::string out{0, 1, components, type, kLittleEndian, kRas};
  out += size;
  append_placement(out, header);
  return out.append(size.size(), '\0').append(size);  // the part that is sent is the whole
}

/// OpenIGTLink has a pixel's components side by side.
std::string interleaved(std::string_view planes, std::size_t channels) {
  constexpr std::size_t kValueBytes = 2 * sizeof(float);
  const std::size_t plane_bytes = planes.size() / channels;
  std::string out;
  out.reserve(planes.size());
  for (std::size_t first = 0; first < plane_bytes; first += kValueBytes) {
    for (std::size_t channel = 0; channel < channels; ++channel)
      out += planes.substr(channel * plane_bytes + first, kValueBytes);
  }
  return out;
}

}  // namespace

std::string to_igtl_image(const mrd::Message& image, std::string_view name,
                          std::chrono::system_clock::time_point time) {
  constexpr std::size_t kTypeBytes = 12;
  constexpr std::size_t kNameBytes = 20;
  const auto header = image.header<mrd::ImageHeader>();
  const std::string description = image_header(header);
  const std::string reordered = header.channels > 1 ? interleaved(image.values(), header.channels) : "";
  const std::string_view pixels = header.channels > 1 ? reordered : image.values();
  Crc64 crc;
  for (const std::string_view part : {std::string_view(description), pixels})
    crc.process_bytes(part.data(), part.size());

  const bool is_first_series = header.slice == 0 && header.contrast == 0 && header.set == 0;
  const std::string series =
      is_first_series ? "" : fmt::format(" {}.{}.{}", header.slice, header.contrast, header.set);
  const std::uint64_t time_ns = std::chrono::nanoseconds(time.time_since_epoch()).count();

  std::string out{0, 1};
  append_padded(out, "IMAGE", kTypeBytes);
  append_padded(out, std::string(name.substr(0, kNameBytes - series.size())) + series, kNameBytes);
  append_big_endian(out, time_ns / std::nano::den, 4);
  append_big_endian(out, (time_ns % std::nano::den << 32) / std::nano::den, 4);
  append_big_endian(out, description.size() + pixels.size(), 8);
  append_big_endian(out, crc.checksum(), 8);
  return out.append(description).append(pixels);
}

}  // namespace tactus::io
