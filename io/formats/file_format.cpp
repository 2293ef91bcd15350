#include "io/formats/file_format.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "io/fail.hpp"
#include "io/system/pending_file.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

std::string in_prose(std::span<const std::string_view> items, std::string_view conjunction) {
  if (items.size() == 1) return std::string(items.front());
  return fmt::format("{} {} {}", fmt::join(items.first(items.size() - 1), ", "), conjunction, items.back());
}

}  // namespace

const FileFormat* format_by_content(const std::filesystem::path& path, const FormatFilter& filter) {
  std::optional<InputFile> file;
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) file.emplace(path);
  for (const FileFormat& format : file_formats()) {
    if (!filter(format)) continue;
    if (format.recognizes_path != nullptr ? format.recognizes_path(path)
                                          : file && format.has_signature(*file))
      return &format;
  }
  return nullptr;
}

const FileFormat* format_by_extension(const std::filesystem::path& path, const FormatFilter& filter) {
  const auto ends_name = [&](std::string_view extension) {
    return path.has_extension() && path.native().ends_with(extension);
  };
  for (const FileFormat& format : file_formats()) {
    if (filter(format) && std::ranges::any_of(split(format.extensions, " "), ends_name)) return &format;
  }
  return nullptr;
}

const FileFormat& output_format(const std::filesystem::path& path, const FormatFilter& filter) {
  const FileFormat* const format = format_by_extension(path, filter);
  if (format == nullptr)
    fail_in<UsageError>(path, "names no output format; end it in {}", list_extensions(filter));
  check_writable(path);
  return *format;
}

OpenDetectorReader* picture_reader_for(const InputFile& file) {
  for (const FileFormat& format : file_formats()) {
    if (format.is_picture && format.has_signature(file)) return format.open_frames;
  }
  return nullptr;
}

std::string list_format_names(const FormatFilter& filter, std::string_view conjunction) {
  std::vector<std::string_view> names;
  for (const FileFormat& format : file_formats()) {
    if (filter(format)) names.push_back(format.name);
  }
  return in_prose(names, conjunction);
}

std::string list_extensions(const FormatFilter& filter) {
  std::vector<std::string_view> extensions;
  for (const FileFormat& format : file_formats()) {
    if (filter(format)) std::ranges::copy(split(format.extensions, " "), std::back_inserter(extensions));
  }
  return in_prose(extensions, "or");
}

}  // namespace tactus::io
