// Our own layout: one dataset, whose attributes place it.
#include "io/formats/hdf5/attributes.hpp"
#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/output_file.hpp"
#include "io/formats/hdf5/whole_dataset.hpp"
#include "io/formats/hdf5/xray/stack.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

using hdf5::call;
using hdf5::Handle;
using hdf5::make;

constexpr const char* kDataset = "volume";
constexpr const char* kUnits = "units";
constexpr const char* kOrigin = "origin_mm";
constexpr const char* kSteps = "steps_mm";

VoxelGrid read_stored_grid(const std::filesystem::path& path, hid_t dataset) {
  const std::vector<hsize_t> sizes = hdf5::dimensions(dataset);
  VoxelGrid grid{checked_size(path, std::vector<double>(sizes.rbegin(), sizes.rend()))};
  std::array<double, 3> origin{};
  std::array<double, 9> steps{};
  if (!hdf5::read_attribute(dataset, kOrigin, origin) || !hdf5::read_attribute(dataset, kSteps, steps))
    fail_in(path, "does not place its volume; give it the attributes {} (3 numbers) and {} (3 x 3)", kOrigin,
            kSteps);
  grid.origin = {origin[0], origin[1], origin[2]};
  for (int axis = 0; axis < 3; ++axis)
    grid.steps[axis] = {steps[3 * axis], steps[3 * axis + 1], steps[3 * axis + 2]};
  check_placement(path, grid);
  return grid;
}

void produce_volume(const hdf5::Input& input, hdf5::ItemSender& out) {
  const auto& [path, file, argument] = input;
  hdf5::check_version(path, file, "write it in another format");
  if (!hdf5::exists(file, kDataset))
    fail_in(path, "is HDF5, but has no dataset \"{}\"; name a CT, or reconstruct one with 'tactus tomo'",
            kDataset);
  hdf5::refuse_if_dangling(path, file, kDataset);
  const Handle dataset = hdf5::open_dataset(file, kDataset);
  const VoxelGrid grid = read_stored_grid(path, dataset);
  const hdf5::Stack checked(path, file, kDataset);  // This refuses odd types, and missing filters and parts.
  out.put(grid);
  out.put_text(hdf5::text_attribute(dataset, kUnits));
  hdf5::put_dataset(out, dataset, H5T_NATIVE_FLOAT);
}

}  // namespace

void write_hdf5_volume(const std::filesystem::path& path, const Volume& volume, const VolumeLabel& label) {
  hdf5::writing_to(path, [&] {
    const VoxelGrid& grid = volume.grid;
    const auto& [i, j, k] = grid.steps;
    const std::vector<hsize_t> sizes(grid.size.rbegin(), grid.size.rend());
    hdf5::OutputFile file(path);
    const hid_t type = label.units == kLabelUnits ? H5T_NATIVE_UINT32 : H5T_NATIVE_FLOAT;
    Handle dataset = file.create_dataset(kDataset, type, make(H5Screate_simple, 3, sizes.data(), nullptr));
    call(H5Dwrite, dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, volume.values.data());
    hdf5::write_attribute(dataset, "axes", "z:y:x");
    hdf5::write_attribute(dataset, "description", label.description);
    hdf5::write_attribute(dataset, kUnits, label.units);
    hdf5::write_attribute(dataset, kOrigin, std::array{grid.origin.x, grid.origin.y, grid.origin.z}, {3});
    hdf5::write_attribute(dataset, kSteps, std::array{i.x, i.y, i.z, j.x, j.y, j.z, k.x, k.y, k.z}, {3, 3});
    dataset.close();
    file.commit();
  });
}

StoredVolume read_hdf5_volume(const std::filesystem::path& path, const VolumeRequest& /*request*/,
                              Notes& /*notes*/) {
  hdf5::ItemReceiver in(path, produce_volume);
  StoredVolume stored{{in.take<VoxelGrid>(), {}}};
  auto& [grid, values] = stored.volume;
  checked_size(path, std::vector<double>(grid.size.begin(), grid.size.end()));
  stored.units = in.take_text();
  hdf5::take_dataset(in, grid.voxels(), values);
  return stored;
}

}  // namespace tactus::io
