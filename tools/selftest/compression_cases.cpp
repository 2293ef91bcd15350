// Cases for the compression of the dynamic range.
#include "kernels/analysis/team_map.hpp"
#include "kernels/image/render.hpp"
#include "recon/xray/range_compression.hpp"
#include "recon/xray/windowing.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

/// The window is logarithmic, from 1/256 to 1.
constexpr double kWindowOctaves = 8;

double transmission_at_place(double place) { return std::exp2(kWindowOctaves * (place - 1)); }

Buffer<DisplayWindow> wide_window(Stream& stream) {
  DisplayWindow window{};
  window.is_logarithmic = 1;
  window.span(transmission_at_place(0), 1);
  return {stream, std::vector{window}};
}

/// Returns the weight of cell `from` in cell `to` of a line, after so many halvings and as many doublings.
double pyramid_weight(int cells, int halvings, int from, int to) {
  std::vector<std::vector<double>> levels{tabulate(cells, [&](int i) { return i == from ? 1.0 : 0.0; })};
  const auto at = [](const std::vector<double>& line, int i) {
    return line[std::clamp<int>(i, 0, line.size() - 1)];
  };
  for (int level = 0; level < halvings; ++level) {
    levels.push_back(tabulate((levels[level].size() + 1) / 2, [&](int i) {
      return sum_over(
          4, [&](int tap) { return at(levels[level], 2 * i - 1 + tap) * (tap % 3 == 0 ? 1 : 3) / 8; });
    }));
  }
  for (int level = halvings; level > 0; --level) {
    levels[level - 1] = tabulate(levels[level - 1].size(), [&](int i) {
      const double position = i / 2.0 - 0.25;
      const int left = std::floor(position);
      return std::lerp(at(levels[level], left), at(levels[level], left + 1), position - left);
    });
  }
  return levels[0][to];
}

/// Compares some cells of every knot with the sum over all samples. The gain is 3, or 1.5 at black.
double tone_curves(Stream& stream, Extent cells) {
  const Mirrored<float> places(stream, Random().reals(ToneSamples::kSize, 0, 1));
  const Buffer<DetailGain> gain(stream, std::vector<DetailGain>{{3, 1.5, 1, 0, 0, 0.25, 0}});
  const Buffer<float> curves = poisoned<float>(stream, ToneGrid::kSize);
  team_map(stream, ToneGrid::kKnots,
           FillToneGrid{places.device(), gain.data(), {cells, 1, 1, curves.data()}});
  const std::vector<float> found = download(stream, curves);

  const auto gain_at = [](double p) { return std::min(1.5 * (1 + p) * (1 + p), 3.0); };
  const auto tone = [&](double p) {
    return p - 0.06 * (gain_at(0.05) - 1) * (1 - p) * std::expm1(-p / 0.08) +
           0.06 * p * std::expm1((p - 1) / 0.08);
  };
  double error = 0;
  for (const int cell : {0, cells.area() / 3, cells.area() - 1}) {
    const int column = cell % cells.width;
    const int row = cell / cells.width;
    const ExactImage weights(cells, [&](int x, int y) {
      return sum_over(3, [&](int scale) {
        return std::array{0.5, 0.3, 0.2}[scale] * pyramid_weight(cells.width, scale + 1, x, column) *
               pyramid_weight(cells.height, scale + 1, y, row);
      });
    });
    for (int knot = 0; knot < ToneGrid::kKnots; ++knot) {
      const double p = knot / (ToneGrid::kKnots - 1.0);
      const double detail = sum_over(Extent{2 * cells.width, 2 * cells.height}, [&](int x, int y) {
        const double sample = places.host[ToneSamples::index(x / 2, y / 2, y % 2 * 2 + x % 2)];
        const double size = std::clamp(((p > sample ? 0.15 : 0.25) - std::abs(p - sample)) * 0.45 / 2.15, 0.0,
                                       std::abs(p - sample));
        return weights(x / 2, y / 2) / 4 * std::copysign(size, p - sample) *
               std::min({sample / 0.04, (1 - sample) / 0.04, 1.0});
      });
      const double change = std::max(gain_at(p) - (tone(p + 0.01) - tone(p - 0.01)) / 0.02, 0.0) * detail;
      const double room = change < 0 ? tone(p) : 1 - tone(p);
      const double expected = tone(p) + change * room / (std::hypot(change, room) + 1e-9);
      error = worse(error, std::abs(found[ToneGrid::index(column, row, knot)] - expected));
    }
  }
  return error;
}

constexpr Extent kCompressed{301, 203};

