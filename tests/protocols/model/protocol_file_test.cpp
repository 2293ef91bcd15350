#include <gmock/gmock.h>

#include <fstream>

#include "protocols/model/protocol.hpp"
#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"

namespace tactus::protocols {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ProtocolFile : public testing::Test {
 protected:
  std::string write(const std::string& text, const std::string& name = "mine.toml") {
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }

 private:
  ScratchFolder folder_;
};

std::vector<std::string> kinds(const Protocol& protocol) {
  std::vector<std::string> names(protocol.stages.size());
  std::transform(protocol.stages.begin(), protocol.stages.end(), names.begin(),
                 [](const auto& stage) { return stage.kind.name; });
  return names;
}

TEST(BuiltInProtocols, AreChainsOfTheirStages) {
  EXPECT_THAT(built_in_protocols(),
              ElementsAre("nlinv", "nlinv-sharp", "gridding", "cartesian", "xray-correct", "xray-denoise",
                          "fluoro", "dsa", "roadmap", "tomo", "heart-wall", "heart-wall-images", "flow",
                          "thermometry", "overlay"));
  EXPECT_THAT(kinds(load_protocol("nlinv")),
              ElementsAre("coil-compression", "gradient-response", "gradient-delay", "off-resonance", "nlinv",
                          "echo-field", "temporal-median", "component"));
  EXPECT_THAT(kinds(load_protocol("cartesian")),
              ElementsAre("coil-compression", "gradient-response", "gradient-delay", "off-resonance",
                          "cartesian", "echo-field", "temporal-median", "component"));
  EXPECT_THAT(error_message<UsageError>([] { load_protocol("nlinv_sharp"); }),
              HasSubstr("did you mean 'nlinv-sharp'?"));
}

TEST(Settings, AreReachedByNameOrThroughTheirStage) {
  Protocol protocol = load_protocol("nlinv");
  protocol.set("damping", "0.5");
  protocol.set("image.alpha", "1e-2");
  protocol.set("gradient_delay", "1, -2,+0.5");
  protocol.set("matrix", "96");
  protocol.set("trajectory_units", "radians-per-pixel");
  EXPECT_EQ(protocol.stages[4].settings.number("damping"), 0.5);
  EXPECT_EQ(protocol.stages[4].settings.number("alpha"), 0.01);
  EXPECT_THAT(protocol.stages[2].settings.numbers("gradient_delay"), ElementsAre(1, -2, 0.5));
  EXPECT_EQ(protocol.source_options().matrix, 96);
  EXPECT_EQ(protocol.source_options().trajectory_units, io::TrajectoryUnits::kRadiansPerPixel);
}

TEST(Settings, WrongOnesAreRefusedWithTheRemedy) {
  const auto complaint = [](const char* key, const char* value) {
    return error_message<UsageError>([&] { load_protocol("nlinv").set(key, value); });
  };
  EXPECT_THAT(complaint("dampng", "1"), HasSubstr("unknown setting 'dampng'; did you mean 'damping'?"));
  EXPECT_THAT(complaint("colour", "1"), HasSubstr("choose from: matrix, "));
  EXPECT_THAT(complaint("coils.alpha", "1"), HasSubstr("unknown setting 'coils.alpha'"));
  EXPECT_THAT(complaint("output", "real"), HasSubstr("give magnitude, phase, complex or coils"));
  EXPECT_THAT(complaint("gradient_delay", "1,2"), HasSubstr("give auto, off or 3 numbers"));
  for (const char* value : {"", "0", "2.5", "nan", "inf", "4x", "4,", "1e99"}) {
    EXPECT_THAT(complaint("cg_iterations", value), HasSubstr("give a whole number from 1 to 100")) << value;
  }
}

// Users have files like these: they must open unchanged in every release.
TEST_F(ProtocolFile, Version1StandsAloneOrExtendsAnother) {
  write(R"(version = 1
           description = "Bare"
           output = "out"
           set = { matrix = 128 }
           [stage.out]
           kind = "component"
           input = "solve"
           [stage.solve]
           kind = "nlinv"
           input = "fix"
           set = { damping = 1, alpha = 0.25 }
           [stage.fix]
           kind = "gradient-delay"
           input = "scan"
           set.gradient_delay = [0.5, -1, 0])",
        "base.toml");
  const Protocol protocol =
      load_protocol(write("\xEF\xBB\xBFversion = 1\r\nextends = 'base.toml'\r\n[set]\r\nalpha = 0.5\r\n"));
  EXPECT_EQ(protocol.description, "Bare");
  ASSERT_THAT(kinds(protocol), ElementsAre("gradient-delay", "nlinv", "component"));
  EXPECT_THAT(protocol.stages[0].settings.numbers("gradient_delay"), ElementsAre(0.5, -1, 0));
  EXPECT_EQ(protocol.stages[1].settings.number("damping"), 1);
  EXPECT_EQ(protocol.stages[1].settings.number("alpha"), 0.5);
  EXPECT_EQ(protocol.source_options().matrix, 128);
}

TEST_F(ProtocolFile, TheNearerFileWinsWhereverEitherPutsASetting) {
  write("version = 1\nextends = 'nlinv'\n[set]\nalpha = 0.5\ndamping = 0.5", "base.toml");
  const Protocol protocol =
      load_protocol(write("version = 1\nextends = 'base.toml'\n[stage.image.set]\nalpha = 0.25"));
  EXPECT_EQ(protocol.stages[4].settings.number("alpha"), 0.25);
  EXPECT_EQ(protocol.stages[4].settings.number("damping"), 0.5);
}

TEST_F(ProtocolFile, MistakesAreNamedWithTheirLine) {
  const std::string start = "version = 1\nextends = 'nlinv'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"version = 2", "mine.toml:1: this program reads version 1, not 2"},
      {"extends = 'nlinv'", "`version = 1` is missing"},
      {"version = 1", "no `output` names the last stage"},
      {"version = 1\nextends = 'mine.toml'", "mine.toml:2: these files extend each other in a circle"},
      {"version = 1\nextends = 'gone.toml'", "there is no protocol file"},
      {start + "output = ", "mine.toml:3: this is no valid TOML"},
      {start + "outpt = 'x'", "mine.toml:3: unknown key 'outpt'; did you mean 'output'?"},
      {start + "output = 'image'",
       "mine.toml:3: 'image' gives a complex image, but an output image is needed"},
      {start + "set = 3", "mine.toml:3: expected a table"},
      {start + "[set]\nalpha = 7", "mine.toml:4: the setting alpha cannot be '7'"},
      {start + "[stage.image]\nkind = 'nlin'",
       "mine.toml:4: unknown kind of stage 'nlin'; did you mean 'nlinv'?"},
      {start + "[stage.image]\ninput = 'delay'",
       "mine.toml:4: unknown stage 'delay'; did you mean 'delays'?"},
      {start + "[stage.image.set]\nmedian_frames = 2", "mine.toml:4: unknown setting 'median_frames'"},
      {start + "[stage.imag.set]\nalpha = 1", "mine.toml:3: the stage 'imag' needs a kind and an input"},
      {start + "[stage.coils]\ninput = 'delays'", "in a circle"},
      {start + "[stage.spare]\nkind = 'temporal-median'\ninput = 'image'",
       "mine.toml:3: nothing takes the stage 'spare'"},
      {"version = 1\nextends = 'nlin'", "mine.toml:2: unknown protocol 'nlin'"},
  };
  for (const auto& mistake : cases) {
    EXPECT_THAT(error_message([&] { load_protocol(write(mistake.first)); }), HasSubstr(mistake.second));
  }
}

}  // namespace
}  // namespace tactus::protocols
