// Complex numbers for kernels. Unlike std::complex they work on the GPU, vectorize on the CPU, and can hold
// SIMD vectors as their parts.
#pragma once

#include <cmath>

#include "kernels/portable.hpp"

namespace tactus {

template <class Real>
struct ComplexOf {
  Real re;
  Real im;
};

/// Laid out like std::complex<float>; aligned so that a GPU moves it in one access.
template <>
struct alignas(8) ComplexOf<float> {
  float re;
  float im;
};
using Complex = ComplexOf<float>;

template <class Real>
TACTUS_PORTABLE ComplexOf<Real> operator+(const ComplexOf<Real>& a, const ComplexOf<Real>& b) {
  return {a.re + b.re, a.im + b.im};
}
template <class Real>
TACTUS_PORTABLE ComplexOf<Real> operator-(const ComplexOf<Real>& a, const ComplexOf<Real>& b) {
  return {a.re - b.re, a.im - b.im};
}
template <class Real, class Other>
TACTUS_PORTABLE ComplexOf<Real> operator*(const ComplexOf<Real>& a, const ComplexOf<Other>& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class Real>
TACTUS_PORTABLE ComplexOf<Real> operator*(const ComplexOf<Real>& a, float factor) {
  return {a.re * factor, a.im * factor};
}
template <class Real>
TACTUS_PORTABLE void operator+=(ComplexOf<Real>& a, const ComplexOf<Real>& b) {
  a.re += b.re;
  a.im += b.im;
}
template <class Real>
TACTUS_PORTABLE ComplexOf<Real> conj(const ComplexOf<Real>& a) {
  return {a.re, -a.im};
}

/// Re(conj(a) b).
TACTUS_PORTABLE float real_dot(const Complex& a, const Complex& b) { return a.re * b.re + a.im * b.im; }
/// |a|².
TACTUS_PORTABLE float norm(const Complex& a) { return real_dot(a, a); }
TACTUS_PORTABLE float abs(const Complex& a) { return sqrtf(norm(a)); }

/// a / |a|, or 1 for zero. Unlike `abs`, it holds for any finite size.
TACTUS_PORTABLE Complex direction_of(const Complex& a) {
  const float size = fabsf(a.re) + fabsf(a.im);
  if (!(size > 1e-37F)) return {1, 0};
  const Complex scaled = a * (1 / size);
  return scaled * (1 / abs(scaled));
}

/// exp(2πi · turns). Whole turns are dropped first, which keeps large arguments accurate.
TACTUS_PORTABLE Complex phasor(float turns) {
  const float angle = 6.2831853F * (turns - floorf(turns));
  return {cosf(angle), sinf(angle)};
}

}  // namespace tactus
