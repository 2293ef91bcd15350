// The parameters of a user's kernel, as far as its symbol tells them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/user/device_array.hpp"

namespace tactus {

struct KernelParameter {
  enum class Kind { kUnknown, kPointer, kSigned, kUnsigned, kReal };

  Kind kind = Kind::kUnknown;
  std::size_t bytes = 0;  ///< 0 if unknown
  std::string spelling = {};
  bool points_to_const = false;
  std::string pointee = {};

  static KernelParameter spelled(std::string type);

  /// A pointer to something unknown, such as a struct, may point to any type.
  bool may_point_to(ElementType type) const;
};

/// Returns a text such as "blur<3>(float const*, int)". A C symbol stays as it is.
std::string demangled(const std::string& symbol);

/// Returns the parameters of a demangled function, or nothing for a C symbol.
std::optional<std::vector<KernelParameter>> parameters_of(const std::string& function);
/// Returns the function's name without its result and its parameters.
std::string bare_name(const std::string& function);

}  // namespace tactus
