// A `replay` job: an uploaded scan through any protocol. See docs/api.md.
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "io/stream/scan_decoder.hpp"
#include "protocols/model/live_settings.hpp"
#include "protocols/scan/background_scan.hpp"
#include "tools/jobs/replay/replay.hpp"
#include "tools/jobs/typed_array.hpp"
#include "tools/service/http/scan_picture.hpp"
#include "tools/service/scans/further_images.hpp"
#include "tools/service/scans/scan_request.hpp"

namespace tactus::service {
namespace {

using tools::JobContext;
using tools::JobOutput;

/// One run, from messages to messages.
class Replay {
 public:
  Replay(const Config& config, ProtocolCache& protocol_cache, JobContext& context)
      : config_(config),
        context_(context),
        decoder_(
            [this, &protocol_cache](const io::mrd::Configuration& configuration) {
              return request_.emplace(configuration, config_, protocol_cache, sched::Overrun::kWait)
                  .before_data()
                  .source_options();
            },
            [this](const io::mrd::Assignments& changes) {
              changes_.insert(changes_.end(), changes.begin(), changes.end());
            }) {}

  void take(const io::mrd::Message& message) {
    if (message.id() == io::mrd::MessageId::kClose) return;
    decoder_.push(message);
    take_frames();
  }

  std::optional<int> device() const { return scan_ ? std::optional(scan_->device()) : std::nullopt; }

  JobOutput finish() {
    decoder_.flush();
    take_frames();
    if (frames_ == 0) throw Error("the messages hold no frame that gives an image");
    scan_->scan().close();
    if (!request_->warning().empty())
      io::mrd::append_text(replies_, io::mrd::MessageId::kText, "WARNING " + request_->warning());
    io::mrd::append_close(replies_);
    context_.reserve_storage(replies_.size());
    const Json json{{"version", 1},
                    {"protocol", live_settings_->current()->name},
                    {"frames", frames_},
                    {"notes", decoder_.notes()}};
    const auto replies = std::make_shared<const std::string>(std::move(replies_));
    const auto read = [replies](std::uint64_t offset_bytes, std::span<std::byte> bytes) {
      replies->copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset_bytes);
    };
    return {format_json(json) + "\n",
            [last = std::move(last_image_)] { return scan_picture(last); },
            std::nullopt,
            {{"images.mrd", {replies->size(), read}}}};
  }

 private:
  void take_frames() {
    while (decoder_.pop(frame_)) {
      if (!scan_) set_up();
      if (!changes_.empty()) {
        live_settings_->change(std::exchange(changes_, {}));
        scan_->scan().retune(live_settings_->current());
      }
      if (const protocols::FrameSlot* slot = scan_->process(frame_)) keep(*slot);
    }
  }

  void set_up() {
    const io::ScanDescription& description = decoder_.description();
    const protocols::Protocol protocol = request_->for_scan(description, frame_, context_.scheduler());
    live_settings_.emplace(protocol);
    describer_.emplace(description);
    further_.emplace(description);
    scan_.emplace(context_.scheduler(), protocol, description, context_.stop());
  }

  void keep(const protocols::FrameSlot& slot) {
    std::string attributes;
    const io::mrd::ImageHeader header = describer_->describe(slot.image, attributes);
    io::mrd::add_attribute(attributes, "FrameNumber", std::to_string(frames_));
    last_image_.clear();
    io::mrd::append_image(last_image_, header, attributes, io::bytes_of(slot.image));
    replies_ += last_image_;
    for (std::size_t output = 0; output < slot.further.size(); ++output)
      replies_ += further_->encode(slot, output, frames_, {});
    ++frames_;
    if (replies_.size() > config_.limits.views_mib * io::kMebibyte)
      io::fail("the images exceed the limit `views_mib` of {} MiB; stream the scan with `tactus send`",
               config_.limits.views_mib);
  }

  const Config& config_;
  JobContext& context_;
  io::ScanDecoder decoder_;
  io::Frame frame_;
  io::mrd::Assignments changes_;
  std::optional<ScanRequest> request_;
  std::optional<protocols::LiveSettings> live_settings_;
  std::optional<io::mrd::ImageDescriber> describer_;
  std::optional<FurtherImages> further_;
  std::optional<protocols::BackgroundScan> scan_;
  std::uint64_t frames_ = 0;
  std::string last_image_;
  std::string replies_;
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
