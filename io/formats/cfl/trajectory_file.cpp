#include "io/formats/cfl/trajectory_file.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/ingest/encoding.hpp"
#include "io/limits.hpp"

namespace tactus::io::cfl {
namespace {

constexpr std::int64_t kLongestCachedCycle = 16;
constexpr float kRounding = 1e-3F;  // of the trajectory's reach
constexpr std::int64_t kSurveyedBlocks = 32;

int matrix_for(float reach) {
  constexpr float kRoundingAllowance = 0.01F;
  const float limited = std::min<float>(reach, kMaxEncodedMatrix);
  return 2 * static_cast<int>(std::ceil(limited - kRoundingAllowance / 2));
}

}  // namespace

TrajectoryFile::TrajectoryFile(const std::filesystem::path& path, const Dimensions& kspace)
    : file_(path), cache_(file_.blocks() <= kLongestCachedCycle ? file_.blocks() : 1) {
  const Dimensions& own = file_.dimensions();
  if (own[0] != 3 || own[1] != kspace[1] || own[2] != kspace[2] || own[kCoilDimension] != 1) {
    fail_in(file_.path(),
            "is [{}], but this k-space needs a trajectory of [3, {}, {}, 1]; pass the one that belongs to it",
            fmt::join(std::span(own).first(4), ", "), kspace[1], kspace[2]);
  }
  find_planes();
}

void TrajectoryFile::find_planes() {
  file_.read_block(0, stored_);
  float reach = 0;
  for (const Complex k : stored_) reach = std::max(reach, std::abs(k.re));
  const float rounding = kRounding * reach;
  const std::size_t pitch = 3 * file_.dimensions()[1];
  for (std::size_t i = 2; i < stored_.size(); i += pitch) {
    if (std::isfinite(stored_[i].re)) planes_.push_back(stored_[i].re);
  }
  std::ranges::sort(planes_);
  const auto repeats =
      std::ranges::unique(planes_, [&](float low, float high) { return high - low <= rounding; });
  planes_.erase(repeats.begin(), repeats.end());
  if (planes_.size() == 1) planes_.clear();
}

std::span<const float> TrajectoryFile::frame(const BlockIndex& index) {
  const Block& block = load(file_.block_at(index));
  if (!planes_.empty()) return block.with_kz;
  return {reinterpret_cast<const float*>(block.points.data()), 2 * block.points.size()};
}

int TrajectoryFile::fix_matrix() {
  // Reading a long golden-angle trajectory twice would delay the first image. If frames spread over the file
  // agree, the others are checked as they come.
  const std::int64_t blocks = file_.blocks();
  const std::int64_t surveyed = std::min(blocks, kSurveyedBlocks);
  int matrix = load(blocks - 1).matrix;
  bool agree = true;
  for (std::int64_t i = 0; agree && i < surveyed; ++i) agree = load(i * blocks / surveyed).matrix == matrix;
  for (std::int64_t i = 0; !agree && i < blocks; ++i) matrix = std::max(matrix, load(i).matrix);
  return fixed_matrix_ = matrix;
}

const TrajectoryFile::Block& TrajectoryFile::load(std::int64_t number) {
  Block& block = cache_[number % cache_.size()];
  if (block.number == number) return block;

  file_.read_block(number, stored_);
  block.points.resize(stored_.size() / 3);
  float largest_z = 0;
#pragma omp simd reduction(max : largest_z)
  for (std::size_t i = 0; i < block.points.size(); ++i) {
    block.points[i].x = stored_[3 * i].re;
    block.points[i].y = stored_[3 * i + 1].re;
    largest_z = std::max(largest_z, std::abs(stored_[3 * i + 2].re));
  }
  const float reach = trajectory_reach(block.points);
  bool leaves_planes = planes_.empty() && largest_z > kRounding * reach;
  if (!planes_.empty()) {
    block.with_kz.resize(stored_.size());
    std::ranges::transform(stored_, block.with_kz.begin(), &Complex::re);
    const std::size_t pitch = 3 * file_.dimensions()[1];
    for (std::size_t i = 0; i < stored_.size(); i += pitch)
      leaves_planes =
          leaves_planes || std::abs(stored_[i + pitch - 1].re - stored_[i + 2].re) > kRounding * reach;
  }
  if (leaves_planes)
    fail_in(path(), "is a 3D trajectory, which is supported only as a stack of several planes of kz");
  block.matrix = matrix_for(reach);
  if (fixed_matrix_ != 0 && block.matrix > fixed_matrix_) {
    fail_in(path(), "one frame reaches further than the others; set matrix to {}", block.matrix);
  }
  block.number = number;
  return block;
}

}  // namespace tactus::io::cfl
