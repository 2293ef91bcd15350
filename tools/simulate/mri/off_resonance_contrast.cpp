// Magnitudes in an uneven field. The first echo's phase counts as the object's own.
#include "tools/simulate/mri/contrast.hpp"

namespace tactus::tools {
namespace {

constexpr double kFirstEchoMs = 1;
constexpr double kEchoSpacingMs = 1;

class OffResonanceContrast : public Contrast {
 public:
  explicit OffResonanceContrast(const OffResonanceOptions& options) : options_(options) {}

  /// Each echo has an excitation of its own, but a header's TR is that of all echoes together.
  void describe(io::mrd::ScanHeader& header) const override {
    header.last_contrast = options_.echoes - 1;
    for (int echo = 0; echo < options_.echoes; ++echo)
      header.sequence.echo_times_ms.push_back(kFirstEchoMs + echo * kEchoSpacingMs);
    header.repetition_time_ms =
        options_.echoes * (*header.repetition_time_ms + header.last_contrast * kEchoSpacingMs);
  }

  mri::AddedPhase phase(const io::SeriesKey& series, double /*time_frames*/,
                        const mri::BodyState& /*state*/) const override {
    return {.field = {options_.reach_hz}, .first_sample_s = series.contrast * kEchoSpacingMs / 1000};
  }

  std::vector<TrueImage> truth(const SeenSlice& slice, int frame) const override {
    std::vector<TrueImage> images(options_.echoes, Contrast::truth(slice, frame).front());
    for (int echo = 0; echo < options_.echoes; ++echo) images[echo].series.contrast = echo;
    return images;
  }

 private:
  OffResonanceOptions options_;
};

}  // namespace

std::shared_ptr<const Contrast> off_resonance_contrast(const OffResonanceOptions& options) {
  return std::make_shared<OffResonanceContrast>(options);
}

std::vector<float> true_field_map(const OffResonanceOptions& options, int matrix) {
  const mri::OffResonance field{options.reach_hz};
  std::vector<float> map;
  for (int y = 0; y < matrix; ++y) {
    for (int x = 0; x < matrix; ++x)
      map.push_back(field.hz_at({mri::pixel_fovs(x, matrix), mri::pixel_fovs(y, matrix)}));
  }
  return map;
}

}  // namespace tactus::tools
