// A file is a stream of MRD messages: a text with the format's version, one with the id, one for each coil's
// name, and the readout. The CRC-32 of all that follows as eight hexadecimal digits.
#include "tools/service/scans/noise_store.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "io/fail.hpp"
#include "io/mrd/message.hpp"
#include "io/system/input_file.hpp"
#include "tools/service/jobs/durable_file.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;
using io::mrd::MessageId;

constexpr std::string_view kNoiseFormat = "tactus noise 1";
constexpr std::size_t kMostNoiseBytes = io::kMebibyte;  // The readout of 256 coils takes half of this.
constexpr std::size_t kChecksumBytes = 8;

std::string checksum_of(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return fmt::format("{:08x}", crc.checksum());
}

std::string encode_noise(const StoredNoise& noise) {
  std::string bytes;
  io::mrd::append_text(bytes, MessageId::kText, kNoiseFormat);
  io::mrd::append_text(bytes, MessageId::kText, noise.id);
  for (const std::string& name : noise.coil_names) io::mrd::append_text(bytes, MessageId::kText, name);
  bytes += noise.readout;
  return bytes + checksum_of(bytes);
}

StoredNoise decode_noise(std::string_view file) {
  std::string_view rest = file.substr(0, file.size() - std::min(file.size(), kChecksumBytes));
  if (file.substr(rest.size()) != checksum_of(rest)) io::fail("its checksum is wrong");
  std::vector<std::string> texts;
  io::mrd::Message message = io::mrd::Message::take_first(rest);
  for (; message.id() == MessageId::kText; message = io::mrd::Message::take_first(rest))
    texts.emplace_back(message.text());
  if (texts.size() < 2 || texts[0] != kNoiseFormat || message.id() != MessageId::kAcquisition)
    io::fail("it is not of the format {:?}", kNoiseFormat);
  return {texts[1], {texts.begin() + 2, texts.end()}, std::string(message.bytes())};
}

void mark_as_used(const fs::path& file) {
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
}

}  // namespace

void NoiseStore::keep(const StoredNoise& noise) {
  const std::string bytes = encode_noise(noise);
  if (bytes.size() > kMostNoiseBytes) io::fail("its id and its coils' names are too long");
  const fs::path file = path_of(noise.id);
  const std::lock_guard lock(writing_);
  make_private_folder(folder_);
  remove_leftovers(folder_);
  write_durably(file, bytes);
  mark_as_used(file);
  make_room_beside(file);
}

void NoiseStore::remove(const std::string& id) {
  std::error_code ignored;
  fs::remove(path_of(id), ignored);
}

std::optional<StoredNoise> NoiseStore::find(const std::string& id) const {
  const fs::path file = path_of(id);
  if (std::error_code missing; !fs::exists(file, missing)) return std::nullopt;
  std::optional<StoredNoise> noise = read(file);
  if (noise) mark_as_used(file);
  return noise;
}

std::vector<std::string> NoiseStore::ids() const {
  std::vector<std::string> ids;
  for (const fs::path& file : files()) {
    if (std::optional<StoredNoise> noise = read(file)) ids.push_back(std::move(noise->id));
  }
  std::ranges::sort(ids);
  return ids;
}

/// A client chooses the id, so only its hash goes into a file's name.
fs::path NoiseStore::path_of(const std::string& id) const {
  const boost::uuids::name_generator_sha1 hash(boost::uuids::ns::oid());
  return folder_ / (boost::uuids::to_string(hash(id)) + ".noise");
}

std::vector<fs::path> NoiseStore::files() const {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, missing)) {
    if (entry.path().extension() == ".noise") files.push_back(entry.path());
  }
  return files;
}

std::optional<StoredNoise> NoiseStore::read(const fs::path& file) const {
  try {
    StoredNoise noise = decode_noise(io::InputFile(file).read_text(0, kMostNoiseBytes));
    if (path_of(noise.id) != file) io::fail("it holds another measurement than its name says");
    return noise;
  } catch (const Error& flaw) {
    log_.warning("noise_unreadable", {{"file", file.string()}, {"cause", flaw.what()}});
    return std::nullopt;
  }
}

/// The newest file stays even if the clock has been set back.
void NoiseStore::make_room_beside(const fs::path& newest) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> others;
  for (const fs::path& file : files()) {
    if (file != newest) others.emplace_back(fs::last_write_time(file, ignored), file);
  }
  std::ranges::sort(others, std::greater());
  for (; others.size() >= most_measurements_; others.pop_back()) fs::remove(others.back().second, ignored);
}

}  // namespace tactus::service
