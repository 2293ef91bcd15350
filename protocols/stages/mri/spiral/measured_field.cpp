#include "protocols/stages/mri/spiral/measured_field.hpp"

#include <algorithm>
#include <cmath>

namespace tactus::protocols {
namespace {

double echo_spacing_s(const Settings& settings, const io::ScanDescription& scan) {
  if (const std::optional<double> ms = settings.number("echo_spacing_ms")) return 1e-3 * *ms;
  constexpr double kLeastSpacingMs = 0.01;
  const std::vector<double>& times_ms = scan.sequence.echo_times_ms;
  if (times_ms.size() < 2 || !(std::abs(times_ms[1] - times_ms[0]) >= kLeastSpacingMs)) {
    throw Error(
        "field_map=echoes needs two echoes, but the header states no two different echo times; set "
        "echo_spacing_ms, or give a file as the field_map");
  }
  return 1e-3 * (times_ms[1] - times_ms[0]);
}

}  // namespace

MeasuredField::MeasuredField(Stream& stream, const Settings& settings, const io::ScanDescription& scan)
    : field(stream, {scan.matrix_x, scan.matrix_y}), spacing_s(echo_spacing_s(settings, scan)) {}

void MeasuredField::measure_span() {
  constexpr double kShareLeftOut = 0.002;  // at either end
  std::vector<mri::FieldSample> samples = field.samples(spacing_s);
  std::ranges::sort(samples, {}, &mri::FieldSample::hertz);
  double total = 0;
  for (const mri::FieldSample& sample : samples) total += sample.signal;
  if (!(total > 0)) return;
  mean_hz = 0;
  for (double below = 0; const auto& [hertz, signal] : samples) {
    if (below <= kShareLeftOut) lowest_hz = hertz;
    if (below <= 1 - kShareLeftOut) highest_hz = hertz;
    below += signal / total;
    mean_hz += hertz * signal / total;
  }
}

double MeasuredField::centre_hz(double range_hz) const {
  return highest_hz - lowest_hz <= 2 * range_hz
             ? (lowest_hz + highest_hz) / 2
             : std::clamp(mean_hz, lowest_hz + range_hz, highest_hz - range_hz);
}

double MeasuredField::share_beyond(double low_hz, double high_hz) const {
  double total = 0;
  double beyond = 0;
  for (const auto& [hertz, signal] : field.samples(spacing_s)) {
    total += signal;
    if (hertz < low_hz || hertz > high_hz) beyond += signal;
  }
  return total > 0 ? beyond / total : 0;
}

}  // namespace tactus::protocols
