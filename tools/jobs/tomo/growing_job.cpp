#include "tools/jobs/tomo/growing_job.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/mrd/study_header.hpp"
#include "protocols/stages/xray/tomo_settings.hpp"
#include "tools/jobs/tomo/reconstruction.hpp"
#include "tools/jobs/tomo/tomo.hpp"
#include "tools/jobs/tomo/view_places.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;

constexpr auto kPictureInterval = 300ms;

struct GrowthSettings {
  std::string geometry_json;
  tomo::Options options;
  tools::JobLimits limits;
  float full_scale;
};

/// The job runs from the first view to the scan's end.
class GrowingRun {
 public:
  GrowingRun(const GrowthSettings& settings, ViewQueue& queue, JobContext& context)
      : settings_(settings), queue_(queue), context_(context) {}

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
    return tools::places_of_views(counters_, static_cast<int>(expected_));
  }

  /// Only a corrected view tells the matrix, which the stages may have changed.
  void begin() {
    const ScanGeometry geometry = io::parse_scan_geometry("geometry", settings_.geometry_json, batch_.matrix);
    const VoxelGrid grid = tools::checked_grid(geometry, batch_.matrix, settings_.options, settings_.limits);
    context_.reserve_storage(tools::volume_file_bytes(grid, settings_.options));
    expected_ = geometry.views.size();
    const tools::ViewSupply supply{queue_.has_flats(), settings_.full_scale, settings_.limits.view_bytes};
    volume_.emplace(context_.scheduler(), geometry, batch_.matrix, settings_.options, supply,
                    context_.stop());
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
    context_.publish({.draw = draw, .frame = received_ - 1});
    shown_ = received_;
    next_picture_ = sched::Clock::now() + kPictureInterval;
  }

  void publish(tomo::Result result) {
    queue_.set_warnings(result.warnings);
    verdict_.ready_ms = sched::to_ms(sched::Clock::now() - batch_.last_arrival);
    JobOutput output = tools::tomo_output(settings_.options, std::move(result), verdict_.ready_ms);
    output.frame = received_ - 1;
    context_.publish(std::move(output));
    volume_.reset();
  }

  const GrowthSettings& settings_;
  ViewQueue& queue_;
  JobContext& context_;
  ViewQueue::Batch batch_;
  std::vector<io::SenderCounters> counters_;
  std::size_t expected_ = 0;
  std::size_t received_ = 0;
  std::size_t shown_ = 0;
  sched::Time next_picture_{};
  std::optional<tools::GrowingVolume> volume_;  ///< while it grows
  ViewQueue::Verdict verdict_;
};

void grow_volume(const GrowthSettings& settings, const std::shared_ptr<ViewQueue>& queue,
                 JobContext& context) {
  GrowingRun growing(settings, *queue, context);
  try {
    queue->settle(growing.run());
  } catch (const sched::Cancelled&) {
    queue->settle({growing.cancellation()});
    throw;
  } catch (const std::exception& error) {
    queue->settle({error.what()});
    throw;
  }
}

}  // namespace

GrowingJob::GrowingJob(JobRegistry& jobs, const Limits& limits, ScanId scan,
                       const protocols::Settings& settings, const io::DetectorDescription& detector,
                       const io::Study& study) {
  GrowthSettings growth{.geometry_json = settings.text("geometry"),
                        .options = protocols::tomo_options(settings),
                        .limits = tools::JobLimits::of(limits),
                        .full_scale = detector.full_scale > 0 ? detector.full_scale : 1};
  if (growth.geometry_json == "none")
    throw UsageError("a volume needs the setting geometry; with `tactus send`, add --set geometry=FILE");
  protocols::check_counts(detector, growth.options);
  Json request{{"kind", "tomo"}, {"scan", scan}};
  if (const std::string header = io::mrd::format_study_header(study); !header.empty())
    request["header"] = header;
  // The scan must not wait for a plan that is dropped without having run.
  std::shared_ptr<ViewQueue> queue(views_.get(), [owner = views_](ViewQueue* /*dropped*/) {
    owner->settle({"the volume's job has ended before its first view; see that job"});
  });
  id_ = jobs.submit(format_json(request),
                    {.run = std::bind_front(grow_volume, std::move(growth), std::move(queue)),
                     .scan = scan,
                     .follows = true,
                     .holds_up_scan = true});
}

GrowingJob::~GrowingJob() { views_->close("it was broken off"); }

}  // namespace tactus::service
