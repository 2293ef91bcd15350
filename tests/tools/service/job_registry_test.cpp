#include <fstream>

#include "../process.hpp"
#include "api_fixture.hpp"
#include "recon/registration/simulated_registration.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"
#include "tools/service/jobs/array_store.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;
using registration::SimulatedRegistration;
using registration::View;
using testing::HasSubstr;

constexpr Extent kViewMatrix{64, 56};

Json json_of(const Millimetres& vector) { return {vector.x, vector.y, vector.z}; }

long entries_in(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

class JobFixture : protected ApiFixture {
 protected:
  Answer post_array(std::string_view bytes) const {
    return ask("POST", "/api/v1/arrays", "Content-Type: application/octet-stream\r\n", bytes);
  }

  template <class Element>
  Json upload(const std::vector<Element>& values, const char* type = "float32") const {
    const Answer answer =
        post_array({reinterpret_cast<const char*>(values.data()), sizeof(Element) * values.size()});
    return {{"array", answer.json().at("id")}, {"type", type}};
  }

  Json request_for(std::span<const View> views) const {
    const VoxelGrid& grid = scene.ct.grid;
    Json request{
        {"kind", "register"}, {"volume", upload(scene.ct.values)}, {"options", {{"search", "local"}}}};
    request["volume"].update(
        {{"size", grid.size},
         {"origin", json_of(grid.origin)},
         {"steps", {json_of(grid.steps[0]), json_of(grid.steps[1]), json_of(grid.steps[2])}}});
    for (const View& view : views) {
      request["geometry"]["views"].push_back({{"source", json_of(view.geometry.source)},
                                              {"detector", json_of(view.geometry.detector)},
                                              {"u", json_of(view.geometry.u)},
                                              {"v", json_of(view.geometry.v)}});
    }
    return request;
  }

  Json registration() const {
    std::vector<float> pixels;
    for (const View& view : scene.views)
      pixels.insert(pixels.end(), view.line_integrals.begin(), view.line_integrals.end());
    Json request = request_for(scene.views);
    request["views"] = upload(pixels);
    request["views"]["matrix"] = {kViewMatrix.width, kViewMatrix.height};
    request["values"] = "line_integrals";
    return request;
  }

  /// Shows the head on scan 1, as 16-bit greys, after it has moved by `shift_mm` along y.
  SimulatedRegistration show_head(std::uint64_t frame, double shift_mm) {
    SimulatedRegistration moved({.voxels_per_side = 4,
                                 .matrix = kViewMatrix,
                                 .angles_degrees = {0},
                                 .truth = compose(rigid_motion({}, {0, shift_mm, 0}), scene.truth)});
    std::vector<std::uint16_t> greys;
    for (const float integral : moved.views[0].line_integrals) greys.push_back(60'000 - 10'000 * integral);
    live.show(1, frame, kViewMatrix, greys);
    return moved;
  }

  Json on_scan(bool follows) const {
    Json request = request_for({scene.views.data(), 1});
    request.update({{"scan", 1}, {"follow", follows}});
    return request;
  }

  /// No job goes on while the result is kept.
  std::shared_ptr<void> occupy_device() {
    const auto hold = [](sched::TaskContext& task) {
      for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) task.stream().await_turn();
    };
    const sched::Job job =
        scheduler->submit({.tasks = {{.run = hold, .kind = sched::TaskKind::kYielding, .priority = 9}}});
    return {nullptr, [job](void* /*nothing*/) { job.cancel(); }};
  }

  Answer post(const Json& request) const { return send_json("POST", "jobs", request.dump()); }
  /// Returns the job's path.
  std::string submit(const Json& request) const {
    const Answer answer = post(request);
    EXPECT_EQ(answer.status, 201) << answer.body;
    return "jobs/" + answer.json().at("id").get<std::string>();
  }
  Json cancel(const std::string& job) const { return ask("POST", "/api/v1/" + job + "/cancel").json(); }
  Answer remove(const std::string& path) const { return ask("DELETE", "/api/v1/" + path); }
  Json await(const std::string& job, const char* key, const Json& value) const {
    EXPECT_TRUE(eventually([&] {
      const Json now = get(job).json();
      return now[key] == value || !now["ended"].is_null();
    }));
    Json now = get(job).json();
    EXPECT_EQ(now[key], value) << now;
    return now;
  }
  Transform pose_of(const std::string& job) const { return get(job + "/result").json().at("matrix"); }

  SimulatedRegistration scene{{.voxels_per_side = 64, .matrix = kViewMatrix}};
};

