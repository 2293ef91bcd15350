#include "protocols/stages/overlay/pose_follower.hpp"

#include <algorithm>
#include <utility>

#include "kernels/runtime/scope_exit.hpp"

namespace tactus::protocols {

PoseFollower::PoseFollower(std::shared_ptr<const OverlayScene> scene, Volume ct_hu)
    : scene_(std::move(scene)), job_(std::move(ct_hu), scene_->start), pose_(scene_->start) {}

std::shared_ptr<BackgroundWork> PoseFollower::stand_in() const {
  return std::make_shared<PoseFollower>(scene_, Volume{});
}

void PoseFollower::schedule(sched::Scheduler& scheduler, int device, bool is_live) {
  job_.schedule(scheduler, device);
  is_live_ = is_live;
  if (is_live) thread_ = std::jthread([this] { follow(); });
}

void PoseFollower::end() {
  cancel();
  if (thread_.joinable()) thread_.join();
  const std::lock_guard lock(job_mutex_);
  job_.release();
}

void PoseFollower::before_image(const io::FrameLabel& label, Stream& stream) {
  if (scene_->layers.empty()) throw UsageError("an overlay needs a CT; name it in the setting volume");
  // A later frame that lacks its view only loses its overlay.
  if (!std::exchange(has_plane_[label.carm.is_second_plane ? 1 : 0], true)) {
    if (const std::string objection = scene_->objection_to(label.carm); !objection.empty())
      throw Error("the overlay cannot be placed: " + objection);
  }
  if (is_live_) return;
  const std::lock_guard lock(job_mutex_);
  if (stop_.stop_requested()) throw sched::Cancelled();
  job_.use(stream);
  track_offers();
}

double PoseFollower::Basis::shown_error_mm(const Millimetres& source) const {
  const Millimetres ray = centre - source;
  double least_sine = 1;
  for (const Millimetres& earlier : sources) {
    const Millimetres known = centre - earlier;
    least_sine = std::min(least_sine, length(cross(ray, known)) / (length(ray) * length(known)));
  }
  return least_sine * depth_error_mm;
}

/// A live scan may pause without a sign of it in its frames' times.
double PoseFollower::ms_between(const FrameMoment& earlier, const FrameMoment& later) const {
  return std::max(std::abs(later.time_ms - earlier.time_ms),
                  is_live_ ? sched::to_ms(later.started - earlier.started) : 0);
}

Millimetres PoseFollower::follow_table(const io::CarmPosition& position) {
  const std::array table_mm{position.table_left_mm, position.table_posterior_mm, position.table_head_mm};
  for (int axis = 0; axis < 3; ++axis) {
    if (std::isnan(table_mm[axis])) continue;
    if (std::isnan(first_table_mm_[axis])) first_table_mm_[axis] = table_mm[axis];
    table_shift_mm_[axis] = table_mm[axis] - first_table_mm_[axis];
  }
  return {table_shift_mm_[0], table_shift_mm_[1], table_shift_mm_[2]};
}

PoseFollower::Aim PoseFollower::aim(const io::FrameLabel& label) {
  constexpr double kUsualIntervalMs = 1000.0 / 15;
  constexpr double kMostShownErrorMm = 2;
  Aim aim;
  const double counted_ms = is_live_ ? 0 : kUsualIntervalMs * static_cast<double>(images_++);
  aim.moment = {label.time_ms.value_or(counted_ms), sched::Clock::now()};
  aim.reason = scene_->objection_to(label.carm);
  const Millimetres table_shift = follow_table(label.carm);
  if (aim.reason.empty()) {
    ViewGeometry& view = aim.view.emplace(scene_->view_of(label.carm));
    view.source = view.source - table_shift;
    view.detector = view.detector - table_shift;
  }

  const std::lock_guard lock(mutex_);
  aim.pose = pose_;
  if (aim.view) aim.reason = reason_;
  if (!basis_) return aim;
  aim.told.age_ms = static_cast<float>(ms_between(basis_->moment, aim.moment));
  if (is_lost_ || !aim.view)
    aim.told.trust = io::PoseTrust::kLost;
  else if (aim.told.age_ms > scene_->stale_ms || basis_->shown_error_mm(aim.view->source) > kMostShownErrorMm)
    aim.told.trust = io::PoseTrust::kStale;
  else
    aim.told.trust = io::PoseTrust::kTrusted;
  for (int index = 0; index < std::ssize(aim.told.matrix); ++index)
    aim.told.matrix[index] = static_cast<float>(pose_[index / 4][index % 4]);
  return aim;
}

void PoseFollower::offer(const std::shared_ptr<ViewSlot>& slot, bool is_second_plane, Stream& stream,
                         const float* pixels, const ViewGeometry& geometry, const FrameMoment& moment) {
  std::unique_lock lock(mutex_);
  if (slot->state == ViewSlot::State::kBeingRead) return;
  slot->state = ViewSlot::State::kFree;
  lock.unlock();  // The stream may have to wait for its turn.
  stream.copy(slot->pixels.data(), pixels, slot->pixels.bytes());
  slot->arrived->place();
  slot->geometry = geometry;
  slot->moment = moment;
  lock.lock();
  slot->state = ViewSlot::State::kOffered;
  slots_[is_second_plane ? 1 : 0] = slot;
  offered_.notify_one();
}

bool PoseFollower::has_offer() const {
  return std::ranges::any_of(
      slots_, [](const auto& slot) { return slot && slot->state == ViewSlot::State::kOffered; });
}

bool PoseFollower::take_offers() {
  bool has_news = false;
  for (std::size_t plane = 0; plane < slots_.size(); ++plane) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<ViewSlot> slot = slots_[plane];
    if (!slot || slot->state != ViewSlot::State::kOffered) continue;
    slot->state = ViewSlot::State::kBeingRead;
    lock.unlock();
    const ScopeExit give_back([&] {
      lock.lock();
      slot->state = ViewSlot::State::kFree;
    });
    slot->arrived->wait();
    if (std::isnan(*slot->pixels.data())) continue;
    views_[plane] = {
        registration::view_from_transmission(slot->geometry, {slot->pixels.data(), slot->matrix}),
        slot->moment};
    has_news = true;
  }
  return has_news;
}

