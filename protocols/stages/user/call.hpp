// What a kernel and a host stage have in common: a function with arguments, and perhaps an output of its own.
#pragma once

#include "kernels/user/user_kernel.hpp"
#include "protocols/stages/user/stage_readers.hpp"

namespace tactus::protocols {

struct Argument {
  enum class Kind { kOutput, kArray, kTrajectory, kTexture, kNumber };

  Kind kind;
  Entry written;
  std::string array = {};  ///< names the stage or buffer
  bool is_writable = false;
  std::optional<Formula> number = {};
  std::optional<KernelParameter> stated_type = {};  ///< is the type that the file gives a number
  Sampling sampling = {};
};

struct Call {
  /// `keys` are those that only this kind of stage allows.
  Call(StageReader& reader, std::vector<std::string> keys);

  bool has_output() const;
  /// Refers the stage to its arguments, once it is known which are writable.
  ProtocolStage finish(StageReader& reader, const std::string& kind,
                       decltype(StageKind::create) create) const;

  DraftValue code;
  Entry function;
  Entry argument_list;  ///< serves only for its place in the file
  std::vector<Argument> arguments;
  ArrayDeclaration output;
  bool is_like_input;
};

/// The base of kernel and host stages.
class CallStage : public Stage {
 protected:
  CallStage(const StageContext& context, const Call& call);

  std::vector<NamedArray> arrays_;  ///< has an array for each argument; a number's is empty
  Shape shape_;                     ///< is that of the output, or else the input, or else the first array
  Scope scope_;

 private:
  Shape bind(const StageContext& context, const Call& call);
};

}  // namespace tactus::protocols
