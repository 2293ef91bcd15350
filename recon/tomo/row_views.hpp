// One form for every geometry: cone beams whose rows run the way that the source moves.
#pragma once

#include <vector>

#include "kernels/tomo/view_rows.hpp"
#include "recon/tomo/problem.hpp"

namespace tactus::tomo {

inline Millimetres unit(const Millimetres& vector) { return vector * (1 / length(vector)); }

struct RowViews {
  /// `shift` corrects the geometry. A parallel beam gets a source so far away that no pixel can tell.
  RowViews(const ScanGeometry& geometry, Extent matrix, const Millimetres& centre, const AxisShift& shift);

  /// Returns a view's geometry with the detector's own columns and rows.
  ViewGeometry as_stored(int view) const;
  /// Takes a point to (column, row, 1) times its depth, which is 1 on the detector.
  Transform to_pixels(int view) const;
  /// The sides of a pixel, as it is magnified at `point`.
  std::array<double, 2> pixel_mm_at(int view, const Millimetres& point) const;
  int count() const { return static_cast<int>(views.size()); }

  RowLayout layout;
  bool is_parallel;
  bool is_transposed;
  std::vector<ViewGeometry> views;
};

}  // namespace tactus::tomo
