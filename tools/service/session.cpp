#include "tools/service/session.hpp"

#include <algorithm>
#include <utility>

#include "io/fail.hpp"
#include "kernels/runtime/scope_exit.hpp"
#include "tools/service/scans/gadgetron_dependencies.hpp"
#include "tools/service/scans/served_scan.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;
using io::mrd::MessageId;

constexpr auto kReplyPatience = 5s;

class Session {
 public:
  Session(const ServiceContext& service, HealthWatch& watch, io::ClientConnection& link,
          const Transport& transport)
      : service_(service),
        link_(link),
        watched_(watch, link),
        transport_(transport),
        limits_(client_limits(service.config)) {}

  void run() {
    for (bool goes_on = true; goes_on;) {
      try {
        if (watched_.is_given_up()) throw io::ConnectionLost();
        goes_on = step();
      } catch (const io::ConnectionLost& loss) {
        if (scan_) scan_->abandon(loss.what());
        return;
      } catch (const std::bad_alloc&) {
        goes_on = fail_scan("the service is out of memory; use a smaller matrix or fewer coils");
      } catch (const std::exception& failure) {
        goes_on = fail_scan(failure.what());
      }
    }
  }

 private:
  /// Returns false when the session is over.
  bool step() {
    is_closing_ = false;
    std::optional<io::Packet> packet = link_.receive(0s);
    if (!packet && scan_) watched([&] { scan_->use_pause(); });
    if (!packet && scan_ && scan_->is_live()) {
      while (!link_.has_more() && sched::Clock::now() < last_heard_ + limits_.polling)
        std::this_thread::yield();
    }
    if (!packet && !service_.drain.has_begun()) packet = link_.receive(scan_ ? 100ms : 250ms);
    if (packet && service_.drain.still_takes(packet->arrival)) {
      take(*packet);
      await_client();
      return true;
    }
    if (service_.drain.has_begun()) {
      if (scan_ || (packet && !skips_scan_)) io::fail("the service is shutting down");
      return false;
    }
    const int idle_seconds = service_.config.limits.idle_seconds;
    if (sched::Clock::now() - last_heard_ < idle_seconds * 1s) return true;
    if (scan_) io::fail("no message has come for {} s, which is the limit", idle_seconds);
    return !link_.ends_when_idle();
  }

  void take(const io::Packet& packet) {
    for (std::string_view rest = skip_failed_scan(packet.bytes); !rest.empty();) {
      is_closing_ = false;
      const auto message = io::mrd::Message::take_first(rest, limits_.messages);
      if (message.id() == MessageId::kQuery) {
        answer(message);
        continue;
      }
      if (!scan_ && takes_as_dependency_query(message)) continue;
      const io::Packet single{packet.owner, message.bytes(), packet.arrival};
      if (message.id() != MessageId::kClose) {
        const bool is_of_scan = message.is_data() || message.id() == MessageId::kHeader;
        const io::Phase phase = is_of_scan ? io::Phase::kScanning : std::max(phase_, io::Phase::kConfigured);
        has_progressed_ |= std::exchange(phase_, phase) != phase || message.is_data();
        watched([&] { scan().take(single); });
        continue;
      }
      is_closing_ = true;
      watched([&] { scan().complete(single); });
      end_scan({});
    }
  }

  /// However late the rest of a failed scan comes, it must get no second close. Returns what follows it.
  std::string_view skip_failed_scan(std::string_view messages) {
    try {
      while (skips_scan_ && !messages.empty()) {
        skips_scan_ = !io::mrd::begins_scan(messages) &&
                      io::mrd::Message::take_first(messages, limits_.messages).id() != MessageId::kClose;
      }
      return messages;
    } catch (const Error&) {
      return {};
    }
  }

  ServedScan& scan() {
    return scan_ ? *scan_ : scan_.emplace(service_, link_, transport_, has_failed_, watched_);
  }

  template <class Work>
  void watched(const Work& work) {
    watched_.begin_step();
    const ScopeExit end([this] { watched_.end_step(); });
    work();
  }

  /// Queries, texts and changes keep a scan open, but keep no other client from its place.
  void await_client() {
    if (std::exchange(has_progressed_, false)) link_.note_progress();
    link_.await_client(phase_);
    last_heard_ = sched::Clock::now();
  }

  /// Gadgetron's client asks for versions.
  void answer(const io::mrd::Message& query) {
    std::string response;
    io::mrd::append_response(response, query,
                             query.text() == "ismrmrd::version" ? "1" : "Tactus " TACTUS_VERSION);
    reply(io::share(std::move(response)));
  }

  /// A dependency query is a configuration and a close, and no scan. A header between them is passed over.
  bool takes_as_dependency_query(const io::mrd::Message& message) {
    if (std::optional<std::string> response = answer_dependency_query(message, service_.noise_store)) {
      reply(io::share(std::move(*response)));
      is_in_query_ = true;
      return true;
    }
    is_in_query_ = is_in_query_ && message.id() == MessageId::kHeader;
    return is_in_query_;
  }

  void reply(const io::SharedBytes& message) {
    if (!link_.send(message, kReplyPatience)) throw io::ConnectionLost();
  }

  void end_scan(const std::string& error) {
    const std::vector<std::string> texts = scan().end(error);
    watched_.set_scan(nullptr);
    has_progressed_ |= std::exchange(phase_, io::Phase::kIdle) == io::Phase::kScanning;
    await_client();  // before the close, after which the next client may come at once
    bool is_heard = true;
    for (const std::string& text : texts)
      is_heard = is_heard && link_.send(io::text_message(text), kReplyPatience);
    if (is_heard) link_.send(io::close_message(), kReplyPatience);
    scan_.reset();
    has_failed_ = !error.empty();
  }

  bool fail_scan(const std::string& error) {
    end_scan(error);
    const auto gives_up = [&] {
      return service_.drain.has_begun() && sched::Clock::now() - last_heard_ > 2s;
    };
    skips_scan_ = !is_closing_;
    if (skips_scan_) link_.end_after_failure(service_.drain.has_begun() ? 100ms : 2s, gives_up);
    last_heard_ = sched::Clock::now();
    return !service_.drain.has_begun();
  }

  const ServiceContext& service_;
  io::ClientConnection& link_;
  HealthWatch::Client watched_;
  Transport transport_;
  io::ClientLimits limits_;
  sched::Time last_heard_ = sched::Clock::now();
  io::Phase phase_ = io::Phase::kIdle;
  bool has_progressed_ = false;  ///< since the link was last told
  bool has_failed_ = false;      ///< whether the last scan did
  bool is_closing_ = false;      ///< whether the last message was a close
  bool skips_scan_ = false;
  bool is_in_query_ = false;
  std::optional<ServedScan> scan_;
};

}  // namespace

void serve_client(const ServiceContext& service, HealthWatch& watch, io::ClientConnection& link,
                  const Transport& transport) {
  Session(service, watch, link, transport).run();
  link.note_progress();
  link.await_client(io::Phase::kScanning);  // it may still be reading its images
  link.flush([&] { return service.drain.is_over(); });
}

}  // namespace tactus::service
