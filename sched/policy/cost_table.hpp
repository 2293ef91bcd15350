#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "sched/time.hpp"

namespace tactus::sched {

/// The measured execution times of tasks on one device.
class CostTable {
 public:
  using Key = std::pair<std::string, std::string>;  ///< the names of the graph and the task

  void record(const Key& key, double work, Duration time);
  void forget(const Key& key) { histories_.erase(key); }
  /// Returns the time that nine in ten of the latest runs stayed within, since a single slow one, such as a
  /// cold start, says little.
  std::optional<Duration> estimate(const Key& key, double work) const;
  /// Returns the fastest of those runs, or 0 after only one, which may have been cold.
  Duration least(const Key& key, double work) const;

 private:
  struct History {
    std::array<double, 32> ms_per_work{};
    std::size_t runs = 0;
    std::uint64_t last_use = 0;
    double estimate_ms_per_work = 0;
  };

  std::map<Key, History> histories_;
  std::uint64_t uses_ = 0;
};

}  // namespace tactus::sched
