#pragma once

#include <cstdint>
#include <vector>

#include "io/stream/message_source.hpp"
#include "io/stream/scan_decoder.hpp"
#include "tools/client/connection.hpp"

namespace tactus::client {

struct Outgoing {
  Packet packet;
  bool takes_time = false;  ///< at the scanner, as a readout or an X-ray image does
  int ended_frames = 0;     ///< that give an image
};

/// The messages of one frame, or of the frames of interleaved slices, ready to be sent.
struct Burst {
  std::vector<Outgoing> messages;
  int frames = 0;
  int timed_messages = 0;
};

/// What is to be made of an input's messages.
struct Script {
  std::string name = "the input";             ///< for errors
  io::mrd::Configuration configuration = {};  ///< stands in for all that the input has before its data
  io::SourceOptions options = {};             ///< as that configuration says
  /// Says what is left of each later change of settings.
  std::function<io::mrd::Assignments(io::mrd::Assignments)> filter = std::identity{};
  std::optional<std::int64_t> most_frames = {};
};

/// Decodes the messages as the service will, to know which of them ends which frame.
class BurstReader {
 public:
  BurstReader(std::unique_ptr<io::MessageSource> source, Script script);

  /// The last one ends with a close. Empty after that.
  std::optional<Burst> next();
  std::vector<std::string> notes() const;

 private:
  void take(const io::mrd::Message& message, Burst& burst);
  void add(const io::mrd::Message& message, Burst& burst);
  int pop_frames();
  bool is_whole(const Burst& burst) const;
  void close(Burst& burst, bool is_cut);

  std::unique_ptr<io::MessageSource> source_;
  Script script_;
  io::ScanDecoder decoder_;
  io::Frame frame_;
  std::int64_t frames_ = 0;
  bool has_data_ = false;
  bool is_closed_ = false;
};

}  // namespace tactus::client
