#include "io/stream/file_messages.hpp"

#include <utility>

#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/study_header.hpp"

namespace tactus::io {
namespace {

using mrd::MessageId;

class FileMessages : public MessageSource {
 public:
  explicit FileMessages(const mrd::Assignments& settings) {
    begin_with(MessageId::kConfigurationText,
               mrd::format_configuration(
                   {.settings = settings, .recording_version = mrd::kRecordingVersion, .begins_scan = true}));
  }

  std::optional<mrd::Message> next() final {
    if (opened_ < opening_.size()) return mrd::Message(opening_[opened_++]);
    if (is_closed_) return std::nullopt;
    bytes_.clear();
    is_closed_ = !append_next(bytes_);
    if (is_closed_) mrd::append_close(bytes_);
    return mrd::Message(bytes_);
  }

 protected:
  void begin_with(MessageId id, std::string_view text) {
    mrd::append_text(opening_.emplace_back(), id, text);
  }

 private:
  /// Returns false at the end of the data.
  virtual bool append_next(std::string& out) = 0;

  std::vector<std::string> opening_;
  std::size_t opened_ = 0;
  std::string bytes_;
  bool is_closed_ = false;
};

class ReadoutMessages : public FileMessages {
 public:
  ReadoutMessages(std::unique_ptr<AcquisitionReader> reader, const mrd::Assignments& settings, Notes notes)
      : FileMessages(settings), reader_(std::move(reader)), notes_(std::move(notes)) {
    begin_with(MessageId::kHeader, reader_->xml());
  }

  double progress() const override { return reader_->progress(); }
  std::vector<std::string> notes() const override { return notes_.lines(); }

 private:
  bool append_next(std::string& out) override {
    mrd::Acquisition acquisition;
    if (!reader_->next(acquisition)) return false;
    mrd::append_acquisition(out, acquisition);
    return true;
  }

  std::unique_ptr<AcquisitionReader> reader_;
  Notes notes_;
};

class FrameMessages : public FileMessages {
 public:
  FrameMessages(std::unique_ptr<FrameSource> frames, const SourceOptions& options, StudyOfFrames study)
      : FileMessages({}),
        frames_(std::move(frames)),
        is_linearized_(options.intensity == IntensityScale::kLogarithmic ||
                       options.intensity == IntensityScale::kAttenuation),
        owes_header_(study == StudyOfFrames::kKept) {}

  double progress() const override { return frames_->progress(); }
  std::vector<std::string> notes() const override {
    std::vector<std::string> lines = frames_->notes();
    notes_.append_to(lines);
    return lines;
  }

 private:
  bool append_next(std::string& out) override {
    if (!std::exchange(is_frame_waiting_, false) && !frames_->next(frame_)) return false;
    // The study is known only once a frame has been read.
    if (std::exchange(owes_header_, false)) {
      if (const std::string xml = mrd::format_study_header(frames_->description(), notes_); !xml.empty()) {
        mrd::append_text(out, MessageId::kHeader, xml);
        is_frame_waiting_ = true;
        return true;
      }
    }
    const auto& frame = std::get<DetectorFrame>(frame_);
    const auto bytes = [](const auto& counts) { return std::as_bytes(std::span(counts)); };
    mrd::append_image(out, header_of(frame), mrd::format_frame_attributes(attributes_of(frame)),
                      std::visit(bytes, frame.counts));
    return true;
  }

  mrd::ImageHeader header_of(const DetectorFrame& frame) {
    const ScanDescription& scan = frames_->description();
    const bool has_floats = std::holds_alternative<std::vector<float>>(frame.counts);
    mrd::ImageHeader header{};
    header.version = header.channels = header.image_type = 1;
    header.data_type = has_floats ? mrd::PixelType::kFloat : mrd::PixelType::kUnsignedShort;
    header.matrix_size = {static_cast<std::uint16_t>(scan.matrix_x),
                          static_cast<std::uint16_t>(scan.matrix_y), 1};
    header.field_of_view = scan.field_of_view_mm;
    header.measurement_uid = frame.label.measurement_uid;
    const SliceGeometry& geometry = frame.label.geometry;
    header.position = geometry.position_mm;
    header.read_dir = geometry.read_direction;
    header.phase_dir = geometry.phase_direction;
    header.slice_dir = geometry.slice_direction;
    header.patient_table_position = geometry.table_position_mm;
    header.slice = frame.label.series.slice;
    header.contrast = frame.label.series.contrast;
    header.set = frame.label.series.set;
    header.repetition = frame.label.repetition;
    header.acquisition_time_stamp = frame.label.acquisition_time_stamp;
    header.physiology_time_stamp = frame.label.physiology_time_stamp;
    header.image_index = ++images_;
    return header;
  }

  mrd::FrameAttributes attributes_of(const DetectorFrame& frame) const {
    const DetectorDescription& detector = *frames_->description().detector;
    return {.exposure = frame.exposure,
            .temperature_c = frame.temperature_c,
            .frame_time_ms = detector.frame_time_ms,
            .full_scale = detector.full_scale > 0 ? std::optional(detector.full_scale) : std::nullopt,
            .shown_inverted = detector.shown_inverted,
            .is_linearized = is_linearized_,
            .once_lossy = detector.once_lossy,
            .is_mr = detector.is_mr,
            .time_ms = frame.label.time_ms,
            .time_of_day_ms = frame.label.time_of_day_ms,
            .trigger_ms = frame.label.trigger_ms,
            .derivation = {detector.meaning, {}},
            .window = detector.window,
            .is_held = frame.label.is_held,
            .carm = frame.label.carm};
  }

  std::unique_ptr<FrameSource> frames_;
  bool is_linearized_;
  bool owes_header_;
  Notes notes_;
  Frame frame_;
  bool is_frame_waiting_ = false;  // whether a frame waits behind the header
  std::uint16_t images_ = 0;       // The count wraps, as the header's field does.
};

class UnclosedMessages : public MessageSource {
 public:
  explicit UnclosedMessages(std::unique_ptr<MessageSource> messages) : messages_(std::move(messages)) {}

  std::optional<mrd::Message> next() override {
    const std::optional<mrd::Message> message = messages_->next();
    return message && message->id() == MessageId::kClose ? std::nullopt : message;
  }

  double progress() const override { return messages_->progress(); }
  std::vector<std::string> notes() const override { return messages_->notes(); }

 private:
  std::unique_ptr<MessageSource> messages_;
};

}  // namespace

std::unique_ptr<MessageSource> without_close(std::unique_ptr<MessageSource> messages) {
  return std::make_unique<UnclosedMessages>(std::move(messages));
}

std::unique_ptr<MessageSource> messages_of_readouts(std::unique_ptr<AcquisitionReader> reader,
                                                    const mrd::Assignments& settings, Notes notes) {
  return std::make_unique<ReadoutMessages>(std::move(reader), settings, std::move(notes));
}

std::unique_ptr<MessageSource> messages_of_frames(std::unique_ptr<FrameSource> frames,
                                                  const SourceOptions& options, StudyOfFrames study) {
  return std::make_unique<FrameMessages>(std::move(frames), options, study);
}

}  // namespace tactus::io
