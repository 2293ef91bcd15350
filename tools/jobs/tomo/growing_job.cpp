#include "tools/jobs/tomo/growing_job.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/limits.hpp"
#include "io/mrd/study_header.hpp"
#include "protocols/jobs/tomo_job.hpp"
#include "protocols/jobs/tomo_settings.hpp"
#include "protocols/jobs/view_places.hpp"
#include "tools/jobs/tomo/tomo_outcome.hpp"
#include "tools/jobs/tomo/tomo_report.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;

constexpr auto kPictureInterval = 300ms;

struct Order {
  std::string geometry_json;
  tomo::Options options;
  Limits limits;
  float full_scale;
};

/// One run, from the first view to the scan's end.
class Growth {
 public:
  Growth(const Order& order, ViewQueue& queue, JobContext& context)
      : order_(order), queue_(queue), context_(context) {}

  ViewQueue::Verdict run() {
    while (!batch_.scan_error) {
      const bool owes_picture = volume_ && shown_ < received_;
      queue_.take(batch_, owes_picture ? next_picture_ : sched::Clock::now() + 1h, context_.stop());
      if (!batch_.views.empty()) take_batch();
      if (volume_ && shown_ < received_ && sched::Clock::now() >= next_picture_) show();
    }
    if (received_ == 0)
      io::fail("the scan has ended before its first view{}",
               cause_or("; send views after its darks and flats"));
    if (received_ == expected_) return verdict_;
    const auto places = received_ < expected_ && batch_.scan_error->empty() ? counted_places() : std::nullopt;
    if (!places) {
      io::fail("the scan has ended with {} views, but its geometry has {}{}", received_, expected_,
               cause_or("; they must agree, unless the images' counters tell which are lost"));
    }
    publish(volume_->finish(*places));
    return verdict_;
  }

  std::string cancellation() const {
    if (expected_ == 0) return "the volume's job was cancelled before its first view";
    return fmt::format("the volume's job was cancelled after {} of {} views", received_, expected_);
  }

 private:
  std::string cause_or(const char* remedy) const {
    return batch_.scan_error->empty() ? remedy : fmt::format(" ({})", *batch_.scan_error);
  }

  std::optional<std::vector<int>> counted_places() const {
    return protocols::places_of_views(counters_, static_cast<int>(expected_));
  }

  /// Only a corrected view tells the matrix, which the stages may have changed.
  void begin() {
    const ScanGeometry geometry = io::parse_scan_geometry("geometry", order_.geometry_json, batch_.matrix);
    const VoxelGrid grid = checked_grid(geometry, batch_.matrix, order_.options, order_.limits);
    context_.reserve_storage(volume_file_bytes(grid, order_.options));
    expected_ = geometry.views.size();
    const protocols::ViewSupply supply{queue_.has_flats(), order_.full_scale,
                                       order_.limits.views_mib * io::kMebibyte};
    volume_.emplace(context_.scheduler(), geometry, batch_.matrix, order_.options, supply, context_.stop());
  }

  void take_batch() {
    if (received_ == 0) begin();
    received_ += batch_.views.size();
    if (received_ > expected_) {
      // The volume is withdrawn, but the scan goes on, so that its recording is whole.
      volume_.reset();
      return context_.publish({});
    }
    std::vector<const float*> views(batch_.views.size());
    std::ranges::transform(batch_.views, views.begin(),
                           [](const auto& view) { return view.empty() ? nullptr : view.data(); });
    counters_.insert(counters_.end(), batch_.counters.begin(), batch_.counters.end());
    volume_->add(views);
    context_.note_progress(static_cast<double>(received_) / expected_, std::nullopt);
    if (received_ < expected_) return;
    const auto places = counted_places();
    publish(places ? volume_->finish(*places) : volume_->finish());  // without waiting for the scan's close
  }

  void show() {
    const auto draw = [slices = volume_->middle_slices()] { return tools::slices_png(slices); };
    context_.publish({{}, draw, received_ - 1});
    shown_ = received_;
    next_picture_ = sched::Clock::now() + kPictureInterval;
  }

  void publish(tomo::Result result) {
    queue_.set_warnings(result.warnings);
    Outcome outcome = tomo_outcome(order_.options, std::move(result));
    outcome.frame = received_ - 1;
    Json json = Json::parse(outcome.json);
    verdict_.ready_ms = sched::to_ms(sched::Clock::now() - batch_.last_arrival);
    json["ready_ms"] = std::round(100 * verdict_.ready_ms) / 100;
    outcome.json = json.dump(2) + "\n";
    context_.publish(std::move(outcome));
    volume_.reset();
  }

  const Order& order_;
  ViewQueue& queue_;
  JobContext& context_;
  ViewQueue::Batch batch_;
  std::vector<io::SenderCounters> counters_;
  std::size_t expected_ = 0;
  std::size_t received_ = 0;
  std::size_t shown_ = 0;
  sched::Time next_picture_{};
  std::optional<protocols::GrowingVolume> volume_;  ///< while it grows
  ViewQueue::Verdict verdict_;
};

class GrowingPlan final : public JobPlan {
 public:
  GrowingPlan(ScanId scan, Order order, std::shared_ptr<ViewQueue> queue)
      : scan_(scan), order_(std::move(order)), queue_(std::move(queue)) {}
  /// Also if it has never run, the scan must not wait for it.
  ~GrowingPlan() override {
    queue_->settle({"the volume's job has ended before its first view; see that job"});
  }

  std::optional<ScanId> scan() const override { return scan_; }
  bool follows() const override { return true; }
  bool holds_up_scan() const override { return true; }

  void run(JobContext& context) const override {
    Growth growth(order_, *queue_, context);
    try {
      queue_->settle(growth.run());
    } catch (const sched::Cancelled&) {
      queue_->settle({growth.cancellation()});
      throw;
    } catch (const std::exception& error) {
      queue_->settle({error.what()});
      throw;
    }
  }

 private:
  ScanId scan_;
  Order order_;
  std::shared_ptr<ViewQueue> queue_;
};

class PlanWithoutScan final : public JobPlan {
 public:
  std::optional<ScanId> scan() const override { return std::nullopt; }
  bool follows() const override { return false; }

  void run(JobContext& context) const override {
    if (!context.has_result())
      throw Error("the service stopped before the volume was stored; send the scan or its recording again");
  }
};

}  // namespace

GrowingJob::GrowingJob(JobRegistry& jobs, const Limits& limits, ScanId scan,
                       const protocols::Settings& settings, const io::DetectorDescription& detector,
                       const io::Study& study) {
  Order order{settings.text("geometry"), protocols::tomo_options(settings), limits,
              detector.full_scale > 0 ? detector.full_scale : 1};
  if (order.geometry_json == "none")
    throw UsageError("a volume needs the setting geometry; with `tactus send`, add --set geometry=FILE");
  protocols::check_counts(detector, order.options);
  Json request{{"kind", "tomo"}, {"scan", scan}};
  if (const std::string header = io::mrd::format_study_header(study); !header.empty())
    request["header"] = header;
  id_ = jobs.submit(format_json(request), std::make_unique<GrowingPlan>(scan, std::move(order), views_));
}

GrowingJob::~GrowingJob() { views_->close("it was broken off"); }

std::unique_ptr<JobPlan> plan_without_scan() { return std::make_unique<PlanWithoutScan>(); }

}  // namespace tactus::service
