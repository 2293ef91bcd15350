#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "io/mrd/configuration.hpp"
#include "io/stream/packet.hpp"

namespace tactus::analysis {
struct WallTrack;
}

namespace tactus::service {

using Json = nlohmann::ordered_json;
using ScanId = std::int64_t;

struct FrameTrace;

struct LatestImage {
  io::SharedBytes message;  ///< one MRD image; null until the scan has made one
  std::uint64_t frame = 0;
  bool is_xray = false;
  bool has_scan_ended = false;
  bool is_held = false;
  std::shared_ptr<const analysis::WallTrack> walls = {};  ///< of this frame, if the protocol tracks them
};

/// What the API and the jobs see of scans and devices, from any thread. The JSON is that of the OpenAPI file.
class LiveState {
 public:
  virtual ~LiveState() = default;

  /// A list, oldest first.
  virtual Json scans() const = 0;
  /// Null if there is no such scan.
  virtual Json scan(ScanId id) const = 0;
  /// Of one of the scan's series, or else of all. Empty if there is no such scan.
  virtual std::optional<LatestImage> latest_image(ScanId id, std::optional<std::size_t> series) const = 0;
  /// Of the whole scan. Null if there is no such scan.
  virtual Json history(ScanId id) const = 0;
  /// Of one of the scan's series, or else of the latest. Null unless it has tracked a heart's walls.
  virtual Json walls(ScanId id, std::optional<std::size_t> series) const = 0;
  /// Null unless there is such a scan, with an image.
  virtual std::shared_ptr<const FrameTrace> worst_frame(ScanId id) const = 0;
  /// Throws UsageError for a bad setting, and Error if the scan is not running.
  virtual void change_settings(ScanId id, const io::mrd::Assignments& changes) = 0;
  /// Returns at once, and the scan soon fails. Throws an Error if it is not running.
  virtual void end_scan(ScanId id) = 0;

  /// The running scans with their last minute, the devices with their timelines, and the alarms.
  virtual Json overview() const = 0;
  virtual Json devices() const = 0;
  virtual Json alarms() const = 0;
  /// Why the service cannot take scans; empty if it can.
  virtual std::string trouble() const = 0;
  virtual std::size_t running_scans() const = 0;
  /// Prometheus text.
  virtual std::string metrics() const = 0;
};

}  // namespace tactus::service
