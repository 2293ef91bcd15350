// A fixture that runs the program in a folder of its own. Images are read back with libismrmrd.
#pragma once

#include <gmock/gmock.h>
#include <ismrmrd/dataset.h>

#include <iterator>
#include <set>

#include "process.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {

namespace fs = std::filesystem;

class Program : public testing::Test {
 protected:
  static std::vector<std::string> split(const std::string& line) {
    std::istringstream words(line);
    return {std::istream_iterator<std::string>(words), {}};
  }

  Outcome run(const std::string& line) const { return Process(folder.path(), split(line)).wait(); }

  Outcome succeed(const std::string& line) const {
    Outcome outcome = run(line);
    EXPECT_EQ(outcome.status, 0) << line << ": " << outcome.messages;
    return outcome;
  }

  void fail(const std::string& line, int status, const std::string& cause) const {
    const std::set<fs::path> before = files();
    const Outcome outcome = run(line);
    EXPECT_EQ(outcome.status, status) << line;
    EXPECT_THAT(outcome.messages, testing::HasSubstr(cause));
    EXPECT_EQ(files(), before) << line;
  }

  void simulate(const std::string& options) const {
    succeed("phantom --plain --matrix 64 --coils 4 --spokes 21 " + options);
  }

  std::vector<float> image(const std::string& file, int index) const {
    ISMRMRD::Image<float> result;
    ISMRMRD::Dataset((folder / file).c_str(), "dataset", false).readImage("image_0", index, result);
    return {result.begin(), result.end()};
  }

  double error(const std::string& file, const std::string& reference, int index) const {
    ImageError result;
    result.add(image(file, index), image(reference, index));
    return result.error();
  }

  std::set<fs::path> files() const {
    return {fs::directory_iterator(folder.path()), fs::directory_iterator()};
  }

  ScratchFolder folder;
};

}  // namespace tactus::tools
