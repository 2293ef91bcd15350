// NIfTI-1, NIfTI-2 and Analyze 7.5.
//
// nifti_clib gives the headers' layout, their byte swapping and the quaternion. Its reader is not used: it
// prints to the terminal, chooses files and compression by name, and turns NaN into 0, which is water.
#include <nifti2_io.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/fail.hpp"
#include "io/formats/nifti/format.hpp"
#include "io/text/text.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume/value_units.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

constexpr auto kDataTypes = std::to_array<std::pair<int, SampleType>>({
    {DT_INT8, {SampleKind::kSigned, 8}},
    {DT_UINT8, {SampleKind::kUnsigned, 8}},
    {DT_INT16, {SampleKind::kSigned, 16}},
    {DT_UINT16, {SampleKind::kUnsigned, 16}},
    {DT_INT32, {SampleKind::kSigned, 32}},
    {DT_UINT32, {SampleKind::kUnsigned, 32}},
    {DT_INT64, {SampleKind::kSigned, 64}},
    {DT_UINT64, {SampleKind::kUnsigned, 64}},
    {DT_FLOAT32, {SampleKind::kFloat, 32}},
    {DT_FLOAT64, {SampleKind::kFloat, 64}},
});

void inflate_if_gzip(ByteStream& stream) {
  if (stream.peek(3) == "\x1F\x8B\x08") stream.start_inflating(ByteStream::Wrapper::kZlibOrGzip);
}

struct HeaderKind {
  int version;
  bool big_endian;
};

/// A header begins with its own size, 348 or 540.
std::optional<HeaderKind> peek_header_kind(ByteStream& stream) {
  using namespace std::string_view_literals;
  const std::string_view start = stream.peek(4);
  if (start == "\x5C\x01\0\0"sv || start == "\0\0\x01\x5C"sv) return HeaderKind{1, start[0] == 0};
  if (start == "\x1C\x02\0\0"sv || start == "\0\0\x02\x1C"sv) return HeaderKind{2, start[0] == 0};
  return std::nullopt;
}

bool begins_with_header(const fs::path& path) {
  ByteStream stream(path);
  inflate_if_gzip(stream);
  return peek_header_kind(stream).has_value();
}

fs::path without_gz(const fs::path& path) {
  return path.extension() == ".gz" ? fs::path(path).replace_extension() : path;
}

/// Finds the other file of a pair, which may be compressed on its own.
std::optional<fs::path> find_partner(const fs::path& path, std::string_view extension,
                                     std::string_view in_capitals) {
  for (const std::string_view ending : {extension, in_capitals}) {
    for (const char* compression : {"", ".gz"}) {
      fs::path partner = without_gz(path).replace_extension(ending).concat(compression);
      if (std::error_code ignored; fs::is_regular_file(partner, ignored)) return partner;
    }
  }
  return std::nullopt;
}

/// The arguments are the rows of a matrix that takes indices to RAS.
template <class Number>
VoxelGrid grid_from_ras(const Number* x, const Number* y, const Number* z, double unit_mm) {
  const auto column = [&](int i) { return Millimetres{-x[i], -y[i], z[i]} * unit_mm; };
  return {{}, column(3), {column(0), column(1), column(2)}};
}

bool agree(const VoxelGrid& a, const VoxelGrid& b) {
  const auto are_close = [](const Millimetres& p, const Millimetres& q) {
    return length(p - q) <= 0.01 * length(p);
  };
  return length(a.origin - b.origin) <= 0.1 * length(a.steps[0]) &&
         std::equal(a.steps.begin(), a.steps.end(), b.steps.begin(), are_close);
}

bool is_right_handed(const VoxelGrid& grid) {
  return dot(cross(grid.steps[0], grid.steps[1]), grid.steps[2]) > 0;
}

