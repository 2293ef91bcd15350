#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "io/fail.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::io {

template <class Create>
struct OutputFormat {
  std::string_view extension;
  Create* create;
};

/// The format that the extension of `path` names, once it is clear that `path` can be written.
template <class Create>
Create* choose_format(std::span<const OutputFormat<Create>> formats, const std::filesystem::path& path) {
  std::string known;
  for (const auto& [extension, create] : formats) {
    if (path.extension() == extension) {
      check_writable(path);
      return create;
    }
    known += fmt::format("{}{}", known.empty() ? "" : ", ", extension);
  }
  fail_in<UsageError>(path, "names no output format; end it in one of {}", known);
}

}  // namespace tactus::io
