// The stages that hold a buffer, and that copy into one.
#include <climits>
#include <cstring>

#include "protocols/stages/user/stage_readers.hpp"

namespace tactus::protocols {
namespace {

struct BufferDeclaration {
  ArrayDeclaration array;
  std::vector<Formula> initial;  ///< has no value for zeros, one for all elements, or one for each
  bool resets;
};

template <class Element>
void store(std::byte* to, Element value) {
  std::memcpy(to, &value, sizeof(value));
}

void store(std::byte* to, ElementType type, const Formula& value, const Scope& scope) {
  switch (type) {
    case ElementType::kUint8:
      return store<std::uint8_t>(to, scope.whole_number(value, 0, UINT8_MAX));
    case ElementType::kUint16:
      return store<std::uint16_t>(to, scope.whole_number(value, 0, UINT16_MAX));
    case ElementType::kInt:
      return store(to, static_cast<int>(scope.whole_number(value, INT_MIN, INT_MAX)));
    case ElementType::kDouble:
      return store(to, scope.number(value));
    default:  // a float, or the real part of a complex element
      return store(to, static_cast<float>(scope.number(value)));
  }
}

std::vector<std::byte> initial_bytes(const std::vector<Formula>& values, const DeviceArray& array,
                                     const Scope& scope) {
  if (values.size() != 1 && values.size() != array.size())
    values.front().entry().refuse("there are {} initial values for {}; give one, or one for each",
                                  values.size(), describe(array));
  const std::size_t step = bytes_of(array.type);
  std::vector<std::byte> bytes(array.bytes());
  for (std::size_t index = 0; index < values.size(); ++index)
    store(&bytes[index * step], array.type, values[index], scope);
  for (std::size_t index = values.size() * step; index < bytes.size(); ++index)
    bytes[index] = bytes[index - step];
  return bytes;
}

class BufferStage final : public Stage {
 public:
  BufferStage(const StageContext& context, const BufferDeclaration& declared) : Stage(context) {
    NamedArray array = resolve(declared.array, context);
    if (declared.initial.empty()) {
      memory_ = Buffer<std::byte>(stream_, array.bytes());
      if (declared.resets)
        add_step(context.name, [this] { stream_.fill(memory_.data(), 0, memory_.bytes()); });
    } else {
      const auto bytes = initial_bytes(declared.initial, array, Scope(context, array.shape));
      memory_ = Buffer<std::byte>(stream_, bytes);
      if (declared.resets) {
        initial_ = Buffer<std::byte>(stream_, bytes);
        add_step(context.name, [this] { stream_.copy(memory_.data(), initial_.data(), memory_.bytes()); });
      }
    }
    array.data = memory_.data();
    output_ = array;
  }

  std::any leave() override { return download(stream_, memory_); }

  void resume(const std::any& left) override {
    const auto& bytes = std::any_cast<const std::vector<std::byte>&>(left);
    if (bytes.size() != memory_.bytes()) return;
    stream_.copy(memory_.data(), bytes.data(), bytes.size());
    stream_.synchronize();
  }

 private:
  Buffer<std::byte> memory_;
  Buffer<std::byte> initial_;
};

struct CopyStage final : Stage {
  CopyStage(const StageContext& context, const Entry& to) : Stage(context) {
    const NamedArray source = as_array(context.input);
    const NamedArray target = context.ports.array(to.text);
    if (source.type != target.type || source.shape != target.shape)
      to.refuse("'{}' is {}, but what is copied to it is {}", to.text, describe(target), describe(source));
    if (source.data != target.data)
      add_step(context.name, [=, this] { stream_.copy(target.data, source.data, source.bytes()); });
    output_ = NamedArray{};
  }
};

}  // namespace

ProtocolStage read_buffer(StageReader reader) {
  const Section& section = reader.section();
  section.allow_only({"like", "type", "shape", "columns", "initial", "reset"});
  BufferDeclaration declared{reader.array(), {}, section.flag("reset")};
  if (const DraftValue* initial = section.find("initial")) {
    for (const Entry& value : initial->as_list())
      declared.initial.push_back(reader.formula(value, StageReader::Need::kAtSetUp));
  }
  return reader.finish(
      "buffer", Gives::kItsKind,
      [declared](const StageContext& context) { return std::make_unique<BufferStage>(context, declared); },
      "like");
}

ProtocolStage read_copy(StageReader reader) {
  const Section& section = reader.section();
  section.allow_only({"kind", "input", "to"});
  const Entry to = section.require("to").entry();
  if (const std::string family = reader.family_of(to.text); !family.empty() && family != "buffer")
    to.refuse("'{}' is a {}, and only a buffer can be copied to", to.text, family);
  reader.refer_to(section.require("input"), PortReference::Use::kRead);
  reader.refer_to(to, PortReference::Use::kWrite);
  return reader.finish("copy", Gives::kNothing, [to](const StageContext& context) {
    return std::make_unique<CopyStage>(context, to);
  });
}

}  // namespace tactus::protocols
