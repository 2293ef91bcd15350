#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include <semaphore>
#include "protocols/scan/live_scan.hpp"
#include "protocols/scan/scan.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"
#include "support/scratch_folder.hpp"

namespace tactus::protocols {

/// Runs frames one by one as background work.
class ScanAsJob {
 public:
  ScanAsJob(sched::Scheduler& scheduler, const Protocol& protocol, const io::ScanDescription& description,
            const std::stop_token& stop = {})
      : scan_(scheduler, unpaced(protocol), description,
              {[this](const FrameSlot& slot, const sched::FrameEnd& /*end*/) {
                images_.emplace_back(slot.image.pixels.begin(), slot.image.pixels.end());
                has_image_.release();
              }},
              {.is_job = true, .stop = stop}) {}

  std::vector<float> process(const io::Frame& frame) {
    scan_.next_frame() = frame;
    scan_.push(sched::Clock::now());
    while (!has_image_.try_acquire_for(std::chrono::milliseconds(100))) scan_.check();
    return images_.back();
  }

 private:
  std::vector<std::vector<float>> images_;
  std::counting_semaphore<> has_image_{0};
  LiveScan scan_;
};

using Pixels = std::vector<float>;

/// Protocol files in a folder of their own, and frames of floats.
class UserStages : public OnEachDevice {
 protected:
  static constexpr const char* kStart =
      "version = 1\noutput = 'out'\nstage.in = { kind = 'intensity', input = 'scan' }\n";

  UserStages() {
    for (const char* source : {TACTUS_TUTORIAL, TACTUS_BUILT_STAGES})
      std::filesystem::copy(source, folder_ / "", std::filesystem::copy_options::recursive);
  }

  std::string write(const std::string& text, const std::string& name = "mine.toml") {
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }
  Protocol load(const std::string& text) { return load_protocol(write(text)); }

  io::ScanDescription description() const {
    io::ScanDescription scan{.matrix_x = matrix_.width,
                             .matrix_y = matrix_.height,
                             .cartesian = {},
                             .repetition_time_ms = {},
                             .noise_covariance = {},
                             .detector = io::DetectorDescription{},
                             .study = {}};
    return scan;
  }

  Pixels noise() {
    Pixels pixels(matrix_.area());
    for (float& pixel : pixels) pixel = std::uniform_real_distribution<float>(1, 2)(random_);
    return pixels;
  }

  static io::Frame frame_of(const Pixels& pixels) {
    return io::DetectorFrame{.label = {}, .temperature_c = {}, .counts = pixels};
  }

  /// All share the slot, and so its stream of uploads.
  Scan scan_of(const Protocol& protocol, const std::optional<io::ScanDescription>& other = {}) {
    if (!uploads_) uploads_ = Stream::open(stream().device());
    return {std::make_shared<DeviceGroup>(stream()), protocol, other.value_or(description()), Timing::kOff,
            uploads_};
  }

  Pixels run(Scan& scan, const Pixels& pixels) {
    scan.submit(frame_of(pixels), slot_);
    slot_.await();
    return {slot_.image.pixels.begin(), slot_.image.pixels.end()};
  }
  Pixels run(const Protocol& protocol, const Pixels& pixels) {
    Scan scan = scan_of(protocol);
    return run(scan, pixels);
  }

  Pixels further(int output) {
    Pixels scratch;
    const std::span<const float> values = slot_.further.at(output).view({}, scratch).pixels;
    return {values.begin(), values.end()};
  }

  /// What loading and setting up says. The CPU can do that for kernels too.
  std::string complaint(const std::string& text) {
    return error_message([&] {
      const Protocol protocol = load(text);
      const io::ScanDescription scan = description();
      const io::Frame frame = frame_of(noise());
      DeviceGroup group(stream());
      StageFailure failure;
      PlaneCalibration calibration;
      const StageChain chain(group, 0, protocol, {scan, frame, calibration},
                             create_input_buffer(stream(), scan, frame)->ports(), failure);
    });
  }

  ScratchFolder folder_;
  Extent matrix_{37, 21};
  std::shared_ptr<Stream> uploads_;
  FrameSlot slot_;

 private:
  std::mt19937 random_{9};
};

}  // namespace tactus::protocols
