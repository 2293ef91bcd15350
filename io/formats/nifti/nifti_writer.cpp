// NIfTI-1 in one file. nifti_clib's own writer is not used, as it does not report a full disk.
#include <nifti2_io.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "io/fail.hpp"
#include "io/formats/nifti/format.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

/// Four bytes of 0 after the header say that there are no extensions.
constexpr std::size_t kStartBytes = sizeof(nifti_1_header) + 4;

void place(const VoxelGrid& grid, nifti_1_header& header) {
  const auto& [i, j, k] = grid.steps;
  const nifti_dmat44 to_ras{{{-i.x, -j.x, -k.x, -grid.origin.x},
                             {-i.y, -j.y, -k.y, -grid.origin.y},
                             {i.z, j.z, k.z, grid.origin.z},
                             {0, 0, 0, 1}}};
  header.sform_code = NIFTI_XFORM_SCANNER_ANAT;
  std::copy_n(to_ras.m[0], 4, header.srow_x);
  std::copy_n(to_ras.m[1], 4, header.srow_y);
  std::copy_n(to_ras.m[2], 4, header.srow_z);

  nifti_image turned{};
  nifti_dmat44_to_quatern(to_ras, &turned.quatern_b, &turned.quatern_c, &turned.quatern_d, &turned.qoffset_x,
                          &turned.qoffset_y, &turned.qoffset_z, &turned.dx, &turned.dy, &turned.dz,
                          &turned.qfac);
  std::ranges::copy(std::array{turned.qfac, turned.dx, turned.dy, turned.dz, 1.0, 1.0, 1.0, 1.0},
                    header.pixdim);
  // A quaternion cannot shear.
  if (!are_perpendicular(i, j) || !are_perpendicular(j, k) || !are_perpendicular(k, i)) return;
  header.qform_code = NIFTI_XFORM_SCANNER_ANAT;
  header.quatern_b = turned.quatern_b;
  header.quatern_c = turned.quatern_c;
  header.quatern_d = turned.quatern_d;
  header.qoffset_x = turned.qoffset_x;
  header.qoffset_y = turned.qoffset_y;
  header.qoffset_z = turned.qoffset_z;
}

std::string encode_start(const VoxelGrid& grid, const VolumeLabel& label, int integer_bits) {
  nifti_1_header header{};
  header.sizeof_hdr = sizeof header;
  std::ranges::copy("n+1", header.magic);
  std::ranges::copy(std::array{3, grid.size[0], grid.size[1], grid.size[2], 1, 1, 1, 1}, header.dim);
  header.datatype = integer_bits == 0    ? DT_FLOAT32
                    : integer_bits == 8  ? DT_UINT8
                    : integer_bits == 16 ? DT_UINT16
                                         : DT_UINT32;
  header.bitpix = integer_bits == 0 ? 32 : integer_bits;
  if (integer_bits > 0) header.intent_code = NIFTI_INTENT_LABEL;
  header.vox_offset = kStartBytes;
  header.scl_slope = 1;
  label.description.copy(header.descrip, sizeof header.descrip - 1);
  label.units.copy(header.intent_name, sizeof header.intent_name - 1);  // the "meaning of the data"
  if (label.has_spacing) header.xyzt_units = NIFTI_UNITS_MM;
  std::ranges::fill(header.pixdim, 1.0F);
  for (int axis = 0; axis < 3; ++axis) header.pixdim[1 + axis] = length(grid.steps[axis]);
  if (label.has_axes) place(grid, header);
  std::string start(reinterpret_cast<const char*>(&header), sizeof header);
  start.resize(kStartBytes);
  return start;
}

void append_gzipped(const PendingFile& file, std::string_view start, std::span<const std::byte> voxels) {
  // The fastest level is enough, since the noise in floats yields to none.
  std::unique_ptr<gzFile_s, decltype(&gzclose)> gzip(gzopen(file.temporary_path().c_str(), "ab1e"), gzclose);
  const auto append = [&](const auto& bytes) {
    return gzfwrite(bytes.data(), 1, bytes.size(), gzip.get()) == bytes.size();
  };
  if (!gzip || !append(start) || !append(voxels) || gzclose(gzip.release()) != Z_OK)
    fail_to_write(file.path(), describe_errno(errno));
}

}  // namespace

void write_nifti(const std::filesystem::path& path, const Volume& volume, const VolumeLabel& label) {
  PendingFile file(path);
  const StoredVoxels voxels(volume.values, label.units);
  const std::string start = encode_start(volume.grid, label, voxels.integer_bits());
  if (path.extension() == ".gz") {
    append_gzipped(file, start, voxels.bytes());
  } else {
    file.append(start);
    file.append(voxels.bytes());
  }
  file.commit();
}

}  // namespace tactus::io
