#include "protocols/model/wiring.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace tactus::protocols {
namespace {

using Names = std::vector<std::string>;

/// Orders the stages. A unit is a stage outside of any loop, or such a loop with all that is in it.
class Wiring {
 public:
  Wiring(const Draft& draft, std::map<std::string, ProtocolStage> stages)
      : draft_(draft), stages_(std::move(stages)) {
    for (const auto& [name, stage] : stages_) {
      for (const Entry& member : stage.body) enclose(member, name);
    }
  }

  std::vector<ProtocolStage> order(const std::vector<Entry>& outputs) {
    for (const Entry& output : outputs) keep(output);
    for (const auto& [name, stage] : stages_) {
      const auto is_there = [&](const PortReference& reference) {
        return reference.name.text == "scan" || kept_.contains(reference.name.text);
      };
      if (stage.is_sink &&
          (!draft_.sections.at(name).is_inherited || std::ranges::all_of(stage.references, is_there)))
        keep(stage.header);
    }
    // Every X-ray stage needs what the detector's finds out, also one that reads only a buffer.
    for (const auto& [name, stage] : stages_) {
      if (kept_.contains(name) && stage.kind.name == "detector") place(stage.header);
    }
    for (const Entry& output : outputs) place(output);
    for (const auto& [name, stage] : stages_) {
      if (kept_.contains(name)) place(stage.header);
    }
    return order_;
  }

  /// An unused stage is a mistake, unless it is inherited.
  void refuse_unused() const {
    for (const auto& [name, stage] : stages_) {
      const Section& section = draft_.sections.at(name);
      if (!kept_.contains(name) && !section.is_inherited)
        stage.header.refuse("nothing takes the {} '{}' as its input; connect or remove it", section.family,
                            name);
    }
  }

 private:
  const ProtocolStage& stage_at(const Entry& reference) const {
    if (const auto found = stages_.find(reference.text); found != stages_.end()) return found->second;
    Names names{"scan"};
    for (const auto& [name, stage] : stages_) names.push_back(name);
    reference.refuse(unknown_name_message("stage", reference.text, names));
  }

  void enclose(const Entry& member, const std::string& loop) {
    if (stage_at(member).is_buffer()) member.refuse("'{}' is a buffer; a loop lists stages", member.text);
    if (unit_of(loop) == member.text) member.refuse("the loop '{}' holds itself", member.text);
    std::string& owner = stages_.at(member.text).loop;
    if (!owner.empty()) member.refuse("'{}' is in the loop '{}' already", member.text, owner);
    owner = loop;
  }

  std::string unit_of(std::string name) const {
    while (!stages_.at(name).loop.empty()) name = stages_.at(name).loop;
    return name;
  }

  /// Returns a unit's stages in the order of their work, so a loop comes after its body.
  Names members_of(const std::string& name) const {
    Names members;
    for (const Entry& member : stages_.at(name).body)
      std::ranges::copy(members_of(member.text), std::back_inserter(members));
    members.push_back(name);
    return members;
  }

  bool uses_buffer(const PortReference& reference) const {
    return reference.use != PortReference::Use::kShape && stages_.contains(reference.name.text) &&
           stages_.at(reference.name.text).is_buffer();
  }

  /// A stage counts if an output depends on it, also through a buffer and a later frame.
  void keep(const Entry& reference) {
    if (reference.text == "scan") return;
    const ProtocolStage& stage = stage_at(reference);
    if (!kept_.insert(stage.name).second) return;
    for (const PortReference& input : stage.references) keep(input.name);
    for (const Entry& member : stage.body) keep(member);
    if (!stage.loop.empty()) keep({stage.loop, reference.place});
    if (!stage.is_buffer()) return;
    for (const auto& [name, other] : stages_) {
      const auto writes = [&](const PortReference& use) {
        return use.name.text == stage.name && use.use == PortReference::Use::kWrite;
      };
      if (std::ranges::any_of(other.references, writes)) keep(other.header);
    }
  }

  auto position_of(const std::string& unit) const {
    auto first = draft_.sections.at(members_of(unit).front()).position;
    for (const std::string& member : members_of(unit)) {
      if (stages_.at(member).body.empty()) first = std::min(first, draft_.sections.at(member).position);
    }
    return first;
  }

  /// Stages that share a buffer run in the order in which they are written.
  void place_earlier_users(const PortReference& buffer, const std::string& unit) {
    for (const std::string& name : kept_) {
      const auto shares = [&](const PortReference& use) {
        return use.name.text == buffer.name.text && uses_buffer(use);
      };
      if (std::ranges::any_of(stages_.at(name).references, shares) &&
          position_of(unit_of(name)) < position_of(unit))
        place({name, buffer.name.place});
    }
  }

  bool is_placed(const std::string& name) const {
    return std::ranges::count(order_, name, &ProtocolStage::name) > 0;
  }

  void place(const Entry& reference) {
    if (reference.text == "scan" || is_placed(reference.text)) return;
    const std::string unit = unit_of(reference.text);
    if (!begun_.insert(unit).second) refuse_circle(reference);
    const Names members = members_of(unit);
    for (auto member = members.begin(); member != members.end(); ++member) {
      for (const PortReference& input : stages_.at(*member).references) {
        if (std::count(members.begin(), member, input.name.text) == 0) place(input.name);
        if (uses_buffer(input)) place_earlier_users(input, unit);
      }
    }
    for (const std::string& member : members) order_.push_back(stages_.at(member));
  }

