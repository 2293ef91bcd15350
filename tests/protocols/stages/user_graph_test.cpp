// Buffers, loops, outputs and host stages, which every device can run.
#include "protocols/model/live_settings.hpp"
#include "protocols/scan/live_scan.hpp"
#include "tools/simulate/simulated_scan.hpp"
#include "user_stage_fixture.hpp"

namespace tactus::protocols {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

using UserGraph = UserStages;
TACTUS_ON_EACH_DEVICE(UserGraph);

std::string mix(const std::string& name, const std::string& arguments, const std::string& more = "") {
  return "[stage." + name + "]\nkind = 'host'\ncode = 'test_stages.so'\nfunction = 'mix'\narguments = [" +
         arguments + "]\n" + more + "\n";
}

Pixels mixed(float a, const Pixels& first, float b, const Pixels& second) {
  Pixels sum(first.size());
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] = a * first[i] + b * second[i];
  return sum;
}

TEST_P(UserGraph, TheTutorialsBoxFilterEqualsADirectSum) {
  constexpr int kRadius = 3;
  const Pixels input = noise();
  std::vector<double> truth(input.begin(), input.end());
  for (int iteration = 0; iteration < 5; ++iteration) {
    const std::vector<double> before = std::exchange(truth, std::vector<double>(truth.size()));
    for (int pixel = 0; pixel < matrix_.area(); ++pixel) {
      for (int y = -kRadius; y <= kRadius; ++y) {
        for (int x = -kRadius; x <= kRadius; ++x) {
          truth[pixel] +=
              before[std::clamp(pixel / matrix_.width + y, 0, matrix_.height - 1) * matrix_.width +
                     std::clamp(pixel % matrix_.width + x, 0, matrix_.width - 1)] /
              49;
        }
      }
    }
  }
  for (const std::string name : {"box-host.toml", "box.toml"}) {
    Protocol protocol = load_protocol(folder_ / name);
    protocol.set("radius", "3");
    protocol.set("iterations", "5");
    if (name == "box.toml" && !stream().device().is_gpu()) {
      EXPECT_THAT(error_message<UsageError>([&] { run(protocol, input); }),
                  HasSubstr("box.toml:35: the stage 'across' is a CUDA kernel"));
    } else {
      EXPECT_THAT(run(protocol, input), Pointwise(FloatNear(1e-5), Pixels(truth.begin(), truth.end())))
          << name;
    }
  }
}

TEST_P(UserGraph, ABufferCarriesTheLastFrameThoughItsWriterFeedsNoOutput) {
  Scan scan =
      scan_of(load(kStart + mix("out", "'output', 1, 'in', -1, 'last'") +
                   "[stage.keep]\nkind = 'copy'\ninput = 'in'\nto = 'last'\n[buffer.last]\ninitial = 0.5"));
  Pixels last(matrix_.area(), 0.5);
  for (int frame = 0; frame < 3; ++frame) {
    const Pixels input = noise();
    EXPECT_THAT(run(scan, input), Pointwise(FloatNear(1e-6), mixed(1, input, -1, last)));
    last = input;
  }
}

TEST_P(UserGraph, AStageThatPassesABufferOnGivesItAsItWasAtItsTurn) {
  Scan scan =
      scan_of(load("version = 1\nextends = 'xray-correct'\n[buffer.last]\n[stage.pixels]\ninput = 'last'\n"
                   "[stage.keep]\nkind = 'copy'\ninput = 'geometry'\nto = 'last'"));
  const Pixels first = noise();
  EXPECT_THAT(run(scan, first), testing::Each(0));
  EXPECT_EQ(run(scan, noise()), run(load_protocol("xray-correct"), first));
}

TEST_P(UserGraph, AnExtendingFileKeepsTheOrderAndTheStagesThatOnlyWatch) {
  write(
      "version = 1\nextends = 'box-host.toml'\n" + mix("watch", "'pixels', true, 'pixels', false, 'pixels'"),
      "watched.toml");
  const Protocol protocol =
      load("version = 1\nextends = 'watched.toml'\nstage.start.input = 'doubled'\n" +
           mix("doubled", "'output', '2 * input.depth', 'input', 0, 'input'", "input = 'pixels'"));
  const Pixels input = noise();
  EXPECT_EQ(run(protocol, input), run(load_protocol(folder_ / "box-host.toml"), mixed(2, input, 0, input)));
  EXPECT_EQ(std::ranges::count(protocol.stages, "watch", &ProtocolStage::name), 1);
}

