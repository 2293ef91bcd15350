#include "tools/client/sender.hpp"

#include <deque>
#include <future>
#include <utility>

#include "io/fail.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "tools/client/channel.hpp"

namespace tactus::client {
namespace {

using namespace std::chrono_literals;
using io::mrd::Message;
using io::mrd::MessageId;
using Milliseconds = std::chrono::duration<double, std::milli>;

/// Runs `work` on a new thread. The channel ends when the work does, and with its failure.
template <class Item, class Work>
std::future<void> start(Channel<Item>& channel, Work work) {
  return std::async(std::launch::async, [&channel, work] {
    try {
      work();
      channel.end();
    } catch (...) {
      channel.end(std::current_exception());
      throw;
    }
  });
}

/// One thread reads ahead and another takes the replies, so that the caller's thread only sends, receives and
/// reads the clock.
class Sender {
 public:
  Sender(Connection& connection, Pacing pacing, SendHooks hooks)
      : connection_(connection), pacing_(pacing), hooks_(std::move(hooks)) {}

  /// Closes a scan that has not ended.
  ~Sender() {
    groups_.end();
    replies_.end();
    if (!due_ || has_sent_close_ || is_closed_) return;
    try {
      std::string bytes;
      io::mrd::append_close(bytes);
      zmq::message_t close(bytes);
      connection_.try_send(close);
    } catch (const std::exception&) {  // The service ends an idle scan by itself.
    }
  }

  SendResult run(MessageGrouper& reader) {
    sends_joined_frames_ = reader.joins_encodings();
    reading_ = start(groups_, [this, &reader] {
      while (std::optional<MessageGroup> group = reader.next()) {
        if (!groups_.push(std::move(*group))) break;
      }
    });
    taking_ = start(replies_, [this] {
      while (const auto reply = replies_.pop()) hooks_.take_reply(Message(reply->to_string_view()));
    });
    groups_.wait_until_full();
    while (std::optional<MessageGroup> group = next_group()) {
      wait_for_room();
      send(*group);
    }
    while (!is_closed_) listen(Clock::time_point::max());
    replies_.end();
    taking_.get();
    return std::move(result_);
  }

 private:
  static constexpr std::size_t kGroupsAhead = 8;
  static constexpr std::size_t kMostWaitingReplies = 256;
  static constexpr std::size_t kMostFramesInFlight = 8;
  static constexpr auto kCheckInterval = 100ms;

  std::optional<MessageGroup> next_group() {
    while (!groups_.can_pop()) listen(Clock::now() + 200us);
    return groups_.pop();
  }

  void wait_for_room() {
    if (pacing_.may_drop && pacing_.period_ms) return;  // A scanner does not wait.
    // How many frames wait for later ones is not known here. The service slows a sender that may not drop.
    if (result_.looks_ahead && !pacing_.may_drop) return;
    // Only a later image tells that frames were dropped, and only the first one how many go into an image.
    const bool may_lack_image = pacing_.may_drop || result_.images.empty();
    const Clock::time_point end = may_lack_image ? Clock::now() + 1s : Clock::time_point::max();
    const auto is_full = [&] { return in_flight_.size() >= most_in_flight_ * result_.frames_per_image; };
    while (is_full() && Clock::now() < end) listen(end);
    if (is_full() && result_.looks_ahead) most_in_flight_ += kMostFramesInFlight;
  }

  void send(MessageGroup& group) {
    const Milliseconds period(pacing_.period_ms.value_or(0));
    const auto length = std::chrono::duration_cast<Clock::duration>(period * group.frames);
    // A scanner that has been held up does not catch up in a rush.
    const Clock::time_point now = Clock::now();
    const Clock::time_point begin = due_ ? std::max(*due_, now - length * 3 / 2) : now;
    due_ = begin + length;
    int timed = 0;
    for (Outgoing& message : group.messages) {
      if (message.takes_time) ++timed;
      const Clock::time_point due = begin + length * timed / std::max(1, group.timed_messages);
      do listen(due);
      while (Clock::now() < due);
      send(message);
    }
  }

  void send(Outgoing& outgoing) {
    const bool is_close = outgoing.message().id() == MessageId::kClose;
    const Clock::time_point time = Clock::now();
    while (!connection_.try_send(outgoing.bytes)) listen(Clock::time_point::max(), true);
    in_flight_.insert(in_flight_.end(), outgoing.ended_frames, time);
    result_.frames += outgoing.ended_frames;
    has_sent_close_ = is_close;
  }

