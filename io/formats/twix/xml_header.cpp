#include "io/formats/twix/xml_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "io/formats/twix/physiology.hpp"
#include "io/formats/twix/study.hpp"
#include "io/ingest/cartesian/early_ends.hpp"
#include "io/limits.hpp"
#include "io/mrd/study_header.hpp"
#include "io/text/text.hpp"

namespace tactus::io::twix {
namespace {

constexpr int kRadial = 2;
constexpr int kTrapezoidalRamps = 2;
constexpr int kSinusoidalRamps = 4;

template <class Value>
void add(pugi::xml_node parent, const char* name, const Value& value) {
  parent.append_child(name).text() = fmt::to_string(value).c_str();
}

template <class Value>
void add_parameter(pugi::xml_node parent, const char* name, Value value) {
  pugi::xml_node parameter =
      parent.append_child(std::is_integral_v<Value> ? "userParameterLong" : "userParameterDouble");
  add(parameter, "name", name);
  add(parameter, "value", value);
}

/// The schema's counts have 16 bits.
int as_count(double value) { return value > 0 ? std::lround(std::min<double>(value, UINT16_MAX)) : 0; }

double or_else(double value, double otherwise) { return value > 0 ? value : otherwise; }

struct Space {
  std::array<double, 3> matrix;
  std::array<double, 3> field_of_view_mm;
};

void add_space(pugi::xml_node parent, const Space& space) {
  constexpr std::array kAxes{"x", "y", "z"};
  const pugi::xml_node matrix = parent.append_child("matrixSize");
  const pugi::xml_node extent = parent.append_child("fieldOfView_mm");
  for (int axis = 0; axis < 3; ++axis) {
    add(matrix, kAxes[axis], std::max(1, as_count(space.matrix[axis])));
    add(extent, kAxes[axis], static_cast<float>(space.field_of_view_mm[axis]));
  }
}

class EncodingWriter {
 public:
  EncodingWriter(const Parameters& parameters, const RecordHeader& first)
      : parameters_(parameters), first_(first) {}

  void write(pugi::xml_node encoding) const {
    write_spaces(encoding);
    write_limits(encoding.append_child("encodingLimits"));
    write_trajectory(encoding);
    if (describes_readouts()) write_parallel_imaging(encoding.append_child("parallelImaging"));
  }

 private:
  double stated(std::string_view key) const { return parameters_.protocol_number(key); }
  double derived(std::string_view name) const { return parameters_.derived_number(name); }

  /// Every protocol has a number of radial views, but only radial scans use it.
  double stated_lines() const {
    const double lines = or_else(derived("iNoOfFourierLines"), stated("sKSpace.lPhaseEncodingLines"));
    return trajectory_ == kRadial && !is_pulseq_ ? or_else(stated("sKSpace.lRadialViews"), lines) : lines;
  }

  /// Pulseq's interpreter fills in the protocol only from a sequence's labels. Otherwise it declares one
  /// line, and the rest is whatever was on the screen.
  bool describes_readouts() const {
    if (!is_pulseq_) return columns_ > 0;
    const double samples = ramps_ == kTrapezoidalRamps ? derived("alRegridDestSamples") : first_.samples;
    return lines_ > 1 && first_.centre_line > 0 && samples == columns_ * oversampling_;
  }

  void write_spaces(pugi::xml_node encoding) const {
    const double read_mm = stated("sSliceArray.asSlice[0].dReadoutFOV");
    const double phase_mm = stated("sSliceArray.asSlice[0].dPhaseFOV");
    // Otherwise a readout is taken to cross k-space once, unless it is as long as a spiral.
    constexpr double kMostGuessedColumns = 512;
    const double columns =
        describes_readouts() ? columns_ : std::min<double>(first_.samples, kMostGuessedColumns);
    const double rows = read_mm > 0 && phase_mm > 0 ? std::round(columns * phase_mm / read_mm) : columns;
    Space recon{{columns, rows, 1}, {read_mm, phase_mm, stated("sSliceArray.asSlice[0].dThickness")}};
    Space encoded = recon;
    if (describes_readouts()) {
      const double extra_phase =
          or_else(derived("phaseOversampling"), stated("sKSpace.dPhaseOversamplingForDialog"));
      const std::array factors{oversampling_, 1 + or_else(extra_phase, 0)};
      for (const int axis : {0, 1}) {
        encoded.matrix[axis] *= factors[axis];
        encoded.field_of_view_mm[axis] *= factors[axis];
      }
    }
    if (partitions_ > 1) {
      recon.matrix[2] = stated("sKSpace.lImagesPerSlab");
      encoded.matrix[2] = or_else(derived("i3DFTLength"), partitions_);
      encoded.field_of_view_mm[2] *= 1 + stated("sKSpace.dSliceOversamplingForDialog");
    }
    add_space(encoding.append_child("encodedSpace"), encoded);
    add_space(encoding.append_child("reconSpace"), recon);
  }

