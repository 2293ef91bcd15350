#include "io/detector/detector_reader.hpp"

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {

Extent checked_matrix(const std::filesystem::path& file, std::uint64_t width, std::uint64_t height) {
  if (width < 1 || height < 1 || width > kMaxDetectorMatrix || height > kMaxDetectorMatrix) {
    fail_in(file, "has frames of {} x {}, but the limit is 1 to {} a side; bin them, or export it again",
            width, height, kMaxDetectorMatrix);
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace tactus::io
