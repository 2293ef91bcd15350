#include "tools/service/storage/history_folder.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <nlohmann/json.hpp>
#include <regex>
#include <utility>

#include "io/fail.hpp"
#include "tools/service/http/json_input.hpp"
#include "tools/service/jobs/durable_file.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;

constexpr int kHistoryVersion = 1;
constexpr const char* kIdMark = "ids-up-to";

std::uint32_t crc32_of(const Json& content) {
  const std::string text = format_json(content);
  boost::crc_32_type crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

}  // namespace

HistoryFolder::HistoryFolder(fs::path path) : path_(std::move(path)) {
  make_private_folder(path_);
  lock_ = lock_folder(path_);
  remove_leftovers(path_);
  if (const std::vector<ScanId> marks = numbers(kIdMark); !marks.empty()) reserved_id_ = marks.back();
}

std::string HistoryFolder::name_of(const char* kind, std::int64_t number) {
  return fmt::format("{}-{}.json", kind, number);
}

std::vector<std::int64_t> HistoryFolder::numbers(const std::string& kind) const {
  const std::regex pattern(kind + R"(-(\d{1,15})(\.json)?)");
  std::vector<std::int64_t> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (std::smatch match; std::regex_match(name, match, pattern)) found.push_back(std::stoll(match[1]));
  }
  std::ranges::sort(found);
  return found;
}

Json HistoryFolder::read(const std::string& name) const {
  const std::string text = read_whole(path_ / name);
  try {
    const Json file = parse_object(text);
    if (file.at("version") == kHistoryVersion && file.at("crc32") == crc32_of(file.at("content")))
      return file.at("content");
  } catch (const std::exception&) {
    // Its text may quote the file, and so a patient's name.
  }
  io::fail_in(path_ / name, "is damaged, or from a later version");
}

void HistoryFolder::write(const std::string& name, const Json& content) const {
  const Json file{{"version", kHistoryVersion}, {"crc32", crc32_of(content)}, {"content", content}};
  write_durably(path_ / name, format_json(file) + "\n");
}

void HistoryFolder::remove(const std::string& name) const { fs::remove(path_ / name); }

void HistoryFolder::reserve_ids(ScanId highest) {
  const auto mark = [&](ScanId id) { return path_ / fmt::format("{}-{}", kIdMark, id); };
  if (!fs::exists(mark(reserved_id_))) write_durably(mark(reserved_id_), "");
  fs::rename(mark(reserved_id_), mark(highest));
  reserved_id_ = highest;
  flush_to_disk(path_);
}

}  // namespace tactus::service
