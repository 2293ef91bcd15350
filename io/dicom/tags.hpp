// The attributes that Tactus reads or writes, from DICOM PS3.6.
#pragma once

#include <cstdint>
#include <string_view>

namespace tactus::io::dicom {

struct Tag {
  std::uint32_t id;     ///< group and element
  std::string_view vr;  ///< value representation
};

/// Whether an explicit header gives this VR's length in 32 bits, not 16.
constexpr bool has_long_length(std::string_view vr) {
  return vr.starts_with('O') || vr == "SQ" || vr == "SV" || vr == "UC" || vr == "UN" || vr == "UR" ||
         vr == "UT" || vr == "UV";
}

inline constexpr std::uint32_t kItem = 0xFFFE'E000;
inline constexpr std::uint32_t kItemEnd = 0xFFFE'E00D;
inline constexpr std::uint32_t kSequenceEnd = 0xFFFE'E0DD;
inline constexpr std::uint32_t kUndefinedLength = 0xFFFF'FFFF;

inline constexpr Tag kMetaLength{0x0002'0000, "UL"};
inline constexpr Tag kMetaVersion{0x0002'0001, "OB"};
inline constexpr Tag kMediaStorageClassUid{0x0002'0002, "UI"};
inline constexpr Tag kMediaStorageInstanceUid{0x0002'0003, "UI"};
inline constexpr Tag kTransferSyntaxUid{0x0002'0010, "UI"};
inline constexpr Tag kImplementationClassUid{0x0002'0012, "UI"};

inline constexpr Tag kCharacterSet{0x0008'0005, "CS"};
inline constexpr Tag kImageType{0x0008'0008, "CS"};
inline constexpr Tag kSopClassUid{0x0008'0016, "UI"};
inline constexpr Tag kSopInstanceUid{0x0008'0018, "UI"};
inline constexpr Tag kStudyDate{0x0008'0020, "DA"};
inline constexpr Tag kSeriesDate{0x0008'0021, "DA"};
inline constexpr Tag kContentDate{0x0008'0023, "DA"};
inline constexpr Tag kAcquisitionDateTime{0x0008'002A, "DT"};
inline constexpr Tag kStudyTime{0x0008'0030, "TM"};
inline constexpr Tag kSeriesTime{0x0008'0031, "TM"};
inline constexpr Tag kAcquisitionTime{0x0008'0032, "TM"};
inline constexpr Tag kContentTime{0x0008'0033, "TM"};
inline constexpr Tag kAccessionNumber{0x0008'0050, "SH"};
inline constexpr Tag kModality{0x0008'0060, "CS"};
inline constexpr Tag kManufacturer{0x0008'0070, "LO"};
inline constexpr Tag kReferringPhysician{0x0008'0090, "PN"};
inline constexpr Tag kCodeValue{0x0008'0100, "SH"};
inline constexpr Tag kCodingScheme{0x0008'0102, "SH"};
inline constexpr Tag kCodeMeaning{0x0008'0104, "LO"};
inline constexpr Tag kStudyDescription{0x0008'1030, "LO"};
inline constexpr Tag kSeriesDescription{0x0008'103E, "LO"};
inline constexpr Tag kModelName{0x0008'1090, "LO"};
inline constexpr Tag kDisplayFrameRate{0x0008'2144, "IS"};
inline constexpr Tag kAnatomicRegion{0x0008'2218, "SQ"};
inline constexpr Tag kFrameType{0x0008'9007, "CS"};
inline constexpr Tag kPixelPresentation{0x0008'9205, "CS"};
inline constexpr Tag kVolumetricProperties{0x0008'9206, "CS"};
inline constexpr Tag kVolumeCalculation{0x0008'9207, "CS"};
inline constexpr Tag kComplexImageComponent{0x0008'9208, "CS"};
inline constexpr Tag kAcquisitionContrast{0x0008'9209, "CS"};

inline constexpr Tag kPatientName{0x0010'0010, "PN"};
inline constexpr Tag kPatientId{0x0010'0020, "LO"};
inline constexpr Tag kPatientBirthDate{0x0010'0030, "DA"};
inline constexpr Tag kPatientSex{0x0010'0040, "CS"};

inline constexpr Tag kCineRate{0x0018'0040, "IS"};
inline constexpr Tag kSliceThickness{0x0018'0050, "DS"};
inline constexpr Tag kKvp{0x0018'0060, "DS"};
inline constexpr Tag kEchoNumbers{0x0018'0086, "IS"};
inline constexpr Tag kDeviceSerialNumber{0x0018'1000, "LO"};
inline constexpr Tag kSoftwareVersions{0x0018'1020, "LO"};
inline constexpr Tag kProtocolName{0x0018'1030, "LO"};
inline constexpr Tag kTriggerTime{0x0018'1060, "DS"};
inline constexpr Tag kFrameTime{0x0018'1063, "DS"};
inline constexpr Tag kFrameTimeVector{0x0018'1065, "DS"};
inline constexpr Tag kSourceToDetector{0x0018'1110, "DS"};
inline constexpr Tag kSourceToPatient{0x0018'1111, "DS"};
inline constexpr Tag kTableHeight{0x0018'1130, "DS"};
inline constexpr Tag kTableMotion{0x0018'1134, "CS"};
inline constexpr Tag kExposure{0x0018'1152, "IS"};
inline constexpr Tag kRadiationSetting{0x0018'1155, "CS"};
inline constexpr Tag kImagerPixelSpacing{0x0018'1164, "DS"};
inline constexpr Tag kPositionerMotion{0x0018'1500, "CS"};
inline constexpr Tag kPositionerType{0x0018'1508, "CS"};
inline constexpr Tag kPositionerPrimaryAngle{0x0018'1510, "DS"};
inline constexpr Tag kPositionerSecondaryAngle{0x0018'1511, "DS"};
inline constexpr Tag kPrimaryAngleIncrement{0x0018'1520, "DS"};
inline constexpr Tag kSecondaryAngleIncrement{0x0018'1521, "DS"};
inline constexpr Tag kDetectorPrimaryAngle{0x0018'1530, "DS"};
inline constexpr Tag kDetectorSecondaryAngle{0x0018'1531, "DS"};
inline constexpr Tag kPatientPosition{0x0018'5100, "CS"};
inline constexpr Tag kDetectorTemperature{0x0018'7001, "DS"};
inline constexpr Tag kContentQualification{0x0018'9004, "CS"};
inline constexpr Tag kFrameAcquisitionDateTime{0x0018'9074, "DT"};
inline constexpr Tag kEffectiveEchoTime{0x0018'9082, "FD"};
inline constexpr Tag kMrEcho{0x0018'9114, "SQ"};
inline constexpr Tag kCardiacSynchronization{0x0018'9118, "SQ"};
inline constexpr Tag kFrameReferenceDateTime{0x0018'9151, "DT"};
inline constexpr Tag kSafetyStandardAgency{0x0018'9174, "CS"};
inline constexpr Tag kMrImageFrameType{0x0018'9226, "SQ"};
inline constexpr Tag kSourceToIsocentre{0x0018'9402, "FL"};
inline constexpr Tag kPositionerPosition{0x0018'9405, "SQ"};
inline constexpr Tag kTablePosition{0x0018'9406, "SQ"};
inline constexpr Tag kIsocentreReference{0x0018'9462, "SQ"};
inline constexpr Tag kTableXToIsocentre{0x0018'9466, "FL"};
inline constexpr Tag kTableYToIsocentre{0x0018'9467, "FL"};
inline constexpr Tag kTableZToIsocentre{0x0018'9468, "FL"};
inline constexpr Tag kTableRotation{0x0018'9469, "FL"};
inline constexpr Tag kTableHeadTilt{0x0018'9470, "FL"};
inline constexpr Tag kTableCradleTilt{0x0018'9471, "FL"};
inline constexpr Tag kXrayGeometry{0x0018'9476, "SQ"};

inline constexpr Tag kStudyUid{0x0020'000D, "UI"};
inline constexpr Tag kSeriesUid{0x0020'000E, "UI"};
inline constexpr Tag kStudyId{0x0020'0010, "SH"};
inline constexpr Tag kSeriesNumber{0x0020'0011, "IS"};
inline constexpr Tag kAcquisitionNumber{0x0020'0012, "IS"};
inline constexpr Tag kInstanceNumber{0x0020'0013, "IS"};
inline constexpr Tag kPatientOrientation{0x0020'0020, "CS"};
inline constexpr Tag kImagePosition{0x0020'0032, "DS"};
inline constexpr Tag kImageOrientation{0x0020'0037, "DS"};
inline constexpr Tag kFrameOfReferenceUid{0x0020'0052, "UI"};
inline constexpr Tag kLaterality{0x0020'0060, "CS"};
inline constexpr Tag kPositionReference{0x0020'1040, "LO"};
inline constexpr Tag kSliceLocation{0x0020'1041, "DS"};
inline constexpr Tag kStackId{0x0020'9056, "SH"};
inline constexpr Tag kInStackPosition{0x0020'9057, "UL"};
inline constexpr Tag kFrameAnatomy{0x0020'9071, "SQ"};
inline constexpr Tag kFrameLaterality{0x0020'9072, "CS"};
inline constexpr Tag kFrameContent{0x0020'9111, "SQ"};
inline constexpr Tag kPlanePosition{0x0020'9113, "SQ"};
inline constexpr Tag kPlaneOrientation{0x0020'9116, "SQ"};
inline constexpr Tag kTemporalPosition{0x0020'9128, "UL"};
inline constexpr Tag kNominalTriggerDelay{0x0020'9153, "FD"};
inline constexpr Tag kDimensionIndexValues{0x0020'9157, "UL"};
inline constexpr Tag kConcatenationUid{0x0020'9161, "UI"};
inline constexpr Tag kDimensionOrganizationUid{0x0020'9164, "UI"};
inline constexpr Tag kDimensionIndexPointer{0x0020'9165, "AT"};
inline constexpr Tag kFunctionalGroupPointer{0x0020'9167, "AT"};
inline constexpr Tag kDimensionOrganization{0x0020'9221, "SQ"};
inline constexpr Tag kDimensionIndex{0x0020'9222, "SQ"};
inline constexpr Tag kActualTriggerDelay{0x0020'9252, "FD"};
inline constexpr Tag kPatientOrientationInFrame{0x0020'9450, "SQ"};

inline constexpr Tag kSamplesPerPixel{0x0028'0002, "US"};
inline constexpr Tag kPhotometric{0x0028'0004, "CS"};
inline constexpr Tag kPlanarConfiguration{0x0028'0006, "US"};
inline constexpr Tag kNumberOfFrames{0x0028'0008, "IS"};
inline constexpr Tag kFrameIncrementPointer{0x0028'0009, "AT"};
inline constexpr Tag kRows{0x0028'0010, "US"};
inline constexpr Tag kColumns{0x0028'0011, "US"};
inline constexpr Tag kPixelSpacing{0x0028'0030, "DS"};
inline constexpr Tag kBitsAllocated{0x0028'0100, "US"};
inline constexpr Tag kBitsStored{0x0028'0101, "US"};
inline constexpr Tag kHighBit{0x0028'0102, "US"};
inline constexpr Tag kPixelRepresentation{0x0028'0103, "US"};
inline constexpr Tag kPaddingValue{0x0028'0120, "US"};
inline constexpr Tag kPaddingRangeLimit{0x0028'0121, "US"};
inline constexpr Tag kBurnedInAnnotation{0x0028'0301, "CS"};
inline constexpr Tag kIntensityRelationship{0x0028'1040, "CS"};
inline constexpr Tag kIntensitySign{0x0028'1041, "SS"};
inline constexpr Tag kWindowCenter{0x0028'1050, "DS"};
inline constexpr Tag kWindowWidth{0x0028'1051, "DS"};
inline constexpr Tag kRescaleIntercept{0x0028'1052, "DS"};
inline constexpr Tag kRescaleSlope{0x0028'1053, "DS"};
inline constexpr Tag kRescaleType{0x0028'1054, "LO"};
inline constexpr Tag kVoiLutFunction{0x0028'1056, "CS"};
inline constexpr Tag kRedPaletteDescriptor{0x0028'1101, "US"};
inline constexpr Tag kRedPalette{0x0028'1201, "OW"};
inline constexpr Tag kGreenPalette{0x0028'1202, "OW"};
inline constexpr Tag kBluePalette{0x0028'1203, "OW"};
inline constexpr Tag kLossyCompression{0x0028'2110, "CS"};
inline constexpr Tag kModalityLut{0x0028'3000, "SQ"};
inline constexpr Tag kLutDescriptor{0x0028'3002, "US"};
inline constexpr Tag kLutData{0x0028'3006, "OW"};
inline constexpr Tag kPixelMeasures{0x0028'9110, "SQ"};
inline constexpr Tag kFrameVoiLut{0x0028'9132, "SQ"};
inline constexpr Tag kPixelValueTransformation{0x0028'9145, "SQ"};
inline constexpr Tag kIntensityLut{0x0028'9422, "SQ"};
inline constexpr Tag kFramePixelProperties{0x0028'9443, "SQ"};
inline constexpr Tag kLutFunction{0x0028'9474, "CS"};

inline constexpr Tag kAcquisitionContext{0x0040'0555, "SQ"};
inline constexpr Tag kPresentationLutShape{0x2050'0020, "CS"};
inline constexpr Tag kImagePlanePixelSpacing{0x3002'0011, "DS"};
inline constexpr Tag kTableTopVertical{0x300A'0128, "DS"};
inline constexpr Tag kTableTopLongitudinal{0x300A'0129, "DS"};
inline constexpr Tag kTableTopLateral{0x300A'012A, "DS"};
inline constexpr Tag kSharedGroups{0x5200'9229, "SQ"};
inline constexpr Tag kPerFrameGroups{0x5200'9230, "SQ"};
inline constexpr Tag kPixelData{0x7FE0'0010, "OW"};

}  // namespace tactus::io::dicom