TEST_P(UserGraph, AParameterHidesABuiltInSettingButNotFromTheFileThatItExtends) {
  write("version = 1\nextends = 'nlinv'\nset.alpha = 0.25", "base.toml");
  Protocol protocol =
      load("version = 1\nextends = 'base.toml'\noutput = 'out'\nparameter.alpha.default = 3\n" +
           mix("out", "'output', 'alpha', 'input', 0, 'input'", "input = 'pixels'"));
  EXPECT_EQ(protocol.stages.back().settings.number("alpha"), 3);
  protocol.set("alpha", "0.5");
  EXPECT_EQ(protocol.stages.back().settings.number("alpha"), 0.5);
  EXPECT_EQ(protocol.stages[4].settings.number("alpha"), 0.25);
}

TEST_P(UserGraph, BuffersAndStateOutlastAFrameThatOutgrowsItsSeries) {
  const Protocol protocol = load(
      "version = 1\nextends = 'gridding'\noutput = ['pixels', 'count', 'sum']\n"
      "buffer = { sum.shape = 1, one = { shape = 1, initial = 1 } }\n"
      "[stage.count]\nkind = 'host'\ncode = 'test_stages.so'\ntype = 'int'\nshape = 1\narguments = "
      "['output', 0]\n" +
      mix("add", "'sum', 1, 'sum', 1, 'one'"));
  mri::PhantomOptions heart{.matrix = 16, .coils = 2};
  Scan scan = scan_of(protocol, tools::describe_phantom(heart));
  for (int frames = 0; const int spokes : {5, 5, 40, 40}) {
    heart.spokes = spokes;
    scan.submit(tools::phantom_frame(mri::HeartPhantom(heart), 0), slot_);
    slot_.await();
    EXPECT_THAT(further(0), ElementsAre(++frames));
    EXPECT_THAT(further(1), ElementsAre(frames));
  }
  EXPECT_EQ(std::get<int>(scan.findings().begin()->second.at("setups")), 2);
}

TEST_P(UserGraph, AResetBufferStartsEachFrameAnewAndNestedLoopsMultiply) {
  const std::string text =
      kStart + mix("add", "'out', 1, 'out', 1, 'in'") +
      "[buffer.out]\nreset = true\ninitial = 2\n[loop.inner]\nstages = 'add'\ncount = 3\n"
      "[loop.outer]\nstages = ['inner']\ncount = 'floor(width / 9)'";
  if (stream().device().is_gpu()) {
    EXPECT_THAT(complaint(text), HasSubstr("a GPU cannot call a host stage from a loop"));
    return;
  }
  Scan scan = scan_of(load(text));
  run(scan, noise());
  const Pixels input = noise();
  EXPECT_THAT(run(scan, input), Pointwise(FloatNear(1e-4), mixed(12, input, 2, Pixels(input.size(), 1))));
}

TEST_P(UserGraph, OwnStagesFitBetweenBuiltInOnesWhichCanBranchAndLoop) {
  const std::string blur = "kind = 'convolution'\nset.blur_px = 1\n";
  const std::string start = "version = 1\nextends = 'xray-correct'\n";
  const Pixels input = noise();
  const Pixels plain = run(load(start), input);
  const Pixels twice = run(load(start + "[stage.a]\ninput = 'geometry'\n" + blur +
                                "[stage.b]\ninput = 'a'\n" + blur + "[stage.pixels]\ninput = 'b'"),
                           input);
  const Protocol graph = load(start +
                              "output = ['pixels', 'geometry']\n[buffer.image]\n"
                              "[stage.fill]\nkind = 'copy'\ninput = 'geometry'\nto = 'image'\n"
                              "[stage.blur]\ninput = 'image'\n" +
                              blur +
                              "[stage.back]\nkind = 'copy'\ninput = 'blur'\nto = 'image'\n"
                              "[loop.again]\nstages = ['blur', 'back']\ncount = 2\n" +
                              mix("detail", "'output', 2, 'input', -1, 'image'", "input = 'geometry'") +
                              "[stage.pixels]\ninput = 'detail'");
  EXPECT_THAT(run(graph, input), Pointwise(FloatNear(1e-5), mixed(2, plain, -1, twice)));
  EXPECT_THAT(further(0), Pointwise(FloatNear(1e-6), plain));
}

