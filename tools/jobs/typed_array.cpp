#include "tools/jobs/typed_array.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "io/fail.hpp"
#include "io/system/input_file.hpp"

namespace tactus::tools {
namespace {

template <class Element>
void read_as_floats(const TypedArray& array, std::uint64_t first, std::span<float> values) {
  std::vector<Element> elements(values.size());
  array.read_bytes(first * sizeof(Element), std::as_writable_bytes(std::span(elements)));
  std::copy(elements.begin(), elements.end(), values.begin());
}

}  // namespace

const char* type_of(const ArrayPiece& piece) {
  constexpr std::array kNames{"uint8", "uint16", "float32"};
  return kNames[piece.index()];
}

struct TypedArray::Type {
  const char* name;
  std::size_t size_bytes;
  void (*read)(const TypedArray& array, std::uint64_t first, std::span<float> values);
};

TypedArray::TypedArray(std::string what, Fields fields, const JobSources& sources) : what_(std::move(what)) {
  static constexpr std::array<Type, 4> kTypes{{{"float32", 4, read_as_floats<float>},
                                               {"int16", 2, read_as_floats<std::int16_t>},
                                               {"uint16", 2, read_as_floats<std::uint16_t>},
                                               {"uint8", 1, read_as_floats<std::uint8_t>}}};
  for (const std::string& id : fields.texts("array")) {
    if (sources.uploads == nullptr) {
      size_bytes_ += bytes_of(*pieces_.emplace_back(&sources.pieces[std::stoul(id)])).size();
    } else if (uploads_.emplace_back(sources.uploads->find(id))) {
      size_bytes_ += uploads_.back()->size_bytes;
    } else {
      io::fail<UsageError>("the array of \"{}\" is unknown, or has expired; upload it again", what_);
    }
  }
  std::vector<std::string> names(kTypes.size());
  std::transform(kTypes.begin(), kTypes.end(), names.begin(), [](const Type& type) { return type.name; });
  type_ = &kTypes[std::find(names.begin(), names.end(), fields.choice("type", names)) - names.begin()];
  fields.refuse_others();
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

std::vector<float> TypedArray::take(std::size_t index, std::size_t count, JobContext& context) const {
  if (!pieces_.empty()) {
    ArrayPiece piece = std::move(*pieces_.at(index));
    if (auto* floats = std::get_if<std::vector<float>>(&piece)) return std::move(*floats);
    return std::visit([](const auto& whole) { return std::vector<float>(whole.begin(), whole.end()); },
                      piece);
  }
  constexpr std::size_t kPieceElements = 1 << 18;
  constexpr float kLargest = 1e12F;  // its square is finite
  std::vector<float> values(count);
  for (std::size_t done = 0; done < count; done += kPieceElements) {
    context.check_stop();
    const std::span<float> piece = std::span(values).subspan(done, std::min(kPieceElements, count - done));
    type_->read(*this, index * count + done, piece);
    if (!std::all_of(piece.begin(), piece.end(), [](float value) { return std::abs(value) <= kLargest; }))
      io::fail("the array of \"{}\" holds a value that is no number, or beyond {:g}", what_, kLargest);
  }
  return values;
}

std::vector<std::uint16_t> TypedArray::take_counts(std::size_t index, std::size_t count,
                                                   JobContext& context) const {
  if (!pieces_.empty()) return std::get<std::vector<std::uint16_t>>(std::move(*pieces_.at(index)));
  context.check_stop();
  std::vector<std::uint16_t> counts(count);
  read_bytes(index * count * sizeof(std::uint16_t), std::as_writable_bytes(std::span(counts)));
  return counts;
}

void TypedArray::read_bytes(std::uint64_t offset_bytes, std::span<std::byte> bytes) const {
  for (auto upload = uploads_.begin(); upload != uploads_.end() && !bytes.empty(); ++upload) {
    const std::uint64_t skipped = std::min(offset_bytes, (*upload)->size_bytes);
    const std::size_t count = std::min<std::uint64_t>(bytes.size(), (*upload)->size_bytes - skipped);
    if (count > 0) io::InputFile((*upload)->path).read(skipped, bytes.first(count));
    offset_bytes -= skipped;
    bytes = bytes.subspan(count);
  }
}

}  // namespace tactus::tools
