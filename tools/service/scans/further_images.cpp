#include "tools/service/scans/further_images.hpp"

#include <fmt/format.h>

#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/message.hpp"

namespace tactus::service {

std::string FurtherImages::encode(const protocols::FrameSlot& slot, std::size_t output, std::uint64_t frame,
                                  std::optional<std::int64_t> scan_id) {
  const protocols::FurtherOutput& further = slot.further[output];
  const io::ImageView image = further.view(slot.image.label, scratch_);
  std::string attributes;
  io::mrd::ImageHeader header =
      describers_.try_emplace(output, unused_).first->second.describe(image, attributes);
  header.image_series_index = output + 1;
  io::mrd::add_attribute(attributes, "Output", further.name);
  if (!further.array.columns.empty())
    io::mrd::add_attribute(attributes, "Columns", fmt::to_string(fmt::join(further.array.columns, ",")));
  if (scan_id) io::mrd::add_attribute(attributes, "ScanId", fmt::to_string(*scan_id));
  io::mrd::add_attribute(attributes, "FrameNumber", fmt::to_string(frame));
  std::string message;
  io::mrd::append_image(message, header, attributes, io::bytes_of(image));
  return message;
}

}  // namespace tactus::service
