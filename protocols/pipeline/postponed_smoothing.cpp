#include "protocols/pipeline/postponed_smoothing.hpp"

#include <algorithm>

namespace tactus::protocols {
namespace {

const ProtocolStage* only_reader_of(const ProtocolStage& source, const Protocol& protocol) {
  auto uses = std::ranges::count(protocol.outputs, source.name, &Entry::text);
  const ProtocolStage* reader = nullptr;
  for (const ProtocolStage& stage : protocol.stages) {
    uses += std::ranges::count(stage.references, source.name,
                               [](const PortReference& reference) { return reference.name.text; });
    if (stage.input.text == source.name && stage.loop == source.loop) reader = &stage;
  }
  return uses == 1 ? reader : nullptr;
}

/// These filters are off by default, and cannot be switched on during a scan.
bool is_idle_filter(const ProtocolStage& stage) {
  return (stage.kind.name == "median" || stage.kind.name == "convolution") &&
         std::ranges::all_of(stage.settings.known(), [&](const Setting& setting) {
           return stage.settings.text(setting.name) == setting.default_value;
         });
}

}  // namespace

std::optional<std::size_t> subtraction_awaited_by(const Protocol& protocol, std::size_t index) {
  if (protocol.stages[index].kind.name != "smoothing") return {};
  const ProtocolStage* reader = only_reader_of(protocol.stages[index], protocol);
  while (reader != nullptr && is_idle_filter(*reader)) reader = only_reader_of(*reader, protocol);
  if (reader == nullptr || reader->kind.name != "subtraction") return {};
  return reader - protocol.stages.data();
}

}  // namespace tactus::protocols
