#include "protocols/stages/flow/flow_header.hpp"

#include <fmt/core.h>

#include <cmath>

#include "io/text/text.hpp"

namespace tactus::protocols {
namespace {

/// Converters write 0 for what they do not know. `name` is in lower case.
std::optional<double> user_number(const io::SequenceParameters& sequence, const std::string& name) {
  for (const auto& [key, value] : sequence.user_numbers) {
    if (io::lower_case(key) == name && std::isnormal(static_cast<float>(value))) return value;
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> stated_venc_cm_s(const io::SequenceParameters& sequence, int direction) {
  for (const std::string& name : {fmt::format("venc_{}", direction), std::string("venc_0"),
                                  std::string("venc_cm_s"), std::string("venc")}) {
    if (const std::optional<double> venc = user_number(sequence, name); venc > 0.0) return venc;
  }
  return std::nullopt;
}

std::optional<bool> is_through_plane(const io::SequenceParameters& sequence, int direction) {
  constexpr double kPhase = 1;
  constexpr double kRead = 2;
  const std::optional<double> axis =
      user_number(sequence, direction == 0 ? "flow_dir" : fmt::format("flow_dir_{}", direction));
  return axis ? std::optional(*axis != kPhase && *axis != kRead) : std::nullopt;
}

flow::MaxwellCoefficients maxwell_coefficients(const io::SequenceParameters& sequence, int direction) {
  flow::MaxwellCoefficients coefficients{};
  for (std::size_t number = direction * coefficients.size(); double& coefficient : coefficients)
    coefficient = user_number(sequence, fmt::format("maxwellcoefficient_{}", number++)).value_or(0);
  return coefficients;
}

}  // namespace tactus::protocols
