#include "io/ingest/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <string_view>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;
/// Ramps and gradient errors carry a trajectory this far past its nominal edge.
constexpr float kOvershoot = 1.25F;

bool is_stated(const mrd::EncodingSpace& space) { return space.matrix[0] > 0 && space.matrix[1] > 0; }

void check_matrix(const mrd::EncodingSpace& space, int limit) {
  const auto [x, y] = space.matrix;
  if (!is_stated(space)) fail("the header states no matrix size; export the scan again");
  if (x > limit || y > limit) {
    fail("the matrix of {} x {} exceeds the limit of {} a side; check that the header is right", x, y, limit);
  }
}

std::array<float, 3> in_millimetres(std::array<float, 3> field_of_view, Notes& notes) {
  auto& [x, y, thickness] = field_of_view;
  const float longer = std::max(x, y);
  if (longer == 0 || longer >= 1) return field_of_view;
  notes.say("the field of view is taken to be in metres");
  if (thickness < longer) thickness *= 1000;  // such files often leave a thickness in mm
  x *= 1000;
  y *= 1000;
  return field_of_view;
}

float sample_step(const mrd::EncodingSpace& encoded, const mrd::EncodingSpace& recon, int axis) {
  const float step = recon.field_of_view_mm[axis] / encoded.field_of_view_mm[axis];
  if (step >= 1.0F / 16 && step <= 16) return step;
  // A field of view is missing, or the two are in different units: a larger matrix is then oversampling.
  return std::min(1.0F, static_cast<float>(recon.matrix[axis]) / encoded.matrix[axis]);
}

/// Spokes and spirals have one resolution. Their headers often hold the number of readouts as the y matrix.
void make_round(Encoding& encoding) {
  const auto [x_mm, y_mm, thickness_mm] = encoding.field_of_view_mm;
  const float aspect =
      x_mm > 0 && y_mm > 0 ? y_mm / x_mm : static_cast<float>(encoding.matrix[1]) / encoding.matrix[0];
  encoding.step[1] = encoding.step[0] * aspect;
  encoding.width[1] = encoding.width[0] * aspect;
}

/// The recon space of spokes and spirals may hold that number too, and always does where the encoded space
/// stands in for it.
void square_pixels(Encoding& encoding, Notes& notes) {
  const auto [x_mm, y_mm, thickness_mm] = encoding.field_of_view_mm;
  auto& [columns, rows] = encoding.matrix;
  const float square_rows = std::round(columns * y_mm / x_mm);
  if (!(square_rows >= 1 && square_rows <= kMaxMatrix)) return;
  if (rows <= kOvershoot * square_rows && square_rows <= kOvershoot * rows) return;
  notes.say(
      fmt::format("the y matrix of {} is taken to count readouts, and the image gets square pixels", rows));
  rows = static_cast<int>(square_rows);
}

float longer(const std::array<float, 2>& sides) { return std::max(sides[0], sides[1]); }

/// Returns the reach of a trajectory that counts encoded samples.
float edge_in_samples(const Encoding& encoding) {
  return longer({encoding.width[0] / encoding.step[0], encoding.width[1] / encoding.step[1]}) / 2;
}

TrajectoryUnits guess_units(const Encoding& encoding, float reach) {
  const float edge = std::max(longer(encoding.width) / 2, edge_in_samples(encoding));
  const auto reaches = [&](float nominal) {
    return reach >= 0.7F * nominal && reach <= kOvershoot * nominal;
  };
  if (reach >= 0.1F && reach <= 0.5F * kOvershoot) return TrajectoryUnits::kCyclesPerPixel;
  if (reaches(1)) return TrajectoryUnits::kFractionOfEdge;
  if (reaches(kPi) && !reaches(edge)) return TrajectoryUnits::kRadiansPerPixel;
  if (reaches(edge) || (reach > kPi && reach < edge)) return TrajectoryUnits::kCyclesPerFieldOfView;
  fail(
      "the trajectory reaches {:.4g}, which fits no known units (0.5, 1, pi or {:.4g}); set trajectory_units "
      "to its value at the edge of k-space",
      reach, edge);
}

void note_units(float reach, std::string_view units, Notes& notes) {
  notes.say(fmt::format("the trajectory reaches {:.4g} and is taken to be in {}; trajectory_units sets them",
                        reach, units));
}

