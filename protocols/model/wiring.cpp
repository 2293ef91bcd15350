#include "protocols/model/wiring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace tactus::protocols {
namespace {

using Names = std::vector<std::string>;

/// A unit is a stage outside of any loop, or such a loop with all that is in it.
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
      const auto is_there = [&](const PortReference& link) {
        return link.name.text == "scan" || kept_.contains(link.name.text);
      };
      if (stage.is_sink &&
          (!draft_.sections.at(name).is_inherited || std::ranges::all_of(stage.links, is_there)))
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
    std::vector<ProtocolStage> ordered;
    ordered.reserve(order_.size());
    for (const std::string& name : order_) ordered.push_back(stages_.at(name));
    return ordered;
  }

  /// Inherited ones are just left out.
  void refuse_unused() const {
    for (const auto& [name, stage] : stages_) {
      const Section& section = draft_.sections.at(name);
      if (!kept_.contains(name) && !section.is_inherited)
        stage.header.refuse(fmt::format("nothing takes the {} '{}' as its input; connect or remove it",
                                        section.family, name));
    }
  }

 private:
  const ProtocolStage& stage_at(const Entry& link) const {
    if (const auto found = stages_.find(link.text); found != stages_.end()) return found->second;
    Names names{"scan"};
    for (const auto& [name, stage] : stages_) names.push_back(name);
    link.refuse(unknown_name_message("stage", link.text, names));
  }

  void enclose(const Entry& member, const std::string& loop) {
    if (stage_at(member).is_buffer())
      member.refuse(fmt::format("'{}' is a buffer; a loop lists stages", member.text));
    if (unit_of(loop) == member.text) member.refuse(fmt::format("the loop '{}' holds itself", member.text));
    std::string& owner = stages_.at(member.text).loop;
    if (!owner.empty()) member.refuse(fmt::format("'{}' is in the loop '{}' already", member.text, owner));
    owner = loop;
  }

  std::string unit_of(std::string name) const {
    while (!stages_.at(name).loop.empty()) name = stages_.at(name).loop;
    return name;
  }

  /// In the order of their work, so a loop comes after its stages.
  Names members_of(const std::string& name) const {
    Names members;
    for (const Entry& member : stages_.at(name).body)
      std::ranges::copy(members_of(member.text), std::back_inserter(members));
    members.push_back(name);
    return members;
  }

  bool uses_buffer(const PortReference& link) const {
    return link.use != PortReference::Use::kShape && stages_.contains(link.name.text) &&
           stages_.at(link.name.text).is_buffer();
  }

  /// A stage counts if an output depends on it, also through a buffer and a later frame.
  void keep(const Entry& link) {
    if (link.text == "scan") return;
    const ProtocolStage& stage = stage_at(link);
    if (!kept_.insert(stage.name).second) return;
    for (const PortReference& input : stage.links) keep(input.name);
    for (const Entry& member : stage.body) keep(member);
    if (!stage.loop.empty()) keep({stage.loop, link.place});
    if (!stage.is_buffer()) return;
    for (const auto& [name, other] : stages_) {
      const auto writes = [&](const PortReference& use) {
        return use.name.text == stage.name && use.use == PortReference::Use::kWrite;
      };
      if (std::ranges::any_of(other.links, writes)) keep(other.header);
    }
  }

  auto position_of(const std::string& unit) const {
    auto first = draft_.sections.at(members_of(unit).front()).position;
    for (const std::string& member : members_of(unit)) {
      if (stages_.at(member).body.empty()) first = std::min(first, draft_.sections.at(member).position);
    }
    return first;
  }

  /// Those that share a buffer run in the order in which they are written.
  void place_earlier_users(const PortReference& buffer, const std::string& unit) {
    for (const std::string& name : kept_) {
      const auto shares = [&](const PortReference& use) {
        return use.name.text == buffer.name.text && uses_buffer(use);
      };
      if (std::ranges::any_of(stages_.at(name).links, shares) &&
          position_of(unit_of(name)) < position_of(unit))
        place({name, buffer.name.place});
    }
  }

  void place(const Entry& link) {
    if (link.text == "scan" || std::ranges::count(order_, link.text) > 0) return;
    const std::string unit = unit_of(link.text);
    if (!begun_.insert(unit).second) refuse_circle(link);
    const Names members = members_of(unit);
    for (auto member = members.begin(); member != members.end(); ++member) {
      for (const PortReference& input : stages_.at(*member).links) {
        if (std::count(members.begin(), member, input.name.text) == 0) place(input.name);
        if (uses_buffer(input)) place_earlier_users(input, unit);
      }
    }
    order_.insert(order_.end(), members.begin(), members.end());
  }

  [[noreturn]] void refuse_circle(const Entry& link) const {
    for (const std::string& name : begun_) {
      const ProtocolStage& stage = stages_.at(name);
      if (stage.is_buffer() && !stage.links.empty() && std::ranges::count(order_, name) == 0)
        stage.links.front().name.refuse(fmt::format(
            "the shape of '{}' depends on itself in a circle; take it from an earlier stage", name));
    }
    link.refuse(
        fmt::format("the stage '{}' feeds itself in a circle; pass what is to come back through a buffer, "
                    "and write that buffer's stages in the order of their work",
                    link.text));
  }

  const Draft& draft_;
  std::map<std::string, ProtocolStage> stages_;
  std::set<std::string> kept_;
  std::set<std::string> begun_;
  Names order_;
};

/// What the first built-in stage wants, unless the file says.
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
  const auto check = [&](const Entry& link, PortType wanted) {
    const auto source = std::ranges::find(protocol.stages, link.text, &ProtocolStage::name);
    if (source != protocol.stages.end() && source->stated_type && !may_hold(wanted, *source->stated_type))
      link.refuse(fmt::format("'{}' is of {}, but {} is needed here", link.text,
                              name_of(*source->stated_type), name_of(wanted)));
    if (!types.contains(link.text))
      link.refuse(fmt::format(
          "'{}' gives nothing; name a buffer that it writes, or give it the argument \"output\"", link.text));
    if (const PortType given = types.at(link.text); !may_convert(given, wanted))
      link.refuse(
          fmt::format("'{}' gives {}, but {} is needed here", link.text, name_of(given), name_of(wanted)));
  };
  for (const ProtocolStage& stage : protocol.stages) {
    for (const PortReference& link : stage.links)
      check(link.name, link.name.text == stage.input.text ? stage.kind.input : PortType::kArray);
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
                       std::ranges::any_of(stage.links, is_joint, &PortReference::name) ||
                       std::ranges::any_of(stage.body, is_joint);
      if (!stage.is_joint) continue;
      joint.insert(stage.name);
      for (const PortReference& link : stage.links) {
        if (link.use == PortReference::Use::kWrite) joint.insert(link.name.text);
      }
    }
  }
  for (const ProtocolStage& stage : stages) {
    if (stage.kind.joins_encodings && is_joint(stage.input))
      stage.input.refuse(fmt::format(
          "'{}' depends on all encodings already, so there is only one of it to join", stage.input.text));
  }
}

std::vector<Entry> outputs_of(const DraftValue& key) {
  std::vector<Entry> outputs;
  for (const Entry& output : key.as_list()) {
    if (!outputs.empty() && !is_plain_word(output.text))
      output.refuse("a further output names a file, so it may have only letters, digits, _ and -");
    if (std::ranges::count(outputs, output.text, &Entry::text) > 0)
      output.refuse(fmt::format("'{}' is an output already", output.text));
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
