#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "io/carm/carm_position.hpp"
#include "io/mrd/configuration.hpp"
#include "io/stream/packet.hpp"
#include "kernels/extent.hpp"
#include "protocols/pipeline/measurements.hpp"

namespace tactus::service {

using Json = nlohmann::ordered_json;
using ScanId = std::int64_t;

struct FrameTrace;
struct SeriesCurves;

struct ImageChoice {
  std::optional<std::size_t> series = {};  ///< by default, that of the scan's latest image
  std::size_t output = 0;                  ///< an index into the protocol's outputs

  bool operator==(const ImageChoice&) const = default;
};

struct LatestImage {
  io::SharedBytes message;  ///< one MRD image; null until the scan has made one
  std::uint64_t frame = 0;
  bool is_xray = false;
  bool has_scan_ended = false;
  bool is_held = false;
  std::optional<io::OverlayPose> pose = {};
  Extent first_matrix = {};                        ///< the first output's, in whose pixels contours count
  std::vector<protocols::Measurements> rows = {};  ///< the same frame's curves and contours
};

/// What the API and the jobs see of scans and devices, from any thread. The JSON is that of the OpenAPI file.
class LiveState {
 public:
  virtual ~LiveState() = default;

  /// Lists the scans, oldest first.
  virtual Json scans() const = 0;

  // These return null or nothing if there is no such scan.
  virtual Json scan(ScanId id) const = 0;
  virtual std::optional<LatestImage> latest_image(ScanId id, const ImageChoice& choice) const = 0;
  virtual std::shared_ptr<const SeriesCurves> curves(ScanId id, std::optional<std::size_t> series) const = 0;
  /// Gives the latency over the whole scan.
  virtual Json history(ScanId id) const = 0;
  /// Also returns null if the scan has no image.
  virtual std::shared_ptr<const FrameTrace> worst_frame(ScanId id) const = 0;

  /// Throws UsageError for a bad setting, and Error if the scan is not running.
  virtual void change_settings(ScanId id, const io::mrd::Assignments& changes) = 0;
  /// Returns at once, and the scan soon fails. Throws an Error if it is not running.
  virtual void end_scan(ScanId id) = 0;

  /// Gives the running scans with their last minute, the devices with their timelines, and the alarms.
  virtual Json overview() const = 0;
  virtual Json devices() const = 0;
  virtual Json alarms() const = 0;
  /// Says why the service cannot take scans. It is empty if the service can.
  virtual std::string trouble() const = 0;
  virtual std::size_t running_scans() const = 0;
  /// Gives the metrics in Prometheus' text format.
  virtual std::string metrics() const = 0;
};

}  // namespace tactus::service
