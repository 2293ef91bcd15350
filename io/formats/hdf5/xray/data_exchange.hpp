// Where Data Exchange keeps things, for its reader and its writer.
#pragma once

#include <array>

#include "io/scan.hpp"

namespace tactus::io::hdf5 {

struct ExchangeStack {
  Exposure exposure;
  const char* frames;
  // Tactus adds these two to the convention.
  const char* temperatures;
  const char* carm;  ///< is a group with a list for each of a CarmPosition's attributes
};

/// The stacks are read in this order.
inline constexpr std::array<ExchangeStack, 3> kExchangeStacks{{
    {Exposure::kDark, "exchange/data_dark", "exchange/temperature_dark", "exchange/c_arm_dark"},
    {Exposure::kFlat, "exchange/data_white", "exchange/temperature_white", "exchange/c_arm_white"},
    {Exposure::kImage, "exchange/data", "exchange/temperature", "exchange/c_arm"},
}};

// These lists hold an index into kDetectorOrientations, and 1 for the second plane.
inline constexpr const char* kExchangeOrientation = "DetectorOrientation";
inline constexpr const char* kExchangePlane = "DetectorPlane";

inline constexpr const char* kExchangeDetector = "measurement/instrument/detector";

}  // namespace tactus::io::hdf5