  void write_limits(pugi::xml_node limits) const {
    if (!describes_readouts()) return;
    const auto add_limit = [&](const char* name, double count, double centre = 0) {
      const pugi::xml_node limit = limits.append_child(name);
      add(limit, "minimum", 0);
      add(limit, "maximum", as_count(count - 1));
      add(limit, "center", as_count(centre));
    };
    // With partial Fourier, the lines may count from the first one that is measured. The readouts know.
    const double middle_line = std::floor(stated("sKSpace.lPhaseEncodingLines") / 2);
    add_limit("kspace_encoding_step_1", lines_, or_else(first_.centre_line, middle_line));
    add_limit("kspace_encoding_step_2", partitions_, first_.centre_partition);
    add_limit("average", stated("lAverages"));
    add_limit("slice", stated("sSliceArray.lSize"));
    add_limit("contrast", stated("lContrasts"));
    add_limit("phase", stated("sPhysioImaging.lPhases"));
    add_limit("repetition", stated("lRepetitions") + 1);
    add_limit("set", derived("iNSet"));
    add_limit("segment", segments());
  }

  /// The protocol states either the shots, or the lines in each.
  double segments() const {
    constexpr int kStatesShots = 2;
    if (stated("sFastImaging.ucSegmentationMode") == kStatesShots) return stated("sFastImaging.lShots");
    const double lines_in_shot = stated("sFastImaging.lSegments");
    return lines_in_shot > 1 ? std::ceil(lines_ * or_else(partitions_, 1) / lines_in_shot) : 1;
  }

  void write_trajectory(pugi::xml_node encoding) const {
    const auto describe = [&](const char* trajectory, const char* identifier) {
      add(encoding, "trajectory", trajectory);
      const pugi::xml_node description = encoding.append_child("trajectoryDescription");
      add(description, "identifier", identifier);
      return description;
    };
    if (!describes_readouts() && is_pulseq_) {
      describe("other", "Pulseq");
    } else if (!describes_readouts() || trajectory_ > 1 || lines_ <= 1) {
      add(encoding, "trajectory", trajectory_ == kRadial ? "radial" : trajectory_ == 4 ? "spiral" : "other");
    } else if (ramps_ == kTrapezoidalRamps) {
      write_ramps(describe("epi", "ConventionalEPI"));
    } else if (ramps_ == kSinusoidalRamps) {
      describe("epi", "SinusoidalEPI");
    } else {
      add(encoding, "trajectory", "cartesian");
    }
  }

  void write_ramps(pugi::xml_node description) const {
    add_parameter(description, "etl", as_count(std::min(stated("sFastImaging.lEPIFactor"), lines_)));
    add_parameter(description, "rampUpTime", as_count(derived("alRegridRampupTime")));
    add_parameter(description, "rampDownTime", as_count(derived("alRegridRampdownTime")));
    add_parameter(description, "flatTopTime", as_count(derived("alRegridFlattopTime")));
    add_parameter(description, "acqDelayTime", as_count(derived("alRegridDelaySamplesTime")));
    add_parameter(description, "numSamples", first_.samples);
    const double dwell_us = derived("aflRegridADCDuration") / std::max<int>(1, first_.samples);
    add_parameter(description, "dwellTime", or_else(dwell_us, stated("sRXSPEC.alDwellTime[0]") / 1000));
  }

  void write_parallel_imaging(pugi::xml_node parallel) const {
    const pugi::xml_node factors = parallel.append_child("accelerationFactor");
    add(factors, "kspace_encoding_step_1", std::max(1, as_count(stated("sPat.lAccelFactPE"))));
    add(factors, "kspace_encoding_step_2", std::max(1, as_count(stated("sPat.lAccelFact3D"))));
    const int mode = as_count(stated("sPat.ucRefScanMode"));
    if (mode == 16 || mode == 32 || mode == 64) {
      add(parallel, "calibrationMode", "interleaved");
      add(parallel, "interleavingDimension", mode == 16 ? "average" : mode == 32 ? "repetition" : "phase");
    } else {
      add(parallel, "calibrationMode",
          mode == 2                ? "embedded"
          : mode == 4 || mode == 8 ? "separate"
                                   : "other");
    }
  }

