#pragma once

#include <cstdint>
#include <vector>
#include <zmq.hpp>

#include "io/stream/message_source.hpp"
#include "io/stream/scan_decoder.hpp"
#include "io/stream/side_files.hpp"

namespace tactus::client {

struct Outgoing {
  zmq::message_t bytes;
  bool takes_time = false;  ///< whether a scanner needs time for it, as for a readout or an X-ray image
  int ended_frames = 0;     ///< counts only those that give an image

  io::mrd::Message message() const { return io::mrd::Message(bytes.to_string_view()); }
};

/// Holds the messages of one frame, or of the frames of interleaved slices, ready to be sent.
struct MessageGroup {
  std::vector<Outgoing> messages;
  int frames = 0;
  int timed_messages = 0;
};

/// Says what is to be made of an input's messages.
struct Script {
  std::string name = "the input";             ///< for errors
  io::mrd::Configuration configuration = {};  ///< stands in for all that the input has before its data
  io::SourceOptions options = {};             ///< as that configuration says
  /// Says what is left of each later change of settings.
  std::function<io::mrd::Assignments(io::mrd::Assignments)> filter = std::identity{};
  std::optional<std::int64_t> most_frames = {};
  std::shared_ptr<io::SideFiles> side_files = {};  ///< keeps the sequence that a recording brings
};

/// Decodes the messages as the service will, to know which of them ends which frame.
class MessageGrouper {
 public:
  MessageGrouper(std::unique_ptr<io::MessageSource> source, Script script);

  /// The last group ends with a close, and after it there is none.
  std::optional<MessageGroup> next();
  std::vector<std::string> notes() const;
  /// Whether a frame here has all its echoes and sets, as it does if the protocol is known to join them.
  bool joins_encodings() const { return script_.options.joins_encodings; }

 private:
  void take(const io::mrd::Message& message, MessageGroup& group);
  void add(const io::mrd::Message& message, MessageGroup& group);
  int pop_frames();
  bool is_whole(const MessageGroup& group) const;
  void close(MessageGroup& group, bool is_cut);

  std::unique_ptr<io::MessageSource> source_;
  Script script_;
  io::ScanDecoder decoder_;
  io::Frame frame_;
  std::int64_t frames_ = 0;
  bool has_data_ = false;
  bool is_closed_ = false;
};

}  // namespace tactus::client
