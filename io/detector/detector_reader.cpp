#include "io/detector/detector_reader.hpp"

#include <string_view>

#include "io/fail.hpp"
#include "io/formats/dicom/signature.hpp"
#include "io/limits.hpp"

namespace tactus::io {

OpenDetectorReader* picture_reader_for(const InputFile& file) {
  using namespace std::string_view_literals;
  // DICOM goes first, as its preamble may be a TIFF header.
  if (dicom::has_signature(file)) return open_dicom;
  const std::string start = file.read_text(0, 4);
  for (const std::string_view signature : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start == signature) return open_tiff;
  }
  if (start.starts_with("\xFF\xD8\xFF")) return open_jpeg;
  return start == "\x89PNG" ? open_png : nullptr;
}

Extent checked_matrix(const std::filesystem::path& file, std::uint64_t width, std::uint64_t height) {
  if (width < 1 || height < 1 || width > kMaxDetectorMatrix || height > kMaxDetectorMatrix) {
    fail_in(file, "has frames of {} x {}, but the limit is 1 to {} a side; bin them, or export it again",
            width, height, kMaxDetectorMatrix);
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace tactus::io
