#include "tools/client/looped_source.hpp"

#include <algorithm>
#include <utility>

#include "io/mrd/frame_attributes.hpp"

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
    if (!message || message->id() != MessageId::kAcquisition) return message;
    // Where no flag ends a frame, only this counter does.
    auto header = message->header<AcquisitionHeader>();
    header.idx.repetition += round_ * repetitions_;
    readout_ = message->bytes();
    std::memcpy(&readout_[sizeof(MessageId)], &header, sizeof(header));
    return Message(readout_);
  }

  OpenMessages open_;
  std::unique_ptr<io::MessageSource> source_;
  std::vector<std::string> notes_;
  unsigned round_ = 0;
  unsigned repetitions_ = 0;  // in a round
  std::size_t recurring_bytes_ = 0;
  std::vector<std::string> kept_;
  std::size_t position_ = 0;
  std::string readout_;
};

}  // namespace

std::unique_ptr<io::MessageSource> looped(OpenMessages open) {
  return std::make_unique<LoopedSource>(std::move(open));
}

}  // namespace tactus::client
