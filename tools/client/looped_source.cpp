#include <algorithm>
#include <span>
#include <utility>

#include "io/mrd/frame_attributes.hpp"
#include "tools/client/message_filters.hpp"

namespace tactus::client {
namespace {

using io::mrd::AcquisitionHeader;
using io::mrd::Message;
using io::mrd::MessageId;

bool recurs(const Message& message) {
  if (message.id() == MessageId::kAcquisition)
    return !message.header<AcquisitionHeader>().has_any(io::mrd::kNoise);
  if (message.id() != MessageId::kImage) return message.id() == MessageId::kWaveform;
  const io::Exposure exposure = io::mrd::parse_frame_attributes(message.image_attributes()).exposure;
  return exposure == io::Exposure::kImage || exposure == io::Exposure::kMask;
}

class LoopedSource : public io::MessageSource {
 public:
  explicit LoopedSource(OpenMessages open) : open_(std::move(open)), source_(open_()) {}

  std::optional<Message> next() override {
    std::optional<Message> message = round_ == 0 ? next_of_first_round() : next_again();
    if (message) return message;
    if (round_++ == 0) notes_ = source_->notes();
    position_ = 0;
    if (!is_short()) source_ = open_();
    return next_again();
  }

  double progress() const override { return 0; }
  std::vector<std::string> notes() const override { return round_ == 0 ? source_->notes() : notes_; }

 private:
  bool is_short() const { return recurring_bytes_ <= 256 * io::kMebibyte; }

  std::optional<Message> next_of_first_round() {
    const std::optional<Message> message = source_->next();
    if (!message || message->id() == MessageId::kClose) return std::nullopt;
    if (!recurs(*message)) return message;
    if (message->id() == MessageId::kAcquisition)
      repetitions_ = std::max(repetitions_, message->header<AcquisitionHeader>().idx.repetition + 1U);
    if (message->id() == MessageId::kImage) note_time(*message);
    recurring_bytes_ += message->bytes().size();
    is_short() ? void(kept_.emplace_back(message->bytes())) : kept_.clear();
    return message;
  }

  std::optional<Message> next_again() {
    std::optional<Message> message;
    if (!is_short()) {
      do message = source_->next();
      while (message && !recurs(*message));
    } else if (position_ < kept_.size()) {
      message.emplace(kept_[position_++]);
    }
    if (message && message->id() == MessageId::kImage) return with_later_time(*message);
    if (!message || message->id() != MessageId::kAcquisition) return message;
    // Where no flag ends a frame, only this counter does.
    auto header = message->header<AcquisitionHeader>();
    header.idx.repetition += round_ * repetitions_;
    changed_ = message->bytes();
    std::memcpy(&changed_[sizeof(MessageId)], &header, sizeof(header));
    return Message(changed_);
  }

  void note_time(const Message& image) {
    const std::optional<double> time_ms = io::mrd::parse_frame_attributes(image.image_attributes()).time_ms;
    if (time_ms && (times_ms_.empty() || *time_ms > times_ms_.back())) times_ms_.push_back(*time_ms);
  }

  /// Times that started over would hide the frames that are dropped between two rounds.
  Message with_later_time(const Message& image) {
    if (times_ms_.size() < 2) return image;
    io::mrd::FrameAttributes attributes = io::mrd::parse_frame_attributes(image.image_attributes());
    const double span_ms = times_ms_.back() - times_ms_.front();
    const double later_ms = round_ * (span_ms + span_ms / (std::ssize(times_ms_) - 1));
    if (attributes.time_ms) *attributes.time_ms += later_ms;
    if (attributes.time_of_day_ms) *attributes.time_of_day_ms += later_ms;
    changed_.clear();
    io::mrd::append_image(changed_, image.header<io::mrd::ImageHeader>(),
                          io::mrd::format_frame_attributes(attributes),
                          std::as_bytes(std::span(image.values())));
    return Message(changed_);
  }

  OpenMessages open_;
  std::unique_ptr<io::MessageSource> source_;
  std::vector<std::string> notes_;
  unsigned round_ = 0;
  unsigned repetitions_ = 0;  // in a round
  std::size_t recurring_bytes_ = 0;
  std::vector<std::string> kept_;
  std::size_t position_ = 0;
  std::vector<double> times_ms_;  // that the images of a round state
  std::string changed_;
};

}  // namespace

std::unique_ptr<io::MessageSource> looped(OpenMessages open) {
  return std::make_unique<LoopedSource>(std::move(open));
}

}  // namespace tactus::client
