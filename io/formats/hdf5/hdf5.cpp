#include "io/formats/hdf5/hdf5.hpp"

#include <array>
#include <string>
#include <string_view>

#include "io/formats/hdf5/process/reader_limits.hpp"

namespace tactus::io::hdf5 {
namespace {

/// A failed system call is described at length, over two lines; only the system's message is of use.
std::string shorten(std::string_view description) {
  constexpr std::string_view kMarker = "error message = '";
  const std::size_t marker = description.find(kMarker);
  if (marker == std::string_view::npos) return std::string(description.substr(0, description.find('\n')));
  description.remove_prefix(marker + kMarker.size());
  return std::string(description.substr(0, description.find('\'')));
}

Handle file_access() {
  // HDF5's exit handler crashes on a file that it could not close, as on a full disk.
  H5dont_atexit();
  Handle access = make(H5Pcreate, H5P_FILE_ACCESS);
  call(H5Pset_file_locking, access, false, true);  // some network file systems have no locks

  // Left alone, the cache of chunk indices and attributes grows with the length of a series.
  constexpr std::size_t kCacheBytes = 256 << 10;
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  call(H5Pget_mdc_config, access, &cache);
  cache.set_initial_size = true;
  cache.initial_size = cache.min_size = cache.max_size = kCacheBytes;
  cache.incr_mode = H5C_incr__off;
  cache.flash_incr_mode = H5C_flash_incr__off;
  cache.decr_mode = H5C_decr__off;
  call(H5Pset_mdc_config, access, &cache);
  return access;
}

}  // namespace

void silence() {
  note_progress();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

void throw_last_error() {
  std::string cause = "unknown HDF5 error";
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* kept) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(kept) = shorten(error->desc);
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  H5Eclear2(H5E_DEFAULT);
  throw Hdf5Error(cause);
}

Handle::~Handle() {
  if (id_ == H5I_INVALID_HID) return;
  silence();
  if (H5Idec_ref(id_) < 0) H5Eclear2(H5E_DEFAULT);
}

void Handle::close() { call(H5Idec_ref, std::exchange(id_, H5I_INVALID_HID)); }

Handle open_file_read_only(const std::filesystem::path& path) {
  const Handle access = file_access();
  return make(H5Fopen, path.c_str(), H5F_ACC_RDONLY, access);
}

Handle create_file(const std::filesystem::path& path) {
  // The file is not truncated, since ext4 takes that for a rewrite, and makes closing wait for the disk.
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
  const Handle access = file_access();
  return make(H5Fcreate, path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access);
}

Handle text_type() {
  Handle type = make(H5Tcopy, H5T_C_S1);
  call(H5Tset_size, type, H5T_VARIABLE);
  return type;
}

RowSelection::RowSelection(hid_t dataset, hsize_t first, hsize_t count)
    : in_file(make(H5Dget_space, dataset)) {
  const std::array<hsize_t, H5S_MAX_RANK> start{first};
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = call(H5Sget_simple_extent_dims, in_file, sizes.data(), nullptr);
  sizes[0] = count;
  call(H5Sselect_hyperslab, in_file, H5S_SELECT_SET, start.data(), nullptr, sizes.data(), nullptr);
  in_memory = make(H5Screate_simple, rank, sizes.data(), nullptr);
}

}  // namespace tactus::io::hdf5
