#include "protocols/pipeline/stage_chain.hpp"

#include <algorithm>

#include "protocols/stages/xray/xray_stage.hpp"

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
  std::vector<StageStep> steps() override { return {step_}; }

 private:
  Buffer<std::byte> copy_;
  Port port_;
  StageStep step_;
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
    for (const PortReference& link : stage.links) {
      if (link.name.text == source.name)
        readers +=
            stage.kind.input == PortType::kXrayImage && link.key.empty() && stage.loop == source.loop ? 1 : 2;
    }
  }
  return readers > 1;
}

}  // namespace

StageChain::StageChain(DeviceGroup& group, int rank, const Protocol& protocol, const SeriesStart& start,
                       const std::vector<Port>& scan_ports, StageFailure& failure) {
  std::vector<PortTable> tables;
  tables.reserve(scan_ports.size());
  for (const Port& port : scan_ports) tables.emplace_back(start.scan).add("scan", port);
  // The work outside of any loop is one list for all encodings.
  std::map<std::pair<std::string, int>, std::vector<StageStep>> steps_of_loop;

  const auto build = [&](std::size_t index, int encoding) {
    const ProtocolStage& stage = protocol.stages[index];
    PortTable& ports = tables[encoding];
    const auto take = [&](Stage& built) {
      ports.add(stage.name, built.output());
      std::ranges::move(built.steps(),
                        std::back_inserter(steps_of_loop[{stage.loop, stage.loop.empty() ? 0 : encoding}]));
    };
    StageContext context{
        .group = group,
        .rank = rank,
        .stream = group.stream(rank),
        .scan = start.scan,
        .first_frame = start.first_frame,
        .encoding = encoding,
        .calibration = start.calibration,
        .settings = stage.settings,
        .input = stage.input.place.empty() ? NamedArray{} : ports.as(stage.input, stage.kind.input),
        .name = stage.name,
        .ports = ports,
        .ports_of_encodings = tables,
        .links = stage.links,
        .body = steps_of_loop[{stage.name, encoding}],
        .failure = failure,
        .hosts = *start.hosts};
    if (needs_snapshot(stage, protocol)) {
      take(*stores.emplace_back(std::make_unique<Snapshot>(context)));
      context.input = ports.at(stage.name);
    }
    take(*stages.emplace_back(BuiltStage{stage.kind.create(context), index, encoding}).stage);
    context.input = ports.at(stage.name);
    if (std::holds_alternative<XrayImage>(context.input) && is_needed_in_memory(stage, protocol))
      take(*stores.emplace_back(std::make_unique<StoreStage>(context)));
  };
  for (std::size_t index = 0; index < protocol.stages.size(); ++index) {
    const int encodings = protocol.stages[index].is_joint ? 1 : static_cast<int>(tables.size());
    for (int encoding = 0; encoding < encodings; ++encoding) build(index, encoding);
  }
  steps = std::move(steps_of_loop[{"", 0}]);
  output = std::get<OutputImage>(tables.front().as(protocol.outputs.front(), PortType::kOutputImage));
  further = FurtherOutputs(std::span(protocol.outputs).subspan(1), tables.front(), start.scan);
}

}  // namespace tactus::protocols
