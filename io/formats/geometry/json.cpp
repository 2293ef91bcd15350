#include "io/formats/geometry/json.hpp"

#include <algorithm>

#include "io/limits.hpp"
#include "io/system/input_file.hpp"

namespace tactus::io::geometry {
namespace {

/// Python writes these words, which JSON lacks. As nulls they are refused by their key, not by their offset.
std::string with_non_finite_as_null(std::string text) {
  for (const std::string_view word : {"NaN", "-Infinity", "Infinity"}) {
    std::string replaced;
    std::size_t start = 0;
    for (std::size_t at = 0; (at = text.find(word, start)) != std::string::npos; start = at + word.size()) {
      replaced.append(text, start, at - start).append("null");
    }
    text = replaced.append(text, start);
  }
  return text;
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  const InputFile file(path);
  if (file.size_bytes() > kMaxHeaderBytes)
    fail_in(path, "is not a JSON file of at most {} MiB", kMaxHeaderBytes / kMebibyte);
  return file.read_text(0, kMaxHeaderBytes);
}

Json parse_document(const std::filesystem::path& path, std::string text) {
  Json document;
  try {
    document = Json::parse(with_non_finite_as_null(std::move(text)), nullptr, true,
                           /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // The text begins with the library's own number for the error.
    fail_in(path, "is not valid JSON in UTF-8 ({})",
            cause.substr(0, std::min<std::size_t>(cause.find("; last read"), 200)));
  }
  if (document.contains("version")) {
    const Json& version = document["version"];
    if (!version.is_number()) fail_in(path, "\"version\" has to be the number 1");
    if (version.get<double>() > 1)
      fail_in(path, "is of version {}, but this Tactus reads version 1; update it", version.get<double>());
  }
  return document;
}

const Json& member(const Json& object, const char* key) {
  if (!object.contains(key)) fail("\"{}\" is missing", key);
  return object[key];
}

bool read_flag(const Json& object, const char* key) {
  if (!object.contains(key)) return false;
  if (!object[key].is_boolean()) fail("\"{}\" has to be true or false, without quotes", key);
  return object[key].get<bool>();
}

}  // namespace tactus::io::geometry
