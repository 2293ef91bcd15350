#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "tools/service/jobs/quota.hpp"

namespace tactus::service {

/// Its file stays for as long as somebody holds this.
struct StoredArray {
  StoredArray(std::filesystem::path file, std::uint64_t bytes, Quota& quota)
      : path(std::move(file)), size_bytes(bytes), claim(quota) {}

  std::filesystem::path path;
  std::uint64_t size_bytes;
  Quota::Claim claim;
};

/// Clients' uploads: bytes without any format, which only a job's request gives a meaning. Any thread may use
/// it.
class ArrayStore {
 public:
  using Clock = std::chrono::steady_clock;
  /// Fills all of its argument, or throws.
  using Source = std::function<void(std::span<char>)>;

  /// An array expires this long after its last use.
  static constexpr std::chrono::hours kLifetime{1};

  /// Takes up the arrays that are in `folder`.
  ArrayStore(std::filesystem::path folder, Quota& quota);

  /// Returns the id, once the array is safe on disk.
  std::string add(std::uint64_t size_bytes, const Source& source);
  /// Returns null if there is none.
  std::shared_ptr<const StoredArray> find(const std::string& id);
  /// Returns false if there is none.
  bool discard(const std::string& id);
  /// Removes the discarded and the expired ones that nobody holds.
  void sweep(Clock::time_point now = Clock::now());

 private:
  struct Entry {
    std::shared_ptr<const StoredArray> array;
    Clock::time_point last_use = Clock::now();
    bool is_discarded = false;
  };

  std::filesystem::path folder_;
  Quota& quota_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace tactus::service
