// The part of an MRD XML header that Tactus uses.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/scan.hpp"

namespace tactus::io::mrd {

struct EncodingSpace {
  std::array<int, 2> matrix{};
  std::array<float, 3> field_of_view_mm{};  ///< zeros where unknown
  int partitions = 1;                       ///< the matrix along z
};

/// One `encoding` element. A limit that it leaves out is 0.
struct EncodingHeader {
  EncodingSpace encoded;
  EncodingSpace recon;
  std::string trajectory = "other";  ///< cartesian, epi, radial, goldenangle, spiral or other
  std::optional<int> center_line;
  int first_partition = 0;
  int last_partition = 0;
  int center_partition = 0;
  int simultaneous_slices = 1;
  /// Each `spacing` of `multiband` lists how far the slices lie from their readouts' position.
  std::vector<std::vector<float>> slice_offsets_mm = {};
  // Of the following members, only `last_contrast` and `last_set` are written.
  int first_line = 0;
  int last_line = 0;
  int last_average = 0;
  int last_slice = 0;
  int last_contrast = 0;
  int last_phase = 0;
  int last_repetition = 0;
  int last_set = 0;
  int last_segment = 0;
  int acceleration = 1;  ///< across the lines
  double delta_kz = 0;
  std::string multiband_calibration;  ///< in lower case
  std::string calibration_mode;       ///< in lower case
  std::string trajectory_identifier;  ///< the trajectoryDescription's identifier, in lower case
  std::map<std::string, double> trajectory_parameters;

  bool has_separate_reference() const {
    return calibration_mode == "separate" || calibration_mode == "external";
  }
  bool is_conventional_epi() const { return trajectory_identifier == "conventionalepi"; }
};

/// A header as the source states it, which the normalizer then judges. Its base is the encoding that is
/// reconstructed.
struct ScanHeader : EncodingHeader {
  int coils = 0;
  float relative_noise_bandwidth = 1;
  std::optional<double> repetition_time_ms;
  Study study;  ///< read, but not written
  /// Some formats store all of Cartesian k-space, sampled or not. The XML has this as a user parameter.
  bool zeros_are_unsampled = false;
  // Of the following members, only `sequence` is written.
  SequenceParameters sequence = {};
  std::vector<std::string> coil_names = {};
  std::optional<double> echo_spacing_ms = {};
  int echo_train_length = 0;
  std::vector<EncodingHeader> encodings = {};  ///< all encodings, by `encoding_space_ref`
  std::string vendor;                          ///< in lower case
  std::string sequence_type;                   ///< in lower case
  std::string diffusion_dimension;
  int retro_gated_images = 0;  ///< the heart phases that retrospective gating is to give, if stated
  /// Whether a Pulseq sequence has given the header and placed the samples, so that both are exact. The XML
  /// has this as a user parameter.
  bool is_from_pulseq = false;

  const EncodingHeader& encoding() const { return *this; }
  EncodingHeader& encoding() { return *this; }
  bool is_made_by(std::string_view name) const { return vendor.find(name) != std::string::npos; }
  bool is_siemens() const { return is_made_by("siemens"); }
};

/// Takes the first encoding as its base. Throws an Error if the text is no such header.
ScanHeader parse_scan_header(std::string_view xml);

/// Rewrites the header of spokes that a converter has described as Cartesian lines. The image becomes square,
/// and all else stays as it is.
std::string relabel_as_radial(std::string_view xml);

std::string format_scan_header(const ScanHeader& header);

}  // namespace tactus::io::mrd
