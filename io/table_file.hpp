#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "io/image_sink.hpp"
#include "io/pending_file.hpp"

namespace tactus::io {

/// CSV with a row for each frame, of images that are one row high. What is not a number is an empty cell.
class TableFile {
 public:
  /// Without names, the columns are numbered.
  TableFile(std::filesystem::path path, std::vector<std::string> columns)
      : file_(std::move(path)), columns_(std::move(columns)) {}

  /// Adds the column time_s, which stays empty without a period. Before the first row.
  void add_times(std::optional<double> period_ms) { period_ms_ = period_ms.value_or(NAN); }
  void write(std::int64_t frame, const ImageView& row);
  void finish();

 private:
  void write_heading(const ImageView& row);

  PendingFile file_;
  std::vector<std::string> columns_;
  std::optional<double> period_ms_;
  std::size_t cells_ = 0;
  std::string unwritten_;
};

}  // namespace tactus::io
