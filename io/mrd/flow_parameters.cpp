#include "io/mrd/flow_parameters.hpp"

#include <fmt/core.h>

#include <cmath>

#include "io/text/text.hpp"

namespace tactus::io::mrd {
namespace {

/// Converters write 0 for what they do not know. `name` is in lower case.
std::optional<double> user_number(const SequenceParameters& sequence, const std::string& name) {
  for (const auto& [key, value] : sequence.user_numbers) {
    if (lower_case(key) == name && std::isnormal(static_cast<float>(value))) return value;
  }
  return std::nullopt;
}

}  // namespace

bool is_flow_parameter(std::string_view name) {
  const std::string lower = lower_case(name);
  // A longer number could be a patient's.
  const std::size_t end = lower.find_last_not_of("0123456789") + 1;
  const std::string stem = lower.substr(0, end);
  if (end == lower.size()) return stem == "venc" || stem == "venc_cm_s" || stem == "flow_dir";
  return lower.size() - end <= 2 && (stem == "venc_" || stem == "flow_dir_" || stem == "maxwellcoefficient_");
}

std::optional<double> stated_venc_cm_s(const SequenceParameters& sequence, int direction) {
  for (const std::string& name : {fmt::format("venc_{}", direction), std::string("venc_0"),
                                  std::string("venc_cm_s"), std::string("venc")}) {
    if (const std::optional<double> venc = user_number(sequence, name); venc > 0.0) return venc;
  }
  return std::nullopt;
}

std::optional<bool> is_through_plane(const SequenceParameters& sequence, int direction) {
  constexpr double kPhase = 1;
  constexpr double kRead = 2;
  const std::optional<double> axis =
      user_number(sequence, direction == 0 ? "flow_dir" : fmt::format("flow_dir_{}", direction));
  return axis ? std::optional(*axis != kPhase && *axis != kRead) : std::nullopt;
}

std::array<double, 4> maxwell_coefficients(const SequenceParameters& sequence, int direction) {
  std::array<double, 4> coefficients{};
  for (std::size_t number = direction * coefficients.size(); double& coefficient : coefficients)
    coefficient = user_number(sequence, fmt::format("maxwellcoefficient_{}", number++)).value_or(0);
  return coefficients;
}

}  // namespace tactus::io::mrd
