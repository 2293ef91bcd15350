#include "tools/client/replies.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/mrd/frame_attributes.hpp"

namespace tactus::client {

void Replies::take(const io::mrd::Message& reply) {
  if (reply.id() == io::mrd::MessageId::kText) {
    std::string text(reply.text());
    std::ranges::replace_if(
        text, [](unsigned char letter) { return letter < ' '; }, ' ');
    fmt::print(stderr, "service: {}\n", text);
  }
  if (reply.id() != io::mrd::MessageId::kImage || files_.paths().empty()) return;
  const io::ImageView image = image_.view(reply, scan_);
  const io::mrd::ReplyAttributes attributes = io::mrd::parse_reply_attributes(reply.image_attributes());
  if (attributes.output.empty()) return files_.write(attributes.frame_number.value_or(0), image);
  files_.write_further(attributes.output, attributes.columns, attributes.frame_number.value_or(0), image);
}

}  // namespace tactus::client
