#include "io/formats/dicom/mr/quantity_attributes.hpp"

namespace tactus::io::dicom {

PixelTerms pixel_terms(ImageKind kind) {
  switch (kind) {
    case ImageKind::kPhase:
      return {.component = "PHASE"};
    case ImageKind::kVelocity:
      return {"VELOCITY", "VELOCITY", "PHASE", "FLOW_ENCODED"};
    case ImageKind::kTemperatureChange:
      return {"TEMPERATURE", "TEMPERATURE", "PHASE"};
    case ImageKind::kTemperatureUncertainty:
      return {"TEMPERATURE", "STD_DEVIATION", "PHASE"};
    case ImageKind::kThermalDose:
      return {"TEMPERATURE", "ADDITION", "PHASE"};
    default:
      return {};
  }
}

Attribute real_world_mapping(const Quantity& quantity, double slope, double intercept) {
  // A unit's code may serve as its meaning (PS3.16 7.2.2).
  return nested(DCM_RealWorldValueMappingSequence,
                {{DCM_LUTExplanation, quantity.description},
                 {DCM_LUTLabel, quantity.label},
                 coded(DCM_MeasurementUnitsCodeSequence, quantity.units, "UCUM", quantity.units),
                 {DCM_RealWorldValueFirstValueMapped, {1}},
                 {DCM_RealWorldValueLastValueMapped, {UINT16_MAX}},
                 {DCM_RealWorldValueIntercept, {intercept}},
                 {DCM_RealWorldValueSlope, {slope}}});
}

}  // namespace tactus::io::dicom
