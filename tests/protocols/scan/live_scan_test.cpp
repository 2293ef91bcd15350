// Protocols as deadline tasks, beside background jobs.
#include "protocols/scan/live_scan.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "io/volume/volume_file.hpp"
#include "movie.hpp"
#include "recon/registration/simulated_registration.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"
#include "support/scratch_folder.hpp"
#include "tools/jobs/register/register.hpp"
#include "tools/simulate/moving_head.hpp"
#include "tools/simulate/simulated_carm.hpp"

namespace tactus::protocols {
namespace {

using namespace std::chrono_literals;
using sched::FrameEnd;
using testing::HasSubstr;

struct Input {
  io::ScanDescription description;
  std::vector<io::Frame> frames;
};

Input heart_input(int frames) {
  const mri::HeartPhantom phantom(kSmall);
  Input input{tools::describe_phantom(kSmall), {}};
  for (int index = 0; index < frames; ++index)
    input.frames.emplace_back(tools::phantom_frame(phantom, index));
  return input;
}

Input carm_input(int frames) {
  tools::SimulatedCarm scanner({.matrix = {96, 80}}, 4);
  Input input{scanner.description(), {}};
  for (int index = 0; index < scanner.calibration_frames() + frames; ++index)
    input.frames.emplace_back(scanner.next());
  return input;
}

/// Its header suits flow and thermometry.
Input quantitative_input(int frames, bool has_sets) {
  Input input = heart_input(frames);
  input.description.sequence = {{20}, 123.2e6, {{"VENC_0", 150}}};
  if (!has_sets) return input;
  input.description.sets = 2;
  for (io::Frame& frame : input.frames) {
    io::KspaceFrame encoded = std::get<io::KspaceFrame>(frame);
    encoded.label.series.set = 1;
    for (Complex& value : encoded.kspace.data) value = value * phasor(0.1F);
    std::get<io::KspaceFrame>(frame).further_encodings.push_back(std::move(encoded));
  }
  return input;
}

Input input_for(const Protocol& protocol) {
  if (protocol.scan_type != PortType::kKspace) return carm_input(12);
  if (protocol.name == "flow" || protocol.name == "thermometry")
    return quantitative_input(4, protocol.name == "flow");
  if (protocol.name != "cartesian") return heart_input(4);
  const mri::HeartPhantom phantom(kSmall);
  return {cartesian_scan(), {cartesian_frame(phantom, 1), cartesian_frame(phantom, 2)}};
}

Image image_in(const FrameSlot& slot) {
  Image image(slot.image.pixels.begin(), slot.image.pixels.end());
  image.insert(image.end(), slot.image.greys.begin(), slot.image.greys.end());
  // Masked pixels have to compare as equal.
  std::ranges::replace_if(
      image, [](float value) { return std::isnan(value); }, INFINITY);
  return image;
}

/// Without a scheduler.
std::vector<Image> replay(Stream& stream, const Protocol& protocol, const Input& input) {
  Scan scan(stream, protocol, input.description);
  FrameSlot slot;
  std::vector<Image> images;
  for (const io::Frame& frame : input.frames) {
    if (!scan.submit(frame, slot)) continue;
    slot.done->wait();
    images.push_back(image_in(slot));
  }
  return images;
}

class LiveScanTest : public OnEachDevice {
 protected:
  /// Each frame comes when the one before has ended, and was `age` ago.
  void play(sched::Scheduler& scheduler, const Protocol& protocol, const Input& input,
            sched::Duration age = {}, const std::function<void(LiveScan&, int frame)>& before_push = {}) {
    images.clear();
    ends.clear();
    const FrameReceiver receiver{
        [&](const FrameSlot& slot, const FrameEnd& end) {
          images.push_back(image_in(slot));
          ends.push_back(end);
        },
        [](const FrameEnd& end) { ADD_FAILURE() << "frame " << end.number << " was dropped"; }};
    LiveScan scan(scheduler, protocol, input.description, receiver, {.is_served = true});
    for (int frame = 0; frame < std::ssize(input.frames); ++frame) {
      scan.next_frame() = input.frames[frame];
      if (before_push) before_push(scan, frame);
      scan.push(sched::Clock::now() - age);
      scan.finish();
    }
    was_admitted = scan.is_admitted();
  }

