#include "io/formats/hdf5/linked_files.hpp"

#include <algorithm>
#include <array>

#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/process/receiver.hpp"

namespace tactus::io::hdf5 {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<fs::path>;
using Text = std::array<char, 8192>;

void put_name(ItemSender& out, const char* name) {
  out.put(true);
  out.put_text(name);
  out.flush();  // the next link may crash the library
}

void put_link_target(hid_t file, const char* link, ItemSender& out) {
  Text value{};
  const char* target = nullptr;
  call(H5Lget_val, file, link, value.data(), value.size() - 1, H5P_DEFAULT);
  call(H5Lunpack_elink_val, value.data(), value.size(), nullptr, &target, nullptr);
  put_name(out, target);
}

void put_data_files(hid_t file, const char* link, ItemSender& out) {
  const Handle object = make(H5Oopen, file, link, H5P_DEFAULT);
  if (H5Iget_type(object) != H5I_DATASET) return;
  const Handle properties = make(H5Dget_create_plist, object);
  std::size_t sources = 0;
  if (H5Pget_layout(properties) == H5D_VIRTUAL) call(H5Pget_virtual_count, properties, &sources);
  for (std::size_t index = 0; index < sources; ++index) {
    Text name{};
    call(H5Pget_virtual_filename, properties, index, name.data(), name.size() - 1);
    put_name(out, name.data());
  }
  for (int index = 0; index < H5Pget_external_count(properties); ++index) {
    Text name{};
    call(H5Pget_external, properties, index, name.size() - 1, name.data(), nullptr, nullptr);
    put_name(out, name.data());
  }
}

herr_t visit(hid_t file, const char* link, const H5L_info_t* info, void* sender) noexcept {
  ItemSender& out = *static_cast<ItemSender*>(sender);
  try {
    if (info->type == H5L_TYPE_EXTERNAL) put_link_target(file, link, out);
    if (info->type == H5L_TYPE_HARD) put_data_files(file, link, out);
  } catch (const std::exception&) {
    // The other links may be sound.
  }
  return 0;
}

void produce_names(const Input& input, ItemSender& out) {
  put_name(out, "");  // The file has opened.
  call(H5Lvisit, input.file, H5_INDEX_NAME, H5_ITER_NATIVE, visit, &out);
  out.put(false);
}

Names names_in(const fs::path& path) {
  Names names;
  try {
    if (!has_signature(InputFile(path))) return {};
    for (ItemReceiver in(path, produce_names); in.take<bool>();) names.emplace_back(in.take_text());
  } catch (const std::exception&) {
    // Damage may hide a link that a reader would still follow, to a file that then has no protection.
    if (!names.empty()) throw;
  }
  return names;
}

}  // namespace

std::vector<fs::path> places_of(const fs::path& name, const fs::path& holder) {
  Names places;
  for (const fs::path& place : {name, holder.parent_path() / name, holder.parent_path() / name.filename()}) {
    std::error_code missing;
    const fs::path file = fs::canonical(place, missing);
    if (!missing && fs::is_regular_file(file, missing)) places.push_back(file);
  }
  return places;
}

std::vector<fs::path> linked_files(const fs::path& path) {
  Names files{path};
  for (std::size_t next = 0; next < files.size(); ++next) {
    for (const fs::path& name : names_in(files[next])) {
      for (const fs::path& file : places_of(name, files[next])) {
        if (std::ranges::count(files, file) == 0) files.push_back(file);
      }
    }
  }
  files.erase(files.begin());
  return files;
}

}  // namespace tactus::io::hdf5
