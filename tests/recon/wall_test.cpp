// The search and the tracker on drawn rings, whose geometry is exact. tests/protocols has the beating
// phantom.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "kernels/error.hpp"
#include "recon/analysis/speckle_diffusion.hpp"
#include "recon/analysis/wall_search.hpp"
#include "recon/analysis/wall_tracker.hpp"
#include "support/on_each_device.hpp"

namespace tactus::analysis {
namespace {

using Pixels = std::vector<float>;
constexpr Extent kImage{160, 120};
constexpr float kPiFloat = std::numbers::pi_v<float>;

/// Two tilted ellipses about one centre.
struct Ring {
  static constexpr float kSquash = 0.8F;
  Point centre{60.3F, 55.6F};
  float inner_px = 16;  ///< the longer half-axes
  float outer_px = 25;
  float cavity = 1;
  float wall = 0.45F;

  float radius_px(Point point) const {
    const Point axis{std::cos(0.6F), std::sin(0.6F)};
    return std::hypot(dot(point - centre, axis), cross(point - centre, axis) / kSquash);
  }
  float area_px2() const { return kPiFloat * kSquash * inner_px * inner_px; }
};

Pixels draw(const std::vector<Ring>& rings, float background = 0.15F, Extent matrix = kImage) {
  Pixels pixels(matrix.area(), background);
  for (int i = 0; i < matrix.area(); ++i) {
    const int row = i / matrix.width;
    for (const Ring& ring : rings) {
      const float radius_px = ring.radius_px({static_cast<float>(i % matrix.width), static_cast<float>(row)});
      pixels[i] = std::lerp(pixels[i], ring.wall, std::clamp(ring.outer_px - radius_px + 0.5F, 0.0F, 1.0F));
      pixels[i] = std::lerp(pixels[i], ring.cavity, std::clamp(ring.inner_px - radius_px + 0.5F, 0.0F, 1.0F));
    }
  }
  return pixels;
}

/// Fully developed speckle, as in ultrasound.
Pixels speckled(Pixels pixels, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  for (float& pixel : pixels) pixel *= std::hypot(normal(engine), normal(engine));
  return pixels;
}

/// All three steps, recorded once.
class Chain {
 public:
  explicit Chain(Stream& stream, float cavity_sign = 1, const WallSearchOptions& options = {},
                 Extent matrix = kImage)
      : stream_(stream),
        input_(stream, matrix.area()),
        diffusion_(stream, {input_.data(), matrix}, {}),
        search_(stream, {matrix, diffusion_.image().data, cavity_sign}, options),
        tracker_(stream, {matrix, diffusion_.image().data, cavity_sign}, search_.ellipses()),
        recording_(stream.record([this] {
          diffusion_.run();
          search_.run();
          tracker_.run();
        })) {}

  WallTrack operator()(const Pixels& pixels) {
    stream_.copy(input_.data(), pixels.data(), input_.bytes());
    recording_->replay();
    return download(stream_, tracker_.track(), 1)[0];
  }
  bool has_searched() { return download(stream_, search_.has_searched(), 1)[0] != 0; }

