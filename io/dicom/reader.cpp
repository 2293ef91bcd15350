#include <algorithm>
#include <cmath>

#include "io/dicom/frame_decoder.hpp"
#include "io/fail.hpp"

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
        header_(read_header(path, decoder_->attributes(), decoder_->layout(), notes)) {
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
      const std::vector<double> position_mm =
          holder_of(attributes, kImagePosition, index).numbers(kImagePosition);
      if (position_mm.size() == 3) std::ranges::copy(position_mm, frame.label.geometry.position_mm.begin());
      storage.contrast = contrast_of(attributes, index);
    }
    return true;
  }

 private:
  Notes& notes_;
  std::unique_ptr<FrameDecoder> decoder_;
  DetectorHeader header_;
};

}  // namespace
}  // namespace dicom

std::unique_ptr<DetectorReader> open_dicom(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<dicom::Reader>(path, notes);
}

}  // namespace tactus::io
