#include "io/formats/csv/table_file.hpp"

#include <cmath>

#include "io/fail.hpp"

namespace tactus::io {

void TableFile::write(std::int64_t frame, const ImageView& row) {
  constexpr std::size_t kBlockBytes = 1 << 16;
  const std::size_t cells = row.pixels.size() + row.greys.size();
  if (cells_ == 0) {
    cells_ = cells;
    write_heading(row);
  }
  if (cells != cells_) fail_in(file_.path(), "the rows change their length, from {} to {}", cells_, cells);
  const SeriesKey& series = row.label.series;
  unwritten_ += fmt::format("{},{},{},{}", frame, series.slice, series.contrast, series.set);
  if (has_times_) {
    const double time_s =
        (period_ms_ ? static_cast<double>(frame) * *period_ms_ : row.label.time_ms.value_or(NAN)) / 1000;
    unwritten_ += std::isnan(time_s) ? "," : fmt::format(",{:.10g}", time_s);
  }
  for (const float value : row.pixels) unwritten_ += std::isnan(value) ? "," : fmt::format(",{}", value);
  for (const int value : row.greys) unwritten_ += fmt::format(",{}", value);
  unwritten_ += '\n';
  if (unwritten_.size() < kBlockBytes) return;
  file_.append(unwritten_);
  unwritten_.clear();
}

void TableFile::finish() {
  file_.append(unwritten_);
  file_.commit();
}

void TableFile::write_heading(const ImageView& row) {
  unwritten_ = "frame,slice,contrast,set";
  if (has_times_) unwritten_ += ",time_s";
  for (int column = 0; column < row.width; ++column) {
    const std::string name =
        std::ssize(columns_) == row.width ? columns_[column] : fmt::format("value_{}", column);
    unwritten_ += row.kind == ImageKind::kComplex ? fmt::format(",{0}_re,{0}_im", name) : "," + name;
  }
  unwritten_ += '\n';
}

}  // namespace tactus::io
