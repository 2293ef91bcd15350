// Cases for the motion field, the elastic mask and the moving roadmap.
#include "recon/xray/motion/motion_field.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

constexpr Extent kMoving{250, 210};

using Place = std::array<double, 2>;
/// Returns where a pixel's anatomy was in the reference.
using Motion = Place (*)(double x, double y);

Place at_rest(double x, double y) { return {x, y}; }
Place swaying(double x, double y) { return {x + 2.3 + 1.5 * std::sin(y / 50), y - 1.6 + std::cos(x / 60)}; }
Place far_and_turned(double x, double y) {
  return {x - 41.4 + 0.05 * (y - 100), y + 17.7 - 0.05 * (x - 120)};
}
Place panned(double x, double y) { return {x - 23, y + 9}; }
Place elsewhere(double x, double y) { return {y + 700, x - 900}; }

/// Waves of many lengths and directions, so that no shift repeats them.
double waves(Place place) {
  double attenuation = 0;
  for (int wave = 1; wave <= 14; ++wave) {
    const double along = place[0] * std::cos(2.4 * wave) + place[1] * std::sin(2.4 * wave);
    attenuation += 0.07 * std::sin((0.03 + 0.02 * wave) * along + wave * wave);
  }
  return 0.3 * std::exp(attenuation);
}

double artery(Place place) {
  return 1 - 0.35 * std::exp(-std::pow((place[0] - 110 - 20 * std::sin(place[1] / 40)) / 4, 2));
}

ExactImage moved_tissue(Motion motion) {
  return {kMoving, [=](int x, int y) { return waves(motion(x, y)); }};
}

/// The error is the root mean square in pixels, where the reference has the anatomy.
double motion_error(Stream& stream, Motion motion, xray::Reference reference) {
  FrameState state{};
  state.quantum = 1e-5F;
  const Buffer<FrameState> frame(stream, std::vector{state});
  const Buffer<float> white(stream, std::vector{1.0F});
  const Buffer<float> before(stream, moved_tissue(at_rest).floats());
  const Buffer<float> now(
      stream, ExactImage(kMoving, [&](int x, int y) { return 1.3 * waves(motion(x, y)); }).floats());
  const xray::MotionField field(stream, kMoving, {frame.data(), 1}, white.data(), reference);
  const Range rows{0, field.finest().matrix.height};
  field.set_reference({before.data(), kMoving.width}, rows);
  field.set_current({now.data(), kMoving.width}, rows);
  field.estimate();
  const MotionGrid grid = field.grid();
  const std::vector<Displacement> vectors = download(stream, grid.vectors, grid.cells.area());
  const auto is_inner = [](Place place) {
    return std::min({place[0], place[1], kMoving.width - place[0], kMoving.height - place[1]}) > 12;
  };
  double squares = 0;
  int count = 0;
  for (int cell = 0; cell < grid.cells.area(); ++cell) {
    const int row = cell / grid.cells.width;
    const double x = (cell % grid.cells.width + 0.5) / grid.cells_per_px - 0.5;
    const double y = (row + 0.5) / grid.cells_per_px - 0.5;
    const Place was = motion(x, y);
    if (!is_inner({x, y}) || !is_inner(was)) continue;
    squares += std::pow(x + vectors[cell].x - was[0], 2) + std::pow(y + vectors[cell].y - was[1], 2);
    ++count;
  }
  return std::sqrt(squares / count);
}

XrayRun unsmoothed(Stream& stream, const char* protocol) {
  return {stream,
          kMoving,
          protocol,
          {{"mask_frames", "1"},
           {"average_frames", "1"},
           {"smoothing_sigmas", "0"},
           {"enhancement", "0"},
           {"window", "0,2"},
           {"response", "linear"}}};
}