class JobsOnDevice : public OnEachDevice, protected JobFixture {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped()) return;
    device = stream().device();
    start();
  }
};
TACTUS_ON_EACH_DEVICE(JobsOnDevice);

class Jobs : public testing::Test, protected JobFixture {
 protected:
  Jobs() { start(); }
};

TEST_P(JobsOnDevice, FindTheSamePoseAsADirectCallAndKeepItUntilItIsDeleted) {
  const std::string job = submit(registration());
  EXPECT_EQ(await(job, "state", "done")["progress"], 1);
  EXPECT_LT(scene.error_mm(pose_of(job)), 0.8);
  EXPECT_EQ(pose_of(job), register_volume(stream(), scene.problem(stream())).pose);
  EXPECT_EQ(read_png(get(job + "/picture").body, PNG_FORMAT_RGB).size, (Extent{1024, 2 * 448}));
  EXPECT_EQ(fs::status(config.folder / "jobs").permissions(), fs::perms::owner_all);

  const auto all_of_it = [&] {
    return get("jobs").body + get(job + "/result").body + get(job + "/picture").body;
  };
  const std::string before = all_of_it();
  start();
  EXPECT_EQ(cancel(job)["state"], "done");
  EXPECT_TRUE(all_of_it() == before);
  EXPECT_EQ(remove(job).status, 204);
  EXPECT_THAT(get(job), IsRefused(404, "no such job"));
  EXPECT_EQ(entries_in(config.folder / "jobs"), 2) << "only the lock and the arrays stay";
}

TEST_P(JobsOnDevice, FollowAMovingHeadThroughABlankImageUntilTheScanEnds) {
  // One view hardly fixes the depth, which is x.
  const auto error_across_mm = [&](const std::string& job, const SimulatedRegistration& truth) {
    const Millimetres error = column(pose_of(job), 3) - column(truth.truth, 3);
    return std::hypot(error.y, error.z);
  };
  show_head(7, 0);
  const std::string job = submit(on_scan(true));
  await(job, "frame", 7);
  const int first_drrs = get(job + "/result").json()["drrs"];
  for (int step = 1; step <= 3; ++step) {
    const SimulatedRegistration moved = show_head(7 + step, 4 * step);
    EXPECT_EQ(await(job, "frame", 7 + step)["state"], "running");
    EXPECT_LT(error_across_mm(job, moved), 0.7);
    EXPECT_LT(get(job + "/result").json()["drrs"], first_drrs);
  }
  EXPECT_EQ(get(job + "/picture").status, 200);

  const Transform last = pose_of(job);
  live.show(1, 11, kViewMatrix, std::vector<std::uint16_t>(kViewMatrix.area()));
  await(job, "frame", 11);
  EXPECT_THAT(get(job + "/result").body,
              testing::AllOf(HasSubstr("\"converged\": false"), HasSubstr("blank")));
  EXPECT_EQ(pose_of(job), last);

  const SimulatedRegistration moved = show_head(12, 0);
  live.end_scan(1);
  await(job, "state", "done");
  EXPECT_EQ(get(job + "/result").json()["frame"], 12);
  EXPECT_LT(error_across_mm(job, moved), 0.7);
}

TEST_P(JobsOnDevice, WaitOnDiskCanBeCancelledAndRunAgainAfterARestart) {
  const Json request = registration();
  auto occupied = occupy_device();
  const std::vector<std::string> all{submit(request), submit(request), submit(request), submit(request)};
  await(all[0], "state", "running");
  await(all[1], "state", "running");
  EXPECT_EQ(jobs->counts().at("waiting"), 2);
  EXPECT_THAT(get(all[0] + "/result"), IsRefused(409, "running"));
  EXPECT_THAT(remove(all[0]), IsRefused(409, "cancel it first"));
  EXPECT_EQ(cancel(all[2])["state"], "cancelled");
  EXPECT_EQ(cancel(all[0])["state"], "cancelled");
  await(all[3], "state", "running");
  EXPECT_EQ(remove("arrays/" + request["volume"]["array"].get<std::string>()).status, 204);
  EXPECT_THAT(post(request), IsRefused(400, "upload it again"));

  stop();
  occupied.reset();
  start();
  await(all[1], "state", "done");
  await(all[3], "state", "done");
  EXPECT_EQ(pose_of(all[1]), pose_of(all[3]));
  const Json list = get("jobs").json();
  for (int index = 0; index < 4; ++index)
    EXPECT_EQ("jobs/" + list[index]["id"].get<std::string>(), all[index]);
  EXPECT_EQ(jobs->counts().at("cancelled"), 2);
}

