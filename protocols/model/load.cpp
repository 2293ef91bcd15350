// Turns a protocol's files into its stages.
#include "protocols/model/wiring.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "protocols/stages/user/stage_readers.hpp"

namespace tactus::protocols {
namespace {

ProtocolStage read_built_in(const Section& section, const StageKind& kind) {
  std::vector<std::string> keys{"kind", "input", "set"};
  keys.insert(keys.end(), kind.further_inputs.begin(), kind.further_inputs.end());
  section.allow_only(keys);
  ProtocolStage stage{section.name.text, kind, Settings(kind.settings), section.name,
                      section.require("input").entry()};
  stage.references.push_back({stage.input});
  for (const std::string& key : kind.further_inputs)
    stage.references.push_back({section.require(key).entry(), PortReference::Use::kRead, key});
  return stage;
}

ProtocolStage read_stage(const Section& section, const Draft& draft, SourceFiles& files) {
  if (section.family == "buffer") return read_buffer({section, draft});
  if (section.family == "loop") return read_loop({section, draft});
  const DraftValue* kind = section.find("kind");
  if (kind == nullptr) section.name.refuse("the stage '{}' needs a kind and an input", section.name.text);
  if (kind->text == "kernel") return read_kernel({section, draft}, files);
  if (kind->text == "host") return read_host({section, draft}, files);
  if (kind->text == "copy") return read_copy({section, draft});
  const std::vector<StageKind>& kinds = built_in_stage_kinds();
  std::vector<std::string> names(kinds.size());
  std::ranges::transform(kinds, names.begin(), &StageKind::name);
  names.insert(names.end(), {"kernel", "host", "copy"});
  return read_built_in(section, kinds[choose(*kind, "kind of stage", names)]);
}

/// A file that is extended knows nothing of the later one's parameters.
bool precedes_parameter(const Assignment& assignment, const Draft& draft) {
  const auto found = draft.sections.find(assignment.key);
  return found != draft.sections.end() && found->second.family == "parameter" &&
         -assignment.generation < std::get<0>(found->second.position);
}

void assign(const Assignment& assignment, const Draft& draft, Protocol& protocol) {
  const DraftValue& value = assignment.value;
  value.blame([&] {
    const bool is_for_built_ins = assignment.stage.empty() && precedes_parameter(assignment, draft);
    if (assignment.stage.empty() && !is_for_built_ins) protocol.set(assignment.key, value.text, value.folder);
    if (is_for_built_ins && protocol.settings.knows(assignment.key))
      protocol.settings.set(assignment.key, value.text);
    for (ProtocolStage& stage : protocol.stages) {
      if (stage.name == assignment.stage ||
          (is_for_built_ins && !stage.is_own() && stage.settings.knows(assignment.key)))
        stage.settings.set(assignment.key, value.text, value.folder);
    }
  });
}

}  // namespace

Protocol load_protocol(const std::string& name_or_path, const std::filesystem::path& code_folder) {
  Protocol protocol;
  protocol.name = name_or_path;
  protocol.sources = SourceFiles(code_folder);
  const Draft draft = read_draft(name_or_path, protocol.sources);
  if (!draft.output)
    throw Error(name_or_path + ": no `output` names the last stage; add it, or extend a protocol");
  protocol.description = draft.description;

  std::map<std::string, ProtocolStage> stages;
  for (const auto& [name, section] : draft.sections) {
    if (section.family == "parameter") {
      read_parameter(section);  // checks it even if nothing uses it
    } else {
      stages.emplace(name, read_stage(section, draft, protocol.sources));
    }
  }
  wire(draft, std::move(stages), protocol);
  for (const Assignment& assignment : draft.assignments) assign(assignment, draft, protocol);
  return protocol;
}

}  // namespace tactus::protocols
