// The fuzzer's properties, on inputs that are the same in every run.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <sstream>

#include "fuzz/parsers.hpp"
#include "support/scratch_folder.hpp"

namespace tactus::fuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code none;
  std::vector<fs::path> files(fs::directory_iterator(folder, none), {});
  std::ranges::sort(files);
  return files;
}

std::string contents(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

/// One of the things that disks, editors and programs do to a file.
void damage(std::string& bytes, std::mt19937& random) {
  constexpr std::array kNumbers{"0", "-1", "1e300", "nan", "2147483648", "0.5", "\"\"", "[]"};
  if (bytes.empty()) return;
  const std::size_t at = random() % bytes.size();
  const std::size_t length = 1 + random() % 16;
  const std::size_t digit = bytes.find_first_of("0123456789", at);
  switch (random() % 8) {
    case 0:
      return bytes.resize(at);
    case 1:
      bytes.erase(at, length);
      return;
    case 2:
      bytes.insert(at, bytes.substr(random() % bytes.size(), length));
      return;
    case 3:
      if (digit != std::string::npos) bytes.replace(digit, 1, kNumbers[random() % kNumbers.size()]);
      return;
    case 4:
      std::fill_n(&bytes[at], std::min(1 + length % 4, bytes.size() - at), length > 8 ? '\xFF' : '\0');
      return;
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
  }
}

class AnyInput : public testing::TestWithParam<std::size_t> {
 protected:
  bool take(const std::string& input) const { return parser.take(input, ScratchFolder().path()); }

  const Parser& parser = kParsers[GetParam()];
};

TEST_P(AnyInput, IsReadSoundlyOrRefusedWithACause) {
  constexpr int kRounds = 200;
  const std::vector<fs::path> seeds = files_in(fs::path(TACTUS_SEEDS) / parser.name);
  ASSERT_FALSE(seeds.empty());
  for (const fs::path& seed : seeds) EXPECT_TRUE(take(contents(seed))) << seed;
  for (const fs::path& finding : files_in(fs::path(TACTUS_FINDINGS) / parser.name))
    EXPECT_NO_THROW(take(contents(finding))) << finding;

  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    const fs::path& seed = seeds[round % seeds.size()];
    std::string input = contents(seed);
    for (int edits = 1 + random() % 3; edits > 0; --edits) damage(input, random);
    EXPECT_NO_THROW(accepted += take(input)) << "round " << round << ", from " << seed;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kRounds);
}

INSTANTIATE_TEST_SUITE_P(Parsers, AnyInput, testing::Range<std::size_t>(0, kParsers.size()),
                         [](const auto& test) { return std::string(kParsers[test.param].name); });

}  // namespace
}  // namespace tactus::fuzz
