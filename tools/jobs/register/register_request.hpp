// The request of a `register` job. See docs/api.md.
#pragma once

#include <optional>
#include <vector>

#include "recon/registration/registration.hpp"
#include "tools/jobs/tomo/tomo_outcome.hpp"
#include "tools/jobs/typed_array.hpp"

namespace tactus::service {

struct RegisterRequest {
  /// What the image of a scan is kept as.
  static constexpr const char* kImageName = "image.mrd";

  /// Throws UsageError or ApiError.
  RegisterRequest(Fields& request, const JobSources& sources);

  std::optional<TypedArray> ct_hu;  ///< either this or a tomo job's volume
  std::optional<ReconstructedCt> reconstructed;
  VoxelGrid grid;

  std::optional<TypedArray> pixels;  ///< either these or a scan
  std::optional<ScanId> scan;
  std::uint64_t first_frame = 0;
  bool follows = false;

  Extent matrix{};
  bool are_line_integrals = false;  ///< otherwise transmission, or a scan's greys
  std::vector<ViewGeometry> geometries;
  std::vector<int> numbers;  ///< empty, or what each view is called
  std::optional<TypedArray> mask;

  Transform start = kIdentity;
  registration::Options options;

 private:
  void read_volume(Fields fields, const JobSources& sources);
  void read_job_volume(Fields& fields, const JobSources& sources);
  void read_geometry(Fields& request);
  void read_views(Fields& request, const JobSources& sources);
  void read_scan(Fields& request, const JobSources& sources);
  void read_mask(Fields fields, const JobSources& sources);
  void read_start(Fields& request);
  void read_options(Fields fields);
};

}  // namespace tactus::service
