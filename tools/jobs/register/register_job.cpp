// The run of a `register` job, once or following a live scan.
#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/jobs/register/register.hpp"
#include "tools/jobs/register/register_request.hpp"
#include "tools/service/http/scan_picture.hpp"
#include "tools/service/jobs/stored_job.hpp"
#include "tools/service/sleep.hpp"

namespace tactus::tools {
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
    context_.run_on_host([&] {
      request_.scan ? take_image(context_.stored_job()->read_input(RegisterRequest::kImageName))
                    : take_views();
    });
    if (request_.scan) frame_ = request_.first_frame;
    search(request_.options, kPreparedShare);
    publish();
  }

  void follow(const service::LiveState& live) {
    using namespace std::chrono_literals;
    for (;;) {
      const std::optional<service::LatestImage> latest = live.latest_image(*request_.scan, {});
      if (latest && latest->message && latest->frame != frame_) {
        const sched::Time begin = sched::Clock::now();
        track(*latest);
        rest((sched::Clock::now() - begin) / 4);  // the share of the jobs that it goes before
      } else if (!latest || latest->has_scan_ended) {
        return;
      } else {
        rest(2ms);
      }
    }
  }

 private:
  static constexpr double kPreparedShare = 0.05;

  void rest(sched::Duration time) const {
    if (!service::sleep_unless_stopped(context_.stop(), time)) throw sched::Cancelled();
  }

  void prepare_ct() {
    Volume ct;
    context_.run_on_host([&] { ct = request_.take_ct_hu(context_); });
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
      problem_.views.push_back(make_view(index, request_.pixels->take(index, area, context_)));
  }

  void take_image(std::string_view message) {
    // Greys are linear in the logarithm of transmission. The range is unknown, and no measure depends on it.
    constexpr float kAttenuationPerGrey = 4.0F / UINT16_MAX;
    service::ScanImage image = service::decode_image(message);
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
                    : registration::view_from_transmission(geometry, {values.data(), request_.matrix});
    if (!request_.numbers.empty()) view.number = request_.numbers[index];
    if (const std::optional<TypedArray>& masks = request_.mask) {
      const std::vector<float> mask = masks->take(masks->has_size(area) ? 0 : index, area, context_);
      for (std::size_t pixel = 0; pixel < area; ++pixel) view.mask[pixel] &= mask[pixel] != 0 ? 1 : 0;
    }
    return view;
  }

  /// A pose that is lost is looked for as widely as at first.
  void track(const service::LatestImage& image) {
    Options options = request_.options;
    if (result_.converged) {
      problem_.start = result_.pose;
      options.search_mm /= 4;
      options.search_degrees /= 4;
      options.candidates = 1;
      options.reach = registration::Reach::kLocal;
    }
    frame_ = image.frame;
    try {
      context_.run_on_host([&] { take_image(*image.message); });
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
        registration_job(problem_, options, [&](Result found) { result_ = std::move(found); });
    for (sched::Task& task : graph.tasks) task.priority = priority();
    context_.run(std::move(graph), progress_before, 1);
  }

  void publish() {
    JobOutput output{.json = pose_json(problem_, request_.options, result_, frame_), .frame = frame_};
    if (!result_.pictures.after.pixels.empty())
      output.draw = std::bind_front(overlay_png, problem_.views, std::exchange(result_.pictures, {}));
    context_.publish(std::move(output));
  }

  /// A pose that follows a scan is of no use late.
  int priority() const { return request_.follows ? 1 : 0; }

  const RegisterRequest& request_;
  JobContext& context_;
  Problem problem_;
  Result result_;
  std::optional<std::uint64_t> frame_;
};

JobPlan plan_register(Fields& fields, const JobSources& sources) {
  const RegisterRequest request = read_register_request(fields, sources);
  const service::LiveState* followed = request.follows ? sources.live : nullptr;
  auto run = [=](JobContext& context) {
    if (request.follows && context.stored_job()->has_result())
      return;  // its scan ended with the last service
    Registration registration(request, context);
    registration.solve();
    if (followed != nullptr) registration.follow(*followed);
  };
  return {.run = std::move(run), .scan = request.scan, .follows = followed != nullptr};
}

}  // namespace

sched::TaskGraph registration_job(registration::Problem problem, const registration::Options& options,
                                  std::function<void(registration::Result)> take_result) {
  sched::TaskGraph graph{.name = "registration", .memory_bytes = device_bytes(problem, options)};
  const double work = estimate_ray_samples(problem, options);
  auto search = [problem = std::move(problem), options,
                 take = std::move(take_result)](sched::TaskContext& context) {
    take(register_volume(context.stream(), problem, options,
                         [&](double share) { context.report_progress(share); }));
  };
  graph.add({.name = "search", .run = std::move(search), .kind = sched::TaskKind::kYielding, .work = work});
  return graph;
}

JobKind register_kind() {
  return {.command = register_command(),
          .plan = plan_register,
          .data_options = {"geometry", "calibration", "start", "mask"},
          .volume_options = {"volume"},
          .warm_up = warm_up_register,
          .summarize = summarize_pose,
          .picture_key = {{"Each view twice, under the CT's edges:"},
                          {"orange at the start (left)", "#ff8214"},
                          {"green at the pose found (right)", "#28ff46"},
                          {"blue is masked", "#141e50"}},
          .benchmark = register_benchmark(),
          .background_load = register_load};
}

}  // namespace tactus::tools