/// Many programs state no unit and mean mm. In metres or microns, a CT would not have such a size.
bool may_be_in_mm(const VoxelGrid& grid) {
  double longest_side = 0;
  double shortest_step = INFINITY;
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.size[axis] == 1) continue;
    longest_side = std::max(longest_side, grid.size[axis] * length(grid.steps[axis]));
    shortest_step = std::min(shortest_step, length(grid.steps[axis]));
  }
  return longest_side >= 3 && longest_side <= 2500 && shortest_step <= 5;
}

template <class Header>
VoxelGrid read_placement(const fs::path& path, const Header& header, Notes& notes) {
  const int unit = XYZT_TO_SPACE(header.xyzt_units);
  const double unit_mm = unit == NIFTI_UNITS_METER ? 1e3 : unit == NIFTI_UNITS_MICRON ? 1e-3 : 1;
  const auto spacing = [&](int axis) -> double { return std::abs(header.pixdim[axis]); };

  // The library would take a spacing of 0 as 1, so it only gives the directions.
  const nifti_dmat44 turned =
      nifti_quatern_to_dmat44(header.quatern_b, header.quatern_c, header.quatern_d, header.qoffset_x,
                              header.qoffset_y, header.qoffset_z, 1, 1, 1, header.pixdim[0]);
  VoxelGrid qform = grid_from_ras(turned.m[0], turned.m[1], turned.m[2], unit_mm);
  for (int axis = 0; axis < 3; ++axis) qform.steps[axis] = qform.steps[axis] * spacing(1 + axis);

  if (header.sform_code > 0) {
    const VoxelGrid sform = grid_from_ras(header.srow_x, header.srow_y, header.srow_z, unit_mm);
    if (header.qform_code <= 0 || agree(sform, qform)) return sform;
    notes.say("the volume's sform and qform differ; the sform is used");
    if (header.dim[0] > 2 && is_right_handed(sform) != is_right_handed(qform)) {
      fail_in(path,
              "has an sform and a qform that disagree on left and right; choose one as --volume-axes sform "
              "or --volume-axes qform");
    }
    return sform;
  }
  if (header.qform_code > 0) return qform;
  return {
      {}, {}, {{{spacing(1) * unit_mm, 0, 0}, {0, spacing(2) * unit_mm, 0}, {0, 0, spacing(3) * unit_mm}}}};
}

template <class Header>
VoxelGrid read_nifti_grid(const fs::path& path, const Header& header, Notes& notes) {
  if (header.dim[0] < 1 || header.dim[0] > 7) fail_as_damaged(path, "it does not have 1 to 7 dimensions");
  VoxelGrid grid = read_placement(path, header, notes);
  grid.size = checked_size(path, std::vector<double>(header.dim + 1, header.dim + 1 + header.dim[0]));
  complete_flat_grid(grid);
  check_placement(path, grid);
  return grid;
}

SampleType sample_type(const fs::path& path, int data_type) {
  for (const auto& [code, type] : kDataTypes) {
    if (code == data_type) return type;
  }
  fail_in(path, "has voxels of the unsupported type {}; export it with one real number a voxel",
          nifti_datatype_string(data_type));
}

/// Writers mark the lack of a rescale by a slope of 0 or NaN.
Rescale rescale_from(double slope, double intercept) {
  return std::isnormal(slope) ? Rescale{slope, std::isfinite(intercept) ? intercept : 0} : Rescale{};
}

