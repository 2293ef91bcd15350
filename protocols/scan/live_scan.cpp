#include "protocols/scan/live_scan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "io/limits.hpp"
#include "kernels/cpu/temporary_team.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus::protocols {
namespace {

using sched::Duration;

constexpr int kMostHeldImages = 64;

/// One is loaded while one is computed and one delivered. More add latency, but hide the threads' waking.
int working_slots(const Protocol& protocol) {
  return protocol.overrun() == sched::Overrun::kDrop ? 3 : kMostWorkingSlots;
}

sched::FrameQueueOptions queue_options(const Protocol& protocol, const io::ScanDescription& scan,
                                       const LiveOptions& live, const std::vector<Device>& devices) {
  const auto duration = [&](const char* setting) {
    const std::optional<double> ms = protocol.settings.number(setting);
    return ms ? std::optional(sched::from_ms(*ms)) : std::nullopt;
  };
  const std::optional<Duration> delay = duration("delay_ms");
  const auto& device_sets = live.placement.device_sets;
  sched::FrameQueueOptions options{
      .name = live.name,
      .overrun = protocol.overrun(),
      .period = duration("period_ms"),
      .deadline = duration("deadline_ms"),
      .delay = delay,
      .most_waiting = live.queue_frames,
      .most_started = working_slots(protocol) + (delay ? kMostHeldImages : 0),
      .starts_at_once =
          devices.at(device_sets.front().front()).is_gpu() && protocol.overrun() == sched::Overrun::kDrop,
      .is_job = live.is_job,
      // If the slices come in turn, the first device set has the last of one round and the first of the
      // next this far apart.
      .device_set_spacing = (separate_slices(scan) - 1) % static_cast<int>(device_sets.size()) + 1};
  if (scan.slices_in_volume > 1) {
    // Slabs, echoes and sets may take turns, and their volumes then end together.
    options.burst =
        static_cast<int>(std::min<std::int64_t>(announced_series(protocol, scan, 1), io::kMaxSeries));
    options.most_waiting += options.burst;
  }
  return options;
}

int essential_frames(const Protocol& protocol) {
  int frames = 0;
  for (const ProtocolStage& stage : protocol.stages) {
    if (stage.kind.essential_frames != nullptr)
      frames = std::max(frames, stage.kind.essential_frames(stage.settings));
  }
  return frames;
}

std::shared_ptr<ScanMemory> memory_for(const LiveOptions& live, const std::vector<Device>& devices,
                                       const sched::FrameQueueOptions& queue) {
  const Urgency urgency = live.is_job ? Urgency::kBackground : Urgency::kUrgent;
  auto memory = live.memory ? live.memory : std::make_shared<ScanMemory>(devices, live.placement, urgency);
  memory->buffers.resize(queue.most_waiting + 2);  // One more is being filled, and one loaded.
  for (ScanMemory::DeviceSet& device_set : memory->device_sets) device_set.slots.resize(queue.most_started);
  return memory;
}

std::vector<Scan> scans_in(ScanMemory& memory, const Protocol& protocol, const io::ScanDescription& scan,
                           Timing timing) {
  std::vector<Scan> scans;
  scans.reserve(memory.device_sets.size());
  for (const ScanMemory::DeviceSet& device_set : memory.device_sets) {
    scans.push_back(memory.standby ? std::move(*std::exchange(memory.standby, nullptr))
                                   : Scan(device_set.group, protocol, scan, timing, device_set.uploads));
  }
  return scans;
}

std::vector<sched::DeviceSet> device_streams_of(const ScanMemory& memory) {
  std::vector<sched::DeviceSet> device_sets(memory.device_sets.size());
  std::ranges::transform(memory.device_sets, device_sets.begin(), &ScanMemory::DeviceSet::device_streams);
  return device_sets;
}

std::map<int, MemoryAccount> accounts_for(sched::Scheduler& scheduler, const ScanMemory& memory) {
  std::map<int, MemoryAccount> accounts;
  for (const ScanMemory::DeviceSet& device_set : memory.device_sets) {
    for (const auto& [device, stream] : device_set.device_streams)
      accounts.try_emplace(device, scheduler, device).first->second.watch(*stream);
    accounts.at(device_set.device_streams.front().device).watch(*device_set.uploads);
  }
  return accounts;
}

std::optional<PendingImages> pending_images_for(const Protocol& protocol) {
  if (protocol.lookahead_frames() == 0) return std::nullopt;
  return PendingImages(protocol.lookahead_frames());
}

}  // namespace

