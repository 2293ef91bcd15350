// Version 1.0 of the format: a signature, the length of a Python dictionary, that dictionary, and the values.
#include <fmt/format.h>

#include "io/formats/npy/format.hpp"
#include "io/image_kinds.hpp"
#include "io/system/series_table.hpp"
#include "io/volume/slabs.hpp"

namespace tactus::io {
namespace {

std::string npy_start(ImageKind kind, const std::vector<std::size_t>& shape) {
  using namespace std::string_literals;
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kPrefixBytes = 10;
  const char* type = kind == ImageKind::kComplex ? "<c8" : kind == ImageKind::kDisplay ? "<u2" : "<f4";
  std::string fields =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", type, fmt::join(shape, ", "));
  fields.append(kAlignment - 1 - (kPrefixBytes + fields.size()) % kAlignment, ' ');
  fields += '\n';
  return "\x93NUMPY\1\0"s + static_cast<char>(fields.size() % 256) + static_cast<char>(fields.size() / 256) +
         fields;
}

class NpySink : public ImageSink {
 public:
  NpySink(const std::filesystem::path& path, const ImageShape& shape)
      : file_(path), spool_(path), shape_(shape) {}

  void write(const ImageView& image) override {
    image_bytes_ = bytes_of(image).size();
    spool_.append(image.label, bytes_of(image));
  }

  void finish() override {
    SeriesTable table(spool_, image_bytes_, missing_value(shape_.kind));
    file_.append(npy_start(shape_.kind, axes(table)));
    for (std::size_t frame = 0; frame < table.frames(); ++frame) {
      for (const std::uint16_t slice : table.slices) {
        for (const std::uint16_t contrast : table.contrasts) {
          for (const std::uint16_t set : table.sets) file_.append(table.frame({slice, contrast, set}, frame));
        }
      }
    }
    file_.commit();
  }

 private:
  std::vector<std::size_t> axes(const SeriesTable& table) const {
    std::vector<std::size_t> lengths{table.frames()};
    for (const std::size_t length : {table.slices.size(), table.contrasts.size(), table.sets.size(),
                                     static_cast<std::size_t>(shape_.channels)}) {
      if (length > 1) lengths.push_back(length);
    }
    lengths.push_back(shape_.height);
    lengths.push_back(shape_.width);
    return lengths;
  }

  PendingFile file_;
  SeriesSpool spool_;
  ImageShape shape_;
  std::size_t image_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ImageSink> create_npy_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                           const ImageShape& shape) {
  return with_whole_volumes(std::make_unique<NpySink>(path, shape), scan);
}

std::string format_npy(std::span<const float> values, const std::vector<std::size_t>& shape) {
  return npy_start(ImageKind::kMagnitude, shape)
      .append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace tactus::io
