#include <algorithm>
#include <cmath>

#include "io/dicom/frame_decoder.hpp"
#include "io/fail.hpp"

namespace tactus::io {
namespace dicom {
namespace {

class Reader : public DetectorReader {
 public:
  Reader(const std::filesystem::path& path, Notes& notes)
      : notes_(notes),
        decoder_(path),
        header_(read_header(path, decoder_.attributes(), decoder_.layout(), notes)) {
    header_.detector.once_lossy = header_.detector.once_lossy || decoder_.is_lossy();
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override {
    return static_cast<double>(decoder_.frames_read()) / decoder_.layout().frames;
  }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    if (decoder_.frames_read() == decoder_.layout().frames) return false;
    decoder_.next(notes_).to_greys(frame.counts, notes_);
    storage = header_.first;
    storage.place = fmt::format("frame {}", decoder_.frames_read());
    const float temperature_c = decoder_.attributes().number(kDetectorTemperature).value_or(NAN);
    if (std::isfinite(temperature_c)) frame.temperature_c = temperature_c;
    if (!header_.finished_modality.empty()) {
      const std::vector<double> position_mm =
          holder_of(decoder_.attributes(), kImagePosition, decoder_.frames_read() - 1)
              .numbers(kImagePosition);
      if (position_mm.size() == 3) std::ranges::copy(position_mm, frame.label.geometry.position_mm.begin());
    }
    return true;
  }

 private:
  Notes& notes_;
  FrameDecoder decoder_;
  DetectorHeader header_;
};

}  // namespace
}  // namespace dicom

std::unique_ptr<DetectorReader> open_dicom(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<dicom::Reader>(path, notes);
}

}  // namespace tactus::io
