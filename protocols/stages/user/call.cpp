#include "protocols/stages/user/call.hpp"

#include <algorithm>

namespace tactus::protocols {
namespace {

using Kind = Argument::Kind;

Argument read_number(StageReader& reader, const Entry& formula, const std::string& type = {}) {
  Argument argument{.kind = Kind::kNumber,
                    .written = formula,
                    .number = reader.formula(formula, StageReader::Need::kEachFrame)};
  if (!type.empty()) argument.stated_type = KernelParameter::spelled(type);
  return argument;
}

Argument read_word(StageReader& reader, const Entry& word) {
  constexpr std::string_view kTrajectory = ".trajectory";
  if (word.text == "output") return {.kind = Kind::kOutput, .written = word, .is_writable = true};
  const bool is_trajectory = word.text.ends_with(kTrajectory);
  std::string name = word.text.substr(0, word.text.size() - (is_trajectory ? kTrajectory.size() : 0));
  const bool is_input = name == "input";
  if (is_input) name = reader.section().require("input").text;
  const std::string family = reader.family_of(name);
  if (!is_input && !is_trajectory && (family.empty() || family == "parameter"))
    return read_number(reader, word);
  return {is_trajectory ? Kind::kTrajectory : Kind::kArray, word, name, family == "buffer" && !is_input};
}

Argument read_texture(StageReader& reader, const std::map<std::string, Entry>& fields) {
  const Entry& name = fields.at("texture");
  Argument argument = read_word(reader, name);
  if (argument.kind != Kind::kArray) name.refuse("a texture takes another stage or a buffer");
  argument.kind = Kind::kTexture;
  argument.is_writable = false;
  Sampling& sampling = argument.sampling;
  for (const auto& [key, value] : fields) {
    choose({key, value.place}, "key", {"texture", "filter", "edge", "normalized"});
    if (key == "filter") sampling.is_linear = choose(value, "filter", {"nearest", "linear"}) == 1;
    if (key == "normalized") sampling.is_normalized = choose(value, "value", {"false", "true"}) == 1;
    if (key == "edge")
      sampling.edge = static_cast<Sampling::Edge>(choose(value, "edge", {"wrap", "clamp", "mirror", "zero"}));
  }
  if (!sampling.is_normalized &&
      (sampling.edge == Sampling::Edge::kWrap || sampling.edge == Sampling::Edge::kMirror))
    name.refuse("a texture can wrap or mirror only with normalized = true");
  return argument;
}

Argument read_argument(StageReader& reader, const DraftValue& value) {
  if (value.fields.empty()) return read_word(reader, value);
  if (value.fields.contains("texture")) return read_texture(reader, value.fields);
  const auto& [type, formula] = *value.fields.begin();
  choose({type, formula.place}, "key", {"int", "long", "float", "double", "bool", "texture"});
  if (value.fields.size() > 1) value.refuse("a number has one type, such as { float = \"2 * sigma\" }");
  return read_number(reader, formula, type);
}

}  // namespace

Call::Call(StageReader& reader, std::vector<std::string> keys) {
  const Section& section = reader.section();
  keys.insert(keys.end(), {"kind", "input", "code", "function", "arguments", "type", "shape", "columns"});
  section.allow_only(keys);
  code = section.require("code");
  function = section.keys.contains("function") ? section.keys.at("function").entry() : section.name;
  output = reader.array();
  is_like_input = section.keys.contains("input") && !output.type && output.shape.empty();
  const DraftValue* list = section.find("arguments");
  argument_list = list != nullptr ? list->entry() : section.name;
  const auto usual = [&](const char* word) { return Entry{word, argument_list.place}; };
  if (list == nullptr) {
    arguments = {read_word(reader, usual("input")), read_word(reader, usual("output")),
                 read_number(reader, usual("width"), "int"), read_number(reader, usual("height"), "int")};
    return;
  }
  for (const DraftValue& item : list->as_list()) arguments.push_back(read_argument(reader, item));
  if (!has_output() && (output.type || !output.shape.empty()))
    list->refuse("`type` and `shape` describe the argument \"output\", which is missing");
}

bool Call::has_output() const { return std::ranges::count(arguments, Kind::kOutput, &Argument::kind) > 0; }

ProtocolStage Call::finish(StageReader& reader, const std::string& kind,
                           decltype(StageKind::create) create) const {
  for (const Argument& argument : arguments) {
    if (!argument.array.empty())
      reader.refer_to({argument.array, argument.written.place},
                      argument.is_writable ? PortReference::Use::kWrite : PortReference::Use::kRead);
  }
  const Gives gives = !has_output()   ? Gives::kNothing
                      : is_like_input ? Gives::kLikeItsInput
                                      : Gives::kItsKind;
  ProtocolStage stage = reader.finish(kind, gives, std::move(create));
  stage.is_sink = std::ranges::none_of(arguments, &Argument::is_writable);
  return stage;
}

CallStage::CallStage(const StageContext& context, const Call& call)
    : Stage(context), shape_(bind(context, call)), scope_(context, shape_) {}

Shape CallStage::bind(const StageContext& context, const Call& call) {
  NamedArray own;
  if (call.has_output()) {
    own = resolve(call.output, context);
    own.data = allocate<std::byte>(own.bytes());
  }
  output_ = call.has_output() && call.is_like_input ? with_data(context.input, own.data) : own;
  std::vector<NamedArray> models{own, as_array(context.input)};
  for (const Argument& argument : call.arguments) {
    NamedArray& array = arrays_.emplace_back();
    if (argument.kind == Kind::kOutput) array = own;
    if (!argument.array.empty()) array = context.ports.array(argument.array);
    if (argument.kind == Kind::kTrajectory) {
      const auto* kspace = std::get_if<DeviceKspace>(&context.ports.at(argument.array));
      if (kspace == nullptr)
        argument.written.refuse("'{}' is no k-space, and has no trajectory", argument.array);
      array = {{ElementType::kComplex,
                {kspace->samples_per_readout, kspace->readouts, 1},
                const_cast<KPoint*>(kspace->trajectory)}};
    }
    models.push_back(array);
  }
  std::erase_if(models, [](const DeviceArray& array) { return array.data == nullptr; });
  return models.empty() ? Shape{1, 1, 1} : models.front().shape;
}

}  // namespace tactus::protocols
