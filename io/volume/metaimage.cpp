// ITK's MetaImage: lines of "Key = value", of which the last says where the voxels are.
#include <algorithm>
#include <map>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/text.hpp"
#include "io/volume/readers.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

constexpr auto kElementTypes = std::to_array<std::pair<std::string_view, SampleType>>({
    {"MET_CHAR", {SampleKind::kSigned, 8}},
    {"MET_UCHAR", {SampleKind::kUnsigned, 8}},
    {"MET_SHORT", {SampleKind::kSigned, 16}},
    {"MET_USHORT", {SampleKind::kUnsigned, 16}},
    {"MET_INT", {SampleKind::kSigned, 32}},
    {"MET_UINT", {SampleKind::kUnsigned, 32}},
    {"MET_LONG", {SampleKind::kSigned, 32}},
    {"MET_ULONG", {SampleKind::kUnsigned, 32}},
    {"MET_LONG_LONG", {SampleKind::kSigned, 64}},
    {"MET_ULONG_LONG", {SampleKind::kUnsigned, 64}},
    {"MET_FLOAT", {SampleKind::kFloat, 32}},
    {"MET_DOUBLE", {SampleKind::kFloat, 64}},
});

class MetaHeader {
 public:
  explicit MetaHeader(const InputFile& file) : path_(file.path()) {
    const std::string start = file.read_text(0, kMebibyte);
    size_bytes_ = start.size() - without_byte_order_mark(start).size();
    while (!has("ElementDataFile")) {
      if (size_bytes_ == start.size()) fail_as_damaged(path_, "its header has no ElementDataFile");
      const std::size_t end = std::min(start.find('\n', size_bytes_), start.size() - 1) + 1;
      const std::string_view line = std::string_view(start).substr(size_bytes_, end - size_bytes_);
      if (const std::size_t equals = line.find('='); equals != std::string_view::npos) {
        values_[lower_case(trimmed(line.substr(0, equals)))] = trimmed(line.substr(equals + 1));
      }
      size_bytes_ = end;
    }
  }

  const std::filesystem::path& path() const { return path_; }
  std::size_t size_bytes() const { return size_bytes_; }
  bool has(std::string_view key) const { return values_.contains(lower_case(key)); }

  /// The first of these synonyms that is present, else the last.
  std::string_view any_of(std::initializer_list<std::string_view> keys) const {
    return *std::find_if(keys.begin(), keys.end() - 1, [&](std::string_view key) { return has(key); });
  }

  std::string_view text(std::string_view key) const {
    if (!has(key)) fail_as_damaged(path_, fmt::format("its header has no {}", key));
    return values_.at(lower_case(key));
  }

  bool is_set(std::string_view key) const { return has(key) && text(key).find_first_of("Tt1") == 0; }

  std::vector<double> numbers(std::string_view key, std::size_t count) const {
    const std::vector<std::string_view> words = split(text(key), " \t");
    std::vector<double> values;
    for (const std::string_view word : words) {
      if (const std::optional<double> value = parse_number(word)) values.push_back(*value);
    }
    if (words.size() != count || values.size() != count) {
      fail_in(path_, "{} is {:?}, but has to be {} finite number{}; correct the header", key,
              text(key).substr(0, 100), count, count == 1 ? "" : "s");
    }
    return values;
  }

  double number(std::string_view key, double otherwise) const {
    return has(key) ? numbers(key, 1)[0] : otherwise;
  }

 private:
  std::filesystem::path path_;
  std::map<std::string, std::string> values_;
  std::size_t size_bytes_ = 0;
};

void convert_to_mm(const MetaHeader& header, VoxelGrid& grid, Notes& notes) {
  const std::string_view unit = header.has("DistanceUnits") ? header.text("DistanceUnits") : "mm";
  if (unit == "mm" || unit == "?") return;
  if (unit != "cm" && unit != "um")
    fail_in(header.path(), "has the unknown DistanceUnits {:?}; give its lengths in mm", unit.substr(0, 16));
  const double unit_mm = unit == "cm" ? 10 : 1e-3;
  grid.origin = grid.origin * unit_mm;
  for (Millimetres& step : grid.steps) step = step * unit_mm;
  notes.say(
      fmt::format("by its DistanceUnits, the volume's lengths are in {}; they are converted to mm", unit));
}

/// From the first of `count` numbers; an image has two.
Millimetres vector_from(const double* numbers, std::size_t count) {
  return {numbers[0], count > 1 ? numbers[1] : 0, count > 2 ? numbers[2] : 0};
}

