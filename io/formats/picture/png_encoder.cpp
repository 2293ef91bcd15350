#include "io/formats/picture/png_encoder.hpp"

#include <png.h>
#include <zlib.h>

#include <csetjmp>

#include "io/fail.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus::io {
namespace {

/// libpng's errors jump back to the start of this function, so it must own nothing. libpng's simpler
/// interface would label 16 bits as linear light, which viewers then brighten.
bool write_picture(png_structp png, png_infop info, Extent size, int channels,
                   std::span<const std::byte> samples, const Marks& marks) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;
  const std::size_t row_bytes = samples.size() / size.height;
  png_set_IHDR(png, info, size.width, size.height, 8 * row_bytes / size.width / channels,
               channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  // In noisy images, a search for longer repeats than runs finds nothing and takes most of the time.
  png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
  png_set_compression_strategy(png, Z_RLE);
  for (const auto& [key, value] : marks) {
    png_text text{};
    text.compression = PNG_TEXT_COMPRESSION_NONE;
    text.key = const_cast<char*>(key.c_str());
    text.text = const_cast<char*>(value.c_str());
    png_set_text(png, info, &text, 1);
  }
  png_write_info(png, info);
  png_set_swap(png);
  for (int y = 0; y < size.height; ++y)
    png_write_row(png, reinterpret_cast<png_const_bytep>(&samples[y * row_bytes]));
  png_write_end(png, nullptr);
  return true;
}

std::string encode(const std::filesystem::path& path, Extent size, int channels,
                   std::span<const std::byte> samples, const Marks& marks) {
  const auto give_up = [](png_structp failed, const char* /*message*/) { png_longjmp(failed, 1); };
  png_structp png =
      png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, give_up, [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
  const ScopeExit destroy([&] { png_destroy_write_struct(&png, &info); });
  std::string encoded;
  const auto collect = [](png_structp writing, png_bytep bytes, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writing))->append(bytes, bytes + count);
  };
  png_set_write_fn(png, &encoded, collect, [](png_structp) {});
  if (info == nullptr || !write_picture(png, info, size, channels, samples, marks)) {
    fail_in(path, "is too large for a PNG; write an .h5 file");
  }
  return encoded;
}

}  // namespace

std::string encode_png(const std::filesystem::path& path, Extent size, std::span<const std::byte> greys,
                       const Marks& marks) {
  return encode(path, size, 1, greys, marks);
}

std::string encode_rgb_png(const std::filesystem::path& path, Extent size,
                           std::span<const std::uint8_t> rgb) {
  return encode(path, size, 3, std::as_bytes(rgb), {});
}

}  // namespace tactus::io
