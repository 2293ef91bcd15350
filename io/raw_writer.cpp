#include "io/raw_writer.hpp"

#include <array>

#include "io/formats/output_format.hpp"
#include "io/formats/writers.hpp"
#include "io/limits.hpp"

namespace tactus::io {

std::unique_ptr<RawWriter> create_raw_writer(const std::filesystem::path& path, const ScanDescription& scan,
                                             int coils) {
  static constexpr std::array<OutputFormat<CreateRawWriter>, 2> kFormats{{
      {".h5", create_hdf5_raw_writer},
      {".cfl", create_cfl_raw_writer},
  }};
  if (coils < 1 || coils > kMaxCoils) {
    fail_in<UsageError>(path, "cannot hold {} coils; ask for 1 to {}", coils, kMaxCoils);
  }
  return choose_format<CreateRawWriter>(kFormats, path)(path, scan, coils);
}

}  // namespace tactus::io
