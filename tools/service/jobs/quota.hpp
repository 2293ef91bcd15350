#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "io/limits.hpp"
#include "tools/service/http/api_error.hpp"

namespace tactus::service {

/// The room on disk that arrays and jobs share.
class Quota {
 public:
  class Claim {
   public:
    explicit Claim(Quota& quota) : quota_(quota) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { set(0); }

    /// Adds what is about to be stored. Throws ApiError if it does not fit.
    void take(std::uint64_t bytes) {
      std::uint64_t used = quota_.used_bytes_;
      do {
        if (used + bytes > quota_.most_bytes_) {
          refuse(
              Status::kStorageFull,
              "{} MiB are stored, and {} bytes more pass the limit storage_mib of {}; delete jobs or arrays",
              used / io::kMebibyte, bytes, quota_.most_bytes_ / io::kMebibyte);
        }
      } while (!quota_.used_bytes_.compare_exchange_weak(used, used + bytes));
      bytes_ += bytes;
    }

    /// Claims what is stored already, whether it fits or not.
    void set(std::uint64_t bytes) { quota_.used_bytes_ += bytes - std::exchange(bytes_, bytes); }

   private:
    Quota& quota_;
    std::uint64_t bytes_ = 0;
  };

  explicit Quota(std::uint64_t most_bytes) : most_bytes_(most_bytes) {}
  std::uint64_t used_bytes() const { return used_bytes_; }

 private:
  std::uint64_t most_bytes_;
  std::atomic<std::uint64_t> used_bytes_ = 0;
};

}  // namespace tactus::service
