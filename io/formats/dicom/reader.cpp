#include <cmath>

#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/frame_decoder.hpp"
#include "io/formats/dicom/run.hpp"
#include "io/formats/dicom/xa/carm_positions.hpp"
#include "io/time/calendar.hpp"

namespace tactus::io {
namespace dicom {
namespace {

class Reader : public DetectorReader {
 public:
  Reader(const std::filesystem::path& path, Notes& notes)
      : notes_(notes),
        decoder_(path),
        header_(read_header(decoder_.file(), decoder_.layout())),
        run_(read_run(decoder_.file())),
        steps_ms_(decoder_.file().attributes().numbers(DCM_FrameTimeVector)),
        held_(read_held_frames(decoder_.file().attributes())) {
    header_.detector.once_lossy = header_.detector.once_lossy || decoder_.is_lossy();
    header_.masks = run_.masks;
    if (header_.finished_modality.empty())
      positions_ = read_carm_positions(decoder_.file(), decoder_.layout().frames);
    if (run_.changes_spacing) header_.detector.pixel_spacing_mm = {};
    if (decoder_.file().attributes().text(DCM_Modality) == "CT")
      notes.say("CT images are taken as X-ray projections");
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override { return 1.0 * decoder_.frames_read() / decoder_.layout().frames; }
  std::string describe_run(bool /*has_separate_views*/) const override { return run_.attributes; }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    const int index = decoder_.frames_read();
    if (index == decoder_.layout().frames) return false;
    decoder_.next(notes_).to_greys(frame.counts, notes_);
    storage = header_.first;
    storage.place = fmt::format("frame {}", index);
    frame.label.is_held = held_.contains(index + 1);
    if (index < std::ssize(positions_)) frame.label.carm = positions_[index];
    const DataSet attributes = decoder_.file().attributes(index);
    const float temperature_c = attributes.number(DCM_DetectorTemperature).value_or(NAN);
    if (std::isfinite(temperature_c)) frame.temperature_c = temperature_c;
    if (!header_.finished_modality.empty()) label_finished_image(attributes, frame.label, storage);
    if (index < std::ssize(run_.times_ms)) frame.label.time_ms = run_.times_ms[index];
    if (index < std::ssize(steps_ms_) && steps_ms_[index] >= 0 && steps_ms_[index] < kDayMs)
      frame.label.time_ms = time_ms_ += index == 0 ? 0 : steps_ms_[index];
    return true;
  }

 private:
  void label_finished_image(const DataSet& attributes, FrameLabel& label, FrameStorage& storage) const {
    label.geometry = read_geometry(attributes, header_);
    label.time_of_day_ms = read_acquisition_time_ms(attributes);
    for (Tag tag : {DCM_TriggerTime, DCM_ActualCardiacTriggerDelayTime, DCM_NominalCardiacTriggerDelayTime}) {
      if (const std::optional<double> ms = attributes.number(tag); ms && std::abs(*ms) < kDayMs)
        label.trigger_ms = ms;
    }
    // These differ between the kinds of image at one place: echoes, stacks, magnitude and phase.
    for (Tag tag : {DCM_EchoNumbers, DCM_EffectiveEchoTime, DCM_StackID, DCM_ImageType, DCM_FrameType})
      storage.contrast += attributes.text(tag) + "/";
  }

  Notes& notes_;
  FrameDecoder decoder_;
  DetectorHeader header_;
  RunSummary run_;
  std::vector<double> steps_ms_;  // the time to each frame from the one before
  std::set<double> held_;
  std::vector<CarmPosition> positions_;
  double time_ms_ = 0;
};

}  // namespace
}  // namespace dicom

std::unique_ptr<DetectorReader> open_dicom(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<dicom::Reader>(path, notes);
}

}  // namespace tactus::io
