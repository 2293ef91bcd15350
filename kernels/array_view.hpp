// How an array crosses an interface: with its shape, so that the receiver can check it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>

#include "kernels/error.hpp"
#include "kernels/extent.hpp"

namespace tactus {

/// A stack of dense images in host or device memory, which the view does not own. The layers may be coils,
/// views or slices.
template <class T>
struct ArrayView {
  T* data = nullptr;
  Extent matrix{};
  int layers = 1;

  std::size_t size() const { return std::size_t{1} * matrix.area() * layers; }
  std::size_t bytes() const { return size() * sizeof(T); }
  /// Returns `count` layers, from `first` on.
  ArrayView slice(int first, int count = 1) const {
    return {data + std::size_t{1} * matrix.area() * first, matrix, count};
  }

  template <class Same>
  requires std::is_same_v<Same, T>
  operator ArrayView<const Same>() const { return {data, matrix, layers}; }

  /// Returns `data` for a kernel that expects this shape, or throws an Error that names both shapes.
  T* checked(const char* what, Extent expected_matrix, int expected_layers = 1) const {
    if (matrix == expected_matrix && layers == expected_layers) return data;
    const auto text = [](Extent image, int depth) {
      const std::string plane = std::to_string(image.width) + " x " + std::to_string(image.height);
      return depth == 1 ? plane : plane + " x " + std::to_string(depth);
    };
    throw Error(std::string(what) + " has the shape " + text(matrix, layers) + ", but " +
                text(expected_matrix, expected_layers) + " is needed");
  }
};

/// An X-ray detector's counts, in either of the types that the kernels take.
using CountsView = std::variant<ArrayView<const std::uint16_t>, ArrayView<const float>>;

}  // namespace tactus
