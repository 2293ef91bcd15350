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
  /// The first of these synonyms that is present, else the last.
  std::string_view any_of(std::initializer_list<std::string_view> keys) const;
  std::string_view text(std::string_view key) const;
  bool is_set(std::string_view key) const;
  std::vector<double> numbers(std::string_view key, std::size_t count) const;
  double number(std::string_view key, double otherwise) const;

  /// One number for each axis.
  std::vector<double> sides() const;
  /// Empty if there is none.
  std::vector<double> spacing() const;
  /// What DistanceUnits stands for.
  double unit_mm() const;
  /// The files that hold the values, in their order. It may be the header's own.
  std::vector<std::filesystem::path> data_files() const;

 private:
  std::size_t axes() const;

  std::filesystem::path path_;
  std::map<std::string, std::string> values_;
  std::size_t size_bytes_ = 0;
};

}  // namespace tactus::io
