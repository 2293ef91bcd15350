// The transform that all tuned MRI kernels are made of: between a line of Size pixels and the 2·Size
// frequencies of that line padded with zeros, with no work spent on the padding.
//
//   spectrum[k] = Σₚ line[p] · exp(−2πi · k · (p − Size/2) / (2·Size))
//
// With p = residue + 16·i and k = band + kBands·j it splits into two passes through a scratch line:
//   outer, for each of 16 residues: Size/16 pixels ↔ kBands values, times twiddle factors
//   inner, for each band:           a 16-point FFT over the residues ↔ 16 frequencies
// A GPU gives each residue a thread; a CPU loops over them, with neighbouring lines in its SIMD lanes.
#pragma once

#include "kernels/math/small_fft.hpp"

namespace tactus {

inline constexpr int kResidues = 16;
/// The distance between bands in a scratch line: odd, to spread them over memory banks and cache sets.
inline constexpr int kBandPitch = kResidues + 1;

/// Writes the 2·size twiddle factors, as [band][residue].
struct PaddedFftTwiddles {
  int size;
  Complex* twiddles;

  TACTUS_PORTABLE void operator()(int i) const {
    const int steps = i / kResidues * (size / 2 - i % kResidues) % (2 * size);
    twiddles[i] = phasor(static_cast<float>(steps) / static_cast<float>(2 * size));
  }
};

/// A scratch line whose elements lie `Stride` apart.
template <class Value, int Stride = 1>
struct ScratchLine {
  Value* values;

  TACTUS_PORTABLE Value& at(int band, int residue) const {
    return values[(band * kBandPitch + residue) * Stride];
  }

  /// The inner pass, forward.
  TACTUS_PORTABLE void to_frequencies(int band, Value (&frequencies)[kResidues]) const {
    unroll<kResidues>([&](auto residue) TACTUS_INLINE_LAMBDA { frequencies[residue] = at(band, residue); });
    small_fft<-1>(frequencies);
  }

  /// The inner pass, inverse; it spends `frequencies`.
  TACTUS_PORTABLE void from_frequencies(int band, Value (&frequencies)[kResidues]) const {
    small_fft<+1>(frequencies);
    unroll<kResidues>([&](auto residue) TACTUS_INLINE_LAMBDA { at(band, residue) = frequencies[residue]; });
  }

  /// The outer pass, forward. Padding makes the even bands a plain FFT, and the odd ones that of a phase
  /// ramp.
  template <int Count>
  TACTUS_PORTABLE void from_pixels(int residue, const Value (&pixels)[Count], const Complex* twiddles) const {
    unroll<2>([&](auto parity) TACTUS_INLINE_LAMBDA {
      Value bands[Count];
      unroll<Count>([&](auto i) TACTUS_INLINE_LAMBDA {
        bands[i] = rotate<-decltype(parity)::value* decltype(i)::value, 2 * Count>(pixels[i]);
      });
      small_fft<-1>(bands);
      unroll<Count>([&](auto i) TACTUS_INLINE_LAMBDA {
        const int band = 2 * i + parity;
        at(band, residue) = bands[i] * twiddles[band * kResidues + residue];
      });
    });
  }

  /// The outer pass, inverse.
  template <int Count>
  TACTUS_PORTABLE void to_pixels(int residue, Value (&pixels)[Count], const Complex* twiddles) const {
    unroll<2>([&](auto parity) TACTUS_INLINE_LAMBDA {
      Value bands[Count];
      unroll<Count>([&](auto i) TACTUS_INLINE_LAMBDA {
        const int band = 2 * i + parity;
        bands[i] = at(band, residue) * conj(twiddles[band * kResidues + residue]);
      });
      small_fft<+1>(bands);
      unroll<Count>([&](auto i) TACTUS_INLINE_LAMBDA {
        pixels[i] = parity == 0 ? bands[i] : pixels[i] + rotate<decltype(i)::value, 2 * Count>(bands[i]);
      });
    });
  }
};

}  // namespace tactus
