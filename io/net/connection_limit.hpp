#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

namespace tactus::io {

/// How far a client has come, while the service waits for it.
enum class Phase { kIdle, kConfigured, kScanning };

/// Shares a port's places among its clients, and bounds the memory of those that have no scan. At either
/// limit, a client that makes no progress is pushed out. Any thread may use it.
class ConnectionLimit {
 public:
  /// So many bytes count as progress, even within a message. A trickle thus keeps no place.
  static constexpr std::size_t kProgressBytes = 1 << 16;

  /// The place of one client.
  class Place {
   public:
    /// A new place is not held yet. `on_loss` is called on another thread, and must be quick.
    explicit Place(ConnectionLimit& limit, std::function<void()> on_loss = {});
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    /// Returns false if all other clients are at work. It may take two seconds to find that out.
    bool take();
    bool is_held() const;

    /// The place cannot be lost while the service works for its client, which is until `await_client`.
    void begin_work();
    void await_client(Phase phase);
    void note_progress();
    /// States the memory of the client's unfinished message, which is yet to be allocated. Returns false if
    /// the client has lost its place.
    bool reserve(std::size_t bytes);

   private:
    friend class ConnectionLimit;
    using Clock = std::chrono::steady_clock;

    Clock::time_point protected_until() const;
    void push_out();

    ConnectionLimit& limit_;
    const std::function<void()> on_loss_;

    // The limit's mutex guards the following members.
    bool is_held_ = false;
    bool is_working_ = false;
    Phase phase_ = Phase::kIdle;
    Clock::time_point last_progress_;
    std::size_t reserved_bytes_ = 0;
    Clock::time_point reserved_since_;
  };

  ConnectionLimit(std::size_t places, std::size_t memory_bytes)
      : places_(places), memory_bytes_(memory_bytes) {}

 private:
  /// Returns null if the service works for all clients.
  Place* next_to_go() const;
  void make_room_in_memory();

  const std::size_t places_;
  const std::size_t memory_bytes_;
  mutable std::mutex mutex_;
  std::vector<Place*> held_;
};

}  // namespace tactus::io
