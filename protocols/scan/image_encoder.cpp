#include "protocols/scan/image_encoder.hpp"

#include <fmt/format.h>

#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/message.hpp"
#include "protocols/pipeline/image_pool.hpp"

namespace tactus::protocols {
namespace {

std::int64_t unix_time_ns(sched::Time time) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(now - (sched::Clock::now() - time)).count();
}

}  // namespace

template <class Value>
void ImageEncoder::add(std::string_view name, const Value& value) {
  io::mrd::add_attribute(attributes_, name, fmt::to_string(value));
}

io::mrd::ImageHeader ImageEncoder::describe(io::ImageView& image, std::size_t output,
                                            const std::string& name) {
  if (console_) image = console_->convert(image, name);
  io::mrd::ImageHeader header =
      describers_.try_emplace(output, unused_describer_).first->second.describe(image, attributes_);
  header.image_series_index = console_ ? console_->series_index(name, image.label.series.set) : output;
  return header;
}

void ImageEncoder::add_frame(const sched::FrameEnd& end) {
  if (scan_id_) add("ScanId", *scan_id_);
  add("FrameNumber", end.number);
}

io::SharedBytes ImageEncoder::encode_image(const FrameSlot& slot, const FrameResult& result,
                                           const sched::FrameEnd& end) {
  io::ImageView image = result.image;
  const io::mrd::ImageHeader header = describe(image, 0, {});
  add_frame(end);
  if (slot.encodings > 1) add("Encodings", slot.encodings);
  if (slot.results() > 1) add("FrameImages", slot.results());
  if (scan_id_) {
    const std::int64_t arrival_ns = unix_time_ns(end.own_arrival());
    add("Outcome", name_of(end.outcome));
    add("Cut", end.effort == sched::Effort::kCut ? 1 : 0);
    add("ArrivalTime", arrival_ns);
    add("CompletionTime", arrival_ns + std::chrono::nanoseconds(end.completion - end.own_arrival()).count());
    if (end.lookahead) {
      add("LookaheadFrames", end.lookahead->frames);
      add("LookaheadTime", sched::to_ms(end.lookahead->time));
    }
  }

  const std::span<const std::byte> pixels = io::mrd::stored_bytes(image);
  std::string message;
  io::mrd::append_image(message, header, attributes_, {});
  if (!slot.loan || console_ || message.size() > ImagePool::kHeadroomBytes)
    return io::share(std::move(message.append(reinterpret_cast<const char*>(pixels.data()), pixels.size())));
  char* start = reinterpret_cast<char*>(slot.loan.get()) + (pixels.data() - slot.loan.get()) - message.size();
  return io::share(slot.loan, {start, message.copy(start, message.size()) + pixels.size()});
}

io::SharedBytes ImageEncoder::encode_further(const FrameResult& result, const FurtherOutput& further,
                                             const sched::FrameEnd& end) {
  io::ImageView image = further.view(result.image.label, scratch_);
  const io::mrd::ImageHeader header = describe(image, further.index + 1, further.name);
  add("Output", further.name);
  if (!further.array.columns.empty())
    add("Columns", fmt::format("{}", fmt::join(further.array.columns, ",")));
  add_frame(end);
  std::string message;
  io::mrd::append_image(message, header, attributes_, io::mrd::stored_bytes(image));
  return io::share(std::move(message));
}

std::vector<io::SharedBytes> ImageEncoder::encode_frame(const FrameSlot& slot, const sched::FrameEnd& end) {
  std::vector<io::SharedBytes> messages;
  for (int index = 0; index < slot.results(); ++index) {
    const FrameResult& result = slot.result(index);
    messages.push_back(encode_image(slot, result, end));
    for (const FurtherOutput& further : result.further)
      messages.push_back(encode_further(result, further, end));
  }
  return messages;
}

}  // namespace tactus::protocols
