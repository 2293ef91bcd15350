// What `replay --report`, `replay --plot` and `bench --json` write. See docs/commands.md.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocols/pipeline/pipeline.hpp"
#include "tools/latency/frame_tally.hpp"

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
  std::string protocol = {};
  std::map<std::string, double> figures = {};
  std::vector<StepTime> steps = {};
};

std::string to_json(const ReplayReport& report);
std::string to_json(const std::vector<BenchResult>& results);

/// Draws an SVG picture of a scan that has ended: its latency against the deadline, and where the time went.
std::string plot_latency(const FrameStatistics& frames, double deadline_ms, const std::string& title);

}  // namespace tactus::tools
