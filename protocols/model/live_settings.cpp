#include "protocols/model/live_settings.hpp"

#include <algorithm>

#include "io/fail.hpp"

namespace tactus::protocols {

LiveSettings::LiveSettings(const Protocol& at_start) : current_(std::make_shared<Protocol>(at_start)) {
  for (const ProtocolStage& stage : at_start.stages) changeable_.push_back(stage.settings.changeable());
}

void LiveSettings::change(const io::mrd::Assignments& changes) {
  auto next = std::make_shared<Protocol>(*current_);
  for (const auto& [key, value] : changes) next->set(key, value);

  const auto check_held = [this](const Settings& before, const Settings& after,
                                 const std::vector<std::string>& free) {
    for (const std::string& name : before.names()) {
      if (before.text(name) == after.text(name) || std::ranges::count(free, name) > 0) continue;
      io::fail<UsageError>("{} cannot change during this scan; start a new one, or change one of: {}", name,
                           fmt::join(changeable(), ", "));
    }
  };
  check_held(current_->settings, next->settings, {});
  for (std::size_t index = 0; index < next->stages.size(); ++index) {
    const ProtocolStage& stage = next->stages[index];
    check_held(current_->stages[index].settings, stage.settings, changeable_[index]);
    if (stage.kind.check != nullptr) stage.kind.check(stage.settings);
  }
  current_ = std::move(next);
}

std::set<std::string> LiveSettings::changeable() const {
  std::set<std::string> names;
  for (const std::vector<std::string>& of_stage : changeable_) names.insert(of_stage.begin(), of_stage.end());
  return names;
}

}  // namespace tactus::protocols
