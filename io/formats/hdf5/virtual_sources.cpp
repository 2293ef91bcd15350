#include "io/formats/hdf5/virtual_sources.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/linked_files.hpp"

namespace tactus::io::hdf5 {
namespace {

namespace fs = std::filesystem;
using SourceName = std::array<char, 4096>;

/// Opens the file with the access that HDF5 gives to linked files. HDF5 refuses any other access to a file
/// that a link has opened.
bool has_dataset(hid_t holder, const fs::path& file, const char* name) {
  try {
    const Handle access = make(H5Fget_access_plist, holder);
    const Handle source =
        file == "." ? make(H5Iget_file_id, holder) : make(H5Fopen, file.c_str(), H5F_ACC_RDONLY, access);
    make(H5Dopen2, source, name, H5P_DEFAULT);
    return true;
  } catch (const Hdf5Error&) {
    return false;
  }
}

}  // namespace

void check_virtual_sources(hid_t dataset, const fs::path& path, const std::string& place) {
  const Handle properties = make(H5Dget_create_plist, dataset);
  SourceName holder{};
  call(H5Fget_name, dataset, holder.data(), holder.size() - 1);
  const Handle own_file = make(H5Iget_file_id, dataset);
  std::size_t sources = 0;
  call(H5Pget_virtual_count, properties, &sources);
  std::set<std::string> checked;
  for (std::size_t index = 0; index < sources; ++index) {
    SourceName file_name{};
    SourceName name{};
    call(H5Pget_virtual_filename, properties, index, file_name.data(), file_name.size() - 1);
    call(H5Pget_virtual_dsetname, properties, index, name.data(), name.size() - 1);
    const std::string source = fmt::format("{:?} of {:?}", name.data(), file_name.data());
    const bool is_pattern = source.find('%') != std::string::npos;
    if (is_pattern || !checked.insert(source).second) continue;
    const fs::path file = file_name.data();
    const auto places = file == "." ? std::vector{file} : places_of(file, holder.data());
    if (places.empty())
      fail_in(path, "{} lies in the missing file {:?}; copy that too", place, file.string());
    if (std::ranges::none_of(
            places, [&](const fs::path& found) { return has_dataset(own_file, found, name.data()); }))
      fail_in(path, "{} lies in {}, which is damaged or missing; copy that file again", place, source);
  }
}

}  // namespace tactus::io::hdf5
