#include "io/image_kinds.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tactus::io {
namespace {

constexpr std::array<Quantity, 4> kQuantities{{
    {ImageKind::kVelocity, "velocity", "VELOCITY", "Velocity in cm/s", "cm/s", true, 150},
    {ImageKind::kTemperatureChange, "temperature_change", "DELTA_T", "Temperature change in K", "K", true,
     30},
    {ImageKind::kTemperatureUncertainty, "temperature_uncertainty", "SIGMA_T",
     "Standard deviation of temperature in K", "K", false, 4},
    // Tissue is usually taken to die at 240 minutes.
    {ImageKind::kThermalDose, "thermal_dose", "CEM43", "Thermal dose (CEM43) in min", "min", false, 240},
}};

}  // namespace

const Quantity* quantity_of(ImageKind kind) {
  const auto found = std::ranges::find(kQuantities, kind, &Quantity::kind);
  return found == kQuantities.end() ? nullptr : &*found;
}

const Quantity* quantity_named(std::string_view name) {
  const auto found = std::ranges::find(kQuantities, name, &Quantity::name);
  return found == kQuantities.end() ? nullptr : &*found;
}

float missing_value(ImageKind kind) { return quantity_of(kind) != nullptr ? NAN : 0; }

}  // namespace tactus::io
