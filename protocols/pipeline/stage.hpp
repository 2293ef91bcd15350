// A stage is one node of a protocol. It allocates when its series starts, and then offers the same work for
// every frame, which the pipeline records once.
//
// On several devices, an X-ray stage is built once for each, and computes a band of rows there. Any other is
// built on the first, and may use the group itself.
#pragma once

#include <algorithm>
#include <any>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "protocols/model/settings.hpp"
#include "protocols/pipeline/port_table.hpp"
#include "protocols/pipeline/stage_step.hpp"
#include "protocols/stages/mri/plane_calibration.hpp"
#include "protocols/stages/user/host_processes.hpp"

namespace tactus::protocols {

/// A name by which a stage refers to the scan, to another stage or to a buffer.
struct PortReference {
  enum class Use { kShape, kRead, kWrite };

  Entry name;
  Use use = Use::kRead;
  std::string key = {};  ///< of one of StageKind::further_inputs
};

/// How work that is under way, and cannot throw, ends its scan. For any thread.
class StageFailure {
 public:
  void note(const std::string& cause) {
    const std::lock_guard lock(mutex_);
    if (cause_.empty()) cause_ = cause;
  }
  void check() const {
    const std::lock_guard lock(mutex_);
    if (!cause_.empty()) throw Error(cause_);
  }

 private:
  mutable std::mutex mutex_;
  std::string cause_;
};

/// What stages found out about a series, for the report.
using Findings = std::map<std::string, std::variant<bool, int, double, std::string, std::vector<double>>>;

class Stage {
 public:
  virtual ~Stage() = default;

  virtual Port output() const = 0;
  /// None if the stage passes its input on.
  virtual std::vector<StageStep> steps() = 0;
  /// Whether the choices made for the first frame hold for this one. If not, the series is set up anew.
  virtual bool accepts(const io::Frame& /*frame*/) const { return true; }
  /// Sees each frame before the recorded work runs, darks and flats too. True if that is to be recorded anew.
  virtual bool prepare(const io::Frame& /*frame*/) { return false; }
  /// Takes new values of its kind's changeable settings. Its work is then recorded anew.
  virtual void retune(const Settings& /*settings*/) {}
  /// What has to outlast it if its series is set up anew or changes its plane, for its successor's `resume`.
  /// Both may wait for the device.
  virtual std::any leave() { return {}; }
  virtual void resume(const std::any& /*left*/) {}
  virtual bool uses_group() const { return false; }
  /// May wait for the device.
  virtual void report(Findings& /*findings*/) const {}
};

/// What a stage is built from. Only the group, its stream and `failure` outlive the stage's constructor.
struct StageContext {
  DeviceGroup& group;
  int rank;
  Stream& stream;  ///< of that rank
  const io::ScanDescription& scan;
  const io::Frame& first_frame;  ///< as measured, for calibration
  int encoding;                  ///< of the frames, that this stage works on
  PlaneCalibration& calibration;
  const Settings& settings;
  Port input;  ///< an empty array if it has none
  const std::string& name;
  const PortTable& ports;
  std::span<const PortTable> ports_of_encodings;
  const std::vector<PortReference>& links;
  const std::vector<StageStep>& body;  ///< of a loop
  StageFailure& failure;
  HostProcesses& hosts;

  /// One of StageKind::further_inputs.
  const Entry& further_input(const std::string& key) const {
    return std::ranges::find(links, key, &PortReference::key)->name;
  }
  Extent matrix() const { return {scan.matrix_x, scan.matrix_y}; }
  const io::KspaceFrame& first_encoding() const {
    return std::get<io::KspaceFrame>(first_frame).encoding(encoding);
  }
  /// Of the encoding that the plane is calibrated on.
  const Kspace& calibration_kspace() const {
    return std::get<io::KspaceFrame>(first_frame).encoding(calibration.strongest_encoding()).kspace;
  }
  const Kspace& first_kspace() const { return first_encoding().kspace; }
};

struct StageKind {
  std::string name;
  PortType input;
  PortType output;
  std::vector<Setting> settings;
  std::function<std::unique_ptr<Stage>(const StageContext&)> create;
  /// How many of a series' first images it cannot do without.
  int (*essential_frames)(const Settings&) = nullptr;
  /// The settings that need no new buffers in a stage that was built with these.
  std::function<std::vector<std::string>(const Settings&)> changeable = nullptr;
  /// Throws UsageError if changeable settings contradict each other.
  void (*check)(const Settings&) = nullptr;
  bool splits_coils = false;
  /// Keys beside `input` that name a stage or a buffer, which it takes as an array.
  std::vector<std::string> further_inputs = {};
  bool unfolds = false;          ///< whether it takes the sensitivities from a Cartesian frame's reference
  bool joins_encodings = false;  ///< whether it reads its input in every echo and set of a frame
  std::shared_ptr<const HostCode> host_code = nullptr;  ///< of a host stage
};

template <class SomeStage>
std::unique_ptr<Stage> create_stage(const StageContext& context) {
  return std::make_unique<SomeStage>(context);
}

}  // namespace tactus::protocols
