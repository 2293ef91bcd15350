#include "io/ingest/slices/partition_transform.hpp"

#include <algorithm>
#include <array>

#include "kernels/cpu/vectorized.hpp"

namespace tactus::io {
namespace {

constexpr std::size_t kBlockFloats = 2 * PartitionTransform::kBlock;

/// Transforms one block of every row, in place.
TACTUS_WIDELY_VECTORIZED void transform_block(float* rows, std::size_t pitch, int partitions,
                                              std::span<const Complex> factors, const Complex* weights,
                                              float* paired) {
  const int pairs = (partitions + 1) / 2;
  for (int pair = 0; pair < pairs; ++pair) {
    const float* low = rows + pair * pitch;
    const float* high = rows + (partitions - 1 - pair) * pitch;
    float* both = paired + 2 * pair * kBlockFloats;
#pragma omp simd
    for (std::size_t i = 0; i < kBlockFloats; i += 2) {
      both[i] = high[i] + low[i];
      both[i + 1] = high[i + 1] + low[i + 1];
      // The difference is kept times the imaginary unit.
      both[kBlockFloats + i] = low[i + 1] - high[i + 1];
      both[kBlockFloats + i + 1] = high[i] - low[i];
    }
  }
  const int slices = static_cast<int>(factors.size());
  for (int distance = 0; distance <= slices / 2; ++distance) {
    std::array<float, kBlockFloats> even{};
    std::array<float, kBlockFloats> odd{};
    for (int pair = 0; pair < pairs; ++pair) {
      const Complex weight = weights[distance * pairs + pair];
      const float* both = paired + 2 * pair * kBlockFloats;
      for (std::size_t i = 0; i < kBlockFloats; ++i) {
        even[i] += weight.re * both[i];
        odd[i] += weight.im * both[kBlockFloats + i];
      }
    }
    for (const int side : {-1, 1}) {
      const int slice = slices / 2 + side * distance;
      if (slice == slices) continue;
      const Complex factor = factors[slice];
      float* row = rows + slice * pitch;
#pragma omp simd
      for (std::size_t i = 0; i < kBlockFloats; i += 2) {
        const float re = even[i] + side * odd[i];
        const float im = even[i + 1] + side * odd[i + 1];
        row[i] = re * factor.re - im * factor.im;
        row[i + 1] = re * factor.im + im * factor.re;
      }
    }
  }
}

}  // namespace

PartitionTransform::PartitionTransform(const PartitionAxis& axis, int sign, bool tapers)
    : partitions_(axis.count), slices_(axis.slices), rows_(std::max(partitions_, slices_)) {
  const auto phasor_at = [&](double partition, int slice) {
    return phasor(static_cast<float>(std::remainder(sign * partition * slice / axis.slices_in_encoded, 1.0)));
  };
  const double middle = (partitions_ - 1) / 2.0;
  const int pairs = (partitions_ + 1) / 2;
  for (int distance = 0; distance <= slices_ / 2; ++distance) {
    for (int pair = 0; pair < pairs; ++pair) {
      float weight = pair == middle ? 0.5F : 1;  // The middle partition is paired with itself.
      if (tapers) weight *= 0.5F + 0.5F * phasor(static_cast<float>((middle - pair) / (partitions_ + 1))).re;
      weights_.push_back(phasor_at(middle - pair, distance) * weight);
    }
  }
  // With this scale, a slice has the signal that it would give if it were excited alone.
  for (int slice = 0; slice < slices_; ++slice) {
    factors_.push_back(phasor_at(middle - axis.centre, axis.offset_of(slice)) *
                       static_cast<float>(1 / axis.slices_in_encoded));
  }
  paired_.resize(2 * pairs * kBlock);
}

void PartitionTransform::apply(std::span<Complex> values) {
  const std::size_t length = values.size() / rows_;
  for (std::size_t start = 0; start < length; start += kBlock) {
    transform_block(reinterpret_cast<float*>(&values[start]), 2 * length, partitions_, factors_,
                    weights_.data(), reinterpret_cast<float*>(paired_.data()));
  }
}

}  // namespace tactus::io
