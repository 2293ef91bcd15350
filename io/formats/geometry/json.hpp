// What geometry files and pose files share. Errors about a member name its key, and no file.
#pragma once

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "io/fail.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io::geometry {

using Json = nlohmann::json;

std::string read_text(const std::filesystem::path& path);
/// Parses the text, and checks its version.
Json parse_document(const std::filesystem::path& path, std::string text);

const Json& member(const Json& object, const char* key);
/// A flag that is missing is false.
bool read_flag(const Json& object, const char* key);

template <std::size_t Count>
std::optional<std::array<double, Count>> numbers_in(const Json& list) {
  if (!list.is_array() || list.size() != Count) return std::nullopt;
  std::array<double, Count> numbers{};
  for (std::size_t i = 0; i < Count; ++i) {
    if (!list[i].is_number()) return std::nullopt;
    numbers[i] = list[i].get<double>();
  }
  return numbers;
}

/// A row of a matrix that acts on points.
struct AffineRow {
  Millimetres linear;
  double offset;
};

template <std::size_t Rows>
std::array<AffineRow, Rows> read_matrix(const Json& object) {
  const Json& list = member(object, "matrix");
  std::array<AffineRow, Rows> rows{};
  for (std::size_t i = 0; i < Rows; ++i) {
    const auto row = list.is_array() && list.size() == Rows ? numbers_in<4>(list[i]) : std::nullopt;
    if (!row) fail("\"matrix\" has to be {} rows of 4 finite numbers", Rows);
    rows[i] = {{(*row)[0], (*row)[1], (*row)[2]}, (*row)[3]};
  }
  return rows;
}

}  // namespace tactus::io::geometry
