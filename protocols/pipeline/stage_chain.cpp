#include "protocols/pipeline/stage_chain.hpp"

#include <algorithm>

#include "protocols/model/delayed_stages.hpp"
#include "protocols/pipeline/postponed_smoothing.hpp"
#include "protocols/stages/xray/xray_stage.hpp"

namespace tactus::protocols {
namespace {

/// Computes an X-ray image that is still an expression.
struct StoreStage final : XrayStage {
  explicit StoreStage(const StageContext& context) : XrayStage(context) { stored(); }
};

/// Copies a buffer for a built-in stage. That may pass its input on, or leave reading it to a later stage,
/// and the buffer can change meanwhile.
struct Snapshot final : Stage {
  explicit Snapshot(const StageContext& context) : Stage(context) {
    const NamedArray source = as_array(context.input);
    auto* copy = allocate<std::byte>(source.bytes());
    output_ = with_data(context.input, copy);
    add_step(context.name + "'s input", [=, this] { stream_.copy(copy, source.data, source.bytes()); });
  }
};

bool needs_snapshot(const ProtocolStage& stage, const Protocol& protocol) {
  return !stage.is_own() && std::ranges::any_of(protocol.stages, [&](const ProtocolStage& source) {
    return source.is_buffer() && source.name == stage.input.text;
  });
}

/// An X-ray image can stay an expression only if its one reader is an X-ray stage of the same loop.
bool is_needed_in_memory(const ProtocolStage& source, const Protocol& protocol) {
  int readers = 2 * static_cast<int>(std::ranges::count(protocol.outputs, source.name, &Entry::text));
  for (const ProtocolStage& stage : protocol.stages) {
    for (const PortReference& reference : stage.references) {
      if (reference.name.text == source.name)
        readers +=
            stage.kind.input == PortType::kXrayImage && reference.key.empty() && stage.loop == source.loop
                ? 1
                : 2;
    }
  }
  return readers > 1;
}

/// Adds the images that the protocol puts out from one encoding's ports.
void add_outputs(const Protocol& protocol, const io::ScanDescription& scan, std::span<const PortTable> tables,
                 int encoding, std::vector<StageChain::Output>& outputs) {
  const PortTable& ports = tables[encoding];
  const auto first = std::get<OutputImage>(ports.as(protocol.outputs.front(), PortType::kOutputImage));
  for (const Entry& name : protocol.outputs) {
    const auto* image = std::get_if<OutputImage>(&ports.at(name.text));
    if (image != nullptr && image->images > first.images)
      name.refuse("'{}' gives more images a frame than the first output; list it first", name.text);
  }
  const int first_label = first.images > 1 ? static_cast<int>(tables.size()) - first.images : encoding;
  for (int index = 0; index < first.images; ++index) {
    outputs.push_back({first.image(index), first_label + index,
                       FurtherOutputs(std::span(protocol.outputs).subspan(1), ports, scan, index)});
  }
}

}  // namespace

StageChain::StageChain(DeviceGroup& group, int rank, const Protocol& protocol, const SeriesStart& start,
                       const std::vector<Port>& scan_ports, StageFailure& failure) {
  std::vector<PortTable> tables;
  tables.reserve(scan_ports.size());
  for (const Port& port : scan_ports) tables.emplace_back(start.scan).add("scan", port);
  // The work outside of any loop is one list for all encodings.
  std::map<std::pair<std::string, int>, std::vector<StageStep>> steps_of_loop;
  const std::set<std::string> delayed = delayed_stages(protocol);
  std::vector<StageStep> delayed_steps;

  // A stage that is postponed works on the output of `after`, and its own output takes the place of that.
  const auto build = [&](std::size_t index, int encoding, const ProtocolStage* after = nullptr) {
    const ProtocolStage& stage = protocol.stages[index];
    const std::string& port = after != nullptr ? after->name : stage.name;
    PortTable& ports = tables[encoding];
    const StagePart part = delayed.contains(stage.name) ? StagePart::kDelayed : StagePart::kCurrent;
    std::vector<StageStep>& own_steps = stage.loop.empty() && part == StagePart::kDelayed
                                            ? delayed_steps
                                            : steps_of_loop[{stage.loop, stage.loop.empty() ? 0 : encoding}];
    const auto take = [&](Stage& built) {
      ports.add(port, built.output());
      std::ranges::copy(built.steps(), std::back_inserter(own_steps));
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
        .stage_of_first_encoding = encoding > 0 ? stages[stages.size() - encoding].stage.get() : nullptr,
        .references = stage.references,
        .body = steps_of_loop[{stage.name, encoding}],
        .failure = failure,
        .hosts = *start.hosts,
        .background =
            start.background.contains(stage.name) ? start.background.at(stage.name).get() : nullptr};
    if (after != nullptr) {
      context.input = ports.at(port);
    } else if (needs_snapshot(stage, protocol)) {
      take(*stores.emplace_back(std::make_unique<Snapshot>(context)));
      context.input = ports.at(stage.name);
    }
    take(*stages.emplace_back(BuiltStage{stage.kind.create(context), index, encoding, part}).stage);
    context.input = ports.at(port);
    if (std::holds_alternative<XrayImage>(context.input) && is_needed_in_memory(stage, protocol))
      take(*stores.emplace_back(std::make_unique<StoreStage>(context)));
  };
  std::map<std::size_t, std::size_t> smoothing_after;
  for (std::size_t index = 0; index < protocol.stages.size(); ++index) {
    const ProtocolStage& stage = protocol.stages[index];
    const int encodings = stage.is_joint ? 1 : static_cast<int>(tables.size());
    const auto awaited = subtraction_awaited_by(protocol, index);
    if (awaited && !needs_snapshot(stage, protocol)) {
      smoothing_after[*awaited] = index;
      for (PortTable& ports : tables) ports.add(stage.name, ports.as(stage.input, stage.kind.input));
      continue;
    }
    for (int encoding = 0; encoding < encodings; ++encoding) build(index, encoding);
    for (int encoding = 0; encoding < encodings && smoothing_after.contains(index); ++encoding)
      build(smoothing_after.at(index), encoding, &stage);
  }
  steps = std::move(steps_of_loop[{"", 0}]);
  current_steps = steps.size();
  std::ranges::move(delayed_steps, std::back_inserter(steps));
  if (protocol.outputs.empty()) return;
  const int slices = start.scan.simultaneous_slices_mm.empty() ? 1 : static_cast<int>(tables.size());
  for (int slice = 0; slice < slices; ++slice) add_outputs(protocol, start.scan, tables, slice, outputs);
}

}  // namespace tactus::protocols
