// The part of an MRD XML header that Tactus uses.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/study.hpp"

namespace tactus::io::mrd {

struct EncodingSpace {
  std::array<int, 2> matrix{};
  std::array<float, 3> field_of_view_mm{};  ///< zeros where unknown
};

/// As the source states it; the normalizer judges it.
struct ScanHeader {
  EncodingSpace encoded;
  EncodingSpace recon;
  std::string trajectory = "other";  ///< cartesian, epi, radial, goldenangle, spiral or other
  std::optional<int> center_line;
  int last_average = 0;
  int last_slice = 0;  ///< read, but not written
  int coils = 0;
  float relative_noise_bandwidth = 1;
  std::optional<double> repetition_time_ms;
  Study study;  ///< read, but not written
  /// For formats that store all of Cartesian k-space, sampled or not. A user parameter in the XML.
  bool zeros_are_unsampled = false;
  // Read, but not written.
  int first_line = 0;
  int last_line = 0;
  std::vector<std::string> coil_names = {};
  std::string vendor = {};
  std::optional<double> echo_spacing_ms = {};
  int echo_train_length = 0;
};

/// Reads the first encoding. Throws an Error if the text is no such header.
ScanHeader parse_scan_header(std::string_view xml);

/// For spokes that a converter has described as Cartesian lines: a square image, and all else as it is.
std::string relabel_as_radial(std::string_view xml);

std::string format_scan_header(const ScanHeader& header);

}  // namespace tactus::io::mrd
