#include "protocols/pipeline/further_outputs.hpp"

#include <fmt/core.h>

#include "io/limits.hpp"

namespace tactus::protocols {
namespace {

template <class Element>
std::span<const float> as_floats(const DeviceArray& array, std::vector<float>& scratch) {
  const auto* elements = static_cast<const Element*>(array.data);
  scratch.assign(elements, elements + array.size());
  return scratch;
}

/// Names a row's floats as a CSV file's heading does.
std::vector<std::string> float_columns(const NamedArray& row) {
  if (row.type != ElementType::kComplex) return row.columns;
  std::vector<std::string> names;
  for (const std::string& column : row.columns) names.insert(names.end(), {column + "_re", column + "_im"});
  return names;
}

}  // namespace

std::vector<Measurements> measurements_of(std::span<const FurtherOutput> outputs) {
  std::vector<Measurements> rows;
  std::vector<float> scratch;
  for (const FurtherOutput& output : outputs) {
    if (!output.layout) continue;
    const bool has_greys = output.array.type == ElementType::kUint16;
    const auto row =
        has_greys ? as_floats<std::uint16_t>(output.array, scratch) : output.view({}, scratch).pixels;
    rows.push_back(output.layout->read(output.name, row));
  }
  return rows;
}

io::ImageView FurtherOutput::view(const io::FrameLabel& label, std::vector<float>& scratch) const {
  io::ImageView image{
      label,      array.shape[0], array.shape[1] * array.shape[2] / channels, kind, {}, {}, pixel_spacing_mm,
      derivation, channels};
  image.full_scale = full_scale;
  switch (array.type) {
    case ElementType::kUint16:
      image.greys = {static_cast<const std::uint16_t*>(array.data), array.size()};
      break;
    case ElementType::kUint8:
      image.pixels = as_floats<std::uint8_t>(array, scratch);
      break;
    case ElementType::kInt:
      image.pixels = as_floats<int>(array, scratch);
      break;
    case ElementType::kDouble:
      image.pixels = as_floats<double>(array, scratch);
      break;
    default:
      image.pixels = {static_cast<const float*>(array.data), array.bytes() / sizeof(float)};
  }
  return image;
}

FurtherOutputs::FurtherOutputs(std::span<const Entry> names, const PortTable& ports,
                               const io::ScanDescription& scan, int image_index) {
  for (const Entry& name : names) {
    const auto* image = std::get_if<OutputImage>(&ports.at(name.text));
    if (image_index >= (image != nullptr ? image->images : 1)) continue;
    const NamedArray array = image != nullptr ? as_array(image->image(image_index)) : ports.array(name.text);
    if (image == nullptr &&
        std::max(array.shape[0], array.shape[1] * array.shape[2]) > io::kMaxDetectorMatrix) {
      name.refuse(fmt::format("'{}' is {}, but an output has at most {} columns and as many rows", name.text,
                              describe(array), io::kMaxDetectorMatrix));
    }
    FurtherOutput& output = on_device_.emplace_back(FurtherOutput{
        name.text, array, image_kind_of(array.type, scan), ports.spacing_mm(array), ports.derivation(array)});
    output.index = &name - names.data();
    if (image != nullptr) {
      output.channels = image->channels;
      output.kind = image->kind;
      output.full_scale = image->full_scale;
      output.pixel_spacing_mm = image->pixel_spacing_mm;
      output.derivation = image->derivation;
    } else if (const auto* xray = std::get_if<XrayImage>(&ports.at(name.text))) {
      output.derivation = xray->derivation;
    }
    if (!array.columns.empty()) output.layout = std::make_shared<const RowLayout>(float_columns(array));
    offsets_.push_back(bytes_);
    bytes_ += (array.bytes() + sizeof(double) - 1) / sizeof(double) * sizeof(double);
  }
}

void FurtherOutputs::lay_out(std::byte* memory, std::vector<FurtherOutput>& outputs) const {
  outputs = on_device_;
  for (std::size_t index = 0; index < outputs.size(); ++index)
    outputs[index].array.data = memory + offsets_[index];
}

std::vector<ByteCopy> FurtherOutputs::downloads(const std::vector<FurtherOutput>& outputs) const {
  std::vector<ByteCopy> copies(outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index)
    copies[index] = {outputs[index].array.data, on_device_[index].array.data, outputs[index].array.bytes()};
  return copies;
}

}  // namespace tactus::protocols