/// The error is in octaves of the noise, which is 3% of the window at black, and of the gain.
double detail_noise(Stream& stream) {
  std::mt19937 engine(1);
  std::normal_distribution<double> normal;
  const Buffer<float> image(stream, ExactImage(kCompressed, [&](int x, int) {
                                      const double place = 0.1 + 0.8 * x / kCompressed.width;
                                      const double noise = 0.03 * std::exp2(-kWindowOctaves * place / 2);
                                      return transmission_at_place(place + noise * normal(engine));
                                    }).floats());
  const Buffer<FrameState> frame(stream, 1);
  const Buffer<DisplayWindow> window = wide_window(stream);
  const xray::RangeCompression compression(stream, {image.data(), kCompressed}, frame.data(), window.data());
  compression.run({});
  const DetailGain gain = download(stream, compression.gain(), 1).front();
  return worse(std::abs(gain.noise_octaves - std::log2(0.03)), std::abs(std::log2(gain.most) - 1.5));
}

/// Curves that are linear along all three axes are interpolated exactly.
double compressed_greys(Stream& stream) {
  constexpr Extent kCells{43, 29};
  const auto curve = [](double column, double row, double p) {
    return 0.1 + 0.003 * column + (0.4 + 0.01 * row) * p;
  };
  std::vector<float> values(ToneGrid::kSize);
  for (int i = 0; i < kCells.area() * ToneGrid::kKnots; ++i) {
    const int column = i % kCells.width;
    const int row = i / kCells.width % kCells.height;
    const int knot = i / kCells.area();
    values[ToneGrid::index(column, row, knot)] = curve(column, row, knot / (ToneGrid::kKnots - 1.0));
  }
  Random random;
  const ExactImage places(kCompressed, random.reals(kCompressed.area(), 0.05, 0.95));
  const ExactImage edges(kCompressed, random.reals(kCompressed.area(), -0.03, 0.03));
  const auto upload = [&](double edge_share) {
    return Buffer<float>(stream, ExactImage(kCompressed, [&](int x, int y) {
                                   return transmission_at_place(places(x, y) + edge_share * edges(x, y));
                                 }).floats());
  };
  const Buffer<float> plain = upload(0);
  const Buffer<float> enhanced = upload(1);
  const Buffer<float> curves(stream, values);
  const Buffer<DetailGain> gain(stream, std::vector<DetailGain>{{3, 3, 0, 0.025, 0, 0, 0}});
  const Buffer<DisplayWindow> window = wide_window(stream);
  const Buffer<int> greys(stream, xray::grey_curve(1, {}, false));
  const Buffer<std::uint16_t> pixels(stream, kCompressed.area());
  render(stream, kCompressed, Plane{enhanced.data(), kCompressed.width},
         StoreCompressedGrey{.store = {window.data(), greys.data(), pixels.data(), kCompressed.width},
                             .grid = {kCells, 1.0F / 7, 1.0F / 7, curves.data()},
                             .gain = gain.data(),
                             .unenhanced = {plain.data(), kCompressed.width},
                             .enhancement = 1});
  const ExactImage expected(kCompressed, [&](int x, int y) {
    const double compressed =
        curve(std::clamp((x - 3) / 7.0, 0.0, 42.0), std::clamp((y - 3) / 7.0, 0.0, 28.0), places(x, y));
    return 65535 * (compressed + std::clamp((edges(x, y) < 0 ? 3 : 2) * edges(x, y), -0.05,
                                            std::min(0.025, 0.15 * (1 - compressed))));
  });
  return expected.deviation_of(tabulate(kCompressed.area(), [found = download(stream, pixels)](int i) {
    return static_cast<float>(found[i]);
  }));
}

/// The pass that enhancement and compression share gives the greys of separate passes.
double fused_compression(Stream& stream) {
  const ExactImage scene(kCompressed, [](int x, int y) {
    return transmission_at_place(0.5 + 0.4 * std::sin(x / 50.0) * std::cos(y / 40.0)) *
           (x % 37 < 2 ? 0.8 : 1);
  });
  const auto shown = [&](const char* fuses) {
    return XrayRun(stream, kCompressed, "fluoro", {{"fuse", fuses}, {"detail_gain", "3"}}).add(scene);
  };
  return deviation(shown("true"), shown("false"));
}

}  // namespace

SelftestCases compression_cases() {
  return {{"tone curves of 64 x 19 cells", 1e-5, tone_curves, {64, 19}},
          {"tone curves of 2 x 64 cells", 1e-5, tone_curves, {2, 64}},
          {"noise and gain of the detail", 0.3, detail_noise},
          {"compressed greys", 1e-4, compressed_greys},
          {"fused compression", 1e-4, fused_compression}};
}

}  // namespace tactus::tools
