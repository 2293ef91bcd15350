#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/jobs/job_plan.hpp"
#include "tools/service/jobs/array_store.hpp"

namespace tactus::tools {

/// Returns the name that a request has for the piece's elements.
const char* type_of(const ArrayPiece& piece);

/// The array that a request's {"array": IDS, "type": TYPE} names: uploads whose bytes follow each other, or
/// pieces in a command's memory.
class TypedArray {
 public:
  /// Messages call it `what`. Throws UsageError, also if `fields` has a member that nothing has read.
  TypedArray(std::string what, Fields fields, const JobSources& sources);

  bool has_type(std::string_view name) const;
  /// Counts whole elements.
  std::uint64_t size() const;
  bool has_size(std::uint64_t elements) const;
  /// Throws UsageError unless it has as many elements as `shape`.
  void require_shape(const std::vector<int>& shape) const;

  /// Returns the block of that `index`, where each has `count` elements. A command's piece is moved out, and
  /// so can be taken only once. Throws an Error for an uploaded value that is not finite, or absurdly large.
  std::vector<float> take(std::size_t index, std::size_t count, JobContext& context) const;
  /// Does the same for an array of uint16, without converting it.
  std::vector<std::uint16_t> take_counts(std::size_t index, std::size_t count, JobContext& context) const;
  /// Reads uploads as they are stored.
  void read_bytes(std::uint64_t offset_bytes, std::span<std::byte> bytes) const;

 private:
  struct Type;

  std::string what_;
  std::vector<std::shared_ptr<const service::StoredArray>> uploads_;
  std::vector<ArrayPiece*> pieces_;
  std::uint64_t size_bytes_ = 0;
  const Type* type_ = nullptr;
};

}  // namespace tactus::tools