  const Parameters& parameters_;
  const RecordHeader& first_;
  bool is_pulseq_ = is_pulseq(parameters_);
  double columns_ = stated("sKSpace.lBaseResolution");
  double oversampling_ = or_else(derived("flReadoutOSFactor"), 2);
  int trajectory_ = as_count(stated("sKSpace.ucTrajectory"));  // 1 is Cartesian.
  double lines_ = stated_lines();
  double partitions_ = derived("iNoOfFourierPartitions");
  int ramps_ = as_count(derived("alRegridMode"));
};

void write_system(pugi::xml_node system, const Parameters& parameters, int channels) {
  constexpr double kRelativeNoiseBandwidth = 0.793;
  add(system, "systemVendor", "SIEMENS");
  if (const std::string model = parameters.derived_text("ManufacturersModelName"); !model.empty())
    add(system, "systemModel", model);
  if (const double tesla = parameters.derived_number("flMagneticFieldStrength"); tesla > 0)
    add(system, "systemFieldStrength_T", tesla);
  add(system, "relativeReceiverNoiseBandwidth", kRelativeNoiseBandwidth);
  add(system, "receiverChannels", channels);
  for (int number = 0; const std::string& name : coil_names(parameters, channels)) {
    const pugi::xml_node label = system.append_child("coilLabel");
    add(label, "coilNumber", number++);
    add(label, "coilName", name);
  }
}

/// Returns the name that siemens_to_ismrmrd has for a kind of spectroscopy, or null for other sequences.
const char* spectroscopy_type(const Parameters& parameters) {
  constexpr int kChemicalShiftImaging = 16;
  constexpr int kFreeInductionDecay = 32;
  const int type = as_count(parameters.protocol_number("ucSequenceType"));
  const std::string path = lower_case(parameters.protocol_text("tSequenceFileName"));
  // The path's backslashes have become spaces.
  const std::string name = fmt::format("_{}_", path.substr(path.find_last_of(" /") + 1));
  // Not every sequence states its type.
  const auto is_named = [&](const char* word) { return type == 0 && name.find(word) != std::string::npos; };
  if (type == kChemicalShiftImaging || is_named("_csi_")) return "ChemicalShiftImaging";
  return type == kFreeInductionDecay || is_named("_svs_") ? "FID" : nullptr;
}

void write_sequence(pugi::xml_node sequence, const Parameters& parameters) {
  constexpr int kNoInversion = 4;
  const auto add_positive = [&](const char* name, double value) {
    if (value > 0) add(sequence, name, value);
  };
  add_positive("TR", parameters.protocol_number("alTR[0]") / 1000);
  // The protocol keeps the times of echoes and inversions that are switched off.
  for (int echo = 0; echo < std::max(1, as_count(parameters.protocol_number("lContrasts"))); ++echo)
    add_positive("TE", parameters.protocol_number(fmt::format("alTE[{}]", echo)) / 1000);
  if (parameters.protocol_number("sPrepPulses.ucInversion") != kNoInversion)
    add_positive("TI", parameters.protocol_number("alTI[0]") / 1000);
  add_positive("flipAngle_deg", parameters.protocol_number("adFlipAngleDegree[0]"));
  if (const char* const type = spectroscopy_type(parameters)) add(sequence, "sequence_type", type);
  add_positive("echo_spacing", parameters.derived_number("lEchoSpacing") / 1000);
}

/// The first direction has the names that Gadgetron reads. The schema wants whole numbers before the others.
void write_flow_encoding(pugi::xml_node user, const Parameters& parameters) {
  constexpr int kMostDirections = 16;
  constexpr std::size_t kMostCoefficients = 16;
  const int directions =
      std::min(as_count(parameters.protocol_number("sAngio.sFlowArray.lSize")), kMostDirections);
  for (int index = 0; index < directions; ++index) {
    const auto stated = [&](const char* key) {
      return as_count(parameters.protocol_number(fmt::format("sAngio.sFlowArray.asElm[{}].{}", index, key)));
    };
    add_parameter(user, fmt::format("VENC_{}", index).c_str(), stated("nVelocity"));
    if (const int axis = stated("nDir"); axis > 0)
      add_parameter(user, index == 0 ? "Flow_Dir" : fmt::format("Flow_Dir_{}", index).c_str(), axis);
  }
  const std::vector<double> coefficients = parameters.derived_numbers("aflMaxwellCoefficients");
  for (std::size_t index = 0; index < std::min(coefficients.size(), kMostCoefficients); ++index) {
    if (coefficients[index] != 0 && !is_pulseq(parameters))
      add_parameter(user, fmt::format("MaxwellCoefficient_{}", index).c_str(), coefficients[index]);
  }
}

void write_user_parameters(pugi::xml_node user, const Parameters& parameters) {
  constexpr int kNoSignal = 1;
  constexpr int kRetrospective = 8;
  const auto stated = [&](std::string_view key) { return as_count(parameters.protocol_number(key)); };
  if (stated("sPhysioImaging.lSignal1") > kNoSignal && stated("sPhysioImaging.lMethod1") == kRetrospective &&
      stated("sPhysioImaging.lPhases") > 1)
    add_parameter(user, "RetroGatedImages", stated("sPhysioImaging.lRetroGatedImages"));
  if (const int slices = stated("sSliceAcceleration.lMultiBandFactor"); slices > 1)
    add_parameter(user, "MultiBandFactor", slices);
  write_flow_encoding(user, parameters);
}

/// A waveform's id is its place in this list.
void write_waveforms(pugi::xml_node root) {
  for (const std::string_view prefix : {"", "LEARN_"}) {
    for (const WaveformKind& kind : kWaveformKinds) {
      pugi::xml_node information = root.append_child("waveformInformation");
      add(information, "waveformName", std::string(prefix).append(kind.name));
      add(information, "waveformType", kind.type);
      add_parameter(information.append_child("userParameters"), "TriggerChannel", kind.signals);
    }
  }
}

}  // namespace

bool is_pulseq(const Parameters& parameters) {
  return lower_case(parameters.protocol_text("tSequenceFileName")).find("pulseq") != std::string::npos ||
         lower_case(parameters.protocol_text("sWipMemBlock.tFree")).ends_with(".seq");
}

std::vector<std::string> coil_names(const Parameters& parameters, int channels) {
  for (const auto& [list, channel] : {std::pair("sCoilSelectMeas.aRxCoilSelectData", "lADCChannelConnected"),
                                      {"asCoilSelectMeas", "lRxChannelConnected"}}) {
    std::map<double, std::string> by_channel;
    for (int index = 0; index < kMaxCoils; ++index) {
      const std::string element = fmt::format("{}[0].asList[{}].", list, index);
      const std::string coil = parameters.protocol_text(element + "sCoilElementID.tCoilID");
      if (coil.empty()) break;
      if (parameters.protocol_number(element + "lElementSelected") == 0) continue;
      by_channel[parameters.protocol_number(element + channel)] =
          fmt::format("{}:{}:{}", coil, parameters.protocol_number(element + "sCoilElementID.lCoilCopy"),
                      parameters.protocol_text(element + "sCoilElementID.tElement"));
    }
    if (std::ssize(by_channel) != channels) continue;
    std::vector<std::string> names;
    names.reserve(by_channel.size());
    for (const auto& [number, name] : by_channel) names.push_back(name);
    return names;
  }
  return {};
}

std::string xml_header(const Parameters& parameters, const RecordHeader& first) {
  pugi::xml_document document;
  document.load_string(mrd::format_study_header(study_of(parameters)).c_str());
  pugi::xml_node root = document.child("ismrmrdHeader");
  for (const char* placeholder : {"acquisitionSystemInformation", "experimentalConditions", "encoding"})
    root.remove_child(placeholder);

  // The elements are in the order of the schema.
  write_system(root.append_child("acquisitionSystemInformation"), parameters, first.channels);
  add(root.append_child("experimentalConditions"), "H1resonanceFrequency_Hz",
      std::lround(parameters.protocol_number("sTXSPEC.asNucleusInfo[0].lFrequency")));
  EncodingWriter(parameters, first).write(root.append_child("encoding"));
  if (!is_pulseq(parameters)) write_sequence(root.append_child("sequenceParameters"), parameters);
  write_user_parameters(root.append_move(root.child("userParameters")), parameters);
  add_parameter(root.child("userParameters"), kMarksEarlyEnds, 1);
  write_waveforms(root);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace tactus::io::twix
