#include "protocols/stages/overlay/tracking_job.hpp"

#include <bit>
#include <utility>

namespace tactus::protocols {

void TrackingJob::schedule(sched::Scheduler& scheduler, int device) {
  scheduler_ = &scheduler;
  device_ = device;
  own_stream_ = Stream::open(scheduler.devices().at(device), Urgency::kBackground);
  stream_ = own_stream_.get();
}

sched::Job TrackingJob::submit(const char* name, const std::function<void(Stream&)>& work, bool is_patient) {
  sched::TaskGraph graph{.name = "pose tracking",
                         .device = device_,
                         .reserved_bytes = reserved_bytes_,
                         .outwaits_scans = is_patient};
  graph.add({.name = name,
             .run = [work](sched::TaskContext& task) { work(task.stream()); },
             .kind = sched::TaskKind::kYielding,
             .priority = 1,  // A pose is of no use late.
             .stream = stream_});
  return scheduler_->submit(std::move(graph));
}

void TrackingJob::run(const char* name, const std::function<void(Stream&)>& work,
                      const std::stop_token& stop) {
  if (scheduler_ == nullptr) return work(*stream_);
  const sched::Job job = submit(name, work, true);
  const std::stop_callback cancel(stop, [&] { job.cancel(); });
  job.get();
}

void TrackingJob::set_up(const std::stop_token& stop) {
  constexpr int kMostViews = 2;
  if (!ct_) {
    run(
        "prepare",
        [this](Stream& stream) { ct_ = std::make_shared<registration::PreparedCt>(stream, ct_hu_); }, stop);
    ct_hu_ = {};
  }
  reserved_bytes_ = registration::PoseTracker::device_bytes(*ct_, kMostViews);
  if (scheduler_ != nullptr && !reservation_)
    reservation_ = scheduler_->reserve_memory(device_, reserved_bytes_);
  run(
      "load", [this](Stream& stream) { tracker_.emplace(stream, ct_, start_); }, stop);
}

std::optional<registration::Result> TrackingJob::track(std::span<const registration::View> views,
                                                       const std::stop_token& stop) {
  // A search is long, and what hides the anatomy often passes by itself. So searches grow rarer.
  constexpr int kRarestSearch = 64;
  constexpr int kRenewalsBeforeSearch = 4;
  const int misses = misses_++;
  const bool is_due = misses % kRarestSearch == 0 || std::has_single_bit(static_cast<unsigned>(misses));
  const bool searches = is_due && (!has_pose_ || misses >= kRenewalsBeforeSearch);
  if (!searches && !has_pose_) return std::nullopt;
  if (!tracker_) set_up(stop);
  registration::Result result;
  run(
      searches ? "search" : "renew",
      [&](Stream& /*stream*/) { result = searches ? tracker_->search(views) : tracker_->renew(views); },
      stop);
  if (result.converged) misses_ = 0;
  has_pose_ |= result.converged;
  return result;
}

void TrackingJob::release() {
  if (tracker_ && scheduler_ != nullptr) {
    const sched::Job job = submit(
        "release", [this](Stream& /*stream*/) { tracker_->release(); }, false);
    if (!job.wait_for(std::chrono::seconds(1))) job.cancel();
    job.wait();
  }
  tracker_.reset();
  reservation_ = nullptr;
}

}  // namespace tactus::protocols
