#include "io/raw_writer.hpp"

#include "io/fail.hpp"
#include "io/formats/file_format.hpp"
#include "io/limits.hpp"

namespace tactus::io {

std::unique_ptr<RawWriter> create_raw_writer(const std::filesystem::path& path, const ScanDescription& scan,
                                             int coils) {
  if (coils < 1 || coils > kMaxCoils) {
    fail_in<UsageError>(path, "cannot hold {} coils; ask for 1 to {}", coils, kMaxCoils);
  }
  return output_format(path, &FileFormat::create_raw_writer).create_raw_writer(path, scan, coils);
}

}  // namespace tactus::io
