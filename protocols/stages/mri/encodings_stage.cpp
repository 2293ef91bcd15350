// The stage that takes all images of a frame together.
#include "protocols/pipeline/stage.hpp"
#include "protocols/stages/stage_kinds.hpp"

namespace tactus::protocols {
namespace {

class EncodingsStage final : public Stage {
 public:
  explicit EncodingsStage(const StageContext& context) : Stage(context) {
    const Entry& name = context.references.front().name;
    for (const PortTable& ports : context.ports_of_encodings) inputs_.push_back(ports.array(name.text));
    DeviceArray stack = inputs_.front();
    for (const DeviceArray& other : inputs_) {
      if (other.shape != stack.shape)
        name.refuse("'{}' is {} in one encoding and {} in another, and cannot be stacked", name.text,
                    describe(stack), describe(other));
    }
    stack.shape[2] *= static_cast<int>(inputs_.size());
    stack.data = allocate<std::byte>(stack.bytes());
    add_step(context.name, [=, this] {
      auto* place = static_cast<std::byte*>(stack.data);
      for (const DeviceArray& input : inputs_) {
        stream_.copy(place, input.data, input.bytes());
        place += input.bytes();
      }
    });
    output_ = NamedArray{stack};
  }

  void report(Findings& findings) const override { findings["encodings"] = static_cast<int>(inputs_.size()); }

 private:
  std::vector<DeviceArray> inputs_;
};

}  // namespace

StageKind encodings_stage() {
  return {.name = "encodings",
          .summary = "It stacks its input from all echoes and sets of a frame along the third axis.",
          .input = PortType::kArray,
          .output = PortType::kArray,
          .create = create_stage<EncodingsStage>,
          .joins_encodings = true};
}

}  // namespace tactus::protocols
