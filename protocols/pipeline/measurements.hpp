// What a stage offers beside images: curves and contours. It gives one row of numbers for each frame, and the
// names of the columns say what they mean. So the same row serves as a line of a CSV file, as an MRD image
// with the attribute Columns, and as what the dashboard draws.
//
//     NAME_0_x_px, NAME_0_y_px, NAME_1_x_px, ...   the points of a contour, in the first output's pixels
//     NAME_open                                    1 if that contour's ends are not joined
//     NAME_quality, or else quality                how far that contour is to be trusted, from 0 to 1
//     NAME_mm2, NAME_ml_per_s, ...                 a curve with a unit
//     any other name                               a curve without one
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tactus::protocols {

/// One frame's value of a curve. It is NaN if the frame has none.
struct Reading {
  std::string name;
  std::string unit;
  float value;
};

struct Contour {
  std::string name;
  bool is_closed;
  float quality;  ///< NaN if the stage does not judge it
  /// Points are columns and rows, counted from the centre of the first pixel. NaN interrupts the line.
  std::vector<std::array<float, 2>> points;
};

/// Something that a built-in stage looks for in each frame, and may fail to find.
struct Target {
  std::string noun;
  std::string advice;  ///< what to try if it is never found
  /// The stage's row is recognized by these, also in a service's replies. The first is 0 if it is not found.
  std::vector<std::string> columns;
};

/// Returns null unless these are the columns of a stage that has a target.
const Target* target_of(const std::vector<std::string>& columns);

/// What one output of a protocol has measured in one frame.
struct Measurements {
  std::string output;
  std::vector<Reading> readings = {};
  std::vector<Contour> contours = {};
  const Target* target = nullptr;
  bool misses_target = false;
};

/// Tells from the names of a row's columns which curves and contours it holds.
class RowLayout {
 public:
  explicit RowLayout(const std::vector<std::string>& columns);

  Measurements read(const std::string& output, std::span<const float> row) const;

 private:
  struct CurveColumn {
    std::string name;
    std::string unit;
    std::size_t column;
  };
  struct ContourColumns {
    std::string name;
    std::size_t first;
    std::size_t points;
    std::optional<std::size_t> open;
    std::optional<std::size_t> quality;
  };

  const Target* target_;
  std::vector<CurveColumn> curves_;
  std::vector<ContourColumns> contours_;
};

/// Counts the frames in which one output's target was not found.
struct TargetCount {
  const Target* target = nullptr;
  std::int64_t frames = 0;
  std::int64_t misses = 0;

  void add(bool is_miss);
  /// Tells the user about the misses. Call it only if there are any.
  std::string note() const;
};

}  // namespace tactus::protocols
