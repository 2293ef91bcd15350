#include "tools/jobs/register/register_job.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "protocols/jobs/registration_job.hpp"
#include "sched/job.hpp"
#include "tools/jobs/quietly.hpp"
#include "tools/jobs/register/overlay.hpp"
#include "tools/jobs/register/pose_report.hpp"
#include "tools/jobs/register/register_request.hpp"
#include "tools/service/http/scan_picture.hpp"

namespace tactus::service {
namespace {

using registration::Options;
using registration::Problem;
using registration::Result;
using registration::View;

/// One run of a request.
class Registration {
 public:
  Registration(const RegisterRequest& request, JobContext& context) : request_(request), context_(context) {
    problem_.start = request.start;
  }

  void solve() {
    prepare_ct();
    quietly(
        [&] { request_.scan ? take_image(context_.read_kept(RegisterRequest::kImageName)) : take_views(); });
    if (request_.scan) frame_ = request_.first_frame;
    search(request_.options, kPreparedShare);
    publish();
  }

  void follow(const LiveState& live) {
    using namespace std::chrono_literals;
    for (;;) {
      const std::optional<LatestImage> latest = live.latest_image(*request_.scan, {});
      if (latest && latest->message && latest->frame != frame_) {
        const sched::Time begin = sched::Clock::now();
        track(*latest);
        context_.rest((sched::Clock::now() - begin) / 4);  // the share of the jobs that it goes before
      } else if (!latest || latest->has_scan_ended) {
        return;
      } else {
        context_.rest(2ms);
      }
    }
  }

 private:
  static constexpr double kPreparedShare = 0.05;

  void prepare_ct() {
    const Volume ct{request_.grid, quietly([&] {
                      return request_.reconstructed
                                 ? request_.reconstructed->read_hu()
                                 : request_.ct_hu->read(0, request_.grid.voxels(), context_);
                    })};
    const auto prepare = [&](sched::TaskContext& task) {
      problem_.ct = std::make_shared<registration::PreparedCt>(task.stream(), ct);
    };
    sched::TaskGraph graph{.name = "registration"};
    graph.add({.name = "prepare",
               .run = prepare,
               .kind = sched::TaskKind::kYielding,
               .priority = priority(),
               .work = static_cast<double>(ct.grid.voxels())});
    context_.run(std::move(graph), 0, kPreparedShare);
  }

  void take_views() {
    const std::size_t area = request_.matrix.area();
    for (std::size_t index = 0; index < request_.geometries.size(); ++index)
      problem_.views.push_back(make_view(index, request_.pixels->read(index * area, area, context_)));
  }

  void take_image(std::string_view message) {
    // Greys are linear in the logarithm of transmission. The range is unknown, and no measure depends on it.
    constexpr float kAttenuationPerGrey = 4.0F / UINT16_MAX;
    ScanImage image = decode_image(message);
    if (image.matrix != request_.matrix) throw Error("the size of the scan's images has changed");
    if (!std::all_of(image.values.begin(), image.values.end(),
                     [](float value) { return std::isfinite(value); }))
      throw Error("the scan's image holds a value that is no number");
    if (image.kind == io::ImageKind::kDisplay && !request_.are_line_integrals) {
      for (float& value : image.values) value = std::exp(kAttenuationPerGrey * (value - UINT16_MAX));
    }
    problem_.views = {make_view(0, std::move(image.values))};
  }

  View make_view(std::size_t index, std::vector<float> values) const {
    const std::size_t area = values.size();
    const ViewGeometry& geometry = request_.geometries[index];
    View view = request_.are_line_integrals
                    ? View{geometry, request_.matrix, std::move(values), std::vector<std::uint8_t>(area, 1)}
                    : registration::view_from_transmission(geometry, request_.matrix, values);
    if (!request_.numbers.empty()) view.number = request_.numbers[index];
    if (const std::optional<TypedArray>& masks = request_.mask) {
      const std::vector<float> mask = masks->read(masks->has_size(area) ? 0 : index * area, area, context_);
      for (std::size_t pixel = 0; pixel < area; ++pixel) view.mask[pixel] &= mask[pixel] != 0 ? 1 : 0;
    }
    return view;
  }

  /// A pose that is lost is looked for as widely as at first, around where it was last found.
  void track(const LatestImage& image) {
    Options options = request_.options;
    if (result_.converged) {
      problem_.start = result_.pose;
      options.search_mm /= 4;
      options.search_degrees /= 4;
      options.candidates = 1;
    }
    frame_ = image.frame;
    try {
      quietly([&] { take_image(*image.message); });
      search(options, 1);
    } catch (const sched::Cancelled&) {
      throw;
    } catch (const Error& error) {  // such as a blank image, which the next need not be
      result_ = {};
      result_.pose = problem_.start;
      result_.view_similarities = {0};
      result_.reason = error.what();
    }
    publish();
  }

  void search(const Options& options, double progress_before) {
    sched::TaskGraph graph =
        protocols::registration_job(problem_, options, [&](Result found) { result_ = std::move(found); });
    for (sched::Task& task : graph.tasks) task.priority = priority();
    context_.run(std::move(graph), progress_before, 1);
  }

  void publish() {
    Outcome outcome{tools::pose_json(problem_, request_.options, result_, frame_), {}, frame_};
    if (!result_.pictures.after.empty()) {
      outcome.draw = [views = problem_.views, drrs = std::exchange(result_.pictures, {})] {
        const tools::ColourPicture overlay = tools::draw_overlay(views, drrs);
        return io::encode_rgb_png("the overlay", overlay.size, overlay.rgb);
      };
    }
    context_.publish(std::move(outcome));
  }

  /// A pose that follows a scan is of no use late.
  int priority() const { return request_.follows ? 1 : 0; }

  const RegisterRequest& request_;
  JobContext& context_;
  Problem problem_;
  Result result_;
  std::optional<std::uint64_t> frame_;
};

class RegisterPlan final : public JobPlan {
 public:
  RegisterPlan(Fields& request, const JobSources& sources)
      : request_(request, sources), live_(sources.live) {}

  std::optional<ScanId> scan() const override { return request_.scan; }
  bool follows() const override { return request_.follows && live_ != nullptr; }

  void run(JobContext& context) const override {
    if (request_.follows && context.has_result()) return;  // its scan ended with the last service
    Registration registration(request_, context);
    registration.solve();
    if (follows()) registration.follow(*live_);
  }

 private:
  RegisterRequest request_;
  const LiveState* live_;
};

}  // namespace

std::unique_ptr<JobPlan> plan_registration(Fields& request, const JobSources& sources) {
  return std::make_unique<RegisterPlan>(request, sources);
}

}  // namespace tactus::service