void PoseFollower::track_offers() {
  if (!take_offers()) return;
  if (views_[0] && views_[1]) {
    // A plane that has paused shows the patient as before.
    const std::size_t older = views_[0]->moment.started < views_[1]->moment.started ? 0 : 1;
    if (ms_between(views_[older]->moment, views_[1 - older]->moment) > scene_->stale_ms / 2)
      views_[older].reset();
  }
  std::vector<registration::View> views;
  std::vector<Millimetres> sources;
  std::optional<FrameMoment> oldest;
  for (const std::optional<TimedView>& timed : views_) {
    if (!timed) continue;
    views.push_back(timed->view);
    sources.push_back(timed->view.geometry.source);
    if (!oldest || timed->moment.started < oldest->started) oldest = timed->moment;
  }
  const std::optional<registration::Result> result = job_.track(views, stop_.get_token());
  if (!result) return;
  const std::lock_guard lock(mutex_);
  is_lost_ = !result->converged;
  reason_ = result->reason;
  if (is_lost_) return;
  pose_ = result->pose;
  basis_ = {oldest.value(), std::move(sources), result->visible_centre, result->depth_error_mm.value()};
}

void PoseFollower::follow() {
  constexpr sched::Duration kLongestRest = std::chrono::milliseconds(20);
  const std::stop_token stop = stop_.get_token();
  std::unique_lock lock(mutex_);
  while (offered_.wait(lock, stop, [this] { return has_offer(); }) && !stop.stop_requested()) {
    lock.unlock();
    const sched::Time began = sched::Clock::now();
    try {
      track_offers();
      lock.lock();
    } catch (const std::exception& error) {
      // The frames matter more than their overlay, so the scan goes on.
      lock.lock();
      is_lost_ = true;
      reason_ = error.what();
    }
    // This is the share of the jobs that it goes before.
    offered_.wait_for(lock, stop, std::min((sched::Clock::now() - began) / 4, kLongestRest),
                      [] { return false; });
  }
}

}  // namespace tactus::protocols
