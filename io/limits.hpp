// What an input may claim, checked before anything is allocated. The docs list the same numbers.
#pragma once

#include <cstddef>

namespace tactus::io {

inline constexpr int kMaxMatrix = 4096;
inline constexpr int kMaxDetectorMatrix = 8192;
inline constexpr int kMaxEncodedMatrix = 65535;
inline constexpr int kMaxCoils = 256;
inline constexpr int kMaxSamplesPerReadout = 65535;
inline constexpr std::size_t kMaxSeries = 256;
inline constexpr std::size_t kMebibyte = 1 << 20;
/// This limits all unfinished frames together. It also keeps every index into a frame within an int.
inline constexpr std::size_t kMaxKspaceBytes = 1024 * kMebibyte;
inline constexpr std::size_t kMaxHeaderBytes = 16 * kMebibyte;
/// This limits a DICOM file's attributes in memory, to those of some 20000 enhanced frames.
inline constexpr std::size_t kMaxDicomAttributeBytes = 256 * kMebibyte;
/// This limits the JSON of a scan's or a job's geometry, to some 25000 views with all digits.
inline constexpr std::size_t kMaxGeometryBytes = 8 * kMebibyte;
/// This limits a file that a recording's setting names.
inline constexpr std::size_t kMaxSideFileBytes = 2048 * kMebibyte;
inline constexpr int kMaxVolumeSide = 8192;
/// This limit also keeps every index into a volume within an int.
inline constexpr std::size_t kMaxVoxels = 1 << 30;
/// This limits any position or length. It keeps their products finite, in floats too.
inline constexpr double kMaxDistanceMm = 1e7;

}  // namespace tactus::io
