#include "io/formats/hdf5/input.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/process/reader_limits.hpp"
#include "io/text/text.hpp"

namespace tactus::io::hdf5 {
namespace {

/// A search fails alike where there is no group and where it is damaged. Only the first means "not there".
bool is_group(hid_t parent, const std::string& name) {
  silence();
  return Handle(H5Gopen2(parent, name.c_str(), H5P_DEFAULT)) != H5I_INVALID_HID;
}

}  // namespace

bool has_signature(const InputFile& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  // The signature may follow a user block, whose size is a power of two.
  for (std::uint64_t offset = 0; offset < file.size_bytes();
       offset = std::max<std::uint64_t>(512, 2 * offset)) {
    if (file.read_text(offset, kSignature.size()) == kSignature) return true;
  }
  return false;
}

bool exists(hid_t group, const std::string& name) {
  const std::size_t slash = name.rfind('/');
  if (slash != std::string::npos && slash > 0) {
    const std::string holder = name.substr(0, slash);
    if (holder != "." && !(exists(group, holder) && is_group(group, holder))) return false;
  }
  return call(H5Lexists, group, name.c_str(), H5P_DEFAULT) > 0;
}

bool resolves(hid_t group, const std::string& name) {
  return exists(group, name) && H5Oexists_by_name(group, name.c_str(), H5P_DEFAULT) > 0;
}

void refuse_if_dangling(const std::filesystem::path& path, hid_t group, const std::string& name) {
  if (!exists(group, name) || resolves(group, name)) return;
  H5L_info_t link{};
  call(H5Lget_info, group, name.c_str(), &link, H5P_DEFAULT);
  if (link.type == H5L_TYPE_HARD) return;
  std::array<char, 8192> value{};
  call(H5Lget_val, group, name.c_str(), value.data(), value.size() - 2, H5P_DEFAULT);
  const char* target = value.data();
  const char* file = nullptr;
  if (link.type == H5L_TYPE_EXTERNAL)
    call(H5Lunpack_elink_val, value.data(), value.size(), nullptr, &file, &target);
  fail_in(path, "{:?} is a link to {:?}{}, which is missing or damaged; copy that too", name, target,
          file != nullptr ? fmt::format(" in the file {:?}", file) : "");
}

std::vector<std::string> children(hid_t group, const std::string& name) {
  if (!is_group(group, name)) return {};
  H5G_info_t info{};
  call(H5Gget_info_by_name, group, name.c_str(), &info, H5P_DEFAULT);
  std::vector<std::string> names;
  for (hsize_t i = 0; i < info.nlinks; ++i) {
    std::array<char, 1024> child{};
    call(H5Lget_name_by_idx, group, name.c_str(), H5_INDEX_NAME, H5_ITER_INC, i, child.data(), child.size(),
         H5P_DEFAULT);
    names.emplace_back(child.data());
  }
  std::sort(names.begin(), names.end(), naturally_before);
  return names;
}

const std::string& chosen_scan(const std::vector<std::string>& groups) {
  const auto standard = std::find(groups.begin(), groups.end(), "dataset");
  return standard != groups.end() ? *standard : groups.front();
}

Handle open_one_scan(hid_t file, const std::vector<std::string>& groups, Notes& notes) {
  const std::string& chosen = chosen_scan(groups);
  if (groups.size() > 1) {
    notes.say(fmt::format("the file holds {} scans; only {:?} is read", groups.size(), chosen));
  }
  return make(H5Gopen2, file, chosen.c_str(), H5P_DEFAULT);
}

Handle open_dataset(hid_t group, const std::string& name) {
  Handle dataset = make(H5Dopen2, group, name.c_str(), H5P_DEFAULT);
  hsize_t file_bytes = 0;  // The dataset may lie in another file.
  call(H5Fget_filesize, make(H5Iget_file_id, dataset), &file_bytes);
  allow_for_file(file_bytes);
  std::vector<hsize_t> row = dimensions(dataset);
  if (!row.empty()) row.front() = 1;
  allow_for_part(dataset, row);
  return dataset;
}

std::vector<hsize_t> dimensions(hid_t dataset) {
  std::vector<hsize_t> sizes(H5S_MAX_RANK);
  sizes.resize(call(H5Sget_simple_extent_dims, make(H5Dget_space, dataset), sizes.data(), nullptr));
  return sizes;
}

std::string text_attribute(hid_t object, const char* name) {
  constexpr std::size_t kLongestBytes = 1024;
  if (call(H5Aexists, object, name) == 0) return {};
  const Handle attribute = make(H5Aopen, object, name, H5P_DEFAULT);
  const Handle type = make(H5Aget_type, attribute);
  if (H5Tget_class(type) != H5T_STRING || H5Tget_size(type) > kLongestBytes ||
      call(H5Sget_simple_extent_npoints, make(H5Aget_space, attribute)) != 1) {
    return {};
  }
  if (call(H5Tis_variable_str, type) > 0) {
    char* letters = nullptr;
    call(H5Aread, attribute, type, &letters);
    const std::unique_ptr<char, decltype(&H5free_memory)> owner(letters, H5free_memory);
    return letters != nullptr ? letters : "";
  }
  std::string text(H5Tget_size(type), '\0');
  call(H5Aread, attribute, type, text.data());
  return std::string(trimmed(text));
}

void check_members_fit(hid_t type) {
  if (H5Tget_class(type) == H5T_ARRAY) return check_members_fit(make(H5Tget_super, type));
  if (H5Tget_class(type) != H5T_COMPOUND) return;
  const std::size_t size = H5Tget_size(type);
  for (int index = 0; index < H5Tget_nmembers(type); ++index) {
    const Handle member = make(H5Tget_member_type, type, index);
    const std::size_t offset = H5Tget_member_offset(type, index);
    if (offset > size || H5Tget_size(member) > size - offset)
      throw Hdf5Error("a field lies outside its record");
    check_members_fit(member);
  }
}

Column::Column(hid_t group, const std::string& name)
    : dataset_(open_dataset(group, name)),
      size_(call(H5Sget_simple_extent_npoints, make(H5Dget_space, dataset_))) {
  const H5T_class_t kind = H5Tget_class(make(H5Dget_type, dataset_));
  const bool is_list = size_ <= 1 || dimensions(dataset_).front() == size_;
  if (!is_list || (kind != H5T_INTEGER && kind != H5T_FLOAT)) size_ = 0;
}

std::string Column::units() const { return lower_case(text_attribute(dataset_, "units")); }

double Column::at(hsize_t index) {
  constexpr hsize_t kBlock = 1024;
  if (index >= size_) throw Hdf5Error("a list of numbers is too short");
  if (index < block_start_ || index >= block_start_ + block_.size()) {
    block_start_ = index;
    block_.resize(std::min(kBlock, size_ - index));
    if (size_ == 1) {
      call(H5Dread, dataset_, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, block_.data());
    } else {
      const RowSelection rows(dataset_, index, block_.size());
      call(H5Dread, dataset_, H5T_NATIVE_DOUBLE, rows.in_memory, rows.in_file, H5P_DEFAULT, block_.data());
    }
  }
  return block_[index - block_start_];
}

}  // namespace tactus::io::hdf5