TEST_F(Jobs, OnAScanKeepTheirImageAndTheirLastPose) {
  show_head(3, 0);
  const std::string cancelled = submit(on_scan(true));
  const std::string follower = submit(on_scan(true));
  await(cancelled, "frame", 3);
  EXPECT_EQ(cancel(cancelled)["has_result"], true);
  show_head(4, 5);
  await(follower, "frame", 4);
  const Transform last = pose_of(follower);
  auto occupied = occupy_device();
  const std::string single = submit(on_scan(false));
  stop();
  occupied.reset();

  show_head(5, -30);  // another scan, with the same number
  start();
  EXPECT_EQ(await(follower, "state", "done")["frame"], 4);
  EXPECT_EQ(pose_of(follower), last);
  EXPECT_EQ(await(single, "state", "done")["frame"], 4);
  EXPECT_NEAR(pose_of(single)[1][3], scene.truth[1][3] + 5, 0.7);
  EXPECT_EQ(get(cancelled + "/result").json()["frame"], 3);
  EXPECT_EQ(get(cancelled + "/picture").status, 200);
}

TEST_F(Jobs, AreRefusedWithTheCause) {
  const Json good = registration();
  live.show<float>(2, 0, {1, 1}, {1}, false);
  live.end_scan(3);
  show_head(0, 0);
  const std::map<std::string, std::string> causes{
      {R"({"kind": "bake"})", R"("kind" must be ")"},
      {R"({"folow": true})", R"("folow" has no meaning)"},
      {R"({"follow": true})", R"("follow" has no meaning)"},
      {R"({"volume": {"array": "../lock"}})", "is unknown"},
      {R"({"volume": {"size": [64, 64, 65]}})",
       "has 1048576 bytes, but 64 x 64 x 65 of float32 take 1064960"},
      {R"({"volume": {"size": [8000, 8000, 8000]}})", "volume"},
      {R"({"volume": {"steps": [[1, 0, 0], [1, 0, 0], [0, 0, 1]]}})", "volume"},
      {R"({"volume": {"origin": null}})", R"("volume.origin" is missing)"},
      {R"({"views": {"matrix": [64, 5000]}})", "from 8 to 4096"},
      {R"({"views": {"type": "int16"}})", "2 x 56 x 64 of int16"},
      {R"({"geometry": {"views": [{}]}})", R"("source" is missing)"},
      {R"({"start": {"matrix": [[2,0,0,0], [0,1,0,0], [0,0,1,0], [0,0,0,1]]}})", "rigid"},
      {R"({"options": {"candidates": 1.5}})", R"("options.candidates" must be a whole number)"},
      {R"({"scan": 1})", "either"},
      {R"({"views": null, "scan": 1})", "has 2 views"},
      {R"({"views": null, "scan": 2})", "no X-ray scan"},
      {R"({"views": null, "scan": 9})", "no scan 9"}};
  const auto post_with = [&](const std::string& change) {
    Json request = good;
    request.merge_patch(Json::parse(change));
    return post(request);
  };
  for (const auto& [change, cause] : causes) EXPECT_THAT(post_with(change), IsRefused(400, cause)) << change;
  EXPECT_THAT(post_with(R"({"views": null, "scan": 3})"), IsRefused(409, "no image"));
  EXPECT_EQ(entries_in(config.folder / "jobs"), 2);
}

