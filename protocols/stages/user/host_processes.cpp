#include "protocols/stages/user/host_processes.hpp"

#include "protocols/stages/user/host_process.hpp"

namespace tactus::protocols {

std::shared_ptr<HostProcess> HostProcesses::of(const std::shared_ptr<const HostCode>& code) {
  const std::lock_guard lock(mutex_);
  if (!processes_.contains(code.get()))
    processes_.emplace(code.get(), std::make_shared<HostProcess>(code, stop_.get_token()));
  return processes_.at(code.get());
}

bool HostProcesses::empty() const {
  const std::lock_guard lock(mutex_);
  return processes_.empty();
}

void HostProcesses::check() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [code, process] : processes_) process->check();
}

void HostProcesses::close() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [code, process] : processes_) process->close();
}

}  // namespace tactus::protocols