  /// Takes what has come, or else waits for it until `end` at most.
  void listen(Clock::time_point end, bool to_send = false) {
    if (Clock::now() >= next_check_) {
      hooks_.check();
      next_check_ = Clock::now() + kCheckInterval;
      connection_.wait_until({});  // So a sender that never has to wait learns of a lost connection too.
    }
    // Waking from a sleep would count as the service's latency.
    const bool polls = has_spare_cores_ && pacing_.period_ms && !in_flight_.empty();
    if (!polls && Clock::now() < end) connection_.wait_until(std::min(end, next_check_), to_send);
    for (zmq::message_t reply; !is_closed_ && connection_.try_receive(reply);)
      take(std::exchange(reply, {}), Clock::now());
  }

  void take(zmq::message_t reply, Clock::time_point time) {
    constexpr std::string_view kError = "ERROR ";
    std::string_view bytes = reply.to_string_view();
    const Message message = Message::take_first(bytes);
    if (message.id() == MessageId::kClose) {
      is_closed_ = true;
      if (!has_sent_close_) throw Error("the service has ended the scan early; see its log");
      return;
    }
    if (message.id() == MessageId::kText && message.text().starts_with(kError))
      io::fail("the service says: {}", message.text().substr(kError.size()));
    if (message.id() == MessageId::kText)
      result_.looks_ahead |= message.text().starts_with("INFO lookahead_frames=");
    if (message.id() == MessageId::kImage) count_image(message.image_attributes(), time);
    replies_.push(std::move(reply));
  }

  void count_image(std::string_view attributes, Clock::time_point time) {
    const io::mrd::ReplyAttributes reply = io::mrd::parse_reply_attributes(attributes);
    if (!reply.output.empty()) return;
    const std::int64_t oldest = result_.frames - std::ssize(in_flight_);
    const int encodings = result_.frames_per_image = sends_joined_frames_ ? 1 : reply.encodings;
    // An image of several encodings is timed from the last of them.
    const std::int64_t number =
        reply.frame_number
            ? (std::clamp<std::int64_t>(*reply.frame_number, -1, result_.frames) + 1) * encodings - 1
            : oldest;
    // A frame's later images are timed from the same end as its first.
    const auto keep = [&] {
      const auto latency_ms = static_cast<float>(Milliseconds(time - answered_end_).count());
      result_.images.push_back({number / encodings, latency_ms, reply.is_late, reply.is_cut});
    };
    if (number == oldest - 1 && !result_.images.empty()) return keep();
    if (number < oldest || number >= result_.frames)
      io::fail("the service has sent an image of frame {}, which is not under way; use its own version",
               number);
    in_flight_.erase(in_flight_.begin(), in_flight_.begin() + (number - oldest));
    answered_end_ = in_flight_.front();
    in_flight_.pop_front();
    ++result_.answered_frames;
    keep();
  }

  Connection& connection_;
  Pacing pacing_;
  SendHooks hooks_;
  bool has_spare_cores_ = std::thread::hardware_concurrency() >= 8;
  std::optional<Clock::time_point> due_;  ///< when the frame before was to end
  Clock::time_point next_check_;
  std::deque<Clock::time_point> in_flight_;  ///< when the latest frames ended
  Clock::time_point answered_end_;           ///< when the frame of the latest image ended
  std::size_t most_in_flight_ = kMostFramesInFlight;
  SendResult result_;
  bool sends_joined_frames_ = false;
  bool has_sent_close_ = false;
  bool is_closed_ = false;
  Channel<MessageGroup> groups_{kGroupsAhead};
  Channel<zmq::message_t> replies_{kMostWaitingReplies};
  std::future<void> reading_;
  std::future<void> taking_;
};

}  // namespace

double SendResult::latency_ms(int percentile) const {
  if (images.empty()) return 0;
  std::vector<TimedImage> ranked = images;
  const auto wanted =
      ranked.begin() + std::min(std::ssize(ranked) * percentile / 100, std::ssize(ranked) - 1);
  std::ranges::nth_element(ranked, wanted, {}, &TimedImage::latency_ms);
  return wanted->latency_ms;
}

SendResult send_scan(Connection& connection, MessageGrouper& groups, Pacing pacing, SendHooks hooks) {
  return Sender(connection, pacing, std::move(hooks)).run(groups);
}

}  // namespace tactus::client
