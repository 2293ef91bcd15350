// An array whose type is known only when a protocol runs.
#pragma once

#include <array>
#include <cstddef>

namespace tactus {

/// The types are in the order of protocols/host_stage.h.
enum class ElementType { kUint8, kUint16, kInt, kFloat, kDouble, kComplex };
inline constexpr std::array kElementTypeNames{"uint8", "uint16", "int", "float", "double", "complex"};

inline const char* name_of(ElementType type) { return kElementTypeNames[static_cast<int>(type)]; }
inline std::size_t bytes_of(ElementType type) { return std::array{1, 2, 4, 4, 8, 8}[static_cast<int>(type)]; }

/// Width, height and depth. The first is contiguous in memory.
using Shape = std::array<int, 3>;

struct DeviceArray {
  ElementType type = ElementType::kFloat;
  Shape shape{};
  void* data = nullptr;

  std::size_t size() const { return std::size_t{1} * shape[0] * shape[1] * shape[2]; }
  std::size_t bytes() const { return size() * bytes_of(type); }
};

}  // namespace tactus