TEST_P(UserGraph, AHostStageKeepsItsStateAndCanEndTheScan) {
  Scan scan = scan_of(
      load("version = 1\noutput = ['in', 'count']\nstage.in = { kind = 'intensity', input = 'scan' }\n"
           "[stage.count]\nkind = 'host'\ncode = 'test_stages.so'\ntype = 'int'\ncolumns = "
           "'calls'\narguments = ['output', 3]"));
  for (const int calls : {1, 2}) {
    run(scan, noise());
    EXPECT_THAT(further(0), ElementsAre(calls));
  }
  EXPECT_THAT(slot_.further[0].array.columns, ElementsAre("calls"));
  EXPECT_THAT(error_message([&] { run(scan, noise()); }),
              HasSubstr("'count' has failed: call 3 is one too many"));
}

TEST_P(UserGraph, ParametersChangeDuringAScanUnlessTheySizeSomething) {
  const Protocol protocol = load(
      kStart + mix("out", "'output', 'gain', 'in', 0, 'spare'") +
      "[parameter]\ngain.default = 2\nrows.default = 1\n[buffer.spare]\nshape = ['width', 'rows * height']");
  Scan scan = scan_of(protocol);
  const Pixels input = noise();
  EXPECT_EQ(run(scan, input), mixed(2, input, 0, input));
  LiveSettings live_settings(protocol);
  live_settings.change({{"gain", "-4"}});
  scan.retune(live_settings.current());
  EXPECT_EQ(run(scan, input), mixed(-4, input, 0, input));
  EXPECT_THAT(error_message<UsageError>([&] {
                live_settings.change({{"rows", "2"}});
              }),
              HasSubstr("rows cannot change"));
}

TEST_P(UserGraph, AScanAsAJobGivesTheSameImagesAndCanBeCancelled) {
  const Protocol protocol =
      load_protocol(folder_ / (stream().device().is_gpu() ? "box.toml" : "box-host.toml"));
  sched::Scheduler scheduler({stream().device()});
  std::stop_source stop;
  ScanAsJob job(scheduler, protocol, description(), stop.get_token());
  for (int frame = 0; frame < 3; ++frame) {
    const Pixels input = noise();
    EXPECT_THAT(job.process(frame_of(input)), testing::ElementsAreArray(run(protocol, input)));
  }
  EXPECT_GT(scheduler.memory_use(0).scan_bytes, 2 * sizeof(float) * matrix_.area());
  stop.request_stop();
  EXPECT_THROW(job.process(frame_of(noise())), sched::Cancelled);
}

TEST_P(UserGraph, ALoopEndsAtItsFlag) {
  if (stream().device().is_gpu()) GTEST_SKIP() << "the CG of the tutorial shows that";
  const Protocol protocol =
      load(std::string(kStart) +
           "[buffer]\nout = { initial = 1, reset = true }\ndone = { type = 'int', shape = 1 }\n"
           "[stage.halve]\nkind = 'host'\ncode = 'test_stages.so'\narguments = ['out', 'done']\ninput = "
           "'in'\n[loop.fade]\nstages = 'halve'\ncount = 50\nuntil = 'done'");
  Scan scan = scan_of(protocol);
  EXPECT_THAT(run(scan, noise()), testing::Each(1.0F / 128));
  EXPECT_EQ(std::get<int>(scan.findings().begin()->second.at("fade_passes")), 7);
  sched::Scheduler scheduler({stream().device()});
  EXPECT_EQ(ScanAsJob(scheduler, protocol, description()).process(frame_of(noise()))[0], 1.0F / 128);
}

