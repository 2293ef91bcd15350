// Off-resonance, and trajectories from the gradients' responses.
#include "kernels/map.hpp"
#include "recon/mri/spiral/echo_field.hpp"
#include "recon/mri/spiral/gradient_response.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

/// A plane is interpolated exactly between the cells' centres, and its corners exceed the range.
double segment_phasors(Stream& stream, int cell_pixels) {
  constexpr Extent kCells{7, 5};
  constexpr double kRangeHz = 70;
  constexpr double kCentreHz = -15;
  const Extent matrix{kCells.width * cell_pixels, kCells.height * cell_pixels};
  const auto plane = [](double u, double v) { return 9 * u - 11 * v; };
  const Mirrored cells(stream, tabulate(kCells.area(), [&](int i) {
                         const auto [row, column] = std::div(i, kCells.width);
                         return static_cast<float>(plane(column, row));
                       }));
  const Mirrored times_s(stream, std::vector{-1e-3F, 2e-3F, 0.03F});
  const auto phasors = poisoned<Complex>(stream, 3 * matrix.area());
  map(stream, {matrix.width, 3 * matrix.height},
      SegmentPhasors{{cells.device(), kCells, cell_pixels, -2},
                     kRangeHz,
                     matrix,
                     times_s.device(),
                     phasors.data(),
                     kCentreHz});

  return deviation(download(stream, phasors), [&](int i) {
    const auto place = [&](int pixel, int count) {
      return std::clamp((pixel - (cell_pixels - 1) / 2.0) / cell_pixels, 0.0, count - 1.0);
    };
    const auto [y, x] = std::div(i % matrix.area(), matrix.width);
    const double hertz = -2 * plane(place(x, kCells.width), place(y, kCells.height));
    return wave(-std::clamp(hertz - kCentreHz, -kRangeHz, kRangeHz) * times_s.host[i / matrix.area()]);
  });
}

double demodulated_readouts(Stream& stream) {
  constexpr int kSamples = 37;
  Random random;
  const Mirrored data(stream, random.complexes(2 * 3 * kSamples));
  const Mirrored factors(stream, random.complexes(kSamples));
  const auto result = poisoned<Complex>(stream, 2 * 3 * kSamples);
  map(stream, {kSamples, 2 * 3},
      DemodulateReadouts{{2, 3, kSamples, nullptr, data.device()}, factors.device(), result.data()});
  return deviation(download(stream, result), [&](int i) { return data[i] * factors[i % kSamples]; });
}

/// The segments have to give the wave of each difference of two frequencies in their range, at each sample.
/// The error is the largest.
double segment_fit(Stream& /*stream*/, double range_hz) {
  const mri::ReadoutTimes readout{.samples = 301, .first_s = 1e-4, .dwell_s = 2e-5};
  const mri::SegmentDesign design = mri::design_segments(range_hz, readout);
  double largest = 0;
  for (int step = -40; step <= 40; ++step) {
    const double hertz = 2 * range_hz * step / 40;
    for (int sample = 0; sample < readout.samples; sample += 5) {
      const auto term = [&](int segment) {
        return wave(hertz * design.times_s[segment]) *
               exact(design.weights[segment * readout.samples + sample]);
      };
      const double error = std::abs(sum_over(design.times_s.size(), term) - wave(hertz * readout.of(sample)));
      largest = worse(largest, error);
    }
  }
  return largest;
}

/// The phase wraps twice across an ellipse in noisy air. The error is the worst inside, in turns.
double field_of_echoes(Stream& stream, Extent matrix) {
  const auto place = [&](int i) {
    const auto [y, x] = std::div(i, matrix.width);
    return Exact(1.0 * x / matrix.width - 0.5, 1.0 * y / matrix.height - 0.5);
  };
  const auto turns = [&](int i) {
    return 2.7 + 2.5 * place(i).real() + 2 * place(i).real() * place(i).imag();
  };
  Random random;
  const auto echo = [&](int number) {
    return Mirrored(stream, tabulate(matrix.area(), [&](int i) {
                      const Exact body = wave(3 * place(i).imag() - number * turns(i));
                      const Exact noise = 0.03 * Exact{random.real(), random.real()};
                      return single(1e4 * ((std::abs(place(i)) < 0.4 ? body : 0) + noise));
                    }));
  };
  const auto first = echo(0);
  const auto second = echo(1);
  const mri::EchoField field(stream, matrix);
  field.expect_mean(-2.4);
  field.take_first_echo(first.device());
  field.take_second_echo(second.device());

  DeviceFieldMap found = field.on_device(1);
  const std::vector<float> values = download(stream, found.values, found.cells.area());
  found.values = values.data();
  double error = 0;
  for (int i = 0; i < matrix.area(); ++i) {
    if (std::abs(place(i)) < 0.35)
      error = worse(error, std::abs(found.hertz_at(i % matrix.width, i / matrix.width) - turns(i)));
  }
  return error;
}

