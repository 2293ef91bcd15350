// The JSON document of `register`. See docs/registration.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "recon/registration/registration.hpp"

namespace tactus::tools {

inline const char* name_of(Measure measure) {
  return measure == Measure::kGradientCorrelation ? "gc" : "ncc";
}

/// `frame` is that of a live scan.
std::string pose_json(const registration::Problem& problem, const registration::Options& options,
                      const registration::Result& result, std::optional<std::uint64_t> frame = {});

}  // namespace tactus::tools
