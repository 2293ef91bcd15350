// What a kernel and a host stage have in common: a function with arguments, and perhaps an output of its own.
#pragma once

#include "kernels/user/user_kernel.hpp"
#include "protocols/stages/user/stage_readers.hpp"

namespace tactus::protocols {

struct Argument {
  enum class Kind { kOutput, kArray, kTrajectory, kTexture, kNumber };

  Kind kind;
  Entry written;
  std::string array = {};  ///< the stage or buffer
  bool is_writable = false;
  std::optional<Formula> number = {};
  std::optional<KernelParameter> stated_type = {};  ///< of a number
  Sampling sampling = {};
};

struct Call {
  /// `keys` are those of its kind alone.
  Call(StageReader& reader, std::vector<std::string> keys);

  bool has_output() const;
  /// Links its arguments, which may have turned out not to be writable.
  ProtocolStage finish(StageReader& reader, const std::string& kind,
                       decltype(StageKind::create) create) const;

  DraftValue code;
  Entry function;
  Entry argument_list;  ///< only its place
  std::vector<Argument> arguments;
  ArrayDeclaration output;
  bool is_like_input;
};

/// The base of both stages.
class CallStage : public Stage {
 public:
  Port output() const override { return port_; }

 protected:
  CallStage(const StageContext& context, const Call& call);

  Stream& stream_;
  std::string name_;
  Buffer<std::byte> memory_;
  Port port_;
  std::vector<NamedArray> arrays_;  ///< for each argument; a number's is empty
  Shape shape_;                     ///< of its output, or else of its input, or else of its first array
  Scope scope_;

 private:
  Shape bind(const StageContext& context, const Call& call);
};

}  // namespace tactus::protocols