/// The error is the ratio's root mean square over the whole open field, with its penumbra. Most of it is
/// anatomy that has come out from behind the blades.
double elastic_mask(Stream& stream, bool is_translucent) {
  const auto blades = [=](int x, int y) {
    if (is_translucent) return std::clamp((x + 0.1 * y - 35) / 4, 0.25, 1.0);
    return std::clamp((95 - std::hypot(x - 130, y - 104)) / 4, 0.002, 1.0);
  };
  XrayRun run = unsmoothed(stream, "dsa");
  run.add(ExactImage(kMoving, [&](int x, int y) { return blades(x, y) * waves(at_rest(x, y)); }));
  const std::vector<float> image = run.add(ExactImage(kMoving, [&](int x, int y) {
    return 0.8 * blades(x, y) * waves(swaying(x, y)) * artery(at_rest(x, y));
  }));
  Deviation result;
  for (int pixel = 0; pixel < kMoving.area(); ++pixel) {
    const int x = pixel % kMoving.width;
    const int y = pixel / kMoving.width;
    if (blades(x, y) > 0.1) result.add(2 * image[pixel], artery(at_rest(x, y)));
  }
  return result.relative();
}

/// Gives the run a mask, an artery that moves aside by `beat_px` a frame, and the washout. The second frame
/// of the artery is the fullest.
void inject(XrayRun& run, int beat_px) {
  run.add(moved_tissue(at_rest));
  for (int frame = -1; frame < 3; ++frame) {
    run.add(ExactImage(kMoving, [&](int x, int y) {
      return waves(at_rest(x, y)) * std::pow(artery(at_rest(x - beat_px * frame, y)), frame == 0 ? 1 : 0.8);
    }));
  }
  run.add(moved_tissue(at_rest));
}

double moved_roadmap(Stream& stream, int beat_px) {
  XrayRun run = unsmoothed(stream, "roadmap");
  inject(run, beat_px);
  const auto shown = [](int x, int y) {
    const Place was = panned(x, y);
    return waves(was) * (was[1] < kMoving.height ? 0.3 + 0.7 / artery(was) : 1) / 2;
  };
  const ExactImage expected(kMoving, shown);
  std::vector<float> image = run.add(moved_tissue(panned));
  if (beat_px == 0) return expected.deviation_of(image);
  // The map of a beating artery has a mark near the top.
  const int top = kMoving.height / 12;
  int marked = 0;
  for (int y = top; y < top + 9; ++y) {
    for (int x = 0; x < kMoving.width; ++x) {
      float& pixel = image[y * kMoving.width + x];
      const auto plain = static_cast<float>(shown(x, y));
      marked += pixel < 0.6F * plain ? 1 : 0;
      pixel = plain;
    }
  }
  return marked > 200 ? expected.deviation_of(image) : 1;
}

/// Over other anatomy, the image is the live frame, but for the mark near its top.
double hidden_roadmap(Stream& stream) {
  XrayRun run = unsmoothed(stream, "roadmap");
  inject(run, 0);
  const std::vector<float> image = run.add(moved_tissue(elsewhere));
  double error = 0;
  int marked = 0;
  for (int pixel = 0; pixel < kMoving.area(); ++pixel) {
    const int y = pixel / kMoving.width;
    const double difference = std::abs(2 * image[pixel] - waves(elsewhere(pixel % kMoving.width, y)));
    if (y > kMoving.height / 6) error = worse(error, difference);
    marked += difference > 0.05 ? 1 : 0;
  }
  return marked > 200 ? error : 1;
}

}  // namespace

SelftestCases motion_cases() {
  using xray::Reference;
  return {{"motion field since the last frame", 0.15, motion_error, swaying, Reference::kRecent},
          {"motion field since a mask", 0.1, motion_error, swaying, Reference::kMask},
          {"motion field after a long move and a turn", 0.05, motion_error, far_and_turned, Reference::kMask},
          {"elastic mask behind a still collimator", 0.04, elastic_mask, false},
          {"elastic mask behind a translucent blade", 0.04, elastic_mask, true},
          {"roadmap after a move of the table", 0.015, moved_roadmap, 0},
          {"roadmap of a beating artery", 0.025, moved_roadmap, 7},
          {"hidden roadmap", 1e-3, hidden_roadmap}};
}

}  // namespace tactus::tools
