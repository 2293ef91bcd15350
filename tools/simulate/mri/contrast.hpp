// What a simulated scan measures: the phase that its sequence adds, and the truth to compare its images with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/image_sink.hpp"
#include "io/mrd/scan_header.hpp"
#include "recon/mri/phantom/heart_phantom.hpp"

namespace tactus::tools {

struct TrueImage {
  io::SeriesKey series;
  io::ImageKind kind;
  std::vector<float> pixels;  ///< [y][x]
};

/// One slice of a simulated scan.
struct SeenSlice {
  const mri::HeartPhantom& phantom;
  int matrix;
  mri::Band band;
  double period_ms;  ///< of the frames
};

/// The base measures the magnitude alone.
class Contrast {
 public:
  virtual ~Contrast() = default;

  virtual mri::Anatomy anatomy() const { return {}; }
  /// Adds its sets, echoes and parameters.
  virtual void describe(io::mrd::ScanHeader& /*header*/) const {}
  virtual mri::AddedPhase phase(const io::SeriesKey& /*series*/, double /*time_frames*/,
                                const mri::BodyState& /*state*/) const {
    return {};
  }
  /// Returns what a faultless method would make of the frame.
  virtual std::vector<TrueImage> truth(const SeenSlice& slice, int frame) const;
  /// Returns CSV with a row for each frame.
  virtual std::string truth_table(const SeenSlice& slice, int frames) const;
};

struct FlowOptions {
  int sets = 2;  ///< 2 or 4
  double venc_cm_s = 150;
  double peak_cm_s = 120;        ///< through the plane, on the vessel's axis
  double vessel_radius_mm = 10;  ///< in diastole
};
/// Blood pulses through the aorta with a parabolic profile.
std::shared_ptr<const Contrast> flow_contrast(const FlowOptions& options);

struct HeatingOptions {
  static constexpr int kCycleFrames = 100;

  double peak_k = 25;
  double echo_time_ms = 20;
};
/// A spot in the right lung's target heats and cools in each cycle, while the field drifts.
std::shared_ptr<const Contrast> heating_contrast(const HeatingOptions& options);

struct OffResonanceOptions {
  double reach_hz = 100;
  int echoes = 1;
};
std::shared_ptr<const Contrast> off_resonance_contrast(const OffResonanceOptions& options);
/// Returns the field [y][x] in Hz.
std::vector<float> true_field_map(const OffResonanceOptions& options, int matrix);

}  // namespace tactus::tools
