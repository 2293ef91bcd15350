#include "io/detector/calibration_file.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "io/detector/detector_reader.hpp"
#include "io/formats/hdf5/attributes.hpp"
#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/output_file.hpp"
#include "io/formats/hdf5/unwritten.hpp"
#include "io/formats/hdf5/whole_dataset.hpp"

namespace tactus::io {
namespace {

using hdf5::call;
using hdf5::Handle;
using hdf5::make;

constexpr const char* kOffset = "calibration/offset";
constexpr const char* kFlat = "calibration/flat";
constexpr const char* kDefects = "calibration/defects";
constexpr const char* kOffsetPerKelvin = "calibration/offset_per_kelvin";
constexpr const char* kTemperature = "calibration/temperature";
constexpr const char* kReadNoise = "calibration/read_noise";
constexpr const char* kDarks = "calibration/darks";
constexpr const char* kFlats = "calibration/flats";

template <class Value>
hid_t native_type() {
  return std::is_same_v<Value, float> ? H5T_NATIVE_FLOAT : H5T_NATIVE_UINT8;
}

std::vector<hsize_t> sizes_of(Extent matrix) {
  return {static_cast<hsize_t>(matrix.height), static_cast<hsize_t>(matrix.width)};
}

/// Returns what keeps the calibration from being used, or null.
const char* find_flaw(const Calibration& calibration) {
  const auto& [matrix, offset, flat, defects, per_kelvin, temperature_c, darks, flats, read_noise] =
      calibration;
  const std::size_t pixels = matrix.area();
  if (offset.size() != pixels || flat.size() != pixels || defects.size() != pixels ||
      (!per_kelvin.empty() && per_kelvin.size() != pixels)) {
    return "its maps differ in size";
  }
  const auto is_finite = [](const std::vector<float>& map) {
    return std::all_of(map.begin(), map.end(), [](float value) { return std::isfinite(value); });
  };
  if (!is_finite(offset) || !is_finite(flat) || !is_finite(per_kelvin) ||
      !is_finite({temperature_c.value_or(0), read_noise})) {
    return "a value is NaN or infinite";
  }
  for (std::size_t i = 0; i < pixels; ++i) {
    if (flat[i] <= 0 && defects[i] == 0) return "the flat is not positive at a pixel that is no defect";
  }
  return nullptr;
}

/// The map gets a checksum. A damaged gain would otherwise show in every image, and nothing would say why.
template <class Value>
void write_map(const hdf5::OutputFile& file, const char* name, Extent matrix, const std::vector<Value>& map) {
  const std::vector<hsize_t> sizes = sizes_of(matrix);
  const Handle properties = make(H5Pcreate, H5P_DATASET_CREATE);
  call(H5Pset_chunk, properties, 2, sizes.data());
  call(H5Pset_fletcher32, properties);
  Handle dataset = file.create_dataset(name, native_type<Value>(),
                                       make(H5Screate_simple, 2, sizes.data(), nullptr), properties);
  call(H5Dwrite, dataset, native_type<Value>(), H5S_ALL, H5S_ALL, H5P_DEFAULT, map.data());
  dataset.close();
}

template <class Value>
void put_map(hdf5::ItemSender& out, hid_t file, const char* name, Extent matrix) {
  const Handle dataset = hdf5::open_dataset(file, name);
  if (hdf5::dimensions(dataset) != sizes_of(matrix)) throw hdf5::Hdf5Error("its maps differ in size");
  hdf5::refuse_if_unwritten(dataset);
  hdf5::put_dataset(out, dataset, native_type<Value>());
}

int read_count(hid_t file, const char* name) {
  constexpr double kMost = 1e9;
  const double count = hdf5::Column(file, name).at(0);
  if (!(count >= 0 && count <= kMost)) throw hdf5::Hdf5Error("its number of frames is impossible");
  return static_cast<int>(count);
}

[[noreturn]] void fail_as_other_file(const std::filesystem::path& path) {
  fail_in(path, "is not a calibration file; make one from darks and flats with 'tactus calibrate'");
}

void produce_calibration(const hdf5::Input& input, hdf5::ItemSender& out) {
  const auto& [path, file, argument] = input;
  hdf5::check_version(path, file, "calibrate again");
  if (!hdf5::exists(file, kOffset)) fail_as_other_file(path);
  const std::vector<hsize_t> sizes = hdf5::dimensions(hdf5::open_dataset(file, kOffset));
  if (sizes.size() != 2) throw hdf5::Hdf5Error("its offset is no image");

  const Extent matrix = checked_matrix(path, sizes[1], sizes[0]);
  out.put(matrix);
  put_map<float>(out, file, kOffset, matrix);
  put_map<float>(out, file, kFlat, matrix);
  put_map<std::uint8_t>(out, file, kDefects, matrix);
  const bool follows_temperature = hdf5::exists(file, kOffsetPerKelvin);
  out.put(follows_temperature);
  if (follows_temperature) put_map<float>(out, file, kOffsetPerKelvin, matrix);
  for (const char* name : {kTemperature, kReadNoise})
    out.put(hdf5::exists(file, name) ? std::optional<float>(hdf5::Column(file, name).at(0)) : std::nullopt);
  out.put(read_count(file, kDarks));
  out.put(read_count(file, kFlats));
}

}  // namespace

void write_calibration(const std::filesystem::path& path, const Calibration& calibration) {
  const Extent matrix = checked_matrix(path, calibration.matrix.width, calibration.matrix.height);
  if (const char* flaw = find_flaw(calibration))
    fail_in(path, "is not written, as {}; calibrate again", flaw);
  hdf5::writing_to(path, [&] {
    hdf5::OutputFile file(path);
    write_map(file, kOffset, matrix, calibration.offset);
    write_map(file, kFlat, matrix, calibration.flat);
    write_map(file, kDefects, matrix, calibration.defects);
    if (!calibration.offset_per_kelvin.empty()) {
      write_map(file, kOffsetPerKelvin, matrix, calibration.offset_per_kelvin);
    }
    if (calibration.temperature_c) file.write_number(kTemperature, *calibration.temperature_c, "degC");
    file.write_number(kReadNoise, calibration.read_noise);
    file.write_number(kDarks, calibration.darks);
    file.write_number(kFlats, calibration.flats);
    file.commit();
  });
}

Calibration read_calibration(const std::filesystem::path& path) {
  if (!hdf5::has_signature(InputFile(path))) fail_as_other_file(path);
  hdf5::ItemReceiver in(path, produce_calibration);
  Calibration calibration;
  const auto [width, height] = in.take<Extent>();
  calibration.matrix = checked_matrix(path, width, height);
  const std::size_t pixels = calibration.matrix.area();
  hdf5::take_dataset(in, pixels, calibration.offset);
  hdf5::take_dataset(in, pixels, calibration.flat);
  hdf5::take_dataset(in, pixels, calibration.defects);
  if (in.take<bool>()) hdf5::take_dataset(in, pixels, calibration.offset_per_kelvin);
  calibration.temperature_c = in.take<std::optional<float>>();
  calibration.read_noise = in.take<std::optional<float>>().value_or(0);
  calibration.darks = in.take<int>();
  calibration.flats = in.take<int>();
  if (const char* flaw = find_flaw(calibration)) fail_as_damaged(path, flaw);
  return calibration;
}

}  // namespace tactus::io
