// One readout as MRD (ISMRMRD) version 1 defines it. Every raw format is read into this form.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/complex.hpp"

namespace tactus::io::mrd {

/// The standard numbers its flags from 1.
constexpr std::uint64_t flag(int number) { return std::uint64_t{1} << (number - 1); }

inline constexpr std::uint64_t kFirstInSlice = flag(7);
inline constexpr std::uint64_t kLastInSlice = flag(8);
inline constexpr std::uint64_t kFirstInRepetition = flag(13);
inline constexpr std::uint64_t kLastInRepetition = flag(14);
inline constexpr std::uint64_t kNoise = flag(19);
inline constexpr std::uint64_t kCalibration = flag(20);
inline constexpr std::uint64_t kCalibrationAndImaging = flag(21);
inline constexpr std::uint64_t kReverse = flag(22);
inline constexpr std::uint64_t kNavigator = flag(23);
inline constexpr std::uint64_t kPhaseCorrection = flag(24);
inline constexpr std::uint64_t kFeedback = flag(26) | flag(28);
inline constexpr std::uint64_t kDummy = flag(27);
inline constexpr std::uint64_t kSurfaceCoilCorrection = flag(29);
inline constexpr std::uint64_t kPhaseStabilization = flag(30) | flag(31);
inline constexpr std::uint64_t kNoImage =
    kNavigator | kPhaseCorrection | kFeedback | kDummy | kSurfaceCoilCorrection | kPhaseStabilization;
inline constexpr std::uint64_t kCompressed = flag(53) | flag(54) | flag(55) | flag(56);

// The layout of the wire. Members wider than two bytes may be misaligned: copy them, take no references.
#pragma pack(push, 2)
struct EncodingCounters {
  std::uint16_t kspace_encode_step_1;
  std::uint16_t kspace_encode_step_2;
  std::uint16_t average;
  std::uint16_t slice;
  std::uint16_t contrast;
  std::uint16_t phase;
  std::uint16_t repetition;
  std::uint16_t set;
  std::uint16_t segment;
  std::array<std::uint16_t, 8> user;
};

struct AcquisitionHeader {
  std::uint16_t version;
  std::uint64_t flags;
  std::uint32_t measurement_uid;
  std::uint32_t scan_counter;
  std::uint32_t acquisition_time_stamp;
  std::array<std::uint32_t, 3> physiology_time_stamp;
  std::uint16_t number_of_samples;
  std::uint16_t available_channels;
  std::uint16_t active_channels;
  std::array<std::uint64_t, 16> channel_mask;
  std::uint16_t discard_pre;
  std::uint16_t discard_post;
  std::uint16_t center_sample;
  std::uint16_t encoding_space_ref;
  std::uint16_t trajectory_dimensions;
  float sample_time_us;
  std::array<float, 3> position;
  std::array<float, 3> read_dir;
  std::array<float, 3> phase_dir;
  std::array<float, 3> slice_dir;
  std::array<float, 3> patient_table_position;
  EncodingCounters idx;
  std::array<std::int32_t, 8> user_int;
  std::array<float, 8> user_float;

  bool has_any(std::uint64_t wanted) const { return (flags & wanted) != 0; }
  bool is_only_calibration() const { return has_any(kCalibration) && !has_any(kCalibrationAndImaging); }
};
#pragma pack(pop)
static_assert(sizeof(AcquisitionHeader) == 340);

/// A view of a reader's buffers, which hold as much as the header says.
struct Acquisition {
  alignas(8) AcquisitionHeader header{};  ///< This aligns the header's channel mask.
  const float* trajectory = nullptr;      ///< [sample][axis]
  const Complex* data = nullptr;          ///< [coil][sample]
  std::size_t coil_stride = 0;            ///< from a coil's first sample to the next coil's
};

}  // namespace tactus::io::mrd
