#include "protocols/model/delayed_stages.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "io/fail.hpp"

namespace tactus::protocols {
namespace {

using StageNames = std::set<std::string>;

/// Data pass from one stage or buffer to another, or the two run in one loop.
struct DataFlow {
  std::string from;
  std::string to;
};

std::vector<DataFlow> data_flows(const Protocol& protocol) {
  std::vector<DataFlow> flows;
  for (const ProtocolStage& stage : protocol.stages) {
    for (const PortReference& reference : stage.references) {
      if (reference.use != PortReference::Use::kShape) flows.push_back({reference.name.text, stage.name});
      if (reference.use == PortReference::Use::kWrite) flows.push_back({stage.name, reference.name.text});
    }
    if (!stage.loop.empty()) flows.insert(flows.end(), {{stage.name, stage.loop}, {stage.loop, stage.name}});
  }
  // A buffer that nothing writes is the same for every frame.
  for (const ProtocolStage& stage : protocol.stages) {
    if (stage.is_buffer() && std::ranges::count(flows, stage.name, &DataFlow::to) == 0)
      std::erase_if(flows, [&](const DataFlow& flow) { return flow.from == stage.name; });
  }
  return flows;
}

/// Adds all that the flows lead to from `names`, without passing through `barred`.
void follow_flows(const std::vector<DataFlow>& flows, const StageNames& barred, StageNames& names) {
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [from, to] : flows) {
      if (names.contains(from) && !barred.contains(to)) has_grown |= names.insert(to).second;
    }
  }
}

StageNames stages_that_look_ahead(const Protocol& protocol) {
  StageNames names;
  for (const ProtocolStage& stage : protocol.stages) {
    if (stage.lookahead_frames() == 0) continue;
    if (stage.lookahead_frames() != protocol.lookahead_frames()) {
      io::fail<UsageError>("lookahead_frames is {} in the stage '{}' and {} in another; give both the same",
                           stage.lookahead_frames(), stage.name, protocol.lookahead_frames());
    }
    if (!stage.loop.empty()) {
      io::fail<UsageError>(
          "lookahead_frames needs the stage '{}' to run once a frame, but it is in the loop '{}'", stage.name,
          stage.loop);
    }
    names.insert(stage.name);
  }
  return names;
}

}  // namespace

std::set<std::string> delayed_stages(const Protocol& protocol) {
  const StageNames sources = stages_that_look_ahead(protocol);
  if (sources.empty()) return {};
  std::vector<DataFlow> flows = data_flows(protocol);
  StageNames current{"scan"};
  for (const ProtocolStage& stage : protocol.stages) {
    if (stage.kind.input == PortType::kKspace) current.insert(stage.name);
  }
  StageNames delayed = sources;
  follow_flows(flows, current, delayed);
  for (const std::string& source : sources) delayed.erase(source);

  // Apart from the delayed outputs, whatever exchanges data has to work on one frame.
  std::erase_if(flows, [&](const DataFlow& flow) { return sources.contains(flow.from); });
  for (const DataFlow& flow : std::vector(flows)) flows.push_back({flow.to, flow.from});
  follow_flows(flows, delayed, current);
  for (const auto& [from, to] : flows) {
    if (!current.contains(from) || !delayed.contains(to)) continue;
    io::fail<UsageError>(
        "with lookahead_frames, '{}' has an earlier frame than '{}', so the two cannot exchange data; "
        "set lookahead_frames=0",
        to, from);
  }
  for (const Entry& output : protocol.outputs) {
    if (!current.contains(output.text) || sources.contains(output.text)) continue;
    io::fail<UsageError>(
        "lookahead_frames delays the images of '{}', but not the output '{}', which would be of a later "
        "frame; remove that output, or set lookahead_frames=0",
        *sources.begin(), output.text);
  }
  for (const ProtocolStage& stage : protocol.stages) {
    if (!current.contains(stage.name)) delayed.insert(stage.name);
  }
  return delayed;
}

}  // namespace tactus::protocols
