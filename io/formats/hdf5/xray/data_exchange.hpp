// Where Data Exchange keeps things, for its reader and its writer.
#pragma once

#include <array>

#include "io/scan.hpp"

namespace tactus::io::hdf5 {

struct ExchangeStack {
  Exposure exposure;
  const char* frames;
  const char* temperatures;  ///< Tactus adds these to the convention.
};

/// The stacks are read in this order.
inline constexpr std::array<ExchangeStack, 3> kExchangeStacks{{
    {Exposure::kDark, "exchange/data_dark", "exchange/temperature_dark"},
    {Exposure::kFlat, "exchange/data_white", "exchange/temperature_white"},
    {Exposure::kImage, "exchange/data", "exchange/temperature"},
}};

inline constexpr const char* kExchangeDetector = "measurement/instrument/detector";

}  // namespace tactus::io::hdf5