TEST_F(Jobs, FailAloneOnBadValuesAndTakeIntegersAndMasks) {
  Json request = registration();
  const auto error_with = [&](const char* part, const Json& array) {
    Json changed = request;
    changed[part].update(array);
    return await(submit(changed), "state", "failed")["error"].dump();
  };
  EXPECT_THAT(error_with("volume", upload(std::vector<float>(scene.ct.values.size(), NAN))),
              HasSubstr("no number"));
  EXPECT_THAT(error_with("mask", upload(std::vector<std::uint8_t>(kViewMatrix.area()), "uint8")),
              HasSubstr("masked all over"));

  std::vector<std::uint16_t> counts;
  for (const View& view : scene.views) {
    for (const float integral : view.line_integrals) counts.push_back(50'000 * std::exp(-integral));
  }
  request.erase("values");
  request["views"].update(upload(counts, "uint16"));
  request["volume"].update(
      upload(std::vector<std::int16_t>(scene.ct.values.begin(), scene.ct.values.end()), "int16"));
  const std::string job = submit(request);
  await(job, "state", "done");
  EXPECT_LT(scene.error_mm(pose_of(job)), 0.8);
}

TEST_F(Jobs, KeepToTheLimits) {
  config.limits = {.jobs = 1, .stored_jobs = 2, .upload_mib = 1, .storage_mib = 4};
  start();
  const auto occupied = occupy_device();
  Json request = registration();
  EXPECT_THAT(post_array(std::string((1 << 20) + 1, 'a')), IsRefused(413, "upload_mib"));
  request["key"] = "mine";
  const std::string first = submit(request);
  EXPECT_EQ(submit(request), first);
  request.erase("key");
  EXPECT_THAT(post(request), IsRefused(429, "`jobs`"));
  cancel(first);
  cancel(submit(request));
  EXPECT_THAT(post(request), IsRefused(507, "stored_jobs"));

  const std::string array = post_array("a").json()["id"];
  start();
  EXPECT_THAT(post_array("b"), IsRefused(507, "storage_mib"));
  remove("arrays/" + array);
  EXPECT_EQ(post_array("b").status, 201);
}

TEST_F(Jobs, ThatAreDamagedNewerOrDeadlyDoNotStopTheOthers) {
  const Json request = registration();
  auto occupied = occupy_device();
  std::vector<std::string> all(6);
  for (std::string& job : all) job = submit(request);
  stop();
  occupied.reset();
  const auto change = [&](const std::string& job, const Json& members) {
    Json record = Json::parse(contents(config.folder / job / "job.json"));
    record.update(members);
    std::ofstream(config.folder / job / "job.json") << record;
  };
  fs::resize_file(config.folder / all[0] / "job.json", 20);
  fs::remove(config.folder / all[1] / "inputs/request.json");
  change(all[2], {{"version", 2}});
  change(all[3], {{"state", "running"}, {"crashes", 2}});
  change(all[4], {{"state", "running"}, {"crashes", 1}});
  const std::string newer = contents(config.folder / all[2] / "job.json");
  fs::create_directory(config.folder / "jobs/.tactus-0.partial");

  start();
  EXPECT_THAT(await(all[0], "state", "failed").dump(), HasSubstr("cannot be read"));
  EXPECT_THAT(await(all[1], "state", "failed").dump(), HasSubstr("request.json"));
  EXPECT_THAT(await(all[2], "state", "failed").dump(), HasSubstr("version 2"));
  EXPECT_THAT(await(all[3], "state", "failed").dump(), HasSubstr("died 3 times"));
  await(all[4], "state", "done");
  await(all[5], "state", "done");
  EXPECT_EQ(contents(config.folder / all[2] / "job.json"), newer);
  for (const std::string& job : all) EXPECT_EQ(remove(job).status, 204);
  EXPECT_EQ(entries_in(config.folder / "jobs"), 2);
}

TEST_F(Jobs, BelongToOneServiceAtATime) {
  post_array("a");
  JobRegistry second(config, protocol_cache, *scheduler, live, log);
  EXPECT_THAT(error_message([&] { second.list(); }), HasSubstr("another service"));
  stop();
  EXPECT_EQ(second.list(), "[]");
}

TEST_F(Jobs, LeaveNoThreadsDescriptorsOrFilesBehind) {
  const auto held = [] { return std::pair(entries_in("/proc/self/task"), entries_in("/proc/self/fd")); };
  jobs->remove_array(jobs->add_array(1, [](std::span<char> /*bytes*/) {}));
  const auto before = held();
  for (int round = 0; round < 12; ++round) {
    const Json request = registration();
    const std::string job = submit(request);
    for (const char* part : {"volume", "views"})
      remove("arrays/" + request[part]["array"].get<std::string>());
    std::this_thread::sleep_for(std::chrono::milliseconds(round * round));
    cancel(job);
    EXPECT_EQ(remove(job).status, 204);
  }
  EXPECT_TRUE(eventually([&] { return held().first <= before.first && held().second <= before.second; }));
  EXPECT_TRUE(eventually([&] { return fs::is_empty(config.folder / "jobs/arrays"); }));
  EXPECT_EQ(entries_in(config.folder / "jobs"), 2);
}

TEST(Arrays, ExpireAnHourAfterTheirLastUse) {
  using namespace std::chrono_literals;
  const ScratchFolder folder;
  Quota quota(1 << 30);
  ArrayStore store(folder.path(), quota);
  const auto add = [&] { return store.add(1, [](std::span<char> /*bytes*/) {}); };
  add();
  auto used = store.find(add());
  const auto left_after = [&](std::chrono::minutes time) {
    store.sweep(ArrayStore::Clock::now() + time);
    return entries_in(folder.path());
  };
  EXPECT_EQ(left_after(59min), 2);
  EXPECT_EQ(left_after(61min), 1);
  used.reset();
  EXPECT_EQ(left_after(120min), 1);
  EXPECT_EQ(left_after(122min), 0);
}

}  // namespace
}  // namespace tactus::service
