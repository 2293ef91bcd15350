// ITK's MetaImage: lines of "Key = value", of which the last says where the values are.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/system/input_file.hpp"

namespace tactus::io {

bool is_metaimage(const InputFile& file);

class MetaHeader {
 public:
  explicit MetaHeader(const InputFile& file);

  const std::filesystem::path& path() const { return path_; }
  std::size_t size_bytes() const { return size_bytes_; }
  bool has(std::string_view key) const;
  /// Returns the first of these synonyms that is present, or else the last.
  std::string_view any_of(std::initializer_list<std::string_view> keys) const;
  std::string_view text(std::string_view key) const;
  bool is_set(std::string_view key) const;
  std::vector<double> numbers(std::string_view key, std::size_t count) const;
  double number(std::string_view key, double otherwise) const;

  /// Returns one number for each axis.
  std::vector<double> sides() const;
  /// Returns nothing if the header states no spacing.
  std::vector<double> spacing() const;
  /// Returns the length that DistanceUnits stands for.
  double unit_mm() const;
  /// Returns the files that hold the values, in their order. The header's own file may be the one.
  std::vector<std::filesystem::path> data_files() const;

 private:
  std::size_t axes() const;

  std::filesystem::path path_;
  std::map<std::string, std::string> values_;
  std::size_t size_bytes_ = 0;
};

}  // namespace tactus::io
