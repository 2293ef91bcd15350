// HDF5 parses its own files, so these are sound ones with any content. Only the heap's parser is ours.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <map>

#include "fuzz/parsers.hpp"
#include "fuzz/properties.hpp"
#include "io/detector/calibration_file.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/formats/hdf5/global_heap.hpp"
#include "io/stream/message_sink.hpp"
#include "io/text/text.hpp"

namespace tactus::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace io::hdf5;

constexpr hsize_t kMostStored = 4096;

Handle stored_type(std::string_view name) {
  const std::map<std::string_view, hid_t> numbers{
      {"u8", H5T_STD_U8LE},   {"i16", H5T_STD_I16BE},  {"u16", H5T_STD_U16LE}, {"i32", H5T_STD_I32LE},
      {"u64", H5T_STD_U64BE}, {"f32", H5T_IEEE_F32BE}, {"f64", H5T_IEEE_F64LE}};
  if (numbers.contains(name)) return make(H5Tcopy, numbers.at(name));
  Handle text = make(H5Tcopy, H5T_C_S1);
  call(H5Tset_size, text, name == "text" ? H5T_VARIABLE : 16);
  return text;
}

/// A line is PATH[@ATTRIBUTE] TYPE SIZE,... VALUE..., and the values repeat. PATH alone deletes that.
void edit(hid_t file, const std::vector<std::string_view>& words) {
  const std::string path(words[0].substr(0, words[0].find('@')));
  const bool is_attribute = path.size() < words[0].size();
  if (!is_attribute && H5Lexists(file, path.c_str(), H5P_DEFAULT) > 0)
    H5Ldelete(file, path.c_str(), H5P_DEFAULT);
  if (words.size() < 4) return;

  std::vector<hsize_t> sizes;
  for (const std::string_view size : io::split(words[2], ",-"))
    sizes.push_back(static_cast<hsize_t>(std::min(io::parse_number(size).value_or(0), 1e6)));
  const Handle space = make(H5Screate_simple, std::min<int>(sizes.size(), 3), sizes.data(), nullptr);
  const Handle type = stored_type(words[1]);
  const hsize_t count = call(H5Sget_simple_extent_npoints, space);

  const std::vector<std::string> given(words.begin() + 3, words.end());
  std::vector<double> numbers(kMostStored);
  std::vector<const char*> texts(kMostStored);
  std::vector<std::array<char, 16>> letters(kMostStored);
  for (std::size_t index = 0; index < std::min(count, kMostStored); ++index) {
    const std::string& word = given[index % given.size()];
    numbers[index] = std::strtod(word.c_str(), nullptr);
    texts[index] = word.c_str();
    word.copy(letters[index].data(), letters[index].size());
  }
  const bool is_number = H5Tget_class(type) != H5T_STRING;
  const hid_t held_type = is_number ? H5T_NATIVE_DOUBLE : type;
  const void* values = numbers.data();
  if (!is_number) values = words[1] == "text" ? static_cast<const void*>(texts.data()) : letters.data();

  if (is_attribute && count <= kMostStored) {
    const std::string name(words[0].substr(path.size() + 1));
    call(H5Awrite,
         make(H5Acreate_by_name, file, path.c_str(), name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT,
              H5P_DEFAULT),
         held_type, values);
  } else if (!is_attribute) {
    const Handle links = make(H5Pcreate, H5P_LINK_CREATE);
    call(H5Pset_create_intermediate_group, links, 1);
    const Handle dataset = make(H5Dcreate2, file, path.c_str(), type, space, links, H5P_DEFAULT, H5P_DEFAULT);
    if (count <= kMostStored) call(H5Dwrite, dataset, held_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
  }
}

void write_archive(const fs::path& path, std::string_view messages) {
  const auto sink = io::create_message_sink(path);
  while (!messages.empty()) sink->write(io::mrd::Message::take_first(messages));
  sink->finish();
}

void edit_all(const Handle& file, std::string_view script) {
  silence();
  for (const std::string_view line : io::split(script, "\n")) {
    try {
      if (const auto words = io::split(line, " "); !words.empty()) edit(file, words);
    } catch (const Hdf5Error&) {
      continue;  // HDF5 holds no such thing
    }
  }
}

/// The bytes are some references, and from the fourth on also what they refer to.
void check_heap(const fs::path& path, std::string_view bytes) {
  std::array<HeapReference, 3> references{};
  if (bytes.size() < sizeof(references)) return;
  std::memcpy(references.data(), bytes.data(), sizeof(references));
  create_file(path).close();
  const std::uint64_t start = fs::file_size(path);
  std::ofstream(path, std::ios::binary | std::ios::app) << bytes.substr(sizeof(references));
  GlobalHeap heap(open_file_read_only(path));
  for (HeapReference reference : references) {
    reference.collection_address += start;
    try {
      const auto array = heap.read(reference, sizeof(float));
      require(std::vector(array.begin(), array.end()).size() == reference.elements * sizeof(float),
              "an array is as long as its reference says");
    } catch (const Hdf5Error&) {
      continue;
    }
  }
}

}  // namespace

/// A script that edits the file, the messages that the file holds before that, and a heap.
bool take_hdf5(std::string_view input, const fs::path& folder) {
  const auto parts = parts_of(input, 3);
  check_heap(folder / "heap.h5", parts[2]);
  const fs::path path = folder / "scan.h5";
  const bool has_messages = !parts[1].empty() && accepts([&] { write_archive(path, parts[1]); });
  edit_all(has_messages ? make(H5Fopen, path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT) : create_file(path),
           parts[0]);

  const auto check_angles = [&] {
    std::vector<std::string> notes;
    for (const double angle : io::read_view_angles_degrees(path, notes))
      require(std::isfinite(angle), "angles are finite");
  };
  accepts(check_angles);
  const bool is_volume = accepts_volume(path);
  return any_accepts({[&] { check_frames(path); }, [&] { io::read_calibration(path); }}) || is_volume;
}

}  // namespace tactus::fuzz
