// padded_fft.hpp in two dimensions on the CPU, for one image in one thread's cache.
//
// SIMD lanes always hold neighbouring lines, so the FFTs themselves need no shuffles. A *strip* is kLanes
// columns of the image. Its transform along y is transposed into the plane, which holds *bundles*: kLanes
// frequencies ky of one band, for every x. Bundles are then transformed along x.
#pragma once

#include "kernels/cpu/simd.hpp"
#include "kernels/mri/cpu/simd_kernels.hpp"
#include "kernels/mri/padded_fft.hpp"
#include "kernels/mri/tuned_sizes.hpp"

namespace tactus::cpu {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): see simd.hpp

using Scratch = ScratchLine<Vector>;
using Frequencies = Vector[kResidues];

/// Lines of pixels are stored with the gaps of scratch lines, for the same reason.
constexpr int gapped(int position) { return position + position / kResidues; }

template <int Size>
void outer_forward(const Vector* line, Scratch scratch, const Complex* twiddles) {
  for (int residue = 0; residue < kResidues; ++residue) {
    Vector pixels[Size / kResidues];
    unroll<Size / kResidues>([&](auto i)
                                 TACTUS_INLINE_LAMBDA { pixels[i] = line[residue + i * kBandPitch]; });
    scratch.from_pixels(residue, pixels, twiddles);
  }
}

template <int Size>
void outer_inverse(Scratch scratch, Vector* line, const Complex* twiddles) {
  for (int residue = 0; residue < kResidues; ++residue) {
    Vector pixels[Size / kResidues];
    scratch.to_pixels(residue, pixels, twiddles);
    unroll<Size / kResidues>([&](auto i)
                                 TACTUS_INLINE_LAMBDA { line[residue + i * kBandPitch] = pixels[i]; });
  }
}

class Plane {
 public:
  static constexpr int kBundlesPerBand = kResidues / kLanes;

  /// The strip, the scratch line and the bundles.
  static std::size_t bytes(int size) { return sizeof(Vector) * gapped(size) * (3 + 2 * size / kLanes); }

  explicit Plane(const SimdContext& context, int slice = 0)
      : size_(context.size),
        twiddles_(context.twiddles),
        strip_(static_cast<Vector*>(context.memory) + slice * (bytes(size_) / sizeof(Vector))),
        scratch_{strip_ + gapped(size_)},
        bundles_(strip_ + 3 * gapped(size_)) {
    TunedSizes::dispatch(size_, [this](auto size) {
      outer_forward_ = outer_forward<decltype(size)::value>;
      outer_inverse_ = outer_inverse<decltype(size)::value>;
    });
  }

  int bands() const { return 2 * size_ / kResidues; }
  int bundles() const { return bands() * kBundlesPerBand; }
  Vector& strip(int y) const { return strip_[gapped(y)]; }
  Vector* bundle(int index) const { return bundles_ + index * gapped(size_); }
  /// Counts the vectors of all bundles, with their gaps.
  int bundle_vectors() const { return bundles() * gapped(size_); }
  Scratch scratch() const { return scratch_; }

  /// Transforms the strip along y, into the bundles' columns from `x` on.
  void forward_strip(int x) const {
    outer_forward_(strip_, scratch_, twiddles_);
    for (int band = 0; band < bands(); ++band) {
      Frequencies values;
      scratch_.to_frequencies(band, values);
      unroll<kBundlesPerBand>([&](auto part) TACTUS_INLINE_LAMBDA {
        transpose(values + part * kLanes, bundle(band * kBundlesPerBand + part) + gapped(x));
      });
    }
  }

  void inverse_strip(int x) const {
    for (int band = 0; band < bands(); ++band) {
      Frequencies values;
      unroll<kBundlesPerBand>([&](auto part) TACTUS_INLINE_LAMBDA {
        transpose(bundle(band * kBundlesPerBand + part) + gapped(x), values + part * kLanes);
      });
      scratch_.from_frequencies(band, values);
    }
    outer_inverse_(scratch_, strip_, twiddles_);
  }

  /// The outer passes along x, between a bundle and the scratch line.
  void open_bundle(int index) const { outer_forward_(bundle(index), scratch_, twiddles_); }
  void close_bundle(int index) const { outer_inverse_(scratch_, bundle(index), twiddles_); }

 private:
  int size_;
  const Complex* twiddles_;
  Vector* strip_;
  Scratch scratch_;
  Vector* bundles_;
  void (*outer_forward_)(const Vector*, Scratch, const Complex*) = nullptr;
  void (*outer_inverse_)(Scratch, Vector*, const Complex*) = nullptr;
};

}  // namespace
}  // namespace tactus::cpu
