#include "protocols/stage_chain.hpp"

#include <algorithm>

#include "protocols/xray/xray_stage.hpp"

namespace tactus::protocols {
namespace {

struct StoreStage final : XrayStage {
  explicit StoreStage(const StageContext& context) : XrayStage(context) { stored(); }
};

/// Whether anything but one X-ray stage of the same loop takes it, so that it cannot stay an expression.
bool is_needed_in_memory(const ProtocolStage& source, const Protocol& protocol) {
  int readers = 2 * static_cast<int>(std::ranges::count(protocol.outputs, source.name, &Entry::text));
  for (const ProtocolStage& stage : protocol.stages) {
    for (const Link& link : stage.links) {
      if (link.name.text == source.name)
        readers +=
            stage.kind.input == PortType::kXrayImage && link.key.empty() && stage.loop == source.loop ? 1 : 2;
    }
  }
  return readers > 1;
}

}  // namespace

StageChain::StageChain(DeviceGroup& group, int rank, const Protocol& protocol,
                       const io::ScanDescription& scan, const io::Frame& first_frame, const Port& scan_port,
                       StageFailure& failure) {
  PortTable ports(scan);
  ports.add("scan", scan_port);
  std::map<std::string, std::vector<Step>> steps_of_loop;
  for (const ProtocolStage& stage : protocol.stages) {
    const auto take = [&](Stage& built) {
      ports.add(stage.name, built.output());
      std::ranges::move(built.steps(), std::back_inserter(steps_of_loop[stage.loop]));
    };
    const Port input = stage.input.place.empty() ? NamedArray{} : ports.as(stage.input, stage.kind.input);
    StageContext context{
        group, rank,        group.stream(rank),        scan,   first_frame, stage.settings, input, stage.name,
        ports, stage.links, steps_of_loop[stage.name], failure};
    take(*stages.emplace_back(stage.kind.create(context)));
    context.input = ports.at(stage.name);
    if (std::holds_alternative<XrayImage>(context.input) && is_needed_in_memory(stage, protocol))
      take(*stores.emplace_back(std::make_unique<StoreStage>(context)));
  }
  steps = std::move(steps_of_loop[""]);
  output = std::get<OutputImage>(ports.as(protocol.outputs.front(), PortType::kOutputImage));
  further = FurtherOutputs(std::span(protocol.outputs).subspan(1), ports, scan);
}

}  // namespace tactus::protocols
