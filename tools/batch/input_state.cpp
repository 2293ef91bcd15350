#include "tools/batch/input_state.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <ratio>
#include <string>

#include "io/limits.hpp"
#include "io/system/input_file.hpp"
#include "kernels/error.hpp"

namespace tactus::tools::batch {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// Returns zeros if there is no such file.
struct stat status_of(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return status;
}

std::int64_t to_ns(const timespec& time) { return time.tv_sec * std::nano::den + time.tv_nsec; }

/// While the stamp stays the same, so do the contents.
std::string stamp_of(const fs::path& file) {
  const struct stat status = status_of(file);
  return fmt::format("{} {} {}", status.st_ino, to_ns(status.st_mtim), to_ns(status.st_ctim));
}

/// Returns "" if the file cannot be read. A CRC would not do, since the CRCs within a PNG cancel it.
std::string hash_of(const fs::path& path) {
  try {
    const io::InputFile file(path);
    std::string hash = "0";
    for (std::uint64_t at = 0; at < file.size_bytes(); at += io::kMebibyte) {
      const std::hash<std::string> of;
      hash = fmt::format("{:016x}", of(fmt::format("{}{}", hash, of(file.read_text(at, io::kMebibyte)))));
    }
    return hash;
  } catch (const Error&) {
    return "";
  }
}

// JSON holds only UTF-8, and a name may be any bytes.

std::string percent_encoded(const std::string& name) {
  std::string text;
  for (const unsigned char letter : name)
    text += letter == '%' || letter > '~' ? fmt::format("%{:02X}", letter) : std::string(1, letter);
  return text;
}

std::string percent_decoded(const std::string& text) {
  std::string name;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '%' ? 3 : 1)
    name += text[at] == '%' ? static_cast<char>(std::strtol(text.substr(at + 1, 2).c_str(), nullptr, 16))
                            : text[at];
  return name;
}

}  // namespace

std::int64_t modified_ns(const fs::path& file) { return to_ns(status_of(file).st_mtim); }
std::int64_t changed_ns(const fs::path& file) { return to_ns(status_of(file).st_ctim); }

Json describe_inputs(const InputFiles& files, std::int64_t read_ns) {
  Json described = Json::array();
  for (const fs::path& file : files) {
    Json state{{"path", percent_encoded(file)},
               {"bytes", status_of(file).st_size},
               {"stamp", stamp_of(file)},
               {"hash", hash_of(file)}};
    if (changed_ns(file) > read_ns) state["stamp"] = state["hash"] = nullptr;
    described.push_back(state);
  }
  return described;
}

bool are_unchanged(const Json& described, const std::function<InputFiles()>& list) {
  InputFiles files;
  for (const Json& state : described) {
    const fs::path file = percent_decoded(state.at("path"));
    if (state.at("bytes") != status_of(file).st_size) return false;
    if (state.at("stamp") != stamp_of(file) && state.at("hash") != hash_of(file)) return false;
    files.insert(file);
  }
  return std::ranges::includes(files, list());
}

}  // namespace tactus::tools::batch
