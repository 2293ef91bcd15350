// Portable kernels that turn coil images into what is shown.
#pragma once

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"
#include "kernels/sums.hpp"

namespace tactus {

/// The coil images or sensitivities of a slice's first encoding, from which all of its encodings take their
/// phase. The phase of a single coil would not do: near its zeros, the least error turns it.
struct PhaseReference {
  Complex* coil_images = nullptr;  ///< [coil][y][x] of the matrix; null if there is none
  bool is_source = false;          ///< whether this encoding writes them
};

/// Crops coil images and combines them. The magnitude is their root sum of squares. The phase is that of the
/// reference's first coil, plus that of the images against the reference.
struct CombineCoils {
  Extent source;
  int centre_x;  ///< where the middle of the field of view lies in the periodic source
  int centre_y;
  int coils;
  const Complex* coil_images;
  const Complex* common_factor;  ///< an image that multiplies all coils, or null
  const float* scale;            ///< may be null
  Extent matrix;
  PhaseReference reference;
  Complex* combined;
  int age = 0;                         ///< the image is revised after so many later frames
  const int* known_frames = nullptr;   ///< counts those since a cold start; an older image stays as it is
  const Sums<4>* all_coils = nullptr;  ///< see StoreCoilSums

  TACTUS_PORTABLE int source_pixel(int x, int y) const {
    return wrap(centre_y + y - matrix.height / 2, source.height) * source.width +
           wrap(centre_x + x - matrix.width / 2, source.width);
  }
  TACTUS_PORTABLE int count() const { return matrix.area(); }
  TACTUS_PORTABLE bool follows_reference() const {
    return reference.coil_images != nullptr && !reference.is_source;
  }

  /// The images' energy, their product with the reference, and its energy.
  TACTUS_PORTABLE Sums<4> sums_at(int pixel, int i) const {
    const auto image = [&](int coil) { return coil_images[coil * source.area() + pixel]; };
    const float energy = sum_of(coils, [&](int coil) { return norm(image(coil)); });
    if (reference.is_source) {
      for (int coil = 0; coil < coils; ++coil) reference.coil_images[coil * count() + i] = image(coil);
    }
    if (!follows_reference()) return {energy, 0, 0, 0};
    Sums<4> sums = sum_of(coils, [&](int coil) {
      const Complex weight = reference.coil_images[coil * count() + i];
      const Complex product = conj(weight) * image(coil);
      return Sums<4>{0, product.re, product.im, norm(weight)};
    });
    sums.value[0] = energy;
    return sums;
  }
  TACTUS_PORTABLE Sums<4> coil_sums(int i) const {
    return sums_at(source_pixel(i % matrix.width, i / matrix.width), i);
  }

  TACTUS_PORTABLE void operator()(int x, int y) const {
    if (age > 0 && age >= *known_frames) return;
    const int pixel = source_pixel(x, y);
    const int i = y * matrix.width + x;
    const Sums<4> sums = all_coils != nullptr ? all_coils[i] : sums_at(pixel, i);
    const float magnitude = sqrtf(sums.value[0]);
    const float reference_magnitude = sqrtf(sums.value[3]);
    const Complex product =
        Complex{sums.value[1], sums.value[2]} * (1 / magnitude) * (1 / reference_magnitude);
    // Where the reference has little signal, its phase is noise. There the first coil is the better one.
    const bool is_referred = reference_magnitude > 0.2F * magnitude && norm(product) > 0.8F;
    const Complex phase = is_referred ? direction_of(reference.coil_images[i]) * direction_of(product)
                                      : direction_of(coil_images[pixel]);
    Complex value = phase * magnitude;
    if (common_factor != nullptr) value = value * common_factor[pixel];
    combined[i] = scale != nullptr ? value * *scale : value;
  }
};

/// Takes the value of median magnitude among a pixel's last few; of two middle ones, the smaller.
struct TemporalMedian {
  static constexpr int kMostFrames = 9;

  int pixels;
  int frames;
  const Complex* newest;
  Complex* history;  ///< [frame][pixel], NaN before the first frames
  Complex* median;

  TACTUS_PORTABLE void operator()(int pixel) const {
    float energies[kMostFrames];
    int known = 0;
    for (int age = frames - 1; age >= 0; --age) {
      const Complex value = age == 0 ? newest[pixel] : history[(age - 1) * pixels + pixel];
      history[age * pixels + pixel] = value;
      energies[age] = norm(value);
      known += std::isnan(energies[age]) ? 0 : 1;
    }
    int chosen = 0;
    for (int age = 0; age < frames; ++age) {
      int rank = 0;
      for (int other = 0; other < frames; ++other) {
        rank += energies[other] < energies[age] || (energies[other] == energies[age] && other < age) ? 1 : 0;
      }
      if (rank == (known - 1) / 2 && !std::isnan(energies[age])) chosen = age;
    }
    median[pixel] = history[chosen * pixels + pixel];
  }
};

struct TakeMagnitude {
  const Complex* image;
  float* magnitude;

  TACTUS_PORTABLE void operator()(int i) const { magnitude[i] = abs(image[i]); }
};

struct TakePhase {
  const Complex* image;
  float* phase_rad;

  TACTUS_PORTABLE void operator()(int i) const { phase_rad[i] = atan2f(image[i].im, image[i].re); }
};

}  // namespace tactus
