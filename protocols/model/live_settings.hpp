#pragma once

#include <memory>
#include <set>
#include <string>

#include "io/mrd/configuration.hpp"
#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// A scan's protocol as its settings change.
class LiveSettings {
 public:
  explicit LiveSettings(const Protocol& at_start);

  /// Makes all of the changes or none. Throws UsageError.
  void change(const io::mrd::Assignments& changes);

  const std::shared_ptr<const Protocol>& current() const { return current_; }
  std::set<std::string> changeable() const;

 private:
  std::vector<std::vector<std::string>> changeable_;  ///< has a list for each stage
  std::shared_ptr<const Protocol> current_;
};

}  // namespace tactus::protocols
