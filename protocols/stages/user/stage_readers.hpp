// The stages that a protocol file defines itself. See docs/user-stages.md. A buffer and a loop are stages
// too, and the parameters that one uses are its settings.
#pragma once

#include <optional>

#include "protocols/model/draft.hpp"
#include "protocols/model/protocol.hpp"
#include "protocols/stages/user/formula.hpp"

namespace tactus::protocols {

Setting read_parameter(const Section& section);

/// An array that a stage owns. What the file leaves open is as in a model.
struct ArrayDeclaration {
  std::optional<ElementType> type;
  std::vector<Formula> shape;
  std::vector<std::string> columns;
};

/// Collects a stage's references and settings while its keys are read.
class StageReader {
 public:
  /// Whether a parameter may change during a scan, as far as this use goes.
  enum class Need { kAtSetUp, kEachFrame };

  StageReader(const Section& section, const Draft& draft) : section_(section), draft_(draft) {}

  const Section& section() const { return section_; }
  /// Returns a section's family, or "stage" for the scan, or an empty text for an unknown name.
  std::string family_of(const std::string& name) const;

  void refer_to(const Entry& name, PortReference::Use use) { references_.push_back({name, use}); }
  Formula formula(const Entry& entry, Need need);
  /// Reads up to three formulas for the axes of an array or a launch, or none if the key is missing.
  std::vector<Formula> axes(const std::string& key);
  ArrayDeclaration array();

  /// Returns the stage. `input` is the key that names its model.
  ProtocolStage finish(const std::string& kind, Gives gives, decltype(StageKind::create) create,
                       const std::string& input = "input");

 private:
  const Section& section_;
  const Draft& draft_;
  std::vector<PortReference> references_;
  std::optional<ElementType> stated_type_;
  std::map<std::string, Need> parameters_;
};

/// What the variables of a stage's formulas stand for. It does not depend on the stage's context.
class Scope {
 public:
  /// `width`, `height`, `depth` and `size` are those of `own`.
  Scope(const StageContext& context, const Shape& own);

  void retune(const Settings& settings) { settings_ = settings; }
  double number(const Formula& formula) const;
  std::int64_t whole_number(const Formula& formula, std::int64_t least, std::int64_t most) const;
  /// Missing axes are 1.
  Shape shape(const std::vector<Formula>& axes) const;

 private:
  Settings settings_;
  std::map<std::string, Shape> shapes_;  ///< the stage's own shape has the empty name
};

/// A stage's model is its input, or without one a float image of the scan's matrix.
NamedArray model_of(const StageContext& context);
/// Returns the declared array's type and shape, but allocates no memory.
NamedArray resolve(const ArrayDeclaration& declared, const StageContext& context);

ProtocolStage read_buffer(StageReader reader);
ProtocolStage read_copy(StageReader reader);
ProtocolStage read_loop(StageReader reader);
ProtocolStage read_kernel(StageReader reader, SourceFiles& files);
ProtocolStage read_host(StageReader reader, SourceFiles& files);

}  // namespace tactus::protocols
