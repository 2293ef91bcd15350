#include "protocols/stage_chain.hpp"

#include <algorithm>

#include "protocols/xray/xray_stage.hpp"

namespace tactus::protocols {
namespace {

struct StoreStage final : XrayStage {
  explicit StoreStage(const StageContext& context) : XrayStage(context) { stored(); }
};

/// A built-in stage may pass its input on, or leave reading it to a later stage, and a buffer can change
/// meanwhile.
class Snapshot final : public Stage {
 public:
  explicit Snapshot(const StageContext& context)
      : copy_(context.stream, as_array(context.input).bytes()),
        port_(with_data(context.input, copy_.data())),
        step_{context.name + "'s input",
              [this, &stream = context.stream, source = as_array(context.input).data] {
                stream.copy(copy_.data(), source, copy_.bytes());
              }} {}

  Port output() const override { return port_; }
  std::vector<Step> steps() override { return {step_}; }

 private:
  Buffer<std::byte> copy_;
  Port port_;
  Step step_;
};

bool needs_snapshot(const ProtocolStage& stage, const Protocol& protocol) {
  return !stage.is_own() && std::ranges::any_of(protocol.stages, [&](const ProtocolStage& source) {
    return source.is_buffer() && source.name == stage.input.text;
  });
}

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
    if (needs_snapshot(stage, protocol)) {
      take(*stores.emplace_back(std::make_unique<Snapshot>(context)));
      context.input = ports.at(stage.name);
    }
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