/// Sequence tools give k per unit of length, as Pulseq does per metre. Returns nothing unless that explains
/// the reach best.
std::optional<KPoint> scale_per_length(const Encoding& encoding, float reach, Notes& notes) {
  constexpr float kLooseFit = 0.1F;
  constexpr float kCloseFit = 0.02F;
  const float x_mm = encoding.field_of_view_mm[0];
  const float y_mm = encoding.field_of_view_mm[1];
  if (x_mm == 0 || y_mm == 0) return std::nullopt;
  const auto misfit = [&](float nominal) { return std::abs(reach / nominal - 1); };
  const float edge = longer(encoding.width) / 2;
  float tolerance = std::min(kLooseFit, misfit(edge_in_samples(encoding)));
  if (reach <= kOvershoot * edge) {
    // Here, a trajectory in the usual units may merely stop short.
    if (std::min({misfit(0.5F), misfit(1), misfit(kPi), misfit(edge), tolerance}) < kCloseFit)
      return std::nullopt;
    tolerance = kCloseFit;
  }
  const float edge_per_mm = longer({encoding.width[0] / x_mm, encoding.width[1] / y_mm}) / 2;
  for (const auto& [length_mm, length] :
       {std::pair(1000.0F, "metre"), {10.0F, "centimetre"}, {1.0F, "millimetre"}}) {
    for (const auto& [cycle, angle] : {std::pair(1.0F, "cycles"), {2 * kPi, "radians"}}) {
      const float unit = cycle * length_mm;
      if (!(misfit(unit * edge_per_mm) < tolerance)) continue;
      note_units(reach, fmt::format("{} per {}", angle, length), notes);
      return KPoint{x_mm / unit, y_mm / unit};
    }
  }
  return std::nullopt;
}

/// Scales a trajectory whose edge is at `edge`, whatever the matrix.
KPoint scale_normalized(const Encoding& encoding, float edge, Notes& notes) {
  const auto [width_x, width_y] = encoding.width;
  const auto [matrix_x, matrix_y] = encoding.matrix;
  if (width_x <= kOvershoot * matrix_x) return {width_x / (2 * edge), width_y / (2 * edge)};
  // Nobody acquires much more than the image holds: this header counts samples as its encoded matrix.
  notes.say("the encoded space is finer than the image; the trajectory is taken to span the image's matrix");
  return {matrix_x / (2 * edge), matrix_y / (2 * edge)};
}

}  // namespace

Encoding resolve_encoding(const mrd::EncodingHeader& header, Notes& notes) {
  const mrd::EncodingSpace& recon = is_stated(header.recon) ? header.recon : header.encoded;
  const mrd::EncodingSpace& encoded = is_stated(header.encoded) ? header.encoded : header.recon;
  check_matrix(recon, kMaxMatrix);
  check_matrix(encoded, kMaxEncodedMatrix);
  if (!is_stated(header.recon))
    notes.say("the header has no recon space; the encoded space stands in for it");

  Encoding encoding;
  encoding.matrix = recon.matrix;
  encoding.field_of_view_mm = in_millimetres(recon.field_of_view_mm, notes);
  for (const int axis : {0, 1}) {
    encoding.step[axis] = sample_step(encoded, recon, axis);
    encoding.width[axis] = encoding.step[axis] * encoded.matrix[axis];
  }
  if (header.trajectory == "radial" || header.trajectory == "goldenangle" || header.trajectory == "spiral") {
    if (recon.matrix[1] == encoded.matrix[1]) square_pixels(encoding, notes);
    make_round(encoding);
  }
  // Converters that do not know the centre write 0.
  const int stated_center = header.center_line.value_or(0);
  const bool plausible = stated_center > 0 && stated_center < encoded.matrix[1];
  encoding.center_line = plausible ? stated_center : encoded.matrix[1] / 2;
  return encoding;
}

float trajectory_reach(std::span<const KPoint> trajectory) {
  float side = 0;
  float radius_squared = 0;
#pragma omp simd reduction(max : side, radius_squared)
  for (std::size_t i = 0; i < trajectory.size(); ++i) {  // NOLINT(modernize-loop-convert): for OpenMP
    const float x = trajectory[i].x;
    const float y = trajectory[i].y;
    const float squared = x * x + y * y;
    const bool exists = squared < INFINITY;
    side = std::max(side, exists ? std::max(std::abs(x), std::abs(y)) : 0.0F);
    radius_squared = std::max(radius_squared, exists ? squared : 0.0F);
  }
  // A few spokes may all miss the axes, but only the corners of a square lie this far out.
  const float radius = std::sqrt(radius_squared);
  return radius < 1.1F * side ? radius : side;
}

KPoint trajectory_scale(const Encoding& encoding, TrajectoryUnits units, float reach, Notes& notes) {
  const bool guessed = units == TrajectoryUnits::kAuto;
  if (guessed) {
    if (const std::optional<KPoint> scale = scale_per_length(encoding, reach, notes)) return *scale;
    units = guess_units(encoding, reach);
  }
  const auto assume = [&](const char* name) {
    if (guessed) note_units(reach, name, notes);
  };
  switch (units) {
    case TrajectoryUnits::kCyclesPerPixel:
      if (std::abs(reach - 0.5F) > 0.05F) assume("cycles per pixel");
      return scale_normalized(encoding, 0.5F, notes);
    case TrajectoryUnits::kFractionOfEdge:
      assume("fractions of the edge of k-space");
      return scale_normalized(encoding, 1, notes);
    case TrajectoryUnits::kRadiansPerPixel:
      assume("radians per pixel");
      return scale_normalized(encoding, kPi, notes);
    default:
      if (guessed && reach > kOvershoot * longer(encoding.width) / 2) {
        assume("cycles per oversampled field of view");
        return {encoding.step[0], encoding.step[1]};
      }
      assume("cycles per field of view");
      return {1, 1};
  }
}

}  // namespace tactus::io
