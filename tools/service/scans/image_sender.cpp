#include "tools/service/scans/image_sender.hpp"

#include "io/fail.hpp"
#include "io/image_kinds.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus::service {

using namespace std::chrono_literals;

namespace {

/// The viewers and a PACS lose no precision for a console's sake.
io::ScanDescription with_native_pixels(io::ScanDescription scan) {
  scan.is_for_console = false;
  return scan;
}

/// A quantity is read together with its anatomy and its other maps, so the viewers and a PACS get those too.
bool accompanies(const protocols::FurtherOutput& output, const io::ImageView& image) {
  return io::quantity_of(image.kind) != nullptr && output.kind != io::ImageKind::kComplex &&
         output.kind != io::ImageKind::kDisplay && output.array.shape[0] == image.width &&
         output.array.shape[1] == image.height && output.array.shape[2] == 1;
}

}  // namespace

ImageSender::ImageSender(const ServiceContext& service, io::ClientConnection& sender, ScanRecord& record,
                         const io::ScanDescription& scan, sched::Overrun overrun, ImageSpool* spool)
    : service_(service),
      sender_(sender),
      record_(record),
      overrun_(overrun),
      spool_(spool),
      encoder_(with_native_pixels(scan), record.id()) {
  if (scan.is_for_console) console_encoder_.emplace(scan, record.id());
  if (service.igtl == nullptr) return;
  const std::string name = record.with_facts([](const ScanFacts& facts) { return facts.name; });
  viewers_.emplace(*service.igtl, scan, name.empty() ? fmt::format("Tactus {}", record.id()) : name);
}

void ImageSender::deliver(const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
  const ScopeExit count_in_any_case([&] { count(tools::time_frame(slot, end)); });
  record_.with_facts([&](ScanFacts& facts) { facts.matrix = {slot.image.width, slot.image.height}; });
  const bool waits = overrun_ == sched::Overrun::kWait;
  bool is_sent = true;
  for (int index = 0; index < slot.results(); ++index) {
    const protocols::FrameResult& result = slot.result(index);
    const io::SharedBytes message = encoder_.encode_image(slot, result, end);
    const io::SharedBytes reply =
        console_encoder_ ? console_encoder_->encode_image(slot, result, end) : message;
    record_.outputs().keep_image(slot, index, end.number, message);
    // A frame's messages come in a burst, so only the first one tells whether the sender is behind.
    const bool is_taken = is_sent && (index == 0 ? sender_.offer(reply) : sender_.send(reply, 0s));
    service_.publisher.publish(message);
    const auto companions = std::ranges::count_if(
        result.further, [&](const auto& output) { return accompanies(output, result.image); });
    const auto show_and_keep = [&](const io::SharedBytes& image, io::ImageKind kind,
                                   const std::string& output) {
      if (viewers_) viewers_->push(image, kind, output, slot.results() * static_cast<int>(1 + companions));
      if (spool_ != nullptr) spool_->append(image);
    };
    show_and_keep(message, result.image.kind, {});
    is_sent = is_taken || (is_sent && waits && send_patiently(reply));
    for (const protocols::FurtherOutput& output : result.further) {
      const io::SharedBytes further = encoder_.encode_further(result, output, end);
      record_.outputs().keep_further_image(output.index, further);
      service_.publisher.publish(further);
      if (accompanies(output, result.image)) show_and_keep(further, output.kind, output.name);
      const io::SharedBytes own =
          console_encoder_ ? console_encoder_->encode_further(result, output, end) : further;
      is_sent = is_sent && (sender_.send(own, 0s) || (waits && send_patiently(own)));
    }
  }

  if (is_sent) return;
  service_.registry.totals().count_unsent();
  record_.tally().count_unsent(end);
  record_.with_facts([](ScanFacts& facts) { ++facts.unsent_images; });
  if (waits && !sender_.is_lost()) io::fail("the client does not read its images; read them while sending");
}

void ImageSender::finish() {
  if (viewers_) viewers_->finish();
}

void ImageSender::count(const tools::TimedFrame& frame) {
  record_.tally().add(frame);
  record_.activity().note_frame_end();
  service_.registry.totals().count(frame);
}

bool ImageSender::send_patiently(const io::SharedBytes& message) {
  // It does not wait for the whole idle time, since a sender that is held up can slow other waiting ones.
  const sched::Time end = sched::Clock::now() + std::min(30s, service_.config.limits.idle_seconds * 1s);
  const std::stop_token asked_to_end = record_.end_token();
  record_.activity().set_unread(true);
  const ScopeExit is_over([&] { record_.activity().set_unread(false); });
  while (!sender_.is_lost() && !service_.drain.is_over() && !asked_to_end.stop_requested() &&
         sched::Clock::now() < end) {
    if (sender_.send(message, 100ms)) return true;
  }
  return false;
}

}  // namespace tactus::service
