#include "tools/service/http/scan_picture.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

#include "io/fail.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "io/mrd/console_pixels.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/message.hpp"

namespace tactus::service {
namespace {

template <class Pixel>
float value_at(const char* row, int x) {
  Pixel pixel{};
  std::memcpy(&pixel, row + x * sizeof(Pixel), sizeof(Pixel));
  if constexpr (std::is_arithmetic_v<Pixel>) {
    return pixel;
  } else {
    return std::abs(pixel);
  }
}

template <class Pixel>
ScanImage binned(std::string_view bytes, const io::mrd::ImageHeader& header, io::ImageKind kind,
                 int longest_side) {
  const Extent full{header.matrix_size[0], header.matrix_size[1]};
  if (full.area() == 0 || bytes.size() != full.area() * sizeof(Pixel)) io::fail("the image is not one plane");
  const Extent cell{1 + (full.width - 1) / longest_side, 1 + (full.height - 1) / longest_side};
  ScanImage image{{full.width / cell.width, full.height / cell.height}, kind, {}};
  image.full_matrix = full;
  image.values.resize(image.matrix.area());
  std::vector<float> column_sums(full.width);
  for (int y = 0; y < image.matrix.height; ++y) {
    std::fill(column_sums.begin(), column_sums.end(), 0.0F);
    for (int line = y * cell.height; line < (y + 1) * cell.height; ++line) {
      const char* row = bytes.data() + sizeof(Pixel) * line * full.width;
      for (int x = 0; x < full.width; ++x) column_sums[x] += value_at<Pixel>(row, x);
    }
    float* means = &image.values[std::size_t{1} * y * image.matrix.width];
    for (int column = 0; column < cell.width; ++column) {
      for (int x = 0; x < image.matrix.width; ++x)
        means[x] += column_sums[x * cell.width + column] / cell.area();
    }
  }
  const std::array<float, 3> field_of_view_mm = header.field_of_view;
  const float aspect = field_of_view_mm[0] / field_of_view_mm[1];
  image.aspect = aspect > 0 && std::isfinite(aspect) ? aspect : 1.0F * full.width / full.height;
  return image;
}

/// Lays the magnitudes of the channels side by side, in rows that make the whole about square.
ScanImage tiled(std::string_view bytes, const io::mrd::ImageHeader& header, int longest_side) {
  const int channels = header.channels;
  const int columns = static_cast<int>(std::ceil(std::sqrt(channels)));
  const int rows = divide_up(channels, columns);
  const std::size_t channel_bytes = bytes.size() / channels;
  ScanImage whole;
  for (int channel = 0; channel < channels; ++channel) {
    const ScanImage tile =
        binned<std::complex<float>>(bytes.substr(channel * channel_bytes, channel_bytes), header,
                                    io::ImageKind::kMagnitude, longest_side / columns);
    const auto [width, height] = tile.matrix;
    if (channel == 0) {
      whole.matrix = {columns * width, rows * height};
      whole.values.resize(whole.matrix.area());
      whole.aspect = tile.aspect * columns / rows;
      whole.full_matrix = tile.full_matrix;
      whole.is_tiled = true;
    }
    for (int y = 0; y < height; ++y) {
      const int first = (channel / columns * height + y) * whole.matrix.width + channel % columns * width;
      std::copy_n(tile.values.begin() + y * width, width, whole.values.begin() + first);
    }
  }
  return whole;
}

/// Gives a quantity in its units, also from a console's whole numbers.
ScanImage binned_quantity(const io::mrd::Message& message, const io::mrd::QuantityAttributes& stated,
                          int longest_side) {
  const auto header = message.header<io::mrd::ImageHeader>();
  std::string_view bytes = message.values();
  std::vector<float> restored;
  if (header.data_type == io::mrd::PixelType::kShort) {
    io::mrd::ConsolePixels console;
    io::mrd::read_console_attributes(message.image_attributes(), console);
    console.stored.resize(bytes.size() / sizeof(console.stored.front()));
    std::memcpy(console.stored.data(), bytes.data(), std::span(console.stored).size_bytes());
    io::ImageView view{.label = {}, .kind = stated.quantity->kind, .pixels = {}, .console = &console};
    std::vector<std::uint16_t> no_greys;
    io::mrd::restore_values(view, restored, no_greys);
    bytes = {reinterpret_cast<const char*>(restored.data()), std::span(restored).size_bytes()};
  }
  ScanImage image = binned<float>(bytes, header, stated.quantity->kind, longest_side);
  image.full_scale = stated.full_scale;
  return image;
}

}  // namespace

ScanImage decode_image(std::string_view message, int longest_side) {
  using io::ImageKind;
  using io::mrd::PixelType;
  constexpr std::uint16_t kPhaseType = 2;
  const auto image = io::mrd::Message::take_first(message);
  if (image.id() != io::mrd::MessageId::kImage) io::fail("the message is no image");
  const auto header = image.header<io::mrd::ImageHeader>();
  if (const auto stated = io::mrd::parse_quantity_attributes(image.image_attributes());
      stated.quantity != nullptr)
    return binned_quantity(image, stated, longest_side);
  switch (header.data_type) {
    case PixelType::kUnsignedShort:
      return binned<std::uint16_t>(image.values(), header, ImageKind::kDisplay, longest_side);
    case PixelType::kShort:  // A console's pixels are never negative, whatever they stand for.
      return binned<std::int16_t>(image.values(), header, ImageKind::kMagnitude, longest_side);
    case PixelType::kFloat:
      return binned<float>(image.values(), header,
                           header.image_type == kPhaseType ? ImageKind::kPhase : ImageKind::kMagnitude,
                           longest_side);
    case PixelType::kComplexFloat:
      if (header.channels > 1) return tiled(image.values(), header, longest_side);
      return binned<std::complex<float>>(image.values(), header, ImageKind::kMagnitude, longest_side);
    default:
      io::fail("the image has pixels of type {}, which no scan makes", header.data_type);
  }
}

std::string scan_picture(std::string_view message) {
  const ScanImage image = decode_image(message);
  const auto greys = image.greys<std::uint8_t>(image.window());
  return io::encode_png("the scan's image", image.matrix, std::as_bytes(std::span(greys)));
}

}  // namespace tactus::service