 private:
  Stream& stream_;
  Buffer<float> input_;
  SpeckleDiffusion diffusion_;
  WallSearch search_;
  WallTracker tracker_;
  std::unique_ptr<Recording> recording_;
};

void expect_on(const Ring& ring, const WallTrack& track, float tolerance_px = 0.4F,
               float area_share = 0.02F) {
  ASSERT_EQ(track.found, 1);
  EXPECT_NEAR(track.area_px2[WallTrack::kInner] / ring.area_px2(), 1, area_share);
  for (const Point& point : track.points[WallTrack::kInner])
    ASSERT_NEAR(ring.radius_px(point), ring.inner_px, tolerance_px);
  for (const Point& point : track.points[WallTrack::kOuter])
    ASSERT_NEAR(ring.radius_px(point), ring.outer_px, tolerance_px);
}

void expect_no_wall(const WallTrack& track) {
  EXPECT_EQ(track.found, 0) << "at a quality of " << track.quality;
  EXPECT_THAT(track.area_px2, testing::Each(testing::IsNan()));
  EXPECT_TRUE(std::isnan(track.points[WallTrack::kOuter][WallTrack::kPoints - 1].y));
}

using Wall = OnEachDevice;
TACTUS_ON_EACH_DEVICE(Wall);

TEST_P(Wall, IsFollowedAsItBeatsAndWandersWithoutFurtherSearches) {
  Chain chain(stream());
  for (int frame = 0; frame < 40; ++frame) {
    const float beat = std::cos(2 * kPiFloat * frame / 10);
    const Ring ring{{45 + 1.7F * frame, 60 + 4 * beat}, 14 + 4 * beat, 25 + beat};
    expect_on(ring, chain(draw({ring})));
    EXPECT_EQ(chain.has_searched(), frame < 3) << frame;
  }
}

TEST_P(Wall, PointsFollowABulgeThatNoEllipseHas) {
  const Ring ring;
  Pixels pixels = draw({ring});
  // A cavity that is 1.5 pixels wider, in one corner.
  const Ring wider{.inner_px = ring.inner_px + 1.5F};
  const Pixels other = draw({wider});
  for (int y = 56; y < kImage.height; ++y) {
    for (int x = 61; x < kImage.width; ++x) pixels[y * kImage.width + x] = other[y * kImage.width + x];
  }
  const WallTrack track = Chain(stream())(pixels);
  for (int point = 3; point < 9; ++point)
    EXPECT_NEAR(ring.radius_px(track.points[WallTrack::kInner][point]), wider.inner_px, 0.3) << point;
  for (int point = 16; point < 44; ++point)
    EXPECT_NEAR(ring.radius_px(track.points[WallTrack::kInner][point]), ring.inner_px, 0.3) << point;
}

TEST_P(Wall, OfADarkCavityIsFoundInSpeckle) {
  constexpr Extent kLarge{320, 240};
  Chain chain(stream(), -1, {}, kLarge);
  for (int frame = 0; frame < 8; ++frame) {
    const Ring ring{{170, 115}, 50 - 2.5F * frame, 72.0F - frame, 0.12F, 1};
    expect_on(ring, chain(speckled(draw({ring}, 0.35F, kLarge), frame)), 3, 0.04F);
  }
}

TEST_P(Wall, DoesNotDependOnTheScaleOfIntensities) {
  const Pixels pixels = speckled(draw({{.inner_px = 22, .outer_px = 34}}), 1);
  const WallTrack usual = Chain(stream())(pixels);
  for (const float scale : {1e-25F, 1e25F}) {
    Pixels scaled = pixels;
    for (float& pixel : scaled) pixel *= scale;
    EXPECT_NEAR(Chain(stream())(scaled).area_px2[0], usual.area_px2[0], 0.5) << scale;
  }
}

TEST_P(Wall, IsNotInventedInWhatHasNone) {
  for (const float cavity_sign : {1.0F, -1.0F}) {
    Chain chain(stream(), cavity_sign);
    for (const float value : {0.0F, 7.0F, -1.0F, NAN, INFINITY}) expect_no_wall(chain(draw({}, value)));
    for (unsigned seed = 0; seed < 10; ++seed) expect_no_wall(chain(speckled(draw({}), seed)));
    expect_no_wall(chain(draw({{.wall = 0.4F}}, 0.4F)));  // a vessel in tissue
    expect_no_wall(chain(draw({{.wall = 0}}, 0)));        // a bottle in air
    expect_no_wall(chain(draw({{.cavity = 0.45F}})));     // a ventricle before its contrast agent comes
  }
  expect_no_wall(Chain(stream(), -1)(draw({Ring{}})));
  expect_no_wall(Chain(stream(), 1, {}, {3, 1})({1, 2, 3}));
}

TEST_P(Wall, IsFoundAgainAfterAGapAndAtOnceAfterAJump) {
  Chain chain(stream());
  const Ring first;
  const Ring second{{120, 70}, 11, 19};
  for (int frame = 0; frame < 5; ++frame) expect_on(first, chain(draw({first})));
  expect_no_wall(chain(draw({})));
  for (int frame = 0; frame < 5; ++frame) expect_on(first, chain(draw({first})));
  expect_on(second, chain(draw({second})));
}

TEST_P(Wall, ThatWasLostIsRegainedInItsPlaceWhileItIsTooFaintToBeNew) {
  const Ring clear;
  const Ring faint{.wall = 0.24F};
  const float between = (Chain(stream())(draw({clear})).quality + Chain(stream())(draw({faint})).quality) / 2;
  Chain chain(stream(), 1, {.least_quality = between});
  expect_no_wall(chain(draw({faint})));
  expect_on(clear, chain(draw({clear})));
  expect_no_wall(chain(draw({})));
  expect_on(faint, chain(draw({faint})));
}

TEST_P(Wall, OfAPoorFirstImageGivesWayToABetterOneButAHeldOneDoesNot) {
  const Ring faint{{120, 70}, 11, 19, 1, 0.24F};
  const Ring clear;
  Chain fresh(stream());
  expect_on(faint, fresh(draw({faint})));
  expect_on(clear, fresh(draw({faint, clear})));

  Chain settled(stream());
  for (int frame = 0; frame < 3; ++frame) settled(draw({faint}));
  expect_on(faint, settled(draw({faint, clear})));
}

TEST_P(Wall, SurvivesPixelsThatAreNoNumbers) {
  const Ring ring;
  Pixels pixels = draw({ring});
  pixels[0] = INFINITY;
  pixels[55 * kImage.width + 60] = NAN;
  expect_on(ring, Chain(stream())(pixels));
}

TEST_P(Wall, HintsChooseAmongSeveral) {
  const Ring large;
  const Ring small{{120, 70}, 10, 18};
  const Pixels both = draw({large, small});
  expect_on(large, Chain(stream(), 1, {.cavity_point_px = Point{65, 50}})(both));
  expect_on(small, Chain(stream(), 1, {.cavity_point_px = Point{117, 72}})(both));
  expect_on(large, Chain(stream(), 1, {.cavity_radius_px = std::array{12.0F, 30.0F}})(both));
  expect_on(small, Chain(stream(), 1, {.cavity_radius_px = std::array{6.0F, 11.0F}})(both));
  expect_no_wall(Chain(stream(), 1, {.cavity_point_px = Point{20, 100}})(both));
  EXPECT_THROW(Chain(stream(), 1, {.cavity_point_px = Point{20, 120}}), UsageError);
  EXPECT_THROW(Chain(stream(), 1, {.cavity_radius_px = std::array{11.0F, 6.0F}}), UsageError);
  EXPECT_THROW(Chain(stream(), 1, {.cavity_radius_px = std::array{70.0F, 80.0F}}), UsageError);
}

}  // namespace
}  // namespace tactus::analysis
