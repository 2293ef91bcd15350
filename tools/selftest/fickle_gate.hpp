#pragma once

#include <chrono>
#include <future>
#include <thread>

#include "kernels/runtime/revoker.hpp"

namespace tactus::tools {

/// Revokes the first permit at once, and later ones while the kernel runs.
class FickleGate final : public Gate {
 public:
  explicit FickleGate(const Device& device) : revoker_(device) {}

  Permit await_turn() override {
    if (revoking_.valid()) revoking_.get();
    const Permit permit = revoker_.grant();
    if (++turns < kRevokedTurns) {
      revoking_ = std::async(std::launch::async, [this] { revoker_.revoke(); });
      if (turns == 1) {
        revoking_.wait();
        std::this_thread::sleep_for(std::chrono::milliseconds(50));  // A GPU takes a while to see it.
      }
    }
    return permit;
  }
  void await_gap(std::chrono::nanoseconds /*length*/) override {}
  void check_memory(std::size_t /*bytes*/) const override {}

  int turns = 0;

 private:
  static constexpr int kRevokedTurns = 20;
  Revoker revoker_;
  std::future<void> revoking_;
};

}  // namespace tactus::tools
