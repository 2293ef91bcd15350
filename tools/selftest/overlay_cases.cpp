// The overlay is checked against rays that are traced to exact spheres, and the C-arm's view by its
// definition.
#include "kernels/map.hpp"
#include "recon/overlay/painter.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

constexpr Extent kOverlayImage{150, 110};
constexpr std::uint16_t kBareGrey = 20'000;

/// Returns how far from a ball's outline, in pixels, the farthest wrongly drawn pixel lies.
double drawn_ball(Stream& stream, bool is_label) {
  constexpr double kRadiusMm = 11;
  const Millimetres centre{9, -4, 6};
  Volume volume{{{40, 36, 24}, {-10, -22, 23}, {{{0.9, 0, 0}, {0, 1.0, 0}, {0, 0, -1.4}}}}, {}};
  for (int voxel = 0; voxel < static_cast<int>(volume.grid.voxels()); ++voxel) {
    const auto [k, in_slice] = std::div(voxel, 40 * 36);
    const auto [j, i] = std::div(in_slice, 40);
    const double depth_mm = kRadiusMm - length(Millimetres{-10 + 0.9 * i, -22.0 + j, 23 - 1.4 * k} - centre);
    volume.values.push_back(is_label ? (depth_mm > 0 ? 31.0F : 0.0F)
                                     : static_cast<float>(100 + 50 * depth_mm));
  }
  const overlay::Layer layer =
      is_label ? overlay::label_surfaces(volume) : overlay::threshold_surface(volume, 100);
  const ViewGeometry view{{60, 500, -40}, {-20, -300, 30}, {0.4, -0.04, 0.1}, {0.1, 0, -0.4}};
  const Transform pose{{{0, -1, 0, 3}, {1, 0, 0, 20}, {0, 0, 1, -2}}};
  const Millimetres moved{3 - centre.y, 20 + centre.x, centre.z - 2};

  const Buffer<std::uint16_t> greys(stream, std::vector(kOverlayImage.area(), kBareGrey));
  const Buffer<int> is_held(stream, 1);
  overlay::Painter painter(stream, {greys.data(), kOverlayImage}, {&layer, 1}, is_held.data());
  painter.set_opacities(1, 0.5F);
  painter.aim(view, pose, overlay::Look::kPlain);
  painter.run();
  const std::vector<std::uint16_t> drawn = download(stream, painter.result(), kOverlayImage.area());
  constexpr double kPixelAtBallMm = 0.24;
  double error_px = 0;
  for (int y = 0; y < kOverlayImage.height; ++y) {
    for (int x = 0; x < kOverlayImage.width; ++x) {
      const Millimetres ray = view.detector + view.u * (x - 74.5) + view.v * (y - 54.5) - view.source;
      const double outside_mm = length(cross(moved - view.source, ray)) / length(ray) - kRadiusMm;
      if ((drawn[y * kOverlayImage.width + x] > kBareGrey) != (outside_mm < 0))
        error_px = worse(error_px, std::abs(outside_mm) / kPixelAtBallMm);
    }
  }
  return error_px;
}

double binned_view(Stream& stream) {
  constexpr Extent kBinned{50, 36};
  Random random;
  const ExactImage image(kOverlayImage, [&](int /*x*/, int /*y*/) { return random.real(0.1F, 1.0F); });
  const Buffer<float> pixels(stream, image.floats());
  const Buffer<FrameState> frame(stream, 1);
  const Buffer<float> view(stream, kBinned.area());
  map(stream, kBinned,
      BinView{pixels.data(), kOverlayImage.width, 3, frame.data(), kBinned.width, view.data()});
  const std::vector<float> means = download(stream, view);
  double error = 0;
  for (int pixel = 0; pixel < kBinned.area(); ++pixel) {
    double sum = 0;
    for (int part = 0; part < 9; ++part)
      sum += image(pixel % kBinned.width * 3 + part % 3, pixel / kBinned.width * 3 + part / 3);
    error = worse(error, std::abs(means[pixel] - sum / 9));
  }
  return error;
}

/// Jitter and a whole turn are no change, and a slow turn adds up to one.
double view_changes(Stream& stream) {
  Random random;
  XrayRun run(stream, Extent{64, 64}, "xray-correct");
  for (const float primary_deg : {10.0F, 10.1F, 9.9F, 370.0F, 30.0F, 30.1F, 30.2F, 30.3F, 30.4F, 10.0F}) {
    io::DetectorFrame frame;
    frame.label.carm.primary_deg = primary_deg;
    const auto transmission = [&](int x, int y) { return 0.2F + 1e-4F * x * y + random.real(0, 0.02F); };
    frame.counts = ExactImage({64, 64}, transmission).floats();
    run.add(frame);
  }
  return std::abs(run.finding<int>("view_changes") - 3);
}

}  // namespace

SelftestCases overlay_cases() {
  return {{"overlay of a threshold, in pixels", 2, drawn_ball, false},
          {"overlay of a label, in pixels", 3, drawn_ball, true},
          {"the tracker's view", 1e-6, binned_view},
          {"changes of the C-arm's view", 0, view_changes}};
}

}  // namespace tactus::tools
