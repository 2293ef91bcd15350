// A stage is one node of a protocol. Its constructor runs when a series starts: it allocates, adds the steps
// that every frame takes, and says what they put out. The pipeline records those steps once.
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
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/buffer.hpp"
#include "protocols/model/settings.hpp"
#include "protocols/pipeline/background_work.hpp"
#include "protocols/pipeline/measurements.hpp"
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
  std::string key = {};  ///< is set for one of StageKind::further_inputs
};

/// Lets work that is under way, and cannot throw, end its scan. Any thread may use it.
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

template <class Value>
Value finding_or(const Findings& findings, const std::string& name, const Value& otherwise) {
  return findings.contains(name) ? std::get<Value>(findings.at(name)) : otherwise;
}

class Stage;

/// What a stage is built from. Only the group, its stream, `failure` and `background` outlive the stage's
/// constructor.
struct StageContext {
  DeviceGroup& group;
  int rank;
  Stream& stream;  ///< belongs to that rank
  const io::ScanDescription& scan;
  const io::Frame& first_frame;  ///< is as it was measured, for calibration
  int encoding;                  ///< is the echo, set or simultaneous slice that this stage works on
  PlaneCalibration& calibration;
  const Settings& settings;
  Port input;  ///< is an empty array if the stage has no input
  const std::string& name;
  const PortTable& ports;
  std::span<const PortTable> ports_of_encodings;
  const Stage* stage_of_first_encoding;  ///< is this same stage of the protocol; null for that encoding
  const std::vector<PortReference>& references;
  const std::vector<StageStep>& body;  ///< has the steps that a loop repeats
  StageFailure& failure;
  HostProcesses& hosts;
  BackgroundWork* background;  ///< is what StageKind::create_background has made, or null

  /// Returns the name that the protocol gives for one of StageKind::further_inputs.
  const Entry& further_input(const std::string& key) const {
    return std::ranges::find(references, key, &PortReference::key)->name;
  }
  Extent matrix() const { return {scan.matrix_x, scan.matrix_y}; }
  const io::KspaceFrame& first_encoding() const {
    return std::get<io::KspaceFrame>(first_frame).encoding(encoding);
  }
  const Kspace& first_kspace() const { return first_encoding().kspace; }
  /// Returns the readouts that the plane is calibrated on.
  const Kspace& calibration_kspace() const {
    return calibration.readouts_in(std::get<io::KspaceFrame>(first_frame));
  }
};

/// A stage whose constructor does nothing passes its input on, and costs nothing.
class Stage {
 public:
  explicit Stage(const StageContext& context)
      : stream_(context.stream), output_(context.input), encoding_(context.encoding) {}
  virtual ~Stage() = default;

  virtual Port output() const { return output_; }
  const std::vector<StageStep>& steps() const { return steps_; }
  /// Whether the choices made for the first frame hold for this one. If not, the series is set up anew.
  virtual bool accepts(const io::Frame& /*frame*/) const { return true; }
  /// Sees each frame before its work runs, darks and flats too. Returns whether to record the work anew.
  virtual bool prepare(const io::Frame& /*frame*/) { return false; }
  /// Sees the label of each image just before the stages that follow any look-ahead make it. What it puts on
  /// the stream is not recorded, so this is how a frame's time or place reaches the device.
  virtual void begin_image(const io::FrameLabel& /*label*/) {}
  /// Follows the work of that image in the same way, and may add to the label that goes out with it.
  virtual void end_image(io::FrameLabel& /*label*/) {}
  /// Takes new values of the live settings. The work is then recorded anew.
  virtual void retune(const Settings& /*settings*/) {}
  /// Returns the state that has to outlast the stage if its series is set up anew or changes its plane. The
  /// successor gets it in `resume`. Both may wait for the device.
  virtual std::any leave() { return {}; }
  virtual void resume(const std::any& /*left*/) {}
  /// A stage that looks ahead queues here what makes its output that of the frame which so many frames have
  /// followed. The stages that read the output run next. It is called once for each frame, in their order.
  virtual void put_out(int /*later_frames*/) {}
  virtual bool uses_group() const { return false; }
  /// Adds what the stage has found out so far. It may wait for the device.
  virtual void report(Findings& /*findings*/) const {}

 protected:
  StageStep& add_step(std::string name, std::function<void()> enqueue) {
    return steps_.emplace_back(StageStep{std::move(name), std::move(enqueue)});
  }
  /// Returns zeros in device memory that lasts as long as the stage.
  template <class T>
  T* allocate(std::size_t size) {
    return reinterpret_cast<T*>(memory_.emplace_back(stream_, size * sizeof(T)).data());
  }
  /// Returns the echo or set of an MRI frame that this stage works on.
  const io::KspaceFrame& own_encoding(const io::Frame& frame) const {
    return std::get<io::KspaceFrame>(frame).encoding(encoding_);
  }

  Stream& stream_;
  Port output_;

 private:
  int encoding_;
  std::vector<StageStep> steps_;
  std::vector<Buffer<std::byte>> memory_;
};

/// All that the rest of the program knows about a kind of stage. The built-in ones are listed in
/// protocols/stages/stage_kinds.hpp.
struct StageKind {
  std::string name;
  std::string summary = {};  ///< tells the manual's readers what the stage does, in whole sentences
  PortType input;
  PortType output;
  std::function<std::unique_ptr<Stage>(const StageContext&)> create;
  std::vector<Setting> settings = {};
  /// These keys beside `input` name a stage or a buffer, which the stage takes as an array.
  std::vector<std::string> further_inputs = {};
  std::optional<Target> target = {};  ///< is set if the stage looks for something that it may not find
  /// Throws UsageError if live settings contradict each other.
  void (*check)(const Settings&) = nullptr;
  /// Returns how many of a series' first images must not be dropped.
  int (*essential_frames)(const Settings&) = nullptr;
  /// Returns for how many later frames the stage's output may wait; see Stage::put_out.
  int (*lookahead_frames)(const Settings&) = nullptr;
  /// Returns whether the stage wants the frames that the input names as a mask.
  bool (*takes_named_masks)(const Settings&) = nullptr;
  /// Returns what the user should be told about the findings that the stage has reported.
  std::vector<std::string> (*notes_on)(const Findings&) = nullptr;
  /// Returns the work that goes on beside a scan's frames. It may read files, and has no device yet.
  std::shared_ptr<BackgroundWork> (*create_background)(const Settings&, const io::ScanDescription&) = nullptr;
  bool splits_coils = false;     ///< whether it spreads its coils over a group's devices
  bool unfolds = false;          ///< whether it takes the sensitivities from a Cartesian frame's reference
  bool joins_encodings = false;  ///< whether it reads its input in every echo and set of a frame
  std::shared_ptr<const HostCode> host_code = nullptr;  ///< is set for a host stage
};

template <class SomeStage>
std::unique_ptr<Stage> create_stage(const StageContext& context) {
  return std::make_unique<SomeStage>(context);
}

}  // namespace tactus::protocols
