#pragma once

#include "tools/cli/interrupt_guard.hpp"
#include "tools/machine/sensor.hpp"
#include "tools/service/log.hpp"

namespace tactus::tools {

/// Keeps Slurm's view of this machine true. An administrator's drain and features are left as they are.
class LentNode {
 public:
  explicit LentNode(std::string name) : name_(std::move(name)) {}

  /// Lends the machine whenever the sensor finds it idle, until a signal comes.
  void lend(Sensor& sensor, const Capability& capability, const InterruptGuard& interrupts) const;
  /// Takes the machine back after a failure. It hides any trouble with Slurm, which would be a second error.
  void give_up() const;

 private:
  void update(const Sensor::Cause& cause, const Capability& capability) const;

  std::string name_;
  service::Log log_;
};

}  // namespace tactus::tools
