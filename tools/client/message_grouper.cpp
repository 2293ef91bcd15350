#include "tools/client/message_grouper.hpp"

#include <utility>

#include "io/fail.hpp"

namespace tactus::client {
namespace {

using io::mrd::Message;
using io::mrd::MessageId;

std::string configuration_message(const io::mrd::Configuration& configuration) {
  std::string bytes;
  io::mrd::append_text(bytes, MessageId::kConfigurationText, io::mrd::format_configuration(configuration));
  return bytes;
}

/// Tells whether the message ended a frame only by being the first readout of the next.
bool begins_next_frame(const Outgoing& outgoing) {
  const Message message = outgoing.message();
  return outgoing.ended_frames > 0 && message.id() == MessageId::kAcquisition &&
         !message.header<io::mrd::AcquisitionHeader>().has_any(io::mrd::kLastInSlice |
                                                               io::mrd::kLastInRepetition);
}

}  // namespace

MessageGrouper::MessageGrouper(std::unique_ptr<io::MessageSource> source, Script script)
    : source_(std::move(source)),
      script_(std::move(script)),
      decoder_([this](const auto& /*configuration*/) { return script_.options; },
               [](const auto& /*changes*/) {}) {
  script_.configuration.begins_scan = true;
}

std::optional<MessageGroup> MessageGrouper::next() {
  constexpr std::size_t kMostBytes = 256 * io::kMebibyte;  // This bounds a long run of darks and flats.
  if (is_closed_) return std::nullopt;
  MessageGroup group;
  if (!has_data_) add(Message(configuration_message(script_.configuration)), group);
  for (std::size_t bytes = 0; !is_closed_ && !is_whole(group) && (bytes < kMostBytes || !has_data_);) {
    const std::optional<Message> message = source_->next();
    io::on_behalf_of(script_.name, [&] {
      if (message && message->id() != MessageId::kClose) return take(*message, group);
      close(group, false);
    });
    if (message) bytes += message->bytes().size();
  }
  if (!is_closed_ && script_.most_frames && frames_ >= *script_.most_frames) close(group, true);
  if (is_closed_ && frames_ == 0)
    io::fail_in(script_.name, "holds no frame that gives an image; pass the main scan");
  return group;
}

std::vector<std::string> MessageGrouper::notes() const {
  std::vector<std::string> lines = source_->notes();
  for (std::string& line : decoder_.notes()) lines.push_back(std::move(line));
  return lines;
}

void MessageGrouper::take(const Message& message, MessageGroup& group) {
  has_data_ = has_data_ || message.is_data();
  const MessageId id = message.id();
  if (id == MessageId::kConfigurationName || id == MessageId::kQuery || id == MessageId::kResponse) return;
  if (id != MessageId::kConfigurationText) return add(message, group);
  if (!has_data_) return;
  const io::mrd::Assignments changes = script_.filter(io::mrd::parse_configuration(message.text()).settings);
  if (!changes.empty()) add(Message(configuration_message({.settings = changes})), group);
}

void MessageGrouper::add(const Message& message, MessageGroup& group) {
  decoder_.push(message);
  const int ended_frames = pop_frames();
  const bool takes_time = message.id() == MessageId::kAcquisition || ended_frames > 0;
  group.messages.push_back({zmq::message_t(message.bytes()), takes_time, ended_frames});
  group.frames += ended_frames;
  group.timed_messages += takes_time ? 1 : 0;
  frames_ += ended_frames;
}

int MessageGrouper::pop_frames() {
  int frames = 0;
  while (decoder_.next(frame_)) frames += io::gives_image(frame_) ? 1 : 0;
  return frames;
}

bool MessageGrouper::is_whole(const MessageGroup& group) const {
  constexpr int kMostFrames = 16;  // Interleaved slices may always overlap.
  const Kspace* growing = decoder_.growing_frame();
  return group.frames >= kMostFrames ||
         (group.frames > 0 && (growing == nullptr || growing->readouts() <= 1));
}

/// A close ends all open frames. So in a scan that `is_cut` here, the readouts that have begun some are
/// taken back.
void MessageGrouper::close(MessageGroup& group, bool is_cut) {
  std::vector<Outgoing>& messages = group.messages;
  int ended_frames = 0;
  int taken_back = 0;
  for (; is_cut && !messages.empty() && begins_next_frame(messages.back()); messages.pop_back()) {
    ended_frames += messages.back().ended_frames;
    ++taken_back;
  }
  decoder_.flush();
  const int flushed = std::max(0, pop_frames() - taken_back);
  std::string bytes;
  io::mrd::append_close(bytes);
  messages.push_back({zmq::message_t(bytes), taken_back > 0, ended_frames + flushed});
  group.frames += flushed;
  frames_ += flushed;
  is_closed_ = true;
}

}  // namespace tactus::client
