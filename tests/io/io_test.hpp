// What the tests of io share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "io/frame_source.hpp"
#include "kernels/error.hpp"
#include "support/scratch_folder.hpp"

namespace tactus {
inline bool operator==(const Complex& a, const Complex& b) { return a.re == b.re && a.im == b.im; }
inline bool operator==(const KPoint& a, const KPoint& b) { return a.x == b.x && a.y == b.y; }
}  // namespace tactus

namespace tactus::io {

/// All that a source yields.
struct Scan {
  ScanDescription description;
  std::vector<KspaceFrame> frames;
  std::vector<std::string> notes;
};

/// The frames as the file has them, whether or not they can be unfolded.
inline Scan read_scan(const std::filesystem::path& path, SourceOptions options = {}) {
  options.unfolds = false;
  const auto source = open_frame_source(path, options);
  std::vector<KspaceFrame> frames;
  for (Frame frame; source->next(frame);) frames.push_back(std::get<KspaceFrame>(frame));
  EXPECT_EQ(source->progress(), 1);
  return {source->description(), std::move(frames), source->notes()};
}

inline std::string contents(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline void write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

/// The message of the `Kind` that `work` throws, which has to be one line and name `file`.
template <class Kind = Error, class Work>
std::string refusal(const std::filesystem::path& file, Work work) {
  try {
    work();
  } catch (const Kind& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr(file.string()));
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("\n")));
    return error.what();
  }
  return "(nothing was refused)";
}

inline void expect_near(const std::vector<KPoint>& actual, const std::vector<KPoint>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(actual[i].x, expected[i].x, 1e-4) << "sample " << i;
    ASSERT_NEAR(actual[i].y, expected[i].y, 1e-4) << "sample " << i;
  }
}

}  // namespace tactus::io