Protocol unpaced(Protocol protocol) {
  protocol.set("overrun", "wait");
  protocol.set("delay_ms", "off");
  return protocol;
}

/// It holds its buffer until it is loaded, and its slot from then on. Without a buffer, it only gives the
/// oldest pending image.
class LiveScan::Frame final : public sched::QueuedFrame {
 public:
  Frame(LiveScan& live, int device_set, FreeList<FrameBuffer>::Taken buffer = {},
        std::shared_ptr<const Protocol> tuned = {})
      : live_(live),
        device_set_(device_set),
        scan_(live.scans_[device_set]),
        tuned_(std::move(tuned)),
        buffer_(std::move(buffer)) {}

  void load() override {
    const SetUpRunner set_up = [this](const std::function<void()>& work) { live_.set_up(device_set_, work); };
    if (!buffer_ || io::gives_image(buffer_->frame)) slot_ = live_.free_slots_[device_set_].take();
    if (!buffer_) {
      live_.receiver_.note_pending(-1);
      release_ = live_.pending_->load_oldest(*slot_, set_up);
      return;
    }
    FrameSlot none;
    scan_.before_frame(buffer_->frame);
    scan_.retune(tuned_);
    if (scan_.load_input(buffer_->frame, slot_ ? *slot_ : none, &buffer_->early, set_up) && live_.pending_)
      release_ = live_.pending_->add(scan_, *slot_, set_up);
    buffer_ = nullptr;
  }

  sched::ImageRelease release() const override { return release_; }

  sched::FrameProfile profile() const override {
    sched::FrameProfile profile = scan_.profile(*slot_);
    profile.needs_pieces &= live_.is_served_;  // Elsewhere, no other scan will come.
    return profile;
  }

  void start(sched::Effort effort) override { scan_.start(*slot_, effort); }

  void await() override {
    slot_->await();
    if (!release_.later_frames) live_.receiver_.note_pending(1);
  }

  void deliver(const sched::FrameEnd& end) override {
    slot_->loan = live_.memory_->images->exchange(slot_->pixels);
    const ScopeExit let_go([this] { slot_->loan = nullptr; });
    live_.receiver_.take_image(*slot_, end);
  }

 private:
  LiveScan& live_;
  int device_set_;
  Scan& scan_;
  std::shared_ptr<const Protocol> tuned_;
  FreeList<FrameBuffer>::Taken buffer_;
  FreeList<FrameSlot>::Taken slot_;
  sched::ImageRelease release_;
};

LiveScan::LiveScan(sched::Scheduler& scheduler, Protocol protocol, io::ScanDescription description,
                   FrameReceiver receiver, const LiveOptions& options)
    : protocol_(std::move(protocol)),
      live_settings_(protocol_),
      description_(std::move(description)),
      receiver_(std::move(receiver)),
      timing_(options.timing),
      placement_(options.placement),
      queue_options_(queue_options(protocol_, description_, options, scheduler.devices())),
      essential_frames_left_(essential_frames(protocol_)),
      is_served_(options.is_served),
      memory_(memory_for(options, scheduler.devices(), queue_options_)),
      free_buffers_(memory_->buffers),
      accounts_(accounts_for(scheduler, *memory_)),
      scans_(scans_in(*memory_, protocol_, description_, timing_)),
      tear_down_([this, &scheduler] { tear_down(scheduler); }),
      pending_(pending_images_for(protocol_)),
      queue_(scheduler, device_streams_of(*memory_), with_lookahead(queue_options_), receiver_.note_dropped),
      on_stop_(options.stop, [this] { abort(std::make_exception_ptr(sched::Cancelled())); }) {
  for (ScanMemory::DeviceSet& device_set : memory_->device_sets) free_slots_.emplace_back(device_set.slots);
  for (Scan& scan : scans_) scan.start_host_stages();
  for (std::size_t device_set = 0; device_set < scans_.size(); ++device_set)
    scans_[device_set].schedule_background(scheduler, placement_.device_sets[device_set].front());
}

