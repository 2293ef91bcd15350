// A `replay` job: an uploaded scan through any protocol. See docs/api.md.
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/stream/scan_decoder.hpp"
#include "protocols/scan/image_encoder.hpp"
#include "protocols/scan/scan_runner.hpp"
#include "protocols/scan/series_notes.hpp"
#include "tools/jobs/replay/replay.hpp"
#include "tools/jobs/typed_array.hpp"
#include "tools/service/http/scan_picture.hpp"
#include "tools/service/scans/scan_request.hpp"

namespace tactus::service {
namespace {

using tools::JobContext;
using tools::JobOutput;

/// Runs a scan from its messages to the messages of its images.
class Replay {
 public:
  Replay(const Config& config, ProtocolCache& protocol_cache, JobContext& context)
      : config_(config),
        protocol_cache_(protocol_cache),
        context_(context),
        decoder_(std::bind_front(&Replay::begin, this),
                 [this](const io::mrd::Assignments& changes) { runner_->change_settings(changes); }) {}

  void take(const io::mrd::Message& message) {
    if (message.id() == io::mrd::MessageId::kClose) return;
    decoder_.push(message);
    take_frames();
  }

  std::optional<int> device() const { return device_; }

  JobOutput finish() {
    decoder_.flush();
    take_frames();
    const auto findings = runner_ ? runner_->finish() : std::map<io::SeriesKey, protocols::Findings>();
    if (frames_ == 0) throw Error("the messages hold no frame that gives an image");
    if (!request_->warning().empty())
      io::mrd::append_text(replies_, io::mrd::MessageId::kText, "WARNING " + request_->warning());
    io::mrd::append_close(replies_);
    context_.reserve_storage(replies_.size());
    std::vector<std::string> notes = decoder_.notes();
    request_->notes().append_to(notes);
    std::ranges::copy(protocols::notes_on_series(runner_->scan()->protocol(), findings),
                      std::back_inserter(notes));
    const Json json{{"version", 1},
                    {"protocol", runner_->scan()->protocol().name},
                    {"frames", frames_},
                    {"notes", notes}};
    const auto replies = std::make_shared<const std::string>(std::move(replies_));
    const auto read = [replies](std::uint64_t offset_bytes, std::span<std::byte> bytes) {
      replies->copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset_bytes);
    };
    return {format_json(json) + "\n",
            [last = last_image_] { return scan_picture(*last); },
            std::nullopt,
            {{"images.mrd", {replies->size(), read}}}};
  }

 private:
  io::SourceOptions begin(const io::mrd::Configuration& configuration) {
    if (request_) {
      request_->take_parameters(configuration.parameters);
    } else {
      request_.emplace(configuration, config_, protocol_cache_, context_.scheduler(), sched::Overrun::kWait);
      runner_.emplace(decoder_, *request_, std::bind_front(&Replay::place, this));
    }
    return request_->before_data().source_options();
  }

  void take_frames() {
    while (runner_ && runner_->read()) runner_->push(sched::Clock::now());
  }

  protocols::ScanDestination place(protocols::Protocol& protocol, const io::ScanDescription& scan,
                                   const io::Frame& /*first_frame*/) {
    protocol = unpaced(protocol);
    encoder_.emplace(scan);
    device_ = protocols::first_gpu_or_cpu(context_.scheduler().devices());
    return {
        .scheduler = context_.scheduler(),
        .options = {.name = "replay", .placement = {{{*device_}}}, .is_job = true, .stop = context_.stop()},
        .receiver = {std::bind_front(&Replay::keep, this)}};
  }

  void keep(const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
    const std::vector<io::SharedBytes> messages = encoder_->encode_frame(slot, end);
    last_image_ = messages.front();
    for (const io::SharedBytes& message : messages) replies_ += *message;
    frames_ += slot.results();
    if (replies_.size() > config_.limits.views_mib * io::kMebibyte)
      io::fail("the images exceed the limit `views_mib` of {} MiB; stream the scan with `tactus send`",
               config_.limits.views_mib);
  }

  const Config& config_;
  ProtocolCache& protocol_cache_;
  JobContext& context_;
  io::ScanDecoder decoder_;
  std::optional<ScanRequest> request_;
  std::optional<protocols::ImageEncoder> encoder_;
  std::optional<int> device_;
  std::uint64_t frames_ = 0;
  io::SharedBytes last_image_;
  std::string replies_;
  std::optional<protocols::ScanRunner> runner_;  ///< its threads use all members above
};

void read_message(const tools::TypedArray& bytes, std::uint64_t position, const Limits& limits,
                  std::string& message) {
  message.clear();
  for (;;) {
    const std::size_t known = message.size();
    const std::size_t size = io::mrd::message_size(
        message, {limits.message_mib * io::kMebibyte, limits.detector_matrix, limits.coils});
    if (size <= known) return;
    if (size > bytes.size() - position)
      io::fail("the messages end within one, which begins at byte {}", position);
    message.resize(size);
    bytes.read_bytes(position + known, std::as_writable_bytes(std::span(message).subspan(known)));
  }
}

tools::JobPlan plan_replay(Fields& request, const tools::JobSources& sources) {
  const tools::TypedArray bytes("messages", request.object("messages"), sources);
  if (!bytes.has_type("uint8")) throw UsageError(R"(the type of "messages" must be uint8)");
  return {[bytes, config = sources.config, protocol_cache = sources.protocol_cache](JobContext& context) {
    Replay replay(*config, *protocol_cache, context);
    std::string message;
    for (std::uint64_t position = 0; position < bytes.size(); position += message.size()) {
      context.check_stop();
      read_message(bytes, position, config->limits, message);
      replay.take(io::mrd::Message(message));
      context.note_progress(static_cast<double>(position) / bytes.size(), replay.device());
    }
    context.publish(replay.finish());
  }};
}

}  // namespace
}  // namespace tactus::service

tactus::tools::JobKind tactus::tools::replay_kind() {
  return {.command = replay_command(),
          .plan = service::plan_replay,
          .runs_user_code = true,
          .downloads = {"images"},
          .picture_key = {{"The last image."}}};
}
