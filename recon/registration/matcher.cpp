#include "recon/registration/matcher.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/buffer.hpp"
#include "kernels/cpu/host_rows.hpp"
#include "recon/registration/features.hpp"

namespace tactus::registration {
namespace {

// A batch keeps a GPU busy for milliseconds, while the copies of cones and sums stay tiny.
constexpr int kMostPixels = 1 << 23;
constexpr int kMostDrrs = 2048;

std::size_t pixel_bytes(Extent matrix) { return sizeof(float) * std::max(kMostPixels, matrix.area()); }

std::size_t sum_bytes(Extent matrix) {
  return sizeof(MatchSums) * (kMostDrrs + std::max(kMostPixels, matrix.area()) / MatchRuns::kLength);
}

/// The moments of both features over an image.
struct Moments {
  int count = 0;
  double sums[Features::kCount]{};
  double squares[Features::kCount]{};

  void operator+=(const Moments& other) {
    count += other.count;
    for (int i = 0; i < Features::kCount; ++i) {
      sums[i] += other.sums[i];
      squares[i] += other.squares[i];
    }
  }

  /// Edges are vectors, so they keep their mean and share one norm.
  double mean(int feature, Measure measure) const {
    return measure == Measure::kEdgeCorrelation ? 0 : sums[feature] / std::max(count, 1);
  }