sched::FrameQueueOptions LiveScan::with_lookahead(sched::FrameQueueOptions options) {
  if (pending_)
    options.oldest_image = [this](int device_set) { return std::make_unique<Frame>(*this, device_set); };
  return options;
}

/// Destroying a recording stalls a GPU as making one does.
void LiveScan::tear_down(sched::Scheduler& scheduler) noexcept {
  if (!memory_->first_stream().device().is_gpu()) return;
  try {
    for (std::size_t device_set = scans_.size(); device_set-- > 0;) {
      sched::run_set_up(scheduler, memory_->device_sets[device_set].device_streams,
                        {.scan_name = queue_options_.name,
                         .work = [this] { scans_.pop_back(); },
                         .is_always_in_pieces = false});
    }
  } catch (const std::exception&) {
    // The device has failed, so no frame can be held up.
  }
}

LiveScan::~LiveScan() {
  for (Scan& scan : scans_) scan.cancel();
  for (Scan& scan : scans_) scan.end_background();
}

void LiveScan::abort(const std::exception_ptr& failure) {
  queue_.abort(failure);
  for (Scan& scan : scans_) scan.cancel();
}

FrameBuffer& LiveScan::next_buffer() {
  if (!next_buffer_) {
    next_buffer_ = free_buffers_.take();
    next_buffer_->early.clear();  // It may have held a frame that was dropped.
  }
  return *next_buffer_;
}

int LiveScan::device_set_of(const io::Frame& frame) {
  const int next = static_cast<int>(device_set_of_slice_.size() % scans_.size());
  return device_set_of_slice_.try_emplace(io::label_of(frame).series.slice, next).first->second;
}

void LiveScan::follow_period() {
  if (const auto ms = io::frame_period_ms(description_, next_frame()))
    queue_.expect_period(sched::from_ms(*ms));
}

void LiveScan::warm_up() {
  if (is_warm_) return;
  queue_.flush();
  follow_period();
  const std::optional<Duration> period = queue_.pace().period();
  const long held_images = queue_options_.delay && period ? *queue_options_.delay / *period + 1 : 0;
  if (held_images > kMostHeldImages) {
    throw UsageError(fmt::format("delay_ms would hold {} images, and {} is the limit; keep it below {:.6g}",
                                 held_images, kMostHeldImages, kMostHeldImages * sched::to_ms(*period)));
  }
  const cpu::TemporaryTeam team;
  if (queue_options_.overrun == sched::Overrun::kDrop) seek_admission();
  const int slots = working_slots(protocol_) + static_cast<int>(held_images);
  const int first_device_set = device_set_of(next_frame());
  set_up(first_device_set, [&] { fill_slots(first_device_set, slots); });
  for (int device_set = 0; device_set < std::ssize(scans_); ++device_set) {
    if (device_set != first_device_set) set_up(device_set, [&] { prepare_device_set(device_set, slots); });
  }
  is_warm_ = true;
}

void LiveScan::seek_admission() {
  // The kept costs hold for the protocol's own settings.
  try {
    if (memory_->costs && !tuned_) return queue_.expect_costs(*memory_->costs);
  } catch (const sched::Refusal&) {
    memory_->costs.reset();  // They may have been measured at a bad moment.
  }
  std::vector<sched::FrameCosts> costs;
  costs.reserve(scans_.size());
  for (int device_set = 0; device_set < std::ssize(scans_); ++device_set)
    costs.push_back(rehearse(device_set, next_frame()));
  const sched::FrameCosts highest = std::ranges::max(costs, {}, &sched::FrameCosts::full);
  if (!tuned_) memory_->costs = highest;
  queue_.expect_costs(highest);
}