/// Fills in all but the values. Clears what does not count in `header`.
template <class Header>
StoredVolume describe_nifti(const fs::path& path, Header& header, bool is_analyze,
                            const VolumeOptions& options, Notes& notes) {
  // Analyze has other things in these places.
  if (is_analyze) {
    header.sform_code = header.qform_code = 0;
    header.xyzt_units = 0;
    header.intent_name[0] = 0;
  }
  if (options.axes == "sform" || (!options.axes.empty() && !options.names_form() && header.sform_code > 0))
    header.qform_code = 0;
  if (options.axes == "qform") header.sform_code = 0;
  StoredVolume stored{{read_nifti_grid(path, header, notes), {}}};
  stored.is_placed = header.sform_code > 0 || header.qform_code > 0;
  if (!stored.is_placed) {
    stored.axes_doubt = is_analyze ? "is damaged, or Analyze 7.5, which does not tell left from right"
                        : options.names_form()
                            ? "has no " + options.axes
                            : "has neither sform nor qform, so it does not tell left from right";
  }
  if (XYZT_TO_SPACE(header.xyzt_units) == NIFTI_UNITS_UNKNOWN && !may_be_in_mm(stored.volume.grid)) {
    stored.spacing_doubt =
        fmt::format("states no unit for its spacing of {:g}, which is unlikely to be in mm",
                    length(stored.volume.grid.steps[0]));
    stored.has_length_unit = stored.has_pixel_spacing = false;
  }
  // The name is free text.
  const std::string name(header.intent_name, strnlen(header.intent_name, sizeof header.intent_name));
  if (is_known_unit(name) || name == kProbabilityUnits) stored.units = name;
  return stored;
}

template <class Header>
StoredVolume read_as(ByteStream& stream, HeaderKind kind, const VolumeOptions& options, Notes& notes) {
  constexpr double kFarthestOffset = 1e15;
  const fs::path& path = stream.path();
  Header header{};
  stream.read(std::as_writable_bytes(std::span(&header, 1)));
  if (kind.big_endian) swap_nifti_header(&header, kind.version);
  const bool is_analyze = NIFTI_VERSION(header) != kind.version;
  if (is_analyze && (kind.version != 1 || !find_partner(path, ".img", ".IMG")))
    fail_as_damaged(path, "it is no NIfTI, or an Analyze header without its .img file");
  StoredVolume stored = describe_nifti(path, header, is_analyze, options, notes);
  auto& [grid, values] = stored.volume;
  const VoxelStorage storage{sample_type(path, header.datatype), kind.big_endian,
                             rescale_from(header.scl_slope, header.scl_inter)};
  const double offset_bytes = header.vox_offset;
  if (!(offset_bytes >= 0 && offset_bytes < kFarthestOffset))
    fail_as_damaged(path, "its vox_offset is invalid");

  if (!is_analyze && NIFTI_ONEFILE(header)) {
    // Four bytes that announce extensions follow the header, even where the offset was left at 0.
    stream.skip(std::max(offset_bytes - sizeof header, 4.0));
    values = read_voxels(stream, grid, storage, notes);
    return stored;
  }
  const std::optional<fs::path> data_path = find_partner(path, ".img", ".IMG");
  if (!data_path || *data_path == path)
    fail_in(path, "is a NIfTI header without its .img file; copy that too");
  ByteStream data(*data_path);
  // Plain voxels may begin like gzip by chance.
  if (data.most_bytes_left() != offset_bytes + storage.size_bytes(grid)) inflate_if_gzip(data);
  data.skip(offset_bytes);
  values = read_voxels(data, grid, storage, notes);
  return stored;
}

std::optional<fs::path> find_nifti_header(const fs::path& path) {
  if (lower_case(without_gz(path).extension().native()) == ".img") {
    std::optional<fs::path> header = find_partner(path, ".hdr", ".HDR");
    if (header && begins_with_header(*header)) return header;
  }
  return begins_with_header(path) ? std::optional(path) : std::nullopt;
}

}  // namespace

bool is_nifti(const fs::path& path) {
  std::error_code ignored;
  return !fs::is_directory(path, ignored) && find_nifti_header(path);
}

StoredVolume read_nifti(const fs::path& path, const VolumeRequest& request, Notes& notes) {
  ByteStream stream(find_nifti_header(path).value());
  inflate_if_gzip(stream);
  const HeaderKind kind = peek_header_kind(stream).value();
  return kind.version == 1 ? read_as<nifti_1_header>(stream, kind, request.options, notes)
                           : read_as<nifti_2_header>(stream, kind, request.options, notes);
}

}  // namespace tactus::io
