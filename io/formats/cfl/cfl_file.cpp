#include "io/formats/cfl/cfl_file.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>
#include <string>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/system/series_table.hpp"
#include "io/text/text.hpp"

namespace tactus::io::cfl {
namespace fs = std::filesystem;
namespace {

bool has_pair_extension(const fs::path& path) {
  return path.extension() == ".cfl" || path.extension() == ".hdr";
}

fs::path part_of_pair(fs::path path, const char* extension) {
  if (has_pair_extension(path)) path.replace_extension();
  return path += extension;
}

Dimensions read_dimensions(const fs::path& path) {
  constexpr double kLargestSize = 1e15;
  const std::string text = InputFile(path).read_text(0, kMaxHeaderBytes);
  std::istringstream lines{std::string(without_byte_order_mark(text))};
  std::string line;
  while (std::getline(lines, line) && !line.starts_with("# Dimensions")) {
  }
  std::getline(lines, line);

  Dimensions dimensions;
  dimensions.fill(1);
  std::istringstream numbers(lines ? line : "");
  std::size_t count = 0;
  bool valid = true;
  for (std::string word; valid && numbers >> word; ++count) {
    const double size = parse_number(word).value_or(0);
    valid = size >= 1 && size <= (count < dimensions.size() ? kLargestSize : 1) && size == std::floor(size);
    if (valid && count < dimensions.size()) dimensions[count] = static_cast<std::int64_t>(size);
  }
  if (!valid || count == 0) {
    fail_in(path, "is damaged or no BART header; it needs the line '# Dimensions' and then up to 16 sizes");
  }
  return dimensions;
}

std::int64_t block_size(std::span<const std::int64_t> sizes) {
  return sizes[0] * sizes[1] * sizes[2] * sizes[3];
}

}  // namespace

bool names_pair(const fs::path& path) {
  std::error_code ignored;
  if (has_pair_extension(path)) return true;
  return !fs::exists(path, ignored) &&
         (fs::exists(part_of_pair(path, ".hdr"), ignored) || fs::exists(part_of_pair(path, ".cfl"), ignored));
}

Reader::Reader(const fs::path& path)
    : data_(part_of_pair(path, ".cfl")), dimensions_(read_dimensions(part_of_pair(path, ".hdr"))) {
  double claimed_bytes = sizeof(Complex);  // A double cannot overflow, and is exact for any real file.
  for (const std::int64_t size : dimensions_) claimed_bytes *= static_cast<double>(size);
  if (claimed_bytes != static_cast<double>(data_.size_bytes())) {
    fail_in(data_.path(),
            "is truncated or damaged: it has {} bytes, and its header promises {}; copy both again",
            data_.size_bytes(), claimed_bytes);
  }
  for (int d = kCoilDimension + 1; d < std::ssize(dimensions_); ++d) {
    if (dimensions_[d] == 1 || d == kEchoDimension || d == kTimeDimension || d == kSliceDimension) continue;
    fail_in(data_.path(),
            "uses dimension {}; move echoes to {}, frames to {} and slices to {} (bart transpose)", d,
            kEchoDimension, kTimeDimension, kSliceDimension);
  }
  if (block_size(dimensions_) * sizeof(Complex) > kMaxKspaceBytes) {
    fail_in(data_.path(), "one frame exceeds the limit of {} MiB; frames belong in dimension {}",
            kMaxKspaceBytes / kMebibyte, kTimeDimension);
  }
}

std::int64_t Reader::blocks() const {
  return dimensions_[kEchoDimension] * dimensions_[kTimeDimension] * dimensions_[kSliceDimension];
}

std::int64_t Reader::block_at(const BlockIndex& index) const {
  const std::int64_t echoes = dimensions_[kEchoDimension];
  const std::int64_t frames = dimensions_[kTimeDimension];
  return (index.slice % dimensions_[kSliceDimension] * frames + index.frame % frames) * echoes +
         index.echo % echoes;
}

void Reader::read_block(std::int64_t block, std::vector<Complex>& values) const {
  values.resize(block_size(dimensions_));
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(values));
  data_.read(block * bytes.size(), bytes);
}

Writer::Writer(const fs::path& path, const BlockShape& shape)
    : shape_(shape), header_(part_of_pair(path, ".hdr")), spool_(part_of_pair(path, ".cfl")) {}

void Writer::complete(float missing) {
  SeriesTable table(spool_, block_size(shape_) * sizeof(Complex), missing);
  std::set<std::pair<std::uint16_t, std::uint16_t>> slices_and_sets;
  for (const auto& [key, series] : spool_.series()) slices_and_sets.emplace(key.slice, key.set);
  if (spool_.series().size() > 1) {
    joined_.emplace(part_of_pair(header_.path(), ".cfl"));
    for (const auto& [slice, set] : slices_and_sets) {
      for (std::size_t frame = 0; frame < table.frames(); ++frame) {
        for (const std::uint16_t echo : table.contrasts)
          joined_->append(table.frame({slice, echo, set}, frame));
      }
    }
  }
  Dimensions dimensions;
  dimensions.fill(1);
  std::copy(shape_.begin(), shape_.end(), dimensions.begin());
  dimensions[kTimeDimension] = static_cast<std::int64_t>(table.frames());
  dimensions[kEchoDimension] = std::ssize(table.contrasts);
  dimensions[kSliceDimension] = std::ssize(slices_and_sets);
  header_.append(fmt::format("# Dimensions\n{}\n", fmt::join(dimensions, " ")));
}

void Writer::commit() {
  (joined_ ? *joined_ : spool_.series().begin()->second.file).commit();
  header_.commit();
}

}  // namespace tactus::io::cfl