  /// 1 / √Σ(f − mean)², or 0 if that sum is mere rounding.
  double inverse_norm(int feature, Measure measure) const {
    constexpr double kRounding = 1e-6;
    const double energy = measure == Measure::kEdgeCorrelation
                              ? (squares[0] + squares[1]) / Features::kCount
                              : squares[feature] - sums[feature] * mean(feature, measure);
    return energy > kRounding * squares[feature] ? 1 / std::sqrt(energy) : 0;
  }
};

/// The target has lost its mean, so the DRR's mean drops out of their product.
double correlation(std::span<const MatchSums> runs, int counted_pixels, Measure measure) {
  Moments drr{counted_pixels};
  double products[Features::kCount]{};
  for (const MatchSums& run : runs) {
    for (int feature = 0; feature < Features::kCount; ++feature) {
      drr.sums[feature] += run.value[3 * feature];
      drr.squares[feature] += run.value[3 * feature + 1];
      products[feature] += run.value[3 * feature + 2];
    }
  }
  return (products[0] * drr.inverse_norm(0, measure) + products[1] * drr.inverse_norm(1, measure)) /
         Features::kCount;
}

}  // namespace

void Matcher::Room::reserve(Stream& stream, std::size_t wanted_bytes) {
  if (wanted_bytes <= bytes) return;
  *this = {};
  memory = stream.allocate(wanted_bytes, Residence::kDevice);
  bytes = wanted_bytes;
}

Matcher::Matcher(Stream& stream) : stream_(stream) {
  cones_.reserve(stream, sizeof(RayCone) * kMostDrrs);
  windows_.reserve(stream, sizeof(int) * kMostDrrs);
}

std::size_t Matcher::device_bytes(Extent matrix, int views) {
  return (sizeof(RayCone) + sizeof(int)) * kMostDrrs + sizeof(TargetPixel) * views * matrix.area() +
         pixel_bytes(matrix) + sum_bytes(matrix);
}

void Matcher::load(const DensityVolume& volume, std::span<const View> views, Measure measure,
                   double pixel_mm) {
  volume_ = &volume;
  matrix_ = views.front().matrix;
  measure_ = measure;
  knee_ = drr_knee(pixel_mm);
  target_pixels_.reserve(stream_, sizeof(TargetPixel) * views.size() * matrix_.area());
  pixels_.reserve(stream_, pixel_bytes(matrix_));
  sums_.reserve(stream_, sum_bytes(matrix_));
  targets_.clear();
  for (const View& view : views) upload_target(view);
  if (!casters_.contains(volume_)) casters_.emplace(volume_, RayCaster::create(stream_, volume));
}

void Matcher::upload_target(const View& view) {
  std::vector<TargetPixel> pixels = features_of(stream_, view, measure_);
  const auto row = [&](int y) { return std::span(&pixels[y * matrix_.width], matrix_.width); };
  std::vector<Moments> rows(matrix_.height);
  cpu::for_each_row(stream_, matrix_.height, matrix_.width, [&](int y) {
    for (const TargetPixel& pixel : row(y)) {
      const double f = pixel.features.value[0];
      const double g = pixel.features.value[1];
      rows[y] += {pixel.counts ? 1 : 0, {f, g}, {f * f, g * g}};
    }
  });
  Moments moments;
  for (const Moments& of_row : rows) moments += of_row;

  bool varies = false;
  for (int feature = 0; feature < Features::kCount; ++feature) {
    const double mean = moments.mean(feature, measure_);
    const double scale = moments.inverse_norm(feature, measure_);
    varies = varies || scale > 0;
    cpu::for_each_row(stream_, matrix_.height, matrix_.width, [&](int y) {
      for (TargetPixel& pixel : row(y))
        pixel.features.value[feature] = static_cast<float>((pixel.features.value[feature] - mean) * scale);
    });
  }
  stream_.copy_in_gaps(target_pixels_.as<TargetPixel>() + targets_.size() * pixels.size(), pixels.data(),
                       pixels.size() * sizeof(TargetPixel));
  targets_.push_back({view.geometry, {view.geometry, matrix_}, moments.count, !varies});
}

Matcher::Casts Matcher::plan_casts(std::span<const Transform> poses, bool crops) const {
  Casts casts{{1, 1}, {}, {}};
  std::vector<Window> shadows;
  for (const Transform& pose : poses) {
    for (const Target& target : targets_) {
      shadows.push_back(crops ? target.projection.shadow_of(volume_->grid, pose) : Window{0, 0, matrix_});
      casts.matrix = {std::max(casts.matrix.width, shadows.back().size.width),
                      std::max(casts.matrix.height, shadows.back().size.height)};
    }
  }
  for (const Transform& pose : poses) {
    const Transform room_to_voxels = inverse(compose(pose, placement(volume_->grid)));
    for (int view = 0; view < std::ssize(targets_); ++view) {
      const Window& shadow = shadows[casts.cones.size()];
      const int left = std::min(shadow.left, matrix_.width - casts.matrix.width);
      const int top = std::min(shadow.top, matrix_.height - casts.matrix.height);
      RayCone& cone = casts.cones.emplace_back(RayCone::of(targets_[view].geometry, matrix_, room_to_voxels));
      cone.to_first_pixel = cone.direction(left, top);
      casts.windows.push_back((view * matrix_.height + top) * matrix_.width + left);
    }
  }
  return casts;
}

int Matcher::cast(const Casts& casts, std::size_t first) {
  const int count = std::min<std::size_t>(casts.cones.size() - first,
                                          std::clamp(kMostPixels / casts.matrix.area(), 1, kMostDrrs));
  stream_.copy(cones_.as<RayCone>(), &casts.cones[first], count * sizeof(RayCone));
  casters_.at(volume_)->cast({count, casts.matrix, cones_.as<RayCone>(), pixels_.as<float>()});
  return count;
}

std::vector<std::vector<double>> Matcher::similarities(std::span<const Transform> poses) {
  const Casts casts = plan_casts(poses, true);
  const int views = targets_.size();
  const int runs = MatchRuns::runs_in(casts.matrix);
  std::vector result(poses.size(), std::vector<double>(views));
  for (std::size_t done = 0; done < casts.cones.size();) {
    const int count = cast(casts, done);
    stream_.copy(windows_.as<int>(), &casts.windows[done], count * sizeof(int));
    sum_matches(stream_, count,
                {measure_, casts.matrix, matrix_.width, knee_, windows_.as<int>(),
                 target_pixels_.as<TargetPixel>(), pixels_.as<float>(), sums_.as<MatchSums>()});
    const std::vector<MatchSums> sums = download(stream_, sums_.as<MatchSums>(), count * runs);
    for (int drr = 0; drr < count; ++drr, ++done) {
      result[done / views][done % views] = correlation(std::span(sums).subspan(drr * runs, runs),
                                                       targets_[done % views].counted_pixels, measure_);
    }
  }
  return result;
}

DrrStack Matcher::drrs(std::span<const Transform> poses) {
  const Casts casts = plan_casts(poses, false);
  const std::size_t area = matrix_.area();
  std::vector<float> pixels(casts.cones.size() * area);
  for (std::size_t done = 0; done < casts.cones.size();) {
    const int count = cast(casts, done);
    stream_.copy_in_gaps(&pixels[done * area], pixels_.as<float>(), count * area * sizeof(float));
    done += count;
  }
  return {matrix_, std::move(pixels)};
}

void Matcher::release() {
  while (!casters_.empty())
    stream_.in_gap(kTextureAllocationTime, [this] { casters_.erase(casters_.begin()); });
}

}  // namespace tactus::registration
