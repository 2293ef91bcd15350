#include "protocols/pipeline/port_table.hpp"

#include <fmt/format.h>

#include "io/limits.hpp"

namespace tactus::protocols {
namespace {

using enum ElementType;

NamedArray image(ElementType type, Extent matrix, const void* pixels, int channels = 1) {
  return {{type, {matrix.width, matrix.height, channels}, const_cast<void*>(pixels)}};
}

NamedArray array_of(const NamedArray& array) { return array; }
NamedArray array_of(const ComplexImage& port) {
  return image(kComplex, port.pixels.matrix, port.pixels.data);
}
NamedArray array_of(const XrayImage& port) {
  return image(kFloat, port.matrix, std::get<Plane>(port.pixels).pixels);
}
NamedArray array_of(const DeviceKspace& port) {
  return {{kComplex, {port.samples_per_readout, port.coils, port.readouts}, const_cast<Complex*>(port.data)}};
}
NamedArray array_of(const CountsView& port) {
  const ElementType type = std::holds_alternative<ArrayView<const float>>(port) ? kFloat : kUint16;
  return std::visit([&](const auto& counts) { return image(type, counts.matrix, counts.data); }, port);
}
NamedArray array_of(const OutputImage& port) {
  const ElementType type = port.kind == io::ImageKind::kDisplay   ? kUint16
                           : port.kind == io::ImageKind::kComplex ? kComplex
                                                                  : kFloat;
  return image(type, port.matrix, port.pixels, port.channels * port.images);
}

void point(NamedArray& port, const void* data) { port.data = const_cast<void*>(data); }
template <class T>
void point(ArrayView<const T>& port, const void* data) {
  port.data = static_cast<const T*>(data);
}
void point(ComplexImage& port, const void* data) {
  port = {{static_cast<const Complex*>(data), port.pixels.matrix}};
}
void point(XrayImage& port, const void* data) {
  port.pixels = Plane{static_cast<const float*>(data), port.matrix.width};
}
void point(DeviceKspace& port, const void* data) { port.data = static_cast<const Complex*>(data); }
void point(OutputImage& port, const void* data) { port.pixels = data; }
void point(CountsView& port, const void* data) {
  std::visit([&](auto& counts) { point(counts, data); }, port);
}

}  // namespace

bool may_convert(PortType given, PortType wanted) {
  using enum PortType;
  return given == wanted || wanted == kArray ||
         (given == kArray && wanted != kKspace && wanted != kDetectorCounts);
}

bool may_hold(PortType port, ElementType type) {
  if (port == PortType::kComplexImage) return type == kComplex;
  if (port == PortType::kXrayImage) return type == kFloat;
  return port == PortType::kArray || type == kFloat || type == kComplex || type == kUint16;
}

NamedArray as_array(const Port& port) {
  return std::visit([](const auto& some) { return array_of(some); }, port);
}

Port with_data(Port port, const void* data) {
  std::visit([&](auto& some) { point(some, data); }, port);
  return port;
}

io::ImageKind image_kind_of(ElementType type, const io::ScanDescription& scan) {
  if (type == kComplex) return io::ImageKind::kComplex;
  if (type == kUint16) return io::ImageKind::kDisplay;
  return scan.detector ? io::ImageKind::kTransmission : io::ImageKind::kMagnitude;
}

std::string describe(const DeviceArray& array) {
  const int axes = array.shape[2] > 1 ? 3 : array.shape[1] > 1 ? 2 : 1;
  return fmt::format("{} of {}", fmt::join(array.shape.begin(), array.shape.begin() + axes, " x "),
                     name_of(array.type));
}

void PortTable::add(const std::string& name, const Port& port) {
  ports_.insert_or_assign(name, port);
  if (const auto* xray = std::get_if<XrayImage>(&port)) latest_xray_ = *xray;
}

Port PortTable::as(const Entry& name, PortType wanted) const {
  const auto* array = std::get_if<NamedArray>(&at(name.text));
  if (array == nullptr || wanted == PortType::kArray) return at(name.text);
  const Extent matrix{array->shape[0], array->shape[1]};
  const auto require = [&](const char* types) {
    if (may_hold(wanted, array->type) && array->shape[2] == 1 &&
        std::max(matrix.width, matrix.height) <= io::kMaxDetectorMatrix)
      return;
    name.refuse("'{}' is {}, but {} is needed here: two axes up to {}, of {}", name.text, describe(*array),
                name_of(wanted), io::kMaxDetectorMatrix, types);
  };
  if (wanted == PortType::kComplexImage) {
    require("complex");
    return ComplexImage{{static_cast<const Complex*>(array->data), matrix}};
  }
  if (wanted == PortType::kXrayImage) {
    require("float");
    if (!latest_xray_) name.refuse("an X-ray stage needs a detector stage somewhere before it; add one");
    XrayImage xray = *latest_xray_;
    xray.matrix = matrix;
    xray.pixel_spacing_mm = spacing_mm(*array);
    xray.derivation.map = derivation(*array).map;
    xray.pending_steps.clear();
    xray.variances = nullptr;
    xray.spectrum = nullptr;
    return with_data(xray, array->data);
  }
  require("float, complex or uint16");
  return OutputImage{matrix,      image_kind_of(array->type, scan_),
                     array->data, spacing_mm(*array),
                     nullptr,     derivation(*array)};
}

io::Derivation PortTable::derivation(const DeviceArray& array) const {
  const Extent matrix{array.shape[0], array.shape[1]};
  // Nothing tells what a user's code has made of the values, so they pass for no measurement.
  io::Derivation derivation{{io::PixelValues::kDisplay}, io::PixelMap::unknown()};
  if (latest_xray_) derivation.meaning.is_subtracted = latest_xray_->derivation.meaning.is_subtracted;
  if (latest_xray_ && latest_xray_->matrix == matrix) {
    derivation.map = latest_xray_->derivation.map;
  } else if (matrix == Extent{scan_.matrix_x, scan_.matrix_y}) {
    derivation.map = {};
  }
  return derivation;
}

std::array<float, 2> PortTable::spacing_mm(const DeviceArray& array) const {
  const Extent matrix{array.shape[0], array.shape[1]};
  if (latest_xray_ && latest_xray_->matrix == matrix) return latest_xray_->pixel_spacing_mm;
  if (scan_.detector && matrix == Extent{scan_.matrix_x, scan_.matrix_y})
    return scan_.detector->pixel_spacing_mm;
  return {};
}

}  // namespace tactus::protocols
