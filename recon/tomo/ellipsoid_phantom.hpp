// Objects whose line integrals are known exactly, for tests and benchmarks.
#pragma once

#include <span>

#include "recon/tomo/problem.hpp"

namespace tactus::tomo {

/// An ellipsoid's attenuation adds to that of those which it overlaps.
struct Ellipsoid {
  double per_mm;
  Millimetres centre;
  Millimetres half_axes;
};

double attenuation_at(std::span<const Ellipsoid> phantom, const Millimetres& point);

/// Returns one view, row by row.
std::vector<float> transmission_through(std::span<const Ellipsoid> phantom, const ViewGeometry& view,
                                        bool is_parallel, Extent matrix);

/// A view from that angle about z, with the source twice as far from the axis as the detector.
ViewGeometry view_on_circle(double degrees, double source_mm, double pixel_mm);

}  // namespace tactus::tomo
