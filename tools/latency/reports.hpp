// The JSON documents of `replay --report` and `bench --json`. See docs/commands.md.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocols/model/protocol.hpp"
#include "tools/latency/frame_tally.hpp"
#include "tools/latency/step_times.hpp"

namespace tactus::tools {

struct ReplayReport {
  std::string input;
  std::string device;
  protocols::Protocol protocol;
  io::ScanDescription scan;
  Extent matrix{};  ///< of the images
  long frames = 0;
  double setup_ms = 0;  ///< until the first image
  double total_ms = 0;
  std::vector<StepTime> steps;
  std::map<io::SeriesKey, protocols::Findings> series;
  std::vector<std::string> notes;
  std::map<std::string, double> pace;  ///< empty unless paced
  FrameStatistics paced_frames;
};

struct BenchResult {
  std::string device;
  std::string name;
  std::string protocol;
  std::map<std::string, double> figures;
  std::vector<StepTime> steps;
};

std::string to_json(const ReplayReport& report);
std::string to_json(const std::vector<BenchResult>& results);

}  // namespace tactus::tools
