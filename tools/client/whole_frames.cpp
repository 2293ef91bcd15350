#include <deque>

#include "io/fail.hpp"
#include "io/stream/decoded_source.hpp"
#include "io/stream/scan_decoder.hpp"
#include "tools/client/message_filters.hpp"

namespace tactus::client {
namespace {

using io::mrd::Message;
using io::mrd::MessageId;

/// Holds messages back until a frame has ended behind them.
class WholeFrames : public io::MessageSource {
 public:
  WholeFrames(const std::filesystem::path& path, const io::SourceOptions& options)
      : path_(path),
        source_(io::open_message_source(path, options)),
        decoder_([options](const auto& /*configuration*/) { return options; },
                 [](const auto& /*changes*/) {}) {}

  std::optional<Message> next() override {
    while (free_ == 0 && !is_over_) read();
    if (free_ == 0) return std::nullopt;
    --free_;
    current_ = std::move(held_.front());
    held_.pop_front();
    return Message(current_);
  }

  double progress() const override { return source_->progress(); }

  std::vector<std::string> notes() const override {
    std::vector<std::string> lines = source_->notes();
    if (is_cut_off_) lines.emplace_back("the recording was cut off; only its whole frames are sent");
    return lines;
  }

 private:
  void read() {
    const std::optional<Message> message = source_->next();
    is_over_ = !message || message->id() == MessageId::kClose;
    is_cut_off_ = !message;
    if (!message || io::is_foreign_configuration(*message)) return;
    held_.emplace_back(message->bytes());
    const bool has_ended_frame = io::on_behalf_of(path_, [&] {
      decoder_.push(*message);
      int frames = 0;
      while (decoder_.next(frame_)) ++frames;
      return frames > 0;
    });
    const Kspace* growing = decoder_.growing_frame();
    if (is_over_ || growing == nullptr) {
      free_ = held_.size();
    } else if (has_ended_frame) {
      free_ = held_.size() - (growing->readouts() == 1 ? 1 : 0);
    }
  }

  std::filesystem::path path_;
  std::unique_ptr<io::MessageSource> source_;
  io::ScanDecoder decoder_;
  io::Frame frame_;
  std::deque<std::string> held_;
  std::size_t free_ = 0;  // how many of them may go
  std::string current_;
  bool is_over_ = false;
  bool is_cut_off_ = false;
};

}  // namespace

std::unique_ptr<io::MessageSource> whole_frames(const std::filesystem::path& recording,
                                                const io::SourceOptions& options) {
  return std::make_unique<WholeFrames>(recording, options);
}

}  // namespace tactus::client
