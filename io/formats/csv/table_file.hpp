#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/image_sink.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::io {

/// CSV with a row for each frame, of images that are one row high. What is not a number is an empty cell.
class TableFile {
 public:
  /// Without names, the columns are numbered.
  TableFile(std::filesystem::path path, std::vector<std::string> columns)
      : file_(std::move(path)), columns_(std::move(columns)) {}

  /// Adds the column time_s, by the period if there is one, else of the rows' own times. Before the first
  /// row.
  void add_times(std::optional<double> period_ms) {
    has_times_ = true;
    period_ms_ = period_ms;
  }
  void write(std::int64_t frame, const ImageView& row);
  void finish();

 private:
  void write_heading(const ImageView& row);

  PendingFile file_;
  std::vector<std::string> columns_;
  bool has_times_ = false;
  std::optional<double> period_ms_;
  std::size_t cells_ = 0;
  std::string unwritten_;
};

}  // namespace tactus::io
