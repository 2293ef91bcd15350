#pragma once

#include <functional>
#include <vector>

#include "protocols/model/entry.hpp"

namespace tactus::protocols {

/// Arithmetic in a protocol file, such as "ceil(width / 32)". Its mistakes are Errors with its place.
class Formula {
 public:
  explicit Formula(Entry entry);

  const Entry& entry() const { return entry_; }
  const std::vector<std::string>& variables() const { return variables_; }
  /// Returns a finite number, or throws.
  double evaluate(const std::function<double(const std::string& variable)>& value_of) const;

 private:
  Entry entry_;
  std::vector<std::string> variables_;
};

}  // namespace tactus::protocols
