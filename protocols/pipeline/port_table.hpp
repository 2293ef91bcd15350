#pragma once

#include <map>
#include <optional>

#include "protocols/model/entry.hpp"
#include "protocols/pipeline/ports.hpp"

namespace tactus::protocols {

/// Anything is an array, and an array may be any image.
bool may_convert(PortType given, PortType wanted);
bool may_hold(PortType port, ElementType type);

/// Views any port as an array. An X-ray image has to be in memory.
NamedArray as_array(const Port& port);
/// Returns a port of the same type and shape in other memory.
Port with_data(Port port, const void* data);
io::ImageKind image_kind_of(ElementType type, const io::ScanDescription& scan);
/// Returns a text such as "192 x 192 of float".
std::string describe(const DeviceArray& array);

/// Holds the outputs of the stages that are built so far, by their names.
class PortTable {
 public:
  explicit PortTable(const io::ScanDescription& scan) : scan_(scan) {}

  void add(const std::string& name, const Port& port);
  const Port& at(const std::string& name) const { return ports_.at(name); }
  NamedArray array(const std::string& name) const { return as_array(at(name)); }
  /// Returns a port as the wanted type, or refuses an array that does not fit.
  Port as(const Entry& name, PortType wanted) const;
  /// An array takes its spacing and derivation from an X-ray image of its size, if there is one.
  std::array<float, 2> spacing_mm(const DeviceArray& array) const;
  io::Derivation derivation(const DeviceArray& array) const;

 private:
  const io::ScanDescription& scan_;
  std::map<std::string, Port> ports_;
  std::optional<XrayImage> latest_xray_;  ///< tells an array what is known of the frame
};

}  // namespace tactus::protocols
