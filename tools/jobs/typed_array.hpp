#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/jobs/job_kind.hpp"

namespace tactus::service {

/// An uploaded array with the type of its elements, as a request's {"array": ID, "type": TYPE} names it. A
/// list of ids stands for their bytes, one after the other.
class TypedArray {
 public:
  /// Throws UsageError. `what` is its name in messages.
  TypedArray(std::string what, Fields& fields, ArrayStore& store);

  bool has_type(std::string_view name) const;
  /// In whole elements.
  std::uint64_t size() const;
  bool has_size(std::uint64_t elements) const;
  /// Throws UsageError unless it has as many elements as `shape`.
  void require_shape(const std::vector<int>& shape) const;

  /// Throws an Error for a value that is not finite, or absurdly large.
  std::vector<float> read(std::uint64_t first, std::size_t count, JobContext& context) const;
  /// As they are stored.
  void read_bytes(std::uint64_t offset_bytes, std::span<std::byte> bytes) const;

 private:
  struct Type;

  std::string what_;
  std::vector<std::shared_ptr<const StoredArray>> pieces_;
  std::uint64_t size_bytes_ = 0;
  const Type* type_ = nullptr;
};

}  // namespace tactus::service