  [[noreturn]] void refuse_circle(const Entry& reference) const {
    for (const std::string& name : begun_) {
      const ProtocolStage& stage = stages_.at(name);
      if (stage.is_buffer() && !stage.references.empty() && !is_placed(name))
        stage.references.front().name.refuse(
            "the shape of '{}' depends on itself in a circle; take it from an earlier stage", name);
    }
    reference.refuse(
        "the stage '{}' feeds itself in a circle; pass what is to come back through a buffer, "
        "and write that buffer's stages in the order of their work",
        reference.text);
  }

  const Draft& draft_;
  std::map<std::string, ProtocolStage> stages_;
  std::set<std::string> kept_;
  std::set<std::string> begun_;
  std::vector<ProtocolStage> order_;
};

/// The scan is of the type that the first built-in stage wants, unless the file says otherwise.
PortType type_of_scan(const Draft& draft, const std::vector<ProtocolStage>& stages) {
  using enum PortType;
  if (draft.takes)
    return choose(*draft.takes, "kind of scan", {"k-space", "images"}) == 0 ? kKspace : kDetectorCounts;
  for (const ProtocolStage& stage : stages) {
    if (stage.kind.input == kKspace || stage.kind.input == kComplexImage || stage.kind.joins_encodings)
      return kKspace;
    if (stage.kind.input == kDetectorCounts || stage.kind.input == kXrayImage) break;
  }
  return kDetectorCounts;
}

/// Whether an array is of the right type and shape is known only with the scan.
void check_types(const Protocol& protocol) {
  std::map<std::string, PortType> types{{"scan", protocol.scan_type}};
  const auto check = [&](const Entry& reference, PortType wanted) {
    const auto source = std::ranges::find(protocol.stages, reference.text, &ProtocolStage::name);
    if (source != protocol.stages.end() && source->stated_type && !may_hold(wanted, *source->stated_type))
      reference.refuse("'{}' is of {}, but {} is needed here", reference.text, name_of(*source->stated_type),
                       name_of(wanted));
    if (!types.contains(reference.text))
      reference.refuse("'{}' gives nothing; name a buffer that it writes, or give it the argument \"output\"",
                       reference.text);
    if (const PortType given = types.at(reference.text); !may_convert(given, wanted))
      reference.refuse("'{}' gives {}, but {} is needed here", reference.text, name_of(given),
                       name_of(wanted));
  };
  for (const ProtocolStage& stage : protocol.stages) {
    for (const PortReference& reference : stage.references)
      check(reference.name, reference.name.text == stage.input.text ? stage.kind.input : PortType::kArray);
    if (stage.gives == Gives::kItsKind) types[stage.name] = stage.kind.output;
    if (stage.gives == Gives::kLikeItsInput) types[stage.name] = types.at(stage.input.text);
  }
  for (const Entry& output : protocol.outputs)
    check(output, &output == &protocol.outputs.front() ? PortType::kOutputImage : PortType::kArray);
}

/// A stage is joint if it joins the encodings, or depends on one that does: also through a buffer or a loop.
void mark_joint_stages(std::vector<ProtocolStage>& stages) {
  std::set<std::string> joint;
  const auto is_joint = [&](const Entry& name) { return joint.contains(name.text); };
  for (std::size_t known = SIZE_MAX; std::exchange(known, joint.size()) != joint.size();) {
    for (ProtocolStage& stage : stages) {
      stage.is_joint = stage.kind.joins_encodings || joint.contains(stage.name) ||
                       joint.contains(stage.loop) ||
                       std::ranges::any_of(stage.references, is_joint, &PortReference::name) ||
                       std::ranges::any_of(stage.body, is_joint);
      if (!stage.is_joint) continue;
      joint.insert(stage.name);
      for (const PortReference& reference : stage.references) {
        if (reference.use == PortReference::Use::kWrite) joint.insert(reference.name.text);
      }
    }
  }
  for (const ProtocolStage& stage : stages) {
    if (stage.kind.joins_encodings && is_joint(stage.input))
      stage.input.refuse("'{}' depends on all encodings already, so there is only one of it to join",
                         stage.input.text);
  }
}

std::vector<Entry> outputs_of(const DraftValue& key) {
  std::vector<Entry> outputs;
  for (const Entry& output : key.as_list()) {
    if (!outputs.empty() && !is_plain_word(output.text))
      output.refuse("a further output names a file, so it may have only letters, digits, _ and -");
    if (std::ranges::count(outputs, output.text, &Entry::text) > 0)
      output.refuse("'{}' is an output already", output.text);
    outputs.push_back(output);
  }
  if (outputs.empty()) key.refuse("`output` has to name a stage or a buffer");
  return outputs;
}

}  // namespace

void wire(const Draft& draft, std::map<std::string, ProtocolStage> stages, Protocol& protocol) {
  Wiring wiring(draft, std::move(stages));
  protocol.outputs = outputs_of(*draft.output);
  protocol.stages = wiring.order(protocol.outputs);
  protocol.scan_type = type_of_scan(draft, protocol.stages);
  check_types(protocol);
  mark_joint_stages(protocol.stages);
  wiring.refuse_unused();
}

}  // namespace tactus::protocols
