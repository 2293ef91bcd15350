#include "tools/jobs/typed_array.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/fail.hpp"
#include "io/system/input_file.hpp"

namespace tactus::service {
namespace {

template <class Element>
void read_as_floats(const TypedArray& array, std::uint64_t first, std::span<float> values) {
  std::vector<Element> elements(values.size());
  array.read_bytes(first * sizeof(Element), std::as_writable_bytes(std::span(elements)));
  std::copy(elements.begin(), elements.end(), values.begin());
}

}  // namespace

struct TypedArray::Type {
  const char* name;
  std::size_t size_bytes;
  void (*read)(const TypedArray& array, std::uint64_t first, std::span<float> values);
};

TypedArray::TypedArray(std::string what, Fields& fields, ArrayStore& store) : what_(std::move(what)) {
  static constexpr std::array<Type, 4> kTypes{{{"float32", 4, read_as_floats<float>},
                                               {"int16", 2, read_as_floats<std::int16_t>},
                                               {"uint16", 2, read_as_floats<std::uint16_t>},
                                               {"uint8", 1, read_as_floats<std::uint8_t>}}};
  for (const std::string& id : fields.texts("array")) {
    if (!pieces_.emplace_back(store.find(id)))
      io::fail<UsageError>("the array of \"{}\" is unknown, or has expired; upload it again", what_);
    size_bytes_ += pieces_.back()->size_bytes;
  }
  std::vector<std::string> names(kTypes.size());
  std::transform(kTypes.begin(), kTypes.end(), names.begin(), [](const Type& type) { return type.name; });
  type_ = &kTypes[std::find(names.begin(), names.end(), fields.choice("type", names)) - names.begin()];
}

bool TypedArray::has_type(std::string_view name) const { return name == type_->name; }

std::uint64_t TypedArray::size() const { return size_bytes_ / type_->size_bytes; }

bool TypedArray::has_size(std::uint64_t elements) const {
  return size_bytes_ == elements * type_->size_bytes;
}

void TypedArray::require_shape(const std::vector<int>& shape) const {
  std::uint64_t elements = 1;
  for (const int side : shape) elements *= side;
  if (has_size(elements)) return;
  io::fail<UsageError>("the array of \"{}\" has {} bytes, but {} of {} take {}", what_, size_bytes_,
                       fmt::join(shape, " x "), type_->name, elements * type_->size_bytes);
}

std::vector<float> TypedArray::read(std::uint64_t first, std::size_t count, JobContext& context) const {
  constexpr std::size_t kPieceElements = 1 << 18;
  constexpr float kLargest = 1e12F;  // its square is finite
  std::vector<float> values(count);
  for (std::size_t done = 0; done < count; done += kPieceElements) {
    context.rest({});
    const std::span<float> piece = std::span(values).subspan(done, std::min(kPieceElements, count - done));
    type_->read(*this, first + done, piece);
    if (!std::all_of(piece.begin(), piece.end(), [](float value) { return std::abs(value) <= kLargest; }))
      io::fail("the array of \"{}\" holds a value that is no number, or beyond {:g}", what_, kLargest);
  }
  return values;
}

void TypedArray::read_bytes(std::uint64_t offset_bytes, std::span<std::byte> bytes) const {
  for (auto piece = pieces_.begin(); piece != pieces_.end() && !bytes.empty(); ++piece) {
    const std::uint64_t skipped = std::min(offset_bytes, (*piece)->size_bytes);
    const std::size_t count = std::min<std::uint64_t>(bytes.size(), (*piece)->size_bytes - skipped);
    if (count > 0) io::InputFile((*piece)->path).read(skipped, bytes.first(count));
    offset_bytes -= skipped;
    bytes = bytes.subspan(count);
  }
}

}  // namespace tactus::service
