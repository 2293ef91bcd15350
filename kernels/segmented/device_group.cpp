#include "kernels/segmented/device_group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "kernels/error.hpp"
#include "kernels/fill.hpp"
#include "kernels/map.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus {
namespace {

std::vector<std::shared_ptr<Stream>> open_streams(const std::vector<Device>& devices, Urgency urgency) {
  std::vector<std::shared_ptr<Stream>> streams;
  streams.reserve(devices.size());
  for (const Device& device : devices) streams.push_back(Stream::open(device, urgency));
  return streams;
}

/// Some boards and drivers offer a link that loses data without a word. So a copy and a kernel try it out.
bool can_reach(Stream& user, Stream& owner) {
  constexpr int kValues = 1024;
  if (!make_peers(user.device(), owner.device())) return false;
  if (!user.device().is_gpu()) return true;
  const Buffer<float> remote(owner, std::vector<float>(kValues, 1));
  const Buffer<float> local(user, kValues);
  user.copy(local.data(), remote.data(), local.bytes());
  map(user, kValues, Add{1, remote.data()});
  return std::ranges::count(download(user, local), 1) == kValues &&
         std::ranges::count(download(owner, remote), 2) == kValues;
}

}  // namespace

/// A recording in parts, between which the host decides.
class DeviceGroup::Score final : public Recording {
 public:
  struct Part {
    std::unique_ptr<Recording> work;
    std::unique_ptr<Score> conditional = {};  ///< follows if `work` has left the group's flag set
  };

  explicit Score(DeviceGroup& group) : group_(group) {}

  void replay() override {
    group_.join();
    replay_parts();
    group_.fork();
  }

  bool is_huge() const override {
    return std::ranges::any_of(parts, [](const Part& part) {
      return part.work->is_huge() || (part.conditional && part.conditional->is_huge());
    });
  }

  std::vector<Part> parts;

 private:
  void replay_parts() const {
    for (const Part& part : parts) {
      part.work->replay();
      if (!part.conditional) continue;
      group_.stream(0).synchronize();
      if (*group_.flag_.data() != 0) part.conditional->replay_parts();
    }
  }

  DeviceGroup& group_;
};

DeviceGroup::DeviceGroup(const std::vector<Device>& devices, Links links, Urgency urgency)
    : DeviceGroup(open_streams(devices, urgency), links) {}

DeviceGroup::DeviceGroup(Stream& stream)
    : DeviceGroup(std::vector{std::shared_ptr<Stream>(std::shared_ptr<void>(), &stream)}, Links::kBest) {}

DeviceGroup::DeviceGroup(std::vector<std::shared_ptr<Stream>> streams, Links links)
    : streams_(std::move(streams)) {
  if (size() < 1 || size() > kMostDevices)
    throw UsageError(fmt::format("a group has from 1 to {} devices, and not {}", kMostDevices, size()));
  for (const int one : ranks()) {
    if (stream(one).device().is_gpu() != stream(0).device().is_gpu())
      throw UsageError("a GPU and the CPU cannot share a frame; list only one kind of device");
    for (const int other : ranks()) {
      are_peers_.push_back(one == other || (links == Links::kBest && can_reach(stream(other), stream(one))));
    }
  }
  if (size() == 1) return;
  for (const int rank : ranks()) fences_.push_back(stream(rank).create_fence());
  flag_ = HostBuffer<int>(stream(0), 1);
  if (std::ranges::count(are_peers_, false) == 0) return;
  for (int index = 0; index <= size(); ++index) staging_.emplace_back(stream(index % size()), kStagingBytes);
}

DeviceGroup::~DeviceGroup() = default;

void DeviceGroup::order(int earlier, int later) {
  if (earlier == later) return;
  fences_[earlier]->place();
  fences_[earlier]->hold(stream(later));
}

void DeviceGroup::join() {
  for (int rank = 1; rank < working_devices(); ++rank) order(rank, 0);
}

void DeviceGroup::fork() {
  if (working_devices() > 1) fences_[0]->place();
  for (int rank = 1; rank < working_devices(); ++rank) fences_[0]->hold(stream(rank));
}

void DeviceGroup::barrier() {
  join();
  fork();
}

bool DeviceGroup::is_in_pieces() const { return std::ranges::any_of(streams_, &Stream::is_in_pieces); }

void DeviceGroup::synchronize() const {
  for (const int rank : ranks()) stream(rank).synchronize();
}

void DeviceGroup::count(Traffic::Kind Traffic::*kind, std::size_t bytes) {
  if (score_ == nullptr) return;
  ++(traffic_.*kind).rounds;
  (traffic_.*kind).bytes += bytes;
}

std::unique_ptr<Recording> DeviceGroup::record(const Stream::Work& body) {
  if (size() == 1) return stream(0).record(body);
  auto score = std::make_unique<Score>(*this);
  traffic_ = {};
  record_into(*score, body);
  return score;
}

void DeviceGroup::record_into(Score& score, const Stream::Work& body) {
  const ScopeExit leave([this, outer = std::exchange(score_, &score)] {
    recorders_.clear();
    score_ = outer;
  });
  start_part();
  body();
  score.parts.push_back({finish_part()});
}

void DeviceGroup::when(const int* flag, const Stream::Work& body) {
  if (size() == 1) return stream(0).when(flag, body);
  if (score_ == nullptr) {
    if (download(stream(0), flag, 1).front() != 0) body();
    return;
  }
  stream(0).copy(flag_.data(), flag, sizeof(int));
  Score::Part part{finish_part(), std::make_unique<Score>(*this)};
  const Traffic certain = traffic_;
  record_into(*part.conditional, body);
  traffic_ = certain;
  score_->parts.push_back(std::move(part));
  start_part();
}

void DeviceGroup::start_part() {
  std::vector<Stream*> others;
  for (int rank = 1; rank < working_devices(); ++rank) others.push_back(&stream(rank));
  recorders_.push_back(stream(0).record_with(others));
  // The others' work goes to recorders that are never finished.
  for (int rank = working_devices(); rank < size(); ++rank)
    recorders_.push_back(stream(rank).record_with({}));
  fork();
}

std::unique_ptr<Recording> DeviceGroup::finish_part() {
  join();
  recorders_.resize(1);
  std::unique_ptr<Recording> part = recorders_.front()->finish();
  recorders_.clear();
  return part;
}

}  // namespace tactus
