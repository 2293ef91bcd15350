// Devices that work on one problem, after Schätz and Uecker, "A multi-GPU programming library for real-time
// applications" (2012). See docs/devices.md.
#pragma once

#include <memory>
#include <optional>
#include <ranges>
#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/segmented/operation.hpp"

namespace tactus {

enum class Links {
  kBest,    ///< peer-to-peer where the devices allow it
  kStaged,  ///< always through page-locked host memory
};

/// What passes between a group's devices.
struct Traffic {
  struct Kind {
    int rounds = 0;
    std::size_t bytes = 0;  ///< over all rounds
  };
  Kind transfers;   ///< the bytes are those of the busiest device
  Kind reductions;  ///< the bytes are those of one device's operand
};

/// A stream on each device. The devices are told apart by their ranks, so one can be named several times. All
/// calls only queue work, unless they say that they wait. One thread at a time.
class DeviceGroup {
 public:
  static constexpr std::size_t kStagingBytes = 4 << 20;

  /// Throws UsageError unless there are from 1 to kMostDevices, all of one back end.
  explicit DeviceGroup(const std::vector<Device>& devices, Links links = Links::kBest,
                       Urgency urgency = Urgency::kNormal);
  DeviceGroup(std::vector<std::shared_ptr<Stream>> streams, Links links);
  /// A group of one, which borrows the stream.
  explicit DeviceGroup(Stream& stream);
  DeviceGroup(const DeviceGroup&) = delete;
  DeviceGroup& operator=(const DeviceGroup&) = delete;
  ~DeviceGroup();

  int size() const { return static_cast<int>(streams_.size()); }
  auto ranks() const { return std::views::iota(0, size()); }
  Stream& stream(int rank) const { return *streams_[rank]; }
  /// Whether `user` can read and write the memory of `owner`.
  bool are_peers(int owner, int user) const { return are_peers_[owner * size() + user]; }
  bool are_all_peers() const { return staging_.empty(); }

  /// Later work on `later` waits for the work so far on `earlier`.
  void order(int earlier, int later);
  /// The first device waits for all others.
  void join();
  /// Makes all other devices wait for the first.
  void fork();
  void barrier();
  /// Whether any of its streams is; see Stream::in_pieces.
  bool is_in_pieces() const;
  /// Waits for all devices.
  void synchronize() const;

  /// Works as Stream::record, on all devices. A replay begins after, and ends before, the other work of each.
  std::unique_ptr<Recording> record(const Stream::Work& body);
  /// Works as Stream::when, with a flag on the first device. CUDA's conditional nodes cannot span devices, so
  /// with several, the replaying thread waits for the flag.
  void when(const int* flag, const Stream::Work& body);

  // These serve exchanges.hpp.

  /// kStagingBytes for each rank and one more, unless all are peers.
  std::byte* staging(int index) const { return staging_[index].data(); }
  void count(Traffic::Kind Traffic::*kind, std::size_t bytes);

  // These serve to predict a split's time.

  /// Returns the latest recording's traffic, without what is conditional.
  const Traffic& traffic() const { return traffic_; }
  /// From now on nothing passes between the devices, and recordings hold the work of only the first few.
  /// Results are then wrong, but take as long as on those devices.
  void rehearse(int working_devices) { rehearsing_devices_ = working_devices; }
  bool is_rehearsing() const { return rehearsing_devices_.has_value(); }
  int working_devices() const { return rehearsing_devices_.value_or(size()); }

 private:
  class Score;

  void start_part();
  std::unique_ptr<Recording> finish_part();
  void record_into(Score& score, const Stream::Work& body);

  std::vector<std::shared_ptr<Stream>> streams_;
  std::vector<bool> are_peers_;
  std::vector<std::unique_ptr<Fence>> fences_;
  std::vector<HostBuffer<std::byte>> staging_;
  HostBuffer<int> flag_;
  Traffic traffic_;
  std::optional<int> rehearsing_devices_;
  Score* score_ = nullptr;  ///< is set while work is being recorded
  std::vector<std::unique_ptr<Recorder>> recorders_;
};

}  // namespace tactus