void LiveScan::set_up(int device_set, const std::function<void()>& work) {
  const std::int64_t announced = announced_series(protocol_, description_, static_cast<int>(scans_.size()));
  for (const sched::DeviceStream& device_stream : memory_->device_sets[device_set].device_streams)
    accounts_.at(device_stream.device).judge_growth(scans_[device_set].series_count(), announced);
  // Within a recording, a host stage that hangs would hold up the thread on which CUDA calls all of them.
  queue_.run_as_set_up(device_set, work, scans_[device_set].has_host_stages());
}

void LiveScan::fill_slots(int device_set, int count) {
  const std::span slots = std::span(memory_->device_sets[device_set].slots).first(count);
  for (FrameSlot& slot : slots) scans_[device_set].load(next_frame(), slot);
  if (is_served_) memory_->images->reserve(memory_->first_stream(), slots.front().pixels.size());
  // With several device sets, a frame's device is not known before its end.
  if (is_served_ && !description_.detector && scans_.size() == 1) {
    std::unique_ptr<Stream>& stream = memory_->early_uploads;
    if (!stream) stream = Stream::open(memory_->first_stream().device(), Urgency::kUrgent);
    accounts_.at(placement_.device_sets[device_set].front()).watch(*stream);
    const std::size_t bytes = sizeof(Complex) * std::get<io::KspaceFrame>(next_frame()).kspace.data.size();
    for (FrameSlot& slot : slots) slot.early.reserve(*stream, bytes);
    for (FrameBuffer& buffer : memory_->buffers) buffer.early.reserve(*stream, bytes);
  }
}

void LiveScan::prepare_device_set(int device_set, int slots) {
  ScanMemory::DeviceSet& memory = memory_->device_sets[device_set];
  Scan stand_in = scans_[device_set].stand_in();
  for (FrameSlot& slot : std::span(memory.slots).first(slots)) stand_in.load(next_frame(), slot);
  memory.group->synchronize();
}

sched::FrameCosts LiveScan::rehearse(int device_set, const io::Frame& frame) {
  ScanMemory::DeviceSet& memory = memory_->device_sets[device_set];
  auto stand_in = std::make_unique<Scan>(scans_[device_set].stand_in());
  stand_in->retune(tuned_);
  FrameSlot& slot = memory.slots.front();
  set_up(device_set, [&] {
    stand_in->load(frame, slot);
    stand_in->load(frame, slot);  // which records the cut frame
  });
  const sched::Time began = sched::Clock::now();
  stand_in->load(frame, slot);
  const Duration load_time = sched::Clock::now() - began;
  const sched::FrameCosts costs =
      queue_.measure({device_set, [&](sched::Effort effort) { stand_in->start(slot, effort); },
                      stand_in->can_cut(), load_time, stand_in->profile(slot)});
  set_up(device_set, [&] { stand_in = nullptr; });
  return costs;
}

void LiveScan::change_settings(const io::mrd::Assignments& changes) {
  live_settings_.change(changes);
  tuned_ = live_settings_.current();
}

void LiveScan::push(sched::Time arrival, bool was_held) {
  sched::FrameRole role = sched::FrameRole::kCalibration;
  if (io::gives_image(next_frame())) {
    is_warm_ ? follow_period() : warm_up();
    role = essential_frames_left_ > 0 ? sched::FrameRole::kEssential : sched::FrameRole::kOrdinary;
    essential_frames_left_ = std::max(essential_frames_left_ - 1, 0);
    if (was_held) role = sched::FrameRole::kHeld;
  }
  const int device_set = device_set_of(next_frame());
  queue_.push(std::make_unique<Frame>(*this, device_set, std::move(next_buffer_), tuned_), arrival, role,
              device_set);
}

std::map<io::SeriesKey, Findings> LiveScan::finish() {
  queue_.flush();
  std::map<io::SeriesKey, Findings> all;
  for (std::size_t device_set = 0; device_set < scans_.size(); ++device_set) {
    for (auto& [series, findings] : scans_[device_set].findings()) {
      findings["device"] = placement_.device_sets[device_set].front();
      all[series] = std::move(findings);
    }
    // The user's code may take long, which must not look like a service that is stuck.
    if (scans_[device_set].has_host_stages())
      queue_.run_as_set_up(
          static_cast<int>(device_set), [&] { scans_[device_set].close(); }, true);
  }
  return all;
}

}  // namespace tactus::protocols
