#include <cmath>

#include "io/dicom/frame_decoder.hpp"
#include "io/dicom/frame_placement.hpp"
#include "io/fail.hpp"
#include "io/time/calendar.hpp"

namespace tactus::io {
namespace dicom {
namespace {

/// What differs between the kinds of image at one place: echoes, stacks, magnitude and phase.
std::string contrast_of(const DataSet& attributes, int frame) {
  std::string contrast;
  for (const Tag tag : {kEchoNumbers, kEffectiveEchoTime, kStackId, kImageType, kFrameType})
    contrast += fmt::format("{}/", holder_of(attributes, tag, frame).text(tag));
  return contrast;
}

class Reader : public DetectorReader {
 public:
  Reader(const std::filesystem::path& path, Notes& notes)
      : notes_(notes),
        decoder_(std::make_unique<FrameDecoder>(path)),
        header_(read_header(path, decoder_->attributes(), decoder_->layout(), notes)),
        steps_ms_(decoder_->attributes().numbers(kFrameTimeVector)) {
    header_.detector.once_lossy = header_.detector.once_lossy || decoder_->is_lossy();
    if (!header_.finished_modality.empty() && decoder_->layout().frames > 1)  // each has a place of its own
      decoder_ = std::make_unique<FrameDecoder>(path, Parser::Items::kAll);
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override {
    return static_cast<double>(decoder_->frames_read()) / decoder_->layout().frames;
  }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    const int index = decoder_->frames_read();
    if (index == decoder_->layout().frames) return false;
    decoder_->next(notes_).to_greys(frame.counts, notes_);
    storage = header_.first;
    storage.place = fmt::format("frame {}", index + 1);
    const DataSet& attributes = decoder_->attributes();
    const float temperature_c = attributes.number(kDetectorTemperature).value_or(NAN);
    if (std::isfinite(temperature_c)) frame.temperature_c = temperature_c;
    if (!header_.finished_modality.empty()) {
      frame.label.geometry = read_geometry(attributes, index, header_);
      frame.label.time_of_day_ms = read_acquisition_time_ms(attributes, index);
      frame.label.trigger_ms = read_trigger_ms(attributes, index);
      storage.contrast = contrast_of(attributes, index);
    }
    if (index < std::ssize(steps_ms_) && steps_ms_[index] >= 0 && steps_ms_[index] < kDayMs)
      frame.label.time_ms = time_ms_ += index == 0 ? 0 : steps_ms_[index];
    return true;
  }

 private:
  Notes& notes_;
  std::unique_ptr<FrameDecoder> decoder_;
  DetectorHeader header_;
  std::vector<double> steps_ms_;  // to each frame from the one before
  double time_ms_ = 0;
};

}  // namespace
}  // namespace dicom

std::unique_ptr<DetectorReader> open_dicom(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<dicom::Reader>(path, notes);
}

}  // namespace tactus::io