  const Assignments unhurried{{"overrun", "drop"}, {"period_ms", "100000"}};
  std::vector<Image> images;
  std::vector<FrameEnd> ends;
  bool was_admitted = false;
};
TACTUS_ON_EACH_DEVICE(LiveScanTest);

TEST_P(LiveScanTest, EveryProtocolGivesTheImagesOfAReplay) {
  sched::Scheduler scheduler({stream().device()});
  for (const std::string& name : built_in_protocols()) {
    if (name == "overlay") continue;  // Its images depend on timing, unless it waits.
    SCOPED_TRACE(name);
    const Protocol protocol = tools::configured_protocol(name, unhurried);
    const Input input = input_for(protocol);
    play(scheduler, protocol, input);
    EXPECT_TRUE(was_admitted);
    EXPECT_TRUE(images == replay(stream(), protocol, input));
    for (const FrameEnd& end : ends) EXPECT_EQ(end.outcome, sched::Outcome::kOnTime);
  }
}

TEST_P(LiveScanTest, AnOverlayThatWaitsGivesTheImagesOfAReplay) {
  const ScratchFolder folder;
  io::write_metaimage(folder / "ct.mha", tools::MovingHead::ct_hu(48));
  const Protocol protocol = tools::configured_protocol("overlay", {{"volume", folder / "ct.mha"}});
  const tools::MovingHead head({.side = 64});
  const Input input{head.description(), {head.frame(0), head.frame(1), head.frame(2)}};
  sched::Scheduler scheduler({stream().device()});
  play(scheduler, protocol, input);
  EXPECT_TRUE(images == replay(stream(), protocol, input));
  EXPECT_TRUE(images != replay(stream(), load_protocol("fluoro"), input));
}

TEST_P(LiveScanTest, ASettingThatChangesBeforeTheFirstFrameActsAsIfTheScanHadStartedWithIt) {
  const std::map<std::string, Assignments> changes{
      {"nlinv", {{"alpha", "0.1"}, {"cg_iterations", "3"}, {"edge_smoothing", "5"}}},
      {"fluoro",
       {{"average_frames", "2"},
        {"smoothing_sigmas", "1"},
        {"enhancement", "3"},
        {"noise", "0.3"},
        {"window", "0.1,0.7"},
        {"response", "linear"},
        {"detail_gain", "3"},
        {"gamma", "2"}}},
      {"roadmap", {{"mask_shift", "1,2"}, {"vessel_brightness", "5"}}}};
  sched::Scheduler scheduler({stream().device()});
  for (const auto& [name, assignments] : changes) {
    const Protocol protocol = load_protocol(name);
    const Input input = name == "roadmap" ? carm_input(40) : input_for(protocol);
    const std::vector<Image> unchanged = replay(stream(), protocol, input);
    for (const auto& change : assignments) {
      SCOPED_TRACE(change.first);
      play(scheduler, protocol, input, {}, [&](LiveScan& scan, int frame) {
        if (frame == 0) scan.change_settings({change});
      });
      EXPECT_TRUE(images == replay(stream(), tools::configured_protocol(name, {change}), input));
      EXPECT_FALSE(images == unchanged);
    }
  }
}

TEST_P(LiveScanTest, AChangeKeepsTheScansStateAndABadOneChangesNothing) {
  sched::Scheduler scheduler({stream().device()});
  for (const char* name : {"nlinv", "dsa"}) {
    const Protocol protocol = load_protocol(name);
    const Input input = input_for(protocol);
    const std::string key = protocol.name == "dsa" ? "gamma" : "damping";
    play(scheduler, protocol, input, {}, [&](LiveScan& scan, int /*frame*/) {
      scan.change_settings({{key, "0.5"}});
      scan.change_settings({{key, "1"}});
      EXPECT_THAT(error_message<UsageError>([&] {
                    scan.change_settings({{key, "0.2"}, {"overrun", "drop"}});
                  }),
                  HasSubstr("overrun cannot change"));
    });
    EXPECT_TRUE(images == replay(stream(), protocol, input)) << name;
  }
}

TEST(LiveSettings, RefusesWhatWouldNeedNewBuffersOrContradictsItself) {
  LiveSettings live_settings(tools::configured_protocol("fluoro", {{"smoothing_sigmas", "0"}}));
  EXPECT_THAT(error_message<UsageError>([&] {
                live_settings.change({{"smoothing_sigmas", "2"}});
              }),
              HasSubstr("cannot change"));
  EXPECT_THAT(error_message<UsageError>([&] {
                live_settings.change({{"window", "0.5,0.1"}});
              }),
              HasSubstr("rising order"));
}

TEST_P(LiveScanTest, ReadoutsThatWentAheadAreUsedUnlessTheFrameWasEdited) {
  sched::Scheduler scheduler({stream().device()});
  const Protocol protocol = load_protocol("gridding");
  Input input = heart_input(5);
  const std::vector<Image> expected = replay(stream(), protocol, input);
  const auto upload_silence = [](LiveScan& scan, int frame) {
    if (frame < 4) return;
    Kspace growing = std::get<io::KspaceFrame>(scan.next_frame()).kspace;
    growing.data.assign(growing.data.size() / kSmall.spokes * 10, {});
    scan.upload_early(growing);
  };
  play(scheduler, protocol, input, {}, upload_silence);
  Input silenced = input;
  auto& data = std::get<io::KspaceFrame>(silenced.frames.back()).kspace.data;
  std::fill_n(data.begin(), data.size() / kSmall.spokes * 10, Complex{});
  EXPECT_TRUE(images == replay(stream(), protocol, silenced));

  std::get<io::KspaceFrame>(input.frames.back()).is_edited = true;
  play(scheduler, protocol, input, {}, upload_silence);
  EXPECT_TRUE(images == expected);
}

TEST_P(LiveScanTest, OverdueFramesAreCutAndStillShowTheHeart) {
  constexpr int kFrames = 20;
  sched::Scheduler scheduler({stream().device()});
  const Protocol protocol = tools::configured_protocol("nlinv", unhurried);
  play(scheduler, protocol, heart_input(kFrames), 200s);
  ASSERT_EQ(ends.size(), kFrames);
  EXPECT_EQ(ends.back().effort, sched::Effort::kCut);
  EXPECT_EQ(ends.back().outcome, sched::Outcome::kLate);
  const Image truth = mri::HeartPhantom(kSmall).true_image(kFrames - 1);
  const Image full = replay(stream(), protocol, heart_input(kFrames)).back();
  EXPECT_GT(compare(images.back(), full).error(), 1e-3);
  EXPECT_LT(compare(images.back(), truth).error(), 1.5 * compare(full, truth).error());
}

TEST_P(LiveScanTest, UnderOverloadTheMaskGetsItsFrames) {
  sched::Scheduler scheduler({stream().device()});
  const Input input = carm_input(30);
  std::vector<std::uint64_t> dropped;
  LiveScan scan(
      scheduler,
      tools::configured_protocol("dsa", {{"overrun", "drop"}, {"deadline_ms", "0.001"}, {"mask_start", "9"}}),
      input.description,
      {[](const FrameSlot&, const FrameEnd&) { std::this_thread::sleep_for(20ms); },
       [&](const FrameEnd& end) { dropped.push_back(end.number); }});
  for (const io::Frame& frame : input.frames) {
    scan.next_frame() = frame;
    scan.push(sched::Clock::now());
  }
  scan.finish();
  ASSERT_FALSE(dropped.empty());
  EXPECT_THAT(dropped, testing::Each(testing::Ge(9 + 4)));
}

TEST_P(LiveScanTest, AScanThatCannotFitIsRefusedWithTheFigures) {
  const auto refusal = [&](const Assignments& settings, std::size_t memory_bytes) {
    sched::Scheduler scheduler({stream().device()}, {.memory_bytes = memory_bytes});
    return error_message<sched::Refusal>(
        [&] { play(scheduler, tools::configured_protocol("nlinv", settings), heart_input(1)); });
  };
  EXPECT_THAT(refusal({{"overrun", "drop"}, {"period_ms", "0.001"}}, 1 << 30),
              HasSubstr("ms every 0.001 ms"));
  EXPECT_THAT(refusal({}, 1000), HasSubstr("MiB"));
}

TEST_P(LiveScanTest, FramesAndARegistrationLeaveEachOthersResultsAlone) {
  const registration::SimulatedRegistration scene({.voxels_per_side = 64, .matrix = {64, 64}});
  const registration::Problem problem = scene.problem(stream());
  // On a GPU the usual search would be over before a scan is set up.
  registration::Options options =
      stream().device().is_gpu() ? registration::wide_search(256) : registration::Options{};
  options.reach = registration::Reach::kLocal;
  const Transform undisturbed = register_volume(stream(), problem, options).pose;
  registration::Problem astray = problem;
  astray.start = rigid_motion({}, {0, 0, 5000});

  Transform pose{};
  sched::Scheduler scheduler({stream().device()});
  const auto submit = [&](const registration::Problem& some) {
    return scheduler.submit(tools::registration_job(
        some, options, [&](const registration::Result& result) { pose = result.pose; }));
  };
  const Protocol protocol = load_protocol("fluoro");
  const Input input = carm_input(12);
  const std::vector<Image> expected = replay(stream(), protocol, input);
  for (int preemptions = 0; preemptions < 10;) {
    const sched::Job failing = submit(astray);
    const sched::Job job = submit(problem);
    while (!job.wait_for(1ms)) {
      play(scheduler, protocol, input);
      ASSERT_TRUE(images == expected);
    }
    job.get();
    ASSERT_EQ(pose, undisturbed);
    ASSERT_THAT(failing.wait().error, HasSubstr("no ray meets the volume"));
    preemptions += job.status().preemptions;
  }
}

}  // namespace
}  // namespace tactus::protocols