/// Each gradient has a gain and a delay, and x an echo long after. The plane is oblique and not square, and
/// the second readout is shorter. The error is relative to the correction.
double filtered_trajectory(Stream& stream, double dwell_s) {
  constexpr double kDurationS = 3e-3;
  constexpr float kAspect = 0.75F;
  const auto respond = [](int axis, const auto& delayed) {
    constexpr std::array kDelaysS{6e-6, -3e-6, 11e-6};
    return (0.99 + 0.01 * axis) * delayed(kDelaysS[axis]) + (axis == 0 ? 0.02 : 0) * delayed(7e-4);
  };
  const mri::GradientResponse response(tabulate(4000, [&](int row) {
    const auto delayed = [&](double delay_s) { return wave(-10.0 * row * delay_s); };
    return mri::ResponseRow{10.0 * row, {respond(0, delayed), respond(1, delayed), respond(2, delayed)}};
  }));
  const int samples = static_cast<int>(kDurationS / dwell_s);
  const mri::ResponseFilter filter = response.filter_for({samples, 0, dwell_s});

  const auto nominal = [&](int i, double delay_s) {
    const auto [readout, sample] = std::div(i, samples);
    const double along = std::pow(std::max(sample * dwell_s - delay_s, 0.0) / kDurationS, 2);
    return 40 * along * wave(2 * along + 0.3 * readout);
  };
  const int existing = 2 * samples - 30;
  const Mirrored trajectory(stream, tabulate(2 * samples, [&](int i) {
                              const Complex k = single(nominal(i, 0));
                              return i < existing ? KPoint{k.re, k.im} : KPoint{NAN, NAN};
                            }));
  const std::array read{2 / 3.0F, -1 / 3.0F, 2 / 3.0F};
  const std::array phase{2 / 3.0F, 2 / 3.0F, -1 / 3.0F};
  const Buffer<ResponseTap> taps(stream, filter.taps);
  const Buffer<GradientAxes> axes(stream, 1);
  const auto filtered = poisoned<KPoint>(stream, 2 * samples);
  map(stream, 1, SetGradientAxes{{{read[0], read[1], read[2]}, {phase[0], phase[1], phase[2]}}, axes.data()});
  map(stream, {samples, 2},
      FilterTrajectory{{1, 2, samples, trajectory.device(), nullptr},
                       taps.data(),
                       static_cast<int>(taps.size()),
                       filter.lead_samples,
                       axes.data(),
                       kAspect,
                       filtered.data()});

  const std::vector<KPoint> found = download(stream, filtered);
  Deviation error;
  for (int i = 0; i < existing; ++i) {
    const Exact expected = sum_over(3, [&](int axis) {
      const Exact k = respond(axis, [&](double delay_s) { return nominal(i, delay_s); });
      return (read[axis] * k.real() + phase[axis] * k.imag() / kAspect) *
             Exact(read[axis], phase[axis] * kAspect);
    });
    error.add(Exact(found[i].x, found[i].y) - nominal(i, 0), expected - nominal(i, 0));
  }
  return std::isnan(found[existing].x) ? error.relative() : NAN;
}

}  // namespace

SelftestCases spiral_cases() {
  return {{"segments' phasors from a map of pixels", 1e-5, segment_phasors, 1},
          {"segments' phasors from a map of cells", 1e-5, segment_phasors, 3},
          {"demodulation of readouts", 1e-6, demodulated_readouts},
          {"time segments for 10 Hz", 0.012, segment_fit, 10.0},
          {"time segments for 100 Hz", 0.012, segment_fit, 100.0},
          {"time segments at their limit", 0.012, segment_fit, 1166.0},
          {"field of two echoes, 64 x 64", 0.01, field_of_echoes, Extent{64, 64}},
          {"field of two echoes, 190 x 140", 0.01, field_of_echoes, Extent{190, 140}},
          {"gradient response, 2 us a sample", 0.025, filtered_trajectory, 2e-6},
          {"gradient response, 10 us a sample", 0.025, filtered_trajectory, 1e-5}};
}

}  // namespace tactus::tools