TEST_P(UserGraph, MistakesAreNamedWithTheirLine) {
  write("\177ELF and no more", "cut.so");
  const std::string copy =
      "[stage.fill]\nkind = 'copy'\ninput = 'in'\nto = 'out'\n[buffer.out]\n";  // up to line 8
  const std::string host = "[stage.out]\nkind = 'host'\ninput = 'in'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {copy + "tipe = 'int'", ":9: unknown key 'tipe'; did you mean 'type'?"},
      {copy + "type = 'flot'", ":9: unknown type 'flot'; did you mean 'float'?"},
      {copy + "type = 'uint16'",
       ":7: 'out' is 37 x 21 of uint16, but what is copied to it is 37 x 21 of float"},
      {copy + "shape = ['height', 'width']", ":7: 'out' is 21 x 37 of float, but"},
      {copy + "shape = 'width / 2'", ":9: 'width / 2' gives 18.5, but a whole number"},
      {copy + "shape = 'widht'", ":9: unknown name 'widht'; did you mean 'width'?"},
      {copy + "shape = '2 * (3'", ":9: '2 * (3' is no formula"},
      {copy + "shape = '1 / 0'", ":9: '1 / 0' does not give one finite number"},
      {copy + "shape = [1e6, 1e6, 1e6]", "is above the limit of 1073741824 elements"},
      {copy + "shape = 'im.width'", ":9: unknown stage 'im'; did you mean 'in'?"},
      {copy + "initial = [1, 2]", ":9: there are 2 initial values for 37 x 21 of float"},
      {copy + "columns = ['=1+1']", ":9: a column's name may have only"},
      {copy + "like = 'fill'", "in a circle"},
      {copy + "[buffer.spare]", ":9: nothing takes the buffer 'spare'"},
      {copy + "[buffer.fill]", "'fill' is a buffer already"},
      {copy + "[loop.a]\nstages = 'fill'", ":9: the loop 'a' needs the key `count`"},
      {copy + "[loop.a]\nstages = ['fill', 'a']\ncount = 1", ":10: the loop 'a' holds itself"},
      {copy + "[loop.a]\nstages = ['fill', 'fill']\ncount = 1", ":10: 'fill' is in the loop 'a' already"},
      {copy + "[loop.a]\nstages = ['fill', 'in']\ncount = 1", ":6: the stage 'in' feeds itself in a circle"},
      {copy + "[loop.a]\nstages = 'fill'\ncount = 1\nuntil = 'out'",
       ":12: 'out' is 37 x 21 of float, but `until` takes 1 of int"},
      {copy + "[parameter.a]\ndefault = 3\nmax = 2", ":10: the setting a cannot be '3'"},
      {copy + "[parameter.width]\ndefault = 3", ":9: a parameter cannot be named 'width'"},
      {"[stage.out]\nkind = 'copy'\ninput = 'in'\nto = 'in'", ":7: 'in' is a stage, and only a buffer"},
      {host + "code = 'gone.so'", ":7: "},
      {host + "code = 'cut.so'", ":7: this is no whole shared library"},
      {host + "code = 'box.so'", ":4: box.so has no function 'out'"},
      {mix("out", "'in'"), ":2: 'out' gives nothing"},
      {mix("out", "'output', 'in'", "type = 'int'"), ":2: 'out' is of int, but an output image is needed"},
      {copy + "shape = 'a-b.width'\n[buffer.a-b]", ":9: a formula takes the - in 'a-b' for a minus"},
      {mix("out", "'output', 'last'", "[buffer.last]\nlike = 'out'"),
       ":10: the shape of 'last' depends on itself"},
      {mix("out", "'output', 'in.trajectory'"), ":8: 'in' is no k-space"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(complaint(kStart + text), testing::AllOf(HasSubstr("mine.toml:"), HasSubstr(message)))
        << text;
  }
}

TEST_P(UserGraph, WithAFolderForCodeNoOtherCodeLoads) {
  std::filesystem::create_directory(folder_ / "held");
  std::filesystem::create_symlink(folder_ / "box.so", folder_ / "held/link.so");
  for (const std::string code : {"../box.so", "link.so"}) {
    const std::string path =
        write(kStart + ("[stage.out]\nkind = 'host'\ninput = 'in'\nfunction = 'box'\ncode = '" + code + "'"),
              "held/mine.toml");
    EXPECT_EQ(load_protocol(path, folder_ / "").stages.size(), 2);
    EXPECT_THAT(error_message([&] { load_protocol(path, folder_ / "held"); }), HasSubstr("lies outside"));
  }
}

}  // namespace
}  // namespace tactus::protocols
