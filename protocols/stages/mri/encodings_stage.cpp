// The stage that takes all images of a frame together.
#include <fmt/core.h>

#include "protocols/stages/mri/stage_kinds.hpp"

namespace tactus::protocols {
namespace {

/// Stacks its input from every echo and set along the third axis.
class EncodingsStage final : public Stage {
 public:
  explicit EncodingsStage(const StageContext& context) : stream_(context.stream), name_(context.name) {
    const Entry& input = context.links.front().name;
    for (const PortTable& ports : context.ports_of_encodings) inputs_.push_back(ports.array(input.text));
    const DeviceArray& first = inputs_.front();
    for (const DeviceArray& other : inputs_) {
      if (other.shape != first.shape)
        input.refuse(fmt::format("'{}' is {} in one encoding and {} in another, and cannot be stacked",
                                 input.text, describe(first), describe(other)));
    }
    stack_ = Buffer<std::byte>(stream_, inputs_.size() * first.bytes());
  }

  Port output() const override {
    DeviceArray array = inputs_.front();
    array.shape[2] *= static_cast<int>(inputs_.size());
    array.data = stack_.data();
    return NamedArray{array};
  }

  std::vector<StageStep> steps() override {
    return {{name_, [this] {
               std::byte* place = stack_.data();
               for (const DeviceArray& input : inputs_) {
                 stream_.copy(place, input.data, input.bytes());
                 place += input.bytes();
               }
             }}};
  }

  void report(Findings& findings) const override { findings["encodings"] = static_cast<int>(inputs_.size()); }

 private:
  Stream& stream_;
  std::string name_;
  std::vector<DeviceArray> inputs_;
  Buffer<std::byte> stack_;
};

}  // namespace

StageKind encodings_stage() {
  return {.name = "encodings",
          .input = PortType::kArray,
          .output = PortType::kArray,
          .settings = {},
          .create = create_stage<EncodingsStage>,
          .joins_encodings = true};
}

}  // namespace tactus::protocols
