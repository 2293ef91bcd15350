#include "protocols/stages/user/formula.hpp"

#include <muParser.h>

#include <cmath>

namespace tactus::protocols {
namespace {

template <class Use>
auto with_parser(const Entry& formula, const Use& use) {
  try {
    mu::Parser parser;
    parser.DefineNameChars("0123456789_.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    parser.DefineFun(
        "ceil", +[](double value) { return std::ceil(value); });
    parser.DefineFun(
        "floor", +[](double value) { return std::floor(value); });
    parser.DefineConst("true", 1);
    parser.DefineConst("false", 0);
    parser.SetExpr(formula.text);
    return use(parser);
  } catch (const mu::ParserError& error) {
    formula.refuse("'{:.200}' is no formula: {}", formula.text, error.GetMsg());
  }
}

}  // namespace

Formula::Formula(Entry entry) : entry_(std::move(entry)) {
  with_parser(entry_, [&](const mu::Parser& parser) {
    for (const auto& [name, value] : parser.GetUsedVar()) variables_.push_back(name);
  });
}

double Formula::evaluate(const std::function<double(const std::string&)>& value_of) const {
  std::vector<double> values(variables_.size());
  return with_parser(entry_, [&](mu::Parser& parser) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      values[index] = value_of(variables_[index]);
      parser.DefineVar(variables_[index], &values[index]);
    }
    const double result = parser.Eval();
    if (parser.GetNumResults() != 1 || !std::isfinite(result))
      entry_.refuse("'{}' does not give one finite number", entry_.text);
    return result;
  });
}

}  // namespace tactus::protocols