VoxelGrid read_grid(const MetaHeader& header, Notes& notes) {
  constexpr double kMostAxes = 10;
  const std::size_t axes = std::clamp(header.numbers("NDims", 1)[0], 1.0, kMostAxes);
  const std::size_t placed_axes = std::min<std::size_t>(axes, 3);
  VoxelGrid grid{
      checked_size(header.path(), header.numbers("DimSize", axes)), {}, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
  if (const auto key = header.any_of({"Origin", "Offset", "Position"}); header.has(key)) {
    grid.origin = vector_from(header.numbers(key, axes).data(), axes);
  }
  if (const auto key = header.any_of({"TransformMatrix", "Rotation", "Orientation"}); header.has(key)) {
    // Each run of numbers is the direction of one axis: the transpose of ITK's direction matrix.
    const std::vector<double> directions = header.numbers(key, axes * axes);
    for (std::size_t axis = 0; axis < placed_axes; ++axis)
      grid.steps[axis] = vector_from(&directions[axis * axes], axes);
  } else if (header.has("AnatomicalOrientation") && header.text("AnatomicalOrientation") != "RAI") {
    notes.say("AnatomicalOrientation is ignored, as in ITK; only a TransformMatrix turns the volume");
  }
  if (const auto key = header.any_of({"ElementSpacing", "ElementSize"}); header.has(key)) {
    const std::vector<double> spacing = header.numbers(key, axes);
    for (std::size_t axis = 0; axis < placed_axes; ++axis)
      grid.steps[axis] = grid.steps[axis] * spacing[axis];
  } else {
    notes.say("the volume has no ElementSpacing, so it is taken as 1");
  }
  convert_to_mm(header, grid, notes);
  check_placement(header.path(), grid);
  return grid;
}

VoxelStorage read_storage(const MetaHeader& header) {
  if (const double channels = header.number("ElementNumberOfChannels", 1); channels != 1) {
    fail_in(header.path(), "has {} values a voxel; export a CT with one", channels);
  }
  if (header.has("BinaryData") && !header.is_set("BinaryData")) {
    fail_in(header.path(), "holds its voxels as text; export it with binary data");
  }
  for (const auto& [name, type] : kElementTypes) {
    if (name != header.text("ElementType")) continue;
    return {type,
            header.is_set(header.any_of({"BinaryDataByteOrderMSB", "ElementByteOrderMSB"})),
            {header.number("ElementToIntensityFunctionSlope", 1),
             header.number("ElementToIntensityFunctionOffset", 0)}};
  }
  fail_in(header.path(), "has the unsupported ElementType {:?}; export it as MET_SHORT or MET_FLOAT",
          header.text("ElementType").substr(0, 32));
}

std::filesystem::path find_data_file(const MetaHeader& header) {
  const std::string_view name = header.text("ElementDataFile");
  if (lower_case(name) == "local") return header.path();
  std::filesystem::path path = header.path().parent_path() / name;
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored)) return path;
  if (name.starts_with("LIST") || name.find('%') != std::string_view::npos) {
    fail_in(header.path(), "spreads its voxels over several files; export it as one .mha file");
  }
  fail_in(header.path(), "its data file {:?} is missing; copy that too", name.substr(0, 255));
}

/// A HeaderSize counts from the start of the data file, and -1 says that the voxels end that file.
std::uint64_t find_start_bytes(const MetaHeader& header, const InputFile& data, std::uint64_t voxel_bytes) {
  const double earliest = data.path() == header.path() ? header.size_bytes() : 0;
  double start = header.number("HeaderSize", 0);
  if (start == 0) return earliest;
  if (start == -1) {
    start = data.size_bytes() - (header.is_set("CompressedData")
                                     ? header.number("CompressedDataSize", data.size_bytes() - earliest)
                                     : voxel_bytes);
  }
  if (start < earliest || start > data.size_bytes()) {
    fail_as_damaged(data.path(), "by its HeaderSize, the voxels do not fit into it");
  }
  return start;
}

}  // namespace

bool is_metaimage(const InputFile& file) {
  const std::string start = lower_case(without_byte_order_mark(file.read_text(0, 4096)));
  const std::vector<std::string_view> words =
      split(std::string_view(start).substr(0, start.find('\0')), "=\n");
  return std::any_of(words.begin(), words.end(),
                     [](std::string_view word) { return word == "objecttype" || word == "ndims"; });
}

Volume read_metaimage(const InputFile& file, Notes& notes) {
  const MetaHeader header(file);
  const VoxelGrid grid = read_grid(header, notes);
  VoxelStorage storage = read_storage(header);
  if (header.has("ValueUnits"))
    storage.rescale = to_hounsfield(storage.rescale, header.text("ValueUnits"), notes);
  const InputFile data(find_data_file(header));
  ByteStream stream(data.path(), find_start_bytes(header, data, storage.size_bytes(grid)));
  if (header.is_set("CompressedData")) stream.start_inflating(ByteStream::Wrapper::kZlibOrGzip);
  return {grid, read_voxels(stream, grid, storage, notes)};
}

}  // namespace tactus::io
