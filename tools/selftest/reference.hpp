// What all cases share: seeded inputs, sums in double precision, and the measures of error.
#pragma once

#include <cmath>
#include <complex>
#include <functional>
#include <numbers>
#include <random>
#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/extent.hpp"

namespace tactus::tools {

using Exact = std::complex<double>;
using Exacts = std::vector<Exact>;

inline Exact exact(Complex value) { return {value.re, value.im}; }
inline Exact exact(double value) { return value; }
inline Complex single(Exact z) { return {static_cast<float>(z.real()), static_cast<float>(z.imag())}; }
inline Exact wave(double turns) { return std::polar(1.0, 2 * std::numbers::pi * turns); }

/// Lists formula(i) for i from 0 to count − 1, and calls it in that order.
auto tabulate(int count, const auto& formula) {
  std::vector<decltype(formula(0))> values(count);
  for (int i = 0; i < count; ++i) values[i] = formula(i);
  return values;
}

/// Σ term(i) for i from 0 to count − 1.
auto sum_over(int count, const auto& term) {
  decltype(term(0)) sum{};
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

/// Σ term(x, y) over all pixels.
auto sum_over(Extent size, const auto& term) {
  return sum_over(size.area(), [&](int i) { return term(i % size.width, i / size.width); });
}

/// Returns element i of the discrete Fourier transforms of a stack of images.
Exact dft(const auto& images, Extent size, int i, int sign) {
  const int u = i % size.width;
  const int v = i / size.width % size.height;
  return sum_over(size, [&](int x, int y) {
    const double turns = 1.0 * u * x / size.width + 1.0 * v * y / size.height;
    return exact(images[i - i % size.area() + y * size.width + x]) * wave(sign * turns);
  });
}

class Random {
 public:
  float real(float least = -1, float most = 1) {
    return std::uniform_real_distribution<float>(least, most)(engine_);
  }
  int below(int end) { return std::uniform_int_distribution<int>(0, end - 1)(engine_); }

  std::vector<float> reals(int count, float least = -1, float most = 1) {
    return tabulate(count, [&](int) { return real(least, most); });
  }
  std::vector<Complex> complexes(int count) {
    return tabulate(count, [&](int) { return Complex{real(), real()}; });
  }

 private:
  std::mt19937 engine_{20260101};
};

/// Holds an input both on the device, for the kernel, and on the host, for the reference.
template <class T>
struct Mirrored {
  Mirrored(Stream& stream, std::vector<T> values) : host(std::move(values)), buffer(stream, host) {}
  T* device() const { return buffer.data(); }
  Exact operator[](int index) const { return exact(host[index]); }
  Exacts exacts() const {
    return tabulate(host.size(), [this](int i) { return (*this)[i]; });
  }

  std::vector<T> host;
  Buffer<T> buffer;
};

/// Makes an output full of NaN, so that an element which is never written shows.
template <class T>
Buffer<T> poisoned(Stream& stream, int size) {
  Buffer<T> buffer(stream, size);
  stream.fill(buffer.data(), kNanByte, buffer.bytes());
  return buffer;
}

/// ‖actual − expected‖ / ‖expected‖ over all pairs added.
class Deviation {
 public:
  void add(Exact actual, Exact expected) {
    difference_ += std::norm(actual - expected);
    energy_ += std::norm(expected);
  }

  /// Compares each actual[i] with expected(i).
  template <class T>
  Deviation& add(const std::vector<T>& actual, const std::function<Exact(int)>& expected) {
    for (int i = 0; i < std::ssize(actual); ++i) add(exact(actual[i]), expected(i));
    return *this;
  }

  double relative() const { return std::sqrt(difference_ / energy_); }

 private:
  double difference_ = 0;
  double energy_ = 0;
};

double deviation(const auto& actual, const std::function<Exact(int)>& expected) {
  return Deviation().add(actual, expected).relative();
}

template <class T>
double deviation(const auto& actual, const std::vector<T>& expected) {
  return actual.size() == expected.size() ? deviation(actual, [&](int i) { return expected[i]; }) : NAN;
}

/// Is like std::max, but NaN wins.
inline double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

}  // namespace tactus::tools
